"""Times exact solving under a memory limit, and compares the predicted time with the real one.

Each time is that of a first solve in a fresh process, planning and compilation included.
"""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import uidjax
from benchmarks.measure import Measurement, describe_machine, markdown_table, measure, restart_clock
from benchmarks.models import folder_models
from uidjax import solving
from uidjax.forecasting import forecast_of
from uidjax.jobs import Job
from uidjax.lowering import lower
from uidjax.options import Options
from uidjax.plan.cost import peak_entries
from uidjax.plan.elimination import Elimination
from uidjax.planning import plan_meu
from uidjax.units import format_bytes

LARGE = 256 * 2**20
HEADER = ["model", "limit", "MEU", "method", "engine", "predicted s", "run s", "total s", "tables", "process"]


def solve(path: str, memory: str | int | None) -> dict[str, Any]:
    diagram = uidjax.load(path)
    restart_clock()
    options = Options(memory=memory)
    elimination, job = plan_meu((model := lower(diagram, options)).diagram, options)
    job.check()
    planned = time.perf_counter()
    solution = solving.run_solution(model, elimination, job, planned)
    return {"meu": solution.meu, "run": solution.seconds} | ({} if job.is_small else _forecast(elimination, job))


def _forecast(elimination: Elimination, job: Job) -> dict[str, Any]:
    forecast = forecast_of(elimination, job)
    fields = {name: getattr(forecast, name) for name in ("method", "engine", "predicted_seconds", "peak_bytes")}
    return fields | {"untiled_bytes": 8 * peak_entries(job.plan)}


class Trials:
    """Runs models, and keeps a table row for each run."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.rows: list[list[str]] = []
        self.runs: list[Measurement] = []

    def run(self, path: Path, memory: str | int | None, repeats: int = 1) -> Measurement:
        job = ("benchmarks.conditioning:solve", str(path), memory)
        runs = [measure(*job, seconds=self.seconds, memory_bytes=2**37) for _ in range(repeats)]
        return sorted(runs, key=lambda run: run.seconds or self.seconds)[repeats // 2]

    def keep(self, path: Path, memory: str | int | None, run: Measurement) -> None:
        limit = format_bytes(memory) if isinstance(memory, int) else memory or "default"
        if run.stopped:
            self.rows.append([path.stem, limit, run.stopped, *[""] * (len(HEADER) - 3)])
            return
        found = run.result
        times = [f"{each:.3f}" if each else "" for each in (found.get("predicted_seconds"), found["run"], run.seconds)]
        memories = [format_bytes(each) if each else "" for each in (found.get("peak_bytes"), run.peak_bytes)]
        how = [found.get("method", "ve"), found.get("engine", "numpy")]
        self.rows.append([path.stem, limit, f"{found['meu']:.12g}", *how, *times, *memories])
        self.runs.append(run)

    def slowdown(self, path: Path, memory: str | int, free: Measurement, repeats: int = 1) -> float:
        tight = self.run(path, memory, repeats)
        self.keep(path, None, free)
        self.keep(path, memory, tight)
        return (tight.seconds or self.seconds) / (free.seconds or self.seconds)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.conditioning", description=__doc__)
    parser.add_argument("--models", type=Path, required=True, help="the folder that holds uid/ and benchmark/")
    parser.add_argument("--only", nargs="+", default=["rand-c70d21*"], metavar="PATTERN", help="open models to solve")
    parser.add_argument("--memory", default="4GB", help="the limit for the open models, or 'default'")
    parser.add_argument("--open-only", action="store_true", help="skip the models with a known value")
    parser.add_argument("--seconds", type=float, default=600, help="time cap of a solve (default: %(default)s)")
    options = parser.parse_args(arguments)
    trials, lines = Trials(options.seconds), []

    if not options.open_only:
        pigs = options.models / "uid" / "pigs-legs-4-like.json"
        ratio = trials.slowdown(pigs, "1MB", trials.run(pigs, None, repeats=5), repeats=5)
        lines.append(f"Under 1MB, {pigs.stem} takes {ratio:.2f} times its unlimited time.")
        ratios = []
        for model in (each for each in folder_models(options.models / "benchmark") if each.expected is not None):
            free = trials.run(model.path, None)
            if free.result and (needed := free.result.get("untiled_bytes", 0)) > LARGE:
                ratios.append(trials.slowdown(model.path, needed // 16, free))
        lines.append(
            f"On the {len(ratios)} models whose whole tables need over 256MB, a sixteenth of that costs "
            f"{min(ratios, default=1):.2f} to {max(ratios, default=1):.2f} times the time."
        )
    memory = None if options.memory == "default" else options.memory
    for model in folder_models(options.models / "benchmark", options.only):
        trials.keep(model.path, memory, trials.run(model.path, memory))
    if errors := [run.result["predicted_seconds"] / run.result["run"] for run in trials.runs if run.result["run"] > 1]:
        lines.append(
            f"Runs of over a second were predicted at {min(errors):.2f} to {max(errors):.2f} times their time."
        )
    print(describe_machine(), markdown_table(HEADER, trials.rows), "\n".join(lines), sep="\n\n")


if __name__ == "__main__":
    main()
