"""Growing boosted trees, and ranking genes by their total gain in them.

The rows stay on the workers. Trees are grown as one task or, for a large matrix, across all the workers.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from distributed import Future
from scipy.sparse import csr_array, csr_matrix

from cupdask.cluster.boosting import boost_across_workers
from cupdask.cluster.workers import Workers
from cupdask.learners.classifiers import Trees
from cupdask.numerics.arrays import FloatArray, IntArray
from cupdask.numerics.rowwise import Rowwise

Distribution = Literal["auto"] | bool

# A single task holds the matrix twice. The choice rests on the data alone, since the two ways differ slightly.
IN_MEMORY_BYTES = 300 * 2**20
# On each worker, XGBoost takes about 100 kB a column to find the quantiles, and then two bytes a value.
_GENES_PER_HEAT = 1700


@dataclass(frozen=True)
class Rows(Rowwise):
    """Rows with their classes. A NaN, or an entry that a sparse `X` lacks, is unmeasured.

    `offsets`, (n_rows, n_classes), are added to the logits while fitting."""

    X: FloatArray | csr_array
    labels: IntArray
    offsets: FloatArray | None = None


@dataclass(frozen=True)
class Boosting:
    """XGBoost's parameters, under their own names."""

    rounds: int
    eta: float = 0.3
    max_depth: int = 3
    gamma: float = 0.0
    min_child_weight: float = 1.0
    colsample_bynode: float = 1.0
    colsample_bytree: float = 1.0
    max_bin: int = 32
    reg_lambda: float = 1.0
    max_delta_step: float = 0.0

    def parameters(self, n_classes: int, seed: int) -> dict[str, Any]:
        settings = {name: value for name, value in vars(self).items() if name != "rounds"}
        return settings | {
            "objective": "multi:softprob",
            "num_class": n_classes,
            "base_score": 0.5,
            "seed": seed,
            "nthread": 1,
        }


@dataclass(frozen=True)
class WorkerRows:
    """Futures of `Rows`, of which the first `n_columns` are to be used."""

    pieces: Sequence[Future]
    n_rows: int
    n_columns: int
    n_classes: int

    def grow(self, boosting: Boosting, seed: int, distributed: Distribution, workers: Workers) -> Future:
        """The future of the `Trees`."""
        if spans_workers(self.n_rows, self.n_columns, distributed):
            parameters = boosting.parameters(self.n_classes, seed)
            arrays = [workers.submit(_arrays, piece, self.n_columns) for piece in self.pieces]
            booster = boost_across_workers(workers, arrays, parameters, boosting.rounds)
            return workers.put(Trees.of(booster))
        return workers.submit(_grow, list(self.pieces), self.n_columns, self.n_classes, boosting, seed)


def spans_workers(n_rows: int, n_columns: int, distributed: Distribution) -> bool:
    """Whether trees on a matrix of this shape are grown across the workers, and not in one task."""
    return 4 * n_rows * n_columns > IN_MEMORY_BYTES if distributed == "auto" else distributed


def grow_trees(rows: Rows, n_classes: int, boosting: Boosting, seed: int) -> Trees:
    """Boost in this process."""
    import xgboost

    matrix = xgboost.QuantileDMatrix(rows.X, rows.labels, base_margin=rows.offsets, max_bin=boosting.max_bin, nthread=1)
    return Trees.of(xgboost.train(boosting.parameters(n_classes, seed), matrix, boosting.rounds))


def stacked(pieces: Sequence[Rows], n_columns: int) -> Rows:
    """The rows of all the pieces, in their first `n_columns`."""
    return Rows.concatenate([replace(piece, X=piece.X[:, :n_columns]) for piece in pieces])


def _grow(rows: Sequence[Rows], n_columns: int, n_classes: int, boosting: Boosting, seed: int) -> Trees:
    return grow_trees(stacked(rows, n_columns), n_classes, boosting, seed)


def _arrays(rows: Rows, n_columns: int) -> dict[str, np.ndarray]:
    """Under the names of XGBoost's arguments. It joins sparse pieces only if they are of SciPy's older class."""
    X = rows.X[:, :n_columns]
    arrays = {
        "data": csr_matrix(X) if isinstance(X, csr_array) else X,
        "label": rows.labels,
        "base_margin": rows.offsets,
    }
    return {name: array for name, array in arrays.items() if array is not None}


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
