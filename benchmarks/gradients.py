"""Times compiled diagrams: the first and later calls for a value with its gradient, and a batch against a pyAgrum loop.

Each measurement is made in a fresh process with JAX imported and started. A first call includes planning and compiling.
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
VARIANTS = 10_000
EXAMPLES = ("n-tests-7", "n-tests-12", "wells-12", "maintenance-1500", "pigs-legs-5")
SMALL_MODELS = ("oil-wildcatter", "maintenance-3")


def _started_jax() -> Any:
    import jax

    jax.config.update("jax_enable_x64", True)
    jax.block_until_ready(jax.jit(lambda x: x + 1)(np.ones(2)))
    return jax


def _best_seconds(call: Callable[[], Any]) -> float:
    once = timeit.timeit(call, number=1)
    number = max(1, min(200, int(0.05 / once)))
    return once if once > 0.5 else min(timeit.repeat(call, number=number, repeat=5)) / number


def time_gradient(path: str) -> dict[str, float]:
    jax, diagram = _started_jax(), formats.read(path)
    tables, started = diagram.tables, time.perf_counter()
    both = jax.jit(jax.value_and_grad(uidjax.compile(diagram))).lower(tables).compile()
    meu, _ = jax.block_until_ready(both(tables))
    first, memory = time.perf_counter() - started, both.memory_analysis().temp_size_in_bytes
    later = _best_seconds(lambda: jax.block_until_ready(both(tables)))
    return {"meu": float(meu), "first": first, "later": later, "bytes": memory}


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


def gradient_row(model: Model, seconds: float) -> list[str]:
    solved, run = (
        measure(f"benchmarks.{target}", str(model.path), seconds=seconds, memory_bytes=MEMORY_BYTES)
        for target in ("exact:solve_with_uidjax", "gradients:time_gradient")
    )
    print(f"{model.name}: {run.stopped or run.result}", file=sys.stderr)
    if run.stopped or solved.stopped:
        return [model.name, str(run.stopped or solved.stopped), "", "", ""]
    if not np.isclose(run.result["meu"], solved.result, rtol=1e-9):
        sys.exit(f"The compiled value of {model.name} is not its MEU.")
    first, later, memory = (run.result[key] for key in ("first", "later", "bytes"))
    return [model.name, f"{first:.1f}", f"{1e3 * later:,.2f}", f"{later / solved.seconds:.1f}", f"{memory / 1e6:.0f}"]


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
        models = [model for model in models if model.expected is not None or not options.models]
        for name in [] if options.only else EXAMPLES:
            uidjax.save(uidjax.example(name), path := Path(scratch, f"{name}.json"))
            models.append(Model(name, path, None))
        rows = list(side_by_side(lambda model: gradient_row(model, options.seconds), models, options.jobs))
    print(markdown_table(["model", "first call s", "later ms", "times a solve", "tables MB"], rows), end="\n\n")
    report_batches(options.batches, options.seconds)


if __name__ == "__main__":
    main()
