"""Times each analysis command on textbook-sized models, from starting Python to the last line of output."""

import argparse
import subprocess
import sys
import time
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

import uidjax
from benchmarks.measure import describe_machine, markdown_table
from uidjax.analysis.parameters import entries_of

MOST_SECONDS, CAP_SECONDS = 3, 60
EXAMPLES = ("oil-wildcatter", "used-car", "n-tests-3", "tests-and-treatments", "pigs-legs-2", "maintenance-10")
FILES = ("uid/tt22-like.json", "uid/pigs-legs-2-like.json")


def commands(diagram: uidjax.Diagram) -> dict[str, list[str]]:
    """Each analysis, with arguments that suit the diagram."""
    root = next(node for node in diagram.sorted_nodes if node.is_random)
    first = diagram.decisions[0]
    plain = ("options", "shares", "posteriors", "value-of-information", "value-of-order", "sensitivity", "tornado")
    return {
        **{name: [name] for name in (*plain, "uncertainty", "risk")},
        "evaluate": ["evaluate", "--fix", f"{first.name}={first.states[0]}"],
        "sweep": ["sweep", next(entries_of(diagram, root)).label],
        "sensitivity --evidence": ["sensitivity", "--evidence", f"{root.name}={root.states[root.table.argmax()]}"],
    }


def seconds_of(model: str, words: Sequence[str]) -> float:
    """Infinite if the command reaches the cap."""
    started, command = time.perf_counter(), [sys.executable, "-m", "uidjax", words[0], model, *words[1:]]
    try:
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, timeout=CAP_SECONDS)
    except subprocess.TimeoutExpired:
        return float("inf")
    return time.perf_counter() - started


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=Path, help=f"a folder that holds {' and '.join(FILES)}")
    parser.add_argument("--only", nargs="+", default=["*"], metavar="PATTERN", help="the models to time")
    options = parser.parse_args(arguments)
    models = {name: name for name in EXAMPLES}
    models.update({Path(file).stem: str(options.models / file) for file in FILES if options.models})
    times = {}
    for name, model in models.items():
        if any(fnmatch(name, pattern) for pattern in options.only):
            diagram = uidjax.example(name) if name in EXAMPLES else uidjax.load(model)
            times[name] = {label: seconds_of(model, words) for label, words in commands(diagram).items()}
    if not times:
        sys.exit("No model matches. Check --models and --only.")
    rows = [[label, *(f"{own[label]:.2f}" for own in times.values())] for label in next(iter(times.values()))]
    every = [seconds for own in times.values() for seconds in own.values()]
    print(describe_machine(), markdown_table(["seconds", *times], rows), sep="\n\n", end="\n\n")
    met = sum(seconds < MOST_SECONDS for seconds in every)
    print(f"Target: each analysis in under {MOST_SECONDS} s: {met} of {len(every)}, the slowest in {max(every):.2f} s.")


if __name__ == "__main__":
    main()
