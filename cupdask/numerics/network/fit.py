"""Train a network by AdamW, with dropout and one cycle of the learning rate.

In training its inputs are scaled, and split into a dense and a sparse part.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cupdask.numerics import compiling
from cupdask.numerics.arrays import FloatArray, IntArray
from cupdask.numerics.network.model import Draw, Examples, Labels, Network, NetworkSettings, gelu_and_slope

_WARM_UP = 0.2  # the share of training over which the learning rate rises
_FEWEST_BATCHES = 32  # in an epoch, or a small cohort would get too few steps to learn from
_SMALLEST_BATCH = 8  # in rows, even if an epoch then has fewer batches
_DENSE_SHARE = 0.15  # a column that is non-zero in more of the rows is quicker in a dense product
_CONSTANT = 1e-10  # a variance below this share of the mean square is rounding
_LOWEST_LOGIT = -30.0  # keeps products of probabilities clear of subnormal numbers, which are slow

_MOMENTUM = np.float32(0.9)
_SQUARE_MOMENTUM = np.float32(0.99)
_EPSILON = np.float32(1e-8)
_FLOOR = np.float32(1e-30)  # keeps a rare column's fading moments clear of subnormal numbers, which are slow

kernel = partial(compiling.kernel, fastmath={"contract"})


def fit_network(draw: Draw, n_classes: int, settings: NetworkSettings, seed: int) -> Network:
    """Train a network on the rows that `draw` gives for each epoch. The same rows and seed give the same network.

    Epoch 0 is drawn twice, first to measure the columns' scales and the length of an epoch. Only
    `settings.shuffled_rows` are shuffled together, so a longer epoch should give its pieces in a random order.
    """
    rng = np.random.default_rng(seed)
    n_rows, sums = column_sums(draw(0))
    training = Training.start(n_rows, sums, n_classes, settings, rng)
    for epoch in range(settings.epochs):
        training.advance(draw(epoch), n_rows, (epoch / settings.epochs, (epoch + 1) / settings.epochs), rng)
    return training.network()


class Layers(NamedTuple):
    """A network's weights in training, or their gradient. One product serves the hidden units and the linear path."""

    first: FloatArray  # (n_features, n_hidden + n_classes)
    bias: FloatArray  # (n_hidden + n_classes,)
    output: FloatArray  # (n_hidden, n_classes)


@dataclass(frozen=True)
class Batch:
    """A few scaled rows. Their leading columns are in `dense`, and the others are lists of entries."""

    dense: FloatArray
    rows: IntArray
    columns: IntArray
    values: FloatArray

    def drop_out(self, rate: float, rng: np.random.Generator) -> None:
        for part in (self.dense, self.values):
            part *= dropout_mask(part.shape, rate, rng)

    def times(self, weights: FloatArray) -> FloatArray:
        """batch @ weights."""
        product = self.dense @ weights[: self.dense.shape[1]]
        add_sparse_product(self.rows, self.columns, self.values, weights, product)
        return product

    def transposed_times(self, terms: FloatArray, out: FloatArray) -> None:
        """out = batch.T @ terms."""
        n_dense = self.dense.shape[1]
        np.matmul(self.dense.T, terms, out=out[:n_dense])
        out[n_dense:] = 0
        add_sparse_product(self.columns, self.rows, self.values, terms, out)


@dataclass(frozen=True)
class Scaling:
    """How raw columns become inputs. Dense columns come first, and only they are centred."""

    places: IntArray  # (n_features,) each raw column's place among the inputs
    centres: FloatArray  # (n_dense,)
    factors: FloatArray  # (n_features,) in the order of the inputs; 0 for a column that never varied
    n_rows: int  # how many rows it was measured on

    @classmethod
    def of(cls, n_rows: int, sums: FloatArray, rarity_damping: float) -> "Scaling":
        """Scale each column by its SD, but damp those that are mostly zero, which would else be learnt by heart.

        To its variance is added `rarity_damping`, times its share of zeros, times its other entries' mean square.
        """
        if not n_rows:
            raise ValueError("There are no rows to train the network on.")
        if not np.isfinite(sums).all():
            raise ValueError("The network's features must all be finite.")

        shares, means, squares = sums.T / n_rows
        variances = squares - means**2
        varies = variances > _CONSTANT * squares
        factors = np.zeros(len(sums), np.float32)
        damping = rarity_damping * (1 - shares[varies]) * squares[varies] / shares[varies]
        factors[varies] = (variances[varies] + damping) ** -0.5

        is_dense = shares > _DENSE_SHARE
        order = np.argsort(~is_dense, kind="stable")
        return cls(np.argsort(order).astype(np.uint32), means[is_dense].astype(np.float32), factors[order], n_rows)

    def batch(self, X: sparse.csr_array, rows: IntArray) -> Batch:
        """The inputs of `rows` of `X`."""
        _check_width(X, len(self.places))
        n_dense = len(self.centres)
        dense, entry_rows, columns, values = split_rows(X.indptr, X.indices, X.data, rows, self.places, n_dense)
        dense -= self.centres
        dense *= self.factors[:n_dense]
        return Batch(dense, entry_rows, columns, values * self.factors[columns])

    def on_raw_scale(self, weights: FloatArray, bias: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The weights and bias that do to raw columns what `weights` and `bias` do to the inputs."""
        scaled = weights * self.factors[:, None]
        return scaled[self.places], bias - self.centres @ scaled[: len(self.centres)]


@dataclass
class Training:
    """A network in training, with AdamW's state. Copies may learn from different rows, and then be averaged."""

    settings: NetworkSettings
    scaling: Scaling
    layers: Layers
    moments: list[FloatArray]  # for each layer, (2, n_weights)
    step: int = 0

    @classmethod
    def start(
        cls, n_rows: int, sums: FloatArray, n_classes: int, settings: NetworkSettings, rng: np.random.Generator
    ) -> "Training":
        """`n_rows` and `sums` are the `column_sums` of one epoch."""
        scaling = Scaling.of(n_rows, sums, settings.rarity_damping)
        layers = _initial_layers(len(scaling.places), settings.hidden_units, n_classes, rng)
        return cls(settings, scaling, layers, [np.zeros((2, layer.size), np.float32) for layer in layers])

    def advance(
        self, pieces: Iterable[Examples], n_rows: int, span: tuple[float, float], rng: np.random.Generator
    ) -> None:
        """Pass once over about `n_rows` rows. `span` is where that lies in all of training, from 0 to 1."""
        settings, layers, n_seen = self.settings, self.layers, 0
        gradient, decays = Layers(*map(np.empty_like, layers)), (settings.weight_decay, 0.0, settings.weight_decay)
        for batch, labels in _batches(pieces, layers.output.shape[1], self.scaling, settings, rng):
            n_batch = len(labels.targets)
            batch.drop_out(settings.input_dropout, rng)
            hidden_mask = dropout_mask((n_batch, settings.hidden_units), settings.dropout, rng)
            write_gradient(layers, batch, labels, hidden_mask, gradient)

            progress = span[0] + (span[1] - span[0]) * min((n_seen + n_batch / 2) / n_rows, 1)
            rate = settings.learning_rate * _one_cycle(progress)
            self.step, n_seen = self.step + 1, n_seen + n_batch
            for layer, slopes, moment, decay in zip(layers, gradient, self.moments, decays, strict=True):
                adamw_step(layer.ravel(), slopes.ravel(), moment, self.step, rate, float(decay))

    def copy(self) -> "Training":
        return replace(self, layers=Layers(*map(np.copy, self.layers)), moments=list(map(np.copy, self.moments)))

    @staticmethod
    def mean(copies: Sequence["Training"]) -> "Training":
        """The average of copies that set out from the same state."""
        layers = (np.mean(arrays, axis=0) for arrays in zip(*(one.layers for one in copies), strict=True))
        moments = [np.mean(arrays, axis=0) for arrays in zip(*(one.moments for one in copies), strict=True)]
        return replace(copies[0], layers=Layers(*layers), moments=moments, step=max(one.step for one in copies))

    def network(self) -> Network:
        """The network as it stands, for features on their raw scale."""
        if not all(np.isfinite(layer).all() for layer in self.layers):
            raise ValueError("The network's weights are not finite. Check its features, offsets and learning rate.")
        n_hidden = len(self.layers.output)
        first, bias = self.scaling.on_raw_scale(self.layers.first, self.layers.bias)
        return Network(
            hidden_weights=first[:, :n_hidden].copy(),
            hidden_bias=bias[:n_hidden],
            output_weights=self.layers.output,
            linear_weights=first[:, n_hidden:].copy(),
            bias=bias[n_hidden:],
        )


def column_sums(pieces: Iterable[Examples]) -> tuple[int, FloatArray]:
    """The number of rows; and for each column the count, the sum and the sum of squares of its non-zero entries."""
    n_rows, sums = 0, np.zeros((0, 3))
    for piece in pieces:
        if not n_rows:
            sums = np.zeros((piece.X.shape[1], 3))
        _check_width(piece.X, len(sums))
        add_column_sums(piece.X.indices, piece.X.data, sums)
        n_rows += len(piece)
    return n_rows, sums


def write_gradient(layers: Layers, batch: Batch, labels: Labels, hidden_mask: FloatArray, out: Layers) -> None:
    """Put into `out` the gradient of

        sum_i weights_i * -log sum_{k in targets_i} softmax(logits_i + offsets_i)_k

    where the hidden units' activations are multiplied by `hidden_mask`, of shape (n_samples, n_hidden).
    """
    n_hidden = len(layers.output)
    sums = batch.times(layers.first)
    hidden, slopes = gelu_and_slope(sums[:, :n_hidden] + layers.bias[:n_hidden])
    hidden *= hidden_mask
    slopes *= hidden_mask
    logits = hidden @ layers.output + sums[:, n_hidden:] + layers.bias[n_hidden:] + labels.offsets

    residuals = _softmax(logits) - _softmax(np.where(labels.targets, logits, -np.inf))
    residuals *= labels.weights[:, None]
    terms = np.hstack([(residuals @ layers.output.T) * slopes, residuals])
    np.matmul(hidden.T, residuals, out=out.output)
    terms.sum(axis=0, out=out.bias)
    batch.transposed_times(terms, out.first)


def dropout_mask(shape: tuple[int, ...], rate: float, rng: np.random.Generator) -> FloatArray:
    """Random factors with a mean of 1, of which the share `rate` are 0, to the nearest 256th below."""
    size, dropped = int(np.prod(shape)), int(rate * 256)
    draws = rng.bit_generator.random_raw(-(-size // 8)).view(np.uint8)[:size]  # eight draws from each number
    return np.multiply(draws >= dropped, np.float32(256 / (256 - dropped))).reshape(shape)


def _initial_layers(n_features: int, n_hidden: int, n_classes: int, rng: np.random.Generator) -> Layers:
    """Small random weights to and from the hidden units, and a linear path of zeros."""
    first = np.zeros((n_features, n_hidden + n_classes), np.float32)
    first[:, :n_hidden] = rng.uniform(-1, 1, (n_features, n_hidden)) / math.sqrt(n_features)
    output = rng.uniform(-1, 1, (n_hidden, n_classes)) / math.sqrt(n_hidden)
    return Layers(first, np.zeros(n_hidden + n_classes, np.float32), output.astype(np.float32))


def _one_cycle(progress: float) -> float:
    """The share of the peak learning rate: a straight rise, then half a cosine down to nothing."""
    if progress < _WARM_UP:
        return progress / _WARM_UP
    return (1 + math.cos(math.pi * (progress - _WARM_UP) / (1 - _WARM_UP))) / 2


def _batches(
    pieces: Iterable[Examples], n_classes: int, scaling: Scaling, settings: NetworkSettings, rng: np.random.Generator
) -> Iterator[tuple[Batch, Labels]]:
    """One epoch's rows, shuffled, in batches of nearly equal size."""
    batch_rows = min(settings.batch_rows, max(scaling.n_rows / _FEWEST_BATCHES, _SMALLEST_BATCH))
    for pool in _pools(pieces, settings.shuffled_rows):
        X = pool[0].X if len(pool) == 1 else sparse.vstack([piece.X for piece in pool], format="csr")
        labels = Labels.of(pool, n_classes)
        for rows in np.array_split(rng.permutation(X.shape[0]), math.ceil(X.shape[0] / batch_rows)):
            yield scaling.batch(X, rows), Labels(labels.targets[rows], labels.offsets[rows], labels.weights[rows])


def _pools(pieces: Iterable[Examples], n_rows: int) -> Iterator[list[Examples]]:
    """Runs of `pieces`, each but the last with `n_rows` or more. A cohort's block often holds a single type."""
    pool: list[Examples] = []
    for piece in filter(len, pieces):
        pool.append(piece)
        if sum(map(len, pool)) >= n_rows:
            yield pool
            pool = []
    if pool:
        yield pool


def _check_width(X: sparse.csr_array, n_features: int) -> None:
    """The compiled loops check no bounds."""
    if X.format != "csr" or X.shape[1] != n_features:
        raise ValueError(f"Every piece must be a CSR matrix with the first one's {n_features} columns.")


def _softmax(logits: FloatArray) -> FloatArray:
    odds = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), _LOWEST_LOGIT))
    return odds / odds.sum(axis=1, keepdims=True)


@kernel
def add_column_sums(indices: IntArray, data: FloatArray, sums: FloatArray) -> None:
    """Add to each column's row of `sums` the count, the sum and the sum of squares of its non-zero entries."""
    for at in range(len(data)):
        column, value = indices[at], np.float64(data[at])
        sums[column, 0] += value != 0
        sums[column, 1] += value
        sums[column, 2] += value * value


@kernel
def split_rows(
    indptr: IntArray, indices: IntArray, data: FloatArray, rows: IntArray, places: IntArray, n_dense: int
) -> tuple[FloatArray, IntArray, IntArray, FloatArray]:
    """Take `rows` of a CSR matrix, and move column j to `places[j]`.

    Gives the first `n_dense` columns as an array, and the other entries' rows, columns and values.
    """
    most = (indptr[rows + 1] - indptr[rows]).sum()
    dense = np.zeros((len(rows), n_dense), np.float32)
    entry_rows, columns, values = np.empty(most, np.uint32), np.empty(most, np.uint32), np.empty(most, np.float32)
    n_entries = 0
    for i, row in enumerate(rows):
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            place = places[np.uint32(indices[at])]
            if place < n_dense:
                dense[i, place] += data[at]
            elif data[at] != 0:
                entry_rows[n_entries], columns[n_entries], values[n_entries] = i, place, data[at]
                n_entries += 1
    return dense, entry_rows[:n_entries], columns[:n_entries], values[:n_entries]


@kernel
def add_sparse_product(
    rows: IntArray, columns: IntArray, values: FloatArray, right: FloatArray, out: FloatArray
) -> None:
    """out += S @ right, where S has `values` at `rows` and `columns`."""
    for at in range(len(values)):
        value, source, target = values[at], right[columns[at]], out[rows[at]]
        for k in range(len(target)):
            target[k] += value * source[k]


@kernel
def adamw_step(
    weights: FloatArray, gradient: FloatArray, moments: FloatArray, step: int, rate: float, decay: float
) -> None:
    """Take step number `step`, from 1, of AdamW (Loshchilov and Hutter 2019), in one pass over flat arrays.

    `moments` is (2, n_weights): the running means of the gradient and of its square.
    """
    one, means, squares = np.float32(1), moments[0], moments[1]
    kept = np.float32(1 - rate * decay)
    length = np.float32(rate * np.sqrt(1 - _SQUARE_MOMENTUM**step) / (1 - _MOMENTUM**step))
    for at in range(len(weights)):
        slope = gradient[at]
        mean = _MOMENTUM * means[at] + (one - _MOMENTUM) * slope + _FLOOR
        square = _SQUARE_MOMENTUM * squares[at] + (one - _SQUARE_MOMENTUM) * slope * slope + _FLOOR
        means[at], squares[at] = mean, square
        weights[at] = kept * weights[at] - length * mean / (np.sqrt(square) + _EPSILON)
