"""Several devices and hosts, as processes of their own on this machine's loopback interface."""

import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest

import uidjax
from uidjax import examples
from uidjax.engine.xla import joining
from uidjax.options import Options
from uidjax.plan.placement import Target
from uidjax.plan.rates import XLA_GPU
from uidjax.plan.scheduling import schedule_elimination
from uidjax.plan.steps import LOOP
from uidjax.planning import plan_meu

SOLVE = [sys.executable, "-m", "uidjax", "solve"]


def with_cpu_devices(count):
    return {**os.environ, "JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(count)}


@contextmanager
def two_hosts(command):
    """The first has two devices and the second one. PORT and RANK in the command are filled in."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    words = [[word.replace("PORT", port).replace("RANK", rank) for word in command] for rank in "01"]
    hosts = [subprocess.Popen(own, env=with_cpu_devices(count), **pipes) for own, count in zip(words, (2, 1))]
    try:
        yield hosts
    finally:
        for host in hosts:
            host.kill()
            host.communicate()


@pytest.mark.parametrize("block", [2**16, 2**27])
def test_every_outermost_loop_has_blocks_for_eight_devices(block):
    plan = plan_meu(examples.pigs_legs(5), Options())[1].plan
    tiled = schedule_elimination(plan, Target("gpu", XLA_GPU, block, devices=8)).plan
    assert min(step.detail.blocks for step in tiled.steps if step.op is LOOP) >= 32


def test_all_the_devices_of_a_host_get_blocks():
    code = """
import uidjax
from uidjax.engine.xla.segments import LoopSegment
busy, run = set(), LoopSegment.totals_over
def totals_over(loop, blocks, views, pacer):
    busy.update([views[0][0].device] if blocks else [])
    return run(loop, blocks, views, pacer)
LoopSegment.totals_over = totals_over
print(round(uidjax.solve(uidjax.example("pigs-legs-2"), method="sc", block_size=128, engine="jax").meu, 6), len(busy))
"""
    done = subprocess.run([sys.executable, "-c", code], env=with_cpu_devices(8), capture_output=True, text=True)
    assert done.stdout == f"{round(uidjax.solve(examples.pigs_legs(2)).meu, 6)} 8\n", done.stderr


def test_hosts_with_different_numbers_of_devices_share_a_job():
    words = "used-car --method sc --block-size 16 --json --coordinator 127.0.0.1:PORT --hosts 2 --rank RANK"
    with two_hosts([*SOLVE, *words.split()]) as hosts:
        for host in hosts:
            assert json.loads(host.communicate(timeout=180)[0])["meu"] == pytest.approx(214.76)


@pytest.mark.parametrize("victim", [0, 1])
def test_when_a_host_dies_the_other_says_so_and_stops(victim):
    code = """
import time, uidjax
from uidjax.engine.xla import joining
joining.HEARTBEAT_SECONDS = 4
uidjax.join_hosts("127.0.0.1:PORT", 2, RANK)
print("joined", flush=True)
time.sleep(600)
"""
    with two_hosts([sys.executable, "-c", code]) as hosts:
        assert [host.stdout.readline() for host in hosts] == ["joined\n"] * 2
        hosts[victim].kill()
        survivor = hosts[1 - victim]
        assert "Another host has stopped" in survivor.communicate(timeout=120)[1].splitlines()[-1]
        assert survivor.returncode == 4


@pytest.mark.parametrize(
    ("name", "address", "bound"),
    [
        ("first-host", "127.0.1.1", "0.0.0.0"),
        ("first-host", "192.0.2.1", "first-host"),
        ("localhost", "127.0.0.1", "localhost"),
        ("127.0.0.1", "127.0.0.1", "127.0.0.1"),
    ],
)
def test_the_coordinator_listens_where_the_others_can_reach_it_and_no_wider(name, address, bound, monkeypatch):
    monkeypatch.setattr(joining, "_resolve", lambda name: address)
    assert joining.bind_address(name) == bound


@pytest.mark.parametrize("arguments", [("first", 2, 0), ("first:7000", 2, 2), ("first:7000", 2, None), (":7000", 2, 0)])
def test_an_incomplete_launch_is_refused(arguments):
    with pytest.raises(uidjax.ModelError, match="HOST:PORT"):
        uidjax.join_hosts(*arguments)
