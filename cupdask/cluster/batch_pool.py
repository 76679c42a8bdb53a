"""A dask-jobqueue cluster under TLS that replaces the jobs it loses."""

import asyncio
import logging
import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from distributed import SchedulerPlugin
from distributed.core import Status
from tornado.ioloop import PeriodicCallback

from cupdask.cluster.batch_jobs import job_class, with_unique_job_names, worker_arguments
from cupdask.cluster.batch_queue import Ticket, ended_jobs
from cupdask.cluster.profiles import BatchProfile, import_extra
from cupdask.cluster.tls import temporary_key
from cupdask.errors import InputError

# Long enough for a nanny to restart its worker, which is quicker than queueing again.
_LOST_SECONDS = 10
_IDLE_SECONDS = 60
_ASKING_SECONDS = (2, 60)  # the least and the most between two questions to the batch system
_TRIES = 3  # for each job that is wanted, while no worker connects

logger = logging.getLogger(__name__)


@contextmanager
def batch_cluster(profile: BatchProfile) -> Iterator["Pool"]:
    """The pool of a cluster whose workers are batch jobs. They are queued on entry, and cancelled on exit."""
    arguments = worker_arguments(profile)
    cluster_class = with_unique_job_names(import_extra("dask_jobqueue", "jobqueue").JobQueueCluster)
    with ExitStack() as stack:
        security = stack.enter_context(temporary_key(profile.shared_temp_directory)) if profile.tls else None
        try:
            cluster = cluster_class(
                job_cls=job_class(profile),
                security=security,
                # The dashboard is outside TLS, and asks for no password.
                scheduler_options={"dashboard_address": "127.0.0.1:0"} | profile.scheduler_options,
                silence_logs=logging.CRITICAL,
                **arguments,
            )
        except (RuntimeError, ValueError) as error:
            raise InputError(f"{error}. Check the profile's interface and scheduler_options.") from None
        stack.enter_context(cluster)
        pool = Pool(cluster, profile)
        cluster.sync(pool.fill)
        if profile.max_workers:
            cluster.adapt(
                minimum_jobs=pool.n_jobs,
                maximum_jobs=max(pool.n_jobs, profile.max_workers // profile.workers_per_job),
                worker_key=_job_of,
                interval="1s",
                wait_count=_IDLE_SECONDS,
            )
        yield pool


class Pool(SchedulerPlugin):
    """A scheduler plugin that keeps at least `n_jobs` batch jobs queued or running.

    By itself, Dask goes on counting a job whose workers have gone, and one that ended before any had connected.
    `failed_starts` has the tickets of the jobs that ended so since a worker last connected. Once they are many,
    such jobs are left among the cluster's as `given_up`, so that nothing queues others in their place.
    """

    def __init__(self, cluster: Any, profile: BatchProfile) -> None:
        self.cluster, self.profile = cluster, profile
        self.n_jobs = math.ceil(profile.workers / profile.workers_per_job)
        self.last_seen: dict[str, float] = {}
        self.failed_starts: list[Ticket] = []
        self.given_up: set[str] = set()
        self._to_replace: set[str] = set()
        self._unlisted: set[str] = set()
        self._last_queued = self._last_asked = time.monotonic()

    def add_worker(self, scheduler: Any, worker: str) -> None:
        """Note that a job has started. It may come and go between two looks at the scheduler."""
        self.last_seen[_job_of(scheduler.workers[worker])] = time.monotonic()
        self._to_replace |= self.given_up  # jobs can start after all
        self.failed_starts, self.given_up = [], set()

    def require_live_jobs(self) -> None:
        """Raise an error if every job has ended, and no more will be queued."""
        jobs, failed = set(self.cluster.worker_spec), self.failed_starts
        if jobs and failed and jobs <= self.given_up:
            raise InputError(
                f"{len(failed)} {self.profile.kind} jobs in a row ended before their workers had connected, the last "
                f"being job {failed[-1]}. Its log in {self.profile.log_directory} should say why. Check the "
                "profile's python, job_script_prologue and interface, and that the nodes can write to that folder and "
                "reach this machine."
            )

    async def fill(self) -> None:
        """Queue the first jobs, and start to replace lost ones. It is an error if all of them are refused."""
        self.cluster.scheduler.add_plugin(self)
        await self._top_up()
        refusals = [job.refusal for job in self.cluster.workers.values()]
        if all(refusals):
            raise refusals[0]
        for name, look in {"replace-jobs": self._replace_lost, "ask-queue": self._notice_ended}.items():
            self.cluster.periodic_callbacks[name] = callback = PeriodicCallback(look, 1000)
            callback.start()

    async def _notice_ended(self) -> None:
        """Ask the batch system about the jobs that have not connected, ever more rarely as they wait.

        A job has ended only if two listings in a row lack it, since a listing may lag behind a submission.
        """
        now, (least, most) = time.monotonic(), _ASKING_SECONDS
        jobs = self.cluster.workers
        settled = {*self.last_seen, *self._to_replace, *self.given_up}
        awaited = {name: job.ticket for name, job in jobs.items() if job.ticket and name not in settled}
        pause = min(max((now - self._last_queued) / 4, least), most)
        if not awaited or now - self._last_asked < pause or self.cluster.status != Status.running:
            return
        self._last_asked = now
        ended = await asyncio.to_thread(ended_jobs, awaited.values(), self.profile)
        unlisted = {name for name, ticket in awaited.items() if ticket in ended}
        for name in sorted((unlisted & self._unlisted) - self.last_seen.keys(), key=lambda name: awaited[name].job_id):
            self.failed_starts.append(awaited[name])
            is_replaced = len(self.failed_starts) <= (_TRIES - 1) * self.n_jobs
            (self._to_replace if is_replaced else self.given_up).add(name)
            sequel = "Queueing another." if is_replaced else "It is not replaced."
            logger.warning(f"The job {awaited[name]} ended before its workers had connected. {sequel}")
        self._unlisted = unlisted

    async def _replace_lost(self) -> None:
        if self.cluster.status != Status.running:
            return
        now = time.monotonic()
        self.last_seen |= {_job_of(worker): now for worker in self.cluster.scheduler.workers.values()}
        for name, job in self.cluster.workers.items():
            if job.refusal and name not in self.last_seen:
                logger.warning(f"{job.refusal} Trying again.")
                self.last_seen[name] = now + _IDLE_SECONDS
        lost = [name for name in self.cluster.worker_spec if now - self.last_seen.get(name, now) > _LOST_SECONDS]
        if lost := sorted({*lost, *(self._to_replace & self.cluster.worker_spec.keys())}):
            await self.cluster.scale_down(lost)
        await self._top_up()

    async def _top_up(self) -> None:
        if self.cluster.status == Status.running and len(self.cluster.worker_spec) < self.n_jobs:
            self._last_queued = time.monotonic()
            self.cluster.scale(jobs=self.n_jobs)
            await self.cluster


def _job_of(worker: Any) -> str:
    """The workers of a job with several cores are named JOB-0, JOB-1 and so on."""
    return str(worker.name).partition("-")[0]
