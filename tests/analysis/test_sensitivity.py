import random

import numpy as np
import pytest

import uidjax
from tests import reference
from tests.analysis.helpers import cases, entries, jittered, with_entry
from uidjax import ModelError, TooLargeError, analysis, chance, decision, utility

OIL = uidjax.example("oil-wildcatter")


def test_derivatives_match_finite_differences_above_the_evidence_too():
    for seed, (diagram, evidence) in enumerate(cases(12)):
        diagram, step = jittered(diagram, seed), 1e-6
        slopes, places = analysis.sensitivity(diagram, evidence=evidence).slopes, entries(diagram)
        assert {slope.parameter for slope in slopes} == places.keys()
        assert [abs(s.effect) for s in slopes] == pytest.approx(sorted((abs(s.effect) for s in slopes), reverse=True))
        for slope in slopes:
            if not diagram[slope.node].is_random or 0 < slope.value < 1:
                down, up = (with_entry(diagram, *places[slope.parameter], slope.value + by) for by in (-step, step))
                rise = uidjax.solve(up, evidence=evidence).meu - uidjax.solve(down, evidence=evidence).meu
                assert slope.derivative == pytest.approx(rise / (2 * step), abs=1e-6), slope


def test_a_zero_above_the_evidence_has_its_one_sided_derivative():
    diagram = uidjax.Diagram(
        [
            chance("A", ["a", "b"], [0.4, 0.6]),
            chance("B", ["a", "b", "c"], [[0.5, 0.5, 0], [0, 1, 0]], parents=["A"]),
            chance("Sign", ["on", "off"], [[0.9, 0.1], [0, 1], [0.3, 0.7]], parents=["B"]),
            decision("Act", ["a", "b"]),
            utility("Worth", np.arange(12).reshape(2, 3, 2) ** 2, parents=["A", "B", "Act"]),
        ]
    )
    evidence, places = {"Sign": "on"}, entries(diagram)
    zeros = [
        s for s in analysis.sensitivity(diagram, evidence=evidence).slopes if s.value == 0 and s.node in ("B", "Sign")
    ]
    for slope in zeros:
        rise = reference.meu(with_entry(diagram, *places[slope.parameter], 1e-8), evidence) - reference.meu(
            diagram, evidence
        )
        assert slope.derivative == pytest.approx(rise / 1e-8, rel=1e-5)
    assert len(zeros) == 4


def test_a_gradient_under_a_memory_limit_is_the_same():
    diagram = uidjax.example("pigs-legs-2")
    free, limited = (analysis.sensitivity(diagram, memory=memory).slopes for memory in (None, "60KB"))
    assert {s.parameter: s.derivative for s in limited} == pytest.approx({s.parameter: s.derivative for s in free})
    with pytest.raises(TooLargeError):
        analysis.sensitivity(diagram, memory="1KB")


def test_the_ends_of_a_tornado_are_solved_afresh():
    for seed, (diagram, evidence) in enumerate(cases(12)):
        places = entries(diagram)
        labels = random.Random(seed).sample(sorted(places), 4)
        own = {"ranges": dict.fromkeys(labels, (0.1, 0.9))} if evidence else {"top": 4}
        result = analysis.tornado(diagram, evidence=evidence, **own)
        assert result.meu == pytest.approx(reference.meu(diagram, evidence), abs=1e-9)
        assert len(result.bars) == 4
        for bar in result.bars:
            ends = [
                reference.meu(with_entry(diagram, *places[bar.parameter], at), evidence) for at in (bar.low, bar.high)
            ]
            assert [bar.meu_at_low, bar.meu_at_high] == pytest.approx(ends, abs=1e-9)


def test_a_bar_says_whether_the_strategy_switches():
    bars = analysis.tornado(OIL, ranges={"Test=yes": (5, 13), "Oil=dry": (0.46, 0.6)}).bars
    assert {bar.parameter: bar.switches for bar in bars} == {"Test=yes": True, "Oil=dry": False}


def test_a_sweep_matches_brute_force_and_has_one_strategy_between_switches():
    switches = 0
    for seed, (diagram, evidence) in enumerate(cases(30)):
        places = entries(diagram)
        label = random.Random(seed).choice([label for label in sorted(places) if label[0] in "CU"])
        result = analysis.sweep(diagram, label, points=4, evidence=evidence)

        def at(value, diagram=diagram, place=places[label]):
            return with_entry(diagram, *place, value)

        assert result.meus == pytest.approx([reference.meu(at(v), evidence) for v in result.values], abs=1e-7)
        for before, segment in zip([None, *result.segments], result.segments):
            strategy = uidjax.solve(at((segment.low + segment.high) / 2), evidence=evidence).strategy
            for end in (segment.low, segment.high):
                assert analysis.evaluate(at(end), strategy=strategy, evidence=evidence).loss < 1e-7
            if before:
                earlier = at((before.low + before.high) / 2)
                assert analysis.evaluate(earlier, strategy=strategy, evidence=evidence).loss > 0
        switches += len(result.switches)
    assert switches > 15


def test_a_narrow_stretch_between_two_grid_points_is_found():
    assert analysis.sweep(OIL, "Oil=dry", points=2).switches == pytest.approx([27 / 59, 44 / 65, 39 / 56])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"parameter": "Oil=dyr"}, "Did you mean 'Oil=dry'"),
        ({"parameter": "Oil=dry", "high": 2}, "within 0 to 1"),
        ({"parameter": "Test=yes", "low": 5, "high": 1}, "to a larger one"),
        ({"parameter": "Oil=dry", "low": 0, "evidence": {"Oil": "dry"}}, "impossible where 'Oil=dry' is 0"),
    ],
)
def test_a_bad_sweep_is_refused_with_the_reason(arguments, words):
    with pytest.raises(ModelError, match=words):
        analysis.sweep(OIL, **arguments)


@pytest.mark.parametrize(("engine", "count"), [("numpy", 12), ("jax", 2)])
def test_each_sample_is_solved_and_each_option_counted(engine, count):
    for diagram, evidence in cases(count):
        variants = [jittered(diagram, seed) for seed in range(4)]
        tables = {node.name: [variant[node.name].table for variant in variants] for node in diagram}
        result = analysis.uncertainty(diagram, tables=tables, evidence=evidence, engine=engine)
        assert result.meus == pytest.approx([reference.meu(variant, evidence) for variant in variants], abs=1e-9)
        for each in result.chances:
            values = [reference.option_values(variant, {**evidence, **each.seen}) for variant in variants]
            regrets = np.array([max(own.values()) - own[each.decision, each.option] for own in values])
            assert (each.probability, each.regret) == pytest.approx(
                ((regrets < 1e-11).mean(), regrets.mean()), abs=1e-9
            )


def test_drawn_tables_have_the_stated_spread():
    bet = uidjax.Diagram(
        [
            chance("Coin", ["heads", "tails", "edge"], [0.25, 0.75, 0]),
            decision("Bet", ["yes", "no"]),
            utility("Win", [[1, 0], [0, 0], [-1e9, 0]], parents=["Coin", "Bet"]),
        ]
    )
    of_coin = analysis.uncertainty(bet, nodes=["Coin"], concentration=11, samples=20_000)
    assert (of_coin.mean, of_coin.deviation) == pytest.approx((0.25, (0.25 * 0.75 / 12) ** 0.5), rel=0.02)
    of_prize = analysis.uncertainty(bet, nodes=["Win"], spread=1, samples=20_000)
    assert of_prize.chances[0].probability == pytest.approx(0.8413, abs=0.01)


def test_too_many_samples_for_the_memory_are_refused():
    with pytest.raises(TooLargeError, match="Draw fewer"):
        analysis.uncertainty(OIL, samples=10**6, memory="10MB")
