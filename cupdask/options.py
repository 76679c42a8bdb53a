"""The options that steps share, checked in one way whether they come from Python, a job or the command line."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, wraps
from typing import Annotated, Any, ParamSpec, TypeVar, get_type_hints

import pandas as pd
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
    validate_call,
)

from cupdask import storage
from cupdask.cluster.executor import Executor, InProcess
from cupdask.errors import explain_invalid
from cupdask.evidence.kinds import kinds_by_option
from cupdask.models.packaged import locate_model
from cupdask.readers.genome.variants import known_build
from cupdask.readers.text.given import GivenTable, is_table

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_TYPED_FINDINGS = "--finding"  # the name of their table in messages


def _as_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | os.PathLike) else value


def _unless_table(value: Any, as_location: ValidatorFunctionWrapHandler) -> str:
    return value if isinstance(value, GivenTable) else as_location(value)


Location = Annotated[str, BeforeValidator(_as_text), Field(min_length=1), AfterValidator(storage.absolute)]
ModelLocation = Annotated[str, BeforeValidator(_as_text), Field(min_length=1), AfterValidator(locate_model)]
Locations = Annotated[tuple[Location, ...], BeforeValidator(_as_list)]
# A file or, from Python, a table in memory.
Source = Annotated[Location, WrapValidator(_unless_table)]
Sources = Annotated[tuple[Source, ...], BeforeValidator(_as_list)]
Names = Annotated[tuple[Annotated[str, BeforeValidator(_as_text)], ...], BeforeValidator(_as_list)]
Cluster = Annotated[Any, BeforeValidator(_as_text)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Build = Annotated[str, AfterValidator(known_build)]
WorkerCount = Annotated[int, Field(ge=1, le=10_000)] | None


@cache
def _table_options(owner: Any) -> list[str]:
    """The fields of a class, or the parameters of a function, that take tables in memory."""
    hints = get_type_hints(owner, include_extras=True)
    return [name for name, hint in hints.items() if hint in (Source, Source | None, Sources)]


def _with_named_tables(given: Mapping[str, Any], options: Collection[str]) -> dict[str, Any]:
    """Name each table in memory after the option that it was given to, for messages."""

    def named(name: str, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [named(f"{name}[{place}]", one) for place, one in enumerate(value)]
        return GivenTable.of(f"the {name} table", value) if is_table(value) else value

    return {name: named(name, value) if name in options else value for name, value in given.items()}


class Options(BaseModel):
    """A base for a command's options, which refuses unknown ones."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _name_tables(cls, given: dict[str, Any]) -> dict[str, Any]:
        return _with_named_tables(given, cls.table_options())

    @classmethod
    def table_options(cls) -> list[str]:
        """The options that take a table in memory in place of a file."""
        return _table_options(cls)

    @classmethod
    def file_options(cls) -> list[str]:
        """The fields that name files, which a job takes relative to its data folder."""
        hints = get_type_hints(cls, include_extras=True)
        return [
            name for name in cls.model_fields if hints[name] in (Location | None, Locations, Source | None, Sources)
        ]


class Inputs(Options):
    """The files that describe some samples. docs/reference/inputs.md gives their formats.

    Beside these fields, each kind of evidence has an option, such as `mutations`, which `paths` reads.
    """

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Sources] = Field(init=False)

    samples: Source | None = None
    reference: Location | None = None
    chain: Location | None = None
    gene_table: Source | None = None
    id_map: Source | None = None
    study: Location | None = None
    build: Build | None = None
    tumour_column: Text | None = None
    waive_filter: Names | None = None
    quantity: Text | None = None
    label_column: Text | None = None
    finding: Annotated[tuple[Text, ...], BeforeValidator(_as_list)] = ()
    sample: Text | None = None
    biopsy_site: str | None = None
    sex: str | None = None
    age: str | None = None
    assay: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _only_options(cls, given: dict[str, Any]) -> dict[str, Any]:
        if unknown := [name for name in given if name not in cls.names()]:
            raise ValueError(f"{unknown[0]!r} is not an option. Check its spelling")
        return given

    @classmethod
    def names(cls) -> set[str]:
        """The names of all options."""
        return {*cls.model_fields, *kinds_by_option()}

    @classmethod
    def file_options(cls) -> list[str]:
        return [*super().file_options(), *kinds_by_option()]

    @classmethod
    def table_options(cls) -> list[str]:
        return [*super().table_options(), *kinds_by_option()]

    def paths(self, option: str) -> tuple[str, ...]:
        """The files, folders, globs and tables that were given for one kind of evidence."""
        given = self.__pydantic_extra__.get(option, ())
        if option == "findings" and self.finding:
            return (*given, GivenTable.of(_TYPED_FINDINGS, pd.DataFrame({"finding": self.finding})))
        return given

    def without_tables(self) -> "Inputs":
        """The same settings, but none of the options that may hold a table. That is light enough for any worker."""
        tables = self.table_options()
        return Inputs.model_construct(**{name: value for name, value in self if name not in tables})

    @property
    def any_given(self) -> bool:
        return any(value not in (None, ()) for _, value in self)


def checked(step: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Validate a step's arguments by their annotations, make its paths absolute, and name its tables."""
    validated = validate_call(step)

    @wraps(step)
    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        named = _with_named_tables(kwargs, _table_options(step))
        try:
            with storage.explaining_failures():
                return validated(*args, **named)
        except ValidationError as error:
            raise explain_invalid(error, f"the options of {step.__name__}") from None

    return call


@contextmanager
def executor_for(small: bool, cluster: Any, workers: int | None) -> Iterator[Executor]:
    """Starting a cluster takes seconds, so a small job stays in this process unless one was asked for."""
    if small and cluster == "local" and workers is None:
        yield InProcess()
        return
    from cupdask.cluster.connect import connect

    with connect(cluster, workers) as connected:
        yield connected
