"""Read a matrix whose numbers are not text: in Parquet, in an AnnData file, or given in memory.

Parquet stores each sample's column whole, and a reader of slabs would hold all columns' pages at once.
So each row group is read a few samples at a time, into a temporary file when it is larger than a slab.
"""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from pandas.api.types import is_bool_dtype, is_float_dtype, is_integer_dtype, is_numeric_dtype

from cupdask.errors import InputError, some_of
from cupdask.readers.hints import Hints
from cupdask.readers.matrices.gene_columns import (
    GENE_COLUMNS,
    PATIENT_COLUMNS,
    SAMPLE_COLUMNS,
    SYMBOL_COLUMNS,
    check_orientation,
    has_genes_across,
    has_transcript_rows,
    look_like_genes,
    names_samples,
    split_columns,
    split_turned_columns,
)
from cupdask.readers.matrices.matrix import SLAB_VALUES, Matrix, as_float32
from cupdask.readers.matrices.text_layouts import is_long, read_text_matrix, sample_quantity
from cupdask.readers.text.cells import NumberError, name_key, parse_numbers
from cupdask.readers.text.files import open_binary
from cupdask.readers.text.given import GivenTable, cells_of, dense_rows
from cupdask.readers.text.header import first_position

ROWS_JUDGED = 25


@dataclass(frozen=True)
class Layout:
    """A matrix whose column `label` names the rows, and whose `columns` hold numbers.

    The rows are genes, or transcripts, unless it `is_turned` and they are samples.
    """

    header: Sequence[str]
    label: int
    columns: list[int]
    is_turned: bool
    of_transcripts: bool

    @classmethod
    def of(cls, header: Sequence[str], first_cells: Sequence[str], path: str, hints: Hints) -> "Layout":
        """The layout of a table with this header, and these cells at the top of its first column."""
        is_turned = has_genes_across(header, first_cells, hints)
        label, columns = split_turned_columns(header) if is_turned else split_columns(header, path)
        return cls(header, label, columns, is_turned, not is_turned and has_transcript_rows(header, first_cells))

    def require_labels(self, are_floats: bool, are_integers: bool, path: str) -> None:
        """Refuse a table whose rows would be named by numbers, unless the header says that these are ids."""
        is_named = name_key(self.header[self.label]) in (*GENE_COLUMNS, *SAMPLE_COLUMNS, *PATIENT_COLUMNS)
        if are_floats or (are_integers and not is_named):
            what = "sample" if self.is_turned else "gene"
            raise InputError(f"{path} has no column of {what}s. Add one named '{what}', or save the index.")

    def slab(self, labels: tuple[str, ...], values: np.ndarray) -> Matrix:
        """Some of the table's rows, given their names and numbers."""
        if self.is_turned:
            return Matrix(labels, self._across, values)
        return Matrix(self._across, labels, values.T, self.of_transcripts)

    @cached_property
    def _across(self) -> tuple[str, ...]:
        return tuple(self.header[at] for at in self.columns)


def read_h5ad(path: str, hints: Hints) -> Iterator[Matrix]:
    """Stream an AnnData file. Samples are `obs`. Genes are a column of symbols in `var`, or else its index."""
    import h5py

    with open_binary(path) as raw, h5py.File(raw) as file:
        try:
            rows, columns = _h5ad_names(file["obs"]), _h5ad_names(file["var"])
            yield from _anndata_slabs(rows, columns, _h5ad_slabs(file["X"], len(rows), len(columns)), path, hints)
        except (KeyError, TypeError, AttributeError):
            raise InputError(
                f"{path} lacks X, obs or var as anndata 0.8 and later write them; it has {some_of(file)}. "
                "Save it again with anndata."
            ) from None


def _anndata_slabs(
    rows: tuple[str, ...],
    columns: tuple[str, ...],
    pieces: Iterable[tuple[slice, slice, np.ndarray]],
    path: str,
    hints: Hints,
) -> Iterator[Matrix]:
    """The `pieces` of an X as slabs. Its `rows` are the samples, unless they look like the genes."""
    is_turned = look_like_genes(rows, columns, hints)
    for down, across, numbers in pieces:
        try:
            first, second, values = rows[down], columns[across], as_float32(numbers)
        except NumberError as error:
            raise InputError(f"{path}: a value of X {error}.") from None
        yield Matrix(second, first, values.T) if is_turned else Matrix(first, second, values)


def _h5ad_names(frame: Any) -> tuple[str, ...]:
    columns = {name_key(name): name for name in frame}
    column = frame[next((columns[key] for key in SYMBOL_COLUMNS if key in columns), frame.attrs["_index"])]
    encoding = column.attrs.get("encoding-type")
    if encoding == "categorical":
        return tuple(np.append(column["categories"].asstr()[:], "")[column["codes"][:]])
    return tuple((column["values"] if encoding == "nullable-string-array" else column).asstr()[:])


def _h5ad_slabs(matrix: Any, n_rows: int, n_columns: int) -> Iterator[tuple[slice, slice, np.ndarray]]:
    encoding = matrix.attrs.get("encoding-type")
    n_major, n_minor = (n_columns, n_rows) if encoding == "csc_matrix" else (n_rows, n_columns)
    step = max(SLAB_VALUES // max(n_minor, 1), 1)
    for start in range(0, n_major, step):
        major = slice(start, start + step)
        if encoding in ("csr_matrix", "csc_matrix"):
            ends = matrix["indptr"][start : start + step + 1]
            values, stored = np.zeros((len(ends) - 1, n_minor)), slice(ends[0], ends[-1])
            values[np.repeat(np.arange(len(values)), np.diff(ends)), matrix["indices"][stored]] = matrix["data"][stored]
        else:
            values = matrix[major]
        yield (slice(None), major, values.T) if encoding == "csc_matrix" else (major, slice(None), values)


def read_parquet_matrix(path: str, hints: Hints) -> Iterator[Matrix]:
    """Stream a Parquet matrix, whose rows are named in a column or by pandas' index."""
    with open_binary(path) as raw:
        try:
            file = pq.ParquetFile(raw)
            schema = file.schema_arrow
            indexes = (schema.pandas_metadata or {}).get("index_columns", [])
            names = [name for name in indexes if isinstance(name, str)]
            names += [name for name in schema.names if name not in names]
            header = ["" if name.startswith("__index") else name.strip() for name in names]
            first = next(file.iter_batches(ROWS_JUDGED, columns=names[:1], use_threads=False), None)
            labels = first.column(0).cast(pa.string()).fill_null("").to_pylist() if first else []
            if is_long(header):
                raise InputError(f"{path} has a row for each gene and sample. Save it as text, or as a matrix.")
            layout = Layout.of(header, labels, path, hints)
            kind = schema.field(names[layout.label]).type
            layout.require_labels(pa.types.is_floating(kind), pa.types.is_integer(kind), path)
            rows = _parquet_slabs(file, names[layout.label], [names[at] for at in layout.columns], path)
            yield from check_orientation((layout.slab(down, values) for down, values in rows), header, path, hints)
        except pa.ArrowException as error:
            raise InputError(f"{path} is not a whole Parquet file: {error} Write or copy it again.") from error


def _parquet_slabs(
    file: pq.ParquetFile, gene_column: str, samples: Sequence[str], path: str
) -> Iterator[tuple[tuple[str, ...], NDArray[np.float32]]]:
    slab_genes = max(SLAB_VALUES // len(samples), 1)
    for group in range(file.num_row_groups):
        names = file.read_row_group(group, [gene_column], use_threads=False).column(0)
        genes = [name.strip() for name in names.cast(pa.string()).fill_null("").to_pylist()]
        starts = range(0, len(genes), slab_genes)
        with tempfile.SpooledTemporaryFile(4 * SLAB_VALUES) as spill:
            # Each slab has its own stretch of the file, samples x genes, to which every batch adds.
            for first, batch in _sample_batches(file, group, genes, samples, path):
                for start in starts:
                    piece = batch[:, start : start + slab_genes]
                    spill.seek(4 * (start * len(samples) + first * piece.shape[1]))
                    spill.write(piece.tobytes())
            spill.seek(0)
            for start in starts:
                slab = genes[start : start + slab_genes]
                values = np.empty((len(samples), len(slab)), np.float32)
                spill.readinto(values.data.cast("B"))
                yield tuple(slab), values.T


def _sample_batches(
    file: pq.ParquetFile, group: int, genes: Sequence[str], samples: Sequence[str], path: str
) -> Iterator[tuple[int, NDArray[np.float32]]]:
    """Yield the position of each batch's first sample, and its samples x genes values."""
    step = max(SLAB_VALUES // 4 // max(len(genes), 1), 1)
    for first in range(0, len(samples), step):
        chosen = list(samples[first : first + step])
        table = file.read_row_group(group, chosen, use_threads=False)
        batch = np.empty((len(chosen), len(genes)), np.float32)
        for row, sample in enumerate(chosen):
            column = table.column(sample).combine_chunks()
            try:
                batch[row] = as_float32(_numbers(column))
            except NumberError as error:
                raise InputError(
                    f"{path}: the value {some_of([column[error.index]])} of {some_of([genes[error.index]])} "
                    f"in column {some_of([sample])} {error}."
                ) from None
        yield first, batch


def _numbers(column: pa.Array) -> NDArray[np.floating]:
    if pa.types.is_floating(column.type):
        return column.to_numpy(zero_copy_only=False)
    if pa.types.is_integer(column.type):
        return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return parse_numbers(column.cast(pa.string()))


def read_given_matrix(given: GivenTable, hints: Hints) -> Iterator[Matrix]:
    """Stream a DataFrame, an Arrow table or an AnnData. Any table but a matrix of numbers is read as text is."""
    if given.is_anndata:
        return _read_anndata(given, hints)
    header, frame = given.header, given.frame
    if not header or frame.empty or is_long(header):
        return read_text_matrix(given, hints)
    if not names_samples(header) and sample_quantity(header, hints.quantity, given) is not None:
        return read_text_matrix(given, hints)
    layout = Layout.of(header, _labels(frame.iloc[:ROWS_JUDGED, 0]), given, hints)
    labels, numbers = frame.iloc[:, layout.label], frame.iloc[:, layout.columns]
    layout.require_labels(is_float_dtype(labels), is_integer_dtype(labels), given)
    if not all(is_numeric_dtype(dtype) and not is_bool_dtype(dtype) for dtype in set(numbers.dtypes.tolist())):
        return read_text_matrix(given, hints)
    return check_orientation(_slabs(layout, _labels(labels), numbers, given), header, given, hints)


def _slabs(layout: Layout, labels: tuple[str, ...], numbers: pd.DataFrame, name: str) -> Iterator[Matrix]:
    for rows, values in dense_rows(numbers, SLAB_VALUES):
        try:
            yield layout.slab(labels[rows], as_float32(values))
        except NumberError as error:
            row, column = divmod(error.index, values.shape[1])
            place = f"of {labels[rows][row]!r} in column {numbers.columns[column]!r}"
            raise InputError(f"{name}: the value {place} {error}.") from None


def _read_anndata(given: GivenTable, hints: Hints) -> Iterator[Matrix]:
    data = given.table
    if data.X is None:
        raise InputError(f"{given} is an AnnData without X. Give a layer, as with to_df(layer=NAME).")
    pieces = ((rows, slice(None), values) for rows, values in dense_rows(data.X, SLAB_VALUES))
    return _anndata_slabs(_names(data.obs), _names(data.var), pieces, given, hints)


def _names(axis: pd.DataFrame) -> tuple[str, ...]:
    symbols = first_position([str(name) for name in axis.columns], SYMBOL_COLUMNS)
    return _labels(axis.index.to_series() if symbols is None else axis.iloc[:, symbols])


def _labels(column: pd.Series) -> tuple[str, ...]:
    return tuple(map(str.strip, cells_of(column).to_numpy(zero_copy_only=False).tolist()))
