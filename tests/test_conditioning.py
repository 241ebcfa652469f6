import re
import tracemalloc
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import uidjax
from tests import reference
from tests.diagrams import random_diagram
from tests.helpers import evaluate
from tests.test_solving import layered
from uidjax import examples, machine
from uidjax.options import Options
from uidjax.plan.conditioning import Conditioning
from uidjax.plan.cost import peak_entries, work_of
from uidjax.plan.steps import LOOP
from uidjax.planning import plan_meu
from uidjax.units import parse_bytes


def close(value):
    return pytest.approx(value, rel=1e-10, abs=1e-10)


def least_memory(diagram, **options):
    with pytest.raises(uidjax.TooLargeError, match="least that would do") as refusal:
        uidjax.solve(diagram, memory=1, **options)
    return parse_bytes(re.search(r"would do is (\S+)\.", str(refusal.value))[1])


def counted_lookups(plan, tables):
    counts = []
    with mock.patch("uidjax.engine.host.executor.lookup_counter", lambda *_: counts.append):
        evaluate(plan, tables, "numpy", progress=print)
    return sum(counts)


@settings(max_examples=60)
@given(
    seed=st.integers(0, 1000),
    block_size=st.sampled_from([None, 1, 2, 5, 16]),
    caching=st.sampled_from(["greedy", "naive", "none"]),
    spare=st.sampled_from([0, 100, 400, 10**6]),
)
def test_neither_limit_nor_block_size_nor_caching_changes_the_answer(seed, block_size, caching, spare):
    diagram = random_diagram(seed)
    options = {"method": "sc", "block_size": block_size, "caching": caching}
    memory = least_memory(diagram, **options) + spare
    assert uidjax.solve(diagram, memory=memory, **options).meu == close(reference.meu(diagram))
    assert uidjax.forecast(diagram, memory=memory, **options).peak_bytes <= memory


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_predicted_lookups_are_the_counted_ones_when_each_cache_is_full_or_empty(seed, share):
    job = plan_meu(random_diagram(seed), Options())[1]
    cacheable = set(job.plan.steps[: int(share * len(job.plan.steps))])
    plan = Conditioning(job.plan, 1 + seed % 4, cacheable).plan
    assert counted_lookups(plan, job.tables) == work_of(plan).lookups


def test_full_caches_repeat_no_work_where_no_cache_repeats_some():
    repeating = 0
    for seed in range(30):
        plan = plan_meu(random_diagram(seed), Options())[1].plan
        full, bare = (work_of(Conditioning(plan, 1 + seed % 4, kept).plan).lookups for kept in (set(plan.steps), ()))
        assert full <= work_of(plan).lookups
        repeating += bare > work_of(plan).lookups
    assert repeating >= 15


@pytest.mark.parametrize("states", [512, 513, 700, 1500])
def test_a_variable_with_many_states_is_not_cut_into_tiny_blocks(states):
    names, table = [str(state) for state in range(states)], np.eye(states)
    nodes = [uidjax.chance("X", names, table.mean(axis=0)), uidjax.observable("Y", names, table, parents=["X"])]
    nodes += [uidjax.decision("D", names), uidjax.utility("U", table, parents=["X", "D"])]
    job = plan_meu(uidjax.Diagram(nodes), Options())[1]
    assert job.schedule.work.traffic <= 2 * work_of(job.plan).traffic
    assert job.schedule.work.calls < 10 * states
    assert job.run()[0] == close(1)


def test_blocks_of_one_entry_and_no_cache_need_only_linear_space():
    plans = [plan_meu(examples.pigs_legs(periods), Options())[1].plan for periods in (2, 4)]
    small, large = (peak_entries(Conditioning(plan, 1).plan) for plan in plans)
    assert large < 3 * small
    assert peak_entries(plans[1]) > 100 * peak_entries(plans[0])


def test_a_cache_that_can_never_be_hit_gets_nothing():
    # In pigs' legs the whole past is the context of every value, so no history is met twice.
    job = plan_meu(examples.pigs_legs(2), Options())[1]
    cached = Conditioning(job.plan, 1, set(job.plan.steps)).plan.full_caches
    widest = max(job.plan.steps, key=lambda step: step.size)
    assert cached
    assert widest not in cached


def test_caches_are_over_the_contexts_of_the_paper():
    caches = uidjax.forecast(examples.used_car(), method="sc", block_size=1).caches
    found = {(cache.kind, frozenset(cache.context)) for cache in caches}
    # Both orders of the tests meet before Buy, and both weigh their costs by the chance of what has been seen.
    assert {("EU", frozenset({"Look", "ResultA", "ResultB"})), ("P", frozenset({"Look"}))} <= found


def test_caches_save_lookups_and_greedy_ones_save_most(engine_is_auto):
    diagram, lookups = examples.n_tests(3), {}
    memory = least_memory(diagram, method="sc", block_size=1) + 600
    for caching in ("none", "naive", "greedy"):
        job = plan_meu(diagram, Options(method="sc", block_size=1, caching=caching, memory=memory))[1]
        lookups[caching] = counted_lookups(job.schedule.plan, job.tables)
    assert lookups["greedy"] < lookups["naive"] < lookups["none"]


@pytest.mark.parametrize(
    ("diagram", "megabytes"), [(examples.pigs_legs(5), 2), (examples.pigs_legs(5), 40), (layered(3, 70, 12), 4)]
)
def test_the_tables_alive_at_once_stay_within_the_limit(diagram, megabytes):
    job = plan_meu(diagram, Options(memory=f"{megabytes}MB", engine="numpy"))[1]
    # Scheduling and translating are no tables, and only the first run does them.
    job.run()
    tracemalloc.start()
    value = job.run()[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= megabytes * 2**20 < 8 * peak_entries(job.plan)
    assert value == close(evaluate(job.plan, job.tables)[0])


def test_auto_eliminates_when_that_fits_and_otherwise_conditions():
    methods = [uidjax.solve(examples.pigs_legs(3), memory=memory).method for memory in ("1GB", "100KB")]
    assert methods == ["ve", "sc"]


def test_a_run_past_the_time_limit_is_refused_unless_the_user_insists():
    with pytest.raises(uidjax.TooLargeError, match="--insist"):
        uidjax.solve(examples.pigs_legs(3), memory="50KB", max_seconds=1e-4)
    assert uidjax.solve(examples.pigs_legs(3), memory="50KB", max_seconds=None).method == "sc"


def test_progress_rises_to_one():
    shares = []
    uidjax.solve(examples.pigs_legs(3), memory="100KB", progress=shares.append)
    assert shares == sorted(shares)
    assert (shares[0] < 0.1, shares[-1]) == (True, 1)


@pytest.mark.parametrize("seed", range(3))
def test_loops_run_wholly_on_jax(seed):
    diagram = random_diagram(seed)
    job = plan_meu(diagram, Options(method="sc", block_size=4, caching="none", engine="jax"))[1]
    assert any(step.op is LOOP for step in job.schedule.plan.steps)
    assert job.run()[0] == close(reference.meu(diagram))


def test_the_default_limit_respects_a_container(tmp_path):
    (tmp_path / "box" / "job").mkdir(parents=True)
    for folder, limit in (("box", "1000"), ("box/job", "max")):
        for name, text in (("memory.max", limit), ("memory.current", "300"), ("memory.stat", "inactive_file 100")):
            (tmp_path / folder / name).write_text(text + "\n")
    (tmp_path / "membership").write_text("0::/box/job\n")
    assert machine.container_headroom(tmp_path, tmp_path / "membership") == [800]
