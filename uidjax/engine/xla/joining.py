"""Joins several hosts' JAX into one. `jax.distributed.initialize` lacks two settings that it needs.

Debian and Ubuntu map a machine's own name to a loopback address, so whatever listens under that name shuts the other
hosts out. And a host that loses another aborts with a page of diagnostics.
"""

import ctypes
import ctypes.util
import functools
import ipaddress
import os
import socket
import sys
from typing import Any, NoReturn
from unittest import mock

import jax
from jaxlib import _jax

from uidjax.errors import HostError, ModelError

HEARTBEAT_SECONDS = 20
"""A host that is silent for this long counts as dead."""
MEETING_SECONDS = 300


def join_hosts(coordinator: str, hosts: int | None = None, rank: int | None = None) -> None:
    """Makes the devices of several processes one pool, over which `solve` then shares its work.

    Every host calls it, before any other use of JAX. If one of them dies, the others say so and exit with status 4.

    Args:
        coordinator: "HOST:PORT" of the host with rank 0.
        hosts: How many take part. Under Slurm or MPI, JAX finds this and the rank by itself.
    """
    name, _, port = (coordinator or "").rpartition(":")
    if not name or not port.isdigit() or (hosts is None) != (rank is None) or not 0 <= (rank or 0) < (hosts or 1):
        raise ModelError("To share the work, give --coordinator HOST:PORT, --hosts N and a --rank from 0 to N - 1.")
    client = functools.partial(_jax.get_distributed_runtime_client, missed_heartbeat_callback=lambda *_: abandon())
    # jaxlib fails to convert that callback's argument, and so calls C++'s `terminate` in its place.
    if runtime := ctypes.util.find_library("stdc++"):
        ctypes.CDLL(runtime)["_ZSt13set_terminatePFvvE"](_ON_TERMINATE)
    make_collectives = _jax.make_gloo_tcp_collectives

    def collectives(distributed_client: Any) -> Any:
        return make_collectives(distributed_client, hostname=_own_address(name, distributed_client))

    with mock.patch.multiple(_jax, get_distributed_runtime_client=client, make_gloo_tcp_collectives=collectives):
        try:
            jax.distributed.initialize(
                coordinator,
                hosts,
                rank,
                coordinator_bind_address=f"{bind_address(name)}:{port}",
                initialization_timeout=MEETING_SECONDS,
                heartbeat_timeout_seconds=HEARTBEAT_SECONDS,
            )
        except ValueError as error:
            raise ModelError(f"The hosts cannot meet: {error} Give --hosts and --rank.") from None
        jax.devices("cpu")


def abandon(message: str = f"Error: {HostError()}", status: int = HostError.STATUS) -> NoReturn:
    """Ends the process at once. An orderly exit would wait for hosts that will never come."""
    print(message, file=sys.stderr, flush=True)
    os._exit(status)


_ON_TERMINATE = ctypes.CFUNCTYPE(None)(abandon)


def bind_address(name: str) -> str:
    """The interface that is named, unless a name for the network means loopback here. Then only all of them will do."""
    is_meant = name == "localhost" or name.strip("[]") == _resolve(name)
    return name if is_meant or not _is_loopback(_resolve(name)) else "0.0.0.0"


def _own_address(coordinator: str, client: Any) -> str:
    """The address at which the other hosts reach this one."""
    from jax._src.distributed import global_state

    client.key_value_set(f"uidjax/coordinator/{global_state.process_id}", address := _resolve(coordinator))
    if _is_loopback(address):
        # This is the coordinator's own machine, and only the others know its address.
        keys = [f"uidjax/coordinator/{rank}" for rank in range(global_state.num_processes)]
        seen = [client.blocking_key_value_get(key, 1000 * MEETING_SECONDS) for key in keys]
        return next((each for each in seen if not _is_loopback(each)), address)
    with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM) as probe:
        # Nothing is sent. This only asks which interface leads there.
        probe.connect((address, 9))
        return probe.getsockname()[0]


def _resolve(name: str) -> str:
    try:
        return min([str(entry[4][0]) for entry in socket.getaddrinfo(name.strip("[]"), None)], key=lambda a: ":" in a)
    except socket.gaierror as error:
        raise ModelError(f"The coordinator {name!r} cannot be found: {error.strerror}.") from None


def _is_loopback(address: str) -> bool:
    return ipaddress.ip_address(address).is_loopback
