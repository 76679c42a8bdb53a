"""Jobs of a batch system such as Slurm, for workers and for the driver: their scripts.

dask-jobqueue writes the directives. No path appears in one, because each batch system expands and splits paths in its
own way. A job is queued from the folder for logs instead, and names its log relative to that.

This module holds every use of dask-jobqueue's private members. Any release may change them, so pyproject.toml admits
only the series that they were checked against.
"""

import asyncio
import math
import re
import shlex
import sys
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from distributed.core import Status

from cupdask.cluster.batch_queue import Ticket, enqueue
from cupdask.cluster.processes import WORKER_VARIABLES
from cupdask.cluster.profiles import BatchProfile, import_extra
from cupdask.errors import InputError

_JOB_CLASSES = {"slurm": "SLURMJob", "pbs": "PBSJob", "sge": "SGEJob", "lsf": "LSFJob", "htcondor": "HTCondorJob"}
# Shares of the wall time. Workers retire at different moments, so that some are there to take over the results.
_LIFETIME, _STAGGER = 0.85, 0.05


def driver_job(profile: BatchProfile, name: str, arguments: Sequence[str]) -> Any:
    """A job that runs `cupdask ARGUMENTS` in this process's working folder."""
    worker_arguments(profile)  # a mistake in these should show now, and not in the driver's log
    settings = _arguments(profile.model_copy(update={"job_name": name, **profile.driver.model_dump(exclude_none=True)}))
    for workers_only in ("job_cpu", "job_mem", "ncpus", "mem", "resource_spec"):
        settings.pop(workers_only, None)
    if profile.driver.resource_spec:
        settings["resource_spec"] = profile.driver.resource_spec
    if profile.kind == "slurm":
        settings["job_extra_directives"] = ["--requeue", "--open-mode=append", *settings["job_extra_directives"]]
    job = _build(profile, settings, name)
    command = f"cd {quote(str(Path.cwd()))} && exec {settings['python']} -m cupdask {' '.join(map(quote, arguments))}"
    if profile.kind == "htcondor":  # which has no script to hold the prologue
        command = "; ".join([*profile.job_script_prologue, command])
    job._command_template = command  # in place of a Dask worker
    return job


def worker_arguments(profile: BatchProfile) -> dict[str, Any]:
    """dask-jobqueue's arguments for a job that runs one single-threaded worker on each of its cores."""
    arguments = _arguments(profile) | dict.fromkeys(("cores", "processes"), profile.workers_per_job)
    arguments["job_script_prologue"] = [
        "export " + " ".join(f"{name}={value}" for name, value in WORKER_VARIABLES.items()),
        *profile.job_script_prologue,
    ]
    arguments["worker_extra_args"] = [
        f"--lifetime={_LIFETIME * profile.walltime:.1f}s",
        f"--lifetime-stagger={_STAGGER * profile.walltime:.1f}s",
        "--no-dashboard",
        "--dashboard-address=127.0.0.1:0",  # its web server is outside TLS
        *map(quote, profile.worker_extra_args),
    ]
    _build(profile, arguments)
    return arguments


def job_class(profile: BatchProfile) -> type:
    """The dask-jobqueue job class for the profile's batch system, adapted so that `enqueue` queues it."""
    import_extra("dask_jobqueue", "jobqueue")
    base: Any = getattr(import_extra(f"dask_jobqueue.{profile.kind}", "jobqueue"), _JOB_CLASSES[profile.kind])

    class Job(base):
        """One batch job. It has a `ticket` once it is queued, or a `refusal` if the batch system turned it down."""

        executable = "/bin/bash"  # HTCondor's
        ticket: Ticket | None = None
        refusal: InputError | None = None

        def __init__(self, *args: Any, security: Any = None, **kwargs: Any) -> None:
            if security:  # dask-jobqueue would leave these paths unquoted
                files = security.get_tls_config_for_role("worker")
                flags = [f"--tls-{key.replace('_', '-')}={quote(files[key])}" for key in ("ca_file", "cert", "key")]
                kwargs["worker_extra_args"] = [*kwargs["worker_extra_args"], *flags]
            super().__init__(*args, **kwargs)

        def job_script(self) -> str:
            script = super().job_script()
            if profile.kind == "htcondor":
                return re.sub(r"(?m)^Arguments = .*", lambda line: line[0].replace("$", "$(DOLLAR)"), script)
            return script

        def id_in(self, answer: str) -> str:
            """The job's id, from the submit command's answer. It is a `ValueError` if that names none."""
            return self._job_id_from_submit_output(answer)

        async def start(self) -> None:
            try:
                self.ticket = await asyncio.to_thread(enqueue, self, profile)
            except InputError as error:
                self.refusal = error
            self.status = Status.running

        async def close(self) -> None:
            if self.ticket:
                await self._close_job(self.ticket.job_id, f"{self.cancel_command} {shlex.join(self.ticket.options)}")
            self.status = Status.closed

    return Job


def with_unique_job_names(cluster_class: Any) -> type:
    """A subclass of a dask-jobqueue cluster that never gives two jobs the same name.

    Dask would reuse a lost job's name, and then cancel the successor for being absent.
    """

    class Cluster(cluster_class):
        def _new_worker_name(self, worker_number: int) -> str:
            return f"job{uuid.uuid4().hex[:8]}"

    return Cluster


def quote(text: str) -> str:
    """Quote text as one word for bash, on one line.

    SGE takes any line for a directive, and HTCondor expands `$$(...)`, so line breaks and `$$` are spelt out.
    """
    word = re.sub(r"\$(?=\$)", "$''", shlex.quote(text))
    return word.replace("\n", r"'$'\n''").replace("\r", r"'$'\r''")


def _arguments(profile: BatchProfile) -> dict[str, Any]:
    arguments = profile.model_dump(include={"queue", "account", "project", "interface", "job_name"}, exclude_none=True)
    arguments |= profile.model_extra or {}
    arguments |= {
        "cores": profile.cores,
        "processes": profile.cores,
        "memory": profile.memory,
        "python": f"{quote(profile.python or sys.executable)} -P",  # -P: no module comes from the working folder
        "log_directory": ".",
        "job_script_prologue": profile.job_script_prologue,
        "job_extra_directives": profile.job_extra_directives,
    }
    if profile.local_directory:
        arguments["local_directory"] = quote(profile.local_directory)
    if profile.kind == "sge":  # which may ignore a script's first line
        arguments["job_extra_directives"] = ["-S /bin/bash", *profile.job_extra_directives]
    if profile.kind != "htcondor":
        hours, minutes = divmod(math.ceil(profile.walltime / 60), 60)
        arguments["walltime"] = f"{hours:02}:{minutes:02}" + ("" if profile.kind == "lsf" else ":00")
    return arguments


def _build(profile: BatchProfile, arguments: dict[str, Any], name: str = "worker") -> Any:
    job = job_class(profile)
    try:
        return job("tls://scheduler", name=name, **arguments)
    except (TypeError, ValueError, KeyError) as error:
        if unknown := re.search(r"unexpected keyword argument ('\w+')", str(error)):
            raise InputError(
                f"{unknown[1]} is not an option of a {profile.kind} profile. Check its spelling."
            ) from None
        raise InputError(f"dask-jobqueue cannot use this {profile.kind} profile: {error}.") from None
