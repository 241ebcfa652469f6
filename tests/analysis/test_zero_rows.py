"""A row of zeros is allowed while it cannot be reached. No analysis may make it reachable and invent its numbers."""

import jax
import numpy as np
import pytest

import uidjax
from uidjax import ModelError, analysis, chance, decision, utility

DIAGRAM = uidjax.Diagram(
    [
        chance("Season", ["usual", "odd", "never"], [0.8, 0.2, 0]),
        chance("Crop", ["good", "bad"], [[0.9, 0.1], [0.4, 0.6], [0, 0]], parents=["Season"]),
        decision("Sow", ["yes", "no"]),
        utility("Profit", [[100, 0], [-20, 0]], parents=["Crop", "Sow"]),
    ]
)
SEASONS = [[1, 0, 0], [0.5, 0, 0.5]]


@pytest.mark.parametrize(
    "analyse",
    [
        lambda: analysis.sweep(DIAGRAM, "Season=never"),
        lambda: analysis.tornado(DIAGRAM, ranges={"Season=never": (0, 0.1)}),
        lambda: analysis.uncertainty(DIAGRAM, tables={"Season": SEASONS}),
    ],
)
def test_numbers_that_reach_a_row_of_zeros_are_refused(analyse):
    with pytest.raises(ModelError, match=r"'Crop' has only zeros in the row for Season = never.*varied numbers"):
        analyse()


def test_numbers_that_leave_it_unreached_or_fill_it_in_are_solved():
    assert analysis.sweep(DIAGRAM, "Season=usual", points=2).meus == pytest.approx([28, 88])
    assert analysis.uncertainty(DIAGRAM, spread=0).mean == pytest.approx(76, rel=0.01)
    crops = [DIAGRAM["Crop"].table, [[0.9, 0.1], [0.4, 0.6], [1, 0]]]
    assert analysis.uncertainty(DIAGRAM, tables={"Season": SEASONS, "Crop": crops}).meus == pytest.approx([88, 94])


def test_a_derivative_that_would_need_the_row_is_left_out():
    slopes = {slope.parameter: slope.derivative for slope in analysis.sensitivity(DIAGRAM).slopes}
    assert slopes["Season=usual"] == pytest.approx(60)
    assert [label for label in slopes if "never" in label] == []


def test_a_compiled_diagram_gives_nan_where_the_row_is_reached():
    meu = uidjax.compile(DIAGRAM, dtype="float32")
    np.testing.assert_allclose(jax.vmap(meu)({"Season": np.array(SEASONS)}), [88, np.nan], rtol=1e-6)
    assert meu({"Season": np.array(SEASONS[1]), "Crop": np.ones((3, 2))}) == pytest.approx(40)
