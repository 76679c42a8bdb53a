"""Stream the somatic calls of a mutation file. A new format of table is listed in `_TABLES`."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from cupdask.errors import InputError
from cupdask.evidence.ledger import COLUMNS
from cupdask.readers.genome.reference import ReferenceCheck, left_aligned, open_reference
from cupdask.readers.hints import Hints, is_anonymous
from cupdask.readers.mutations import annovar, maf, tso500
from cupdask.readers.mutations.filters import UNFILTERED, require_somatic_calls
from cupdask.readers.mutations.maf import without_hidden_failures
from cupdask.readers.mutations.normalising import CallChunk, one_build, tidy_calls
from cupdask.readers.mutations.raw import RawCalls
from cupdask.readers.mutations.vcf import STRUCTURAL, is_structural_vcf, is_vcf, read_vcf
from cupdask.readers.text import workbook
from cupdask.readers.text.cells import name_key
from cupdask.readers.text.files import open_text, tso500_companion
from cupdask.readers.text.header import ColumnNames
from cupdask.readers.text.table import Table, open_table
from cupdask.readers.tso500 import is_tso500

# A table is read by the entry that knows most of its columns.
_TABLES: tuple[tuple[ColumnNames, Callable[[Table, Hints], Iterator[RawCalls]]], ...] = (
    (maf.COLUMNS, maf.read_maf),
    (maf.ICGC_COLUMNS, maf.read_icgc),
    (annovar.COLUMNS, annovar.read_annovar),
    (maf.XENA_COLUMNS, maf.read_xena),
    (maf.SIGPROFILER_COLUMNS, maf.read_sigprofiler),
)
_KEYS = [{name_key(name) for names in columns.values() for name in names} for columns, _ in _TABLES]
_HEAD_CHARACTERS = 1 << 12
_MOST_COMMENT_CHARACTERS = 1 << 22


def read_mutations(path: str, reference: str | None = None, hints: Hints | None = None) -> Iterator[CallChunk]:
    """The somatic calls of a file, normalised, in chunks. A table without rows gives none unless its sample is known.

    `reference`, a FASTA or 2bit file, supplies the contexts that the file lacks, and left-aligns its indels.
    """
    hints = hints or Hints()
    genome = open_reference(reference) if reference else None
    check = ReferenceCheck(genome, path) if genome else None
    genome_build = genome.build if genome else None
    names = hints.for_only(_samples(path, hints), path) if hints.only else {}
    build, is_structural = None, None
    for raw in _raw_calls(path, hints):
        chunk = tidy_calls(raw, path, hints.waived_filters)
        if is_structural is None:
            is_structural = chunk.n_rows > 0 and not len(chunk.calls) and holds_structural_variants(path)
        if is_structural and chunk.ledger is not None:
            entries = chunk.ledger.assign(reason=STRUCTURAL, text="")
            entries = entries.groupby(COLUMNS[:-1], as_index=False)[["count"]].sum()
            chunk = replace(chunk, ledger=entries)
        build = one_build([build, chunk.build], path)
        if build and hints.build and build != hints.build:
            raise InputError(f"{path} is on {build}, but --build says {hints.build}. Give such files separately.")
        samples = chunk.samples
        if genome and check and len(chunk.calls):
            chunk = replace(chunk, calls=left_aligned(check.with_channels(chunk.calls), genome))
        if len(samples) == 1 and (samples[0] in names or (is_anonymous(samples[0]) and samples[0] not in hints.listed)):
            chunk = chunk.of_sample(hints.sample_of(path))
        yield replace(chunk, build=build or hints.build or genome_build)
    if check:
        check.finish()


def holds_mutations(path: str) -> bool:
    """Whether a file is laid out as mutations are, though it may yet be refused, as for being unfiltered."""
    if is_vcf(path, "" if path.lower().endswith(workbook.SUFFIXES) else _head(path)):
        return True
    return next(_raw_calls(path, Hints(waived_filters=frozenset([UNFILTERED]))), None) is not None


def holds_structural_variants(path: str) -> bool:
    """Whether a file is a VCF with nothing but copy number or structural variants."""
    with suppress(InputError):  # it is no text
        return is_vcf(path, _head(path)) and is_structural_vcf(path)
    return False


def _raw_calls(path: str, hints: Hints) -> Iterator[RawCalls]:
    head = "" if path.lower().endswith(workbook.SUFFIXES) else _head(path)
    if is_vcf(path, head):
        return read_vcf(path, hints)
    if companion := tso500_companion(path):
        raise InputError(f"{path} is only a {companion}. Give the CombinedVariantOutput, and keep this file beside it.")
    return tso500.read_tso500(path, hints) if is_tso500(head) else _table_calls(path, head, hints)


def _head(path: str) -> str:
    """The start of a file, with the comments into which Funcotator copies the header of its VCF."""
    with open_text(path) as text:
        head = text.read(_HEAD_CHARACTERS).lstrip()
        return head + text.read(_MOST_COMMENT_CHARACTERS) if "\n## " in head and not is_vcf(path, head) else head


def _table_calls(path: str, head: str, hints: Hints) -> Iterator[RawCalls]:
    has_normal = re.search(r"^## ?normal_sample=", head, re.M) is not None
    require_somatic_calls(head, path, has_normal, hints.waived_filters)
    with open_table(path, lambda cells, _: max(_ratings(cells))) as table:
        if table.names[:5] == ("CHROM", "POS", "ID", "REF", "ALT") and "INFO" in table.names:
            raise InputError(f"{path} is a VCF without its first line. Pass the file as the caller wrote it.")
        ratings = _ratings(table.names)
        _, read = _TABLES[ratings.index(max(ratings))]
        yield from without_hidden_failures(read(table, hints), head, path, hints.waived_filters)


def _ratings(names: Sequence[str]) -> list[int]:
    """How many of a row's cells each entry of `_TABLES` knows as a column."""
    keys = set(map(name_key, names))
    return [len(keys & format_keys) for format_keys in _KEYS]


def _samples(path: str, hints: Hints) -> set[str]:
    raws = _raw_calls(path, hints)
    return {name for raw in raws for name in raw.samples or raw.fields["sample"].unique().to_pylist()}
