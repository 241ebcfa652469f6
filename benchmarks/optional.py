"""Times optional actions, as a table of states and over the S-DAG, beside a script that solves only these families."""

import argparse
import json
import math
import runpy
import sys
import tempfile
from pathlib import Path

import uidjax
from benchmarks.measure import Measurement, describe_machine, markdown_table, measure, restart_clock

MEMORY_BYTES = 8 * 2**30
COUNTS = (12, 14, 15, 16)
MOST_OVER_SDAG = 12


def solve(path: str, state_tables: bool = True) -> float:
    diagram = uidjax.load(path)
    restart_clock()
    return uidjax.solve(diagram, state_tables=state_tables).meu


def solve_with_script(path: str, script: str) -> float:
    function, document = runpy.run_path(script)["optional_meu"], json.loads(Path(path).read_text())
    restart_clock()
    return function(document)


def first_actions(diagram: uidjax.Diagram, count: int) -> uidjax.Diagram:
    """Without the nodes whose names end in a higher number."""
    numbers = {node.name: node.name[len(node.name.rstrip("0123456789")) :] for node in diagram}
    return uidjax.Diagram(node for node in diagram if int(numbers[node.name] or 0) <= count)


def models(folder: Path | None) -> dict[str, tuple[uidjax.Diagram, int, bool]]:
    """Each with its number of actions, and whether the script can read it."""
    found = {}
    for family in ("tests", "wells") if folder else ():
        largest = uidjax.load(folder / f"{family}-{max(COUNTS)}.json")  # type: ignore[operator]
        found |= {f"{family}, {count}": (first_actions(largest, count), count, True) for count in COUNTS}
    for count in (12, 16):
        wells = uidjax.example(f"wells-{count}")
        found[f"built-in wells, {count}"] = wells, count, False
        limit = uidjax.budget(15 * count, [node.name for node in wells.decisions])
        found[f"the same with a budget, {count}"] = wells.with_nodes(limit), count, False
    return found


def cells(run: Measurement | None, meu: float) -> list[str]:
    if run is None or run.stopped:
        return [run.stopped or "" if run else "", ""]
    if not math.isclose(run.result, meu, rel_tol=1e-9):
        sys.exit(f"The values {run.result} and {meu} differ.")
    return [f"{run.seconds:.2f}", f"{(run.peak_bytes or 0) / 2**20:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=Path, help="a folder with tests-16.json and wells-16.json")
    parser.add_argument("--script", type=Path, help="a Python file whose optional_meu(document) solves those")
    parser.add_argument("--seconds", type=float, default=120, help="the cap on each measurement")
    options, rows = parser.parse_args(), []

    def run(function: str, *arguments: object) -> Measurement:
        return measure(
            f"benchmarks.optional:{function}", *arguments, seconds=options.seconds, memory_bytes=MEMORY_BYTES
        )

    with tempfile.TemporaryDirectory() as scratch:
        for name, (diagram, count, suits_script) in models(options.models).items():
            uidjax.save(diagram, path := f"{scratch}/model.json")
            ours = run("solve", path)
            over_sdag = run("solve", path, False) if count <= MOST_OVER_SDAG and suits_script else None
            script = run("solve_with_script", path, str(options.script)) if options.script and suits_script else None
            rows.append([name, *[cell for each in (ours, over_sdag, script) for cell in cells(each, ours.result)]])
    print(describe_machine(), end="\n\n")
    print(markdown_table(["actions", "uidjax s", "MB", "over the S-DAG s", "MB", "script s", "MB"], rows))


if __name__ == "__main__":
    main()
