"""Our sample files, and ways to edit and compare them."""

import shutil
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from uidjax import ModelError
from uidjax.formats import READERS, read
from uidjax.model.weighing import plain_numbers

SAMPLES = Path(__file__).parent / "samples"
MODELS = sorted(path.name for path in SAMPLES.iterdir() if path.suffix in READERS)
# These hold one model under the same names. By hand: probe, and heat if it reads cold, for 60 + 20 - 3.
ORCHARDS = [f"orchard.{extension}" for extension in ("json", "bifxml", "jgum", "xdsl", "net", "elv", "pgmx")]
ORCHARD_MEU = 77

needs_pyagrum = pytest.mark.skipif(find_spec("pyagrum") is None, reason="pyAgrum is not installed")


def edited(folder, name, *edits):
    """The path of a copy of a sample, in which each old text is replaced by the new one that follows it."""
    for companion in SAMPLES.glob("orchard.*") if name.endswith((".uai", ".id", ".pvo")) else ():
        shutil.copy(companion, folder)
    text = (SAMPLES / name).read_text(encoding="utf-8")
    for old, new in zip(edits[::2], edits[1::2]):
        assert old in text
        text = text.replace(old, new)
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name if Path(name).suffix in READERS else folder / "orchard.uai"


def refusal(path):
    """What the error says after the file's name."""
    with pytest.raises(ModelError) as error:
        read(path)
    assert str(error.value).startswith(f"{path}: ")
    return str(error.value).removeprefix(f"{path}: ")


def assert_same(found, expected, tolerance=1e-15):
    found = plain_numbers(found)
    assert {node.name for node in found} == {node.name for node in expected}
    for node in expected:
        twin = found[node.name]
        assert (twin.kind, twin.states, twin.parents) == (node.kind, node.states, node.parents)
        np.testing.assert_allclose(twin.table, node.table, rtol=tolerance, atol=0)
