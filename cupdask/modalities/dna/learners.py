"""The learners of DNA: the group lasso, boosted trees, a random forest and a neural network."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from distributed import Future
from scipy.sparse import csr_array, diags_array, vstack

from cupdask.cluster.workers import WorkerBlocks, Workers
from cupdask.evidence.kinds import SEGMENTS
from cupdask.evidence.views import View, view
from cupdask.learners.boosting import Boosting, Distribution, Rows, WorkerRows, spans_workers
from cupdask.learners.lasso import PathSettings, fit_lasso
from cupdask.learners.member import Folded
from cupdask.modalities.dna.examples import ORIGINAL, BlockMasking, DnaRows, Tumours
from cupdask.modalities.dna.features.design import Design, sparse_rows
from cupdask.modalities.dna.features.gene_parts import PART
from cupdask.modalities.dna.members import Filling, Lasso, NetworkOnColumns, TreeInputs, TreesOnColumns
from cupdask.numerics.arrays import BoolArray, FloatArray, IntArray, round_rows
from cupdask.numerics.group_lasso.problem import LabelledRows
from cupdask.numerics.network.model import Examples, Network, NetworkSettings, average
from cupdask.sampling.folds import named_seed

if TYPE_CHECKING:
    from cupdask.numerics.network.fit import Training


_MIN_TO_FILL = 20  # in a column with hardly a finding, filled-in values would be all that varies, and mark the panel
_DENSE_ROWS = 2048
_MOST_FOR_LASSO = 200_000  # tumours of a large cohort; a linear member learns hardly anything from more
_NEUTRAL_REGION = 0.3  # on the scale from -1 to 1, a region within this of 0 is neither gained nor lost


_FULL_EPOCHS_UP_TO = 25_000  # tumours; beyond, the epochs fall with the root of their number
_ROUNDS = 80  # the lanes are as many as leave about this number of rounds
_MOST_LANES = 64
# For `round_rows`. Errors cancel over the hidden units, so a wider network bears a coarser grid, up to a limit.
# Those of the linear path reach the logits as they are.
_COARSENESS_PER_UNIT = 1 / 1920
_COARSEST = 1 / 2
_LINEAR_COARSENESS = 1 / 16


class LassoLearner(PathSettings):
    """Fits a group lasso to the original tumours, with blocks hidden at random if they are masked."""

    def fit(self, rows: DnaRows, workers: Workers) -> Folded:
        is_assay = rows.columns.kinds == "assay"
        usual = np.where((rows.carriers >= _MIN_TO_FILL) & ~is_assay & bool(rows.masking), rows.usual, 0)
        is_amount = (rows.columns.genes == "") & ~np.isin(rows.columns.kinds, ["variant", "fusion"])
        filling = Filling(usual.astype(np.float32), (usual * is_amount).astype(np.float32))
        # Filling stands in for the columns that describe a panel, so only those that mark whole blocks are read.
        read = ~is_assay | np.array([column.name == "measured" for column in rows.columns.each])
        read &= rows.columns.kinds != PART  # they would split up a gene's odds ratio, which users read
        kept, fits = [columns & read for columns in rows.kept], {}
        # Every step of the solver reads all its rows, so they must stay in memory. A large cohort's pieces are mixed.
        pieces = rows.pieces[:: math.ceil(rows.n_tumours / _MOST_FOR_LASSO) if rows.is_large else 1]
        for facts, masking in _maskings(rows.masking).items():
            blocks = [
                workers.submit(_labelled, piece, filling, masking, rows.seed_for("lasso", number))
                for number, piece in enumerate(pieces)
            ]
            fits[facts] = fit_lasso(blocks, rows.n_classes, kept, self, workers)
        by_fold = zip(*([*fit.by_fold, fit.final] for fit in fits.values()), strict=True)
        members = [workers.put(Lasso(dict(zip(fits, linears, strict=True)), filling)) for linears in by_fold]
        return Folded.of(members, next(iter(fits.values())).chosen)


def _maskings(masking: BlockMasking | None) -> dict[View, BlockMasking | None]:
    """One lasso with segments and one without, since no one set of coefficients suits both."""
    if masking is None or SEGMENTS not in masking.hidden_shares:
        return {View(): masking}
    shares = {view(SEGMENTS): 0.0, View(): 1.0}
    return {
        facts: replace(masking, hidden_shares={**masking.hidden_shares, SEGMENTS: share})
        for facts, share in shares.items()
    }


def _labelled(tumours: Tumours, filling: Filling, masking: BlockMasking | None, seed: int) -> LabelledRows:
    tumours = tumours.take(tumours.labels >= 0)
    design = tumours.versions[ORIGINAL]
    if masking is None:
        return LabelledRows(design.values, tumours.labels, tumours.folds)
    hidden = masking.draw(len(design), seed)
    offsets = masking.offsets(design.views, tumours.sources, hidden)
    return LabelledRows(_filled(design.without(hidden), filling), tumours.labels, tumours.folds, offsets=offsets)


def _filled(design: Design, filling: Filling) -> csr_array:
    parts = np.array_split(np.arange(len(design)), 1 + len(design) // _DENSE_ROWS)
    return vstack([sparse_rows(filling.inputs(design.take(rows))) for rows in parts], "csr")


@dataclass(frozen=True)
class TreeLearner:
    """Boosts on the columns that the earlier lasso `guide` leans on most, over each tumour and one masked copy."""

    guide: str
    n_columns: int
    boosting: Boosting
    distributed: Distribution

    def boosts_across_workers(self, n_tumours: int, is_large: bool) -> bool:
        """Whether a fit to this many tumours spans the workers. `is_large` is as for `DnaRows`."""
        return spans_workers(_n_tree_rows(n_tumours, is_large), self.n_columns, self.distributed)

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
                    _tree_rows, piece, fold, inputs, rows.masking, rows.is_large, rows.seed_for("trees", fold, number)
                )
                for number, piece in enumerate(rows.pieces)
            ]
            matrix = WorkerRows(pieces, _n_tree_rows(rows.n_tumours, rows.is_large), len(columns), rows.n_classes)
            trees = matrix.grow(self.boosting, rows.seed_for("trees", fold), self.distributed, workers)
            members.append(workers.submit(TreesOnColumns, trees, inputs))
        return Folded.of(members)


def _n_tree_rows(n_tumours: int, is_large: bool) -> int:
    return n_tumours if is_large else 2 * n_tumours


def _strongest(lasso: Lasso, spread: FloatArray, kept: BoolArray, n_columns: int) -> IntArray:
    strength = (np.linalg.norm(lasso.richest.coef, axis=1) + 1e-9) * spread
    candidates = np.flatnonzero(kept)
    return np.sort(candidates[np.argsort(-strength[candidates], kind="stable")[:n_columns]])


def _tree_rows(
    tumours: Tumours, held_out: int, inputs: TreeInputs, masking: BlockMasking, either: bool, seed: int
) -> Rows:
    """The trees' training rows: each tumour and its masked copy or, with `either`, only one of the two."""
    usable, pieces = np.flatnonzero((tumours.folds != held_out) & (tumours.labels >= 0)), []
    for version in (ORIGINAL, 1):
        rows = usable[version::2] if either else usable
        design, hidden = tumours.versions[version].take(rows), masking.draw(len(rows), seed) if version else {}
        offsets = masking.offsets(design.views, tumours.sources[rows], hidden)
        pieces.append(Rows(inputs.as_entries(design.values_without(hidden)), tumours.labels[rows], offsets))
    return Rows.concatenate(pieces)


@dataclass(frozen=True)
class _Forest:
    """A fitted random forest on some of the columns."""

    trees: Any
    columns: BoolArray
    n_classes: int

    def logits(self, design: Design) -> FloatArray:
        votes = np.zeros((len(design), self.n_classes))
        if len(design):
            votes[:, self.trees.classes_] = self.trees.predict_proba(design.values[:, self.columns].toarray())
        return np.log(votes + 0.5 / self.trees.n_estimators)  # no vote counts as half a tree's


@dataclass(frozen=True)
class ForestLearner:
    """Grows scikit-learn's forest, a comparator that cannot be saved. It has nothing to tune in the inner folds."""

    n_trees: int

    def fit(self, rows: DnaRows, workers: Workers) -> Folded:
        *inner, final = (
            workers.submit(
                _grow_forest, list(rows.pieces), fold, kept, rows.n_classes, self.n_trees, rows.seed_for("forest", fold)
            )
            for fold, kept in enumerate(rows.kept)
        )
        return Folded(inner, final)


def _grow_forest(
    pieces: Sequence[Tumours], held_out: int, columns: BoolArray, n_classes: int, n_trees: int, seed: int
) -> _Forest:
    from sklearn.ensemble import RandomForestClassifier

    tumours = Tumours.concatenate([piece.take((piece.folds != held_out) & (piece.labels >= 0)) for piece in pieces])
    X = tumours.versions[ORIGINAL].values[:, columns].tocsc()
    trees = RandomForestClassifier(n_trees, random_state=seed).fit(X, tumours.labels)
    return _Forest(trees, columns, n_classes)


@dataclass(frozen=True)
class NetworkLearner:
    """Trains a network without each inner fold. The final member is their mean, which is better than any one."""

    settings: NetworkSettings

    def fit(self, rows: DnaRows, workers: Workers) -> Folded:
        assert rows.masking is not None
        classes = np.arange(rows.n_classes) if rows.output_classes is None else rows.output_classes
        if rows.is_large:
            return Folded.of([self._fit_in_lanes(rows, _Draws(0, rows.kept[0], rows.masking, classes), workers)])
        pieces = list(rows.pieces)
        inner = [
            workers.submit(
                _fit, pieces, _Draws(fold, kept, rows.masking, classes), self.settings, rows.seed_for("network", fold)
            )
            for fold, kept in enumerate(rows.kept[:-1])
        ]
        return Folded(inner, workers.submit(_mean, inner))

    def _fit_in_lanes(self, rows: DnaRows, draws: "_Draws", workers: Workers) -> Future:
        """In each round, a few lanes each carry the network through one piece, and their results are averaged.

        The lanes depend on the data and the seed alone, so any number of workers gives the same network.
        """
        epochs = math.ceil(self.settings.epochs * min(1, math.sqrt(_FULL_EPOCHS_UP_TO / rows.n_tumours)))
        rng, shared = np.random.default_rng(rows.seed_for("network")), workers.put(draws)
        turns = [(epoch, place) for epoch in range(epochs) for place in rng.permutation(len(rows.pieces)).tolist()]
        n_lanes = min(max(len(turns) // _ROUNDS, 2), _MOST_LANES, len(rows.pieces))
        sums = WorkerBlocks(workers, rows.pieces).sum(_column_sums, shared)
        training = workers.submit(_start, sums, len(draws.classes), self.settings, rows.seed_for("network", "start"))
        for first in range(0, len(turns), n_lanes):
            span = first / len(turns), min((first + n_lanes) / len(turns), 1)
            lanes = [
                workers.submit(
                    _advance, training, rows.pieces[place], shared, epoch, span, rows.seed_for("network", epoch, place)
                )
                for epoch, place in turns[first : first + n_lanes]
            ]
            training = workers.submit(_merge, lanes)
        return workers.submit(_finish, training, draws.classes)


@dataclass(frozen=True)
class _Draws:
    """One network's examples. In each epoch a tumour shows the next of its versions, with other blocks hidden."""

    held_out: int
    kept: BoolArray
    masking: BlockMasking
    classes: IntArray  # of the network's outputs

    def groups(self, piece: Tumours) -> Iterator[Tumours]:
        """The piece's tumours in a group for each version, which is the one that they show first."""
        rows, screening = np.flatnonzero(piece.folds != self.held_out), diags_array(self.kept.astype(np.float32))
        for first in range(len(piece.versions)):
            group = piece.take(rows[first :: len(piece.versions)])
            if not self.kept.all():
                versions = {key: replace(one, values=one.values @ screening) for key, one in group.versions.items()}
                group = replace(group, versions=versions)
            yield group

    def examples(self, group: Tumours, turn: int, seed: int) -> Examples:
        design = group.versions[turn % len(group.versions)]
        hidden = self.masking.draw(len(design), seed)
        offsets = self.masking.offsets(design.views, group.sources, hidden)
        hidden, offsets = self.masking.bare(hidden, offsets, group.sources, seed + 1)
        return Examples(design.values_without(hidden), group.targets, offsets[:, self.classes])

    def of_piece(self, piece: Tumours, epoch: int, seed: int) -> list[Examples]:
        groups = enumerate(self.groups(piece))
        return [self.examples(group, number + epoch, named_seed(seed, number)) for number, group in groups]


def _fit(pieces: Sequence[Tumours], draws: _Draws, settings: NetworkSettings, seed: int) -> NetworkOnColumns:
    from cupdask.numerics.network.fit import fit_network

    groups = [group for piece in pieces for group in draws.groups(piece)]

    def draw(epoch: int) -> Iterator[Examples]:
        for number in np.random.default_rng(named_seed(seed, epoch)).permutation(len(groups)).tolist():
            yield draws.examples(groups[number], number + epoch, named_seed(seed, epoch, number))

    return NetworkOnColumns.of(fit_network(draw, len(draws.classes), settings, seed), draws.classes)


def _mean(members: Sequence[NetworkOnColumns]) -> NetworkOnColumns:
    return _rounded(average([member.network for member in members]), members[0].classes)


def _rounded(network: Network, classes: IntArray | None) -> NetworkOnColumns:
    """A final member, whose weights on the columns are rounded so that they take far less room when saved."""
    hidden = round_rows(network.hidden_weights, min(_COARSENESS_PER_UNIT * len(network.hidden_bias), _COARSEST))
    linear = round_rows(network.linear_weights, _LINEAR_COARSENESS)
    return NetworkOnColumns.of(replace(network, hidden_weights=hidden, linear_weights=linear), classes)


def _column_sums(piece: Tumours, draws: _Draws) -> tuple[int, FloatArray]:
    from cupdask.numerics.network.fit import column_sums

    return column_sums(draws.of_piece(piece, 0, 0))


def _start(sums: tuple[int, FloatArray], n_classes: int, settings: NetworkSettings, seed: int) -> "Training":
    from cupdask.numerics.network.fit import Training

    return Training.start(*sums, n_classes, settings, np.random.default_rng(seed))


def _advance(
    training: "Training", piece: Tumours, draws: _Draws, epoch: int, span: tuple[float, float], seed: int
) -> "Training":
    examples, training = draws.of_piece(piece, epoch, seed), training.copy()
    training.advance(examples, sum(map(len, examples)), span, np.random.default_rng(seed))
    return training


def _merge(lanes: Sequence["Training"]) -> "Training":
    return lanes[0].mean(lanes)


def _finish(training: "Training", classes: IntArray) -> NetworkOnColumns:
    return _rounded(training.network(), classes)
