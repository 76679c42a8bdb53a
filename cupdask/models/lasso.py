"""Fitting a group lasso to a mutation design, with lambda from the inner folds."""

import logging
from collections.abc import Sequence

import numpy as np
from distributed import Future
from pydantic import Field
from scipy.sparse import vstack

from cupdask.cluster.workers import Workers
from cupdask.cohort.selection import SampleBlock
from cupdask.features.mutations import MutationFeaturiser
from cupdask.models.linear import Linear
from cupdask.models.mutation_design import MutationRecipe, Screened
from cupdask.models.mutation_predictor import MutationPredictor
from cupdask.models.recipe import Fit
from cupdask.models.scores import Scores
from cupdask.models.training_set import TrainingSet
from cupdask.numerics.arrays import FloatArray, IntArray
from cupdask.numerics.group_lasso.problem import GroupLassoPath, LabelledRows, Problem
from cupdask.numerics.row_blocks import LocalBlocks

logger = logging.getLogger(__name__)


class LassoRecipe(MutationRecipe):
    """`l1_ratio` above 0 gives the sparse group lasso, which can drop a feature for some types only."""

    l1_ratio: float = Field(0.0, ge=0, lt=1)
    n_lambdas: int = Field(50, ge=2, le=500)
    lambda_min_ratio: float = Field(0.01, gt=0, lt=1)

    def fit(self, training: TrainingSet, prepared: Screened, workers: Workers) -> Fit:
        design, n_classes = self.design(prepared), len(training.classes)
        rows = workers.submit(stack, labelled_blocks(training, design.union, design.folds, workers))
        whole = Problem(None, design.masks[-1])
        inner = [Problem(fold, mask) for fold, mask in enumerate(design.masks[:-1])]

        lambdas = workers.call(_lambdas, rows, n_classes, whole, self)
        paths = [
            workers.submit(_solve, rows, n_classes, problem, lambdas, self.l1_ratio) for problem in [whole, *inner]
        ]
        losses, converged = zip(*workers.map(_outcome, paths), strict=True)
        deviance = 2 * np.sum(losses, axis=0) / len(training)
        best = int(deviance.argmin())
        settled = all(flags[best] for flags in converged)
        if not settled:
            logger.warning(f"The group lasso did not converge at the chosen lambda ({training.name}).")

        final, *by_fold = workers.map(_point, paths, best)
        return Fit(
            MutationPredictor(design.final, Linear(final.coef[design.masks[-1]], final.intercept)),
            workers.call(_held_out_scores, rows, by_fold),
            {
                "lambda": float(lambdas[best]),
                "converged": settled,
                "features_in_use": int(final.coef.any(axis=1).sum()),
                "deviance_curve": {"lambda": lambdas.tolist(), "deviance": deviance.tolist()},
            },
        )


def labelled_blocks(
    training: TrainingSet, featuriser: MutationFeaturiser, folds: IntArray, workers: Workers
) -> list[Future]:
    selection = training.selection
    pieces = zip(selection.blocks, selection.split(training.labels), selection.split(folds), strict=True)
    return [workers.submit(_featurise, featuriser, *piece) for piece in pieces]


def stack(blocks: Sequence[LabelledRows]) -> LabelledRows:
    return LabelledRows(
        vstack([block.X for block in blocks], format="csr"),
        np.concatenate([block.y for block in blocks]),
        np.concatenate([block.fold for block in blocks]),
    )


def _featurise(featuriser: MutationFeaturiser, block: SampleBlock, labels: IntArray, folds: IntArray) -> LabelledRows:
    return LabelledRows(featuriser.transform(block.read(featuriser.needs)), labels, folds)


def _lambdas(rows: LabelledRows, n_classes: int, problem: Problem, recipe: LassoRecipe) -> FloatArray:
    from cupdask.numerics.group_lasso.path import lambda_sequence

    return lambda_sequence(
        LocalBlocks([rows]),
        n_classes,
        problem,
        n_lambdas=recipe.n_lambdas,
        min_ratio=recipe.lambda_min_ratio,
        l1_ratio=recipe.l1_ratio,
    )


def _solve(
    rows: LabelledRows, n_classes: int, problem: Problem, lambdas: FloatArray, l1_ratio: float
) -> GroupLassoPath:
    from cupdask.numerics.group_lasso.path import solve_paths

    return solve_paths(LocalBlocks([rows]), n_classes, [problem], lambdas, l1_ratio=l1_ratio)[0]


def _outcome(path: GroupLassoPath) -> tuple[FloatArray, np.ndarray]:
    return path.held_out_loss, path.converged


def _point(path: GroupLassoPath, index: int) -> Linear:
    return Linear(path.coef[index].astype(np.float64), path.intercept[index].astype(np.float64))


def _held_out_scores(rows: LabelledRows, by_fold: list[Linear]) -> Scores:
    pieces = [Scores.of(linear.logits(rows.X[rows.fold == fold]), "dna") for fold, linear in enumerate(by_fold)]
    return Scores.from_folds(pieces, rows.fold)
