"""The submit command: hand a job, driver and all, to a batch system or to Kubernetes."""

import re
import uuid
from dataclasses import dataclass

import yaml

from cupdask import storage
from cupdask.cluster.batch_jobs import driver_job
from cupdask.cluster.batch_queue import enqueue
from cupdask.cluster.kubernetes import create_dask_job, dask_job, key_secret_name, kubectl_options, require_mounted
from cupdask.cluster.profiles import BatchProfile, KubernetesProfile, read_profile
from cupdask.commands import SubmitOptions, command
from cupdask.errors import InputError
from cupdask.ingestion.fingerprints import digest
from cupdask.models.store.folder import PACKAGED
from cupdask.readers.text.files import expand_paths
from cupdask.workflow.job_file import Step, batch_steps, default_out, read_job, require_job_admitted
from cupdask.workflow.result_folder import require_results_folder


@dataclass(frozen=True)
class Submission:
    """`text` is the batch script or the manifest. A dry run has no `job_id`."""

    text: str
    out: str
    logs: str
    job_id: str | None

    def __str__(self) -> str:
        if self.job_id is None:
            return self.text.rstrip("\n")
        return f"Submitted job {self.job_id}.\nLogs: {self.logs}\nResults: {self.out}"


@command
def submit(options: SubmitOptions) -> Submission:
    """Check a job file, queue `run` of it where the profile `cluster` says, and return without waiting."""
    job, cluster = options.job, options.cluster
    if cluster.startswith(("tcp://", "tls://")):
        raise InputError(f"{cluster} is a scheduler's address, and has no queue. Use cupdask run with it.")
    profile = read_profile(cluster, options.workers)
    if not isinstance(profile, BatchProfile | KubernetesProfile):
        raise InputError(f"{cluster} is a {profile.kind} profile, which has no queue. Use cupdask run with it.")
    folder, _, file = job.rpartition("/")
    stem = file.removesuffix(".toml")
    data, out = options.data or folder or "/", options.out or default_out(job)
    steps = read_job(job, data, out, options.seed)
    name = f"cupdask-{re.sub('[^a-z0-9]+', '-', stem.lower())[:24].strip('-') or 'job'}"
    words = [f"--data={data}", f"--out={out}", *([] if options.seed is None else [f"--seed={options.seed}"])]
    words += ["--overwrite"] * options.overwrite
    if isinstance(profile, KubernetesProfile):
        _require_shared(profile, steps, out)
        return _to_kubernetes(profile, name, job, words, out, options.dry_run)
    if not options.dry_run:
        require_results_folder(out)
        _require_inputs(steps, out)
        require_job_admitted(cluster, steps)
    words += [f"--cluster={cluster}", *([f"--workers={options.workers}"] if options.workers else [])]
    driver = driver_job(profile, name, ["run", job, *words])
    job_id = None if options.dry_run else str(enqueue(driver, profile))
    return Submission(driver.job_script(), out, profile.log_directory, job_id)


def _to_kubernetes(
    profile: KubernetesProfile, name: str, job: str, options: list[str], out: str, dry_run: bool
) -> Submission:
    name = f"{name}-{uuid.uuid4().hex[:6]}"
    manifest = dask_job(profile, name, storage.read_bytes(job).decode("utf-8-sig"), options, digest(out))
    if not dry_run:
        create_dask_job(manifest, profile)
    text = yaml.safe_dump(manifest, sort_keys=False)
    if profile.tls:
        text = f"# cupdask submit also creates the Secret {key_secret_name(name)}, with a new TLS key.\n{text}"
    return Submission(text, out, f"kubectl logs -f {name}-runner {kubectl_options(profile)}", None if dry_run else name)


def _require_inputs(steps: list[Step], out: str) -> None:
    """A mistyped path should not cost a wait in the queue. What the job itself writes cannot be there yet."""
    written = tuple(f"{folder}/" for folder in (out, *(step.options.get("out", out) for step in steps)))
    read = [path for step in steps for part in batch_steps(step) for path in _files(part)]
    expand_paths([path for path in read if not f"{path}/".startswith(written)])


def _require_shared(profile: KubernetesProfile, steps: list[Step], out: str) -> None:
    require_mounted(profile, out, to_write=True)
    for step in steps:
        require_mounted(profile, step.options.get("out", out), to_write=True)
        if "cohort" in step.options:
            require_mounted(profile, step.options["cohort"], to_write=step.name == "ingest")
        for path in [step.options["batches"]] if "batches" in step.options else _files(step):
            require_mounted(profile, path, to_write=False)


def _files(step: Step) -> list[str]:
    """A packaged model is wherever cupdask is installed."""
    paths = (path for paths in step.files.values() for path in paths)
    return [path for path in paths if isinstance(path, str) and path not in PACKAGED.values()]
