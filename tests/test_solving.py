import csv
import re
import subprocess
import sys

import numpy as np
import pytest

import uidjax
from benchmarks import plain_numpy
from tests import reference
from tests.diagrams import random_diagram
from uidjax import Diagram, chance, decision, examples, observable, utility
from uidjax.options import Options
from uidjax.planning import plan_meu

YES_NO = ["yes", "no"]


def close(value):
    return pytest.approx(value, rel=1e-10, abs=1e-10)


@pytest.mark.parametrize("seed", range(200))
def test_the_meu_is_that_of_brute_force(seed):
    diagram = random_diagram(seed)
    assert uidjax.solve(diagram).meu == close(reference.meu(diagram))


@pytest.mark.parametrize("seed", range(20))
def test_the_meu_is_that_of_brute_force_with_more_hidden_state(seed):
    diagram = random_diagram(seed, chance=5, observable=3, decisions=4, utilities=5)
    assert uidjax.solve(diagram).meu == close(reference.meu(diagram))


def layered(seed, size=26, decisions=6):
    """Too large for brute force, and wide enough for every kernel, with evidence of several ages in its terms."""
    random = np.random.default_rng(seed)
    is_decision = set(random.choice(size, decisions, replace=False).tolist())
    nodes, sizes, last = [], random.choice([2, 2, 3], size).tolist(), []
    for index in range(size):
        earlier = random.permutation(range(max(0, index - 9), index))[:2].tolist()
        states = [str(state) for state in range(sizes[index])]
        if index in is_decision:
            nodes.append(decision(f"V{index}", states, parents=[f"V{v}" for v in {*earlier, *last}]))
            last = [index]
        else:
            table = random.dirichlet(np.ones(sizes[index]), [sizes[v] for v in earlier])
            nodes.append(chance(f"V{index}", states, table, parents=[f"V{v}" for v in earlier]))
    for index in range(8):
        parents = random.choice(size, 3, replace=False).tolist()
        table = random.normal(size=[sizes[v] for v in parents])
        nodes.append(utility(f"U{index}", table, parents=[f"V{v}" for v in parents]))
    return Diagram(nodes)


@pytest.mark.parametrize("seed", range(40))
def test_the_meu_of_a_wide_diagram_is_that_of_plain_elimination(seed):
    diagram = layered(seed, size=30 + seed // 2, decisions=5 + seed // 20)
    assert uidjax.solve(diagram).meu == close(plain_numpy.meu(diagram))


@pytest.mark.parametrize("seed", range(4))
def test_a_plan_runs_wholly_on_jax_and_leaves_its_settings_alone(seed):
    import jax

    diagram, setting = random_diagram(seed), jax.config.jax_enable_x64
    assert uidjax.solve(diagram, engine="jax").meu == close(reference.meu(diagram))
    assert jax.config.jax_enable_x64 == setting


@pytest.mark.parametrize("engine", ["numpy", "jax"])
def test_float32_is_good_to_about_six_digits(engine):
    diagram = layered(1)
    exact, rough = uidjax.solve(diagram).meu, uidjax.solve(diagram, dtype="float32", engine=engine).meu
    assert rough == pytest.approx(exact, rel=1e-5)
    assert rough == float(np.float32(rough)) != exact


def test_a_free_order_beats_every_fixed_one_for_the_used_car():
    car = examples.used_car()
    fixed = [uidjax.solve(car.with_order(order)).meu for order in (["TestA", "TestB"], ["TestB", "TestA"])]
    assert (uidjax.solve(car).meu, max(fixed)) == close((214.76, 209.72))


def test_a_small_model_is_solved_and_printed_without_importing_jax(engine_is_auto):
    code = "import sys, uidjax; str(uidjax.solve(uidjax.example('used-car')).strategy); print('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"


def markov_rewards(stages, watched):
    """A two-state chain with a reward at each stage, on which no decision after the first has any effect."""
    move = np.array([[0.9, 0.1], [0.3, 0.7]])
    nodes = [decision("Start", YES_NO), chance("S0", YES_NO, np.eye(2), parents=["Start"])]
    for stage in range(1, stages):
        nodes.append(chance(f"S{stage}", YES_NO, move, parents=[f"S{stage - 1}"]))
        if watched:
            before = f"D{stage - 1}" if stage > 1 else "Start"
            nodes.append(decision(f"D{stage}", YES_NO, parents=[f"S{stage}", before]))
            nodes.append(utility(f"U{stage}", [[1, -1], [-1, 0]], parents=[f"S{stage}", f"D{stage}"]))
        else:
            nodes.append(utility(f"U{stage}", [1, 0], parents=[f"S{stage}"]))
    return Diagram(nodes), sum(np.linalg.matrix_power(move, stage)[0, 0] for stage in range(1, stages))


@pytest.mark.parametrize("watched", [False, True])
def test_the_planning_of_a_long_chain_grows_in_step_with_its_length(watched):
    diagram, total = markov_rewards(1200, watched)
    assert uidjax.solve(diagram).meu == close(total)
    assert plan_meu(diagram, Options())[1].plan.steps[-1].number < 12 * 1200


def test_branches_share_their_steps():
    # 5,040 orders, but only 7 * 2^6 ways to take one more test.
    assert len(plan_meu(examples.n_tests(7), Options())[1].plan.steps) < 5 * 7 * 2**6


def test_a_test_and_its_result_share_one_axis():
    assert max(step.size for step in plan_meu(examples.n_tests(5), Options())[1].plan.steps) <= 4 * 3**5


def test_a_hopeless_model_is_refused_before_it_is_planned_and_insisting_is_no_advice(monkeypatch):
    monkeypatch.setattr("uidjax.plan.contraction.Contractor._by_buckets", None)
    for max_seconds in (60, None):
        with pytest.raises(uidjax.TooLargeError, match=r"a table of 10\^\d+ entries, which would take too long.$"):
            uidjax.solve(examples.pigs_legs(1000), max_seconds=max_seconds)


def test_a_model_that_is_far_too_large_is_refused_with_its_needs():
    assert re.fullmatch(
        r".* would take about .* years and .*B of memory.", uidjax.forecast(examples.pigs_legs(12)).refusal
    )
    with pytest.raises(uidjax.TooLargeError, match=r"Elimination needs [\d.]+MB of memory, and the limit is 1MB"):
        uidjax.solve(examples.pigs_legs(5), method="ve", memory="1MB")


def test_a_hopeless_contraction_is_not_ordered():
    nodes = [chance("H0", YES_NO, [0.5, 0.5]), decision("D", YES_NO), utility("U", np.eye(2), parents=["H0", "D"])]
    nodes += [chance(f"H{i}", YES_NO, np.eye(2), parents=[f"H{i - 1}"]) for i in range(1, 120)]
    nodes += [observable(f"O{i}", YES_NO, [[0.6, 0.4], [0.3, 0.7]], parents=[f"H{i}"]) for i in range(120)]
    nodes += [utility(f"U{i}", np.eye(2), parents=[f"H{i}", "D"]) for i in range(1, 20)]
    forecast = uidjax.forecast(Diagram(nodes))
    assert forecast.steps < 2 * len(nodes)
    assert "years" in forecast.refusal


def test_utilities_that_overflow_are_refused():
    with pytest.raises(uidjax.ModelError, match="float64"):
        uidjax.solve(Diagram([utility("A", 1e308), utility("B", 1e308)]))


@pytest.mark.parametrize("option", [{"method": "fast"}, {"memory": "lots"}, {"dtype": "int8"}, {"block_size": 0}])
def test_a_bad_option_is_refused(option):
    with pytest.raises(uidjax.ModelError, match=str(*option.values())):
        uidjax.solve(examples.used_car(), **option)


def with_zero_row(start, length=1):
    nodes = [observable("X0", YES_NO, start)]
    nodes += [chance(f"X{i}", YES_NO, [[0.5, 0.5], [0, 1]], parents=[f"X{i - 1}"]) for i in range(1, length)]
    last = chance("Y", YES_NO, [[0, 0], [0.25, 0.75]], parents=[f"X{length - 1}"])
    return Diagram([*nodes, last, utility("U", [4, 8], parents=["Y"])])


def test_a_row_of_zeros_is_allowed_where_it_cannot_be_reached():
    assert uidjax.solve(with_zero_row([0, 1])).meu == 7


def test_a_row_of_zeros_is_refused_however_unlikely_it_is():
    with pytest.raises(uidjax.ModelError, match=r"'Y' has only zeros in the row for X1199 = yes"):
        uidjax.solve(with_zero_row([0.5, 0.5], length=1200))


def test_a_row_of_zeros_is_refused_if_even_a_poor_strategy_reaches_it():
    wet = chance("Wet", YES_NO, [[0.5, 0.5], [0, 0]], parents=["Go"])
    with pytest.raises(uidjax.ModelError, match="Go = no"):
        uidjax.solve(Diagram([decision("Go", YES_NO, cost=[0, 99]), wet]))


@pytest.mark.parametrize("folder", ["edge", "uid"])
def test_the_public_models_have_their_known_values(shared, folder):
    for row in csv.DictReader((shared / folder / "expected.csv").read_text("utf-8").splitlines()):
        if row["meu"].startswith("error:"):
            with pytest.raises(uidjax.ModelError) as refusal:
                uidjax.solve(uidjax.load(shared / folder / row["file"]))
            assert all(word in str(refusal.value) for word in row["meu"].split()[1:])
        else:
            assert uidjax.solve(uidjax.load(shared / folder / row["file"])).meu == close(float(row["meu"]))
