"""From the `--cluster` and `--workers` options to running workers, and keeping watch over them.

Dask waits for workers for ever, and only warns of other versions of the packages. The watch makes both an error.
"""

import asyncio
import logging
import os
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from weakref import WeakSet

import dask
from dask.system import CPU_COUNT
from distributed import Client, Future, LocalCluster, Security
from distributed.versions import VersionMismatchWarning

from cupdask.cluster.boosting import Network
from cupdask.cluster.processes import (
    WORKER_VARIABLES,
    main_module_hidden,
    start_method,
    start_with_signals_blocked,
    variables_restored,
)
from cupdask.cluster.profiles import (
    TIMEOUT_VARIABLE,
    BatchProfile,
    LocalProfile,
    SchedulerProfile,
    profile_for,
    time_limit,
)
from cupdask.cluster.workers import Workers
from cupdask.errors import InputError
from cupdask.versions import package_versions

_LOOPBACK = "127.0.0.1"
# A client holds tasks back for 10 ms to send them together, which is a third of a round trip on one machine.
# Dask has no setting for it.
_BATCH_SECONDS = 0.002
_GRACE_SECONDS = 1  # how long a worker has to end by itself after an interrupt
_SETTINGS = {
    "distributed.scheduler.http.routes": ["distributed.http.health"],  # its other pages show tasks and logs to anyone
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.system-monitor.interval": "2s",  # each worker, nanny and scheduler has one
    "distributed.admin.tick.interval": "500ms",  # the default of 20 ms costs a two-worker cluster 4% of a core
    **{f"distributed.nanny.pre-spawn-environ.{name}": value for name, value in WORKER_VARIABLES.items()},
}
# Dask keeps the last thousand messages of each connection, and with them the arguments of tasks that have long ended.
_SHORT_LOGS = {"distributed.admin.low-level-log-length": 5}

_INTERVAL = 0.5
_watched: WeakSet[Client] = WeakSet()


@contextmanager
def connect(cluster: str | os.PathLike | Client = "local", n_workers: int | None = None) -> Iterator[Workers]:
    """Start or join a cluster: "local", an address, a profile's path or a client. One that was joined keeps running."""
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
    with dask.config.set(_SHORT_LOGS), session as client:
        Network.of_profile(profile).remember_for(client)
        yield Workers.of(client)


@contextmanager
def local_cluster(profile: LocalProfile) -> Iterator[LocalCluster]:
    """A cluster of single-threaded worker processes that, like their scheduler, listen on loopback only.

    Every user of this machine can reach loopback, so they admit only those that have a key, which is made now.
    """
    new_cluster = partial(
        LocalCluster,
        n_workers=profile.workers or CPU_COUNT,
        threads_per_worker=1,
        memory_limit=profile.memory_limit or "auto",
        local_directory=profile.local_directory,
        security=Security.temporary() if profile.tls else None,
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
        cluster = start_with_signals_blocked(lambda: to_close.enter_context(new_cluster()))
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
        local_cluster(profile) as cluster,
        Client(cluster, set_as_default=False) as client,
        watching(client, limit, advice="They may lack memory.", compare_versions=False),
    ):
        client.scheduler_comm.interval = _BATCH_SECONDS
        yield client


@contextmanager
def _queue_workers(profile: BatchProfile) -> Iterator[Client]:
    from cupdask.cluster.batch_pool import batch_cluster

    limit = time_limit(profile, default=3600)
    advice = f"Check the queue, the logs in {profile.log_directory}, and that the nodes can reach this machine."
    with (
        batch_cluster(profile) as pool,
        Client(pool.cluster, set_as_default=False) as client,
        watching(client, limit, advice=advice, require_live_jobs=pool.require_live_jobs),
    ):
        yield client


@contextmanager
def _join(profile: SchedulerProfile) -> Iterator[Client]:
    # Without a limit of the user's, a mistyped address should not take ten minutes to refuse.
    connect_limit, limit = time_limit(profile, default=10), time_limit(profile)
    files = {"tls_ca_file": profile.tls_ca_file, "tls_client_cert": profile.tls_cert, "tls_client_key": profile.tls_key}
    try:
        with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):  # `watching` is stricter
            security = Security(**files) if any(files.values()) else None
            client = Client(profile.address, timeout=connect_limit, security=security, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"No Dask scheduler answers at {profile.address} ({error}). Check --cluster.") from None
    with client, watching(client, limit, at_least=profile.workers):
        yield client


@contextmanager
def watching(
    client: Client,
    limit: float,
    *,
    at_least: int = 1,
    advice: str = "",
    compare_versions: bool = True,
    require_live_jobs: Callable[[], None] = lambda: None,
) -> Iterator[None]:
    """A context that waits for `at_least` workers, and then keeps watch over them.

    The enclosed work ends with an error if no worker is left for `limit` seconds, or if one joins with other
    versions of the packages. `advice` goes into the message. `require_live_jobs` is called while workers are awaited,
    and raises an `InputError` if no batch job is left that could bring one.
    """
    if client in _watched:
        yield
        return
    watch = _Watch(client, limit, advice, compare_versions, require_live_jobs)
    watch.await_workers(at_least)
    thread = threading.Thread(target=watch.keep, name="cupdask-watch", daemon=True)
    thread.start()
    _watched.add(client)
    try:
        yield
    except Exception as error:
        if watch.failure:
            raise watch.failure from None
        if isinstance(error, CancelledError | OSError) and client.status != "running":
            raise _scheduler_lost() from None
        raise
    finally:
        _watched.discard(client)
        watch.finished.set()
        thread.join(_INTERVAL)
    if watch.failure:
        raise watch.failure


class _Watch:
    """The watch over one client's workers. `failure` is the reason to stop, once there is one."""

    def __init__(
        self, client: Client, limit: float, advice: str, compare_versions: bool, require_live_jobs: Callable[[], None]
    ) -> None:
        self.client, self.limit, self.require_live_jobs = client, limit, require_live_jobs
        self.advice = (
            f"{advice or 'Check the workers and their logs.'} "
            f"To wait longer, set timeout in the profile, or {TIMEOUT_VARIABLE}."
        )
        self.versions = installed_versions() if compare_versions else None
        self.approved: set[str] = set()
        self.callers_keys = set(client.futures)
        self.failure: InputError | None = None
        self.finished = threading.Event()

    def await_workers(self, at_least: int) -> None:
        """Wait until there are enough workers, or raise an error at the time limit."""
        deadline = time.monotonic() + self.limit
        demand = None
        while (present := self._count_workers()) < at_least:
            self.require_live_jobs()
            if time.monotonic() > deadline:
                arrived = f"Only {present} of {at_least} workers" if present else "No worker"
                raise InputError(f"{arrived} arrived within {self.limit:g} s. {self.advice}")
            if demand is None:  # an adaptive cluster starts no worker until it has a task
                demand = self.client.submit(int, pure=False)
            time.sleep(_INTERVAL / 2)

    def keep(self) -> None:
        """Check on the workers until the work has finished. After a failure, cancel its tasks."""
        last_seen = time.monotonic()
        while not self.failure and not self.finished.wait(_INTERVAL):
            try:
                if self._count_workers():
                    last_seen = time.monotonic()
                    continue
                self.require_live_jobs()
                if time.monotonic() - last_seen > self.limit:
                    raise InputError(f"All workers were lost, and none came within {self.limit:g} s. {self.advice}")
            except InputError as error:
                self.failure = error
        # Cancelling wakes every thread that waits for a result. It is repeated because they may submit more.
        while not self.finished.is_set():
            with suppress(Exception):
                keys = set(self.client.futures) - self.callers_keys
                self.client.cancel([Future(key, self.client) for key in keys])
            self.finished.wait(_INTERVAL)

    def _count_workers(self) -> int:
        if self.client.status == "closed":
            raise _scheduler_lost()
        try:
            present = set(self.client.nthreads())
            if self.versions and (newcomers := list(present - self.approved)):
                for worker, answer in self.client.run(installed_versions, workers=newcomers, on_error="return").items():
                    self._approve(worker, answer, self.versions)
        except (OSError, CancelledError, RuntimeError, AttributeError):  # the client is reconnecting or closing
            return 0
        return len(present & self.approved if self.versions else present)

    def _approve(self, worker: str, answer: dict[str, str] | Exception, driver_versions: dict[str, str]) -> None:
        remedy = "Give the workers the same environment or image as the driver."
        if isinstance(answer, OSError):  # it has just left
            return
        if isinstance(answer, Exception):
            raise InputError(f"The worker {worker} cannot run this cupdask ({answer}). {remedy}")
        differences = [
            f"{package} {answer.get(package, 'missing')} (here {version})"
            for package, version in driver_versions.items()
            if answer.get(package) != version
        ]
        if differences:
            raise InputError(f"The worker {worker} runs other versions: {', '.join(differences)}. {remedy}")
        self.approved.add(worker)


def _scheduler_lost() -> InputError:
    return InputError("The connection to the Dask scheduler was lost. Check the cluster, and run the command again.")


def installed_versions() -> dict[str, str]:
    """The versions of Python and of packages in which a worker must match the driver."""
    return {"Python": f"{sys.version_info.major}.{sys.version_info.minor}"} | package_versions()
