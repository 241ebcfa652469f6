"""Built-in decision problems, which the command line takes by name.

Three have the structure of examples in the paper on unconstrained influence diagrams, with numbers of our own.
"""

import re
from collections.abc import Callable
from numbers import Integral

import numpy as np

from uidjax.errors import ModelError, listing, suggest
from uidjax.model import Diagram, Node, chance, decision, observable, utility

MOST_TESTS = 16
MOST_TREATMENTS = 8
MOST_WELLS = 40
MOST_PERIODS = 1_000
MOST_STAGES = 100_000

_YES_NO = ("yes", "no")


def used_car() -> Diagram:
    """Buy a car or not, after a free look and two optional tests. The best order of the tests depends on the look."""
    return Diagram(
        [
            chance("Car", ["good", "bad"], [0.6, 0.4]),
            observable("Look", ["fine", "worn"], [[0.8, 0.2], [0.25, 0.75]], parents=["Car"]),
            *_optional_test("TestA", "ResultA", of="Car", positive=[0.9, 0.4], cost=40),
            *_optional_test("TestB", "ResultB", of="Car", positive=[0.6, 0.1], cost=40),
            decision("Buy", _YES_NO),
            utility("Profit", [[600, 0], [-900, 0]], parents=["Car", "Buy"]),
        ]
    )


def oil_wildcatter() -> Diagram:
    """Drill or not, after an optional seismic test. From Howard Raiffa's *Decision Analysis* (1968), in $1,000."""
    soundings = [[0.1, 0.3, 0.6, 0], [0.3, 0.4, 0.3, 0], [0.5, 0.4, 0.1, 0]]
    return Diagram(
        [
            chance("Oil", ["dry", "wet", "soaking"], [0.5, 0.3, 0.2]),
            decision("Test", _YES_NO, cost=[10, 0]),
            observable(
                "Seismic",
                ["closed", "open", "diffuse", "not done"],
                np.array([[row, [0, 0, 0, 1]] for row in soundings]),
                parents=["Oil", "Test"],
            ),
            decision("Drill", _YES_NO, parents=["Seismic"]),
            utility("Profit", [[-70, 0], [50, 0], [200, 0]], parents=["Oil", "Drill"]),
        ]
    )


def n_tests(n: int = 3) -> Diagram:
    """Treat a patient or not, after any of `n` tests in any order. There may be up to 16.

    Odd-numbered tests are good at ruling the disease out, and even-numbered ones at confirming it.
    """
    _check_size(n, "tests", MOST_TESTS)
    nodes = [
        chance("Disease", ["present", "absent"], [0.3, 0.7]),
        observable("Symptom", _YES_NO, [[0.75, 0.25], [0.25, 0.75]], parents=["Disease"]),
    ]
    for number in range(1, n + 1):
        rare, common = 0.04 + 0.005 * number, 0.36 - 0.01 * number
        positive = [1 - rare, common] if number % 2 else [1 - common, rare]
        cost = 1 + number / 10
        nodes += _optional_test(f"Test{number}", f"Result{number}", of="Disease", positive=positive, cost=cost)
    health = utility("Health", [[80, 20], [70, 100]], parents=["Disease", "Therapy"])
    return Diagram([*nodes, decision("Therapy", _YES_NO), health])


def tests_and_treatments(tests: int = 2, treatments: int = 2) -> Diagram:
    """Cure one of two infections with up to 16 tests and 8 treatments, in any order. A check follows each treatment.

    Odd-numbered tests and treatments suit the bacterial infection, and even-numbered ones the fungal one.
    """
    _check_size(tests, "tests", MOST_TESTS)
    _check_size(treatments, "treatments", MOST_TREATMENTS)
    nodes = [
        chance("Disease", ["bacterial", "fungal", "none"], [0.35, 0.25, 0.4]),
        observable("Fever", _YES_NO, _binary([0.9, 0.2, 0.1]), parents=["Disease"]),
    ]
    for number in range(1, tests + 1):
        positive = [0.9, 0.15, 0.05] if number % 2 else [0.1, 0.85, 0.05]
        cost = 1 + number / 2
        nodes += _optional_test(f"Test{number}", f"Result{number}", of="Disease", positive=positive, cost=cost)
    outcomes = [f"After{number}" for number in range(1, treatments + 1)]
    for number, outcome in enumerate(outcomes, start=1):
        cures = [0.9, 0.1] if number % 2 else [0.15, 0.85]
        well = [*([cure, 0] for cure in cures), [1, 1]]
        nodes += [
            decision(f"Treat{number}", _YES_NO, cost=[10 + 2 * number, 0]),
            chance(outcome, ["well", "ill"], _binary(well), parents=["Disease", f"Treat{number}"]),
            observable(f"Check{number}", ["better", "same"], _binary([0.75, 0.3]), parents=[outcome]),
        ]
    any_cure = np.ones([2] * treatments)
    any_cure.flat[-1] = 0
    final = chance("Final", ["well", "ill"], _binary(any_cure), parents=outcomes)
    return Diagram([*nodes, final, utility("Health", [100, 0], parents=["Final"])])


# pytest would take the name for that of a test, here and wherever it is imported.
tests_and_treatments.__test__ = False  # type: ignore[attr-defined]


def pigs_legs(periods: int = 2) -> Diagram:
    """Raise a pig whose legs may go lame. Each of up to 1,000 periods has a free look, a test and two treatments.

    Health is never seen, so every decision depends on the whole past.
    """
    _check_size(periods, "periods", MOST_PERIODS)
    health = ["sound", "lame"]
    # The probability of sound legs next period, by health, medicine and rest.
    sound = [[[0.97, 0.93], [0.95, 0.9]], [[0.85, 0.65], [0.4, 0.1]]]
    nodes = [chance("Health1", health, [0.8, 0.2])]
    for period in range(1, periods + 1):
        now, gait, result = f"Health{period}", f"Gait{period}", f"Result{period}"
        medicine, rest = f"Medicine{period}", f"Rest{period}"
        nodes += [
            observable(gait, ["even", "limping"], _binary([0.8, 0.3]), parents=[now]),
            *_optional_test(f"Test{period}", result, of=now, positive=[0.05, 0.9], cost=20, after=(gait,)),
            decision(medicine, _YES_NO, cost=[60, 0], parents=[result]),
            decision(rest, _YES_NO, cost=[35, 0], parents=[result]),
            chance(f"Health{period + 1}", health, _binary(sound), parents=[now, medicine, rest]),
        ]
    return Diagram([*nodes, utility("Price", [1000, 550], parents=[f"Health{periods + 1}"])])


def wells(n: int = 6) -> Diagram:
    """Drill any of up to 40 wells, in any order. Each shows whether it is wet, which says something of the basin.

    Odd-numbered wells lie on one ridge of the basin, and even-numbered ones on another.
    """
    _check_size(n, "wells", MOST_WELLS)
    nodes = [chance("Basin", ["rich", "odd ridge", "even ridge", "barren"], [0.2, 0.2, 0.2, 0.4])]
    for number in range(1, n + 1):
        drill, oil = f"Drill{number}", f"Oil{number}"
        likely, unlikely = 0.8 - 0.01 * number, 0.1 + 0.005 * number
        wet = [likely, *([likely, unlikely] if number % 2 else [unlikely, likely]), 0.05]
        nodes += [
            decision(drill, _YES_NO, cost=[28 + 7 * number % 11, 0]),
            chance(oil, ["wet", "dry"], _binary(wet), parents=["Basin"], revealed_by={drill: "yes"}),
            utility(f"Income{number}", [[70 + 13 * number % 29, 0], [0, 0]], parents=[oil, drill]),
        ]
    return Diagram(nodes)


def maintenance(stages: int = 10) -> Diagram:
    """Run, service or replace a machine whose condition is seen at each of up to 100,000 stages."""
    _check_size(stages, "stages", MOST_STAGES)
    conditions = ["good", "worn", "broken"]
    wear = np.array(
        [
            [[0.75, 0.2, 0.05], [0.9, 0.1, 0], [1, 0, 0]],
            [[0, 0.6, 0.4], [0.7, 0.25, 0.05], [1, 0, 0]],
            [[0, 0, 1], [0.05, 0.25, 0.7], [1, 0, 0]],
        ]
    )
    nodes = [observable("Machine1", conditions, [0.7, 0.2, 0.1])]
    for stage in range(1, stages + 1):
        machine, action = f"Machine{stage}", f"Action{stage}"
        nodes += [
            decision(action, ["run", "service", "replace"], cost=[0, 4, 14], parents=[machine]),
            utility(f"Output{stage}", [10, 6, 0], parents=[machine]),
        ]
        if stage < stages:
            nodes.append(observable(f"Machine{stage + 1}", conditions, wear, parents=[machine, action]))
    return Diagram(nodes)


# Each example's function, and how many sizes its name may end with.
_EXAMPLES: dict[str, tuple[Callable[..., Diagram], int]] = {
    "used-car": (used_car, 0),
    "oil-wildcatter": (oil_wildcatter, 0),
    "n-tests": (n_tests, 1),
    "tests-and-treatments": (tests_and_treatments, 2),
    "pigs-legs": (pigs_legs, 1),
    "wells": (wells, 1),
    "maintenance": (maintenance, 1),
}
NAMES = tuple(_EXAMPLES)
_NAME_AND_SIZES = re.compile(f"({'|'.join(NAMES)})((?:-[0-9]{{1,30}})*)")


def is_example(name: str) -> bool:
    """Whether the name is that of an example, perhaps with sizes. `example` may still refuse those sizes."""
    return _NAME_AND_SIZES.fullmatch(name) is not None


def example(name: str) -> Diagram:
    """The example of that name. Sizes follow the name, as in "n-tests-7" or "tests-and-treatments-3-2".

    >>> example("n-tests-7")
    <Diagram of 18 nodes, 8 of them decisions>
    """
    match = _NAME_AND_SIZES.fullmatch(name)
    if match is None:
        raise ModelError(f"There is no example {name!r}. {suggest(name, NAMES, f'Use one of {listing(NAMES)}.')}")
    build, most_sizes = _EXAMPLES[match[1]]
    sizes = [int(size) for size in match[2].split("-")[1:]]
    if len(sizes) > most_sizes:
        raise ModelError(f"The name {name!r} has too many sizes. Try {match[1] + '-3' * most_sizes!r}.")
    return build(*sizes)


def _optional_test(
    test: str, result: str, *, of: str, positive: list[float], cost: float, after: tuple[str, ...] = ()
) -> list[Node]:
    """A decision to test and its result, given the probability of a positive in each state of the tested node."""
    table = [[[*row, 0], [0, 0, 1]] for row in _binary(positive)]
    return [
        decision(test, _YES_NO, cost=[cost, 0], parents=after),
        observable(result, ["positive", "negative", "not done"], table, parents=[of, test]),
    ]


def _binary(first: list | np.ndarray) -> np.ndarray:
    """The table of a two-state node from its first state's probabilities, rounded so that it saves tidily."""
    return np.stack([first, np.subtract(1, first)], axis=-1).round(10)


def _check_size(size: object, what: str, most: int) -> None:
    if not isinstance(size, Integral) or not 1 <= int(size) <= most:
        raise ModelError(f"This example takes from 1 to {most:,} {what}, but was given {size!r}.")
