"""From the `--cluster` and `--workers` options to running workers."""

import asyncio
import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import dask
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster, Security
from distributed.versions import VersionMismatchWarning

from cupdask.cluster.child_processes import main_module_hidden, start_sheltered, variables_restored
from cupdask.cluster.environment import WORKER_VARIABLES
from cupdask.cluster.head_start import start_method
from cupdask.cluster.network import Network
from cupdask.cluster.profiles import BatchProfile, LocalProfile, SchedulerProfile, profile_for, time_limit
from cupdask.cluster.watch import watching
from cupdask.cluster.workers import Workers
from cupdask.errors import InputError

_LOOPBACK = "127.0.0.1"
# A client holds tasks back for 10 ms to send them together, which is a third of a round trip on one machine.
# Dask has no setting for it.
_BATCH_SECONDS = 0.002
_GRACE_SECONDS = 1  # how long a worker has to end by itself after an interrupt
_SETTINGS = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.system-monitor.interval": "2s",  # each worker, nanny and scheduler has one
    "distributed.admin.tick.interval": "500ms",  # the default of 20 ms costs a two-worker cluster 4% of a core
    **{f"distributed.nanny.pre-spawn-environ.{name}": value for name, value in WORKER_VARIABLES.items()},
}


@contextmanager
def connect(cluster: str | os.PathLike | Client = "local", n_workers: int | None = None) -> Iterator[Workers]:
    """Start or join a cluster: "local", an address, a profile's path or a client. One that was joined keeps running."""
    with _workers(cluster, n_workers) as workers:
        yield workers


@contextmanager
def _workers(cluster: str | os.PathLike | Client, n_workers: int | None) -> Iterator[Workers]:
    if isinstance(cluster, Client):
        with watching(cluster, time_limit(None)):
            yield Workers.of(cluster)
        return
    match profile := profile_for(cluster, n_workers):
        case LocalProfile():
            session = _start_locally(profile)
        case SchedulerProfile():
            session = _join(profile)
        case BatchProfile():
            session = _queue_workers(profile)
        case _:
            raise InputError(
                f"{cluster} is a Kubernetes profile, so the driver must run beside its Pods and volumes. "
                "Put the step in a job file, and use cupdask submit."
            )
    with session as client:
        Network.of_profile(profile).remember_for(client)
        yield Workers.of(client)


@contextmanager
def local_cluster(
    n_workers: int | None = None, memory_limit: int | None = None, local_directory: str | None = None
) -> Iterator[LocalCluster]:
    """A cluster of single-threaded worker processes that, like their scheduler, listen on loopback only."""
    new_cluster = partial(
        LocalCluster,
        n_workers=n_workers or CPU_COUNT,
        threads_per_worker=1,
        memory_limit=memory_limit or "auto",
        local_directory=local_directory,
        host=_LOOPBACK,
        dashboard_address=f"{_LOOPBACK}:0",  # the scheduler's web server runs even without a dashboard
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.CRITICAL,
    )
    with (
        dask.config.set(_SETTINGS | {"distributed.worker.multiprocessing-method": start_method()}),
        variables_restored(),  # a nanny sets its worker's variables in this process
        main_module_hidden(),
        ExitStack() as to_close,
    ):
        cluster = start_sheltered(lambda: to_close.enter_context(new_cluster()))
        try:
            yield cluster
        except KeyboardInterrupt:
            cluster.sync(_stop_workers, cluster)
            raise


async def _stop_workers(cluster: LocalCluster) -> None:
    """Stop the workers promptly. Closing the cluster would wait four seconds for tasks that nobody wants any more."""
    closing = (nanny.close(timeout=_GRACE_SECONDS) for nanny in cluster.workers.values())
    await asyncio.gather(*closing, return_exceptions=True)


@contextmanager
def _start_locally(profile: LocalProfile) -> Iterator[Client]:
    limit = time_limit(profile)
    with (
        local_cluster(profile.workers, profile.memory_limit, profile.local_directory) as cluster,
        Client(cluster, set_as_default=False) as client,
        watching(client, limit, advice="They may lack memory.", compare_versions=False),
    ):
        client.scheduler_comm.interval = _BATCH_SECONDS
        yield client


@contextmanager
def _queue_workers(profile: BatchProfile) -> Iterator[Client]:
    from cupdask.cluster.batch.pool import batch_cluster

    limit = time_limit(profile, default=3600)
    advice = f"Check the queue, the logs in {profile.log_directory}, and that the nodes can reach this machine."
    with (
        batch_cluster(profile) as pool,
        Client(pool.cluster, set_as_default=False) as client,
        watching(client, limit, advice=advice, require_hope=pool.require_hope),
    ):
        yield client


@contextmanager
def _join(profile: SchedulerProfile) -> Iterator[Client]:
    # Without a limit of the user's, a mistyped address should not take ten minutes to refuse.
    patience, limit = time_limit(profile, default=10), time_limit(profile)
    files = {"tls_ca_file": profile.tls_ca_file, "tls_client_cert": profile.tls_cert, "tls_client_key": profile.tls_key}
    try:
        with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):  # `watching` is stricter
            security = Security(**files) if any(files.values()) else None
            client = Client(profile.address, timeout=patience, security=security, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"No Dask scheduler answers at {profile.address} ({error}). Check --cluster.") from None
    with client, watching(client, limit, at_least=profile.workers):
        yield client
