"""The one rule for whether a tumour has an allele as a somatic mutation, whatever the file's format.

It reads these fields of `RawCalls`, of which a file may have any:

- `filter`: the filters of the record and of this tumour, with ; or , between.
- `allele_filter`: Mutect2's AS_FilterStatus.
- `status` and `validation`: the caller's or curator's verdict, in words.
- `reads`: how many of the tumour's reads show the allele.
- `genotype`: a `Genotype`.
- `in_normal` and `hot_spot`: "yes" if the normal's genotype has the allele, or if the file calls it a hot spot.
"""

import re
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from cupdask.readers.mutations import filters, population
from cupdask.readers.mutations.allele_filters import failed_alleles
from cupdask.readers.mutations.raw import Coded, RawCalls
from cupdask.readers.text.cells import name_key

_NOT_SOMATIC = ("loh", "wildtype", "posttranscriptionalmodification")
# Without a normal, DRAGEN guesses from databases, or from the allele fractions of neighbouring variants.
_GUESSED_GERMLINE = ("germlinedb", "germlineproxi")
_RETRACTED = ("redacted", "invalid", "wildtype")


class Genotype(StrEnum):
    """What a tumour's genotype says of an allele."""

    CARRIES = "carries"
    LACKS = "lacks"
    # Pindel writes 0/0 below a fifth of the reads, even where it calls the variant somatic in this tumour.
    REFERENCE = "reference"
    # It is missing, though other samples have one.
    UNCALLED = "uncalled"
    NOT_GIVEN = ""


def reasons_against(raw: RawCalls, waived: frozenset[str]) -> dict[str, NDArray[np.bool_]]:
    """For each reason why a row may hold no somatic mutation of its tumour, the rows that it applies to."""
    status = raw.coded("status").rewritten(name_key)
    is_somatic = status.each(lambda word: word == "somatic")
    in_normal = raw.coded("in_normal").each(bool)
    return {
        # The caller's verdict counts for more than the normal's genotype, which a few tumour reads can change.
        "germline or not somatic": _said_not_somatic(raw, status) | (in_normal & ~is_somatic),
        # In a MAF, the status None is that of a call which validation did not confirm.
        "retracted or not confirmed": status.each(lambda word: word == "none")
        | raw.coded("validation").each(lambda cell: name_key(cell) in _RETRACTED),
        "failed the caller's filter": raw.coded("filter").each(lambda cell: filters.fails(cell, waived))
        | failed_alleles(raw, waived),
        "the tumour lacks the allele": _lacking(raw, is_somatic),
        "common in the population": _common(raw, waived),
    }


def _said_not_somatic(raw: RawCalls, status: Coded) -> NDArray[np.bool_]:
    """A mere guess does not hold against a hot spot."""
    said = status.each(_is_not_somatic)
    if len(guessed := np.flatnonzero(status.each(_GUESSED_GERMLINE.__contains__))):
        said[guessed] = ~_are_hot_spots(raw, guessed)
    return said


def _is_not_somatic(word: str) -> bool:
    return word in _NOT_SOMATIC or ("germline" in word and "somatic" not in word)


def _lacking(raw: RawCalls, is_somatic: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """No reads outweigh any genotype: Mutect2 gives all of a patient's tumours every allele that one of them has."""
    reads, genotype = raw.coded("reads").each(read_count), raw.coded("genotype")
    lacks, reference, uncalled = (
        genotype.each(kind.__eq__) for kind in (Genotype.LACKS, Genotype.REFERENCE, Genotype.UNCALLED)
    )
    is_seen = reads > 0
    return (reads == 0) | lacks | (reference & ~(is_somatic & is_seen)) | (uncalled & ~is_seen)


def read_count(cell: str) -> int:
    """The number of reads that a cell gives, or -1 if it gives none."""
    if re.fullmatch(r"\d{1,3}([,.' \xa0\u202f]\d{3}){1,2}", cell):
        return int(re.sub(r"\D", "", cell))
    return int(count[1]) if (count := re.fullmatch(r"\+?(\d{1,9})([.,]0*)?", cell)) else -1


def _common(raw: RawCalls, waived: frozenset[str]) -> NDArray[np.bool_]:
    if filters.is_waived(filters.COMMON_VARIANT, waived):
        return np.zeros(len(raw.lines), bool)
    common = raw.coded("filter").each(lambda cell: filters.marks_common(cell, waived))
    may_be_hot_spot = common
    if raw.frequencies is not None:
        common = common | (raw.frequencies >= population.COMMON_FREQUENCIES).any(axis=1)
        may_be_hot_spot = common & (raw.frequencies[:, population.OVERALL] < population.POLYMORPHISM_FREQUENCY)
    if len(rows := np.flatnonzero(may_be_hot_spot)):
        common[rows] = ~_are_hot_spots(raw, rows)
    return common


def _are_hot_spots(raw: RawCalls, rows: NDArray[np.intp]) -> NDArray[np.bool_]:
    genes, changes, marks = (raw.cells(name).take(rows).to_pylist() for name in ("gene", "protein_change", "hot_spot"))
    return np.array(
        [
            name_key(mark) in ("y", "yes", "true") or population.is_hot_spot(gene, change)
            for gene, change, mark in zip(genes, changes, marks, strict=True)
        ]
    )
