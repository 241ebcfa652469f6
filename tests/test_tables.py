"""Numbers on their way into a diagram and out of it."""

import pickle

import jax
import numpy as np
import optax
import pandas as pd
import pytest

import uidjax
from uidjax import Diagram, ModelError, chance, decision, utility

RAIN = chance("Rain", ["yes", "no"], [0.3, 0.7])
GO = decision("Go", ["yes", "no"])
PICNIC = Diagram([RAIN, GO, utility("Joy", [[-5, 0], [10, 1]], parents=["Rain", "Go"])])
JOY = {("yes", "yes"): -5, ("yes", "no"): 0, ("no", "yes"): 10, ("no", "no"): 1}


def one_row(row):
    return Diagram([chance("X", list("abcdefg"[: len(row)]), row)])["X"].table


@pytest.mark.parametrize(
    "row",
    [
        [0.33, 0.33, 0.33],
        [33, 33, 33],
        [0.5, 0.49],
        [0.143] * 7,
        [66.7, 33.4],
        [0.333333] * 3,
        np.float32([0.33, 0.33, 0.33]),
        np.float32([1 / 3, 1 / 7, 11 / 21]),
    ],
)
def test_a_row_is_renormalised_where_rounding_explains_its_sum(row):
    assert one_row(row) == pytest.approx(np.divide(row, np.sum(row, dtype=float)), rel=1e-7)
    assert one_row(row).sum() == pytest.approx(1, abs=1e-15)


@pytest.mark.parametrize(
    "row",
    [[0.001, 0.98], [0.1, 98], [0.245, 0.735], [1, 0.005], [100, 0.5], [0, 0.98], [0.3, 0.3, 0.3], [1 / 3, 0.6661]],
)
def test_a_slip_in_a_row_is_refused(row):
    with pytest.raises(ModelError, match=r"sum to [\d.]+ in its only row, which rounding does not explain"):
        one_row(row)


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame([[1, 10], [0, -5]], index=["no", "yes"], columns=["no", "yes"]),
        pd.Series(JOY).iloc[::-1],
        pd.Series(JOY).rename_axis(["Rain", "Go"]).swaplevel().sort_index(),
        pd.Series(JOY).rename_axis(["Rain", "Go"]).unstack().T,
        pd.Series(JOY).sort_index().to_frame("joy"),
        pd.DataFrame({"no": [0, 1], "yes": [-5, 10]}),
        [pd.Series({"no": 0, "yes": -5}), pd.Series({"no": 1, "yes": 10})],
        pd.DataFrame([[-5, 0], [10, 1]]),
        pd.Series([-5, 0, 10, 1]),
    ],
)
def test_a_pandas_table_is_aligned_by_its_labels(table):
    assert PICNIC.with_tables({"Joy": table})["Joy"].table.tolist() == [[-5, 0], [10, 1]]


def test_labels_align_priors_and_costs_and_find_the_axes_of_a_transposed_frame():
    backwards = pd.Series({"no": 0.9, "yes": 0.1})
    frame = pd.DataFrame({"no": {"dry": 1, "wet": 0}, "yes": {"dry": 0.2, "wet": 0.8}})
    grass = chance("Grass", ["wet", "dry"], frame, parents=["Rain"])
    diagram = PICNIC.with_nodes(grass).with_tables({"Rain": backwards, "Go": backwards})
    assert diagram["Rain"].table.tolist() == diagram["Go"].table.tolist() == [0.1, 0.9]
    assert diagram["Grass"].table.tolist() == [[0.8, 0.2], [0, 1]]


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (pd.DataFrame(0, index=["yes", "No"], columns=["yes", "no"]), "'No'.*no state of .*Did you mean 'no'"),
        (pd.Series(JOY).iloc[1:], "0 entries for Rain = yes, Go = yes"),
        (pd.DataFrame(0, index=["yes", "no", "no"], columns=["yes", "no"]), "2 entries for Rain = no, Go = yes"),
        (pd.Series([1, 2, 3, 4], index=list("abcd")), "1 levels of labels.*to_numpy"),
    ],
)
def test_labels_that_do_not_fit_are_named(table, words):
    with pytest.raises(ModelError, match=words):
        PICNIC.with_tables({"Joy": table})


@pytest.mark.parametrize(("x64", "kind"), [(False, np.ndarray), (True, jax.Array)])
def test_the_tables_of_a_diagram_keep_every_digit_and_are_a_pytree(x64, kind):
    with jax.enable_x64(x64):
        tables = PICNIC.tables
        assert all(isinstance(leaf, kind) for leaf in jax.tree.leaves(tables))
        assert PICNIC.with_tables(tables)["Rain"].table.tolist() == [0.3, 0.7]
        gradient = jax.grad(uidjax.compile(PICNIC, dtype="float32"))(tables)
        assert optax.apply_updates(tables, gradient)["Joy"][1, 0] == pytest.approx(10.7)


@pytest.mark.parametrize(
    "change", [lambda t: t.__setitem__("Rain", [1, 0]), lambda t: t.update(Rain=[1, 0]), lambda t: t.pop("Rain")]
)
def test_an_assignment_to_the_tables_is_refused_but_a_copy_takes_it(change):
    with pytest.raises(TypeError, match="with_tables"):
        change(PICNIC.tables)
    for copy in (PICNIC.tables.copy(), pickle.loads(pickle.dumps(PICNIC.tables))):
        change(copy)
        assert np.all(copy.get("Rain") != PICNIC["Rain"].table)
