"""Tables with any number of rows for each sample: what segments, fusions and their like have in common."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from cupdask.errors import InputError, some_of
from cupdask.readers.hints import Hints
from cupdask.readers.text.cells import NumberError, parse_numbers
from cupdask.readers.text.table import Table

SAMPLE_COLUMNS = ("sample", "sample_id", "tumor_sample_barcode", "tumour_sample_barcode", "sample_name")


@dataclass(frozen=True)
class Records:
    """What one file holds. `rows` has the column `sample`, then those of its kind of evidence.

    `samples` are those that the file describes, even with no row. A `cohort_wide` file also speaks for
    samples that it does not name. `build` is that of its positions, if it is known, and `remarks` are for the user.
    """

    rows: pd.DataFrame
    samples: tuple[str, ...]
    cohort_wide: bool = False
    build: str | None = None
    remarks: tuple[str, ...] = ()


def named_cells(table: Table, places: Mapping[str, int], fewest_cells: int | None = None) -> pd.DataFrame:
    """The text of some columns, under the names that `places` gives them, indexed by line."""
    chunks = list(table.columns(list(places.values()), fewest_cells or max(places.values()) + 1))
    columns = {
        name: pa.chunked_array([chunk.columns[at] for chunk in chunks], pa.string()) for at, name in enumerate(places)
    }
    lines = np.concatenate([np.empty(0, np.int64), *(chunk.lines for chunk in chunks)])
    return pa.table(columns).to_pandas(use_threads=False).astype(str).set_axis(lines)


def numbers_in(cells: pd.Series, path: str) -> pd.Series:
    """A column of `named_cells` as numbers, with NaN for missing ones."""
    try:
        return pd.Series(parse_numbers(pa.chunked_array(pa.array(cells, pa.string())).combine_chunks()), cells.index)
    except NumberError as error:
        line, cell = cells.index[error.index], cells.iloc[error.index]
        raise InputError(f"{path}, line {line}: the {cells.name} {some_of([cell])} {error}.") from None


def refuse_rows(wrong: pd.Series, path: str, cause: str) -> None:
    """Stop at the first line for which `wrong` is true."""
    if wrong.any():
        raise InputError(f"{path}, line {wrong.idxmax()}: {cause}.")


def sample_ids(cells: pd.DataFrame, path: str, hints: Hints, stated: str = "") -> pd.Series:
    """Each row's sample: that of its `sample` column or, in a file of one sample, the best name for it."""
    if "sample" in cells:
        refuse_rows(cells["sample"] == "", path, "the sample is empty. Fill it in or remove the row")
        if cells["sample"].nunique() != 1:
            return cells["sample"]
        stated = cells["sample"].iloc[0]
    return pd.Series(hints.sample_of(path, stated), cells.index, str)
