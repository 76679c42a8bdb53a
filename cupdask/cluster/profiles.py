"""Cluster profiles: TOML files that say where workers come from. docs/clusters.md lists their keys."""

import os
import re
from importlib import import_module
from pathlib import PurePosixPath
from types import ModuleType
from typing import Annotated, Any, Literal, Self

from dask.utils import parse_bytes, parse_timedelta
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    ValidationError,
    model_validator,
)

from cupdask import storage
from cupdask.errors import InputError, explain_invalid

TIMEOUT_VARIABLE = "CUPDASK_TIMEOUT"


def _seconds(value: Any) -> float:
    try:
        seconds = parse_timedelta(value)
    except (ValueError, KeyError, IndexError, TypeError):
        seconds = 0
    if isinstance(value, bool) or not isinstance(seconds, int | float) or not 0 < seconds < float("inf"):
        raise ValueError("it should be a time such as '90s', '10m' or '2h'")
    return seconds


def _wall_seconds(value: Any) -> int:
    # Batch systems disagree on what "2:30" means, so all three fields are required.
    match = re.fullmatch(r"(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)", str(value))
    days, hours, minutes, seconds = map(int, match.groups("0")) if match else (0, 0, 0, 0)
    if not (total := ((days * 24 + hours) * 60 + minutes) * 60 + seconds):
        raise ValueError("it should be HH:MM:SS or D-HH:MM:SS")
    return total


def _bytes(value: Any) -> int:
    try:
        size = parse_bytes(value)
    except (ValueError, AttributeError, OverflowError):
        size = 0
    if size < 10**8:
        raise ValueError("it should be a size of 100MB or more, such as '4GB'")
    return size


def _written_as(pattern: str, example: str) -> BeforeValidator:
    def check(value: Any) -> str:
        if not re.fullmatch(pattern, str(value), re.ASCII):
            raise ValueError(f"it should be {example}")
        return str(value)

    return BeforeValidator(check)


Seconds = Annotated[float, BeforeValidator(_seconds)]
WallTime = Annotated[int, BeforeValidator(_wall_seconds)]
Bytes = Annotated[int, BeforeValidator(_bytes)]
Count = Annotated[int, Field(ge=1, le=10_000, strict=True)]
AbsolutePath = Annotated[str, Field(min_length=1), AfterValidator(storage.absolute)]
# No quoting is common to the batch systems' directives.
Word = Annotated[str, _written_as(r"\w[\w.,:@+=/-]*", "one word, without spaces, quotes, $ or %")]
Label = Annotated[str, _written_as(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", "lower-case letters, digits and hyphens")]
Cpu = Annotated[str, _written_as(r"(?=.*[1-9])(\d+m|\d+(\.\d{1,3})?)", "a Kubernetes quantity such as '1' or '500m'")]
Memory = Annotated[str, _written_as(r"(?=.*[1-9])\d+(\.\d+)?[MGT]i?", "a Kubernetes quantity such as '4Gi' or '500M'")]


class _Table(BaseModel):
    """A table of a profile. It cannot be changed, and refuses keys that it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class LocalProfile(_Table):
    """The settings of worker processes on this machine."""

    kind: Literal["local"] = "local"
    workers: Count | None = None
    timeout: Seconds | None = None
    tls: bool = True
    memory_limit: Bytes | None = None
    local_directory: AbsolutePath | None = None


class SchedulerProfile(_Table):
    """The settings for joining a cluster that is already running. `workers` is how many to wait for."""

    kind: Literal["scheduler"] = "scheduler"
    address: str
    workers: Count = 1
    timeout: Seconds | None = None
    tls_ca_file: AbsolutePath | None = None
    tls_cert: AbsolutePath | None = None
    tls_key: AbsolutePath | None = None
    interface: Word | None = None
    allow_unencrypted_xgboost: StrictBool | None = None


class BatchDriver(_Table):
    """The batch job in which `submit` runs the driver. It inherits the workers' other arguments."""

    cores: Count = 1
    memory: Bytes = 4 * 2**30
    walltime: WallTime = 24 * 3600
    queue: Word | None = None
    resource_spec: Word | None = None

    @model_validator(mode="before")
    @classmethod
    def _has_no_key_of_the_workers(cls, table: Any) -> Any:
        """In TOML, a key that is added at the end of the file falls into the last table."""
        for key in table if isinstance(table, dict) else ():
            if key in BatchProfile.model_fields and key not in cls.model_fields:
                raise ValueError(f"{key} belongs above the line [driver]")
        return table


class BatchProfile(_Table):
    """The settings of workers that run as jobs of a batch system, such as Slurm.

    Keys that are not declared here go to dask-jobqueue as they are.
    """

    model_config = ConfigDict(frozen=True, extra="allow")

    kind: Literal["slurm", "pbs", "sge", "lsf", "htcondor"]
    workers: Count = 1
    max_workers: Count | None = None
    timeout: Seconds | None = None
    cores: Count = 1
    memory: Bytes
    walltime: WallTime = 3600
    queue: Word | None = None
    account: Word | None = None
    project: Word | None = None
    job_name: Word = "cupdask-worker"
    interface: Word | None = None
    python: str | None = None
    tls: bool = True
    allow_unencrypted_xgboost: StrictBool | None = None
    shared_temp_directory: AbsolutePath = Field("~/.cupdask", validate_default=True)
    log_directory: AbsolutePath = Field("cupdask-logs", validate_default=True)
    local_directory: AbsolutePath | None = None
    job_script_prologue: list[str] = []
    job_extra_directives: list[str] | dict[str, str] = []
    worker_extra_args: list[str] = []
    scheduler_options: dict[str, Any] = {}
    driver: BatchDriver = BatchDriver()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.max_workers and self.max_workers < self.workers:
            raise ValueError(f"max_workers should be at least the {self.workers} workers asked for")
        for key in ("processes", "n_workers", "security", "protocol", "nanny", "name", "scheduler", "worker_command"):
            if key in (self.model_extra or {}):
                raise ValueError(f"{key} is cupdask's to set. Use workers, cores and tls")
        if "partition" in (self.model_extra or {}):
            raise ValueError("a partition is given as queue")
        if self.job_extra_directives and isinstance(self.job_extra_directives, dict) != (self.kind == "htcondor"):
            raise ValueError("job_extra_directives should be a table for htcondor, and otherwise a list")
        if "://" in self.log_directory + self.shared_temp_directory:
            raise ValueError("log_directory and shared_temp_directory should be folders, not URLs")
        # Slurm takes a backslash for an escape. Grid Engine expands a $ on entering the folder, but not on writing.
        if (character := {"slurm": "\\", "sge": "$"}.get(self.kind)) and character in self.log_directory:
            raise ValueError(
                f"{self.kind} cannot write logs to {self.log_directory}. Set a log_directory with no {character} in it"
            )
        return self

    @property
    def workers_per_job(self) -> int:
        """A job has a worker on each of its `cores`, unless fewer are wanted in all."""
        is_limited = "workers" in self.model_fields_set or self.max_workers
        return min(self.cores, self.max_workers or self.workers) if is_limited else self.cores


class Resources(_Table):
    """The processors and memory that a Pod asks for."""

    cpu: Cpu = "1"
    memory: Memory = "2Gi"


class Volume(_Table):
    """A Kubernetes volume: a name, and one source as Kubernetes spells it."""

    model_config = ConfigDict(frozen=True, extra="allow")

    name: Label

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if len(self.model_extra or {}) != 1:
            raise ValueError("it should have a name and one source, such as persistentVolumeClaim")
        return self


class Mount(_Table):
    """The place at which the Pods see a volume. The fields have Kubernetes' own names."""

    name: Label
    mountPath: Annotated[str, _written_as(r"(?s)/.+", "an absolute path")]
    subPath: str | None = None
    readOnly: bool = False


class KubernetesProfile(_Table):
    """The settings of a job that runs in Kubernetes Pods. `cpu` and `memory` are each worker's."""

    kind: Literal["kubernetes"]
    image: Word
    namespace: Label = "cupdask"
    context: str | None = None
    workers: Count = 1
    timeout: Seconds | None = None
    cpu: Cpu = "1"
    memory: Memory = "4Gi"
    driver: Resources = Resources()
    scheduler: Resources = Resources()
    tls: bool = True
    allow_unencrypted_xgboost: StrictBool | None = None
    volumes: list[Volume] = []
    volume_mounts: list[Mount] = []
    env: dict[Annotated[str, _written_as(r"[A-Za-z_]\w*", "a variable's name")], str] = {}
    secrets: list[Word] = []
    image_pull_secrets: list[Word] = []
    service_account: Word | None = None
    node_selector: dict[str, str] = {}
    tolerations: list[dict[str, Any]] = []
    user: Annotated[int, Field(ge=1)] = 10001

    @model_validator(mode="after")
    def _mounts_have_volumes(self) -> Self:
        names = [volume.name for volume in self.volumes]
        places = [PurePosixPath(mount.mountPath) for mount in self.volume_mounts]
        if orphans := [mount.name for mount in self.volume_mounts if mount.name not in names]:
            raise ValueError(f"the mount {orphans[0]!r} has no volume of that name. Add it to volumes")
        if len(set(names)) < len(names) or len(set(places)) < len(places):
            raise ValueError("each volume needs its own name, and each mount its own mountPath")
        return self


Profile = LocalProfile | SchedulerProfile | BatchProfile | KubernetesProfile
_KINDS: dict[str, type[Profile]] = {
    "local": LocalProfile,
    "scheduler": SchedulerProfile,
    **dict.fromkeys(("slurm", "pbs", "sge", "lsf", "htcondor"), BatchProfile),
    "kubernetes": KubernetesProfile,
}


def profile_for(cluster: object, n_workers: int | None = None) -> Profile:
    """The profile that the `--cluster` and `--workers` options amount to."""
    text = os.fspath(cluster) if isinstance(cluster, os.PathLike) else cluster
    if text == "local":
        return LocalProfile(workers=n_workers)
    if isinstance(text, str) and (text.endswith(".toml") or PurePosixPath(text).is_absolute()):
        return read_profile(storage.absolute(text), n_workers)
    if isinstance(text, str) and ":" in text:
        return SchedulerProfile(address=text, workers=n_workers or 1)
    raise InputError(f"--cluster {text} is not 'local', a PROFILE.toml or an address such as tcp://host:8786.")


def read_profile(path: str, n_workers: int | None = None) -> Profile:
    """Read and check a profile's TOML file. `n_workers`, if given, replaces its `workers`."""
    table = storage.read_toml(path, f"There is no cluster profile {path}. cupdask's deploy folder has examples.")
    table = {key.replace("-", "_"): value for key, value in table.items()}
    if str(table.get("kind")) not in _KINDS:
        raise InputError(f"In {path}, kind should be one of {', '.join(_KINDS)}.")
    try:
        return _KINDS[table["kind"]].model_validate(table | ({"workers": n_workers} if n_workers else {}))
    except ValidationError as error:
        raise explain_invalid(error, path) from None


def time_limit(profile: Profile | None, default: float = 600) -> float:
    """The seconds to wait without any worker: the profile's `timeout`, else CUPDASK_TIMEOUT, else `default`."""
    if profile and profile.timeout:
        return profile.timeout
    try:
        return _seconds(os.environ.get(TIMEOUT_VARIABLE) or default)
    except ValueError as error:
        raise InputError(f"{TIMEOUT_VARIABLE} is {os.environ[TIMEOUT_VARIABLE]!r}, but {error}.") from None


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module of an optional package, or say which of cupdask's extras installs it."""
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f"This cluster needs {module}, which is not installed. Run pip install 'cupdask[{extra}]'."
        ) from None
