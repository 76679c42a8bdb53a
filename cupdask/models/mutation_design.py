"""Choosing the columns of a mutation model, inside every training fold and every inner fold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
from pydantic import Field

from cupdask.cluster.workers import Workers
from cupdask.cohort.calls import CallFilter
from cupdask.cohort.keys import text_keys
from cupdask.cohort.store import Cohort
from cupdask.errors import InputError, some_of
from cupdask.features.mutations import Feature, Genes, MutationFeaturiser, Variants
from cupdask.features.naming import gene_names, variant_names
from cupdask.features.screening import screen
from cupdask.models.recipe import Recipe, Resources, Subset
from cupdask.models.training_set import TrainingSet
from cupdask.numerics.arrays import BoolArray, IntArray


@dataclass(frozen=True)
class Screened:
    """What one training set's screening kept: an entry for each inner fold, then one for the whole set."""

    folds: IntArray
    variants: list[IntArray]
    genes: list[IntArray]
    variant_names: pd.Series
    gene_names: pd.Series


@dataclass(frozen=True)
class Design:
    """The union of the columns that any inner fold kept, a mask for each, and last the whole set's mask."""

    folds: IntArray
    union: MutationFeaturiser
    masks: list[BoolArray]
    final: MutationFeaturiser


class MutationRecipe(Recipe):
    """A model of screened variants and genes."""

    wants: ClassVar[str] = "mutations"
    gene_indicators: ClassVar[bool] = False

    calls: CallFilter = "nonsynonymous-snvs"
    inner_folds: int = Field(10, ge=2, le=50)

    def columns_to_screen(self) -> tuple[int, int]:
        """How many variants, and without a gene list how many genes, screening keeps."""
        raise NotImplementedError

    def featuriser(self, screened: tuple[Feature, ...]) -> MutationFeaturiser:
        """Override to add meta-features after the screened columns."""
        return MutationFeaturiser(screened, self.calls)

    def usable(self, cohort: Cohort) -> BoolArray:
        tumour = cohort.samples["sample_type"] != "normal"
        return (tumour & cohort.measured[list(self.featuriser(()).needs)].all(axis=1)).to_numpy()

    def prepare(
        self, everyone: TrainingSet, subsets: Sequence[Subset], resources: Resources, workers: Workers
    ) -> list[Screened]:
        folds = [subset.of(everyone).folds(self.inner_folds) for subset in subsets]
        sets = np.concatenate([_training_rows(subset.rows, fold) for subset, fold in zip(subsets, folds, strict=True)])
        selection, labels = everyone.selection, everyone.labels
        n_variants, n_genes = self.columns_to_screen()

        nothing: list[IntArray] = [np.empty(0, np.int64)] * len(sets)
        variants = genes = nothing
        of_variants = of_genes = pd.Series(dtype=str)
        if n_variants:
            variants = screen(selection, labels, sets, workers, keep=n_variants, call_filter=self.calls)
            of_variants = variant_names(selection, _union(variants), workers)
        if n_genes and resources.gene_list:
            of_genes = _listed_genes(resources.gene_list, everyone, workers)
            genes = [of_genes.index.to_numpy()] * len(sets)
        elif n_genes:
            genes = screen(selection, labels, sets, workers, keep=n_genes, unit="gene", call_filter=self.calls)
            of_genes = gene_names(selection, _union(genes), workers)

        stops = np.cumsum([fold.max() + 2 for fold in folds])
        return [
            Screened(fold, variants[start:stop], genes[start:stop], of_variants, of_genes)
            for fold, start, stop in zip(folds, [0, *stops[:-1]], stops, strict=True)
        ]

    def design(self, screened: Screened) -> Design:
        def featuriser(variants: IntArray, genes: IntArray) -> MutationFeaturiser:
            return self.featuriser(
                (
                    Variants(variants, tuple(screened.variant_names.loc[variants])),
                    Genes(tuple(screened.gene_names.loc[genes]), self.gene_indicators),
                )
            )

        all_variants, all_genes = _union(screened.variants), _union(screened.genes)
        union = featuriser(all_variants, all_genes)
        if not union.names:
            raise InputError(
                f"No two training tumours share a variant or gene among the calls '{self.calls}', so there is "
                "nothing to learn from. If the files give no consequences, try --set calls=all."
            )
        unscreened = np.ones(len(union.names) - len(all_variants) - len(all_genes), bool)
        masks = [
            np.concatenate([np.isin(all_variants, variants), np.isin(all_genes, genes), unscreened])
            for variants, genes in zip(screened.variants, screened.genes, strict=True)
        ]
        return Design(screened.folds, union, masks, featuriser(screened.variants[-1], screened.genes[-1]))


def _training_rows(rows: BoolArray, folds: IntArray) -> BoolArray:
    """`rows` less each inner fold in turn, and then all of `rows`."""
    sets = np.zeros((folds.max() + 2, len(rows)), bool)
    sets[:, rows] = folds != np.arange(len(sets))[:, None]
    return sets


def _union(key_sets: list[IntArray]) -> IntArray:
    return np.unique(np.concatenate(key_sets))


def _listed_genes(genes: tuple[str, ...], everyone: TrainingSet, workers: Workers) -> pd.Series:
    symbols = sorted({gene.upper() for gene in genes})
    listed = pd.Series(symbols, text_keys(symbols)).sort_index()
    if gene_names(everyone.selection, listed.index.to_numpy(), workers).empty:
        raise InputError(
            f"None of the genes of --gene-list ({some_of(genes)}) is mutated in the cohort. "
            "List symbols as the mutation files spell them."
        )
    return listed
