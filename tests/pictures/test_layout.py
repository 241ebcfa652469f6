import itertools
import random

import numpy as np
import pytest
from matplotlib.path import Path

import uidjax
from uidjax import TooLargeError
from uidjax.pictures import drawing_of
from uidjax.pictures.layout import lay_out
from uidjax.pictures.tree import tree_figure
from uidjax.strategy.tree import Act, See

NORMS = {"diamond": 1, "ellipse": 2, "box": np.inf}


def random_graph(seed):
    rng = random.Random(seed)
    count = rng.randint(2, 22)
    order = rng.sample(range(count), count)
    arcs = [pair for pair in itertools.combinations(order, 2) if rng.random() < 3 / count]
    return [(rng.choice(list(NORMS)), rng.uniform(36, 140), rng.uniform(30, 80)) for _ in order], arcs


def random_tree(rng, names, depth):
    """Each branch has the name of the node that it leads to, and now and then a label of many lines."""
    name = f"n{next(names)}"
    if depth == 0 or (depth < 3 and rng.random() < 0.2):
        return name, Act(name, ("a",))
    subtrees = [random_tree(rng, names, depth - 1) for _ in range(rng.randint(2, 4))]
    more = ["another state"] * 4
    return name, See(name, tuple(((*more[: rng.choice([0, 0, 4])], f"to-{to}"), tree) for to, tree in subtrees))


def lines_in(figure):
    """Every arc and branch, as the points along it."""
    paths = [each.get_path() for each in figure.artists if hasattr(each, "get_path") and not each.get_fill()]
    return [np.vstack([piece(np.linspace(0, 1, 20)) for piece, _ in path.iter_bezier()][1:]) for path in paths]


def crossings(lines):
    paths = [Path(line) for line in lines]
    return sum(one.intersects_path(other, filled=False) for one, other in itertools.combinations(paths, 2))


@pytest.mark.parametrize("seed", range(10))
def test_nodes_keep_apart_and_each_arc_runs_from_its_tails_outline_to_its_heads(seed):
    outlines, arcs = random_graph(seed)
    centres, curves, _ = lay_out(outlines, arcs, turned=arcs[::3])
    halves = np.array([outline[1:] for outline in outlines]) / 2

    for one, other in itertools.combinations(range(len(outlines)), 2):
        assert (abs(centres[one] - centres[other]) > halves[one] + halves[other]).any()
    for arc, curve in zip(arcs, curves, strict=True):
        for node, end in zip(arc, curve[[0, -1]]):
            reach = np.linalg.norm((end - centres[node]) / halves[node], NORMS[outlines[node][0]])
            assert reach == pytest.approx(1, abs=0.15)
        assert np.linalg.norm(curve[-1] - curve[-2]) < 10


@pytest.mark.parametrize(("count", "axis"), [(4, 0), (12, 1)])
def test_a_chain_runs_rightwards_unless_it_suits_a_page_better_downwards(count, axis):
    centres = lay_out([("box", 100, 30)] * count, list(itertools.pairwise(range(count)))).centres

    assert np.diff(centres[:, axis]).min() > 30


@pytest.mark.parametrize("example", ["used-car", "n-tests-4"])
def test_many_tests_of_one_cause_are_drawn_without_crossings(example):
    assert crossings(lines_in(drawing_of(uidjax.example(example)))) == 0


@pytest.mark.parametrize("seed", range(8))
def test_branches_keep_their_order_and_each_label_stands_on_the_line_into_its_node(seed):
    _, tree = random_tree(random.Random(seed), itertools.count(), depth=3)
    figure = tree_figure(tree)
    texts = [each for each in figure.artists if hasattr(each, "get_text")]
    at = {each.get_text().removesuffix(" = a").split()[-1]: np.array(each.get_position()) for each in texts}
    ends = np.array([line[-1] for line in lines_in(figure)])

    waiting = [tree]
    while waiting:
        cases = waiting.pop().cases
        names = [states[-1].removeprefix("to-") for states, _ in cases]
        assert names == sorted(names, key=lambda name: at[name][1])
        for name in names:
            label, node = at[f"to-{name}"], at[name]
            between = ends[(label[0] < ends[:, 0]) & (ends[:, 0] < node[0]), 1]
            nearest = min(between, key=lambda level: abs(level - label[1]))
            assert label[1] < nearest < label[1] + 8
            assert nearest == pytest.approx(node[1], abs=5)
        waiting += [subtree for _, subtree in cases if isinstance(subtree, See)]


def test_a_graph_with_too_many_long_arcs_is_refused():
    arcs = [*itertools.pairwise(range(200)), *((0, head) for head in range(2, 200))]
    with pytest.raises(TooLargeError, match="too tangled to draw: its arcs pass 19,701 layers"):
        lay_out([("box", 40, 30)] * 200, arcs)


def test_a_graph_with_nearly_too_many_long_arcs_is_laid_out():
    arcs = [*itertools.pairwise(range(140)), *((0, head) for head in range(2, 140))]

    assert len(lay_out([("box", 40, 30)] * 140, arcs).curves) == len(arcs)
