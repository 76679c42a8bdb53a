"""XGBoost as a learner of DNA."""

from dataclasses import dataclass

import numpy as np

from cupdask.cluster.workers import Workers
from cupdask.learners.dna.examples import ORIGINAL, DnaRows, Masking, Tumours
from cupdask.learners.dna.members import Lasso, TreeInputs, TreesOnColumns
from cupdask.learners.member import Folded
from cupdask.learners.tree_fit import Distribution, WorkerRows, spans_workers
from cupdask.learners.trees import Boosting, Rows
from cupdask.numerics.arrays import BoolArray, FloatArray, IntArray

_NEUTRAL_REGION = 0.3  # on the scale from -1 to 1, a region within this of 0 is neither gained nor lost


@dataclass(frozen=True)
class TreeLearner:
    """Boosts on the columns that the earlier lasso `guide` leans on most, over each tumour and one masked copy."""

    guide: str
    n_columns: int
    boosting: Boosting
    distributed: Distribution

    def boosts_across_workers(self, n_tumours: int, is_large: bool) -> bool:
        """Whether a fit to this many tumours spans the workers. `is_large` is as for `DnaRows`."""
        return spans_workers(_n_rows(n_tumours, is_large), self.n_columns, self.distributed)

    def fit(self, rows: DnaRows, workers: Workers) -> Folded:
        guide, kinds = rows.fitted[self.guide], rows.columns.kinds
        is_knot = (kinds == "burden") & np.array([column.part > 0 for column in rows.columns.each])
        # Trees make their own knots, and always get the burden and the description of the assay.
        spread = np.select([is_knot, np.isin(kinds, ["burden", "assay"])], [0, np.inf], rows.spread)
        floors = np.where(kinds == "region", _NEUTRAL_REGION, 0).astype(np.float32)
        members = []
        for fold, (lasso, kept) in enumerate(zip([*guide.inner, guide.final], rows.kept, strict=False)):
            columns = workers.call(_strongest, lasso, spread, kept, self.n_columns)
            inputs = TreeInputs(columns, floors[columns])
            pieces = [
                workers.submit(
                    _rows, piece, fold, inputs, rows.masking, rows.is_large, rows.seed_for("trees", fold, number)
                )
                for number, piece in enumerate(rows.pieces)
            ]
            matrix = WorkerRows(pieces, _n_rows(rows.n_tumours, rows.is_large), len(columns), rows.n_classes)
            trees = matrix.grow(self.boosting, rows.seed_for("trees", fold), self.distributed, workers)
            members.append(workers.submit(TreesOnColumns, trees, inputs))
        return Folded.of(members)


def _n_rows(n_tumours: int, is_large: bool) -> int:
    return n_tumours if is_large else 2 * n_tumours


def _strongest(lasso: Lasso, spread: FloatArray, kept: BoolArray, n_columns: int) -> IntArray:
    strength = (np.linalg.norm(lasso.richest.coef, axis=1) + 1e-9) * spread
    candidates = np.flatnonzero(kept)
    return np.sort(candidates[np.argsort(-strength[candidates], kind="stable")[:n_columns]])


def _rows(tumours: Tumours, held_out: int, inputs: TreeInputs, masking: Masking, either: bool, seed: int) -> Rows:
    """With `either`, as in a large cohort, a tumour appears as it is or as its copy, and not as both."""
    usable, pieces = np.flatnonzero((tumours.folds != held_out) & (tumours.labels >= 0)), []
    for version in (ORIGINAL, 1):
        rows = usable[version::2] if either else usable
        design, hidden = tumours.versions[version].take(rows), masking.draw(len(rows), seed) if version else {}
        offsets = masking.offsets(design.views, tumours.sources[rows], hidden)
        pieces.append(Rows(inputs.as_entries(design.values_without(hidden)), tumours.labels[rows], offsets))
    return Rows.concatenate(pieces)
