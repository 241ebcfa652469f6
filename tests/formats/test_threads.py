"""Several threads can load at once, even while the readers and their grammars are used for the first time."""

import subprocess
import sys

from tests.formats.helpers import MODELS, SAMPLES

RACE = """
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import reload
from threading import Barrier
import uidjax

def load(path):
    return [(node.name, node.parents, node.table.tolist()) for node in uidjax.load(path)]

def race(path):
    start.wait()
    return load(path)

sys.setswitchinterval(1e-6)
for paths in [sys.argv[1:] * 2] + [[path] * 6 for path in sys.argv[1:] if path.endswith((".elv", ".net"))] * 30:
    start = Barrier(len(paths))
    with ThreadPoolExecutor(len(paths)) as pool:
        assert list(pool.map(race, paths)) == list(map(load, paths))
    # Each round gets grammars that have never been used.
    reload(uidjax.formats.elv), reload(uidjax.formats.net)
"""


def test_threads_get_the_same_models_from_their_first_loads():
    command = [sys.executable, "-c", RACE, *(SAMPLES / name for name in MODELS)]
    finished = subprocess.run(command, cwd=SAMPLES.parents[2], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
