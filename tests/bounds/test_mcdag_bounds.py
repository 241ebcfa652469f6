import math
from itertools import islice

import numpy as np
import pytest

import uidjax
from benchmarks.models import factored_process
from tests import reference
from tests.diagrams import random_diagram
from tests.helpers import evaluate
from uidjax.bounds.mcdag import build_mcdag, mcdag_of
from uidjax.bounds.mcdag.bounding import relax_information
from uidjax.bounds.mcdag.minibuckets import MiniBuckets
from uidjax.bounds.mcdag.shifting import Splits, logarithm
from uidjax.bounds.schedule import minibuckets
from uidjax.bounds.schedule.deadline import Clock, Deadline
from uidjax.jobs import Job
from uidjax.lowering import lower
from uidjax.model import Diagram, chance, decision, utility
from uidjax.model.network import network_of, tables_of
from uidjax.options import Options
from uidjax.plan.buckets import WidthLimit
from uidjax.plan.cost import peak_entries
from uidjax.plan.steps import INPUT, MAX_SUM, Builder

TWO = ["a", "b"]


def untuned(diagram, ibound, matching=True, **options):
    return uidjax.mcdag_bound(diagram, ibound=ibound, matching=matching, **options)


def bounds_within(seconds, diagram, **options):
    return minibuckets.mini_bucket_bounds(lower(diagram, Options()), Options(**options), Deadline(Clock(), seconds))


@pytest.mark.parametrize("seed", range(80))
def test_the_bound_covers_the_meu_at_every_ibound_and_equals_it_at_the_width(seed):
    diagram = random_diagram(seed, ordered=seed % 3 == 0)
    truth, width = reference.meu(diagram), mcdag_of(diagram).width
    for matching in (True, False):
        assert all(truth - 1e-10 <= untuned(diagram, ibound, matching) < math.inf for ibound in range(1, width))
        assert untuned(diagram, max(1, width), matching) == pytest.approx(truth, abs=1e-9)


@pytest.mark.parametrize("seed", range(60))
def test_any_weights_and_shifts_give_a_bound_with_steps_within_the_ibound(seed):
    diagram, rng, ibound = random_diagram(seed), np.random.default_rng(seed), 1 + seed % 3
    network, tables = network_of(diagram), tables_of(diagram)
    network = relax_information(network) if seed % 2 else network
    lowest = {reward: tables[reward].min() for reward in network.rewards}
    logs = {key: logarithm(table - lowest.get(key, 0)) for key, table in tables.items()}
    buckets = MiniBuckets(
        build_mcdag(network), limit=WidthLimit.of(ibound), matching=seed % 5 > 0, tunable=True, lean=False
    )

    for step in buckets.plan.steps:
        assert len(step.cluster) <= ibound + 1 or any(step.cluster <= set(axes) for axes in network.axes)
    truth, given = reference.meu(diagram), buckets.splits.tables
    for spread in (0, 0.05, 1):
        moved = {key: given[key] + rng.normal(0, spread, given[key].shape) for key in buckets.splits.rates}
        (output,) = evaluate(buckets.plan, {**logs, **given, **moved})
        assert np.exp(output) + sum(lowest.values()) >= truth - 1e-9


def bucket_with_zeros(seed):
    """Three tables that share variable 0, each with one more of its own."""
    rng, build = np.random.default_rng(seed), Builder([3, 2, 3, 4])
    plain = {own: rng.random((3, build.sizes[own])) * (rng.random((3, build.sizes[own])) < 0.8) for own in (1, 2, 3)}
    splits = Splits(build, matching=True, tunable=False)
    splits.tables.update({own: logarithm(table) for own, table in plain.items()})
    parts = [build.input(own, (0, own)) for own in plain]
    return splits, parts, list(plain.values())


def values(splits, steps):
    return evaluate(splits.build.plan(*steps), splits.tables)


def product(tables):
    return np.einsum("xa,xb,xc->xabc", *tables)


@pytest.mark.parametrize("seed", range(10))
def test_matching_for_a_sum_keeps_the_product_and_equates_the_weighted_marginals(seed):
    (splits, parts, plain), weights = bucket_with_zeros(seed), [0.5, 0.3, 0.2]
    shifted = [
        np.exp(t) for t in values(splits, splits.match_for_sum(parts, list(map(splits.build.constant, weights))))
    ]

    assert product(shifted) == pytest.approx(product(plain))
    pooled = math.prod((table ** (1 / w)).sum(axis=1) ** w for table, w in zip(plain, weights))
    for table, weight in zip(shifted, weights):
        assert (table ** (1 / weight)).sum(axis=1) == pytest.approx(pooled)


@pytest.mark.parametrize("seed", range(10))
def test_matching_for_the_max_of_a_product_keeps_it_and_equates_the_max_marginals(seed):
    splits, parts, plain = bucket_with_zeros(seed)
    shifted = [np.exp(table) for table in values(splits, splits.match_for_max(parts))]

    assert product(shifted) == pytest.approx(product(plain))
    for table in shifted:
        assert table.max(axis=1) == pytest.approx(math.prod(each.max(axis=1) for each in plain) ** (1 / 3))


@pytest.mark.parametrize("seed", range(10))
def test_matching_for_the_max_of_a_total_keeps_it_and_equates_the_max_marginals_up_to_a_constant(seed):
    splits, parts, plain = bucket_with_zeros(seed)
    scale, shares = splits.match_for_total(parts)
    scale, total, *shares = values(splits, [scale, splits.build.step(MAX_SUM, shares), *shares])

    assert np.exp(scale) * total == pytest.approx(np.log(product(map(np.exp, plain))))
    for share in shares:
        assert np.ptp(np.exp(scale) * share.max(axis=1) - sum(each.max(axis=1) for each in plain) / 3) < 1e-12


def test_a_tiny_weight_gives_the_maximum_even_with_zeros():
    splits, parts, plain = bucket_with_zeros(0)
    splits.matching = False
    messages = [np.exp(table) for table in values(splits, splits.sum_of_product(parts, 0, [1, 1e-12, 1e-12]))]
    for message, expected in zip(messages, [plain[0].sum(axis=0), plain[1].max(axis=0), plain[2].max(axis=0)]):
        assert message == pytest.approx(expected)


def test_matching_tightens_the_bound_on_a_pomdp():
    diagram = factored_process(5, 3, 3)
    assert uidjax.solve(diagram).meu < untuned(diagram, 3) < 0.8 * untuned(diagram, 3, matching=False)


def test_matching_does_not_spread_a_large_penalty(shared):
    diagram = uidjax.load(shared / "sysadmin" / "sysadmin_inst_mdp_3_s=20_t=3.uai")
    assert untuned(diagram, 10) < untuned(diagram, 10, matching=False) < 60


def test_a_long_run_of_evidence_gives_no_nan_and_no_underflow():
    # Each full history has a probability near 2^-1100, which float64 cannot hold.
    nodes, readings = [chance("H", TWO, [0.5, 0.5])], [f"O{i}" for i in range(1100)]
    nodes += [chance(name, TWO, [[0.5001, 0.4999], [0.4999, 0.5001]], parents=["H"]) for name in readings]
    nodes += [decision("D", TWO, parents=readings), utility("U", [[1, 0], [0, 1]], parents=["H", "D"])]
    assert 0.5 <= untuned(Diagram(nodes), 4) < 2


def test_an_overflow_is_infinity():
    nodes = [decision("D", TWO), utility("U", [1.5e308, -1.5e308], parents=["D"]), utility("V", 1e308)]
    assert untuned(Diagram(nodes), 3) == math.inf


def test_a_memory_limit_narrows_the_mini_buckets(monkeypatch):
    diagram, plans, run = factored_process(12, 4), [], Job.run
    truth = untuned(diagram, 30)
    monkeypatch.setattr(Job, "run", lambda job: plans.append(job.plan) or run(job))

    assert truth < untuned(diagram, 30, memory=60_000) < 1.5 * truth
    assert 8 * (peak_entries(plans[0]) + sum(step.size for step in plans[0].steps if step.op is INPUT)) <= 60_000


def test_jax_gives_the_same_bound_as_numpy():
    diagram = factored_process(3, 1, 2)
    assert untuned(diagram, 2) > uidjax.solve(diagram).meu + 1e-3
    assert next(bounds_within(math.inf, diagram, ibound=2, engine="jax")) == pytest.approx(
        untuned(diagram, 2), rel=1e-10
    )


@pytest.mark.parametrize("sensors", [None, 3])
def test_tuning_closes_much_of_the_gap_and_never_crosses_it(sensors):
    diagram = factored_process(5, 3, sensors)
    never = Deadline(Clock(), math.inf)
    problem = minibuckets.FittedBuckets(network_of(diagram), tables_of(diagram), Options(ibound=4), never)
    truth, best = uidjax.solve(diagram).meu, min(islice(problem.tune(never), 15))
    assert 0 <= best - truth < 0.8 * (problem.value - truth)


def test_with_a_deadline_the_bounds_start_untuned_and_only_fall():
    diagram = factored_process(5, 3, 3)
    bounds = list(islice(bounds_within(600, diagram, ibound=4), 6))

    assert bounds[0] == untuned(diagram, 4)
    assert bounds == sorted(set(bounds), reverse=True)
    assert len(bounds) == 6
    assert bounds[-1] >= uidjax.solve(diagram).meu


def test_a_deadline_that_has_passed_gives_no_bound():
    assert list(bounds_within(-10, factored_process(5, 3, 3), ibound=3)) == []


def test_a_plan_that_is_too_long_gives_way_to_the_relaxation(monkeypatch):
    diagram = factored_process(5, 3, 3)
    monkeypatch.setattr(minibuckets, "MOST_STEPS", 10)
    seen = [
        uidjax.model.Node(n.name, "observable", n.states, n.parents, n.table) if n.kind == "chance" else n
        for n in diagram.sorted_nodes
    ]
    assert uidjax.solve(diagram).meu < untuned(diagram, 20) <= uidjax.solve(Diagram(seen)).meu + 1e-9
