import csv
import subprocess
import sys
from pathlib import Path

import matplotlib
import pytest
from click.testing import CliRunner
from lxml import etree
from matplotlib.backends.backend_agg import FigureCanvasAgg

import uidjax
from tests.pictures.helpers import SHOWN, awkward_diagram, texts_in
from uidjax import Diagram, ModelError, TooLargeError, chance, decision, observable, utility
from uidjax.cli import main
from uidjax.forecasting import trade_off
from uidjax.options import Options
from uidjax.pictures import draw, drawing_of
from uidjax.pictures.figures import svg_of
from uidjax.pictures.trade_off import trade_off_figure
from uidjax.planning import plan_meu

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

CAR = uidjax.example("used-car")
VIEWS = {
    "diagram": lambda diagram: diagram,
    "sdag": uidjax.sdag_of,
    "mcdag": lambda diagram: uidjax.mcdag_of(diagram),
    "strategy": lambda diagram: uidjax.solve(diagram).strategy,
}


def outlines_around(figure, text):
    centre = next(each.get_position() for each in figure.artists if getattr(each, "get_text", str)() == text)
    paths = [each.get_path() for each in figure.artists if hasattr(each, "get_path") and each.get_fill()]
    return [path for path in paths if path.contains_point(centre)]


def shape_of(path):
    if path.CURVE4 in path.codes:
        return "ellipse"
    return "box" if path.contains_point(path.get_extents().min + 1) else "diamond"


@pytest.mark.parametrize(
    ("name", "shapes"),
    [("Car", ["ellipse"]), ("Look", ["ellipse", "ellipse"]), ("Buy", ["box"]), ("Profit", ["diamond"])],
)
def test_each_kind_of_node_has_its_usual_shape(name, shapes):
    assert list(map(shape_of, outlines_around(drawing_of(CAR), name))) == shapes


@pytest.mark.parametrize("name", ["W" * 16, "The probability that the bridge is still standing", "a_b" * 300, "i"])
def test_a_name_of_any_length_stays_inside_its_shape(name):
    for node in (observable(name, ["a"], [1]), decision(name, ["a"]), utility(name, 1)):
        figure = drawing_of(Diagram([node]))
        renderer = FigureCanvasAgg(figure).get_renderer()
        inner = figure.artists[node.kind == "observable"]
        lines = [each for each in figure.artists if hasattr(each, "get_text")][:-1]
        corners = [corner for line in lines for corner in line.get_window_extent(renderer).corners()]

        assert 1 <= len(lines) <= 5
        assert inner.contains_points(corners, radius=0).all()


def test_the_tree_shows_every_branch_of_the_strategy():
    texts = texts_in(draw(uidjax.solve(uidjax.example("oil-wildcatter")).strategy))

    assert texts[:5] == ["Test = yes", "Seismic", "closed or open", "59%, value 45.0847", "Drill = yes"]
    assert texts[5:8] == ["diffuse", "41%, value -10", "Drill = no"]


def test_the_tree_shows_ties():
    assert "as good: b" in texts_in(draw(uidjax.solve(Diagram([decision("D", ["a", "b"])])).strategy))


def test_the_sdag_shows_both_orders_of_the_tests():
    texts = texts_in(draw(uidjax.sdag_of(CAR)))

    assert [texts.count(name) for name in ("Look", "TestA", "ResultB", "Buy")] == [1, 2, 2, 1]


def test_the_mcdag_shows_its_clusters():
    assert {"max over Buy", "P(Car)"} <= set(texts_in(draw(uidjax.mcdag_of(CAR))))


@pytest.mark.parametrize("view", VIEWS)
def test_awkward_names_stay_text(view):
    texts = "".join(texts_in(draw(VIEWS[view](awkward_diagram())))).replace(" ", "")
    expected = SHOWN[:4] if view in ("diagram", "mcdag") else SHOWN[1:3] if view == "sdag" else SHOWN[4:]

    assert [name for name in expected if name.replace(" ", "") not in texts] == []


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize(
    "nodes", [[], [chance("C", ["a", "b"], [0.5, 0.5])], [decision("D", ["a"])], [utility("U", 3)]]
)
def test_a_degenerate_diagram_still_gives_a_picture_with_words(view, nodes):
    assert texts_in(draw(VIEWS[view](Diagram(nodes))))


def test_every_node_of_other_tools_files_is_drawn(shared):
    with (shared / "tools" / "expected.csv").open() as stream:
        files = [row["file"] for row in csv.DictReader(stream) if not row["meu"].startswith("error")]
    for file in files[::3]:
        diagram = uidjax.load(shared / "tools" / file)
        texts = "".join(texts_in(draw(diagram))).replace(" ", "")
        assert [node.name for node in diagram if node.name.replace(" ", "") not in texts] == [], file


@pytest.mark.parametrize(("view", "example"), [("diagram", "maintenance-200"), ("sdag", "n-tests-8")])
def test_what_is_too_large_is_refused_and_a_notebook_falls_back_on_text(view, example):
    thing = VIEWS[view](uidjax.example(example))
    with pytest.raises(TooLargeError, match="too large"):
        draw(thing)
    assert thing._repr_svg_() is None


def test_a_notebook_gets_the_same_picture_whatever_the_users_settings_and_leaves_them_alone():
    expected = draw(CAR)
    with matplotlib.rc_context({"text.usetex": True, "svg.fonttype": "path", "figure.facecolor": "black"}):
        before = matplotlib.rcParams.copy()
        assert CAR._repr_svg_() == drawing_of(CAR)._repr_svg_() == expected
        assert matplotlib.rcParams.copy() == before


def test_drawing_needs_no_system_program_and_imports_neither_pyplot_nor_jax():
    code = "import os, sys; os.environ['PATH'] = ''; import uidjax; uidjax.draw(uidjax.example('used-car')); "
    code += "print({'matplotlib.pyplot', 'jax'} & {*sys.modules})"
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", code], text=True, cwd=root).strip() == "set()"


@pytest.mark.parametrize(("name", "start"), [("a.svg", b"<svg"), ("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF")])
def test_the_extension_gives_the_format(tmp_path, name, start):
    draw(CAR, tmp_path / name)

    assert [file.read_bytes()[:4] for file in tmp_path.iterdir()] == [start]


@pytest.mark.parametrize(
    ("name", "words"), [("a.jpg", ".svg, .png, .pdf"), ("a", ".svg"), ("no/a.png", "a.png: No such file")]
)
def test_a_bad_path_is_named_and_nothing_is_written(tmp_path, name, words):
    with pytest.raises(ModelError, match=words):
        draw(CAR, tmp_path / name)
    assert not any(tmp_path.iterdir())


def test_a_png_that_lacks_letters_warns_once(tmp_path):
    with pytest.warns(UserWarning, match="Save as .svg") as caught:
        draw(Diagram([utility("\U00013000\U00013001", 1)]), tmp_path / "a.png")
    assert len(caught) == 1


def test_drawing_a_solution_points_to_its_strategy():
    with pytest.raises(ModelError, match=r"Cannot draw a Solution.*solution's strategy"):
        draw(uidjax.solve(CAR))


def test_the_trade_off_has_a_point_for_each_forecast():
    forecasts = trade_off(*plan_meu(uidjax.example("pigs-legs-2"), Options()))
    figure = trade_off_figure(forecasts)

    assert list(figure.axes[0].lines[0].get_xdata()) == [forecast.peak_bytes for forecast in forecasts]
    assert {"Elimination", "Conditioning"} <= set(texts_in(svg_of(figure)))


@pytest.mark.parametrize("view", VIEWS)
def test_the_command_prints_what_python_draws(view):
    assert CliRunner().invoke(main, ["draw", "used-car", "--show", view]).stdout == draw(VIEWS[view](CAR))


def test_the_command_takes_evidence_and_an_order(tmp_path):
    out = tmp_path / "worn.svg"
    options = ["--show", "strategy", "--evidence", "Look=worn", "--order", "TestA,TestB", "-o", str(out)]
    CliRunner().invoke(main, ["draw", "used-car", *options])

    assert texts_in(out.read_bytes())[0].startswith("TestA = ")


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["used-car", "-o", "car.gif"], 2, "must end in"),
        (["used-car", "--evidence", "Look=worn"], 2, "--show strategy"),
        (["maintenance-200"], 3, "limits are 300 and 1,000"),
    ],
)
def test_the_command_refuses_with_a_reason(arguments, status, words):
    result = CliRunner().invoke(main, ["draw", *arguments])

    assert (result.exit_code, result.stdout) == (status, "")
    assert words in result.stderr


def test_the_readmes_picture_is_up_to_date_and_has_its_own_ground():
    svg = (Path(__file__).parents[2] / "docs" / "images" / "used-car.svg").read_bytes()

    assert texts_in(svg) == texts_in(draw(VIEWS["strategy"](CAR)))
    assert "fill: #ffffff" in next(etree.fromstring(svg).iter("{*}path")).get("style")
