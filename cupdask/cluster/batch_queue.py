"""The queue of a batch system: handing it a job, and asking which jobs it still has.

A job need not go to the queue that the commands use by default. Its number means another job in any other queue, or
none, so a `Ticket` keeps the number together with the way to its queue.
"""

import getpass
import itertools
import os
import re
import shlex
import subprocess
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from cupdask.cluster.profiles import BatchProfile
from cupdask.errors import InputError

_SUBMIT_SECONDS = 120
_LISTING_SECONDS = 60
_DISPLAY_SETTINGS = ("SQUEUE_", "LSB_BJOBS_FORMAT")  # variables that would hide jobs, or their numbers


@dataclass(frozen=True)
class Ticket:
    """A queued job's id, and the options that point the batch system's commands at the queue that has it."""

    job_id: str
    options: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.job_id} ({shlex.join(self.options)})" if self.options else self.job_id

    @property
    def number(self) -> str:
        """The number that begins the id, such as the 41 of 41.server."""
        return self.job_id.partition(".")[0]


@dataclass(frozen=True)
class _Listing:
    """How to ask a batch system for the jobs that wait or run.

    In `command`, {ids} stands for the jobs' ids. `live_job` matches the line of such a job, and captures its number.
    `no_such_job` matches a complaint that only says that a job has gone, for which the command may report a failure.
    """

    command: str
    live_job: str = r"^\s*(\d+)"
    no_such_job: str | None = None


_LISTINGS = {
    "slurm": _Listing("squeue --all --noheader --format=%i --user={user}"),
    # Only a question by id follows a job to another server. Torque keeps a finished job for a while, in state C.
    "pbs": _Listing("qstat {ids}", r"^(\d+)(?!.* C +\S+ *$)", "Unknown Job Id|Job has finished"),
    # A job that could not be started stays in the queue, with an E in its state.
    "sge": _Listing("qstat -s prs -u {user}", r"^ *(\d+)(?!.* E\w*qw )"),
    "lsf": _Listing("bjobs -w -u {user}", no_such_job="No unfinished job found"),
    # Here such a job is held. The codes 1, 15 and 16 are for holds that were asked for, and that may be released.
    "htcondor": _Listing(
        "condor_q {user} -constraint JobStatus!=5||member(HoldReasonCode,{{1,15,16}}) -autoformat ClusterId"
    ),
}

# condor_submit's options that choose a schedd, which may be cut short, and what condor_q and condor_rm call each.
_SCHEDD_OPTIONS = {"n(a(me?)?)?": "-name", "r(e(m(o(te?)?)?)?)?": "-name", "p(o(ol?)?)?": "-pool", "ad(dr?)?": "-addr"}


def enqueue(job: Any, profile: BatchProfile) -> Ticket:
    """Hand a dask-jobqueue job to the batch system."""
    command = shlex.split(job.submit_command)
    if profile.kind == "slurm" and "%" in profile.log_directory:  # Slurm expands it even in the working folder
        log = f"{profile.log_directory.replace('%', '%%')}/{job.job_name}-%J"
        command += [f"--output={log}.out", f"--error={log}.err"]
    try:
        Path(profile.log_directory).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{profile.log_directory} cannot hold logs: {error.strerror}. Set log_directory.") from None
    content = os.fsencode(job.job_script())  # the paths in it must be spelt as the file system spells them
    with NamedTemporaryFile(suffix=".sh") as script:
        script.write(content)
        script.flush()
        by_stdin = getattr(job, "use_stdin", False)
        try:
            done = subprocess.run(
                command if by_stdin else [*command, script.name],
                input=content if by_stdin else b"",
                cwd=profile.log_directory,
                capture_output=True,
                timeout=_SUBMIT_SECONDS,
            )
        except FileNotFoundError:
            raise InputError(f"There is no {command[0]} here. Run this where {profile.kind} takes jobs.") from None
        except subprocess.TimeoutExpired:
            raise InputError(f"{command[0]} gave no answer in {_SUBMIT_SECONDS} s. Check the batch system.") from None
    if not done.returncode:
        answer = os.fsdecode(done.stdout)
        with suppress(ValueError):  # the answer names no job
            return Ticket(job.id_in(answer), _queue_options(profile, command, answer))
    reason = " ".join((done.stderr or done.stdout).decode(errors="replace").split())
    raise InputError(f"{command[0]} refused the job {job.job_name} ({reason}). Check the cluster profile.")


def ended_jobs(tickets: Collection[Ticket], profile: BatchProfile) -> set[Ticket]:
    """Those of the jobs that neither wait nor run. A job whose queue gives no answer is not among them."""
    ended = set[Ticket]()
    for options in {ticket.options for ticket in tickets}:
        in_queue = [ticket for ticket in tickets if ticket.options == options]
        if (live := _live_numbers(_LISTINGS[profile.kind], in_queue)) is not None:
            ended |= {ticket for ticket in in_queue if ticket.number not in live}
    return ended


def _queue_options(profile: BatchProfile, command: list[str], answer: str) -> tuple[str, ...]:
    """The options that lead to the queue in which `command` has put a job."""
    # sbatch may choose among several clusters. It answers "41 on cluster NAME", or with --parsable "41;NAME".
    if profile.kind == "slurm" and (cluster := re.search(r"(?m)\d(?: on cluster |;)(\S+)$", answer)):
        return (f"--clusters={cluster[1]}",)
    options: list[str] = []
    if profile.kind == "htcondor":
        for word, value in itertools.pairwise(command):
            for spelling, option in _SCHEDD_OPTIONS.items():
                if re.fullmatch(f"--?{spelling}", word):
                    options += [option, value]
    return tuple(options)


def _live_numbers(listing: _Listing, tickets: list[Ticket]) -> set[str] | None:
    """The numbers of the jobs that wait or run in the one queue of these tickets, or None if it does not say."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(_DISPLAY_SETTINGS)}
    program, *words = listing.command.split()
    command = [program, *tickets[0].options]
    try:
        for word in words:
            command += [one.job_id for one in tickets] if word == "{ids}" else [word.format(user=getpass.getuser())]
        done = subprocess.run(command, input=b"", env=environment, capture_output=True, timeout=_LISTING_SECONDS)
    except (OSError, KeyError, subprocess.TimeoutExpired):  # the KeyError is for a user without a name
        return None
    complaints = done.stderr.decode(errors="replace").strip().splitlines() or [""]
    if done.returncode and not all(listing.no_such_job and re.search(listing.no_such_job, one) for one in complaints):
        return None
    return set(re.findall(listing.live_job, done.stdout.decode(errors="replace"), re.MULTILINE))
