"""The one DNA featuriser: it lays any feature blocks side by side, and keeps track of what was measured.

Unmeasured is not zero. A `Design` records which values are known, and each member deals with the others in its own way:
the lasso fills in averages, while the trees and the network read the columns that describe the assay.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack

from cupdask.cohort.mutations import CallFilter, burden
from cupdask.evidence.columns import Column, Columns
from cupdask.evidence.flags import Flags
from cupdask.evidence.kinds import COPY_NUMBER, KINDS, MUTATIONS
from cupdask.evidence.views import DNA, View, by_richest, including, views_of
from cupdask.modalities.dna.assay import EXOME, NEEDS, Assay, Sequencing
from cupdask.modalities.dna.features.blocks import CONSEQUENCES, FeatureBlock
from cupdask.modalities.dna.features.copy_number import Segments
from cupdask.numerics.arrays import BoolArray, FloatArray
from cupdask.numerics.rowwise import Rowwise

Hidden = Mapping[str, BoolArray]
"""For some blocks, the samples that are to do without them."""


@dataclass(frozen=True)
class Design(Rowwise):
    """The DNA features of a block of samples."""

    values: csr_array  # (n_samples, n_columns), and 0 where unknown
    known_bits: np.ndarray  # `known`, packed eight columns to a byte
    views: np.ndarray  # each sample's blocks and breadth; empty if the model cannot read it
    flags: Flags
    columns: Columns

    def __len__(self) -> int:
        return len(self.views)

    @property
    def known(self) -> BoolArray:
        """(n_samples, n_columns): whether each value was measured."""
        return np.unpackbits(self.known_bits, axis=1, count=len(self.columns)).view(bool)

    def without(self, hidden: Hidden) -> "Design":
        known_bits, views = self.known_bits.copy(), self.views.copy()
        for block, rows in hidden.items():
            known_bits[rows] &= np.packbits(self.columns.blocks != block)
            views[rows] -= frozenset([block])
        return replace(self, values=self.values_without(hidden), known_bits=known_bits, views=views)

    def values_without(self, hidden: Hidden) -> csr_array:
        """The values of `without`, which are all that a network's every epoch needs."""
        block_bits, row_bits = np.zeros(len(self.columns), np.uint16), np.zeros(len(self), np.uint16)
        for number, (block, rows) in enumerate(hidden.items()):
            block_bits[self.columns.blocks == block] = 1 << number
            row_bits[rows] |= 1 << number
        values = self.values.copy()
        values.data *= (block_bits[values.indices] & np.repeat(row_bits, np.diff(values.indptr))) == 0
        values.eliminate_zeros()
        return values


@dataclass(frozen=True)
class DnaFeaturiser:
    """Turns samples' evidence into one sparse row each."""

    assay: Assay
    blocks: tuple[FeatureBlock, ...]
    marked: tuple[str, ...] = ()  # blocks with a further column, at the end, that is 1 where they were measured
    views: tuple[View, ...] = ()  # if its members read only these sets of blocks, a sample takes the first it has
    calls: CallFilter = "all"  # a sample needs one such call
    per_sqrt_burden: bool = False  # divide every column by the root of the number of those calls

    @cached_property
    def columns(self) -> Columns:
        marks = (Column(block, "assay", "measured") for block in self.marked)
        return Columns((*(column for block in self.blocks for column in block.columns), *marks))

    @property
    def needs(self) -> tuple[str, ...]:
        """The kinds of evidence that it reads. The copy number of genes with known places can stand in for segments."""
        stand_ins = [COPY_NUMBER for block in self.blocks if isinstance(block, Segments) and block.genes]
        return tuple(dict.fromkeys([*NEEDS, *(block.needs for block in self.blocks), *stand_ins]))

    def transform(self, sequencing: Sequencing) -> Design:
        values, known, usable, flags = self._blocks(sequencing)
        readable = sequencing.evidence.has(MUTATIONS)
        if self.views:
            shown, measured = np.full(len(readable), View()), views_of(usable)
            for blocks, rows in by_richest({blocks: blocks for blocks in self.views}, measured):
                shown[rows] = blocks
            for name in filter(usable.__contains__, self.needs):
                unused = readable & shown.astype(bool) & usable[name] & ~including(shown, [name])
                wording = f"{KINDS[name].words} not used: this model needs other evidence with it, which was not given"
                flags = flags.note(unused, "block_unused", wording)
            readable, usable = readable & shown.astype(bool), {name: including(shown, [name]) for name in usable}
        usable = {name: rows & readable for name, rows in usable.items()}
        for name, rows in usable.items():
            known[np.ix_(~rows, self.columns.by_block.get(name, []))] = False

        values.data *= known[np.repeat(np.arange(len(known)), np.diff(values.indptr)), values.indices]
        values.eliminate_zeros()
        if self.per_sqrt_burden:
            n_calls = burden(sequencing.calls(self.calls), len(sequencing))
            values = (diags_array(np.maximum(n_calls, 1) ** -0.5) @ values).astype(np.float32)
        breadths = {name: rows & readable for name, rows in sequencing.breadths.items()}
        views = views_of({DNA: readable, **usable, **breadths})
        return Design(values, np.packbits(known, axis=1), views, flags, self.columns)

    def _blocks(self, sequencing: Sequencing) -> tuple[csr_array, BoolArray, dict[str, BoolArray], Flags]:
        """All the values and which are known, the samples that can use each block, and the blocks' flags."""
        n_samples, flags = len(sequencing), Flags.none(len(sequencing))
        values, known = [], np.ones((n_samples, len(self.columns)), bool)
        usable = dict.fromkeys(self.columns.by_block, np.ones(n_samples, bool))
        usable |= {name: rows for name, rows in self._conditions(sequencing).items() if name in usable}
        start = 0
        for block in self.blocks:
            features = block.transform(sequencing)
            span = slice(start, start := start + features.values.shape[1])
            if not isinstance(features.values, csr_array):
                known[:, span] = ~np.isnan(features.values)
            if features.gaps is not None:
                known[:, span][features.gaps.nonzero()] = False
            values.append(features.values if isinstance(features.values, csr_array) else sparse_rows(features.values))
            of_gene = (self.columns.genes[span] != "") | (self.columns.kinds[span] == "variant")
            if of_gene.any():
                known[:, span] &= _assayed(sequencing, block.needs, self.columns.genes[span]) | ~of_gene
            for name in (name for name, columns in self.columns.by_block.items() if columns[span].any()):
                given = sequencing.evidence.has(block.needs) & features.usable
                usable[name] = usable[name] & (given | features.estimated)
            flags += features.flags or Flags.none(n_samples)
        values.append(sparse_rows(np.ones((n_samples, len(self.marked)))))
        return hstack(values, "csr", np.float32), known, usable, flags

    @staticmethod
    def _conditions(sequencing: Sequencing) -> dict[str, BoolArray]:
        return {CONSEQUENCES: sequencing.annotated, EXOME: sequencing.whole}


def sparse_rows(values: FloatArray) -> csr_array:
    """A dense matrix in float32, without its zeros and NaNs. SciPy's own conversion takes three times as long."""
    values = values.astype(np.float32, copy=False)
    is_entry = (values > 0) | (values < 0)
    places, ends = np.flatnonzero(is_entry), np.append(0, np.count_nonzero(is_entry, axis=1).cumsum())
    columns = places - np.repeat(np.arange(len(values)) * values.shape[1], np.diff(ends))
    return csr_array((values.ravel()[places], columns.astype(np.int32), ends.astype(np.int32)), values.shape)


def _assayed(sequencing: Sequencing, kind: str, genes: np.ndarray) -> BoolArray:
    """Which genes have known values of a kind. Other evidence than calls speaks for itself on an undeclared panel."""
    if kind != MUTATIONS:
        return sequencing.sequenced(genes) | sequencing.undeclared[:, None]
    return sequencing.sequenced(genes)
