"""Which alleles failed in Mutect2's AS_FilterStatus, also after their record was split.

The field has a list of filters for each alternate allele, with | between the lists. Programs that split a record do not
know that. They copy the whole field to each allele, or cut it at its commas, or drop it.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from cupdask.readers.mutations.filters import fails
from cupdask.readers.mutations.raw import RawCalls

KEY = "AS_FilterStatus"

_BETWEEN_ALLELES = re.compile(r"\||_?%7C_?")  # Funcotator escapes the bar
_COMMA = re.compile(r"_?%2C_?")
_MINOR_ALLELE = "minor_allele"
_RECORD_SPAN = 100  # the alleles of one record start within so many bases, once they are trimmed


def own_filters(whole: str, sample: Mapping[str, str], n_alternates: int, number: int) -> str:
    """The filters of a record's allele `number`, counted from 1. `sample` has the tumour's fields."""
    parts = whole.split("|")
    if n_alternates > 1:
        return parts[number - 1] if len(parts) == n_alternates else whole
    # Mutect2 gives a tumour every allele, as in 0/1/2. So 0/0/1 is what a split left of the second of two.
    genotype = re.split("[/|]", sample.get("GT", ""))
    if len(genotype) < 3 or genotype.count("1") != 1 or genotype[0] != "0":
        return whole
    place = genotype.index("1") - 1
    if len(parts) == len(genotype) - 1 or (whole and place == 0):
        return parts[place]
    # The allele's own part is lost. Mutect2 fails a record with two well-supported alleles, so a passing one has one.
    return "" if whole == "SITE" or _has_most_reads(sample) else _MINOR_ALLELE


def _has_most_reads(sample: Mapping[str, str]) -> bool:
    """Whether the allele has at least half of the reads that are not the reference's. DP still counts all alleles."""
    counts = [*sample.get("AD", "").split(","), sample.get("DP", "")]
    if len(counts) != 3 or not all(map(str.isdecimal, counts)):
        return True
    n_reference, n_own, depth = map(int, counts)
    return 2 * n_own >= depth - n_reference


def failed_alleles(raw: RawCalls, waived: frozenset[str]) -> NDArray[np.bool_]:
    """The rows whose allele failed. Where neighbouring rows each have a record's whole field, they take it in turn."""
    cells = raw.coded("allele_filter")
    failed = cells.each(lambda cell: fails_every_allele(cell, waived))
    rows = np.flatnonzero(cells.each(lambda cell: len(_parts(cell)) > 1) & ~failed)
    if not len(rows):
        return failed
    columns = (raw.cells(name).take(rows).to_pylist() for name in ("allele_filter", "sample", "chromosome"))
    positions = dict(zip(rows.tolist(), raw.cells("position").take(rows).to_pylist(), strict=True))
    for (cell, *_), alike in groupby(zip(rows.tolist(), *columns, strict=True), key=lambda row: row[1:]):
        waiting, parts = [row for row, *_ in alike], _parts(cell)
        while len(record := waiting[: len(parts)]) == len(parts):
            if is_whole := _lie_together([positions[row] for row in record]):
                failed[record] = [fails(part, waived) for part in parts]
            del waiting[: len(parts) if is_whole else 1]
    return failed


def fails_every_allele(cell: str, waived: frozenset[str]) -> bool:
    """Whether all the alleles that a field speaks of have failed."""
    return all(fails(part, waived) for part in _parts(cell))


def _parts(cell: str) -> list[str]:
    return _BETWEEN_ALLELES.split(_COMMA.sub(",", cell).replace("_%20_", ""))


def _lie_together(positions: Sequence[str]) -> bool:
    numbers = [int(position) for position in positions if position.isdecimal()]
    return len(numbers) == len(positions) and max(numbers) - min(numbers) <= _RECORD_SPAN
