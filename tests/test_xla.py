"""Whole plans on XLA: tapes, kernels, loops and segments together."""

import os
import re
import subprocess
import sys
from collections import OrderedDict

import jax
import jax.monitoring
import pytest

import uidjax
from tests import reference
from tests.diagrams import random_diagram
from tests.test_solving import layered
from uidjax import examples
from uidjax.cli.cache import prune
from uidjax.engine import compiled
from uidjax.engine.xla.segments import LoopSegment
from uidjax.options import Options
from uidjax.planning import plan_meu


@pytest.fixture(autouse=True)
def nothing_compiled(monkeypatch):
    monkeypatch.setattr(compiled, "_kept", OrderedDict())


@pytest.fixture
def compilations():
    events = []

    def listener(event, seconds, **_):
        events.extend([event] * event.endswith("backend_compile_duration"))

    jax.monitoring.register_event_duration_secs_listener(listener)
    yield events
    jax.monitoring.unregister_event_duration_listener(listener)


@pytest.mark.parametrize("seed", range(40))
def test_a_tape_gives_the_meu(seed):
    diagram = random_diagram(seed)
    assert uidjax.solve(diagram, engine="jax").meu == pytest.approx(reference.meu(diagram), rel=1e-10, abs=1e-10)


@pytest.mark.parametrize("seed", range(6))
def test_tapes_and_kernels_take_turns_in_an_arena_whose_room_is_used_again(seed, monkeypatch):
    monkeypatch.setattr("uidjax.plan.placement.LARGEST_TAPED", 200)
    monkeypatch.setattr("uidjax.engine.xla.program.WINDOW", 50)
    monkeypatch.setattr("uidjax.engine.xla.program.STRETCH", 500)
    ours, expected = (uidjax.solve(layered(seed, 24, 4), engine=engine).meu for engine in ("jax", "numpy"))
    assert ours == pytest.approx(expected, rel=1e-12)


def test_long_blocks_are_cut_into_segments_and_progress_rises_to_one(monkeypatch):
    monkeypatch.setattr("uidjax.engine.xla.segments.SEGMENT_SECONDS", 1e-5)
    monkeypatch.setattr("uidjax.engine.xla.segments.LONGEST_BLOCK", 1e-5)
    diagram, shares = examples.pigs_legs(2), []
    solution = uidjax.solve(diagram, method="sc", block_size=32, caching="none", engine="jax", progress=shares.append)
    (entry,) = compiled._kept.values()
    assert any(isinstance(segment, LoopSegment) and segment._body for segment, _ in entry.made._segments)
    assert solution.meu == pytest.approx(reference.meu(diagram))
    assert (shares == sorted(shares), len(set(shares)) > 10, shares[-1]) == (True, True, 1)


def test_an_interrupt_ends_the_run_and_the_next_one_is_right():
    def interrupt(share):
        raise KeyboardInterrupt

    diagram = examples.pigs_legs(5)
    with pytest.raises(KeyboardInterrupt):
        uidjax.solve(diagram, engine="jax", progress=interrupt)
    assert uidjax.solve(diagram, engine="jax").meu == pytest.approx(uidjax.solve(diagram, engine="numpy").meu)


def test_other_numbers_compile_nothing(compilations):
    diagram = layered(3, 70, 12)
    uidjax.solve(diagram, engine="jax")
    before, other = len(compilations), diagram.with_tables({n.name: n.table[..., ::-1] for n in diagram})
    assert uidjax.solve(other, engine="jax").meu == pytest.approx(uidjax.solve(other, engine="numpy").meu)
    assert len(compilations) == before > 0


def test_small_models_share_one_interpreter(compilations):
    uidjax.solve(examples.used_car(), engine="jax")
    compilations.clear()
    assert uidjax.solve(examples.oil_wildcatter(), engine="jax").meu == pytest.approx(22.5)
    assert not compilations


def lowered(diagram):
    function = uidjax.compile(diagram, dtype="float32")
    return jax.jit(jax.value_and_grad(function)).lower({diagram.nodes[0].name: diagram.nodes[0].table}).as_text()


def test_xla_is_handed_no_array_of_high_rank():
    diagram = layered(3, 70, 12)
    assert max(len(step.cluster) for step in plan_meu(diagram, Options())[1].plan.steps) > 16
    assert max(shape.count("x") for shape in re.findall(r"tensor<((?:\d+x)+)", lowered(diagram))) <= 4


def test_what_xla_compiles_does_not_grow_with_the_number_of_small_steps():
    short, long = (lowered(examples.maintenance(periods)).count("stablehlo.") for periods in (30, 300))
    assert long <= short < 1000


def test_the_command_line_keeps_a_cache_on_disk_and_the_library_does_not(tmp_path):
    environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path)}
    code = "import uidjax; uidjax.solve(uidjax.example('used-car'), engine='jax')"
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
    assert not list(tmp_path.iterdir())
    command, written = [sys.executable, "-m", "uidjax", "solve", "used-car", "--engine", "jax"], []
    for _ in range(2):
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert ("214.76" in done.stdout, done.stderr) == (True, "")
        written.append({path: path.stat().st_mtime_ns for path in tmp_path.glob("uidjax/*run_tape*")})
    assert written[0] == written[1] != {}


def test_the_cache_keeps_its_newest_entries(tmp_path):
    for age, name in enumerate(["new-cache", "middle-cache", "old-cache", "not ours"]):
        (tmp_path / name).write_bytes(b"1234")
        os.utime(tmp_path / name, (0, 1000 - age))
    prune(tmp_path, 9)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["middle-cache", "new-cache", "not ours"]
