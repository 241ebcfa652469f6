"""Compares the large kernels with the machine's measured memory bandwidth and matrix-multiply rate.

Each step is timed warm, on a table the size of one block, with its axes scrambled as they are in real plans.
"""

import argparse
import timeit
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.measure import describe_machine, markdown_table
from uidjax.engine.host.layout import call_for
from uidjax.engine.xla.kernels import kernel_for, run_kernel
from uidjax.engine.xla.views import dense_strides, read
from uidjax.plan.steps import MAX_SUM, SUM_PRODUCT, Builder, Step


def best_seconds(function: Callable[[], Any]) -> float:
    return min(timeit.repeat(lambda: jax.block_until_ready(function()), number=1, repeat=4))


def steps(rank: int) -> dict[str, Step]:
    """Typical steps on a table with `rank` axes of two states."""
    build, random = Builder([2] * (rank + 16)), np.random.default_rng(0)
    value = build.input("value", tuple(range(rank)))

    def transition(summed: int) -> Step:
        old = random.permutation(rank)[: summed + 2].tolist()
        table = build.input(summed, (*old, *range(rank, rank + summed)))
        return build.step(SUM_PRODUCT, [value, table], old[:summed])

    reward = build.input("reward", tuple(random.permutation(rank)[:6].tolist()))
    other = build.input("other", tuple(random.permutation(rank).tolist()))
    return {
        "sum out 1 variable": transition(1),
        "sum out 4 variables": transition(4),
        "sum out 8 variables": transition(8),
        "add a reward and maximise": build.step(MAX_SUM, [value, reward], [rank // 2]),
        "add a scrambled table": build.step(MAX_SUM, [value, other]),
    }


def seconds_of(step: Step, rank: int, compiled: bool) -> float:
    layouts, sizes = {operand: operand.detail.axes for operand in step.operands}, [2] * (rank + 16)
    if not compiled:
        call = call_for(step, layouts, sizes)
        tables = [np.full(operand.size, 0.5) for operand in call.operands]
        return best_seconds(lambda: call.kernel(call.signature, *tables))
    kernel = kernel_for(step, [dense_strides(layouts[operand], sizes) for operand in step.operands], sizes)
    function = jax.jit(lambda arrays: run_kernel(kernel, [read(a, 0, walk) for a, walk in zip(arrays, kernel.walks)]))
    arrays = [jnp.full(operand.size, 0.5) for operand in step.operands]
    return best_seconds(lambda: function(arrays))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.kernels", description=__doc__)
    on_gpu = jax.default_backend() != "cpu"
    parser.add_argument("--rank", type=int, default=27 if on_gpu else 18, help="default: that of one block")
    rank = parser.parse_args(arguments).rank

    with jax.enable_x64(True):
        stream, square = jnp.ones(2**28 if on_gpu else 2**25), jnp.ones((4096 if on_gpu else 1024,) * 2)
        # Written in place, so that the figure is that of the memory and not of fresh pages.
        double, held = jax.jit(lambda table: table * 2, donate_argnums=0), [stream]
        bandwidth = 16 * stream.size / best_seconds(lambda: held.append(double(held.pop())) or held)
        rate = len(square) ** 3 / best_seconds(lambda: square @ square)
        rows = []
        for name, step in steps(rank).items():
            traffic = 8 * (step.size + sum(operand.size for operand in step.operands))
            limits = {"bandwidth": traffic / bandwidth, "multiply rate": step.work / rate}
            limit = max(limits, key=limits.__getitem__)
            times = [seconds_of(step, rank, compiled) for compiled in ([True] if on_gpu else [True, False])]
            rows.append([name, limit, *(f"{limits[limit] / seconds:.0%}" for seconds in times)])
    header = [f"step on 2^{rank} entries", "limited by", "XLA", *([] if on_gpu else ["NumPy, one core"])]
    rates = f"{jax.devices()[0].device_kind}: {bandwidth / 1e9:.0f} GB/s, {2 * rate / 1e9:.0f} GFLOP/s in float64."
    print(describe_machine(), rates, markdown_table(header, rows), sep="\n\n")


if __name__ == "__main__":
    main()
