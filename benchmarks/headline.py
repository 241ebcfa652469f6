"""Draws the README's plot from the rows that `benchmarks.exact` saved."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.figures import save_figure

STYLES = {
    "pyagrum": ("pyAgrum", "s", "#d55e00"),
    "numpy": ("NumPy with opt_einsum", "^", "#777777"),
    "uidjax": ("uidjax", "o", "#0072b2"),
}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.headline", description=__doc__)
    parser.add_argument("--rows", type=Path, default=Path("build/exact.json"))
    parser.add_argument("--images", type=Path, default=Path("build"), help="folder for the figure")
    options = parser.parse_args(arguments)
    saved = json.loads(options.rows.read_text())
    rows = sorted(saved["rows"], key=lambda row: row["runs"]["uidjax"]["seconds"] or saved["caps"]["seconds"])

    figure = Figure(figsize=(9, 4.6), layout="constrained")
    axes = figure.subplots()
    for solver, (label, marker, colour) in STYLES.items():
        cap = saved["caps"]["pyagrum_seconds" if solver == "pyagrum" else "seconds"]
        times = {x: row["runs"][solver]["seconds"] for x, row in enumerate(rows) if solver in row["runs"]}
        finished = {x: seconds for x, seconds in times.items() if seconds}
        axes.plot(list(finished), list(finished.values()), marker, color=colour, label=label)
        stopped = list(times.keys() - finished.keys())
        axes.plot(stopped, [cap] * len(stopped), marker, color=colour, fillstyle="none")
    axes.set_xticks(range(len(rows)), [row["model"] for row in rows], rotation=60, ha="right", fontsize=7)
    axes.set(yscale="log", ylabel="seconds for a first solve", title="Exact solving (hollow: stopped at its cap)")
    axes.grid(axis="y", alpha=0.3)
    axes.legend(loc="lower right")
    save_figure(figure, options.images / "headline.svg")


if __name__ == "__main__":
    main()
