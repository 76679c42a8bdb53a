"""The fitted members that read DNA."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from cupdask.evidence.views import View, by_richest, including, richest
from cupdask.learners.classifiers import Linear, Trees
from cupdask.learners.member import Contributions
from cupdask.modalities.dna.features.design import Design
from cupdask.numerics.arrays import FloatArray, IntArray
from cupdask.numerics.network.model import Network


@dataclass(frozen=True)
class Filling:
    """How a linear member, which has no notion of unknown, reads a design.

    A gene off the sample's panel takes its `usual` value, which is no evidence either way. Then `centres`
    are subtracted, so that a block which is absent as a whole, and so all zeros, is no evidence either.
    """

    usual: FloatArray
    centres: FloatArray

    def inputs(self, design: Design) -> FloatArray:
        inputs = design.values.toarray()
        np.copyto(inputs, self.usual, where=~design.known)
        inputs -= self.centres
        for block, columns in design.columns.by_block.items():
            inputs[np.ix_(~including(design.views, [block]), columns)] = 0
        return inputs


@dataclass(frozen=True)
class Lasso:
    """A linear member. A sample is scored by the first of `by_view` that it has the blocks for."""

    by_view: Mapping[View, Linear]
    filling: Filling

    def logits(self, design: Design) -> FloatArray:
        inputs = self.filling.inputs(design)
        logits = np.full((len(design), len(self.richest.intercept)), np.nan)
        for linear, rows in by_richest(self.by_view, design.views):
            logits[rows] = linear.logits(inputs if rows.all() else inputs[rows])
        return logits

    def contributions(self, design: Design, usual: FloatArray) -> Contributions:
        inputs, linear = self.filling.inputs(design)[0], richest(self.by_view, design.views[0])
        assert linear is not None
        return linear.contributions(inputs, np.where(design.known[0], usual - self.filling.centres, inputs))

    @property
    def richest(self) -> Linear:
        return next(iter(self.by_view.values()))


@dataclass(frozen=True)
class TreeInputs:
    """How trees read a design: some of its `columns`, with NaN for what is unknown.

    With `floors`, a value no further from 0 than its column's floor is NaN too. XGBoost passes over those, which makes
    it several times as fast. The columns that describe the assay then tell it what was measured, as they do a network.
    """

    columns: IntArray
    floors: FloatArray | None = None

    def of(self, design: Design) -> FloatArray:
        values = design.values[:, self.columns].toarray()
        is_measured = design.known[:, self.columns] if self.floors is None else np.abs(values) > self.floors
        return np.where(is_measured, values, np.float32(np.nan))

    def as_entries(self, values: csr_array) -> csr_array:
        """The same for inputs with `floors`, in a tenth of the memory. XGBoost takes an absent entry for NaN."""
        assert self.floors is not None
        entries = values[:, self.columns]
        entries.data *= np.abs(entries.data) > self.floors[entries.indices]
        entries.eliminate_zeros()
        return entries


@dataclass(frozen=True)
class TreesOnColumns:
    """Boosted trees on some of the columns. They have no say on a sample without the blocks that it `needs`."""

    trees: Trees
    inputs: TreeInputs
    needs: View = frozenset()

    def logits(self, design: Design) -> FloatArray:
        inputs = self.inputs
        logits = self.trees.logits(inputs.of(design) if inputs.floors is None else inputs.as_entries(design.values))
        return np.where(including(design.views, self.needs)[:, None], logits, np.nan)

    def contributions(self, design: Design, usual: FloatArray) -> Contributions:
        return self.trees.contributions(self.inputs.of(design)[0]).among(self.inputs.columns, len(usual))


@dataclass(frozen=True)
class NetworkOnColumns:
    """A neural network. Its largest matrix is kept in half precision, which halves the size of a model.

    If its outputs are subtypes, `classes` gives the class of each, and a class's probability is the sum of theirs.
    """

    packed: Network
    classes: IntArray | None = None

    @classmethod
    def of(cls, network: Network, classes: IntArray | None = None) -> "NetworkOnColumns":
        packed = replace(network, hidden_weights=network.hidden_weights.astype(np.float16))
        return cls(packed, classes if classes is not None and len(classes) > classes.max() + 1 else None)

    @cached_property
    def network(self) -> Network:
        return replace(self.packed, hidden_weights=self.packed.hidden_weights.astype(np.float32))

    def logits(self, design: Design) -> FloatArray:
        return self._by_class(self.network.logits(design.values))

    def contributions(self, design: Design, usual: FloatArray) -> Contributions:
        """Integrated gradients, from the average tumour as the same assay would have measured it.

        A class takes those of its subtypes, each by its share of the class's probability for this sample.
        """
        values = design.values.toarray()[0]
        baseline = np.where(design.known[0] & (design.columns.kinds != "assay"), usual, values).astype(np.float32)
        network, (outputs,) = self.network, self.network.logits(design.values)
        logits = self._by_class(outputs[None])[0]
        if self.classes is not None:
            network = network.mixed(np.exp(outputs - logits[self.classes])[:, None] * np.eye(len(logits))[self.classes])
        effects = network.contributions(values, baseline)
        return Contributions(effects, logits - effects.sum(axis=0))

    def _by_class(self, outputs: FloatArray) -> FloatArray:
        if self.classes is None:
            return outputs
        order = np.argsort(self.classes, kind="stable")
        return np.logaddexp.reduceat(
            outputs[:, order], np.flatnonzero(np.diff(self.classes[order], prepend=-1)), axis=1
        )
