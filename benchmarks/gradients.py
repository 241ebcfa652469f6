"""Times compiled diagrams: a gradient against its value, compilation, and a batch against a pyAgrum loop.

Each measurement is made in a fresh process with JAX imported and started. Compilation covers planning, tracing and XLA.
"""

import argparse
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import uidjax
from benchmarks.measure import add_jobs_option, describe_machine, markdown_table, measure, side_by_side
from benchmarks.models import Model, folder_models, generated_models
from uidjax import formats

MEMORY_BYTES = 6 * 10**9
MOST_RATIO, MOST_COMPILE_SECONDS = 4, 10
VARIANTS, LEAST_COLD_GAIN, LEAST_WARM_GAIN = 10_000, 20, 100
SMALL_MODELS = ("oil-wildcatter", "maintenance-3")


def _started_jax() -> Any:
    import jax

    jax.config.update("jax_enable_x64", True)
    jax.block_until_ready(jax.jit(lambda x: x + 1)(np.ones(2)))
    return jax


def _best_seconds(call: Callable[[], Any]) -> float:
    number = max(1, min(200, int(0.05 / timeit.timeit(call, number=1))))
    return min(timeit.repeat(call, number=number, repeat=5)) / number


def time_gradient(path: str) -> dict[str, float]:
    jax, diagram = _started_jax(), formats.read(path)
    tables, started = diagram.tables, time.perf_counter()
    meu = uidjax.compile(diagram)
    both = jax.jit(jax.value_and_grad(meu)).lower(tables).compile()
    compiling = time.perf_counter() - started
    value = jax.jit(meu).lower(tables).compile()
    return {
        "meu": float(both(tables)[0]),
        "compile": compiling,
        "value": _best_seconds(lambda: jax.block_until_ready(value(tables))),
        "both": _best_seconds(lambda: jax.block_until_ready(both(tables))),
    }


def _variants(diagram: uidjax.Diagram) -> dict[str, np.ndarray]:
    """Every table of probabilities is drawn anew for each variant."""
    rng = np.random.default_rng(0)
    drawn = {
        node.name: node.table * rng.uniform(0.5, 1.5, (VARIANTS, *node.table.shape))
        for node in diagram
        if node.is_random
    }
    return {name: tables / tables.sum(axis=-1, keepdims=True) for name, tables in drawn.items()}


def time_vmap(name: str) -> dict[str, float]:
    jax, diagram = _started_jax(), uidjax.example(name)
    variants, started = _variants(diagram), time.perf_counter()
    many = jax.jit(jax.vmap(uidjax.compile(diagram)))
    meus = np.asarray(many(variants))
    cold = time.perf_counter() - started
    return {"mean": meus.mean(), "cold": cold, "warm": _best_seconds(lambda: np.asarray(many(variants)))}


def time_pyagrum(name: str) -> dict[str, float]:
    import pyagrum

    from uidjax.formats.classical import stages

    diagram = uidjax.example(name)
    model, order = formats.to_pyagrum(diagram), [decision for _, decision in stages(diagram)]
    rows = {}
    for node, tables in _variants(diagram).items():
        axes = [*diagram[node].parents, node]
        rows[node] = tables.transpose(0, *(1 + axes.index(axis) for axis in model.cpt(node).names[::-1]))
    rows = {node: tables.reshape(VARIANTS, -1).tolist() for node, tables in rows.items()}
    meus, started = [], time.perf_counter()
    for variant in range(VARIANTS):
        for node, tables in rows.items():
            model.cpt(node).fillWith(tables[variant])
        inference = pyagrum.ShaferShenoyLIMIDInference(model)
        inference.addNoForgettingAssumption(order)
        inference.makeInference()
        meus.append(inference.MEU()["mean"])
    return {"mean": float(np.mean(meus)), "seconds": time.perf_counter() - started}


def gradient_row(model: Model, seconds: float) -> tuple[str, dict[str, float] | str] | None:
    """The timings, or why there are none. None for a model that takes over a second to solve."""
    solved = measure("benchmarks.exact:solve_with_uidjax", str(model.path), seconds=1, memory_bytes=MEMORY_BYTES)
    if solved.stopped:
        return None
    run = measure("benchmarks.gradients:time_gradient", str(model.path), seconds=seconds, memory_bytes=MEMORY_BYTES)
    print(f"{model.name}: {run.stopped or run.result}", file=sys.stderr)
    if not run.stopped and not np.isclose(run.result["meu"], solved.result, rtol=1e-9):
        sys.exit(f"The compiled value of {model.name} is not its MEU.")
    return model.name, run.stopped or run.result


def report_gradients(rows: Sequence[tuple[str, dict[str, float] | str]]) -> None:
    timed = [row for _, row in rows if not isinstance(row, str)]
    cells = [
        [name, row, "", "", ""]
        if isinstance(row, str)
        else [
            name,
            f"{row['compile']:.1f}",
            *(f"{1e3 * row[key]:.3f}" for key in ("value", "both")),
            f"{row['both'] / row['value']:.1f}",
        ]
        for name, row in rows
    ]
    print(markdown_table(["model", "compile s", "value ms", "with gradient ms", "ratio"], cells), end="\n\n")
    cheap = sum(row["both"] <= MOST_RATIO * row["value"] for row in timed)
    quick = sum(row["compile"] <= MOST_COMPILE_SECONDS for row in timed)
    print(f"Target: value and gradient within {MOST_RATIO} times the value's time: {cheap} of {len(rows)} models.")
    print(f"Target: compiled within {MOST_COMPILE_SECONDS} s: {quick} of {len(rows)} models.\n")


def report_batches(names: Sequence[str], seconds: float) -> None:
    cells, lines = [], []
    for name in names:
        ours, theirs = (
            measure(f"benchmarks.gradients:{function}", name, seconds=seconds, memory_bytes=MEMORY_BYTES)
            for function in ("time_vmap", "time_pyagrum")
        )
        if ours.stopped or theirs.stopped:
            lines.append(f"{name} was stopped: {ours.stopped or theirs.stopped}.")
            continue
        if not np.isclose(ours.result["mean"], theirs.result["mean"], rtol=1e-6):
            sys.exit(f"uidjax and pyAgrum disagree on the variants of {name}.")
        loop, cold, warm = theirs.result["seconds"], ours.result["cold"], ours.result["warm"]
        cells.append([name, f"{loop:.2f}", f"{cold:.3f}", f"{warm:.5f}"])
        lines.append(
            f"Target: {VARIANTS:,} variants of {name} at least {LEAST_COLD_GAIN} times faster than pyAgrum, and "
            f"{LEAST_WARM_GAIN} times once compiled: {loop / cold:.0f} and {loop / warm:.0f} times."
        )
    print(markdown_table(["model", "pyAgrum loop s", "vmap with compiling s", "vmap s"], cells), "", *lines, sep="\n")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=Path, help="a folder of models, or one that has a folder named benchmark")
    parser.add_argument("--only", nargs="+", default=[], metavar="PATTERN", help="the models whose gradients to time")
    parser.add_argument("--batches", nargs="*", default=SMALL_MODELS, metavar="EXAMPLE", help="the models to batch")
    parser.add_argument("--seconds", type=float, default=120, help="the cap on each measurement")
    add_jobs_option(parser)
    options = parser.parse_args(arguments)
    print(describe_machine(), end="\n\n")
    with tempfile.TemporaryDirectory() as scratch:
        if options.models:
            inner = options.models / "benchmark"
            models = folder_models(inner if inner.is_dir() else options.models, options.only)
        else:
            models = generated_models(Path(scratch), options.only)
        rows = side_by_side(lambda model: gradient_row(model, options.seconds), models, options.jobs)
        report_gradients([row for row in rows if row])
    report_batches(options.batches, options.seconds)


if __name__ == "__main__":
    main()
