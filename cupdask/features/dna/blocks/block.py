"""What a block of DNA features is. A new one is a class like `FeatureBlock`, and a line in `BLOCKS`."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.sparse import csr_array

from cupdask.evidence.columns import Column
from cupdask.evidence.flags import Flags
from cupdask.features.dna.assay import Sequencing
from cupdask.numerics.arrays import BoolArray, FloatArray

_FLOOR = 3  # added to each total, so that the shares of two calls are not taken for a pattern


@dataclass(frozen=True)
class Features:
    """One block's values for some samples."""

    values: csr_array | FloatArray  # (n_samples, n_columns); a dense one has NaN for what is unknown
    usable: BoolArray | bool = True  # false for a sample that has the evidence, but in no form that will do
    flags: Flags | None = None
    gaps: csr_array | None = None  # not 0 where sparse `values` are unknown
    estimated: BoolArray | bool = False  # true for a sample without the evidence, whose values came from another kind


class FeatureBlock(Protocol):
    """Some columns that are made from one kind of evidence. A column with a gene is unknown off a sample's panel."""

    @property
    def needs(self) -> str:
        """The kind of evidence."""
        ...

    @property
    def columns(self) -> tuple[Column, ...]: ...

    def transform(self, sequencing: Sequencing) -> Features: ...


def root_shares(counts: FloatArray) -> FloatArray:
    """The square roots of each row's shares, whose noise is about the same for a small share as for a large one."""
    return np.sqrt(counts / (counts.sum(axis=1, keepdims=True) + _FLOOR))
