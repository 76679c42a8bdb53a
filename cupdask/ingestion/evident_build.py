"""The genome build of mutations whose file does not state it, told by where they lie among known exons."""

from functools import cache

import numpy as np
import pandas as pd

from cupdask.cohort.calls import CODING, gene_columns, has_consequence
from cupdask.errors import InputError
from cupdask.models.gene_places import GenePlaces
from cupdask.models.packaged import PACKAGED
from cupdask.models.store.folder import load_gene_places
from cupdask.numerics.arrays import BoolArray

_MOST_JUDGED = 4000
_LEAD = 5  # times as many mutations must fit one build as fit the other
_FEWEST_TELLING = 3
# The known exons hold about 15% of an exome's mutations, and under 1% of those that are on the wrong build.
_LEAST_SHARE_IN_EXONS = 0.05


def evident_build(calls: pd.DataFrame, path: str, so_far: str | None = None) -> str | None:
    """GRCh37 or GRCh38, if these calls fit only one. `so_far` is what the file's earlier calls showed.

    A coding mutation fits a build if it lies in an exon of the gene that it names. Where that decides nothing, as in
    a VCF without annotation, it is enough that many lie in any exon.
    """
    known = _known_exons()
    if known is None or calls.empty:
        return so_far
    calls = calls.iloc[:: len(calls) // _MOST_JUDGED + 1]
    builds = list(known.exons)
    in_gene, named = np.array([known.exon_genes(calls, build) for build in builds]), gene_columns(calls, known.genes)
    is_telling = (named >= 0) & has_consequence(calls, CODING)
    fits = (in_gene == named)[:, is_telling]
    votes = _on_one_build_only(fits)
    if is_telling.any() and fits.sum(axis=1).max() >= is_telling.sum() / 2 and votes.max() > _LEAD * votes.min():
        build: str | None = builds[votes.argmax()]
    else:
        in_exons = _on_one_build_only(in_gene >= 0)
        least = max(_FEWEST_TELLING, _LEAD * in_exons.min(), _LEAST_SHARE_IN_EXONS * len(calls))
        build = builds[in_exons.argmax()] if in_exons.max() >= least else so_far
    if votes.min() >= _FEWEST_TELLING or (so_far and build != so_far):
        raise InputError(
            f"{path} states no genome build, and has mutations that lie in their genes only on {builds[0]}, and "
            f"others only on {builds[1]}. Give each build's samples in a file of their own."
        )
    return build


def _on_one_build_only(fits: BoolArray) -> np.ndarray:
    """For each of the two builds, how many calls fit it and not the other. `fits` is (2, n_calls)."""
    return (fits & ~fits[::-1]).sum(axis=1)


@cache
def _known_exons() -> GenePlaces | None:
    """The exons of the packaged model's genes, which include those of every common panel."""
    return load_gene_places(PACKAGED["pan-cancer"])
