"""Find the small variants in the CombinedVariantOutput of Illumina's TruSight Oncology 500.

The assay has no normal, so most of them are inherited. The file does not say which, but the sample's TMB trace does.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from io import StringIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cupdask.errors import InputError, some_of
from cupdask.readers.genome.variants import canonical_chromosome
from cupdask.readers.hints import Hints
from cupdask.readers.mutations.filters import UNFILTERED, is_waived
from cupdask.readers.mutations.maf import call_columns
from cupdask.readers.mutations.raw import RawCalls, short_protein_change
from cupdask.readers.mutations.somatic import NOT_IN_TRACE, read_count
from cupdask.readers.text.cells import is_missing
from cupdask.readers.text.files import hiding_path, open_text
from cupdask.readers.text.header import match_columns, score_by_names
from cupdask.readers.text.table import MAX_LINE_CHARACTERS, Table, open_table
from cupdask.readers.tso500 import detail, dna_sample, failed_checks, require_last_chromosomes, trace_file

COLUMNS = {
    "chromosome": ("Chromosome",),
    "position": ("Genomic Position",),
    "ref": ("Reference Call",),
    "alt": ("Alternative Call",),
    "gene": ("Gene",),
    "consequence": ("Consequence(s)",),
    "protein_change": ("P-Dot Notation",),
}
_MARKS = ("Germline_DB", "Germline_Proxi")
_TRUE = pa.array(["true", "1"])
_TRACE_COLUMNS = {
    "chromosome": ("Chromosome",),
    "position": ("Position",),
    "ref": ("RefCall", "RefAllele"),
    "alt": ("AltCall", "AltAllele"),
    "Germline_DB": ("GermlineFilterDatabase", "databaseFilter"),
    "Germline_Proxi": ("GermlineFilterProxi", "proxiFilter"),
}
# The two files list the same variants in the same order. If one ends with more than so many that the other lacks, the
# other is cut.
_LONGEST_UNSHARED_END = 10
_SECTION = re.compile(r'^[ "]*\[Small Variants\].*\n', re.M | re.I)
_NEXT_SECTION = re.compile(r'\n[ "]*\[')
_NO_VARIANT = re.compile(r'\n[ "]*NA[\t,;" ]*$', re.M)
_short_change = lru_cache(maxsize=1 << 15)(short_protein_change)  # patients share most of their inherited variants


def read_tso500(path: str, hints: Hints) -> Iterator[RawCalls]:
    """The rows of the section [Small Variants], which has the single cell NA if there are none."""
    with open_text(path) as file:
        text = file.read(MAX_LINE_CHARACTERS + 1)
    section = _SECTION.search(text)
    if not section or len(text) > MAX_LINE_CHARACTERS:
        raise InputError(
            f"{path} needs a section [Small Variants], and at most {MAX_LINE_CHARACTERS:,} characters. "
            "Pass the CombinedVariantOutput as the TruSight Oncology software wrote it."
        )
    details = text[: section.end()]
    sample, trace = dna_sample(details), trace_file(path, details)
    if is_missing(sample) and detail(details, "DNA Sample ID") is not None:
        raise InputError(f"{path} has no DNA sample, and so says nothing of mutations. Leave the file out.")
    if failed_checks(path, details).dna:
        raise InputError(f"{path} is of DNA that failed quality control, by its MetricsOutput. Leave the file out.")
    lines = _NEXT_SECTION.split(text[section.end() - 1 :])[0]
    if "\n" not in lines.strip('\n\t,;" '):
        raise InputError(f"{path} is truncated: [Small Variants] has no row, not even NA. Copy it again.")
    table = Table(path, StringIO(_NO_VARIANT.sub("\n", lines)[1:]), score_by_names(COLUMNS), details.count("\n"))
    raws = list(call_columns(table, COLUMNS, hints, hints.sample_of(path, sample)))
    require_last_chromosomes([one for raw in raws for one in raw.cells("chromosome").to_pylist()], path)
    for raw in raws:
        fields = dict(raw.fields)
        if len(raw.lines) and trace:
            fields["status"] = _statuses(raw, trace, path)
        elif len(raw.lines) and not is_waived(UNFILTERED, hints.waived_filters):
            raise InputError(
                f"{path} lists inherited variants without marking them. Put the sample's TMB trace, which does, into "
                f"the same folder: {sample}_TMB_Trace.tsv or {sample}.tmb.trace.tsv. Or give the file to --lab-report, "
                f"which uses its hot spots. If you have taken them out yourself, pass --waive-filter {UNFILTERED}."
            )
        if "protein_change" in fields:
            changes = raw.coded("protein_change").rewritten(_short_change)
            fields["protein_change"] = pc.take(changes.values, changes.codes)
        yield replace(raw, fields=fields)


def _statuses(raw: RawCalls, trace: str, path: str) -> pa.Array:
    """What the trace says of each row: why it may be inherited, or nothing."""
    with hiding_path(trace, f"the TMB trace beside {path}"), open_table(trace, score_by_names(_TRACE_COLUMNS)) as table:
        places = match_columns(table.names, _TRACE_COLUMNS, trace)
        if missing := [names[0] for field, names in _TRACE_COLUMNS.items() if field not in places]:
            raise InputError(f"{trace} has no column {some_of(missing)}. Give it as the software wrote it.")
        blocks = [rows.columns for rows in table.columns(list(places.values()), max(places.values()) + 1)]
    cells = {
        field: pa.chunked_array([block[at] for block in blocks], pa.string()).combine_chunks()
        for at, field in enumerate(places)
    }
    traced, variants = _variants(cells), _variants(raw.fields)
    is_traced, is_reported = np.asarray(pc.is_in(variants, traced)), np.asarray(pc.is_in(traced, variants))
    if 2 * is_traced.sum() < min(len(traced), len(variants)) or not len(traced) or _ends_unshared(is_traced):
        raise InputError(
            f"the TMB trace beside {path} has too few of the variants. Check that both are whole, and of one analysis."
        )
    if _ends_unshared(is_reported):
        raise InputError(f"{path} is truncated: it lacks the last variants of its TMB trace. Copy it again.")
    marked = [pc.is_in(pc.ascii_lower(cells[mark]), _TRUE) for mark in _MARKS]
    statuses = pc.case_when(pc.make_struct(*marked), *_MARKS).fill_null("")
    return statuses.take(pc.index_in(variants, traced)).fill_null(NOT_IN_TRACE)


def _ends_unshared(is_shared: np.ndarray) -> bool:
    return len(is_shared) > _LONGEST_UNSHARED_END and not is_shared[-_LONGEST_UNSHARED_END - 1 :].any()


def _variants(cells: Mapping[str, pa.Array]) -> pa.Array:
    """Each row's variant in one spelling, since either file may have passed through a spreadsheet."""
    chromosomes, positions = cells["chromosome"].dictionary_encode(), cells["position"]
    names = pa.array(map(canonical_chromosome, chromosomes.dictionary.to_pylist()), pa.string())
    if pc.ascii_is_decimal(positions).false_count:
        positions = pa.array([str(read_count(position)) for position in positions.to_pylist()])
    alleles = (pc.ascii_upper(cells[name]) for name in ("ref", "alt"))
    return pc.binary_join_element_wise(names.take(chromosomes.indices), positions, *alleles, ":")
