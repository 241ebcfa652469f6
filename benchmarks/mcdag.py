"""Reports the MCDAG's widths and its mini-bucket bounds, untuned and tuned. No bound here is capped by the trivial one.

Each model has a fresh process, in which i-bound 10 with matching goes first, so that its time covers all planning,
lazy imports and compilation. Each tuning run has a fresh process too.
"""

import argparse
import math
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.measure import add_jobs_option, describe_machine, markdown_table, measure, side_by_side
from benchmarks.models import Model, folder_models, generated_models
from uidjax import Diagram, formats, mcdag_bound
from uidjax.bounds.mcdag import junction_tree_width, mcdag_of
from uidjax.bounds.schedule.deadline import Clock, Deadline
from uidjax.bounds.schedule.minibuckets import FittedBuckets
from uidjax.lowering import lower
from uidjax.model.network import network_of, tables_of
from uidjax.options import Options
from uidjax.plan.sdag import sdag_of

TARGET_IBOUND, TARGET_SECONDS = 10, 5
PUBLISHED = {
    "mdp9-32_3_8_3": 27.23,
    "mdp10-32_3_8_4": 39.25,
    "pomdp8-14_9_3_12_4": 80.17,
    "pomdp10-12_7_3_8_4": 49.58,
    "rand-c70d21o1-01": 1752.23,
    "ID_from_BN_14w57d12": 102.19,
}
"""ST-WMB at i-bound 5, from the test logs of Lee, Marinescu and Dechter's junkyul/gmid2-public."""
MEMORY_BYTES = 8 * 10**9

Row = dict[str, Any]


def setting(ibound: int, matching: bool) -> str:
    return f"i={ibound}" if matching else f"i={ibound} plain"


def untuned(path: str, ibounds: Sequence[int]) -> Row:
    """Always the diagram's own MCDAG, however long its plan."""
    diagram, bounds, seconds = lower(formats.read(path), Options()).diagram, {}, {}
    for ibound in sorted(ibounds, key=lambda ibound: ibound != TARGET_IBOUND):
        for matching in (True, False):
            name, started = setting(ibound, matching), time.perf_counter()
            bounds[name] = own_buckets(diagram, ibound, matching).value
            seconds[name] = time.perf_counter() - started
    widths = [junction_tree_width(network_of(diagram), sdag_of(diagram)), mcdag_of(diagram).width]
    return {"bounds": bounds, "seconds": seconds, "widths": widths}


def tuned(path: str, seconds: float, may_relax: bool) -> float:
    diagram = lower(formats.read(path), Options()).diagram
    if may_relax:
        return mcdag_bound(diagram, ibound=TARGET_IBOUND, time=seconds)
    deadline = Deadline(Clock(), seconds)
    deadline.clock.load_jax()
    buckets = own_buckets(diagram, TARGET_IBOUND)
    return min([buckets.value, *buckets.tune(deadline)])


def own_buckets(diagram: Diagram, ibound: int, matching: bool = True) -> FittedBuckets:
    options, never = Options(ibound=ibound, matching=matching), Deadline(Clock(), math.inf)
    return FittedBuckets(network_of(diagram), tables_of(diagram), options, never)


def run_model(options: argparse.Namespace, model: Model) -> Row:
    def run(function: str, *arguments: Any) -> Any:
        target = f"benchmarks.mcdag:{function}"
        found = measure(target, str(model.path), *arguments, seconds=options.seconds, memory_bytes=MEMORY_BYTES)
        print(f"{model.name}, {function}: {found.stopped or f'{found.seconds:.1f} s'}", file=sys.stderr)
        return found.result

    row = {"model": model, "bounds": {}, "seconds": {}, "widths": ["", ""]} | (run("untuned", options.ibounds) or {})
    if options.tune and model.name in PUBLISHED:
        row["tuned"] = [run("tuned", options.tune, may_relax) for may_relax in (False, True)]
    return row


def gaps(row: Row) -> dict[str, float]:
    """(U - U*) / U for each setting, where U* is the model's tightest untuned bound."""
    tightest = min(row["bounds"].values(), default=0)
    return {name: 1 - tightest / bound if bound else 0 for name, bound in row["bounds"].items()}


def tables(rows: Sequence[Row], names: Sequence[str]) -> Iterator[str]:
    def cells(values: dict[str, float], spec: str) -> list[str]:
        return [_number(values.get(name), spec) for name in names]

    yield "Upper bounds. Plain is without moment matching, and the widths are the junction tree's and the MCDAG's."
    body = [[r["model"].name, *r["widths"], _number(r["model"].expected), *cells(r["bounds"], ".5g")] for r in rows]
    yield markdown_table(["model", "w*", "s*", "MEU", *names], body)
    yield "Seconds."
    yield markdown_table(["model", *names], [[row["model"].name, *cells(row["seconds"], ".2f")] for row in rows])
    yield "Mean gap (U - U*) / U, where U* is the tightest of a model's bounds above."
    families: dict[str, list[dict[str, float]]] = {}
    for row in (row for row in rows if row["bounds"]):
        families.setdefault(re.split(r"_?[-\d]", row["model"].name)[0], []).append(gaps(row))
    means = {f: {name: statistics.mean(g[name] for g in each) for name in names} for f, each in families.items()}
    yield markdown_table(["family", *names], [[family, *cells(mean, ".3f")] for family, mean in means.items()])
    if body := [[r["model"].name, PUBLISHED[r["model"].name], *map(_number, r["tuned"])] for r in rows if "tuned" in r]:
        yield f"Tuned at i-bound {TARGET_IBOUND}: the diagram's own MCDAG alone, and as `uidjax bound` does it."
        yield markdown_table(["model", "published", "own MCDAG", "with the relaxation"], body)


def targets(rows: Sequence[Row], options: argparse.Namespace) -> Iterator[str]:
    if TARGET_IBOUND in options.ibounds:
        times = {row["model"].name: row["seconds"].get(setting(TARGET_IBOUND, True), math.inf) for row in rows}
        slowest, count = max(times, key=times.__getitem__), sum(each <= TARGET_SECONDS for each in times.values())
        yield (
            f"Target, {TARGET_SECONDS} s at i-bound {TARGET_IBOUND}: met on {count} of {len(rows)} models. "
            f"The slowest is {slowest}, with {times[slowest]:.2f} s."
        )
    wins = [[(x or math.inf) < PUBLISHED[r["model"].name] for x in r["tuned"]] for r in rows if "tuned" in r]
    if wins:
        own, relaxed = map(sum, zip(*wins))
        yield (
            f"Target, below the published bound after {options.tune:g} s: met on {relaxed} of {len(wins)} models, "
            f"and on {own} without the relaxation."
        )


def _number(value: float | None, spec: str = ".5g") -> str:
    return "" if value is None else format(value, spec)


def _is_wrong(row: Row) -> bool:
    meu, bounds = row["model"].expected, [*row["bounds"].values(), *filter(None, row.get("tuned", []))]
    return meu is not None and min(bounds, default=meu) < meu - 1e-9 * max(1, abs(meu))


def parse_options(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.mcdag", description=__doc__)
    add = parser.add_argument
    add("--models", type=Path, metavar="FOLDER", help="models, or a folder with them in benchmark/ (default: our own)")
    add("--only", nargs="+", default=[], metavar="PATTERN", help="only models with names such as 'mdp*'")
    add("--ibounds", nargs="+", type=int, default=[1, 5, 10, 15], metavar="N", help="default: %(default)s")
    add("--tune", type=float, default=30, metavar="S", help="seconds of tuning, or 0 for none (default: %(default)s)")
    add("--seconds", type=float, default=300, help="time cap of a process (default: %(default)s)")
    add_jobs_option(parser)
    options = parser.parse_args(arguments)
    if options.models and not options.models.is_dir():
        parser.error(f"{options.models} is not a folder")
    if options.models and (options.models / "benchmark").is_dir():
        options.models /= "benchmark"
    return options


def main(arguments: Sequence[str] | None = None) -> None:
    options = parse_options(arguments)
    with tempfile.TemporaryDirectory() as scratch:
        if options.models:
            models = folder_models(options.models, options.only)
        else:
            models = generated_models(Path(scratch), options.only)
        if not models:
            sys.exit("No model matches. Check --models and --only.")
        rows = list(side_by_side(partial(run_model, options), models, options.jobs))
    names = [setting(ibound, matching) for ibound in options.ibounds for matching in (False, True)]
    print(describe_machine(("uidjax", "jax", "numpy", "optax")), *tables(rows, names), sep="\n\n")
    print("", *targets(rows, options), sep="\n")
    if wrong := [row["model"].name for row in rows if _is_wrong(row)]:
        sys.exit(f"A bound is below the MEU on {', '.join(wrong)}.")


if __name__ == "__main__":
    main()
