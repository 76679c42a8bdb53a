"""One spelling for an insertion or deletion in a repeat, which callers place at either end: the leftmost."""

import numpy as np
import pandas as pd

from cupdask.readers.genome.reference import Reference

_STEP = 64  # bases that are read at a time


def left_aligned(calls: pd.DataFrame, genome: Reference) -> pd.DataFrame:
    """The calls, with each indel moved as far left as gives the same sequence. Their alleles must be trimmed."""
    is_indel = ((calls["ref"] == "") | (calls["alt"] == "")) & calls["chromosome"].isin(genome.chromosomes)
    if not is_indel.any():
        return calls
    positions = calls["position"].to_numpy(copy=True)
    refs, alts = (calls[name].to_numpy(object, copy=True) for name in ("ref", "alt"))
    for row, chromosome in zip(np.flatnonzero(is_indel), calls["chromosome"][is_indel].tolist(), strict=True):
        alleles = refs if refs[row] else alts
        # An insertion's position is that of the base before it, and a deletion's that of its own first base.
        n_before = int(positions[row]) - bool(refs[row])
        if genome.bases(chromosome, n_before, n_before + len(refs[row])) == refs[row]:
            alleles[row], distance = _leftmost(alleles[row], genome, chromosome, n_before)
            positions[row] -= distance
    ref, alt = (pd.Categorical(pd.Index(alleles, dtype=str)) for alleles in (refs, alts))
    return calls.assign(position=positions, ref=ref, alt=alt)


def _leftmost(allele: str, genome: Reference, chromosome: str, n_before: int) -> tuple[str, int]:
    """The inserted or deleted bases at their leftmost place, and how far they moved. The first base stays an anchor."""
    distance = 0
    for stop in range(n_before, 1, -_STEP):
        start = max(stop - _STEP, 1)
        for base in reversed(genome.bases(chromosome, start, stop)):
            if base != allele[-1]:
                return allele, distance
            allele, distance = base + allele[:-1], distance + 1
    return allele, distance
