"""Files that other tools saved, where the optional folder of models is present."""

import csv

import pytest

import uidjax
from uidjax.formats import read


def test_each_file_has_its_known_value_or_is_refused_by_name(shared):
    folder = shared / "tools"
    with open(folder / "expected.csv", encoding="utf-8") as stream:
        expected = {row["file"]: row["meu"] for row in csv.DictReader(stream)}
    assert expected
    for name, meu in expected.items():
        if meu.startswith("error: "):
            with pytest.raises(uidjax.ModelError, match="(?i)" + meu.removeprefix("error: ")):
                uidjax.solve(read(folder / name))
        else:
            assert uidjax.solve(read(folder / name)).meu == pytest.approx(float(meu), rel=1e-9), name
