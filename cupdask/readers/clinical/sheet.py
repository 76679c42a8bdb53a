"""Read a sample sheet into the standard columns, with one spelling for each value, followed by its other columns."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from cupdask.errors import InputError, counted, some_of
from cupdask.numerics.arrays import BoolArray
from cupdask.readers.clinical.histology import histology_of
from cupdask.readers.text.cells import is_missing, label_key, name_key, rewritten
from cupdask.readers.text.header import first_position, match_columns, score_by_names
from cupdask.readers.text.table import open_table

_COLUMNS = {
    "sample": ("sample", "sample_id", "tumor_sample_barcode", "tumour_sample_barcode", "sample_name"),
    "patient": ("patient", "patient_id", "case_id"),
    "cancer_type": ("cancer_type", "tumour_type", "tumor_type"),
    "sample_type": ("sample_type",),
    "biopsy_site": ("biopsy_site",),
    "sex": ("sex", "gender"),
    "age": ("age", "age_years", "age_at_diagnosis", "age_at_seq_report"),
    "assay": ("assay", "gene_panel", "panel", "seq_assay_id"),
    "purity": ("purity", "tumour_purity", "tumor_purity"),
    "dna_sample": ("dna_sample",),
    "rna_sample": ("rna_sample",),
}
SHEET_COLUMNS = tuple(_COLUMNS)
# A sheet has these only if they were given. Studies use the names for other things too, so no cell is an error.
_OPTIONAL_COLUMNS = {
    "histology": ("histology", "histologic_type", "histological_type", "morphology", "icd_o_3_histology"),
    "consider": ("consider", "differential", "differential_diagnosis"),
    "specimen": ("specimen", "specimen_type"),
}
MAX_SAMPLES = 5_000_000
MAX_SHEET_COLUMNS = 5_000
MAX_CLASSES = 2_000

# Rewrites a cell, or refuses it with a ValueError that ends a sentence about that cell.
Rule = Callable[[str], str]

_MAX_AGE = 130

# Studies describe samples in free text. The first pattern wins: a recurrent metastasis is a metastasis.
_SAMPLE_TYPES = {
    "normal": r"\bnormal\b",
    "metastasis": r"\bmetasta|\bmets?\b",
    "recurrence": r"\brecurren|\brelapse",
    "primary": r"\bprimary",
}
# The last three are GENIE's.
_UNSTATED_SAMPLE_TYPES = {"tumor", "tumour", "unspecified", "notapplicableorheme", "notcollected"}
_NEGATION = r"\b(no|non|not|without|unknown|or)\b|\?"
_SEXES = {"female": "female f woman", "male": "male m man", "": "u other unspecified undetermined notcollected"}
_ASSAYS = {
    "exome": "exome wes wxs wholeexome wholeexomesequencing",
    "genome": "genome wgs wholegenome wholegenomesequencing",
}
_SPECIMENS = {
    "plasma": "plasma blood bloodplasma peripheralblood wholeblood serum ctdna cfdna plasmactdna plasmacfdna liquid "
    "liquidbiopsy cellfreedna circulatingtumordna circulatingtumourdna",
    "tissue": "tissue tumor tumour tumortissue tumourtissue solidtissue ffpe ffpetissue ffpeblock frozen freshfrozen "
    "frozentissue biopsy tissuebiopsy corebiopsy needlebiopsy resection excision surgical cytology fna cellblock",
}


def read_sheet(path: str, label_column: str | None = None) -> pd.DataFrame:
    """Read a sample sheet into strings, "" for unknown: SHEET_COLUMNS, then the sheet's other columns."""
    return tidy_sheet(read_cells(path), path, label_column)


def sex_of(text: str) -> str | None:
    """`female` or `male`, "" for any other known answer, or None if the text is not understood."""
    return _look_up(text, _SEXES)


def is_panel(assays: pd.Series | pd.Index) -> BoolArray:
    """Which of these assays' names are those of gene panels."""
    return ~np.asarray(assays.isin(["", "exome", "genome"]))


def holds_sheet(path: str) -> bool:
    """Whether a table has only a column of samples, or one with some known fact. Its cells may yet be refused."""
    with open_table(path, score_by_names(_COLUMNS)) as table:
        known = _sheet_columns(table.names, path) | match_columns(table.names, _OPTIONAL_COLUMNS, path)
        return len(table.names) == 1 or len(known) > 1


def describes_patients(path: str) -> bool:
    """Whether a table has a column for a fact such as sex or histology, with or without one of samples."""
    with open_table(path, score_by_names(_COLUMNS)) as table:
        known = match_columns(table.names, _COLUMNS | _OPTIONAL_COLUMNS, path)
        return not known.keys().isdisjoint(("sex", "age", "biopsy_site", "histology"))


def other_columns(sheet: pd.DataFrame) -> list[str]:
    """The columns of a tidy sheet that are neither standard nor the synonym from which an optional one was read."""
    names = [name for name in sheet.columns if name not in (*_COLUMNS, *_OPTIONAL_COLUMNS)]
    for field, spellings in _OPTIONAL_COLUMNS.items():
        at = first_position(names, map(name_key, spellings))
        if at is not None and field in sheet and (field == "specimen" or sheet[field].equals(sheet[names[at]])):
            del names[at]
    return names


def specimen_of(text: str) -> str | None:
    """`tissue` or `plasma`, if the text or all those of its words that name a specimen say so."""
    found = {_look_up(word, _SPECIMENS) for word in re.findall(r"\w+", text)} - {None}
    is_plain = len(found) == 1 and not re.search(_NEGATION, text.lower())
    return _look_up(text, _SPECIMENS) or (found.pop() if is_plain else None)


def known_specimen(text: str) -> str:
    """`tissue` or `plasma`, for an option's text. If it is neither, the ValueError lists what is understood."""
    if specimen := specimen_of(text):
        return specimen
    raise ValueError("that is not understood. Give tissue (or FFPE, biopsy, resection) or plasma (or blood, ctDNA)")


def unread_cell_notes(sheet: pd.DataFrame) -> list[str]:
    """A note that counts the histologies and specimens that are not understood, if there are any.

    It quotes none, since free text may name a patient.
    """
    readers: dict[str, Callable[[str], str | None]] = {
        "histology": histology_of,
        "specimen": specimen_of,
    }
    counts = []
    for column in filter(sheet.__contains__, readers):
        if count := sum(n for cell, n in Counter(sheet[column].tolist()).items() if cell and not readers[column](cell)):
            counts.append(f"the {column} of {counted(count, 'sample')}")
    return [f"Not understood, so not used: {' and '.join(counts)}."] if counts else []


def read_given_columns(path: str) -> pd.DataFrame:
    """Read a sheet of corrections, with only the columns that it has. One of patients needs no `sample`."""
    cells = read_cells(path, lambda names, source: match_columns(names, _COLUMNS, source))
    given = match_columns(list(cells), _COLUMNS, path)
    if "sample" not in given and "patient" in given:
        patients = cells.iloc[:, given["patient"]]
        return pd.DataFrame({"patient": patients[patients != ""].unique()}, dtype=str)
    return tidy_sheet(cells, path).drop(columns=[name for name in SHEET_COLUMNS if name not in given])


def read_cells(path: str, check_header: Callable[[Sequence[str], str], object] | None = None) -> pd.DataFrame:
    """Read a sheet's cells as they are, indexed by line."""
    with open_table(path, score_by_names(_COLUMNS)) as table:
        names = table.names
        (check_header or _sheet_columns)(names, path)
        if len(names) > MAX_SHEET_COLUMNS:
            raise InputError(f"{path} has more than {MAX_SHEET_COLUMNS:,} columns. Is it a sample sheet?")
        parts = []
        for rows in table.columns(range(len(names)), fewest_cells=1):
            columns = {at: pd.array(column, str) for at, column in enumerate(rows.columns)}
            parts.append(pd.DataFrame(columns, index=pd.Index(rows.lines, name="line")))
            if sum(map(len, parts)) > MAX_SAMPLES:
                raise InputError(f"{path} has more than {MAX_SAMPLES:,} rows. Ingest it in parts.")
    if not parts:
        raise InputError(f"{path} has a header but no samples. Add a row for each sample.")
    return pd.concat(parts).set_axis(list(names), axis="columns")


def tidy_sheet(
    frame: pd.DataFrame, source: str, label_column: str | None = None, notes: list[str] | None = None
) -> pd.DataFrame:
    """Normalise a frame of strings as `read_sheet` does. Messages call it `source`.

    An odd cell is an error. Given `notes`, as for a study that others wrote, it becomes unknown and is noted there.
    """
    names = [str(name).strip() for name in frame.columns]
    if label_column:
        names = _with_label(names, label_column, source)
    positions = _sheet_columns(names, source)
    columns = [_stripped(column) for _, column in frame.items()]
    blank = pd.Series("", index=frame.index, dtype=str)
    sheet = {field: columns[positions[field]] if field in positions else blank for field in SHEET_COLUMNS}
    for at, name in enumerate(names):
        if not name or at in positions.values():
            continue
        if name not in sheet:
            sheet[name] = _apply(str, columns[at])[0]
        elif not any(name_key(name) in map(name_key, spellings) for spellings in _OPTIONAL_COLUMNS.values()):
            raise InputError(f"{source} has a repeated column, {name!r}. Remove or rename one.")
    _name_optional_columns(sheet)

    _check_ids(sheet["sample"], source)
    for field, rule in _value_rules(sheet["purity"]).items():
        cells = sheet[field]
        sheet[field], faults = _apply(rule, cells)
        if not faults:
            continue
        if notes is None:
            cell, fault = next(iter(faults.items()))
            raise InputError(f"{_place(cells == cell, source)}: {field} {some_of([cell])} {fault}.")
        samples = some_of(sheet["sample"][cells.isin(faults)])
        notes.append(f"Not understood, so unknown: the {field} of {samples}, given as {some_of(faults)}.")
    for field in ("cancer_type", "biopsy_site", "assay"):
        sheet[field] = _merge_spellings(sheet[field])
    if sheet["cancer_type"].nunique() > MAX_CLASSES:
        raise InputError(f"{source} has more than {MAX_CLASSES:,} cancer types. Check which column is the label.")
    return pd.DataFrame({name: column.array for name, column in sheet.items()}, dtype=str)


def _stripped(column: pd.Series) -> pd.Series:
    """As text without spaces around. A large sheet that has none is not held twice."""
    stripped = (text := column.fillna("").astype(str)).str.strip()
    return text if stripped.equals(text) else stripped


def _name_optional_columns(sheet: dict[str, pd.Series]) -> None:
    """Give each optional column its standard name. A synonym stays as well, so that `evaluate --by` finds it."""
    for field, spellings in _OPTIONAL_COLUMNS.items():
        names = list(sheet)
        if field not in sheet and (at := first_position(names, map(name_key, spellings))) is not None:
            sheet[field] = sheet.pop(names[at]) if names[at].casefold() == field else sheet[names[at]]
    if "specimen" in sheet:
        sheet["specimen"], _ = _apply(
            lambda cell: "plasma" if specimen_of(cell) == "plasma" else cell, sheet["specimen"]
        )


def _with_label(names: Sequence[str], label: str, source: str) -> list[str]:
    """Call the chosen column cancer_type. One that had the name is kept under another."""
    chosen = match_columns(names, {"label": (label,)}, source).get("label")
    if chosen is None:
        raise InputError(f"--label-column is {label!r}, but {source} has the columns {some_of(names, 12)}.")
    renamed = [f"original_{name}" if name_key(name) == "cancertype" else name for name in names]
    renamed[chosen] = "cancer_type"
    return renamed


def _sheet_columns(names: Sequence[str], source: str) -> dict[str, int]:
    positions = match_columns(names, _COLUMNS, source)
    # cBioPortal's table of patients has no other id.
    if "sample" not in positions and "PATIENT_ID" in names:
        positions["sample"] = names.index("PATIENT_ID")
    if "sample" not in positions:
        raise InputError(
            f"{source} has no 'sample' column; its columns are {some_of(names, 6)}. "
            "Give that name to the column of sample ids."
        )
    return positions


def _place(chosen: pd.Series, source: str) -> str:
    """Say where the first true row of `chosen` is."""
    if chosen.index.name == "line":
        return f"{source}, line {chosen.idxmax()}"
    return source if len(chosen) == 1 else f"{source}, row {chosen.argmax() + 1}"


def _check_ids(samples: pd.Series, source: str) -> None:
    if (samples == "").any():
        raise InputError(f"{_place(samples == '', source)}: the sample is empty. Fill it in or remove the row.")
    repeated = samples.duplicated()
    if repeated.any():
        raise InputError(
            f"{_place(repeated, source)}: repeated sample {some_of(samples[repeated].unique())}. "
            "Keep one row for each sample."
        )


def _stated(cell: str) -> str:
    return "" if is_missing(cell) else " ".join(cell.split())


def _apply(rule: Rule, column: pd.Series) -> tuple[pd.Series, dict[str, str]]:
    """Rewrite each known cell by `rule`. Those that it refuses become unknown, and are given with the reasons."""
    values, faults = {}, {}
    for cell in column.unique():
        try:
            values[cell] = rule(stated) if (stated := _stated(cell)) else ""
        except ValueError as error:
            values[cell], faults[cell] = "", str(error)
    is_unchanged = all(cell == value for cell, value in values.items())
    return column if is_unchanged else rewritten(column, values.__getitem__), faults


def _merge_spellings(labels: pd.Series) -> pd.Series:
    """Give each class its commonest spelling, whatever the order of the rows."""
    counts = labels.value_counts(sort=False).to_dict() if len(labels) > 1 else {}
    if len(counts) < 2:
        return labels
    spellings: dict[str, str] = {}
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        spellings.setdefault(label_key(label), label)
    return rewritten(labels, lambda label: spellings[label_key(label)])


def _value_rules(purities: pd.Series) -> dict[str, Rule]:
    """The rule for each column. That for purity depends on the scale of the sheet's `purities`."""
    return {
        "cancer_type": str,
        "sample_type": _sample_type,
        "biopsy_site": str,
        "sex": _sex,
        "age": _age,
        "assay": _assay,
        "purity": _purity_rule(purities),
    }


def _look_up(cell: str, words: Mapping[str, str]) -> str | None:
    return next((value for value, spellings in words.items() if name_key(cell) in spellings.split()), None)


def _sample_type(cell: str) -> str:
    if name_key(cell) in _UNSTATED_SAMPLE_TYPES:
        return ""
    text = cell.lower().replace("_", " ")
    kinds = [kind for kind, pattern in _SAMPLE_TYPES.items() if re.search(pattern, text)]
    if not kinds or re.search(_NEGATION, text) or (len(kinds) > 1 and {"normal", "primary"} & set(kinds)):
        raise ValueError("is not one of primary, metastasis, recurrence, normal. Use one, or leave it empty")
    return kinds[0]


def _sex(cell: str) -> str:
    sex = sex_of(cell)
    if sex is None:
        raise ValueError("is not female or male. Use one of those, or leave it empty")
    return sex


def _assay(cell: str) -> str:
    return _look_up(cell, _ASSAYS) or cell


def _number(cell: str) -> float | None:
    plain = re.fullmatch(r"\+?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", cell)
    return float(cell.replace(",", ".")) if plain else None


def _age(cell: str) -> str:
    # De-identified tables cap ages: ">89", "90+".
    years = _number(re.sub(r"^[<>]=?\s*|\s*(\+|y|yrs?|years?)$", "", cell.lower()))
    if years is None or years > _MAX_AGE:
        raise ValueError(f"is not a number of years from 0 to {_MAX_AGE}. Correct it, or leave it empty")
    return f"{years:.10g}"


def _purity_rule(column: pd.Series) -> Rule:
    """A column's bare numbers are on the scale that most of them show, so that one outlier cannot rescale the rest."""
    codes, cells = column.array.factorize()
    numbers = np.array([_number(cell) or 0 for cell in cells], float)[codes]
    n_percentages, n_fractions = ((numbers >= 2) & (numbers <= 100)).sum(), ((numbers > 0) & (numbers < 1)).sum()
    in_percent = n_percentages >= max(n_fractions, 1)

    def rule(cell: str) -> str:
        value = _number(cell.removesuffix("%").strip())
        if value is None or value > 100 or (1 < value < 2 and not cell.endswith("%")):
            raise ValueError("is not a fraction from 0 to 1 or a percentage. Correct it, or leave it empty")
        if cell.endswith("%"):
            return f"{value / 100:.10g}"
        if 0 < value < 1 if in_percent else value > 1:
            found = "a fraction among percentages" if in_percent else "a percentage among fractions"
            raise ValueError(f"is {found}. Use one scale for the column")
        return f"{value / 100 if in_percent else value:.10g}"

    return rule
