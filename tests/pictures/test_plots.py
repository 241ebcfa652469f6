import numpy as np
import pytest

from tests.pictures.helpers import AWKWARD, SHOWN, texts_in
from uidjax import ModelError
from uidjax.analysis import results as r
from uidjax.pictures import plot
from uidjax.pictures.figures import svg_of

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


def risk(totals, samples=None):
    shares = tuple(np.full(len(totals), 1 / len(totals)))
    mean = float(np.mean(totals))
    return r.RiskProfile(mean, 1, 1, {}, 0.05, totals[0], samples is None, samples, tuple(totals), shares)


def results_about(names):
    """A result of each kind that shows names."""
    values = dict(zip(names, np.linspace(120, -45, len(names))))
    options = tuple(r.Option("D", name, value, value == 120) for name, value in values.items())
    segments = (r.Segment(0, 0.4, "a"), r.Segment(0.4, 1, "b"))
    chances = tuple(r.Chance("D", name, {}, 1 / len(names), 0) for name in names)
    return [
        r.OptionValues(120, options, {}, ("S",), (r.Case({"S": "s"}, 1, options),)),
        r.Shares(sum(values.values()), values),
        r.Posteriors({"N": dict.fromkeys(names, 1 / len(names))}),
        r.InformationValues(0, tuple(r.Gain(name, value + 45, 0) for name, value in values.items())),
        r.Sensitivity(0, 0.2, tuple(r.Slope(name, "N", 1, 1, value) for name, value in values.items())),
        r.Tornado(9, tuple(r.Bar(name, 2, 1.25, 3, 9 - value, 30, value > 50) for name, value in values.items())),
        r.Sweep(" ".join(names[:7]), 0.6, (0, 0.4, 1), (0, 0, 9), (0.4,), segments),
        r.Uncertainty(0, 0, 1, {}, chances, tuple(np.random.default_rng(0).normal(size=500))),
        r.TwoWaySweep(*[r.Axis(" ".join(names[:7]), 0.5, (0, 1))] * 2, ((0, 1), (1, 2)), ((1, 2), (0, 2)), ("a", "b")),
        r.CostEffectiveness((r.Efficient(0, 1, None, 1, "a", None),), (), " ".join(names[:7]), None),
    ]


def kind(result):
    return type(result).__name__


def test_every_kind_of_result_is_tested_here():
    tested = {*map(type, results_about("ab")), r.Evaluation, r.OrderValue, r.RiskProfile}
    assert tested == set(r.Result.__subclasses__())


@pytest.mark.parametrize("result", results_about(AWKWARD), ids=kind)
def test_awkward_names_stay_text(result):
    texts = "".join(texts_in(svg_of(plot(result)))).replace(" ", "")

    assert [name for name in SHOWN if name.replace(" ", "") not in texts] == []


@pytest.mark.parametrize(
    ("result", "lengths"),
    [
        (r.Shares(5, {"cost": -2, "gain": 7}), [5, 7, -2]),
        (r.Posteriors({"N": {"a": 0.25, "b": 0.75}}), [25, 75]),
        (r.Evaluation(3, 5, 2, ""), [5, 3]),
        (r.OrderValue(5, 4, 1, ("A", "B"), 2), [5, 4]),
        (r.InformationValues(5, (r.Gain("N", 2, 7),)), [2]),
        (r.Tornado(5, (r.Bar("p", 2, 1, 3, 6, 9, False),)), [4, 1]),
    ],
)
def test_bars_are_as_long_as_the_results_say(result, lengths):
    assert [bar.get_width() for bar in plot(result).axes[0].patches] == lengths


def test_a_tornado_writes_each_value_at_the_end_that_it_leads_to():
    axes = plot(r.Tornado(5, (r.Bar("cost", 2, 1, 3, 6, 4, False),))).axes[0]

    assert {text.get_text(): text.xy[0] for text in axes.texts[1:]} == {"1": 6, "3": 4}


def test_a_long_list_is_cut_and_says_so():
    texts = texts_in(svg_of(plot(r.InformationValues(0, tuple(r.Gain(f"N{n}", 1, 1) for n in range(500))))))

    assert {"N39", "and 460 more"} <= set(texts)
    assert "N40" not in texts


@pytest.mark.parametrize("count", [1, 4, 50_000])
def test_the_cumulative_risk_runs_from_nothing_to_certainty(count):
    totals, levels = plot(risk(np.arange(count) - 2.0)).axes[1].lines[0].get_data()

    assert (totals[0], totals[-1], levels[0], levels[-1]) == pytest.approx((-2, count - 3, 0, 1))
    assert levels[1:] == pytest.approx((totals[1:] + 3) / count)


def test_a_sampled_risk_profile_is_marked():
    assert "Risk profile, estimated from 2,000 samples" in texts_in(svg_of(plot(risk([1.0, 2.0], samples=2000))))


@pytest.mark.parametrize(
    "result",
    [
        r.OptionValues(1, (), {}, (), ()),
        r.Shares(0, {}),
        r.Posteriors({}),
        r.InformationValues(1, ()),
        r.Sensitivity(1, 0.2, ()),
        r.Tornado(1, ()),
        r.Tornado(1, (r.Bar("p", 0, 0, 0, 1, 1, False),)),
        r.Sweep("p", 1, (1,), (2,), (), (r.Segment(1, 1, ""),)),
        r.Uncertainty(1e9, 1e9, 0, {}, (), (1e9, 1e9 + 1e-7)),
        risk([0.0]),
    ],
    ids=kind,
)
def test_an_empty_or_flat_result_still_gives_a_picture_with_words(result):
    assert texts_in(svg_of(plot(result)))


def test_anything_else_is_refused():
    with pytest.raises(ModelError, match="Cannot plot a float"):
        plot(1.5)
