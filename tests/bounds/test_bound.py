import json
import math
import threading
from collections import Counter
from itertools import pairwise

import pytest
from click.testing import CliRunner

import uidjax
from benchmarks.models import factored_process
from tests import reference
from tests.bounds.helpers import servers, some_diagram, value_of
from uidjax.bounds import narrowing
from uidjax.bounds.schedule.sampler import Sampler
from uidjax.cli import main


@pytest.mark.parametrize("method", ["auto", "mcdag"])
def test_the_meu_lies_between_bounds_that_mostly_beat_the_trivial_ones(method, no_sampling):
    narrowed = Counter()
    for seed in range(24):
        # On JAX, a first solve compiles what the short runs need.
        uidjax.solve(diagram := some_diagram(seed))
        first, *_, last = narrowing(diagram, method, ibound=1 + seed % 3, time=0.5 if method == "auto" else None)
        meu = reference.meu(diagram)
        assert last.lower - 1e-9 <= value_of(diagram, last.strategy) <= meu + 1e-9
        assert meu <= last.upper + 1e-9
        narrowed.update(lower=last.lower > first.lower + 0.1, upper=last.upper < first.upper - 0.1)
    assert min(narrowed.values()) >= (20 if method == "auto" else 12)


def test_what_fits_is_solved_exactly_and_an_ibound_forbids_it(no_sampling):
    diagram = factored_process(5, 3)
    exact, narrow = uidjax.bound(diagram), uidjax.bound(diagram, ibound=6, time=1)
    assert (exact.method, exact.sampled, narrow.method) == ("exact", None, "relaxation")
    assert narrow.lower < exact.lower == exact.upper == pytest.approx(uidjax.solve(diagram).meu)
    assert exact.upper < narrow.upper


@pytest.fixture
def updates():
    return list(narrowing(factored_process(4, 3, 2), ibound=2, time=6))


def test_both_intervals_only_narrow_and_hold_the_meu(updates):
    meu, last = uidjax.solve(factored_process(4, 3, 2)).meu, updates[-1]
    for before, after in pairwise(updates):
        assert before.lower <= after.lower <= meu <= after.upper <= before.upper
        if before.sampled:
            assert before.sampled.lower <= after.sampled.lower <= after.sampled.upper <= before.sampled.upper
    assert last.lower <= last.sampled.lower <= meu <= last.sampled.upper <= last.upper
    assert last.sampled.confidence == 0.999
    assert [moment.upper for moment in last.history] == [update.upper for update in updates]
    (axes,) = updates[-1].plot().axes
    ends = [line.get_ydata()[-1] for line in axes.lines]
    assert ends == [updates[-1].lower, updates[-1].upper, *updates[-1].sampled[:2]]


@pytest.mark.parametrize("limits", [{"time": 0}, {"memory": "1KB", "time": 0.5}])
def test_a_first_interval_comes_whatever_the_limits(limits, no_sampling):
    diagram = servers(3, 2)
    result = uidjax.bound(diagram, **limits)
    assert result.lower - 1e-9 <= uidjax.solve(diagram).meu <= result.upper + 1e-9 <= 6 + 1e-9
    assert result.strategy.next({f"S0_{i}": "yes" for i in range(3)}).decision == "R0_0"


def test_evidence_is_known_from_the_start(no_sampling):
    car, evidence = uidjax.example("used-car"), {"Look": "worn"}
    result = uidjax.bound(car, ibound=2, time=0.5, evidence=evidence)
    assert result.lower - 1e-9 <= value_of(car, result.strategy, evidence) <= reference.meu(car, evidence) + 1e-9
    assert reference.meu(car, evidence) <= result.upper + 1e-9


def test_the_strategy_answers_after_the_decisions_were_made_in_another_order(no_sampling):
    diagram = uidjax.example("n-tests-3")
    strategy = uidjax.bound(diagram, "mcdag", ibound=12).strategy
    first = strategy.next({"Symptom": diagram["Symptom"].states[0]}).decision
    other = next(node for node in diagram.decisions if node.name != first and not node.parents)
    result = next(node for node in diagram if node.kind == "observable" and other.name in node.parents)
    history = {"Symptom": diagram["Symptom"].states[0], other.name: other.states[0], result.name: result.states[0]}
    values = reference.option_values(diagram, history)
    assert values[strategy.next(history)[:2]] == pytest.approx(max(values.values()))
    assert min(values.values()) < max(values.values()) - 1


def test_a_diagram_with_too_many_orders_for_an_sdag_is_bounded_too(no_sampling):
    states, tests = ["a", "b"], range(30)
    nodes = [uidjax.chance("Fault", states, [0.5, 0.5])]
    for i in tests:
        nodes.append(uidjax.decision(f"Test{i}", ["no", "yes"], cost=[0, 1]))
        table = [[[0.5, 0.5]] * 2, [[0.8, 0.2], [0.2, 0.8]]]
        nodes.append(uidjax.observable(f"Result{i}", states, table, parents=[f"Test{i}", "Fault"]))
    nodes += uidjax.decision("Fix", states), uidjax.utility("Fixed", [[10, 0], [0, 20]], parents=["Fault", "Fix"])
    result = uidjax.bound(uidjax.Diagram(nodes), time=1.5)
    blind_guess, foresight = 10, 15
    assert blind_guess - 1e-9 <= result.lower < result.upper == pytest.approx(foresight)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "ve"}, "'auto', 'mcdag'"),
        ({"ibound": 0}, "i-bound"),
        ({"time": -1}, "time"),
        ({"time": math.nan}, "time"),
        ({"confidence": 99}, "0.999"),
        ({"seed": -1}, "seed"),
        ({"memory": "lots"}, "2GB"),
        ({"matching": False}, "mcdag"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(uidjax.ModelError, match=words):
        uidjax.bound(uidjax.example("used-car"), **options)


def test_the_command_prints_json_and_saves_the_strategy_and_the_plot(tmp_path):
    files = ["--strategy", tmp_path / "s.json", "--plot", tmp_path / "p.svg"]
    done = CliRunner().invoke(main, ["bound", "used-car", "--method", "mcdag", "--no-matching", "--json", *files])
    answer = json.loads(done.stdout)
    assert answer["lower"] - 1e-9 <= 214.76 == pytest.approx(answer["upper"])
    assert answer["sampled"] is None
    assert json.loads((tmp_path / "s.json").read_text())["format"] == "uidjax-strategy-1"
    assert "<svg" in (tmp_path / "p.svg").read_text()


class Interrupting:
    def __del__(self):
        raise KeyboardInterrupt


@pytest.mark.parametrize("is_swallowed", [False, True])
def test_ctrl_c_prints_the_best_so_far(is_swallowed, monkeypatch):
    def interrupt(*_):
        if not is_swallowed:
            raise KeyboardInterrupt
        Interrupting()
        # The interrupt is repeated by a timer.
        for thread in threading.enumerate():
            if isinstance(thread, threading.Timer):
                thread.join()
        yield

    monkeypatch.setattr(Sampler, "simulate", interrupt)
    done = CliRunner().invoke(main, ["bound", "used-car", "--ibound", "1", "--json"])
    answer = json.loads(done.stdout)
    assert (done.exit_code, answer["interrupted"], answer["method"]) == (130, True, "relaxation")
    assert answer["lower"] <= 214.76 <= answer["upper"]
