"""Redraws Figures 15 and 16 and Table 2 of the UID paper, on generated models and with blocks of one entry."""

import argparse
import statistics
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import uidjax
from benchmarks.figures import save_figure
from benchmarks.measure import describe_machine, markdown_table
from uidjax import examples
from uidjax.engine.executable import executable
from uidjax.generate import PRESETS, generate
from uidjax.jobs import Job
from uidjax.options import Caching, Options
from uidjax.plan.caching import Allocation
from uidjax.plan.conditioning import Conditioning
from uidjax.plan.cost import peak_entries, work_of
from uidjax.plan.rates import NUMPY
from uidjax.plan.steps import Plan
from uidjax.planning import plan_meu

TestSets = dict[str, list[Job]]
CACHINGS: tuple[Caching, ...] = ("naive", "greedy")


def make_test_sets(seeds: int) -> TestSets:
    diagrams: dict[str, list[uidjax.Diagram]] = {
        preset: [generate(preset, seed=seed) for seed in range(seeds)] for preset in PRESETS
    }
    diagrams |= {"PigsLegs4": [examples.pigs_legs(4)], "TT33": [examples.tests_and_treatments(3, 3)]}
    return {name: [plan_meu(diagram, Options())[1] for diagram in group] for name, group in diagrams.items()}


def with_cache(job: Job, caching: Caching, room: int) -> Plan:
    return min(Allocation(job.plan, 1, room).plans(caching), key=lambda plan: work_of(plan).lookups)


def seconds_of(plan: Plan, job: Job, cap: float) -> float | None:
    if work_of(plan).seconds(NUMPY) > cap:
        return None
    started = time.perf_counter()
    executable(plan)(job.tables)
    return time.perf_counter() - started


def table_2(sets: TestSets, cap: float, points: list[tuple[str, int, float]]) -> Iterator[list[str]]:
    """Memory and time with room for every cache. `points` gains the lookups and time of each conditioned run."""
    for name, jobs in sets.items():
        forms = {
            "VE": [job.plan for job in jobs],
            "SC, no cache": [Conditioning(job.plan, 1).plan for job in jobs],
            "SC, full cache": [with_cache(job, "greedy", 2**40) for job in jobs],
        }
        for form, plans in forms.items():
            times = [seconds_of(plan, job, cap) for plan, job in zip(plans, jobs)]
            lookups, finished = [work_of(plan).lookups for plan in plans], [each for each in times if each]
            points += [(name, count, each) for count, each in zip(lookups, times) if each and form != "VE"]
            kilobytes = statistics.mean(8 * peak_entries(plan) / 1024 for plan in plans)
            predicted = [each or work_of(plan).seconds(NUMPY) for each, plan in zip(times, plans)]
            mean_time = f"{statistics.mean(predicted):.3g}" + ("" if len(finished) == len(times) else "*")
            yield [name, form, f"{kilobytes:.1f}", f"{statistics.mean(lookups):.3g}", mean_time]


def figure_15(points: Sequence[tuple[str, int, float]]) -> Figure:
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    for name in dict.fromkeys(point[0] for point in points):
        axes.loglog(*zip(*[point[1:] for point in points if point[0] == name]), "o", label=name)
    axes.set(xlabel="lookups", ylabel="seconds", title="Time against lookups")
    axes.legend()
    return figure


def figure_16(sets: TestSets) -> tuple[Figure, list[float]]:
    """The figure, and the ratio of naive to greedy lookups at each point with some cache but not all."""
    figure, ratios = Figure(figsize=(10, 6), layout="constrained"), []
    for axes, (name, jobs) in zip(figure.subplots(2, 3).flat, sets.items()):
        job = max(jobs, key=lambda each: work_of(each.plan).lookups)
        least = peak_entries(Conditioning(job.plan, 1).plan)
        most = max(least + 1, peak_entries(with_cache(job, "greedy", 2**40)))
        rooms = sorted({least, *(least + np.geomspace(1, most - least, 5).round().astype(int)).tolist()})
        curves = {caching: [work_of(with_cache(job, caching, room)).lookups for room in rooms] for caching in CACHINGS}
        for (caching, lookups), style in zip(curves.items(), ("s--", "o-")):
            axes.plot([room - least for room in rooms], lookups, style, label=caching)
        axes.set(xscale="symlog", yscale="log")
        axes.set(title=name, xlabel="entries of cache", ylabel="lookups", xlim=(0, 2 * (most - least)))
        ratios += [naive / greedy for naive, greedy in zip(*curves.values())][1:-1]
    figure.axes[0].legend()
    return figure, ratios


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.paper", description=__doc__)
    parser.add_argument("--seeds", type=int, default=5, help="models in each random test set (default: %(default)s)")
    parser.add_argument("--seconds", type=float, default=3, help="skip runs predicted to take longer")
    parser.add_argument("--images", type=Path, default=Path("build"), help="folder for the figures")
    options = parser.parse_args(arguments)

    sets, points = make_test_sets(options.seeds), list[tuple[str, int, float]]()
    rows = list(table_2(sets, options.seconds, points))
    save_figure(figure_15(points), options.images / "time-against-lookups.svg")
    figure, ratios = figure_16(sets)
    save_figure(figure, options.images / "lookups-against-cache.svg")

    correlation = statistics.correlation(*np.log([point[1:] for point in points]).T.tolist())
    table = markdown_table(["test set", "method", "mean peak KB", "mean lookups", "mean s"], rows)
    print(describe_machine(), table, sep="\n\n")
    print(f"\n* Includes the predicted time of runs that would take over {options.seconds:g} s.")
    print(f"Over {len(points)} runs, the logarithms of time and of lookups have a correlation of {correlation:.3f}.")
    print(f"Naive caching makes {min(ratios):.2f} to {max(ratios):.1f} times the lookups of greedy caching.")


if __name__ == "__main__":
    main()
