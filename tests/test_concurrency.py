"""Results travel between processes, and calls share a process with other threads."""

import gc
import multiprocessing
import pickle
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info

import uidjax
from tests import reference
from tests.bounds.helpers import servers, value_of
from tests.diagrams import random_diagram
from tests.test_strategy import by_asking
from uidjax import analysis

CAR = uidjax.example("used-car")


def copied(thing):
    return pickle.loads(pickle.dumps(thing))


def test_a_diagram_stays_read_only_through_pickling():
    with pytest.raises(ValueError, match="read-only"):
        copied(CAR)["Car"].table[0] = 1


@pytest.mark.parametrize("seed", range(12))
def test_a_solution_and_its_strategy_survive_pickling(seed):
    diagram = random_diagram(seed)
    solution = uidjax.solve(diagram, progress=lambda share: None)
    for strategy in (copied(copied(solution)).strategy, copied(solution.strategy)):
        assert reference.value_of(diagram, by_asking(strategy)) == pytest.approx(solution.meu)
        assert strategy.to_dict() == solution.strategy.to_dict()


def test_the_solution_of_a_long_chain_survives_pickling():
    solution = uidjax.solve(uidjax.example("maintenance-1200"))
    assert str(copied(solution).strategy) == str(solution.strategy)


@pytest.mark.usefixtures("no_sampling")
def test_bounds_survive_pickling_with_strategies_that_can_still_resume():
    result = uidjax.bound(servers(2, 2), ibound=3, time=1)
    assert copied(result).history == result.history
    assert value_of(servers(2, 2), copied(result).strategy) == value_of(servers(2, 2), result.strategy)
    strategy, history = uidjax.bound(CAR, "mcdag").strategy, {"Look": "worn", "TestB": "no", "ResultB": "not done"}
    assert copied(strategy).next(history) == strategy.next(history)


def test_a_process_pool_takes_diagrams_and_returns_results_and_errors():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        solution, bounds, risk = (
            pool.submit(f, CAR).result() for f in (uidjax.solve, uidjax.bound, analysis.risk_profile)
        )
        assert pool.submit(solution.strategy.next, {"Look": "worn"}).result() == bounds.strategy.next({"Look": "worn"})
        with pytest.raises(uidjax.TooLargeError):
            pool.submit(uidjax.solve, CAR, memory=1).result()
    assert [solution.meu, bounds.upper, risk.mean] == pytest.approx([214.76] * 3)


def test_threads_get_the_results_of_one_thread_and_leave_the_process_as_it_was():
    def ask(strategy):
        return [strategy.next({"Symptom": state}) for state in tests["Symptom"].states], strategy.rules()

    tests, pigs = uidjax.example("n-tests-4"), uidjax.example("pigs-legs-5")
    alone, shared = (uidjax.solve(tests).strategy for _ in range(2))
    jobs = [lambda: round(uidjax.solve(pigs).meu, 9), lambda: analysis.tornado(CAR), lambda: ask(shared)]
    expected, interval = [jobs[0](), jobs[1](), ask(alone)], sys.getswitchinterval()
    threads = [library["num_threads"] for library in threadpool_info()]
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(9) as pool:
            assert list(pool.map(lambda job: job(), jobs * 3)) == expected * 3
    finally:
        sys.setswitchinterval(interval)
    assert gc.isenabled()
    assert [library["num_threads"] for library in threadpool_info()] == threads
