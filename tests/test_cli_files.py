"""A command keeps its input, and its output files, whatever happens around it."""

import os
import signal
import subprocess
import sys

import pytest

import uidjax
from tests.test_cli import run

PROGRAM = [sys.executable, "-m", "uidjax"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX streams and signals")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("m.json", "m.uai"):
        uidjax.save(uidjax.example("oil-wildcatter"), name)
    (tmp_path / "policy.svg").write_text('{"Test": "no"}')
    for alias in ("alias.svg", "alias.html"):
        os.link("m.json", alias)
    return tmp_path


@pytest.mark.parametrize(
    "words",
    [
        "solve m.json --strategy m.json",
        "solve m.uai --strategy m.pvo",
        "bound m.json --strategy ./m.json",
        "bound m.json --strategy new.svg --plot new.svg",
        "convert m.json m.json",
        "draw m.json -o alias.svg",
        "plan m.json --plot alias.svg",
        "report m.json -o alias.html",
        "evaluate m.json --policy policy.svg --plot policy.svg",
    ],
)
def test_no_command_writes_over_its_input(folder, words):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = run(*words.split())
    assert (result.exit_code, "would overwrite" in result.stderr) == (2, True)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@posix
@pytest.mark.parametrize("words", ["solve --strategy out", "bound --strategy out", "plan --plot out.svg"])
def test_an_output_file_is_written_although_nobody_reads_standard_output(tmp_path, words):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*PROGRAM, *words.split(), "used-car"], cwd=tmp_path, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (tmp_path / words.split()[-1]).stat().st_size > 1000
    assert done.stderr == b""


@pytest.mark.parametrize(
    "words", ["solve {}", "solve {}.json", "solve used-car --strategy {}", "convert used-car {}.uai"]
)
def test_a_name_too_long_for_a_file_gets_a_message(words):
    result = run(*words.format("x" * 5000).split())
    assert (result.exit_code, result.stderr[:7]) == (2, "Error: ")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize("words", ["solve used-car", "--help"])
def test_a_full_disk_gets_a_message(words):
    with open("/dev/full", "w") as full:
        done = subprocess.run([*PROGRAM, *words.split()], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (2, "Error: Standard output: No space left on device.\n")


@posix
@pytest.mark.parametrize("module", ["click", "numpy", "uidjax.model.node"])
def test_ctrl_c_during_start_up_leaves_no_traceback(module):
    code = f"""
import runpy, signal, sys
def hook(event, details):
    if event == "import" and details[0] == {module!r}:
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise ImportError("as a compiled library would") from None
sys.addaudithook(hook)
sys.argv[1:] = ["solve", "used-car"]
runpy.run_module("uidjax", run_name="__main__")
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (128 + signal.SIGINT, "Interrupted.\n")
