"""Shows how planning, solving and strategies grow with a model, and times the whole command on a small one.

Each row is a fresh process. The model is built before the clock starts.
"""

import argparse
import compileall
import dataclasses
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import uidjax
from benchmarks.measure import describe_machine, markdown_table, measure
from uidjax import solving
from uidjax.lowering import lower
from uidjax.options import Options
from uidjax.planning import plan_meu

MODELS = ["maintenance-1500", "maintenance-15000", "100 x used-car", "1000 x used-car"]
MODELS += ["n-tests-7", "n-tests-10", "n-tests-12"]
PYAGRUM_SCRIPT = """
import sys, pyagrum
model = pyagrum.loadID(sys.argv[1])
inference = pyagrum.ShaferShenoyLIMIDInference(model)
inference.addNoForgettingAssumption(["Test", "Drill"])
inference.makeInference()
print(inference.MEU(), inference.optimalDecision("Test"), inference.optimalDecision("Drill"))
"""


def model(name: str) -> uidjax.Diagram:
    """A built-in example, or "N x example" for that many unconnected copies."""
    copies, _, example = name.rpartition(" x ")
    diagram = uidjax.example(example)
    if not copies:
        return diagram
    return uidjax.Diagram(
        dataclasses.replace(node, name=f"{node.name} {copy}", parents=tuple(f"{p} {copy}" for p in node.parents))
        for copy in range(int(copies))
        for node in diagram
    )


def phases(name: str) -> dict[str, float]:
    diagram = model(name)
    started = time.perf_counter()
    options = Options()
    elimination, job = plan_meu((lowered := lower(diagram, options)).diagram, options)
    job.check()
    planning = time.perf_counter() - started
    solution = solving.run_solution(lowered, elimination, job, started)
    str(solution.strategy)
    printing = time.perf_counter() - started - solution.seconds
    return {"nodes": len(diagram.nodes), "plan": planning, "solve": solution.seconds, "strategy": printing}


def command_seconds(words: Sequence[str]) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, *words], check=True, capture_output=True)
    return time.perf_counter() - started


def whole_commands() -> str:
    # An installed package has its bytecode, as pyAgrum does, but a checkout may not.
    compileall.compile_dir(Path(uidjax.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        uidjax.save(uidjax.example("oil-wildcatter"), path := str(Path(folder, "oil.bifxml")))
        commands = {
            "uidjax solve oil-wildcatter": ["-m", "uidjax", "solve", "oil-wildcatter"],
            "uidjax solve oil.bifxml": ["-m", "uidjax", "solve", path],
            "a pyAgrum script on oil.bifxml": ["-c", PYAGRUM_SCRIPT, path],
        }
        rounds = [[command_seconds(words) for words in commands.values()] for _ in range(7)]
    rows = [[name, f"{statistics.median(times):.3f}"] for name, times in zip(commands, zip(*rounds))]
    return markdown_table(["whole command", "median s"], rows)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("--only", nargs="+", default=MODELS, metavar="MODEL", help="examples, or 'N x example'")
    rows = []
    for name in parser.parse_args(arguments).only:
        run = measure("benchmarks.scaling:phases", name, seconds=300, memory_bytes=8 * 2**30)
        if run.stopped:
            rows.append([name, run.stopped, "", "", "", ""])
        else:
            times = [f"{run.result[phase]:.2f}" for phase in ("plan", "solve", "strategy")]
            rows.append([name, f"{run.result['nodes']:,}", *times, f"{(run.peak_bytes or 0) / 1e6:.0f}"])
    header = ["model", "nodes", "planning s", "whole solve s", "printing the strategy s", "peak MB"]
    print(describe_machine(), markdown_table(header, rows), whole_commands(), sep="\n\n")


if __name__ == "__main__":
    main()
