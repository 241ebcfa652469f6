"""Entries of wildly different sizes, sums that cancel, and histories too unlikely for floating point."""

import math
import random
from collections import Counter

import jax
import numpy as np
import pytest

import uidjax
from tests import reference
from tests.analysis.helpers import best_outcomes, entries, jittered, small_diagram, some_evidence, with_entry
from tests.bounds.helpers import value_of
from tests.test_cli import run
from tests.test_strategy import by_asking, by_export
from uidjax import Diagram, ModelError, analysis, chance, decision, observable, utility

TWO = ["a", "b"]


def wild_diagram(seed):
    """A penalty of 1e12 to 1e100 on one or two entries, and at times a prize as large, or a tiny amount."""
    rng, diagram = random.Random(seed), jittered(small_diagram(seed), seed)
    tables = {node.name: node.table.copy() for node in diagram if not node.is_random}
    sizes = [-(10.0 ** rng.choice([12, 18, 20, 100])) * rng.uniform(1, 9) for _ in range(rng.randint(1, 2))]
    for size in sizes + rng.choice([[], [], [], [1e-200], [10.0 ** rng.choice([15, 25])]]):
        name = rng.choice(sorted(tables))
        tables[name].flat[rng.randrange(tables[name].size)] = -size if diagram[name].kind == "decision" else size
    return diagram.with_tables(tables)


def close(value):
    return pytest.approx(value, rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("seed", range(60))
def test_a_huge_entry_spoils_neither_the_meu_nor_the_strategy_nor_the_options(seed):
    diagram = wild_diagram(seed)
    evidence = some_evidence(diagram, seed) if seed % 2 else {}
    solution, meu = uidjax.solve(diagram, evidence=evidence), reference.meu(diagram, evidence)
    assert solution.meu == close(meu)
    assert reference.value_of(diagram, by_asking(solution.strategy), evidence) == close(meu)
    assert analysis.evaluate(diagram, strategy=solution.strategy.to_dict(), evidence=evidence).value == close(meu)
    options, expected = analysis.options(diagram, evidence=evidence), reference.option_values(diagram, evidence)
    assert {(each.decision, each.option): each.value for each in options.options} == close(expected)
    assert all(each.value == close(max(expected.values())) for each in options.options if each.is_best)
    assert all(analysis.text.number(each.value) in str(options) for each in options.options)


@pytest.mark.parametrize("seed", range(60))
def test_a_huge_entry_spoils_neither_the_risk_profile_nor_the_shares(seed):
    diagram = wild_diagram(seed)
    outcomes, expected = best_outcomes(diagram, uidjax.solve(diagram).strategy, {}), Counter()
    for probability, _, total in outcomes:
        expected[float(f"{total:.10g}")] += probability
    profile, found = analysis.risk_profile(diagram), Counter()
    for total, probability in zip(profile.utilities, profile.probabilities):
        found[float(f"{total:.10g}")] += probability
    assert profile.is_exact
    assert found == close(expected)
    for name, share in analysis.shares(diagram).shares.items():
        node = diagram[name]
        parts = [p * node.table[tuple(diagram[a].index(world[a]) for a in node.axes)] for p, world, _ in outcomes]
        assert share == close(math.fsum(parts) * (-1 if node.kind == "decision" else 1))


@pytest.mark.parametrize("seed", range(30))
def test_a_huge_entry_spoils_no_sensitivity_analysis(seed):
    diagram, rng = wild_diagram(seed), random.Random(seed)
    places = entries(diagram)
    label = rng.choice([label for label in sorted(places) if label[0] in "CU"])

    def meu_at(value, label=label):
        return reference.meu(with_entry(diagram, *places[label], value))

    sweep = analysis.sweep(diagram, label, points=5)
    if abs(sweep.value) < 1e6:
        assert sweep.meus == pytest.approx([meu_at(value) for value in sweep.values], rel=1e-6, abs=1e-6)
    for bar in analysis.tornado(diagram, top=3).bars:
        assert [bar.meu_at_low, bar.meu_at_high] == close([meu_at(end, bar.parameter) for end in (bar.low, bar.high)])
    assert analysis.sensitivity(diagram).meu == close(reference.meu(diagram))
    for gain in analysis.value_of_information(diagram).gains:
        assert gain.meu == close(reference.meu(diagram.with_changes(gain.node, kind="observable")))
    tables = {node.name: [node.table] * 2 for node in diagram}
    assert analysis.uncertainty(diagram, tables=tables).meus == close((reference.meu(diagram),) * 2)


@pytest.mark.parametrize("seed", range(50))
@pytest.mark.parametrize(("method", "ibound"), [("auto", 1), ("auto", 2), ("auto", None), ("mcdag", 2)])
@pytest.mark.usefixtures("no_sampling")
def test_a_certain_interval_holds_beside_a_huge_entry(seed, method, ibound):
    diagram = wild_diagram(seed)
    result = uidjax.bound(diagram, method, ibound=ibound, time=0.5 if method == "auto" else None)
    meu, earned = reference.meu(diagram), value_of(diagram, result.certain_strategy)
    # The reference rounds too.
    assert result.lower <= earned + 1e-13 * abs(earned) + 1e-12
    assert meu - 1e-13 * abs(meu) - 1e-12 <= result.upper


def guarded(penalty):
    return Diagram(
        [
            chance("Cause", TWO, [0.5, 0.5]),
            observable("Sign", TWO, [[0.8, 0.2], [0.3, 0.7]], parents=["Cause"]),
            decision("First", TWO),
            decision("Second", TWO),
            utility("U", [[[penalty, 8], [0, 8]], [[penalty, 5], [6, 2]]], parents=["Cause", "First", "Second"]),
            utility("V", [[9, 0], [2, 3]], parents=["Sign", "Second"]),
        ]
    )


@pytest.mark.parametrize("method", ["auto", "mcdag"])
@pytest.mark.usefixtures("no_sampling")
def test_a_huge_penalty_leaves_an_upper_bound_as_tight_as_a_large_one(method):
    huge, large = (uidjax.bound(guarded(penalty), method, ibound=3, time=1) for penalty in (-1e20, -1e4))
    assert reference.meu(guarded(-1e20)) <= huge.upper <= large.upper + 1e-4


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_penalty_that_the_evidence_rules_out_stays_out_of_a_compiled_value(dtype):
    diagram = Diagram(
        [
            chance("Cause", TWO, [0.5, 0.5]),
            chance("Sign", TWO, [[0.5, 0.5], [0, 1]], parents=["Cause"]),
            utility("Worth", [3, -1e30 if dtype == "float32" else -1e150], parents=["Cause"]),
        ]
    )
    with jax.enable_x64(True):
        assert uidjax.compile(diagram, evidence={"Sign": "a"}, dtype=dtype)(diagram.tables) == pytest.approx(3)


def test_a_switch_is_found_to_its_last_digits_on_a_range_that_a_penalty_stretches():
    diagram = Diagram(
        [decision("Go", ["never", "low", "high", "idle"]), utility("U", [-1e20, 10, 20.25, 0], parents=["Go"])]
    )
    assert analysis.sweep(diagram, "U | Go=low").values[0] == -10.25
    for ends in ({}, {"low": -1e20, "high": 1e20}):
        assert analysis.sweep(diagram, "U | Go=low", **ends).switches == (20.25,)


def test_huge_amounts_that_cancel_leave_the_outcomes_and_widen_an_exact_interval():
    coin, prize = chance("Coin", TWO, [0.5, 0.5]), utility("Prize", [5, 6], parents=["Coin"])
    diagram = Diagram([coin, utility("In", [1e20, 1e20], parents=["Coin"]), prize, utility("Out", -1e20)])
    assert analysis.risk_profile(diagram).utilities == (5, 6)
    assert (result := uidjax.bound(diagram)).lower <= 5.5 <= result.upper


def bet(*amounts):
    worth = utility("Worth", [[amount, 0] for amount in amounts], parents=["Draw", "Bet"])
    return Diagram([chance("Draw", list("xyz"), [0.1, 0.2, 0.7]), decision("Bet", ["yes", "no"]), worth])


@pytest.mark.parametrize("sign", [1, -1])
def test_a_tie_at_zero_is_a_tie_everywhere(sign, tmp_path):
    diagram = bet(7 * sign, 7 * sign, -3 * sign)
    assert uidjax.solve(diagram).strategy.next() == ("Bet", "yes", (("Bet", "no"),))
    assert [(each.value, each.is_best) for each in analysis.options(diagram).options] == [(0, True)] * 2
    assert {analysis.evaluate(diagram, policy={"Bet": option}).loss for option in ("yes", "no")} == {0}
    chances = analysis.uncertainty(diagram, tables={"Draw": [diagram["Draw"].table] * 2}).chances
    assert [each.probability for each in chances] == [1, 1]
    uidjax.save(diagram, tmp_path / "bet.json")
    assert run("solve", tmp_path / "bet.json").stdout == "Maximum expected utility: 0\n\nBet = yes  (as good: no)\n"


def test_a_gamble_between_huge_amounts_that_is_declined_makes_no_false_tie():
    nodes = [*bet(3e20, 3e20, -2e20), decision("Snack", ["no", "yes"], cost=[0, -1e-3])]
    diagram = (
        Diagram(nodes).with_order(["Snack", "Bet"]).with_nodes(utility("Tie", np.zeros(4), parents=["Snack", "Bet"]))
    )
    assert uidjax.solve(diagram).strategy.next() == ("Snack", "yes", ())
    assert [each.is_best for each in analysis.options(diagram).options] == [True, False]


def alarms(count, false_alarm):
    """All alarms ringing together make a fault nearly certain, however rare that is."""
    table = [[1 - false_alarm, false_alarm], [1 - 10 * false_alarm, 10 * false_alarm]]
    nodes = [chance("Fault", ["no", "yes"], [0.9, 0.1]), decision("Plant", ["run", "stop"])]
    nodes += [observable(f"A{i}", ["quiet", "ring"], table, parents=["Fault"]) for i in range(count)]
    return Diagram([*nodes, utility("Loss", [[0, -1], [-5, -1]], parents=["Fault", "Plant"])])


@pytest.mark.parametrize(("dtype", "false_alarm"), [("float32", 1e-7), ("float32", 1e-60), ("float64", 1e-60)])
@pytest.mark.parametrize("options", [{}, {"method": "sc", "block_size": 16}])
def test_the_right_option_is_taken_in_a_history_whose_probability_underflows(dtype, false_alarm, options):
    for form in (by_asking, lambda strategy: by_export(strategy.to_dict())):
        choose = form(uidjax.solve(alarms(8, false_alarm), dtype=dtype, **options).strategy)
        for ringing in range(9):
            history = {f"A{i}": "ring" if i < ringing else "quiet" for i in range(8)}
            assert choose(history) == ("Plant", "stop" if ringing else "run")


def test_the_right_test_is_taken_first_in_a_history_whose_probability_underflows():
    car = uidjax.example("used-car")
    omens = [observable(f"O{i}", TWO, [[1, 1e-200]] * 2, parents=["Car"]) for i in range(2)]
    plain, haunted = uidjax.solve(car).strategy, uidjax.solve(car.with_nodes(*omens)).strategy
    for look in car["Look"].states:
        assert haunted.next({"Look": look, "O0": "b", "O1": "b"}) == plain.next({"Look": look})


def test_a_sum_that_overflows_is_refused_by_the_analyses_too():
    diagram = Diagram([chance("Coin", TWO, [1, 0]), *(utility(name, [0, 1e308], parents=["Coin"]) for name in "UV")])
    with pytest.raises(ModelError, match="larger unit"):
        analysis.sweep(diagram, "Coin=b")
