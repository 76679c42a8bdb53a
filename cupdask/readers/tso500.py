"""The files of Illumina's TruSight Oncology 500, as both its readers need them: of lab reports, and of mutations.

The report is the CombinedVariantOutput. Beside it may lie the sample's TMB trace, which marks inherited variants, and
the run's MetricsOutput, which has the quality control. Here `head` is the start of the report's text.
"""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from cupdask.errors import InputError
from cupdask.readers.genome.variants import canonical_chromosome
from cupdask.readers.text.cells import is_missing, name_key, number
from cupdask.readers.text.files import hiding_path, locate, open_text, reading
from cupdask.readers.text.given import GivenTable
from cupdask.readers.text.table import MAX_LINE_CHARACTERS

Rows = list[list[str]]

_TRACE_ENDINGS = ("_TMB_Trace.tsv", ".tmb.trace.tsv", "_tmb_trace.tsv")
_METRICS = "MetricsOutput.tsv"
_PLAIN_ID = re.compile(r"[^./\0][^/\0]{0,200}")  # which cannot lead out of the folder
_AFTER_FIRST_CELL = re.compile(r'\n[ "]*(?i:gene|pair id|metric \(uom\))[ "]*([\t;,])')
# Variants are listed by chromosome. These last ones have about a sixth of the panel's genes, so a whole list of more
# than so many variants all but surely has one on them.
_LAST_CHROMOSOMES, _MOST_WITHOUT_THEM = frozenset(("19", "20", "21", "22", "X")), 60


@dataclass(frozen=True)
class FailedChecks:
    """The parts of one sample's quality control that failed. `dna` is contamination, or too poor a library to call."""

    dna: bool = False
    msi: bool = False
    copy_number: bool = False
    dna_fusions: bool = False
    rna: bool = False
    analysis_steps: bool = False


def is_tso500(head: str) -> bool:
    """Whether a file is a CombinedVariantOutput."""
    return re.search(r'^[ "]*\[(Analysis Details|Small Variants)\]', head, re.M | re.I) is not None


def detail(head: str, *keys: str) -> str | None:
    """The value of the first of the `keys`, such as "Pair ID", that the report has."""
    found = (re.search(rf'^[ "]*{key}[ "]*[\t,;][ "]*([^\t,;"\n]*)', head, re.M | re.I) for key in keys)
    return next((match[1].strip() for match in found if match), None)


def dna_sample(head: str) -> str:
    """The id of the report's DNA, which is NA after a test of RNA alone."""
    return detail(head, "DNA Sample ID", "Sample ID", "Pair ID") or ""


def bracketed_sections(text: str) -> list[tuple[str, Rows]]:
    """Each section's name, as `name_key` spells it, and its rows of at least two cells. It may raise `csv.Error`.

    A spreadsheet may have saved them with commas or semicolons between the cells.
    """
    separator = max("\t;,", key=_AFTER_FIRST_CELL.findall(text).count)
    sections: list[tuple[str, Rows]] = []
    for cells in csv.reader(text.split("\n"), delimiter=separator):
        if cells and cells[0].lstrip().startswith("["):
            sections.append((name_key(cells[0]), []))
        elif sections and any(map(str.strip, cells)):
            sections[-1][1].append(cells if cells[1:] else [*cells, ""])
    return sections


def require_last_chromosomes(chromosomes: Collection[str], path: str) -> None:
    """Refuse a long list of small variants that stops early. `chromosomes` has each variant's."""
    names = map(canonical_chromosome, set(chromosomes))
    if len(chromosomes) > _MOST_WITHOUT_THEM and _LAST_CHROMOSOMES.isdisjoint(names):
        raise InputError(
            f"{path} is truncated: its small variants stop before chromosome 19. "
            "Ask the laboratory for the file again, as its software wrote it."
        )


def trace_file(path: str, head: str) -> str | None:
    """The sample's TMB trace, which Illumina's software puts beside the report, or into a folder named as the DNA."""
    sample = dna_sample(head)
    if is_missing(sample) or not _PLAIN_ID.fullmatch(sample):
        return None
    names = (f"{folder}{sample}{ending}" for folder in ("", f"{sample}/") for ending in _TRACE_ENDINGS)
    return next(_files_beside(path, names), None)


def metrics_files(path: str, head: str) -> list[str]:
    """The MetricsOutput files that may have the sample.

    Illumina's software puts the run's above a folder for each sample, and laboratories copy it beside the report.
    """
    ids = [name for name in _sample_ids(head) if _PLAIN_ID.fullmatch(name)]
    found = list(_files_beside(path, [*(f"{name}_{_METRICS}" for name in ids), _METRICS]))
    folder = path.rpartition("/")[0]
    return found + list(_files_beside(folder, [_METRICS])) if folder.rpartition("/")[2] in ids else found


def failed_checks(path: str, head: str) -> FailedChecks:
    """What failed, by the guidelines in the sample's MetricsOutput. Without that file, nothing is known to have."""
    ids, failed = _sample_ids(head), set[str]()
    for metrics in metrics_files(path, head):
        with hiding_path(metrics, f"the MetricsOutput beside {path}"):
            failed.update(name for name, rows in _metrics(metrics) if _has_failed(name, rows, ids))
    of_dna = " ".join(name for name in failed if name.startswith("dna"))
    return FailedChecks(
        dna="dnalibraryqcmetrics" in failed or "smallvariant" in of_dna,
        msi="msi" in of_dna,
        copy_number="cnv" in of_dna,
        dna_fusions="fusion" in of_dna,
        rna="rnalibraryqcmetrics" in failed,
        analysis_steps="analysisstatus" in failed,
    )


def _sample_ids(head: str) -> list[str]:
    """The metrics have a column for each pair or, in older versions, for each library."""
    ids = (detail(head, key) or "" for key in ("Pair ID", "DNA Sample ID", "RNA Sample ID", "Sample ID"))
    return list(dict.fromkeys(name for name in ids if not is_missing(name)))


def _files_beside(path: str, names: Iterable[str]) -> Iterator[str]:
    """Those of the `names` that are in the folder of `path`, plain or compressed."""
    if isinstance(path, GivenTable):
        return
    filesystem, inner_path = locate(path)
    # Listing the folder would take too long for each of a thousand reports in it.
    for place in (f"{inner_path.rpartition('/')[0]}/{name}{packed}" for name in names for packed in ("", ".gz")):
        with reading(path):
            is_there = filesystem.isfile(place)
        if is_there:
            yield filesystem.unstrip_protocol(place) if "://" in path else place


def _metrics(path: str) -> list[tuple[str, Rows]]:
    """The sections of a MetricsOutput that judge samples. In a whole file, others come after them."""
    with open_text(path) as file:
        text = file.read(MAX_LINE_CHARACTERS)
    try:
        sections = bracketed_sections(text)
    except csv.Error:
        sections = []
    libraries = [(name, rows) for name, rows in sections if "libraryqcmetrics" in name]
    has_guidelines = (
        rows and list(map(name_key, rows[0][1:3])) == ["lslguideline", "uslguideline"] for _, rows in libraries
    )
    if not libraries or sections[-1] == libraries[-1] or not all(has_guidelines):
        raise InputError(
            f"{path} is truncated, or of a version that cupdask does not know. "
            "Ask the laboratory for it again, or check the quality control yourself and remove that file."
        )
    return libraries + [(name, rows) for name, rows in sections if name == "analysisstatus" and rows]


def _has_failed(section: str, rows: Rows, ids: Collection[str]) -> bool:
    """Whether a column of one of the `ids` is outside a section's guidelines. NA is neither a value nor a limit."""
    header, *metrics = ([cell.strip() for cell in row] + [""] * (len(rows[0]) - len(row)) for row in rows)
    for column in (at for at, name in enumerate(header) if name in ids):
        if section == "analysisstatus":
            outside = [name_key(row[0]) == "completedallsteps" and row[column].lower() == "false" for row in metrics]
        else:
            values = [(*map(number, row[1:3]), number(row[column])) for row in metrics if not is_missing(row[column])]
            outside = [value < lowest or value > highest for lowest, highest, value in values]
        # A rearranged genome also has a high contamination score. Where a p-value is given, it tells the two apart.
        if any(outside) and (all(outside) or section != "dnalibraryqcmetrics"):
            return True
    return False
