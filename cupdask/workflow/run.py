"""The run and demo steps: a job file's steps, in order, on one cluster."""

import json
import logging
import time
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from cupdask import storage
from cupdask.cluster.connect import connect
from cupdask.cohort import log
from cupdask.workflow.fingerprints import digest, digest_of_files, package_versions
from cupdask.workflow.job import Step, read_job
from cupdask.workflow.options import Cluster, Location, WorkerCount, checked
from cupdask.workflow.outputs import require_results_folder, write_json

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class StepOutcome:
    """`result` is what the step's function returned, or None if an earlier run had already done it."""

    step: Step
    seconds: float
    result: Any


@checked
def run(
    job: Location,
    *,
    data: Location | None = None,
    out: Location | None = None,
    seed: int | None = None,
    cluster: Cluster = "local",
    workers: WorkerCount = None,
) -> list[StepOutcome]:
    """Run a job file. Steps that an earlier run finished, on the same inputs and settings, are not redone.

    Paths in the job are relative to `data`, or else to the file. `out` defaults to results/JOB.
    """
    out = out or storage.absolute(f"results/{job.rpartition('/')[2].removesuffix('.toml')}")
    steps = read_job(job, data, out, seed)
    require_results_folder(out)
    outcomes = []
    with connect(cluster, workers) as connected:
        for step in steps:
            started = time.perf_counter()
            result = _run_step(step, out, connected.client)
            outcomes.append(StepOutcome(step, time.perf_counter() - started, result))
    return outcomes


@checked
def demo(
    *,
    out: Location | None = None,
    seed: int | None = None,
    cluster: Cluster = "local",
    workers: WorkerCount = None,
) -> list[StepOutcome]:
    """Simulate a small cohort; ingest it, cross-validate, train, and predict new simulated patients."""
    return run(str(files(__package__) / "demo.toml"), out=out, seed=seed, cluster=cluster, workers=workers)


def _run_step(step: Step, out: str, client: Any) -> Any:
    target = step.options.get("out") or step.options["cohort"]
    receipt = f"{out}/.done/{digest(step.name, target, step.options if step.name == 'ingest' else None)}.json"
    key = _key(step)
    if storage.exists(receipt) and storage.exists(target) and json.loads(storage.read_bytes(receipt))["key"] == key:
        logger.info(f"{step.name}: already done.")
        return None
    result = step.function(**step.options, **({} if step.name == "simulate" else {"cluster": client}))
    write_json(receipt, {"key": key})
    return result


def _key(step: Step) -> str:
    cohort, model = step.options.get("cohort"), step.options.get("model")
    snapshot = [record.name for record in log.read_records(cohort)] if cohort and step.name != "ingest" else None
    read = [*step.files, *([str(model)] if step.name == "predict" else [])]
    return digest(step.name, step.options, digest_of_files(read), snapshot, package_versions())
