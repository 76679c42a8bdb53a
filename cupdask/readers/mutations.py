"""Stream the somatic calls of a mutation file, and check them against a reference genome."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from cupdask.errors import InputError, some_of
from cupdask.readers.calls import CallChunk, RawCalls, base_codes, one_build, tidy_calls
from cupdask.readers.channels import UNKNOWN_BASE, sbs96_channels
from cupdask.readers.hints import Hints
from cupdask.readers.maf import read_maf
from cupdask.readers.reference import Reference, open_reference

__all__ = ["CallChunk", "read_mutations"]

# A file is read by the first entry whose text is in its name.
_FORMATS: dict[str, Callable[[str], Iterator[RawCalls]]] = {"": read_maf}

# On the wrong build three reference alleles in four differ; lifted calls differ in well under 1%.
_MOST_MISMATCHED_SHARE = 0.1
_FEWEST_MISMATCHES = 3


def read_mutations(path: str, reference: str | None = None, hints: Hints | None = None) -> Iterator[CallChunk]:
    """Stream normalised calls. A file with a header and no rows gives no chunk.

    `reference`, a FASTA or 2bit file, supplies the contexts that the file lacks.
    """
    hints = hints or Hints()
    name = path.rpartition("/")[2].lower()
    read = next(reader for mark, reader in _FORMATS.items() if mark in name)
    check = _ReferenceCheck(open_reference(reference), path) if reference else None
    build = None
    for raw in read(path):
        chunk = tidy_calls(raw, path)
        build = one_build([build, chunk.build], path)
        if build and hints.build and build != hints.build:
            raise InputError(f"{path} is on {build}, but --build says {hints.build}. Ingest such files separately.")
        yield replace(
            chunk, build=build or hints.build, calls=check.with_channels(chunk.calls) if check else chunk.calls
        )
    if check:
        check.finish()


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
