"""Times exact solving by uidjax, pyAgrum and plain NumPy, and checks that their values agree.

Each time is that of a first solve in a fresh process. The clock starts once the tool is imported and the model is
loaded, and covers all else, lazy imports and compilation included. Peak memory is that of the whole process.
"uidjax" has the default engine. "xla" has `engine="jax"` with JAX started, and "xla_again" is its second call.
"""

import argparse
import dataclasses
import json
import math
import runpy
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import uidjax
from benchmarks.measure import Measurement, describe_machine, markdown_table, measure, restart_clock
from benchmarks.models import Model, folder_models, generated_models
from uidjax import formats

SOLVERS = ("uidjax", "xla", "xla_again", "pyagrum", "numpy", "baseline")
TOLERANCE = 1e-6
# Each rival, with the range of its seconds that picks the models to compare on.
COMPARISONS: list[tuple[str, str, Callable[[float], bool]]] = [
    ("pyagrum", "at most 12 s", lambda seconds: seconds <= 12),
    ("numpy", "over 2 s", lambda seconds: seconds > 2),
    ("numpy", "over 4 s", lambda seconds: seconds > 4),
    ("baseline", "over 2 s", lambda seconds: seconds > 2),
    ("baseline", "over 4 s", lambda seconds: seconds > 4),
]


def solve_with_uidjax(path: str) -> float:
    diagram = formats.read(path)
    restart_clock()
    return float(uidjax.solve(diagram).meu)


def solve_with_xla(path: str, calls: int = 1) -> float:
    import jax

    diagram, _ = formats.read(path), jax.devices()
    for _ in range(calls):
        restart_clock()
        meu = uidjax.solve(diagram, engine="jax").meu
    return meu


def solve_with_xla_again(path: str) -> float:
    return solve_with_xla(path, calls=2)


def solve_with_pyagrum(path: str) -> float:
    import pyagrum

    from uidjax.formats.classical import stages

    diagram = formats.read(path)
    model, order = formats.to_pyagrum(diagram), [decision for _, decision in stages(diagram)]
    restart_clock()
    inference = pyagrum.ShaferShenoyLIMIDInference(model)
    inference.addNoForgettingAssumption(order)
    inference.makeInference()
    return inference.MEU()["mean"]


def solve_with_numpy(path: str) -> float:
    from benchmarks import plain_numpy

    diagram = formats.read(path)
    restart_clock()
    return plain_numpy.meu(diagram)


def solve_with_baseline(path: str, script: str) -> float:
    functions = runpy.run_path(script)
    with tempfile.TemporaryDirectory() as folder:
        if not path.endswith(".uai"):
            diagram, path = formats.read(path), str(Path(folder, "model.uai"))
            formats.write(diagram, path)
        model = functions["read"](path)
    restart_clock()
    return functions["meu"](*model)


@dataclass(frozen=True)
class Row:
    """One model, and how each solver fared on it."""

    model: str
    expected: float | None
    runs: dict[str, Measurement]

    @property
    def values(self) -> list[float]:
        found = [self.expected, *(run.result for run in self.runs.values())]
        return [value for value in found if value is not None]

    @property
    def agrees(self) -> bool:
        return all(math.isclose(value, self.values[0], rel_tol=TOLERANCE, abs_tol=1e-9) for value in self.values)

    def seconds(self, solver: str) -> float | None:
        return self.runs[solver].seconds if solver in self.runs else None


def run_model(model: Model, options: argparse.Namespace) -> Row:
    runs = {}
    for solver in options.solvers:
        arguments = [str(model.path), *([str(options.baseline)] if solver == "baseline" else [])]
        cap = options.pyagrum_seconds if solver == "pyagrum" else options.seconds
        target, memory_bytes = f"benchmarks.exact:solve_with_{solver}", int(options.gigabytes * 1e9)
        runs[solver] = run = measure(target, *arguments, seconds=cap, memory_bytes=memory_bytes)
        print(f"{model.name}, {solver}: {run.stopped or f'{run.result:.10g} in {run.seconds:.3f} s'}", file=sys.stderr)
    return Row(model.name, model.expected, runs)


def table(rows: Sequence[Row], solvers: Sequence[str]) -> str:
    header = ["model", "MEU", "values", *(f"{solver} {unit}" for solver in solvers for unit in ("s", "MB"))]
    return markdown_table(header, [list(_cells(row)) for row in rows])


def _cells(row: Row) -> Iterator[str]:
    yield row.model
    yield f"{row.values[0]:.8g}" if row.values else ""
    yield "DISAGREE" if not row.agrees else f"{len(row.values)} agree" if len(row.values) > 1 else "unchecked"
    for run in row.runs.values():
        if run.stopped:
            yield from ({"time": "out of time", "memory": "out of memory"}.get(run.stopped, "failed"), "")
        else:
            yield from (f"{run.seconds:.3f}", f"{(run.peak_bytes or 0) / 1e6:.0f}")


def summary(rows: Sequence[Row], solvers: Sequence[str]) -> Iterator[str]:
    for solver in solvers:
        finished = [row.runs[solver] for row in rows if not row.runs[solver].stopped]
        seconds = sum(run.seconds or 0 for run in finished)
        peak = max((run.peak_bytes or 0 for run in finished), default=0)
        yield f"{solver} solved {len(finished)} of {len(rows)} in {seconds:.2f} s, with a peak of {peak / 1e6:.0f} MB."
    if "uidjax" not in solvers:
        return
    for rival, words, counts in COMPARISONS:
        pairs = [(theirs, row.seconds("uidjax")) for row in rows if (theirs := row.seconds(rival)) and counts(theirs)]
        if ratios := [theirs / ours for theirs, ours in pairs if ours]:
            missed = f" It did not finish {len(pairs) - len(ratios)} more." if len(ratios) < len(pairs) else ""
            yield (
                f"On the {len(ratios)} models that take {rival} {words}, uidjax is "
                f"{statistics.geometric_mean(ratios):.2f} times as fast, in geometric mean.{missed}"
            )


def parse_options(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.exact", description=__doc__)
    add = parser.add_argument
    add("--models", type=Path, metavar="FOLDER", help="a folder of model files (default: generate our own)")
    add("--only", nargs="+", default=[], metavar="PATTERN", help="only models with names such as 'mdp*'")
    add("--known", action="store_true", help="only models with a value in the folder's expected.csv")
    add("--solvers", nargs="+", choices=SOLVERS, help="default: all, the baseline only if its script is given")
    add("--baseline", type=Path, metavar="SCRIPT", help="another solver, called as meu(*read('model.uai'))")
    add("--seconds", type=float, default=300, help="time cap of a solve (default: %(default)s)")
    add("--pyagrum-seconds", type=float, default=12, help="time cap of a solve by pyAgrum (default: %(default)s)")
    add("--gigabytes", type=float, default=8, help="cap on resident memory (default: %(default)s)")
    add("--output", type=Path, default=Path("build/exact.json"), help="file for the rows (default: %(default)s)")
    options = parser.parse_args(arguments)
    options.solvers = options.solvers or [solver for solver in SOLVERS if solver != "baseline" or options.baseline]
    if "baseline" in options.solvers and not (options.baseline and options.baseline.is_file()):
        parser.error("--baseline must give the path of the baseline's script")
    if options.models and not options.models.is_dir():
        parser.error(f"{options.models} is not a folder")
    if min(options.seconds, options.pyagrum_seconds, options.gigabytes) <= 0:
        parser.error("the caps must be above zero")
    return options


def main(arguments: Sequence[str] | None = None) -> None:
    options, machine, rows = parse_options(arguments), describe_machine(), []
    caps = {name: getattr(options, name) for name in ("seconds", "pyagrum_seconds", "gigabytes")}
    with tempfile.TemporaryDirectory() as scratch:
        if options.models:
            models = folder_models(options.models, options.only)
        else:
            models = generated_models(Path(scratch), options.only)
        models = [model for model in models if model.expected is not None or not options.known]
        if not models:
            sys.exit("No model matches. Check --models, --only and --known.")
        options.output.parent.mkdir(parents=True, exist_ok=True)
        for model in models:
            rows.append(run_model(model, options))
            # Saved after each model, so that a long run that is interrupted keeps its rows.
            saved = {"machine": machine, "caps": caps, "rows": [dataclasses.asdict(row) for row in rows]}
            options.output.write_text(json.dumps(saved, indent=1) + "\n")
    print(machine, table(rows, options.solvers), "\n".join(summary(rows, options.solvers)), sep="\n\n")
    if disagreeing := [row.model for row in rows if not row.agrees]:
        sys.exit(f"The values disagree on {', '.join(disagreeing)}.")


if __name__ == "__main__":
    main()
