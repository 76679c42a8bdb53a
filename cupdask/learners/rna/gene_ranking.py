"""Ranking genes by their total gain in boosted trees."""

import math
from dataclasses import dataclass, replace

import numpy as np
from distributed import Future

from cupdask.cluster.workers import Workers
from cupdask.learners.tree_fit import Distribution, WorkerRows, spans_workers
from cupdask.learners.trees import Boosting, Rows, Trees
from cupdask.numerics.arrays import IntArray

# On each worker, XGBoost takes about 100 kB a column to find the quantiles, and then two bytes a value.
_GENES_PER_HEAT = 1700


@dataclass(frozen=True)
class GeneRanker:
    """Orders the columns of `rows`, which are genes, with the most useful first."""

    rows: WorkerRows
    boosting: Boosting
    seed: int
    distributed: Distribution
    workers: Workers

    def at_once(self) -> IntArray:
        """All the columns, from one fit."""
        trees = self.rows.grow(self.boosting, self.seed, self.distributed, self.workers)
        return self.workers.call(_best_first, trees, np.arange(self.rows.n_columns))

    def in_heats(self, n_wanted: int) -> IntArray:
        """At least the `n_wanted` best columns, in less memory: the best of each heat meet in a final.

        The heats take the genes in turn, so that a family whose names are neighbours is spread over all of them.
        """
        n_heats, columns = math.ceil(self.rows.n_columns / _GENES_PER_HEAT), np.arange(self.rows.n_columns)
        if n_heats == 1 or n_heats * n_wanted >= len(columns):
            return self.at_once()
        heats = self.workers.gather([self._order_of(columns[first::n_heats]) for first in range(n_heats)])
        # The winners come first, then the seconds, and so on. That settles the order of those that the final ignores.
        finalists = np.column_stack([heat[:n_wanted] for heat in heats]).ravel()
        return self.workers.gather([self._order_of(finalists)])[0]

    def _order_of(self, columns: IntArray) -> Future:
        pieces = [self.workers.submit(_with_columns, piece, columns) for piece in self.rows.pieces]
        some = replace(self.rows, pieces=pieces, n_columns=len(columns))
        # Rows that are too many to gather for the whole fit stay where they are for a part of it, too.
        distributed = spans_workers(self.rows.n_rows, self.rows.n_columns, self.distributed)
        return self.workers.submit(_best_first, some.grow(self.boosting, self.seed, distributed, self.workers), columns)


def _best_first(trees: Trees, columns: IntArray) -> IntArray:
    return columns[np.argsort(-trees.importance(), kind="stable")]


def _with_columns(rows: Rows, columns: IntArray) -> Rows:
    return replace(rows, X=np.take(rows.X, columns, axis=1))
