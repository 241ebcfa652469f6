"""A study as HTML. The words are in `page.html`, and the looks in `page.css`."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, product
from typing import Any, NamedTuple

import jinja2
from lxml import etree
from markupsafe import Markup
from matplotlib.figure import Figure

from uidjax import __version__
from uidjax.analysis.parameters import parameter_named
from uidjax.analysis.results import InformationValues, Shares, Sweep, Tornado
from uidjax.analysis.text import NOT_AVAILABLE, percent, rounded, when, with_error, with_unit
from uidjax.model import Diagram, Node
from uidjax.model.criteria import total_unit
from uidjax.pictures.drawing import drawing_of
from uidjax.pictures.figures import svg_of
from uidjax.pictures.plots import plot
from uidjax.pictures.report.study import Study, if_it_fits
from uidjax.strategy.text import plain
from uidjax.units import format_interval, number

MOST_ENTRIES, MOST_COLUMNS, MOST_TABLES = 400, 10, 200
# A wider drawing scrolls, since smaller text cannot be read.
LEAST_SCALE = 0.6
AMOUNTS = ("Expected utility", "Maximum expected utility", "Total utility", "Gain if seen")
"""The axes that are in the unit of the total."""
SECTIONS = {
    "recommendation": "Recommendation",
    "model": "The problem",
    "strategy": "Strategy",
    "options": "Options",
    "cost-effectiveness": "Cost-effectiveness",
    "information": "Value of information",
    "sensitivity": "Sensitivity",
    "uncertainty": "Uncertainty",
    "risk": "Risk",
    "parameters": "Parameters",
    "tables": "The model's numbers",
}


class NodeTable(NamedTuple):
    """A node's numbers. Each row has the states that it is for, and then a number for each column."""

    node: Node
    given: tuple[str, ...]
    columns: tuple[str, ...]
    rows: list[tuple[tuple[str, ...], list[float | str]]] | None
    """None if there are too many."""


def page_of(study: Study, title: str, question: str | None, wanted: Sequence[str] | None) -> str:
    diagram = study.diagram
    applies = {
        "cost-effectiveness": diagram.has_cost_and_effect and not diagram.risk_tolerance,
        "uncertainty": any(own.distribution for own in diagram.parameters.values()),
        "parameters": bool(diagram.parameters or diagram.criteria),
    }
    sections = {key: SECTIONS[key] for key in wanted or SECTIONS if applies.get(key, True)}
    unit = total_unit(diagram.criteria)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: plain(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, percent=percent, when=when, interval=format_interval)
    environment.filters.update(entry=_entry, described=partial(_described, study.diagram))
    environment.filters.update(
        rounded=rounded, with_error=with_error, amount=lambda value: f"{rounded(value)} {unit or ''}".strip()
    )
    serials = count()

    def drawn(thing: Any, description: str) -> Markup | None:
        return if_it_fits(lambda: _inline(drawing_of(thing), description, next(serials)))

    def plotted(result: Any, description: str) -> Markup:
        if isinstance(result, Tornado):
            result = replace(result, bars=tuple(_relabelled(study.diagram, bar) for bar in result.bars))
        elif isinstance(result, Shares):
            result = replace(result, shares={name: share for name, share in result.shares.items() if share})
        elif isinstance(result, InformationValues):
            result = replace(result, gains=tuple([each for each in result.gains if each.gain]))
        elif isinstance(result, Sweep):
            result = _relabelled(study.diagram, result)
        figure = plot(result)
        for axis in [axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)]:
            if axis.get_label_text() in AMOUNTS:
                axis.label.set_text(with_unit(axis.get_label_text(), unit))
        return _inline(figure, description, next(serials))

    return environment.get_template("page.html").render(
        study=study, title=title, question=question, sections=sections, unit=unit,
        version=__version__, drawn=drawn, plotted=plotted,
        tables=list(_tables(study.diagram)), most_tables=MOST_TABLES,
    )  # fmt: skip


def _entry(value: float | str) -> str:
    if isinstance(value, str):
        return value
    return "allowed" if value is True else NOT_AVAILABLE if value is False or math.isinf(value) else number(value)


def _described(diagram: Diagram, label: str) -> str:
    """A parameter's label, for a reader who does not know what kind of node it names."""
    if (name := parameter_named(diagram, label).key) not in diagram:
        return label
    node = diagram[name]
    return f"P({label})" if node.is_random else f"Cost of {label}" if node.kind == "decision" else label


def _relabelled(diagram: Diagram, result: Any) -> Any:
    return replace(result, parameter=_described(diagram, result.parameter))


def _inline(figure: Figure, description: str, serial: int) -> Markup:
    """SVG that can stand beside others in one page, where every id must be unique."""
    svg = etree.fromstring(svg_of(figure))
    for element in svg.iter(etree.Element):
        for name, value in element.items():
            if name == "id":
                element.set(name, f"figure{serial}-{value}")
            elif name == "clip-path" or name.endswith("href"):
                element.set(name, re.sub("#", f"#figure{serial}-", value))
    width = figure.get_figwidth()
    svg.attrib.update({"role": "img", "aria-label": description, "style": f"--least: {LEAST_SCALE * width:.1f}in"})
    return Markup(etree.tostring(svg, encoding="unicode"))


def _tables(diagram: Diagram) -> Iterator[NodeTable]:
    for node in diagram.nodes[:MOST_TABLES]:
        if node.kind == "decision" and not node.formulas and not node.table.any():
            continue
        given = () if node.kind == "decision" else node.parents
        axes, columns = (
            [diagram[name].states for name in given],
            node.states or ("utility" if node.is_reward else "is",),
        )
        if len(columns) > MOST_COLUMNS:
            given, axes, columns = (*given, node.name), [*axes, columns], ("probability" if node.is_random else "cost",)
        fits = node.table.size <= MOST_ENTRIES
        entries = node.formulas.written() if node.formulas else node.table
        rows = list(zip(product(*axes), entries.reshape(-1, len(columns)).tolist())) if fits else None
        yield NodeTable(node, given, columns, rows)
