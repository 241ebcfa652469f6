"""Files that were saved another way read the same, and damaged ones raise only our own error."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.formats.helpers import MODELS, ORCHARDS, SAMPLES, assert_same, edited
from uidjax import Diagram, ModelError
from uidjax.formats import read

SAVED = [
    ("utf-8", "Gelée_霜_мороз"),
    ("utf-8-sig", "Gelée"),
    ("utf-16", "霜"),
    ("latin-1", "Gelée"),
    ("latin-1", "Größe_año"),
    ("cp1252", "Cœur"),
]
SPLINTERS = [*'{}[]()<>"=;,|#%&/\\ \n0-', "1e999", "nan", "99999999999", "null", "Frost", "Crop", "Heat", "é", ""]


@pytest.mark.parametrize(("encoding", "word"), SAVED)
@pytest.mark.parametrize("name", ORCHARDS)
def test_encodings_line_ends_and_upper_case_extensions_change_nothing(tmp_path, name, encoding, word):
    text = (SAMPLES / name).read_text().replace("Frost", word).replace("ISO-8859-1", "UTF-8")
    path = tmp_path / name.upper()
    path.write_text(text, encoding=encoding, newline="\r\n")
    assert_same(read(path), read(edited(tmp_path, "orchard.json", "Frost", word).rename(tmp_path / "clean.json")))


@pytest.mark.parametrize(("declared", "encoding"), [("windows-1251", "cp1251"), ("ISO-8859-1", "utf-8")])
def test_xml_may_declare_another_encoding_rightly_or_wrongly(tmp_path, declared, encoding):
    text = (SAMPLES / "orchard.xdsl").read_text().replace("Frost", "Мороз").replace("ISO-8859-1", declared)
    (tmp_path / "orchard.xdsl").write_text(text, encoding=encoding)
    assert "Мороз" in read(tmp_path / "orchard.xdsl")


def test_a_uai_triple_saved_on_windows_reads_the_same(tmp_path):
    for name in ("orchard.uai", "orchard.id", "orchard.pvo"):
        (tmp_path / name.upper()).write_text((SAMPLES / name).read_text(), encoding="utf-16", newline="\r\n")
    assert_same(read(tmp_path / "ORCHARD.UAI"), read(SAMPLES / "orchard.uai"))


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("mutants")


@st.composite
def mutants(draw, text):
    """The text with a few stretches cut, overwritten or copied from elsewhere in it."""
    rng = draw(st.randoms(use_true_random=True))
    for _ in range(draw(st.integers(1, 3))):
        start, source = rng.randrange(len(text) + 1), rng.randrange(len(text) + 1)
        filling = rng.choice([rng.choice(SPLINTERS), text[source : source + rng.randrange(80)]])
        text = text[:start] + filling + text[start + rng.choice([0, 1, 1, 5, 40]) :]
    return text


@pytest.mark.parametrize("name", [*MODELS, "orchard.id", "orchard.pvo"])
@settings(max_examples=100)
@given(data=st.data())
def test_a_damaged_file_gives_a_model_or_our_own_error(scratch, name, data):
    path = edited(scratch, name)
    (scratch / name).write_text(data.draw(mutants((SAMPLES / name).read_text())), encoding="utf-8")
    try:
        assert isinstance(read(path), Diagram)
    except ModelError as error:
        assert str(error).startswith(str(path))
