"""The genes that a model leans on: their levels in each type, their gene sets, and their modules in a network.

Gene sets get the hypergeometric test, with Benjamini and Hochberg's FDR. Modules are found by MCODE (Bader and Hogue,
2003), with a haircut and no fluff.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import networkx as nx
import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control, hypergeom

from cupdask.evidence.views import DNA, RNA
from cupdask.explanation.mutations import OddsRatios
from cupdask.models.store.folder import SavedModel
from cupdask.numerics.arrays import IntArray
from cupdask.readers.gene_lists import GeneSet

_MARKERS = 200

MIN_SET = 3
FDR = 0.05


@dataclass(frozen=True)
class SelectedGenes:
    """Genes that were chosen from `measured`, in the way `how`. `by_type` is genes x types, of a `measure`."""

    by_type: pd.DataFrame
    measured: frozenset[str]
    measure: str
    how: str

    @property
    def names(self) -> list[str]:
        return [gene.upper() for gene in self.by_type.index]

    def overlap(self, listed: Sequence[str]) -> tuple[list[str], int, float]:
        """The shared genes, how many of the listed ones were measured, and the chance of so many shared or more."""
        eligible = {gene.upper() for gene in listed} & self.measured
        shared = sorted(eligible.intersection(self.names))
        return shared, len(eligible), hypergeom.sf(len(shared) - 1, len(self.measured), len(eligible), len(self.names))


def selected_genes(saved: SavedModel) -> SelectedGenes | None:
    """Those of expression if the model reads it, and else those of mutations. None if it chose no gene."""
    rna, classes = saved.model.rna, list(saved.model.classes)
    if rna and saved.background.by_modality[RNA]:
        means = pd.DataFrame(saved.background.by_modality[RNA].means, pd.Index(rna.space.genes, name="gene"), classes)
        chosen: IntArray
        if not rna.columns:
            places = means.rank(ascending=False, method="first").min(axis=1).to_numpy()
            chosen = np.argsort(places, kind="stable")[:_MARKERS]
            how = "that are highest in some type (the model reads all)"
        else:
            chosen, how = np.array(rna.columns), "that boosting ranked highest"
        return _ordered(means.iloc[chosen], means.index, "Mean expression (SDs from the cohort's mean)", how)
    odds, dna = OddsRatios.of(saved, None), saved.background.by_modality.get(DNA)
    if not odds or not dna:
        return None
    is_gene = odds.columns.kinds == "mutated"
    kept = is_gene & np.isin(odds.columns.genes, odds.columns.genes[odds.contrasts.any(axis=1)])
    if not kept.any():
        return None
    names = pd.Index(odds.columns.genes, name="gene")
    shares = pd.DataFrame(dna.carried[kept], names[kept], classes)
    return _ordered(shares, names[is_gene], "Share of tumours with a mutation", "for which the lasso kept any feature")


def _ordered(table: pd.DataFrame, measured: pd.Index, measure: str, how: str) -> SelectedGenes:
    """By the type in which each gene is highest, so that a heat map shows a staircase."""
    values = table.fillna(-np.inf).to_numpy()
    order = np.lexsort((-values.max(axis=1), values.argmax(axis=1)))
    return SelectedGenes(table.iloc[order].astype(float).round(3), frozenset(measured.str.upper()), measure, how)


class Enrichment:
    """Only `measured` genes count, in a set or in a list. Every set with `MIN_SET` of them is a test."""

    def __init__(self, sets: Sequence[GeneSet], measured: frozenset[str]) -> None:
        self._measured = measured
        self._sets = [(gene_set, genes) for gene_set in sets if len(genes := gene_set.genes & measured) >= MIN_SET]

    def __len__(self) -> int:
        return len(self._sets)

    def of(self, genes: Collection[str]) -> pd.DataFrame:
        """The sets that hold any of `genes`, the most significant first."""
        chosen = self._measured.intersection(genes)
        hits = [sorted(members & chosen) for _, members in self._sets]
        sizes = [len(members) for _, members in self._sets]
        counts = np.array([list(map(len, hits)), sizes], int).T
        distinct, place = np.unique(counts, axis=0, return_inverse=True)
        p = hypergeom.sf(distinct[:, 0] - 1, len(self._measured), distinct[:, 1], len(chosen))[place].clip(0, 1)
        table = pd.DataFrame(
            {
                "set": [gene_set.name for gene_set, _ in self._sets],
                "description": [gene_set.description for gene_set, _ in self._sets],
                "selected": counts[:, 0],
                "measured": counts[:, 1],
                "fold": counts[:, 0] / counts[:, 1] * len(self._measured) / max(len(chosen), 1),
                "p": p,
                "fdr": false_discovery_control(p),
                "genes": [";".join(names) for names in hits],
            }
        )
        return table[table["selected"] > 0].sort_values("p", kind="stable", ignore_index=True)


@dataclass(frozen=True)
class Module:
    """`score` is density times size."""

    genes: tuple[str, ...]
    score: float


def mcode(graph: nx.Graph, weight_cutoff: float = 0.2) -> list[Module]:
    """Grow a module from each heaviest unclaimed vertex, over vertices within `weight_cutoff` of its weight."""
    weights = {vertex: _weight(graph, vertex) for vertex in graph}
    free, modules = set(graph), []
    for seed in sorted(graph, key=lambda vertex: (-weights[vertex], vertex)):
        if seed not in free or not weights[seed]:
            continue
        heavy = (vertex for vertex in free if weights[vertex] >= (1 - weight_cutoff) * weights[seed])
        grown = nx.node_connected_component(graph.subgraph(heavy), seed)
        free -= grown
        if core := nx.k_core(graph.subgraph(grown).copy(), 2):
            modules.append(Module(tuple(sorted(core)), nx.density(core) * len(core)))
    return sorted(modules, key=lambda module: (-module.score, module.genes))


def _weight(graph: nx.Graph, vertex: str) -> float:
    """The order of the highest k-core of the vertex and its neighbours, times that core's density."""
    if graph.degree[vertex] < 2:
        return 0
    core = nx.k_core(graph.subgraph([vertex, *graph[vertex]]).copy())
    return min(degree for _, degree in core.degree) * nx.density(core)
