"""Times XLA's real GPU compiler on each model's plan, on a machine that needs no GPU. Nothing is run.

`--compiler` is a script whose `devices()` gives a card to compile for, from `jax.experimental.topologies`. Each plan
is compiled whole and with default options, as inside a user's own `jit`.
"""

import argparse
import runpy
import time
from collections.abc import Sequence
from pathlib import Path
from unittest import mock

import uidjax
from benchmarks.measure import describe_machine, markdown_table, measure
from benchmarks.models import folder_models
from uidjax import machine
from uidjax.options import Options
from uidjax.planning import plan_meu
from uidjax.units import format_bytes

FREE_BYTES = 40 * 2**30
"""The default limit on an idle card of 80GB."""


def compile_for_card(path: str, script: str) -> dict[str, float]:
    import jax

    from uidjax.engine.xla.primitive import FlatPlan

    jax.config.update("jax_enable_x64", True)
    card = jax.sharding.SingleDeviceSharding(runpy.run_path(script)["devices"]()[0])
    with mock.patch.multiple(machine, jax_devices=lambda: machine.Devices(1, 1, 1), gpu_memory=lambda: FREE_BYTES):
        job = plan_meu(uidjax.load(path), Options(engine="jax"))[1]
        plan = job.schedule.plan
    sizes = {step.detail.key: step.size for step in plan.given_steps}
    flat = FlatPlan.of(plan, [sizes], [tuple(sorted(output.scope)) for output in plan.outputs])
    started = time.perf_counter()
    compiled = jax.jit(flat).lower(jax.ShapeDtypeStruct(flat.argument_sizes, "float64", sharding=card)).compile()
    seconds, taken = time.perf_counter() - started, compiled.memory_analysis().temp_size_in_bytes
    return {"seconds": seconds, "taken": taken, "predicted": job.peak_bytes}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu_compiler", description=__doc__)
    parser.add_argument("--models", type=Path, required=True, metavar="FOLDER", help="a folder of model files")
    parser.add_argument("--compiler", type=Path, required=True, metavar="SCRIPT")
    parser.add_argument("--also", nargs="*", default=[], metavar="PATTERN", help="besides those with a known value")
    parser.add_argument("--only", nargs="+", default=[], metavar="PATTERN")
    options = parser.parse_args(arguments)
    also = folder_models(options.models, options.also) if options.also else []
    rows = []
    for model in folder_models(options.models, options.only):
        if model.expected is not None or model in also:
            given = str(model.path), str(options.compiler)
            run = measure("benchmarks.gpu_compiler:compile_for_card", *given, seconds=300, memory_bytes=12 * 2**30)
            if run.stopped:
                rows.append([model.name, run.stopped, "", "", ""])
                continue
            counts = run.peak_bytes or 0, run.result["predicted"], run.result["taken"]
            rows.append([model.name, f"{run.result['seconds']:.1f}", *map(format_bytes, counts)])
    header = ["model", "compile s", "compiler's process", "tables, predicted", "tables, by XLA"]
    print(describe_machine(("uidjax", "jax")), markdown_table(header, rows), sep="\n\n")


if __name__ == "__main__":
    main()
