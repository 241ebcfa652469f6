import itertools
import math
import random

import numpy as np
import pytest

from uidjax import TooLargeError
from uidjax.pictures.layout import lay_out
from uidjax.pictures.layout.ranking import layered


def random_graph(seed, most_nodes=22):
    rng = random.Random(seed)
    count = rng.randint(1, most_nodes)
    order = rng.sample(range(count), count)
    arcs = [pair for pair in itertools.combinations(order, 2) if rng.random() < 3 / count]
    sizes = np.array([[rng.uniform(36, 140), rng.uniform(30, 80)] for _ in order])
    return sizes, [rng.choice([1, 2, math.inf]) for _ in order], arcs


def points_along(curve):
    t = np.linspace(0, 1, 60)[:, None, None]
    return (
        ((1 - t) ** 2 * curve[:-2:2] + 2 * t * (1 - t) * curve[1::2] + t**2 * curve[2::2]).swapaxes(0, 1).reshape(-1, 2)
    )


def crossing_pairs(curves):
    from matplotlib.path import Path

    paths = [Path(points_along(curve)[1:-1]) for curve in curves]
    return sum(one.intersects_path(other, filled=False) for one, other in itertools.combinations(paths, 2))


@pytest.mark.parametrize("seed", range(25))
def test_nodes_keep_apart_and_arcs_run_from_outline_to_outline_through_no_node(seed):
    sizes, norms, arcs = random_graph(seed)
    centres, curves = lay_out(sizes, norms, arcs)

    for one, other in itertools.combinations(range(len(sizes)), 2):
        assert (abs(centres[one] - centres[other]) > (sizes[one] + sizes[other]) / 2).any()
    for (tail, head), curve in zip(arcs, curves, strict=True):
        points = points_along(curve)
        reach = [np.linalg.norm((points - c) / (s / 2), n, axis=1) for c, s, n in zip(centres, sizes, norms)]
        assert (reach[tail][0], reach[head][-1]) == pytest.approx((1, 1))
        assert np.min(reach) > 1 - 1e-9


@pytest.mark.parametrize("seed", range(15))
def test_no_other_layers_make_the_arcs_shorter(seed):
    sizes, _, arcs = random_graph(seed, most_nodes=5)
    lengths = [
        [ranks[head] - ranks[tail] for tail, head in arcs]
        for ranks in itertools.product(range(len(sizes)), repeat=len(sizes))
    ]
    shortest = min(sum(each) for each in lengths if all(length > 0 for length in each))

    assert sum(len(chain) - 1 for chain in layered(len(sizes), arcs).chains) == shortest


@pytest.mark.parametrize("seed", range(5))
def test_a_shuffled_tree_is_drawn_without_crossings(seed):
    rng = random.Random(seed)
    names = rng.sample(range(20), 20)
    arcs = [(names[rng.randrange(child)], names[child]) for child in range(1, 20)]

    assert crossing_pairs(lay_out(np.full((20, 2), 40.0), [2] * 20, arcs).curves) == 0


def test_arcs_turn_against_the_flow_to_untangle_many_tests_of_one_cause():
    testing = [(test, test + 5) for test in range(1, 6)]
    graph = np.full((11, 2), 40.0), [2] * 11, [*testing, *((0, result) for _, result in testing)]
    centres, curves = lay_out(*graph, turnable=testing)

    assert crossing_pairs(curves) == 0 < crossing_pairs(lay_out(*graph).curves)
    assert [np.linalg.norm(curve[-1] - centres[head]) for curve, (_, head) in zip(curves, testing)] == pytest.approx(
        [20] * 5
    )


def test_a_graph_with_too_many_long_arcs_is_refused():
    chain = list(itertools.pairwise(range(200)))
    with pytest.raises(TooLargeError, match="too tangled"):
        layered(200, [*chain, *((0, head) for head in range(2, 200))])
