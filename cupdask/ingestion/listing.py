"""Who the samples are: a sheet, a study's clinical tables, or one patient's options."""

import re
from dataclasses import dataclass

import pandas as pd

from cupdask.cohort.assembly import file_ids
from cupdask.cohort.store import Cohort
from cupdask.errors import InputError, some_of
from cupdask.evidence.kinds import EXPRESSION, KINDS, MUTATIONS
from cupdask.ingestion.input_files import InputFiles
from cupdask.readers.clinical.panels import read_panels
from cupdask.readers.clinical.sheet import other_columns, read_sheet, tidy_sheet, unread_cell_notes
from cupdask.readers.matrices.array_layouts import read_cls
from cupdask.readers.matrices.gene_matrix import matrix_samples
from cupdask.readers.text.cells import name_key
from cupdask.readers.text.files import plain_file_name
from cupdask.sampling.tissues import KNOWN_SITES, site_name

_OF_ONE_PATIENT = {"sample", "biopsy_site", "sex", "age", "assay", "histology", "consider", "specimen"}
_OF_A_WHOLE_BATCH = {"assay", "specimen"}
_MOST_FILES_NAMED = 100
_MOST_COLUMNS_NAMED = 20
# Names that may mean the biopsy site, as `name_key` spells them.
_OF_A_SITE = re.compile(
    "(biopsy|specimen|sample|sampling|tissue|collection|metastatic|metastasis|met|tumou?r|body|anatomic(al)?)*"
    "(site|location)(of(biopsy|specimen|sample|metastasis))?"
)


@dataclass(frozen=True)
class Listing:
    """What is known of a batch's samples before their evidence is read.

    Without a `sheet`, the samples are those in the files. `panels` are the files that list the panels' genes,
    and `sequenced` the samples that a study says were searched for mutations. `notes` are for the report.
    """

    sheet: pd.DataFrame | None
    panels: tuple[str, ...]
    sequenced: frozenset[str] | None
    notes: tuple[str, ...]


def listed_samples(files: InputFiles, cohort: Cohort) -> Listing:
    """Read and check the sheet, before any worker starts."""
    inputs, study = files.inputs, files.study
    sheet, notes = _sheet(files)
    if sheet is not None:
        _check_ids(sheet, files, cohort)
        notes += unread_cell_notes(sheet)
        if files.to_predict and inputs.samples:
            _require_clear_site(sheet, inputs.samples)
            notes += _unused_column_notes(sheet)
    panels = inputs.paths("panels") or _study_panels(files, sheet)
    if study:
        evidence = [path for paths in files.sizes.values() for path in paths]
        read = {*evidence, *panels, *([inputs.samples] if inputs.samples else study.clinical)}
        if unread := study.passed_over(read):
            notes.append(f"Passed over in the study: {some_of(unread, _MOST_FILES_NAMED)}.")
    if files.by_products:
        notes.append(f"Passed over, as by-products: {some_of(map(plain_file_name, files.by_products))}.")
    return Listing(sheet, panels, study.sequenced() if study and not inputs.paths(MUTATIONS) else None, tuple(notes))


def _check_ids(sheet: pd.DataFrame, files: InputFiles, cohort: Cohort) -> None:
    source = sheet_source(files)
    cohort.require_new(sheet["sample"], source)
    for kind in files.kinds:
        ids = file_ids(sheet, kind)
        if not ids.equals(sheet["sample"]) and ids.duplicated().any():
            raise InputError(
                f"{source} gives the id {some_of(ids[ids.duplicated()].unique())} to more than one sample. "
                "Correct dna_sample or rna_sample."
            )


def _require_clear_site(sheet: pd.DataFrame, source: str) -> None:
    """A column such as `site` may hold the biopsy's site or the primary's. Either guess could make a wrong call."""
    if (sheet["biopsy_site"] != "").any():
        return
    for name in other_columns(sheet):
        if _OF_A_SITE.fullmatch(name_key(name)):
            counts = sheet[name][sheet[name] != ""].value_counts()
            n_sites = sum(count for cell, count in counts.items() if site_name(str(cell)) in KNOWN_SITES)
            if 2 * n_sites >= counts.sum() > 0:
                raise InputError(
                    f"{source} has body sites in the column {name!r}, and none in 'biopsy_site'. If they are where "
                    "the samples were taken, call the column 'biopsy_site'. If not, remove it or give it another "
                    "name, such as 'primary_site'."
                )


def _unused_column_notes(sheet: pd.DataFrame) -> list[str]:
    used = {name_key(f"{kind.name}_assessed") for kind in KINDS.values() if kind.events}
    unused = [name for name in other_columns(sheet) if name_key(name) not in used]
    return [f"Columns of the sheet that are not used: {some_of(unused, _MOST_COLUMNS_NAMED)}."] if unused else []


def _study_panels(files: InputFiles, sheet: pd.DataFrame | None) -> tuple[str, ...]:
    """The study's own files of panels, if any sample is on one of those."""
    if not files.study or sheet is None:
        return ()
    paths, assays = files.study.tables["panels"], set(map(name_key, sheet["assay"].unique()))
    return () if assays.isdisjoint(map(name_key, read_panels(paths))) else tuple(paths)


def found_samples(files: InputFiles, ids: list[str], cohort: Cohort) -> pd.DataFrame:
    """The sheet of the samples that the files named, where none was given."""
    patient = _one_patient(files)
    if len(ids) > 1 and (personal := sorted(patient.keys() - _OF_A_WHOLE_BATCH)):
        raise InputError(
            f"--{personal[0].replace('_', '-')} describes one patient, but the files hold {some_of(ids)}. "
            "Give --sample ID, or a sheet with such columns."
        )
    sheet = tidy_sheet(pd.DataFrame({"sample": ids, **patient}, dtype=str), "the options" if patient else "the files")
    cohort.require_new(sheet["sample"], "the files")
    return sheet


def sheet_source(files: InputFiles) -> str:
    """What messages call the place where the samples are listed."""
    inputs = files.inputs
    return inputs.samples or inputs.study or ("the options" if inputs.sample else "the files")


def _one_patient(files: InputFiles) -> dict[str, str]:
    given = files.inputs.model_dump(include=_OF_ONE_PATIENT, exclude_none=True)
    return {name: ";".join(value) if name == "consider" else value for name, value in given.items()}


def _sheet(files: InputFiles) -> tuple[pd.DataFrame | None, list[str]]:
    inputs = files.inputs
    has_sheet = bool(inputs.samples or inputs.study)
    if inputs.label_column and not has_sheet:
        raise InputError("--label-column names a column of a sheet. Give the sheet with --samples.")
    if patient := _one_patient(files):
        if has_sheet:
            raise InputError(
                f"--{next(iter(patient)).replace('_', '-')} describes one patient in place of a sheet. "
                "Give either such options, or a sheet with such columns."
            )
        return tidy_sheet(pd.DataFrame([patient]), "the options") if inputs.sample else None, []
    if inputs.samples and plain_file_name(inputs.samples).lower().endswith(".cls"):
        return _labelled_columns(inputs.samples, list(files.sizes.get(EXPRESSION, ()))), []
    if inputs.samples:
        return read_sheet(inputs.samples, inputs.label_column), []
    return files.study.sheet(inputs.label_column) if files.study else (None, [])


def _labelled_columns(path: str, matrices: list[str]) -> pd.DataFrame:
    labels, samples = read_cls(path), matrix_samples(matrices[0]) if len(matrices) == 1 else ()
    if len(labels) != len(samples):
        raise InputError(f"{path} labels the {len(labels):,} columns of one matrix. Give that matrix to --expression.")
    return tidy_sheet(pd.DataFrame({"sample": samples, "cancer_type": labels}), path)
