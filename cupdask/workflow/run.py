"""The run and demo commands: a job file's steps in order on one cluster, but for those that are done already."""

import json
import logging
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from distributed import performance_report

from cupdask import storage
from cupdask.cluster.connect import connect
from cupdask.cluster.workers import Workers
from cupdask.cohort import log
from cupdask.cohort.editing import SET_ASIDE, Amendments, has_untraced_amendments, recover
from cupdask.cohort.log import new_name
from cupdask.cohort.schema import COMPACTION
from cupdask.cohort.store import open_cohort
from cupdask.commands import DemoOptions, IngestOptions, RunOptions, command
from cupdask.errors import InputError
from cupdask.ingestion.fingerprints import digest, digest_of_files
from cupdask.ingestion.input_files import InputFiles
from cupdask.models.store.folder import is_model
from cupdask.options import Inputs
from cupdask.versions import package_versions
from cupdask.workflow.ingest import add_batch
from cupdask.workflow.job_file import (
    MAKE_MODELS,
    VERSION,
    Step,
    batch_steps,
    default_out,
    read_job,
    require_job_admitted,
)
from cupdask.workflow.result_files import write_json
from cupdask.workflow.result_folder import WouldReplace, require_results_folder

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Receipt:
    """The job's note about one target, a folder that it writes. A target without a note is not the job's."""

    out: str
    target: str

    @property
    def url(self) -> str:
        """Where the note is kept."""
        return f"{self.out}/.receipts/{digest(self.target.removeprefix(self.out))}.json"

    def read(self) -> dict[str, Any] | None:
        """The note, if there is one."""
        return json.loads(storage.read_bytes(self.url)) if storage.exists(self.url) else None

    def write(self, **content: Any) -> None:
        """Replace the note."""
        write_json(self.url, content)

    def is_untouched(self) -> bool:
        """Whether the target holds just what it held when the job had written it."""
        result = (self.read() or {}).get("result")
        present = any(not name.startswith(".") for name in storage.children(self.target))
        return bool(result) and present and result == digest_of_files([self.target])

    def make_room(self, **kept: Any) -> None:
        """Move the job's own earlier result aside, so that nothing is overwritten, and claim a free place.

        `kept` goes into the note before anything moves.
        """
        if storage.children(self.target):
            if self.read() is None:
                return  # someone else's: the step itself will refuse
            self.write(**{**(self.read() or {}), **kept})
            aside = f"{self.target}{SET_ASIDE}{new_name()}"
            storage.move_folder(self.target, aside)
            logger.info(f"Inputs or settings changed, so the earlier result is now {aside}.")
        self.write(**kept)


@dataclass(frozen=True)
class StepOutcome:
    """`result` is what the step's function returned, or None if an earlier run had already done it."""

    step: Step
    seconds: float
    result: Any


@command
def run(options: RunOptions) -> list[StepOutcome]:
    """Run a job file. Steps and folds that an earlier run finished, on the same inputs and settings, are kept.

    `overwrite` is passed to every step that writes a folder.
    """
    out = options.out or default_out(options.job)
    steps = read_job(options.job, options.data, out, options.seed)
    require_results_folder(out)
    for table in steps:
        if "out" in table.options:
            storage.require_writable(table.options["out"])
    folder, outcomes = f"{out}/runs/{log.new_name()}", list[StepOutcome]()

    def record(status: str) -> None:
        done = [
            {
                "step": one.step.name,
                "options": one.step.recorded_options,
                "seconds": round(one.seconds, 2),
                "reused": one.result is None,
            }
            for one in outcomes
        ]
        write_json(
            f"{folder}/run.json", {"job": options.job, "status": status, "versions": package_versions(), "steps": done}
        )

    for cohort in {table.options["cohort"] for table in steps if "cohort" in table.options}:
        if log.is_cohort(cohort):
            recover(cohort)
    require_job_admitted(options.cluster, steps)

    with connect(options.cluster, options.workers) as connected, _profiled(connected, f"{folder}/dask-report.html"):
        runner = JobRunner(out, connected.client, options.overwrite)
        for step in (call for table in steps for call in runner.expand(table, steps)):
            record(f"unfinished: in {step.name}")
            if step.name != "ingest" and outcomes and outcomes[-1].step.name == "ingest":
                require_job_admitted(connected.client, steps)  # only now is the cohort's size known
            logger.info(f"Next step: {step.name}.")
            started = time.perf_counter()
            result = runner.run(step)
            outcomes.append(StepOutcome(step, time.perf_counter() - started, result))
    record("finished")
    return outcomes


@command
def demo(options: DemoOptions) -> list[StepOutcome]:
    """Simulate a small cohort; ingest it, cross-validate, train, and predict new simulated patients."""
    return run(str(files("cupdask.workflow") / "demo.toml"), **dict(options))


@contextmanager
def _profiled(workers: Workers, url: str) -> Iterator[None]:
    """Write Dask's performance report, as one file that needs no network, if the job ends well."""
    with tempfile.TemporaryDirectory() as scratch:
        report = performance_report(f"{scratch}/report.html", mode="inline")
        with workers.client.as_current():
            report.__enter__()
        yield
        try:
            with workers.client.as_current():
                report.__exit__(None, None, None)
        except UnicodeDecodeError:  # the scheduler reads its own page back in the locale's encoding
            logger.warning("Dask cannot make its performance report in this locale. Set PYTHONUTF8=1 to have one.")
            return
        storage.write_bytes(url, Path(scratch, "report.html").read_bytes())


@dataclass
class JobRunner:
    """Runs the steps of one job, whose folder is `out`, on the cluster of `client`.

    `version` is the number of the latest model trained into a folder named with {version}.
    """

    out: str
    client: Any
    overwrite: bool = False
    version: str = ""
    _checked_cohort: bool = field(default=False, init=False)
    _last_own_ingest: Step | None = field(default=None, init=False)

    def expand(self, step: Step, steps: list[Step]) -> list[Step]:
        """The calls that a table stands for, now that the steps before it have run."""
        if step.name == "ingest":
            if not self._checked_cohort:
                self._start_afresh_if_inputs_changed([other for other in steps if other.name == "ingest"])
            return batch_steps(step)
        if step.name in MAKE_MODELS and VERSION in step.options["out"]:
            self.version = self._version_for(step)
        options = {
            key: value.replace(VERSION, self.version) if isinstance(value, str) else value
            for key, value in step.options.items()
        }
        if step.name == "compare" and VERSION in step.options["old"]:
            earlier = [version for version in _versions(step.options["old"]) if version < self.version]
            if not earlier:
                logger.info("compare: there is no earlier model yet.")
                return []
            options["old"] = step.options["old"].replace(VERSION, earlier[-1])
        return [replace(step, options=options)]

    def run(self, step: Step) -> Any:
        """The step's result, or None if it had been done."""
        if step.name == "ingest":
            return self._ingest(step)
        receipt, key = Receipt(self.out, step.options["out"]), _key(step)
        if self._is_done(receipt, key):
            return None
        options = {**step.options, "overwrite": self.overwrite or step.options.get("overwrite", False)}
        options |= {} if step.name == "simulate" else {"cluster": self.client}
        if step.name in ("simulate", *MAKE_MODELS) and not options["overwrite"]:
            receipt.make_room()
        try:
            result = step.function(**options)
        except WouldReplace:
            if not receipt.is_untouched():
                raise
            receipt.make_room()
            result = step.function(**options)
        receipt.write(key=key, result=digest_of_files([receipt.target]))
        return result

    def _ingest(self, step: Step) -> Any:
        """Amendments wait in the cohort's receipt until its last batch is in, so that a kill loses none."""
        receipt = Receipt(self.out, step.options["cohort"])
        noted = receipt.read() or {}
        inherited = Amendments(**noted.get("amendments", {}))
        options = IngestOptions(**step.options, cluster=self.client)
        result = None if _is_ingested(step) else add_batch(options, inherited)
        if noted and step is self._last_own_ingest:
            receipt.write(files=noted["files"])
        return result

    def _is_done(self, receipt: Receipt, key: str) -> bool:
        return (receipt.read() or {}).get("key") == key and receipt.is_untouched()

    def _version_for(self, step: Step) -> str:
        """The latest number if that model is this step's own result, and else the next."""
        latest = max(_versions(step.options["out"]), default="0000")
        done = self._is_done(Receipt(self.out, step.options["out"].replace(VERSION, latest)), _key(step))
        return latest if done else f"{int(latest) + 1:04}"

    def _start_afresh_if_inputs_changed(self, ingests: list[Step]) -> None:
        """A cohort that the job made from files which have since changed would give stale results."""
        self._checked_cohort = True
        cohort = f"{self.out}/cohort.zarr"
        into_job_cohort = [step for step in ingests if step.options["cohort"] == cohort]
        if not into_job_cohort or any("batches" in step.options for step in into_job_cohort):
            return
        receipt, files = Receipt(self.out, cohort), [_files(step) for step in into_job_cohort]
        noted, self._last_own_ingest = receipt.read() or {}, into_job_cohort[-1]
        amendments = Amendments(**noted.get("amendments", {}))
        if not log.is_cohort(cohort) or not set(noted.get("files", ())) <= set(files):
            amendments = amendments.then(_amendments_to_keep(cohort))
            receipt.make_room(amendments=amendments.model_dump(mode="json"))
        if receipt.read() is not None:
            receipt.write(files=files, amendments=amendments.model_dump(mode="json"))


def _amendments_to_keep(url: str) -> Amendments:
    """What `withdraw` and `relabel` did to a cohort that is about to be made again."""
    if not log.is_cohort(url):
        return Amendments()
    cohort = open_cohort(url)
    if has_untraced_amendments(cohort.records):
        raise InputError(
            f"The job's inputs have changed, and making {url} again would undo a withdraw or relabel of cupdask 0.1. "
            "Make those changes in the input files too, and then delete that cohort."
        )
    return Amendments.of(cohort)


def _is_ingested(step: Step) -> bool:
    cohort, label = step.options["cohort"], step.options.get("label")
    records, files = open_cohort(cohort).records if log.is_cohort(cohort) else (), _files(step)
    if any(record.files == files for record in records):
        return True
    if label and any(record.label == label for record in records):
        raise InputError(
            f"The batch {label} has changed since it was ingested, in its files or in the job's settings for reading "
            f"them, and {cohort} does not have those changes. Make any that matter with relabel or withdraw, "
            "and put new samples in a new folder. "
            f"Then move {label} out of the folder of batches: its samples stay in the cohort."
        )
    return False


def _files(step: Step) -> str:
    return InputFiles.find(step.checked().part(Inputs)).digest()


def _key(step: Step) -> str:
    """Paths do not count, but the content of every file and model does."""
    settings = {
        key: value for key, value in step.options.items() if key not in ("out", "overwrite", "cohort", *step.files)
    }
    cohorts = [step.options[key] for key in ("cohort", "paired") if key in step.options]
    snapshot = [one.name for cohort in cohorts for one in log.read_records(cohort) if one.kind != COMPACTION]
    contents = {option: digest_of_files(paths) for option, paths in step.files.items()}
    return digest(step.name, settings, contents, snapshot, package_versions())


def _versions(pattern: str) -> list[str]:
    folder, _, name = pattern.rpartition("/")
    prefix, _, suffix = name.partition(VERSION)
    numbers = (child.removeprefix(prefix).removesuffix(suffix) for child in storage.children(folder))
    return [number for number in numbers if number.isdecimal() and is_model(pattern.replace(VERSION, number))]
