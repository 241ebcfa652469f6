import math
import random

import opt_einsum
import pytest

from uidjax.plan.contraction import Contractor, Effort
from uidjax.plan.steps import INPUT, Builder


def grid(side, rng):
    cell = lambda row, column: row * side + column  # noqa: E731
    across = [(cell(row, column), cell(row, column + 1)) for row in range(side) for column in range(side - 1)]
    down = [(cell(row, column), cell(row + 1, column)) for row in range(side - 1) for column in range(side)]
    return [rng.choice([3, 4, 5]) for _ in range(side * side)], across + down


def bayesian_network(count, rng):
    families = [(*rng.sample(range(child), min(child, 3)), child) for child in range(count)]
    return [rng.choice([2, 3]) for _ in range(count)], families


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("make", "size"), [(grid, 11), (bayesian_network, 80)])
def test_a_costly_contraction_takes_no_more_work_than_by_opt_einsums_greedy_path(make, size, seed):
    sizes, scopes = make(size, random.Random(seed))
    build = Builder(sizes)
    factors = [build.input(key, scope) for key, scope in enumerate(scopes)]
    plan = build.plan(Contractor(build, Effort()).contract(factors, range(len(sizes))))

    equation = ",".join("".join(map(opt_einsum.get_symbol, scope)) for scope in scopes) + "->"
    shapes = [[sizes[variable] for variable in scope] for scope in scopes]
    path = opt_einsum.contract_path(equation, *shapes, shapes=True, optimize="greedy")[1]
    theirs = sum(
        math.prod(path.size_dict[axis] for axis in set(step[2]) - set(",->")) for step in path.contraction_list
    )
    assert sum(step.work for step in plan.steps if step.op is not INPUT) <= theirs
