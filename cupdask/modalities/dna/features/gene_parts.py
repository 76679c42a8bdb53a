"""The features of where in its gene a mutation lies.

They pool what is too rare to be a hot spot, such as the many deletions of EGFR's exon 19, or the cluster of truncating
changes in the middle of APC.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from cupdask.cluster.executor import Executor
from cupdask.cohort.mutations import burden, count_calls, gene_columns, passing
from cupdask.cohort.selection import SampleBlock, Selection
from cupdask.evidence.columns import Column
from cupdask.evidence.kinds import MUTATIONS
from cupdask.modalities.dna.assay import Sequencing
from cupdask.modalities.dna.features.blocks import CALLS, Features
from cupdask.numerics.arrays import IntArray
from cupdask.readers.genome.exons import BUILDS, Stretches, known_exons, on_axis, place_words

PART = "part"

_LONGEST = 256  # bases; a longer exon is cut into equal parts
_MIN_TUMOURS = 12
_MOST_PARTS = 1200
_MOST_MUTATIONS = 20  # a tumour with more in the genes has them all over, and does not show where drivers lie


@dataclass(frozen=True)
class GeneParts:
    """Whether each of some parts of genes has a mutation that is not silent.

    `spans`, (n_builds, n_parts, 2), has the first and last place of each part on each of the `BUILDS`. No part touches
    an exon of the other build, so a mutation's build need not be known. A typed mutation has no place, but it may be
    one of the hot spots with these `keys`, which lie in the `key_parts`.
    """

    columns: tuple[Column, ...]
    spans: IntArray
    keys: IntArray
    key_parts: IntArray
    needs: ClassVar[str] = MUTATIONS

    @classmethod
    def fit(
        cls, selection: Selection, genes: tuple[str, ...], hot_spots: pd.DataFrame, executor: Executor
    ) -> "GeneParts":
        """The parts of these genes that are most often mutated. `hot_spots` is a `variant_table`."""
        spans, build = _all_parts(), selection.blocks[0].build
        carriers = pd.concat(executor.map(_carriers, selection.blocks, genes)).groupby(level=[0, 1]).sum()
        chosen = carriers[carriers >= _MIN_TUMOURS].nlargest(_MOST_PARTS).sort_index().index.to_frame(index=False)
        chosen = chosen.drop_duplicates(PART)
        spans, shown = spans[:, chosen[PART].to_numpy(int)], BUILDS.index(build) if build in BUILDS else 0
        columns = tuple(
            Column(CALLS, PART, place_words(*span), gene)
            for span, gene in zip(spans[shown], chosen["gene"], strict=True)
        )
        parts = _parts_at(spans, on_axis(hot_spots.astype({"chromosome": "category"})))
        return cls(columns, spans, hot_spots["key"].to_numpy()[parts >= 0], parts[parts >= 0])

    @cached_property
    def _genes(self) -> tuple[IntArray, pd.Index]:
        return pd.factorize(pd.Index([column.gene for column in self.columns]))

    def transform(self, sequencing: Sequencing) -> Features:
        calls, (part_genes, names) = sequencing.calls("not-silent", in_panel_genes=True), self._genes
        parts = _parts_at(self.spans, on_axis(calls))
        parts[part_genes[parts] != gene_columns(calls, list(names))] = -1
        hot_spot = pd.Index(self.keys).get_indexer(calls["key"])
        parts[hot_spot >= 0] = self.key_parts[hot_spot[hot_spot >= 0]]
        return Features(count_calls(calls, parts, (len(sequencing), len(self.columns))).sign())


def _parts_at(spans: IntArray, places: IntArray) -> IntArray:
    """The part that holds each place, on either build, or -1."""
    starts, ends = spans.reshape(-1, 2).T
    if not len(starts):
        return np.full(len(places), -1)
    order = np.argsort(starts, kind="stable")
    return Stretches(starts[order], ends[order], order % spans.shape[1]).gene_at(places, places)


@cache
def _all_parts() -> IntArray:
    """The `spans` of the parts of every known exon that is on both builds, where it has the same gene and length."""
    exons = known_exons()[1]
    tables = [
        pd.DataFrame({"gene": one.genes, "length": one.ends - one.starts + 1, "start": one.starts}) for one in exons
    ]
    first, second = (table.assign(number=table.groupby(["gene", "length"]).cumcount()) for table in tables)
    paired = first.merge(second, on=["gene", "length", "number"])
    n_parts = -(-paired["length"].to_numpy() // _LONGEST)
    exon = np.repeat(np.arange(len(paired)), n_parts)
    number = np.arange(len(exon)) - (np.cumsum(n_parts) - n_parts)[exon]
    edges = paired["length"].to_numpy()[exon, None] * (number[:, None] + [0, 1]) // n_parts[exon, None] - [0, 1]
    spans = paired[["start_x", "start_y"]].to_numpy().T[:, exon, None] + edges
    touches = [other.gene_at(own[:, 1], own[:, 0]) >= 0 for own, other in zip(spans, exons[::-1], strict=True)]
    return spans[:, (spans[0, :, 0] == spans[1, :, 0]) | ~np.any(touches, axis=0)]


def _carriers(block: SampleBlock, genes: tuple[str, ...]) -> pd.Series:
    """By part and gene, the number of a block's tumours that are mutated there."""
    calls = passing(block.read([MUTATIONS]).calls, "not-silent")
    calls = calls[gene_columns(calls, genes) >= 0]
    calls = calls[burden(calls, len(block))[calls["row"]] < _MOST_MUTATIONS]
    found = calls[["row"]].assign(
        part=_parts_at(_all_parts(), on_axis(calls)), gene=calls["gene"].astype(str).str.upper()
    )
    return found[found[PART] >= 0].drop_duplicates().value_counts([PART, "gene"])
