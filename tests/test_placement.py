"""Which engine takes a job. The GPU is a mock: it is priced as one, and its work is done on the CPU."""

import math
from collections import OrderedDict
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from click.testing import CliRunner

import uidjax
from tests.test_solving import layered
from uidjax import examples, machine
from uidjax.cli import main
from uidjax.engine.xla import executor
from uidjax.engine.xla.segments import Segments
from uidjax.jobs import Job
from uidjax.options import Options
from uidjax.plan.steps import MAX_SUM, Builder
from uidjax.planning import plan_meu
from uidjax.strategy import simulator

pytestmark = pytest.mark.usefixtures("engine_is_auto")

LARGE, MEDIUM = examples.pigs_legs(7), examples.pigs_legs(5)
OUT_OF_MEMORY = jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory while trying to allocate 8 bytes.")


@pytest.fixture(autouse=True)
def two_cores_and_nothing_compiled(monkeypatch):
    monkeypatch.setattr(machine, "core_count", lambda: 2)
    monkeypatch.setattr(machine, "jax_devices", lambda: machine.Devices(0, 1, 1))
    monkeypatch.setattr("uidjax.engine.compiled._kept", OrderedDict())


@pytest.fixture
def gpu(monkeypatch):
    card = SimpleNamespace(free=2**36)
    monkeypatch.setattr(machine, "jax_devices", lambda: machine.Devices(1, 1, 1))
    monkeypatch.setattr(machine, "gpu_memory", lambda: card.free)
    return card


def fail(*_):
    raise OUT_OF_MEMORY


def test_small_jobs_stay_in_numpy_and_long_ones_are_compiled():
    assert [uidjax.forecast(diagram).engine for diagram in (examples.used_car(), MEDIUM, LARGE)] == ["numpy"] * 2 + [
        "cpu"
    ]


def test_a_gpu_takes_what_it_would_speed_up(gpu):
    assert [uidjax.forecast(diagram).engine for diagram in (examples.used_car(), LARGE)] == ["numpy", "gpu"]
    assert uidjax.forecast(LARGE, engine="numpy").engine == "numpy"


def test_what_is_compiled_already_costs_nothing_more(gpu):
    assert uidjax.forecast(MEDIUM).engine == "numpy"
    uidjax.solve(MEDIUM, engine="jax")
    assert uidjax.forecast(MEDIUM).engine == "gpu"


def test_moving_the_tables_counts(gpu, monkeypatch):
    monkeypatch.setattr("uidjax.engine.targets.XLA_GPU", uidjax.plan.rates.XLA_GPU._replace(transfer=1e3))
    assert uidjax.forecast(LARGE).engine == "cpu"


def test_the_limit_is_held_against_what_the_gpu_has_free(gpu):
    gpu.free = 2**29
    forecast = uidjax.forecast(LARGE, memory="16GB")
    assert (forecast.engine, forecast.limit_bytes, forecast.peak_bytes <= 2**29) == ("gpu", 2**29, True)


@pytest.mark.parametrize("engine", ["auto", "jax"])
def test_a_job_that_does_not_fit_on_the_gpu_goes_to_the_cpu(gpu, engine):
    gpu.free = 100
    assert uidjax.forecast(LARGE, engine=engine).engine == "cpu"


def test_a_run_that_fills_the_gpu_is_done_again_on_the_cpu(gpu, monkeypatch):
    usual, platforms = executor.executable, []

    def executable(plan, target, *rest):
        platforms.append(target.platform)
        return executor.on_device()(fail) if target.platform == "gpu" else usual(plan, target, *rest)

    monkeypatch.setattr(executor, "executable", executable)
    assert uidjax.solve(examples.used_car(), engine="jax").meu == pytest.approx(214.76)
    assert platforms == ["gpu", "cpu"]


def test_a_simulation_that_fills_the_gpu_goes_on_on_the_cpu(monkeypatch):
    usual, expected = simulator._play, uidjax.analysis.risk_profile(examples.used_car(), samples=100)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(simulator, "GPU_LANES", simulator.LANES)
    monkeypatch.setattr(simulator, "_play", lambda code, *rest: usual(code, *rest) if code.reads.committed else fail())
    assert uidjax.analysis.risk_profile(examples.used_car(), samples=100) == expected


def test_a_compiled_function_is_held_to_what_the_gpu_has_free(gpu):
    gpu.free = 2**8
    with pytest.raises(uidjax.TooLargeError, match="256B"):
        uidjax.compile(examples.used_car(), memory="1GB", dtype="float32")


def test_xla_running_out_of_memory_is_exit_status_3(monkeypatch):
    monkeypatch.setattr(Segments, "run", fail)
    result = CliRunner().invoke(main, ["solve", "used-car", "--engine", "jax"])
    assert (result.exit_code, "ran out of memory" in result.stderr) == (3, True)


@pytest.mark.parametrize("method", ["auto", "mcdag"])
@pytest.mark.parametrize("engine", ["auto", "jax"])
def test_bound_keeps_its_interval_when_xla_runs_out_of_memory(method, engine, monkeypatch):
    monkeypatch.setattr(Segments, "run", fail)
    monkeypatch.setattr("uidjax.strategy.simulator._play", fail)
    monkeypatch.setattr("uidjax.bounds.descent_loop.start_descent", fail)
    diagram = layered(3, 30, 4)
    result = uidjax.bound(diagram, method, ibound=2, time=8, engine=engine)
    assert -math.inf < result.lower <= uidjax.solve(diagram).meu <= result.upper < math.inf


@pytest.mark.parametrize(
    ("stats", "on_card", "free"),
    [
        ({"bytes_limit": 75, "bytes_in_use": 5, "pool_bytes": 75}, 25, 70),
        ({"bytes_limit": 75, "bytes_in_use": 5, "pool_bytes": 20}, 3, 18),
        ({"bytes_limit": 75, "bytes_in_use": 0, "pool_bytes": 0}, 30, 30),
        (None, 30, 30),
        (None, math.inf, machine.UNKNOWN_GPU_BYTES),
    ],
)
def test_memory_that_other_programs_hold_is_not_free(stats, on_card, free, monkeypatch):
    monkeypatch.setattr(machine, "_cuda_free_bytes", lambda ordinal: on_card)
    assert machine.free_bytes(SimpleNamespace(memory_stats=lambda: stats, local_hardware_id=0)) == free


def test_the_environment_says_what_auto_means(monkeypatch):
    monkeypatch.setenv("UIDJAX_ENGINE", "jax")
    platforms = [plan_meu(MEDIUM, Options(engine=each))[1].schedule.target.platform for each in ("auto", "numpy")]
    assert platforms == ["cpu", "numpy"]
    monkeypatch.setenv("UIDJAX_ENGINE", "gpu")
    with pytest.raises(uidjax.ModelError, match="UIDJAX_ENGINE must be one of"):
        uidjax.solve(MEDIUM)


def test_thousands_of_middling_steps_stay_in_numpy_and_their_tape_counts_as_memory():
    build = Builder([2] * 17)
    value, table = build.input("value", tuple(range(17))), build.input("table", (3,))
    for _ in range(8_000):
        value = build.step(MAX_SUM, [value, table])
    plan, tables = build.plan(value), {"value": np.zeros(2**17), "table": np.zeros(2)}
    chosen, forced = (Job(plan, tables, Options(engine=engine)) for engine in ("auto", "jax"))
    assert (chosen.schedule.target.platform, forced.peak_bytes > 2**30 > 10 * chosen.peak_bytes) == ("numpy", True)
