"""How an option is declared, and the groups of options that several commands share. commands.py has the rest.

An option is one typed field of an `Options` class. Its checks, its help, and its form in Python, on the command line
and in a job file all come from that field. `--help` reads these classes, so slow modules load only to check a value.
"""

import inspect
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from pkgutil import resolve_name
from typing import Annotated, Any, ClassVar, Self, TypeVar, get_args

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
)

from cupdask.errors import explain_invalid
from cupdask.evidence.kinds import kinds_by_option

Group = TypeVar("Group", bound="Options")

_TYPED_FINDINGS = "--finding"  # the name of their table in messages


class Reads(Enum):
    """What the path in an option leads to. A job takes such paths relative to its data folder."""

    FILE = auto()
    TABLE = auto()  # a file or, from Python, a table in memory
    COHORT = auto()
    MODEL = auto()


def _as_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | os.PathLike) else value


def _split_at_semicolons(values: tuple[str, ...] | None) -> tuple[str, ...] | None:
    return tuple(name.strip() for value in values or () for name in value.split(";") if name.strip()) or None


def _then(function: str) -> AfterValidator:
    """Pass a value through "module:function", which is imported only then."""
    return AfterValidator(lambda value: resolve_name(function)(value))


def _unless_table(value: Any, as_location: ValidatorFunctionWrapHandler) -> str:
    from cupdask.readers.text.given import GivenTable

    return value if isinstance(value, GivenTable) else as_location(value)


def _with_tables_named(name: str, value: Any) -> Any:
    """Name each table in memory after the option that it was given to, for messages."""
    from cupdask.readers.text.given import GivenTable, is_table

    if isinstance(value, list | tuple):
        return [_with_tables_named(f"{name}[{place}]", one) for place, one in enumerate(value)]
    return GivenTable.of(f"the {name} table", value) if is_table(value) else value


_Path = Annotated[str, BeforeValidator(_as_text), Field(min_length=1)]
Location = Annotated[_Path, _then("cupdask.storage:absolute")]
ModelLocation = Annotated[_Path, _then("cupdask.models.store.folder:locate_model"), Reads.MODEL]
CohortLocation = Annotated[Location, Reads.COHORT]
File = Annotated[Location, Reads.FILE]
Files = Annotated[tuple[File, ...], BeforeValidator(_as_list)]
Source = Annotated[Location, WrapValidator(_unless_table), Reads.TABLE]
Sources = Annotated[tuple[Source, ...], BeforeValidator(_as_list)]
Names = Annotated[tuple[Annotated[str, BeforeValidator(_as_text)], ...], BeforeValidator(_as_list)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Build = Annotated[str, _then("cupdask.readers.genome.variants:known_build")]
Texts = Annotated[tuple[Text, ...], BeforeValidator(_as_list)]
# Only the class is kept, so the pathologist's own words reach no cohort and no result.
Histology = Annotated[Text, _then("cupdask.readers.clinical.histology:known_histology")]
Specimen = Annotated[Text, _then("cupdask.readers.clinical.sheet:known_specimen")]


def option(placeholder: str, help: str, default: Any = None, **limits: Any) -> Any:
    """Declare an option. A `default` of ... makes it required, and `limits` are pydantic's, such as `ge`.

    `placeholder` stands for its value in the help. On the command line, "PATH..." takes several words, and
    "[COLUMN]" one or none. Any other option with a tuple of values is repeated for each.
    """
    return Field(default, description=help, json_schema_extra={"placeholder": placeholder}, **limits)


def argument(placeholder: str, help: str, default: Any = ...) -> Any:
    """Declare an option that is given by position. It is required unless it has a `default`."""
    return Field(default, description=help, json_schema_extra={"placeholder": placeholder, "positional": True})


def flag(help: str) -> Any:
    """Declare an option that is off unless it is given."""
    return option("", help, False)


@dataclass(frozen=True)
class Option:
    """One option, described for whatever offers it: the command line, job files or a manual.

    `heading` names its group, and is "" for a command's own. `types` has all that its annotation is made of, such as
    `tuple`, `int` or a member of `Reads`. A required option's `default` is `...`.
    """

    name: str
    help: str
    heading: str
    types: tuple[Any, ...]
    default: Any
    placeholder: str
    positional: bool = False

    @property
    def help_with_default(self) -> str:
        """The help, with any default that is a name or a number in brackets."""
        default = self.default[0] if isinstance(self.default, tuple) and self.default else self.default
        return f"{self.help} ({default})" if type(default) in (str, int, float) else self.help


class Options(BaseModel):
    """Some options, with their checked values. A subclass with a `heading` is a group in the help."""

    # Options that are no fields are those of the kinds of evidence, which a program may add to.
    model_config = ConfigDict(frozen=True, extra="allow", coerce_numbers_to_str=True)
    __pydantic_extra__: dict[str, Sources] = Field(init=False)

    heading: ClassVar[str]

    @classmethod
    def described(cls) -> list[Option]:
        """All the options: the class's own, and then those of each base."""
        return list(_described_fields(cls))

    @classmethod
    def names(cls, *reads: Reads) -> list[str]:
        """The names of all options or, with `reads`, of those that lead to one of these."""
        return [one.name for one in cls.described() if not reads or any(kind in one.types for kind in reads)]

    @classmethod
    def file_options(cls) -> list[str]:
        """The names of the options that take files."""
        return cls.names(Reads.FILE, Reads.TABLE)

    @classmethod
    def checked(cls, given: Mapping[str, Any], where: str) -> Self:
        """The values that were `given`, with absolute paths. An error says that the mistake is in `where`."""
        try:
            return cls(**given)
        except ValidationError as error:
            raise explain_invalid(error, where) from None

    def part(self, group: type[Group]) -> Group:
        """The values of one group of these options alone."""
        names = group.names()
        return group.model_construct(**{name: value for name, value in self if name in names})

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_and_name_tables(cls, given: dict[str, Any]) -> dict[str, Any]:
        names, tables = cls.names(), cls.names(Reads.TABLE)
        if unknown := [name for name in given if name not in names]:
            raise ValueError(f"{unknown[0]!r} is not an option. Check its spelling")
        return {name: _with_tables_named(name, value) if name in tables else value for name, value in given.items()}


@cache
def _described_fields(options: type[Options]) -> tuple[Option, ...]:
    described: dict[str, Option] = {}
    for owner in options.__mro__:
        for name in filter(options.model_fields.__contains__, inspect.get_annotations(owner)):
            field = options.model_fields[name]
            assert isinstance(field.json_schema_extra, dict), f"{name} needs option(), argument() or flag()"
            form: dict[str, Any] = field.json_schema_extra
            types, default = (*_parts(field.annotation), *field.metadata), ... if field.is_required() else field.default
            described[name] = Option(
                name, field.description or "", vars(owner).get("heading", ""), types, default, **form
            )
    return tuple(described.values())


def _parts(annotation: Any) -> Iterator[Any]:
    yield getattr(annotation, "__origin__", annotation)
    for inner in get_args(annotation):
        yield from _parts(inner)


class Seeded(Options):
    """The seed."""

    heading = "computing"

    seed: int = option("N", "the seed of every random choice", 0)


class Computing(Options):
    """Where the work runs. From Python, `cluster` may also be a Dask client."""

    heading = "computing"

    cluster: Annotated[Any, BeforeValidator(_as_text)] = option(
        "WHERE", "where workers run: local, a Dask scheduler's address, or a cluster profile in TOML", "local"
    )
    workers: int | None = option("N", "worker processes (the profile's number, or one for each core)", ge=1, le=10_000)


class OnePatient(Options):
    """What a sample sheet and a table of findings would say of a single patient."""

    heading = "one patient, in place of a sheet"

    sample: Text | None = option("ID", "the sample's id; all the files are taken to be of this sample")
    finding: Texts = option("TEXT", "a line of a lab report, such as 'KRAS G12C'; may be repeated", ())
    biopsy_site: str | None = option("SITE", "where the biopsy was taken, such as liver")
    sex: str | None = option("SEX", "female or male")
    age: str | None = option("YEARS", "the patient's age")
    assay: str | None = option("NAME", "what was sequenced: exome, genome or a panel's name")
    histology: Histology | None = option("TEXT", "the histology, such as adenocarcinoma, or its ICD-O code")
    consider: Annotated[Texts | None, AfterValidator(_split_at_semicolons)] = option(
        "TYPE", "a cancer type, group or organ in the differential diagnosis; may be repeated"
    )
    specimen: Specimen | None = option("KIND", "tissue, or plasma for a liquid biopsy")

    @model_validator(mode="after")
    def _refuse_a_site_for_plasma(self) -> Self:
        if self.specimen == "plasma" and self.biopsy_site:
            raise ValueError("the specimen is plasma, which has no biopsy site. Leave out --biopsy-site")
        return self


class Inputs(OnePatient):
    """The files that describe some samples. docs/reference/inputs.md gives their formats.

    Beside these fields, each kind of evidence has an option, such as `mutations`, which `paths` reads.
    """

    heading = "inputs (a PATH is a file, a folder or a glob)"

    samples: Source | None = option("SHEET", "the sample sheet; without it, every sample in the files is read")
    study: File | None = option("DIR", "a cBioPortal study, in place of a sheet and files")
    lab_report: Files = option(
        "PATH...", "a laboratory's data file: Foundation Medicine, Tempus, Caris, TSO500, Oncomine, FHIR or ORANGE", ()
    )
    reference: File | None = option("FASTA", "a FASTA or 2bit genome, to count spectra and align indels")
    build: Build | None = option("NAME", "the genome build of files that state none, such as GRCh38")
    chain: File | None = option("CHAIN", "a UCSC chain file, to convert between two genome builds")
    gene_table: Source | None = option("HGNC", "HGNC's table, to read old gene symbols and Ensembl or Entrez ids")
    id_map: Source | None = option("TABLE", "a table that gives each probe or transcript its gene")
    label_column: Text | None = option("NAME", "the sheet's column of cancer types (cancer_type)")
    tumour_column: Text | None = option("NAME|N", "the tumour's genotype column, where a file does not say")
    waive_filter: Names | None = option(
        "NAME...", "keep mutations that failed these filters; 'unfiltered' accepts a file that is refused as unfiltered"
    )
    quantity: Text | None = option("COLUMN", "the column to read from a single-sample expression file, such as TPM")

    @classmethod
    def described(cls) -> list[Option]:
        evidence = [
            Option(name, kind.help or kind.words, Inputs.heading, tuple(_parts(Sources)), (), "PATH...")
            for name, kind in kinds_by_option().items()
        ]
        fields = super().described()
        place = [one.name for one in fields].index("reference")
        return [*fields[:place], *evidence, *fields[place:]]

    def paths(self, option: str) -> tuple[str, ...]:
        """The files, folders, globs and tables that were given for one kind of evidence."""
        import pandas as pd

        from cupdask.readers.text.given import GivenTable

        given = self.__pydantic_extra__.get(option, ())
        if option == "findings" and self.finding:
            return (*given, GivenTable.of(_TYPED_FINDINGS, pd.DataFrame({"finding": self.finding})))
        return given

    def without_tables(self) -> "Inputs":
        """The same settings, but none of the options that may hold a table. That is light enough for any worker."""
        tables = self.names(Reads.TABLE)
        return Inputs.model_construct(**{name: value for name, value in self if name not in tables})

    @property
    def any_given(self) -> bool:
        return any(value not in (None, ()) for _, value in self)


class Learning(Seeded):
    """How `train` and `evaluate` learn from a cohort."""

    heading = "learning"

    gene_list: Source | None = option("FILE", "the genes to learn from; without it, the most informative are chosen")
    profiles: Source | None = option("TABLE", "reference expression profiles, with a column for each cancer type")
    expression_studies: Files = option(
        "FOLDER...", "other studies' expression and sample sheets, to learn how real biopsies vary", ()
    )
    normal_tissues: Source | None = option("TABLE", "expression of normal tissues that the cohort lacks")
    gene_table: Source | None = option("HGNC", "HGNC's table, so that the model knows other gene names")
    chain: File | None = option("CHAIN", "a UCSC chain file, so that the model also reads the other genome build")
    coding_regions: Sources = option(
        "PATH...", "genes' exons on each build (GTF, BED or table), to find the genes in segments and in plain VCFs", ()
    )
    panels: Sources = option("PATH...", "the genes of panels, in the cohort or not, so that the model knows them", ())
    types: Source | None = option("TABLE", "the cancer types' names, OncoTree codes and groups")
    oncotree: Source | None = option("TABLE", "OncoTree's codes and parents, so that subtypes are known")
    source_column: Text | None = option("NAME", "the sheet's column of studies or centres, to correct for")
    label_map: Source | None = option("FILE", "a table of old and new labels, to rename, merge or drop types")
    min_class_size: int = option("N", "pool types with fewer than N patients into 'other'", 10, ge=2)
    reserve: float = option("SHARE", "the share of patients to hold out of training, for compare", 0, ge=0, le=0.5)
    set: dict[str, Any] = option("KEY=VALUE", "a model's setting; may be repeated", {})
