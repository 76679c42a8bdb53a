"""Training the DNA members on each tumour and a thinned copy of it, and scoring the inner folds in every view."""

import logging
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Literal

import numpy as np
import pandas as pd
from distributed import Future
from pydantic import Field, PositiveInt

from cupdask.cluster.row_blocks import WorkerBlocks
from cupdask.cluster.workers import Workers
from cupdask.cohort import schema
from cupdask.cohort.selection import SampleBlock
from cupdask.features.assay import NEEDS, Assay, fit_assay
from cupdask.features.dna_evidence import ALTERED, ANY_CALLS, CONSEQUENCES, DnaFeaturiser
from cupdask.features.mutations import Variants
from cupdask.features.novelty import Novelty
from cupdask.models.ensemble.dna_design import BLOCKS, SPECTRA, DnaRows, blocks_in, blocks_measured, views_of
from cupdask.models.ensemble.dna_members import DnaLearners, DnaMembers, patterns
from cupdask.models.lasso_fit import PathSettings, fit_lasso
from cupdask.models.linear import Linear
from cupdask.models.scores import Scores
from cupdask.models.screened_columns import Screened, union_of
from cupdask.models.training_set import TrainingSet
from cupdask.models.tree_fit import WorkerRows
from cupdask.models.trees import Boosting, Rows
from cupdask.numerics.arrays import BoolArray, FloatArray, IntArray
from cupdask.numerics.group_lasso.problem import LabelledRows
from cupdask.sampling.thinning import Thinning

_OPTIONAL = (*SPECTRA, schema.COPY_NUMBER)
_MIN_SHARE = 0.5
_MAX_COPY_NUMBER_GENES = 600
_MIN_TO_FILL = 20
_NOVELTY_ROWS = 5000

logger = logging.getLogger(__name__)


class DnaSettings(PathSettings):
    n_variants: int = Field(300, ge=0, le=20_000)
    n_genes: int = Field(400, ge=1, le=20_000)
    n_lambdas: int = Field(12, ge=2, le=500)
    lambda_min_ratio: float = Field(0.015, gt=0, lt=1)
    thinning: Literal["auto"] | bool = "auto"
    tree_columns: Literal["auto"] | PositiveInt = "auto"
    max_depth: Literal["auto"] | PositiveInt = "auto"
    rounds: int = Field(120, ge=1, le=10_000)

    def for_assay(self, assay: Assay) -> "DnaSettings":
        """A panel's evidence lies in many sparse columns and their pairs; an exome's in a dense, noisy spectrum."""
        usual = {"thinning": True, "tree_columns": 160, "max_depth": 4}
        if assay.genes:
            usual = {"thinning": False, "tree_columns": 400, "max_depth": 6}
        return self.model_copy(update={name: value for name, value in usual.items() if getattr(self, name) == "auto"})

    @property
    def boosting(self) -> Boosting:
        return Boosting(
            self.rounds, min(18 / self.rounds, 0.3), int(self.max_depth), colsample_bynode=0.3, subsample=0.5
        )


@dataclass(frozen=True)
class _Labelled:
    """Some tumours, and copies of them. `shown` hides blocks so that every class lacks each equally often."""

    rows: DnaRows
    copies: DnaRows | None
    labels: IntArray
    folds: IntArray
    shown: BoolArray

    @property
    def versions(self) -> list[DnaRows]:
        return [replace(rows, has=rows.has & self.shown) for rows in (self.rows, self.copies) if rows is not None]


def fit_dna(
    training: TrainingSet, screened: Screened, settings: DnaSettings, workers: Workers
) -> tuple[DnaMembers, dict[str, Scores], dict[str, Any]]:
    """The members; for each view, the inner folds' scores of the tumours; and what tuning chose."""
    n_classes, assay = len(training.classes), fit_assay(training.selection, workers)
    shown, blocks = _even_blocks(training, assay, workers)
    variants, genes = union_of(screened.variants), union_of(screened.genes)
    featuriser = DnaFeaturiser(
        Variants(variants, tuple(screened.variant_names.loc[variants])),
        tuple(screened.gene_names.loc[genes]),
        _copy_number_genes(training, assay, workers) if schema.COPY_NUMBER in blocks else (),
        blocks,
    )
    settings = settings.for_assay(assay)
    labelled = _labelled(
        training, screened.folds, shown, (assay, featuriser), bool(settings.thinning), settings.block_rows, workers
    )
    total, squares, n_known = labelled.sum(_moments)
    mean = total / n_known.clip(1)
    # In a column with hardly a finding, the filled-in values would be all that varies, and would mark the panel.
    usual = np.where(total >= _MIN_TO_FILL, mean, 0).astype(np.float32)
    layout: DnaRows = workers.call(_layout, labelled.futures[0])
    kept = [
        _screened_columns(layout, featuriser, np.isin(variants, own_variants), np.isin(genes, own_genes))
        for own_variants, own_genes in zip(screened.variants, screened.genes, strict=True)
    ]

    def lasso(view: str) -> Any:
        in_view = blocks_in(view)[layout.block]
        rows = labelled.map(_lasso_rows, view, usual).futures
        return fit_lasso(rows, n_classes, [mask[in_view] for mask in kept], settings, workers)

    views = views_of(blocks)
    lassos = dict(zip(views, workers.side_by_side(lasso, views), strict=True))
    tree_views = tuple(view for view in views if view != ANY_CALLS or CONSEQUENCES not in blocks)
    spread = np.sqrt((squares / n_known.clip(1) - mean**2).clip(0))

    def learners(fold: int) -> Future:
        linear = {
            view: _widened([*fit.by_fold, fit.final][fold], blocks_in(view)[layout.block])
            for view, fit in lassos.items()
        }
        strength = sum(np.linalg.norm(linear[view].coef, axis=1) for view in tree_views) * spread
        columns = _tree_columns(layout, strength, tree_views[0], kept[fold], int(settings.tree_columns))
        seed = training.seed_for("dna-trees", fold)
        pieces = [
            workers.submit(_tree_rows, piece, fold, tree_views, columns, seed + number)
            for number, piece in enumerate(labelled.futures)
        ]
        rows = WorkerRows(pieces, 2 * len(training), len(columns), n_classes)
        trees = rows.grow(settings.boosting, seed, settings.distributed, workers)
        return workers.submit(DnaLearners, linear, trees, columns, tree_views)

    *inner, final = [learners(fold) for fold in range(len(kept))]
    novelty = workers.call(
        _novelty, labelled.map(_pattern_sample, _NOVELTY_ROWS / len(training)).futures, training.seed_for("novelty")
    )
    members = DnaMembers(assay, featuriser, usual, novelty, workers.gather([final])[0])
    by_block = labelled.map(_held_out_scores, workers.put(members), inner).collect()
    held_out = {view: Scores.concatenate([scores[view] for scores in by_block]) for view in views}
    return members, held_out, {view: fit.chosen for view, fit in lassos.items()}


def _even_blocks(training: TrainingSet, assay: Assay, workers: Workers) -> tuple[BoolArray, tuple[str, ...]]:
    """Hide each block at random until all classes have it equally often, so that having it tells nothing."""
    measured = np.concatenate(workers.map(_measured, training.selection.blocks, assay))
    shown, blocks = np.ones((len(training), len(BLOCKS)), bool), []
    sizes = np.bincount(training.labels, minlength=len(training.classes))
    for block in (CONSEQUENCES, *_OPTIONAL):
        has = measured[:, BLOCKS.index(block)]
        shares = np.bincount(training.labels, has, len(sizes)) / sizes.clip(1)
        least = shares[sizes >= min(5, sizes.max())].min()
        if least >= _MIN_SHARE:
            blocks.append(block)
            chance = least / shares.clip(least)[training.labels]
            shown[:, BLOCKS.index(block)] = (
                np.random.default_rng(training.seed_for("shown", block)).random(len(has)) < chance
            )
        elif has.mean() > 0.15:
            logger.info(f"{block} is not used: some type has it for under {_MIN_SHARE:.0%} of its tumours.")
    return shown, tuple(blocks)


def _measured(block: SampleBlock, assay: Assay) -> BoolArray:
    return blocks_measured(assay.read(block.read(NEEDS)))


def _copy_number_genes(training: TrainingSet, assay: Assay, workers: Workers) -> tuple[str, ...]:
    """Of a whole genome's table, the genes that are most often altered."""
    altered = pd.concat(workers.map(_alterations, training.selection.blocks)).groupby(level=0).sum()
    altered = altered[altered.index.isin(assay.genes)] if assay.genes else altered
    return tuple(sorted(altered[altered >= 2].nlargest(_MAX_COPY_NUMBER_GENES).index))


def _alterations(block: SampleBlock) -> pd.Series:
    genes, states = block.read([schema.COPY_NUMBER]).matrices.get(schema.COPY_NUMBER, ((), np.empty((0, 0))))
    return pd.Series((np.abs(states) >= ALTERED).sum(axis=0), pd.Index(genes, dtype=str))


def _labelled(
    training: TrainingSet,
    folds: IntArray,
    shown: BoolArray,
    reading: tuple[Assay, DnaFeaturiser],
    thinning: bool,
    n_rows: int,
    workers: Workers,
) -> WorkerBlocks:
    selection, shared = training.selection, workers.put(reading)
    pieces = zip(selection.blocks, *map(selection.split, (training.labels, folds, shown)), strict=True)
    blocks = iter(
        [
            workers.submit(_read, shared, Thinning(training.seed_for("thinning", number)) if thinning else None, *piece)
            for number, piece in enumerate(pieces)
        ]
    )
    return WorkerBlocks(
        workers, [workers.submit(_joined, list(islice(blocks, len(group)))) for group in selection.grouped(n_rows)]
    )


def _read(
    reading: tuple[Assay, DnaFeaturiser], thinning: Thinning | None, block: SampleBlock, *labelling: Any
) -> _Labelled:
    (assay, featuriser), evidence = reading, block.read((*NEEDS, *_OPTIONAL))
    copies = DnaRows.of(assay.read(thinning(evidence)), featuriser) if thinning else None
    return _Labelled(DnaRows.of(assay.read(evidence), featuriser), copies, *labelling)


def _joined(pieces: list[_Labelled]) -> _Labelled:
    copies = [piece.copies for piece in pieces if piece.copies is not None]
    labelling = (np.concatenate([getattr(piece, name) for piece in pieces]) for name in ("labels", "folds", "shown"))
    return _Labelled(
        DnaRows.concatenate([piece.rows for piece in pieces]),
        DnaRows.concatenate(copies) if copies else None,
        *labelling,
    )


def _layout(piece: _Labelled) -> DnaRows:
    return piece.rows.take(np.empty(0, int))


def _moments(piece: _Labelled) -> tuple[FloatArray, FloatArray, FloatArray]:
    rows = piece.rows
    n_known = rows.has.sum(axis=0)[rows.block] - rows.unknown.sum(axis=0, dtype=float)
    return rows.values.sum(axis=0, dtype=float), rows.values.power(2).sum(axis=0, dtype=float), n_known


def _screened_columns(layout: DnaRows, featuriser: DnaFeaturiser, variants: BoolArray, genes: BoolArray) -> BoolArray:
    """All columns but those of the variants and genes that one split's screening did not keep."""
    dropped = {gene for gene, kept in zip(featuriser.genes, genes, strict=True) if not kept}
    of_calls = np.isin(layout.block, [BLOCKS.index(ANY_CALLS), BLOCKS.index(CONSEQUENCES)])
    mask = ~(of_calls & np.array([name.split()[0] in dropped for name in layout.names]))
    mask[: len(variants)] = variants
    return mask


def _lasso_rows(piece: _Labelled, view: str, usual: FloatArray) -> LabelledRows:
    rows, n_versions = DnaRows.concatenate(piece.versions), len(piece.versions)
    allowed = rows.allows(view)
    X = rows.take(allowed).filled(usual)[:, blocks_in(view)[rows.block]]
    return LabelledRows(X, np.tile(piece.labels, n_versions)[allowed], np.tile(piece.folds, n_versions)[allowed])


def _widened(linear: Linear, columns: BoolArray) -> Linear:
    coef = np.zeros((len(columns), len(linear.intercept)), np.float32)
    coef[columns] = linear.coef
    return Linear(coef, linear.intercept)


def _tree_columns(layout: DnaRows, strength: FloatArray, view: str, kept: BoolArray, n_columns: int) -> IntArray:
    """The burden, and the columns that the same split's lassos lean on most."""
    strength = np.where(np.array(layout.names) == "burden", np.inf, strength)
    candidates = np.flatnonzero(
        kept & blocks_in(view)[layout.block] & ~np.char.startswith(layout.names, "burden above")
    )
    return np.sort(candidates[np.argsort(-strength[candidates], kind="stable")[:n_columns]])


def _tree_rows(piece: _Labelled, held_out: int, views: tuple[str, ...], columns: IntArray, seed: int) -> Rows:
    """Each tumour as it is, and again, thinned if it was, in a view chosen at random."""
    rng, original, copy = np.random.default_rng(seed), piece.versions[0], piece.versions[-1]
    masks = np.array([blocks_in(view) for view in views])[rng.integers(len(views), size=len(copy))]
    X = np.concatenate([original.with_gaps(columns, original.has), copy.with_gaps(columns, copy.has & masks)])
    kept = np.tile((piece.folds != held_out) & original.allows(views[-1]), 2)
    return X[kept], np.tile(piece.labels, 2)[kept]


def _pattern_sample(piece: _Labelled, share: float) -> dict[str, FloatArray]:
    step = max(round(1 / share), 1)
    return {name: profiles[judged][::step] for name, (profiles, judged) in patterns(piece.rows).items()}


def _novelty(samples: list[dict[str, FloatArray]], seed: int) -> dict[str, Novelty]:
    fitted = {name: Novelty.fit(np.concatenate([sample[name] for sample in samples]), seed) for name in samples[0]}
    return {name: novelty for name, novelty in fitted.items() if novelty}


def _held_out_scores(piece: _Labelled, members: DnaMembers, by_fold: list[DnaLearners]) -> dict[str, Scores]:
    parts = [
        (replace(members, learners=learners), piece.rows.take(piece.folds == fold))
        for fold, learners in enumerate(by_fold)
    ]
    return {
        view: Scores.from_folds([own.score_view(rows, view) for own, rows in parts], piece.folds)
        for view in members.learners.lassos
    }
