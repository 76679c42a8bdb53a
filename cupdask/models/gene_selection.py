"""The XGBoost paper's protocol: SMOTE, rank genes by boosting, choose their number, tune, refit.

Unlike the paper's scripts, it oversamples and ranks again inside every inner fold.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from distributed import Future
from pydantic import Field, PositiveInt

from cupdask.cluster.workers import Workers
from cupdask.cohort.selection import SampleBlock
from cupdask.features.expression import ExpressionSpace, Profiles
from cupdask.models.expression_folds import ExpressionRecipe, Reduced, Split, block_profiles, profiles
from cupdask.models.expression_predictor import ExpressionPredictor, OnGenes
from cupdask.models.linear import Classifier
from cupdask.models.recipe import Fit, Grid, Resources
from cupdask.models.scores import Scores
from cupdask.models.training_set import TrainingSet
from cupdask.models.trees import Boosting, Trees, grow_trees
from cupdask.numerics.arrays import FloatArray, IntArray
from cupdask.numerics.calibration import calibrated_log_loss
from cupdask.sampling.smote import growth_to_balance, oversample

Rows = tuple[FloatArray, IntArray]
Parameters = dict[str, Any]

_ROWS_PER_GROUP = 1500


@dataclass(frozen=True)
class Ranked:
    """A split with its best genes first: their columns, its balanced training rows and held-out profiles."""

    split: Split
    columns: IntArray
    rows: list[Future]
    held_out: Future | None


@dataclass(frozen=True)
class Trial:
    """One number of genes and set of parameters, with its scores in the inner folds."""

    n_genes: int
    parameters: Parameters
    held_out: Scores
    accuracy: float
    log_loss: float


class SelectedGenesRecipe(ExpressionRecipe):
    gene_counts: Grid[PositiveInt] = (50, 100, 200, 400)
    ranking_rounds: int = Field(12, ge=1, le=10_000)
    smote: bool = True

    @abstractmethod
    def grid(self) -> list[Parameters]:
        """The candidates. The first is used to choose the number of genes."""

    @abstractmethod
    def learn(self, X: FloatArray, labels: IntArray, n_classes: int, parameters: Parameters, seed: int) -> Classifier:
        """Fit one candidate, on a worker."""

    def classifier(self, ranked: Ranked, n_genes: int, parameters: Parameters, workers: Workers) -> Future:
        training = ranked.split.training
        return workers.submit(
            _learn, self, ranked.rows, n_genes, len(training.classes), parameters, training.seed_for("learn")
        )

    def fit(self, training: TrainingSet, prepared: Resources, workers: Workers) -> Fit:
        folds = training.folds(self.inner_folds)
        return self.search(training, folds, self.splits(training, folds, prepared, workers), prepared, workers)

    def search(
        self,
        training: TrainingSet,
        folds: IntArray,
        splits: list[Split],
        resources: Resources,
        workers: Workers,
    ) -> Fit:
        *inner, whole = workers.side_by_side(lambda split: self._ranked(split, resources, workers), splits)

        def trials(candidates: Sequence[tuple[int, Parameters]]) -> list[Trial]:
            by_candidate = [
                [
                    workers.submit(_score, self._predictor(ranked, *candidate, workers), ranked.held_out)
                    for ranked in inner
                ]
                for candidate in candidates
            ]
            pairs = zip(candidates, by_candidate, strict=True)
            return workers.gather(
                [workers.submit(_trial, *candidate, scores, folds, training.labels) for candidate, scores in pairs]
            )

        first, *others = self.grid()
        curve = trials(
            [(count, first) for count in sorted({min(count, len(whole.columns)) for count in self.gene_counts})]
        )
        best = min(curve, key=lambda trial: trial.log_loss)
        tuned = [best, *trials([(best.n_genes, parameters) for parameters in others])]
        best = min(tuned, key=lambda trial: trial.log_loss)

        (predictor,) = workers.gather([self._predictor(whole, best.n_genes, best.parameters, workers)])
        return Fit(
            predictor,
            best.held_out,
            {
                "n_genes": best.n_genes,
                **best.parameters,
                "genes": [predictor.space.genes[column] for column in predictor.columns],
                "accuracy_by_gene_count": [
                    {"n_genes": trial.n_genes, "accuracy": trial.accuracy, "log_loss": trial.log_loss}
                    for trial in curve
                ],
                "grid": [
                    trial.parameters | {"accuracy": trial.accuracy, "log_loss": trial.log_loss} for trial in tuned
                ],
            },
        )

    def _ranked(self, split: Split, resources: Resources, workers: Workers) -> Ranked:
        tumours = split.training.where(split.training.tumours, "tumours")
        n_classes, selection = len(tumours.classes), tumours.selection
        growth = growth_to_balance(tumours.labels, n_classes) if self.smote else np.ones(n_classes)
        groups = selection.grouped(_ROWS_PER_GROUP)
        labels = np.split(tumours.labels, np.cumsum([sum(map(len, group)) for group in groups])[:-1])
        rows = [
            workers.submit(_balanced_rows, group, own, split.space, growth, tumours.seed_for("smote", number))
            for number, (group, own) in enumerate(zip(groups, labels, strict=True))
        ]
        ranking = Boosting(self.ranking_rounds, max_depth=3, colsample_bynode=0.1, max_bin=16)

        def rank() -> IntArray:
            return workers.call(
                _best_first, workers.submit(_grow, rows, n_classes, ranking, tumours.seed_for("ranking"))
            )

        key = ("ranking", split.training.fingerprint, self.space_settings, ranking, self.smote)
        columns = resources.once(key, rank)[: max(self.gene_counts)]
        held_out = split.held_out and profiles(split.held_out, split.space, workers, columns=columns)
        return Ranked(split, columns, [workers.submit(_narrowed, piece, columns) for piece in rows], held_out)

    def _predictor(self, ranked: Ranked, n_genes: int, parameters: Parameters, workers: Workers) -> Future:
        classifier = self.classifier(ranked, n_genes, parameters, workers)
        return workers.submit(_assemble, ranked.split.reduced, classifier, ranked.columns[:n_genes])


def stacked(rows: Sequence[Rows], n_columns: int | None = None) -> Rows:
    return np.concatenate([X[:, :n_columns] for X, _ in rows]), np.concatenate([labels for _, labels in rows])


def _balanced_rows(
    blocks: list[SampleBlock], labels: IntArray, space: ExpressionSpace, growth: FloatArray, seed: int
) -> Rows:
    X = np.concatenate([block_profiles(block, None, space, np.arange(len(space.genes))).genes for block in blocks])
    return oversample(X, labels, growth, seed)


def _grow(rows: Sequence[Rows], n_classes: int, boosting: Boosting, seed: int) -> Trees:
    return grow_trees(*stacked(rows), n_classes, boosting, seed)


def _best_first(trees: Trees) -> IntArray:
    return np.argsort(-trees.importance(), kind="stable")


def _narrowed(rows: Rows, columns: IntArray) -> Rows:
    return rows[0][:, columns], rows[1]


def _learn(
    recipe: SelectedGenesRecipe,
    rows: Sequence[Rows],
    n_genes: int,
    n_classes: int,
    parameters: Parameters,
    seed: int,
) -> Classifier:
    return recipe.learn(*stacked(rows, n_genes), n_classes, parameters, seed)


def _assemble(reduced: Reduced, classifier: Classifier, columns: IntArray) -> ExpressionPredictor:
    return ExpressionPredictor(reduced.space, reduced.detector, OnGenes(classifier), columns)


def _score(predictor: ExpressionPredictor, held_out: Profiles) -> Scores:
    assert predictor.columns is not None
    return predictor.score_profiles(replace(held_out, genes=held_out.genes[:, : len(predictor.columns)]))


def _trial(n_genes: int, parameters: Parameters, by_fold: list[Scores], folds: IntArray, labels: IntArray) -> Trial:
    scores = Scores.from_folds(by_fold, folds)
    rows = scores.scored & (labels >= 0)
    logits, truth = scores.logits[rows], labels[rows]
    return Trial(
        n_genes,
        parameters,
        scores,
        float(np.mean(logits.argmax(axis=1) == truth)),
        calibrated_log_loss(logits, truth),
    )
