"""From the `--cluster` and `--workers` options to running workers."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from unittest.mock import patch

import dask
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster

from cupdask.cluster.workers import Workers
from cupdask.errors import InputError

_LOOPBACK = "127.0.0.1"
_SETTINGS = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    # Dask's default hands every freed array back to the system, and faulting the pages in again
    # takes a third of a worker's time.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**27,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 2**25,
    "distributed.nanny.pre-spawn-environ.ARROW_DEFAULT_MEMORY_POOL": "system",
}


@contextmanager
def connect(cluster: str | Client = "local", n_workers: int | None = None) -> Iterator[Workers]:
    """Start or join a cluster. One that was joined keeps running afterwards."""
    if isinstance(cluster, Client):
        yield Workers(cluster)
    elif cluster == "local":
        with local_cluster(n_workers) as started, Client(started, set_as_default=False) as client:
            yield Workers(client)
    else:
        with _join(cluster) as client:
            yield Workers(client)


@contextmanager
def local_cluster(n_workers: int | None = None) -> Iterator[LocalCluster]:
    """Single-threaded worker processes that, like their scheduler and dashboard, listen on loopback only."""
    with (
        dask.config.set(_SETTINGS),
        patch.dict(os.environ),  # a nanny sets its worker's variables in this process
        _main_module_hidden(),
        LocalCluster(
            n_workers=n_workers or CPU_COUNT,
            threads_per_worker=1,
            host=_LOOPBACK,
            dashboard_address=f"{_LOOPBACK}:0",
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster


@contextmanager
def _main_module_hidden() -> Iterator[None]:
    """A spawned worker runs its parent's script again. Ours need nothing from it, and it may be unguarded."""
    script = sys.modules["__main__"]
    sys.modules["__main__"] = ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = script


def _join(address: str) -> Client:
    if ":" not in address:
        raise InputError(f"--cluster {address} is neither 'local' nor an address such as tcp://host:8786.")
    try:
        return Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address} ({error}). Check --cluster.") from None
