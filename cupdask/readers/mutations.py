"""Stream the somatic calls of a mutation file, and check them against a reference genome."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from cupdask.errors import InputError, some_of
from cupdask.readers import annovar, icgc, maf, workbook
from cupdask.readers.calls import CallChunk, RawCalls, base_codes, one_build, tidy_calls
from cupdask.readers.channels import UNKNOWN_BASE, sbs96_channels
from cupdask.readers.header import ColumnNames, score_by_names
from cupdask.readers.hints import Hints, is_anonymous
from cupdask.readers.reference import Reference, open_reference
from cupdask.readers.table import Table, open_table
from cupdask.readers.vcf import is_vcf, read_vcf

__all__ = ["CallChunk", "read_mutations"]

# A table is read by the entry that knows most of its columns.
_TABLES: tuple[tuple[ColumnNames, Callable[[Table, Hints], Iterator[RawCalls]]], ...] = (
    (maf.COLUMNS, maf.read_maf),
    (icgc.COLUMNS, icgc.read_icgc),
    (annovar.COLUMNS, annovar.read_annovar),
)
_SCORES = [score_by_names(columns) for columns, _ in _TABLES]

# On the wrong build three reference alleles in four differ; lifted calls differ in well under 1%.
_MOST_MISMATCHED_SHARE = 0.1
_FEWEST_MISMATCHES = 3


def read_mutations(path: str, reference: str | None = None, hints: Hints | None = None) -> Iterator[CallChunk]:
    """Stream normalised calls. A MAF with a header and no rows gives no chunk.

    `reference`, a FASTA or 2bit file, supplies the contexts that the file lacks.
    """
    hints = hints or Hints()
    genome = open_reference(reference) if reference else None
    check = _ReferenceCheck(genome, path) if genome else None
    genome_build = genome.build if genome else None
    names = hints.for_only(_samples(path, hints), path) if hints.only else {}
    build = None
    for raw in _raw_calls(path, hints):
        chunk = tidy_calls(raw, path)
        build = one_build([build, chunk.build], path)
        if build and hints.build and build != hints.build:
            raise InputError(f"{path} is on {build}, but --build says {hints.build}. Ingest such files separately.")
        calls = check.with_channels(chunk.calls) if check and len(chunk.calls) else chunk.calls
        samples = chunk.samples
        if len(samples) == 1 and (samples[0] in names or (is_anonymous(samples[0]) and samples[0] not in hints.listed)):
            samples = (hints.sample_of(path),)
            calls = calls.assign(sample=pd.Categorical.from_codes(np.zeros(len(calls), int), pd.Index(samples)))
        yield replace(chunk, calls=calls, samples=samples, build=build or hints.build or genome_build)
    if check:
        check.finish()


def _raw_calls(path: str, hints: Hints) -> Iterator[RawCalls]:
    if not path.lower().endswith(workbook.SUFFIXES) and is_vcf(path):
        yield from read_vcf(path, hints)
        return
    with open_table(path, lambda cells, below: max(score(cells, below) for score in _SCORES)) as table:
        if table.names[:5] == ("CHROM", "POS", "ID", "REF", "ALT") and "INFO" in table.names:
            raise InputError(f"{path} is a VCF without its first line. Pass the file as the caller wrote it.")
        ratings = [score(list(table.names), []) for score in _SCORES]
        yield from _TABLES[ratings.index(max(ratings))][1](table, hints)


def _samples(path: str, hints: Hints) -> set[str]:
    raws = _raw_calls(path, hints)
    return {name for raw in raws for name in raw.samples or raw.fields["sample"].unique().to_pylist()}


class _ReferenceCheck:
    """Fills in channels from a genome, and keeps count of the reference alleles that disagree with it."""

    def __init__(self, genome: Reference, path: str) -> None:
        self._genome = genome
        self._path = path
        self._n_checked = self._n_mismatched = 0
        self._chromosomes: set[str] = set()

    def with_channels(self, calls: pd.DataFrame) -> pd.DataFrame:
        ref, alt = base_codes(calls["ref"]), base_codes(calls["alt"])
        is_snv = (ref != UNKNOWN_BASE) & (alt != UNKNOWN_BASE)
        positions, codes = calls["position"].to_numpy(), calls["chromosome"].cat.codes.to_numpy()
        triplets = np.full((len(calls), 3), UNKNOWN_BASE, np.int8)
        for code, chromosome in enumerate(calls["chromosome"].cat.categories):
            self._chromosomes.add(chromosome)
            if chromosome not in self._genome.chromosomes:
                continue
            rows = np.flatnonzero(is_snv & (codes == code))
            triplets[rows] = self._genome.triplets(chromosome, positions[rows])
            # hg19 and GRCh37 differ in their mitochondrial sequence alone.
            if chromosome != "MT":
                self._n_checked += len(rows)
                self._n_mismatched += int(np.count_nonzero(triplets[rows, 1] != ref[rows]))
        if self._n_mismatched >= max(_FEWEST_MISMATCHES, _MOST_MISMATCHED_SHARE * self._n_checked):
            raise InputError(
                f"{self._path}: {self._n_mismatched:,} of {self._n_checked:,} reference alleles differ from "
                f"{self._genome.path}, so the two are probably on different genome builds. "
                "Pass the reference that the mutations were called on."
            )
        stated = calls["channel"].to_numpy()
        return calls.assign(channel=np.where(stated >= 0, stated, sbs96_channels(triplets, ref, alt)))

    def finish(self) -> None:
        if self._chromosomes and self._chromosomes.isdisjoint(self._genome.chromosomes):
            raise InputError(
                f"{self._path} has the chromosomes {some_of(sorted(self._chromosomes))}, but "
                f"{self._genome.path} has {some_of(self._genome.chromosomes.values())}. "
                "Pass the reference of the genome build that the mutations were called on."
            )
