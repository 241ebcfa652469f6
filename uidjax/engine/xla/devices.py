"""Shares the blocks of a loop among all the devices of all the hosts."""

import functools
import threading
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import Any

import jax
import jax.numpy as jnp

from uidjax.engine.indices import equal_shares
from uidjax.engine.operations import BINARY
from uidjax.engine.xla import hosts
from uidjax.engine.xla.segments import LoopSegment, Pacer
from uidjax.engine.xla.tracing import View
from uidjax.plan.placement import Target


def local_devices(target: Target) -> list[Any]:
    return jax.local_devices(backend="cpu" if target.platform == "cpu" else None)


def share_blocks(target: Target, loop: LoopSegment, operands: list[View], pacer: Pacer) -> list[jax.Array]:
    """Each device takes an equal run of blocks, with its own copy of the operands. Every host gets the totals.

    A lone CPU counts once for each of its workers, since a core to a block is quicker than all cores on each in turn.
    """
    home, detail = operands[0][0].device, loop.blocks.step.detail
    count, eliminate = detail.blocks, detail.eliminate
    every = jax.devices(home.platform) if target.devices > 1 else [home] * min(target.workers, count)
    lock, is_stopped = threading.Lock(), False
    own = [(rank, device) for rank, device in enumerate(every) if device.process_index == jax.process_index()]

    def report(lookups: int) -> None:
        with lock:
            if is_stopped:
                raise InterruptedError
            pacer.on_lookups(lookups * len(every) // len(own))

    def run(rank: int, device: Any) -> list[jax.Array]:
        with jax.enable_x64(True):
            copies = {id(array): array for array, _ in operands}
            copies = jax.device_put(copies, device)
            indices, paced = equal_shares(count, len(every))[rank], Pacer(report)
            totals = loop.totals_over(indices, [(copies[id(array)], start) for array, start in operands], paced)
            paced.wait()
            return totals

    pacer.wait()
    with ThreadPoolExecutor(len(own)) as pool:
        try:
            futures = [pool.submit(run, *pair) for pair in own]
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                future.result()
        finally:
            is_stopped = True
    # A device's totals hold the operation's identity wherever it had no block.
    combine = functools.partial(BINARY[eliminate], jnp)
    parts = zip(*[future.result() for future in futures])
    totals = [functools.reduce(combine, (jax.device_put(each, home) for each in part)) for part in parts]
    return [hosts.reduce_over_hosts(total, eliminate) for total in totals]
