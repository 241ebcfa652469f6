"""Measures how tight the anytime intervals get within their time limits.

Each run is in a fresh process, and its clock starts once the model and JAX are loaded.
A gap is (upper - lower) / upper.
"""

import argparse
import csv
import statistics
import sys
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, NamedTuple

import uidjax
from benchmarks.measure import add_jobs_option, describe_machine, markdown_table, measure, side_by_side

SETS = ("known", "open", "sysadmin")
SPARE_SECONDS = 30


class Case(NamedTuple):
    set: str
    path: Path
    listed: dict[str, str]
    """The model's row in its folder's expected.csv."""
    ibound: int | None
    seconds: float


class Row(NamedTuple):
    case: Case
    result: dict[str, Any]

    @property
    def excess(self) -> float:
        return self.result["upper"] / float(self.case.listed["meu"]) - 1

    @property
    def sampled_gap(self) -> float:
        return 1 - self.result["sampled_lower"] / self.result["sampled_upper"]

    @property
    def certain_gap(self) -> float:
        return 1 - float(self.case.listed["simulated"]) / self.result["upper"]

    @property
    def own_gap(self) -> float:
        return 1 - self.result["earned"] / self.result["upper"]

    @property
    def is_below_trivial(self) -> bool:
        return self.result["upper"] < float(self.case.listed["trivial"])

    @property
    def is_valid(self) -> bool:
        meu = float(self.case.listed["meu"] or self.result["upper"])
        return self.result["lower"] - 1e-9 * abs(meu) <= meu <= self.result["upper"] + 1e-9 * abs(meu)


def run(path: str, ibound: int | None, seconds: float, memory: float) -> dict[str, Any]:
    result = uidjax.bound(uidjax.load(path), ibound=ibound, time=seconds, memory=memory)
    lower, upper, _, estimate = result.sampled or (result.lower, result.upper, None, None)
    sampled = {"sampled_lower": lower, "sampled_upper": upper, "earned": lower if estimate is None else estimate}
    return {"lower": result.lower, "upper": result.upper, "method": result.method, "seconds": result.seconds, **sampled}


def cases_of(options: argparse.Namespace) -> list[Case]:
    cases = []
    for folder in ("benchmark", "sysadmin"):
        with (options.models / folder / "expected.csv").open(newline="", encoding="utf-8") as rows:
            for listed in csv.DictReader(rows):
                name = folder if folder == "sysadmin" else "known" if listed["meu"] else "open"
                limits = (options.ibound, options.known_seconds) if name == "known" else (None, options.seconds)
                path = options.models / folder / listed["file"]
                if name in options.sets and any(fnmatch(path.stem, pattern) for pattern in options.only):
                    cases.append(Case(name, path, listed, *limits))
    return cases


def table(name: str, rows: Sequence[Row]) -> str:
    listed, figures = {
        "known": (["meu"], {"excess": "excess"}),
        "open": (["simulated"], {"sampled gap": "sampled_gap", "gap to simulated": "certain_gap"}),
        "sysadmin": (["simulated", "trivial"], {"gap to own strategy": "own_gap"}),
    }[name]
    ends = ["lower", "sampled_lower", "earned", "sampled_upper", "upper"]
    header = ["model", *listed, *[end.replace("_", " ") for end in ends], *figures, "method", "seconds"]
    lines = [
        [
            row.case.path.stem,
            *[f"{float(row.case.listed[column]):.5g}" for column in listed],
            *[f"{row.result[end]:.5g}" for end in ends],
            *[f"{max(0, getattr(row, figure)):.2%}" for figure in figures.values()],
            row.result["method"],
            f"{row.result['seconds']:.1f}",
        ]
        for row in rows
    ]
    return markdown_table(header, lines)


def targets(name: str, rows: Sequence[Row]) -> list[str]:
    def line(is_met: bool, text: str) -> str:
        return f"Target {'met' if is_met else 'missed'}: {text}"

    count, limits = len(rows), f"in {rows[0].case.seconds:g} s"
    if name == "known":
        excess = statistics.mean(row.excess for row in rows)
        where = f"on {count} known models at i-bound {rows[0].case.ibound} {limits}"
        return [
            line(excess <= 0.05, f"{where}, the upper bound is {excess:.2%} above the MEU on average (at most 5%).")
        ]
    if name == "open":
        tight, worst = sum(row.sampled_gap <= 0.02 for row in rows), max(row.sampled_gap for row in rows)
        gap = statistics.mean(row.certain_gap for row in rows)
        return [
            line(
                tight == count, f"{limits}, {tight} of {count} sampled gaps are at most 2%; the widest is {worst:.2%}."
            ),
            line(gap <= 0.08, f"{limits}, the certain bound's mean gap to `simulated` is {gap:.2%} (at most 8%)."),
        ]
    below, close = sum(row.is_below_trivial for row in rows), sum(row.own_gap <= 0.1 for row in rows)
    text = f"{below} of {count} SysAdmin bounds are below the trivial one, and {close} within 10% of our own strategy"
    return [line(below == close == count, f"{limits}, {text}; the widest gap is {max(r.own_gap for r in rows):.2%}.")]


def parse_options(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.intervals", description=__doc__)
    add = parser.add_argument
    add("--models", type=Path, required=True, metavar="FOLDER", help="holds the folders benchmark and sysadmin")
    add("--only", nargs="+", default=["*"], metavar="PATTERN", help="only models with names such as 'mdp*'")
    add("--sets", nargs="+", choices=SETS, default=SETS, help="default: all")
    add("--ibound", type=int, default=10, help="for the models with a known value (default: %(default)s)")
    add("--known-seconds", type=float, default=10, help="their time limit (default: %(default)s)")
    add("--seconds", type=float, default=60, help="the time limit of the others (default: %(default)s)")
    add("--gigabytes", type=float, default=8, help="the memory limit of each run (default: %(default)s)")
    add_jobs_option(parser)
    options = parser.parse_args(arguments)
    if not all((options.models / folder / "expected.csv").is_file() for folder in ("benchmark", "sysadmin")):
        parser.error(f"{options.models} must hold benchmark/expected.csv and sysadmin/expected.csv")
    return options


def main(arguments: Sequence[str] | None = None) -> None:
    options = parse_options(arguments)
    cases, memory = cases_of(options), int(options.gigabytes * 2**30)
    if not cases:
        sys.exit("No model matches. Check --only and --sets.")

    def measured(case: Case) -> Row | None:
        given = str(case.path), case.ibound, case.seconds, memory
        caps = {"seconds": 1.1 * case.seconds + SPARE_SECONDS, "memory_bytes": memory + 2**31}
        done = measure("benchmarks.intervals:run", *given, **caps)  # type: ignore[arg-type]
        print(f"{case.path.stem}: {done.stopped or done.result}", file=sys.stderr)
        return None if done.stopped else Row(case, done.result)

    results = list(side_by_side(measured, cases, options.jobs))
    by_set = {name: rows for name in SETS if (rows := [row for row in results if row and row.case.set == name])}
    verdicts = [line for name, rows in by_set.items() for line in targets(name, rows)]
    print(describe_machine(("uidjax", "jax", "numpy")), *map(table, by_set, by_set.values()), sep="\n\n", end="\n\n")
    print(*verdicts, sep="\n")
    if failed := [case.path.stem for case, row in zip(cases, results) if not (row and row.is_valid)]:
        sys.exit(f"There is no valid interval for {', '.join(failed)}.")


if __name__ == "__main__":
    main()
