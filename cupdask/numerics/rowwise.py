"""Dataclasses whose arrays have one row for each sample, and so can be cut and joined as a whole."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, vstack

from cupdask.numerics.arrays import BoolArray, IntArray


@dataclass(frozen=True)
class Rowwise:
    """A base for dataclasses whose arrays have one row for each sample.

    Arrays may sit in mappings or in other `Rowwise` values. Any other field is the same for all samples.
    """

    def take(self, rows: IntArray | BoolArray) -> Self:
        """The same, for some of the samples."""
        return _each_array([self], lambda arrays: arrays[0][rows])

    def __sizeof__(self) -> int:
        """The bytes of its arrays, by which Dask decides what to move between workers and what to spill."""
        return _n_bytes(self)

    @classmethod
    def concatenate(cls, pieces: Sequence[Self]) -> Self:
        """The samples of all the `pieces`, in their order."""
        return pieces[0] if len(pieces) == 1 else _each_array(pieces, _joined)

    @classmethod
    def from_folds(cls, pieces: Sequence[Self], folds: IntArray) -> Self:
        """Put the samples of fold 0, fold 1, ... back into their own order."""
        return cls.concatenate(pieces).take(order_of_folds(folds))


def order_of_folds(folds: IntArray) -> IntArray:
    """Where each sample is, once they have all been sorted by fold."""
    return np.argsort(np.argsort(folds, kind="stable"))


def _n_bytes(value: Any) -> int:
    if isinstance(value, csr_array):
        return value.data.nbytes + value.indices.nbytes
    if isinstance(value, Rowwise | Mapping):
        parts = value.values() if isinstance(value, Mapping) else (getattr(value, one.name) for one in fields(value))
        return sum(map(_n_bytes, parts))
    return value.nbytes if isinstance(value, np.ndarray) else 0


def _joined(arrays: Sequence[Any]) -> Any:
    return vstack(arrays, "csr") if isinstance(arrays[0], csr_array) else np.concatenate(arrays)


def _each_array(values: Sequence[Any], change: Callable[[Sequence[Any]], Any]) -> Any:
    first = values[0]
    if isinstance(first, np.ndarray | csr_array):
        return change(values)
    if isinstance(first, Rowwise):
        names = [part.name for part in fields(first)]
        return replace(first, **{name: _each_array([getattr(one, name) for one in values], change) for name in names})
    if isinstance(first, Mapping):
        return {key: _each_array([one[key] for one in values], change) for key in first}
    return first
