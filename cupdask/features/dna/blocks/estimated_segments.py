"""Segments that are estimated from a table of genes' copy number, for samples that came without any.

A table with shallow gains and losses, such as GISTIC's, shows the chromosome arms nearly as well as segments do.
One with only amplifications and deep deletions shows nothing of them.
"""

import numpy as np
import pandas as pd

from cupdask.numerics.arrays import BoolArray, FloatArray, IntArray
from cupdask.readers.genome.variants import NUCLEAR_CHROMOSOMES, chromosome_length

ALTERED = 1.5  # on GISTIC's scale from -2 to 2, an amplification or a deep deletion

_FEWEST_GENES = 80
_FEWEST_SHALLOW = 5
# The log2 ratios that a state stands for, in a tumour of ordinary purity.
_SHALLOW_RATIO = 0.35
_DEEP_RATIO = 1.2


def shows_arms(states: FloatArray) -> BoolArray:
    """Which samples have enough genes, and enough shallow changes to show that such changes were looked for.

    `states` is (n_samples, n_genes), with NaN for a gene that was not measured.
    """
    is_shallow = (states != 0) & (np.abs(states) < ALTERED)
    return (np.isfinite(states).sum(axis=1) >= _FEWEST_GENES) & (is_shallow.sum(axis=1) >= _FEWEST_SHALLOW)


def estimated_segments(states: FloatArray, places: IntArray, build: str) -> pd.DataFrame:
    """Each measured gene's gain or loss reaches half way to its neighbours. A deep one is deep only within the gene.

    `places` is (n_genes, 3): the chromosome's place in `NUCLEAR_CHROMOSOMES`, or -1, and the gene's start and end.
    """
    placed = np.flatnonzero(places[:, 0] >= 0)
    in_order = placed[np.lexsort((places[placed, 1:].sum(axis=1), places[placed, 0]))]
    rows, columns = np.nonzero(np.isfinite(states[:, in_order]))
    state, (chromosome, start, end) = states[rows, in_order[columns]], places[in_order[columns]].T

    middle = (start + end) // 2
    is_first = (np.diff(rows, prepend=-1) != 0) | (np.diff(chromosome, prepend=-1) != 0)
    reach_start = np.where(is_first, 1, (np.roll(middle, 1) + middle) // 2)
    lengths = np.array([chromosome_length(build, name) for name in NUCLEAR_CHROMOSOMES])
    reach_end = np.where(np.roll(is_first, -1), lengths[chromosome], np.roll(reach_start, -1) - 1)

    genes = pd.DataFrame({"row": rows, "chromosome": np.array(NUCLEAR_CHROMOSOMES)[chromosome]})
    broad = genes.assign(start=reach_start, end=reach_end, log_ratio=_SHALLOW_RATIO * np.sign(state))
    focal = genes.assign(start=start, end=end, log_ratio=_DEEP_RATIO * np.sign(state))
    return pd.concat([broad, focal[np.abs(state) >= ALTERED]], ignore_index=True)
