"""Job files: TOML that names inputs and steps. The whole file is checked before any step runs."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import cupdask
from cupdask import storage
from cupdask.cluster.boosting import Network
from cupdask.cohort.log import is_cohort
from cupdask.cohort.store import open_cohort
from cupdask.commands import COMMANDS, EvaluateOptions, IngestOptions, TrainOptions
from cupdask.errors import InputError
from cupdask.evaluation.cross_validation import least_share_trained_on
from cupdask.evidence.kinds import LAB_REPORT
from cupdask.models.catalogue import Recipe, recipes
from cupdask.models.store.folder import PACKAGED, locate_model
from cupdask.options import Computing, Inputs, Location, Options, Reads, option
from cupdask.sampling.training_set import TrainingSet
from cupdask.workflow.training_inputs import TrainingInputs, require_model_admitted

MAKE_MODELS = ("train", "adapt")
VERSION = "{version}"

# A job's tables, in the order in which they run. Each has its command, and the folder that it writes by default.
_TABLES = {
    "simulate": ("simulate", "simulated"),
    "inputs": ("ingest", None),
    "evaluate": ("evaluate", "evaluation"),
    "train": ("train", "model"),
    "adapt": ("adapt", "adapted"),
    "predict": ("predict", "predictions"),
    "explain": ("explain", "explanation"),
    "compare": ("compare", "comparison"),
}
_JOB_OPTIONS = ("cohort", "seed")


class _InputsOptions(IngestOptions):
    """The options of the table [inputs]."""

    batches: Location | None = option("DIR", "a folder with a folder for each batch, which the files are relative to")


@dataclass(frozen=True)
class Step:
    """A call of the command `name`. `options` are those that the job gives it, with absolute paths."""

    name: str
    options: Mapping[str, Any]

    @property
    def function(self) -> Callable[..., Any]:
        return getattr(cupdask, self.name)

    @property
    def files(self) -> dict[str, list[str]]:
        """The files, folders, globs and models that it reads, by option."""
        names = _declared(self.name).names(Reads.FILE, Reads.TABLE, Reads.MODEL)
        files = {key: _each(value) for key, value in self.options.items() if key in names}
        trained = [name for name in _each(self.options.get("model", [])) if self.name == "evaluate" and "/" in name]
        return files | ({"trained": trained} if trained else {})

    @property
    def recorded_options(self) -> dict[str, Any]:
        """The options for a run's record, without the paths of lab reports, which often name patients."""
        return {key: "(not recorded)" if key == LAB_REPORT else value for key, value in self.options.items()}

    def checked(self, where: str = "the job") -> Options:
        """All its options, with their defaults. Only the job as a whole has a cluster."""
        if of_the_job := self.options.keys() & Computing.names():
            raise InputError(f"In {where}, {min(of_the_job)!r} is not an option. Give it to run or submit.")
        return _declared(self.name).checked(self.options, where)


def read_job(path: str, data: str | None, out: str, seed: int | None = None) -> list[Step]:
    """The job's steps. Inputs are relative to `data` or the file, and outputs to `out`."""
    tables, data = storage.read_toml(path, f"There is no file {path}."), data or path.rpartition("/")[0]
    if unknown := [key for key in tables if key not in (*_JOB_OPTIONS, *_TABLES)]:
        raise InputError(f"{path} has {unknown[0]!r}, but a job has only {', '.join((*_JOB_OPTIONS, *_TABLES))}.")
    cohort = _resolved(tables.get("cohort", "{out}/cohort.zarr"), data, out)
    steps: list[Step] = []
    for heading, (name, default_folder) in _TABLES.items():
        for table in _each(tables.get(heading, [])):
            if not isinstance(table, dict):
                raise InputError(f"In {path}, {heading} should be a table, written [{heading}].")
            options = _with_absolute_inputs(name, table, data, out)
            if default_folder:
                options["out"] = _resolved(options.get("out", default_folder), out, out)
            if name in ("evaluate", *MAKE_MODELS):
                options["seed"] = options.get("seed", tables.get("seed", 0)) if seed is None else seed
            if _reads_cohort(name, options, job_has_cohort=bool(tables.keys() & {"cohort", "inputs"})):
                options.setdefault("cohort", cohort)
            step = Step(name, _latest_model(name, steps) | options)
            checked = step.checked(f"[{heading}] of {path}")
            if isinstance(checked, TrainOptions | EvaluateOptions):
                _recipes(checked)  # which checks their names and settings
            steps.append(step)
    outs = [step.options["out"] for step in steps if "out" in step.options]
    if not steps or len(set(outs)) < len(outs):
        raise InputError(f"{path} needs at least one step, and steps of one kind each need their own out.")
    return steps


def default_out(job: str) -> str:
    """Where a job writes unless told otherwise."""
    return storage.absolute(f"results/{job.rpartition('/')[2].removesuffix('.toml')}")


def batch_steps(step: Step) -> list[Step]:
    """An ingest for each folder of `batches`, with the files relative to it; without `batches`, the step itself."""
    if "batches" not in step.options:
        return [step]
    steps, folder = [], step.options["batches"]
    fs, path = storage.filesystem(folder)
    for name in storage.children(folder):
        if not name.startswith(".") and fs.isdir(f"{path}/{name}"):
            files = {key: _resolved(step.options[key], f"{folder}/{name}", "") for key in step.files}
            options = {key: value for key, value in step.options.items() if key != "batches"}
            steps.append(Step(step.name, options | files | {"label": name}))
    if not steps and not is_cohort(step.options["cohort"]):
        raise InputError(f"There is no folder in {folder}. Put each batch's files into one of its own.")
    return steps


def require_job_admitted(cluster: object, steps: Iterable[Step]) -> None:
    """Refuse a job that would send data outside the cluster's TLS, as far as its cohorts yet show."""
    if Network.of(cluster).admits_xgboost:
        return
    for options in (step.checked() for step in steps):
        if isinstance(options, TrainOptions | EvaluateOptions):
            share = 1 if isinstance(options, TrainOptions) else least_share_trained_on(options.folds, options.hold_out)
            for name, recipe in _recipes(options).items():
                everyone = _training_set(options.cohort, options.part(TrainingInputs), name, recipe)
                require_model_admitted(cluster, name, recipe, everyone, share)


def _declared(name: str) -> type[Options]:
    return _InputsOptions if name == "ingest" else COMMANDS[name]


def _with_absolute_inputs(name: str, table: Mapping[str, Any], data: str, out: str) -> dict[str, Any]:
    """A table's options. The files of `batches` stay relative, since each batch has its own."""

    def model(written: Any) -> Any:
        return locate_model(written, _resolved(written, data, out)) if isinstance(written, str) else written

    options, declared = {key.replace("-", "_"): value for key, value in table.items()}, _declared(name)
    paths = [*declared.names(Reads.COHORT), *(["batches"] if "batches" in options else declared.file_options())]
    options |= {key: _resolved(options[key], data, out) for key in options.keys() & paths}
    options |= {key: model(options[key]) for key in options.keys() & declared.names(Reads.MODEL)}
    if name == "evaluate" and "model" in options:  # each is a recipe's name, or a trained model
        options["model"] = [
            model(one) if "/" in str(one) or str(one) in PACKAGED else one for one in _each(options["model"])
        ]
    return options


def _resolved(path: Any, base: str, out: str) -> Any:
    """One path or a list of them, made absolute. Anything else is left for the option's own check to refuse."""
    if isinstance(path, list):
        return [_resolved(one, base, out) for one in path]
    if not isinstance(path, str):
        return path
    if path.startswith("{out}"):
        return out + path.removeprefix("{out}")
    return storage.absolute(path if "://" in path or path.startswith(("/", "~")) else f"{base}/{path}")


def _reads_cohort(name: str, options: Mapping[str, Any], job_has_cohort: bool) -> bool:
    if name == "predict":
        return not options.keys() & Inputs.names()
    return job_has_cohort if name == "explain" else name != "simulate"


def _latest_model(name: str, earlier: list[Step]) -> dict[str, str]:
    """The options by which a step reads the model that the job made last, unless it names another."""
    made = [step.options["out"] for step in earlier if step.name in MAKE_MODELS]
    takes = _declared(name).names(Reads.MODEL)
    # Of a numbered model, `compare` takes the one before as its old one.
    return dict.fromkeys(takes if VERSION in made[-1] else takes[-1:], made[-1]) if made else {}


def _recipes(options: TrainOptions | EvaluateOptions) -> dict[str, Recipe]:
    """The models that a step trains."""
    names = [options.model] if isinstance(options.model, str) else [one for one in options.model if "/" not in one]
    return recipes(names, options.set)


def _training_set(url: str, learning: TrainingInputs, name: str, recipe: Recipe) -> TrainingSet | None:
    """None if there is as yet nothing to train on. The step itself gives the notes and errors, in its turn."""
    if is_cohort(url):
        with _without_notes(), suppress(InputError):
            cohort = open_cohort(url)
            return learning.training_set(name, recipe.suited_to(cohort), cohort, learning.resources(cohort))
    return None


@contextmanager
def _without_notes() -> Iterator[None]:
    logger = logging.getLogger("cupdask")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def _each(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
