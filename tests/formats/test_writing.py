"""Saving keeps the tables and the MEU, or is refused and harms nothing."""

import json
from importlib.resources import files

import numpy as np
import pytest

from tests import reference
from tests.diagrams import random_diagram
from tests.formats.helpers import ORCHARD_MEU, SAMPLES, assert_same, edited, needs_pyagrum
from uidjax import Diagram, ModelError, chance, decision, observable, utility
from uidjax.formats import from_pyagrum, read, to_pyagrum, write

FOREIGN = [".bifxml", ".xdsl", ".uai"]


def through(folder, diagram, extension):
    write(diagram, folder / f"model{extension}")
    return read(folder / f"model{extension}")


def two_tests():
    """Either test can come first."""
    return Diagram(
        [
            chance("Fault", ["a", "b"], [0.5, 0.5]),
            *(decision(f"Test{n}", ["yes", "no"]) for n in (1, 2)),
            *(observable(f"Result{n}", ["a", "b"], [0.5] * 8, parents=["Fault", f"Test{n}"]) for n in (1, 2)),
        ]
    )


@pytest.mark.parametrize("seed", range(10))
def test_native_json_keeps_everything(tmp_path, seed):
    diagram = random_diagram(seed)
    assert_same(through(tmp_path, diagram, ".json"), diagram, tolerance=0)


@pytest.mark.parametrize("extension", FOREIGN)
@pytest.mark.parametrize("seed", range(40))
def test_other_formats_keep_the_meu_or_refuse_a_free_order(tmp_path, seed, extension):
    is_ordered = seed < 15
    diagram = random_diagram(seed, observable=3, ordered=is_ordered)
    try:
        copy = through(tmp_path, diagram, extension)
    except ModelError as error:
        assert not is_ordered and "is free" in str(error)
    else:
        assert reference.meu(copy) == pytest.approx(reference.meu(diagram), rel=1e-12, abs=1e-12)


@pytest.mark.parametrize("extension", [".json", *FOREIGN])
def test_a_long_table_keeps_every_bit(tmp_path, extension):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(300, 300)) * 10.0 ** rng.integers(-320, 300, (300, 300))
    first, second = decision("A", list(range(300))), decision("B", list(range(300)), parents=["A"])
    copy = through(tmp_path, Diagram([first, second, utility("U", table, parents=["A", "B"])]), extension)
    assert np.array_equal(copy.nodes[-1].table, table)


@pytest.mark.parametrize("extension", [".json", ".bifxml", ".xdsl"])
def test_awkward_names_come_back(tmp_path, extension):
    names = ['a "<b>" & c', "a___b_____c", "1,\n効用 %20"]
    diagram = Diagram(
        [
            chance(names[0], ["0", "x0", "< 5"], [0.1, 0.2, 0.7]),
            decision(names[1], ["go on", "go_on"], parents=names[:1]),
            utility(names[2], range(6), parents=names[:2]),
        ]
    )
    assert_same(through(tmp_path, diagram, extension), diagram, tolerance=0)


def test_an_id_edited_in_genie_wins_over_the_kept_name(tmp_path):
    path = tmp_path / "model.xdsl"
    write(Diagram([decision("Go on?", ["yes", "no"])]), path)
    path.write_text(path.read_text().replace('id="Go_on_"', 'id="Continue"'))
    assert "Continue" in read(path)


@pytest.mark.parametrize("extension", [".bifxml", ".xdsl"])
def test_a_cost_becomes_a_utility_with_a_name_of_its_own(tmp_path, extension):
    diagram = Diagram([decision("Buy", ["yes", "no"], cost=[5, 0]), utility("Buy_cost", 1)])
    assert through(tmp_path, diagram, extension)["Buy_cost_2"].table.tolist() == [-5, 0]


@pytest.mark.parametrize(
    ("extension", "diagram", "words"),
    [
        *((extension, two_tests(), "'Test.' and 'Test.' is free") for extension in FOREIGN),
        (".bifxml", Diagram([decision("Go ", ["yes"])]), "white space"),
        (".xdsl", Diagram([decision("Go\a", ["yes"])]), "XML cannot"),
        (".json", Diagram([decision("Go\ud800", ["yes"])]), "not a character"),
        (".net", two_tests(), "not a format that uidjax writes"),
    ],
)
def test_a_failed_write_leaves_the_folder_as_it_was(tmp_path, extension, diagram, words):
    path = tmp_path / f"model{extension}"
    path.write_text("precious")
    with pytest.raises(ModelError, match=words):
        write(diagram, path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "precious")


def test_a_missing_folder_is_reported(tmp_path):
    with pytest.raises(ModelError, match=r"model\.json: No such file or directory"):
        write(two_tests(), tmp_path / "nowhere" / "model.json")


def test_saving_follows_a_link_and_keeps_the_permissions(tmp_path):
    target = edited(tmp_path, "orchard.json")
    target.chmod(0o600)
    (tmp_path / "link.json").symlink_to(target)
    write(two_tests(), tmp_path / "link.json")
    assert "Fault" in read(target) and target.stat().st_mode & 0o777 == 0o600


def test_the_schema_accepts_what_we_write_and_rejects_a_misspelt_key(tmp_path):
    jsonschema = pytest.importorskip("jsonschema")
    schema = json.loads(files("uidjax.formats").joinpath("uidjax-1.schema.json").read_text())
    write(random_diagram(0), tmp_path / "model.json")
    jsonschema.validate(json.loads((tmp_path / "model.json").read_text()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(json.loads(edited(tmp_path, "orchard.json", "parents", "parent").read_text()), schema)


def pyagrum_meu(diagram):
    import pyagrum

    inference = pyagrum.ShaferShenoyLIMIDInference(diagram)
    inference.makeInference()
    return inference.MEU()["mean"]


@needs_pyagrum
def test_pyagrum_gets_the_same_meu_from_our_file_and_from_memory(tmp_path):
    import pyagrum

    diagram = read(SAMPLES / "orchard-dan.pgmx").with_changes("Heat", table=[0.5, 0.5])
    write(diagram, tmp_path / "model.bifxml")
    assert pyagrum_meu(pyagrum.loadID(str(tmp_path / "model.bifxml"))) == pytest.approx(ORCHARD_MEU - 0.5)
    assert pyagrum_meu(to_pyagrum(diagram)) == pytest.approx(ORCHARD_MEU - 0.5)


@needs_pyagrum
@pytest.mark.parametrize("seed", range(10))
def test_a_diagram_comes_back_from_pyagrum_with_its_meu(seed):
    diagram = random_diagram(seed, observable=3, ordered=True)
    assert reference.meu(from_pyagrum(to_pyagrum(diagram))) == pytest.approx(reference.meu(diagram))


@needs_pyagrum
def test_only_an_influence_diagram_is_taken_from_pyagrum():
    import pyagrum

    with pytest.raises(ModelError, match="BayesNet"):
        from_pyagrum(pyagrum.fastBN("A->B"))
