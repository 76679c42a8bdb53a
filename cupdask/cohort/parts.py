"""Writing and reading the parts of a block. Each part is one Zarr group, with one writer."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal

import numpy as np
import pandas as pd
import zarr
from zarr.codecs import BloscCodec

from cupdask.cohort.schema import CALL_COLUMNS, EVIDENCE, VARIANT_COLUMNS
from cupdask.numerics.arrays import FloatArray, IntArray

_TEXT = np.dtypes.StringDType()
_TEXT_COLUMNS = {"chromosome", "ref", "alt", "gene", "protein_change"}
_FEATURES_PER_CHUNK = 2048


def write_sheet(url: str, samples: pd.DataFrame, measured: pd.DataFrame) -> None:
    group = zarr.create_group(url, attributes={"columns": list(samples), "evidence": list(measured)})
    _write(group, "cells", samples.to_numpy(object).astype(_TEXT))
    _write(group, "measured", measured.to_numpy(bool))


def read_sheet(url: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The sheet's cells as text, and which evidence was measured for each sample."""
    attributes = _attributes(url)
    samples = pd.DataFrame(_read(url, "cells").astype(object), columns=attributes["columns"], dtype=str)
    measured = pd.DataFrame(_read(url, "measured"), columns=attributes["evidence"])
    return samples, measured.reindex(columns=list(EVIDENCE), fill_value=False)


def read_ids(url: str) -> list[str]:
    """The sheet's first column, which is `sample`."""
    return _read(url, "cells")[:, 0].tolist()


def write_calls(url: str, calls: pd.DataFrame, n_samples: int) -> None:
    """Store calls, sorted by `row` and then `key`, as a CSR matrix over the block's own variants."""
    _, first, indices = np.unique(calls["key"].to_numpy(), return_index=True, return_inverse=True)
    group = zarr.create_group(url)
    _write(group, "indptr", np.searchsorted(calls["row"].to_numpy(), np.arange(n_samples + 1)))
    _write(group, "indices", indices.astype(np.int32))
    for name in (*VARIANT_COLUMNS, *CALL_COLUMNS):
        column = calls[name].iloc[first] if name in VARIANT_COLUMNS else calls[name]
        if name in _TEXT_COLUMNS:
            codes, levels = pd.factorize(column)
            _write(group, name, codes.astype(np.int32))
            _write(group, f"{name}_levels", np.asarray(levels, object).astype(_TEXT))
        else:
            _write(group, name, column.to_numpy())


def read_calls(url: str, rows: IntArray, columns: Sequence[str]) -> pd.DataFrame:
    """The calls of the samples `rows`, a line each; `row` is the sample's place in `rows`."""
    indptr, _ = _call_column(url, "indptr")
    burden = np.diff(indptr)[rows]
    wanted = np.repeat(indptr[rows] - (np.cumsum(burden) - burden), burden) + np.arange(burden.sum())
    variants = _call_column(url, "indices")[0][wanted]
    calls: dict[str, Any] = {"row": np.repeat(np.arange(len(rows), dtype=np.int32), burden)}
    for name in columns:
        values, levels = _call_column(url, name)
        values = values[variants if name in VARIANT_COLUMNS else wanted]
        calls[name] = values if levels is None else pd.Categorical.from_codes(values, dtype=levels, validate=False)
    return pd.DataFrame(calls, copy=False)


@lru_cache(maxsize=64)  # about six blocks, which every fold reads again; a part never changes
def _call_column(url: str, name: str) -> tuple[np.ndarray, pd.CategoricalDtype | None]:
    if name not in _TEXT_COLUMNS:
        return _read(url, name), None
    return _read(url, name), pd.CategoricalDtype(pd.Index(read_names(url, f"{name}_levels"), dtype=str))


def no_calls(columns: Sequence[str]) -> pd.DataFrame:
    """What `read_calls` would give for samples without a call."""
    text, number = pd.Categorical(pd.Index([], dtype=str)), np.empty(0, np.int64)
    return pd.DataFrame({name: text if name in _TEXT_COLUMNS else number for name in ("row", *columns)})


def write_matrix(url: str, features: Sequence[str], values: FloatArray, rows_per_chunk: int = 1024) -> None:
    group = zarr.create_group(url)
    _write(group, "features", np.array(features, _TEXT))
    # Training reads a matrix many times over, and LZ4 unpacks it several times as fast.
    _write(group, "values", values.astype(np.float32, copy=False), (rows_per_chunk, _FEATURES_PER_CHUNK), "lz4")


def read_matrix(url: str, rows: IntArray) -> tuple[tuple[str, ...], FloatArray]:
    """The features' names, and the values of the samples `rows`. NaN is unmeasured."""
    span = slice(int(rows.min()), int(rows.max()) + 1)
    return read_names(url, "features"), read_values(url, span)[rows - span.start]


def read_values(url: str, rows: slice) -> FloatArray:
    return _read(url, "values", rows)


def write_packed(url: str, packed: np.ndarray, **attributes: str) -> None:
    _write(zarr.create_group(url, attributes=attributes), "packed", packed)


def read_packed(url: str) -> dict[str, Any]:
    """The keywords that `write_packed` was given."""
    return {"packed": _read(url, "packed"), **_attributes(url)}


def read_names(url: str, name: str) -> tuple[str, ...]:
    return tuple(_read(url, name).tolist())


def _write(
    group: zarr.Group,
    name: str,
    values: np.ndarray,
    largest_chunk: tuple[int, int] = (2**22, 2**11),
    codec: Literal["zstd", "lz4"] = "zstd",
) -> None:
    chunks = tuple(max(1, min(size, limit)) for size, limit in zip(values.shape, largest_chunk, strict=False))
    values = np.ascontiguousarray(values)  # zarr 3.1 scrambles a column-major array of strings
    group.create_array(name, data=values, chunks=chunks, compressors=BloscCodec(cname=codec, clevel=1))


def _read(url: str, name: str, rows: slice = slice(None)) -> np.ndarray:
    return np.asarray(zarr.open_array(f"{url}/{name}", mode="r", zarr_format=3)[rows])


def _attributes(url: str) -> dict[str, Any]:
    return dict(zarr.open_group(url, mode="r", zarr_format=3, use_consolidated=False).attrs)
