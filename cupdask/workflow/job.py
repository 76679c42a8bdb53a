"""Job files: TOML that names inputs and steps. The whole file is checked before any step runs."""

import inspect
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

import cupdask
from cupdask import storage
from cupdask.errors import InputError, explain_invalid
from cupdask.models.catalogue import DEFAULT_MODEL, recipes
from cupdask.workflow.learning import Learning
from cupdask.workflow.options import Inputs


@dataclass(frozen=True)
class StepKind:
    """A table of a job file: the function that it calls, where it writes, and the options that it shares."""

    function: str
    default_out: str | None
    shared: type[BaseModel] = BaseModel


# In the order in which they run.
STEPS = {
    "simulate": StepKind("simulate", "simulated"),
    "inputs": StepKind("ingest", None, Inputs),
    "evaluate": StepKind("evaluate", "evaluation", Learning),
    "train": StepKind("train", "model", Learning),
    "predict": StepKind("predict", "predictions", Inputs),
}
_FILE_OPTIONS = {
    "samples",
    "mutations",
    "spectra",
    "expression",
    "reference",
    "normal_tissues",
    "gene_list",
    "label_map",
}
_JOB_OPTIONS = {"seed", "cohort"}


@dataclass(frozen=True)
class Step:
    """A call of one of the package's functions, with absolute paths."""

    name: str
    options: Mapping[str, Any]

    @property
    def function(self) -> Callable[..., Any]:
        return getattr(cupdask, self.name)

    @property
    def files(self) -> list[str]:
        """The files, folders and globs that it reads."""
        values = (value for key, value in self.options.items() if key in _FILE_OPTIONS)
        return [path for value in values for path in _each(value) if isinstance(path, str)]


def read_job(path: str, data: str | None, out: str, seed: int | None = None) -> list[Step]:
    """The job's steps. Inputs are relative to `data` or the file, and outputs to `out`."""
    tables = read_toml(path)
    if unknown := [key for key in tables if key not in (*STEPS, *_JOB_OPTIONS)]:
        raise InputError(f"{path} has {unknown[0]!r}, but a job has only {', '.join((*sorted(_JOB_OPTIONS), *STEPS))}.")
    places = _Places(data or path.rpartition("/")[0], out)
    cohort = places.input(tables.get("cohort", "{out}/cohort.zarr"))
    steps: list[Step] = []
    for name, kind in STEPS.items():
        for table in _each(tables.get(name, [])):
            if not isinstance(table, dict):
                raise InputError(f"In {path}, {name} should be a table, written [{name}].")
            options = {key.replace("-", "_"): value for key, value in table.items()}
            options |= {key: places.input(options[key]) for key in options.keys() & {*_FILE_OPTIONS, "cohort"}}
            if kind.default_out:
                options["out"] = places.output(options.get("out", kind.default_out))
            _fill_in(kind.function, options, cohort, tables.get("seed", 0), seed, steps, places)
            steps.append(_checked(Step(kind.function, options), kind, f"[{name}] of {path}"))
    outs = [step.options["out"] for step in steps if "out" in step.options]
    if not steps or len(set(outs)) < len(outs):
        raise InputError(f"{path} needs at least one step, and steps of one kind each need their own out.")
    return steps


def read_toml(path: str) -> dict[str, Any]:
    try:
        return tomllib.loads(storage.read_bytes(path).decode("utf-8-sig"))
    except (FileNotFoundError, IsADirectoryError):
        raise InputError(f"There is no file {path}.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from None


@dataclass(frozen=True)
class _Places:
    data: str
    out: str

    def input(self, value: Any) -> Any:
        return (
            [self._resolve(path, self.data) for path in value]
            if isinstance(value, list)
            else self._resolve(value, self.data)
        )

    def output(self, value: Any) -> Any:
        return self._resolve(value, self.out)

    def _resolve(self, path: Any, base: str) -> Any:
        if not isinstance(path, str):
            return path
        if path.startswith("{out}"):
            return self.out + path.removeprefix("{out}")
        return storage.absolute(path if "://" in path or path.startswith(("/", "~")) else f"{base}/{path}")


def _fill_in(
    name: str,
    options: dict[str, Any],
    cohort: str,
    job_seed: int,
    seed: int | None,
    earlier: list[Step],
    places: _Places,
) -> None:
    """Connect a step to the job's cohort, seed and latest model, unless it names its own."""
    if name in ("evaluate", "train"):
        options["seed"] = options.get("seed", job_seed) if seed is None else seed
    if name == "predict":
        trained = [step.options["out"] for step in earlier if step.name == "train"]
        if "model" in options:
            options["model"] = places.input(options["model"])
        elif trained:
            options["model"] = trained[-1]
    if name != "simulate" and not (name == "predict" and options.keys() & Inputs.model_fields.keys()):
        options.setdefault("cohort", cohort)


def _checked(step: Step, kind: StepKind, where: str) -> Step:
    fields: dict[str, Any] = {
        name: (parameter.annotation, ... if parameter.default is parameter.empty else parameter.default)
        for name, parameter in inspect.signature(step.function).parameters.items()
        if parameter.kind != parameter.VAR_KEYWORD and name not in ("cluster", "workers")
    }
    schema = create_model(step.name, __base__=kind.shared, __config__=ConfigDict(extra="forbid"), **fields)
    try:
        schema(**step.options)
    except ValidationError as error:
        raise explain_invalid(error, where) from None
    if kind.shared is Learning:
        recipes(_each(step.options.get("model", DEFAULT_MODEL)), step.options.get("set", {}))
    return step


def _each(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
