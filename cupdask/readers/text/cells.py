"""What the text of a cell means: names, missing values and numbers."""

import math
import re
import unicodedata
from collections.abc import Callable, Mapping
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_MISSING = {
    *("", ".", "-", "--", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "missing"),
    *("unknown", "not available", "not applicable", "not reported", "not evaluated", "'--", "__unknown__"),
    *("[unknown]", "[not available]", "[not applicable]", "[not evaluated]", "[discrepancy]"),
}
_CELLS_GLANCED_AT = 1000
_NUMBER = re.compile(r"(\d{1,9}([.,]\d{1,20})?([eE][-+]?\d\d?)?) ?%?")


class NumberError(ValueError):
    """The error for a cell, at `index`, that is no usable number. Its message ends a sentence about that cell."""

    def __init__(self, index: int, message: str) -> None:
        super().__init__(message)
        self.index = index


@lru_cache(maxsize=1 << 16)  # a wide header is searched for several kinds of column
def name_key(name: str) -> str:
    """Reduce a column's name or a term to its letters and digits: `Start Position` to `startposition`."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def label_key(label: str) -> str:
    """Give the form under which two labels are the same class: case, spacing and a full stop do not count."""
    return "".join(unicodedata.normalize("NFKC", label).casefold().split()).removesuffix(".")


def is_missing(cell: str) -> bool:
    """Say whether a cell is one of the usual ways to write that a value is unknown."""
    return cell.lower() in _MISSING


def are_missing(cells: pa.Array) -> pa.Array:
    """Apply `is_missing` to an array of strings."""
    return pc.is_in(pc.ascii_lower(cells), pa.array(list(_MISSING)))


def rewritten(column: pd.Series, rule: Callable[[str], str]) -> pd.Series:
    """A column of text with `rule` applied once to each distinct cell. `Series.map` makes an object of every cell."""
    codes, cells = column.array.factorize()
    texts = pd.Series([rule(cell) for cell in cells], dtype=str).array
    return pd.Series(texts.take(codes), column.index, name=column.name)


def with_types(table: pd.DataFrame, types: Mapping[str, str]) -> pd.DataFrame:
    """`table.astype(types)`, which takes milliseconds even where no column needs it."""
    found = dict(table.dtypes.items())
    wrong = {name: kind for name, kind in types.items() if found[name] != kind}
    return table.assign(**{name: table[name].astype(kind) for name, kind in wrong.items()}) if wrong else table


def is_total(name: str) -> bool:
    """Say whether a row's name is that of a spreadsheet's sum of the other rows."""
    return name.lower() in ("total", "totals", "grand total", "sum")


def is_number(cell: str) -> bool:
    """Say whether a cell looks like a number, with either decimal mark."""
    return re.fullmatch(r"[-+\u2212]?[.,]?\d[\d.,]*([eE][-+]?\d+)?", cell) is not None


def number(cell: str) -> float:
    """The number in a cell, with either decimal mark and perhaps a % sign. It is NaN if negative or no number."""
    return float(parts[1].replace(",", ".")) if (parts := _NUMBER.fullmatch(cell)) else math.nan


def parse_numbers(cells: pa.Array) -> NDArray[np.float64]:
    """Read strings as finite numbers, with NaN for missing ones, or raise NumberError."""
    try:
        numbers = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        cells = pc.utf8_trim_whitespace(cells)
        cells = pc.if_else(are_missing(cells), None, cells)
        try:
            numbers = cells.cast(pa.float64())
        except pa.ArrowInvalid:
            numbers = _parse_local_numbers(cells)
    values: NDArray[np.float64] = numbers.to_numpy(zero_copy_only=False)
    infinite = np.isinf(values)
    if infinite.any():
        raise NumberError(int(infinite.argmax()), "is infinite. Correct it, or leave the cell empty")
    _refuse_thousands_points(cells, values)
    return values


def _refuse_thousands_points(cells: pa.Array, values: NDArray[np.float64]) -> None:
    """Refuse `1.500` beside `3`, if every point could separate thousands. As decimals, they would be 1.5 or 3.000."""
    if not len(values) or np.fmax.reduce(values) >= 1000:
        return
    for n_cells in (_CELLS_GLANCED_AT, len(cells)):  # the first few nearly always settle it
        fractional = np.flatnonzero(values[:n_cells] > np.floor(values[:n_cells]))
        pointed = cells.take(fractional)
        if pc.match_substring_regex(pointed, r"^[1-9]\d{0,2}\.\d{3}$").false_count:
            return
    padded = pc.index(pc.ends_with(pointed, "0"), True).as_py()
    if padded >= 0 and pc.match_substring_regex(cells, r"^[1-9]\d*$").true_count:
        raise NumberError(
            int(fractional[padded]),
            "has a point that could mark decimals or thousands. Save the numbers without thousands separators",
        )


def _parse_local_numbers(cells: pa.Array) -> pa.Array:
    """Read numbers with decimal commas, provided that the commas cannot be separating thousands."""
    cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
    valid = pc.match_substring_regex(cells, r"^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$")
    if (first := pc.index(valid, False).as_py()) >= 0:
        raise NumberError(first, "is not a plain number. Correct it, or leave the cell empty")
    with_comma = pc.match_substring(cells, ",")
    if (first := pc.index(with_comma, True).as_py()) >= 0:
        like_thousands = pc.match_substring_regex(cells.filter(with_comma), r"^[-+]?[1-9]\d{0,2},\d{3}$")
        if pc.all(like_thousands).as_py() or pc.any(pc.match_substring(cells, ".")).as_py():
            raise NumberError(
                first,
                "has a comma that could mark decimals or thousands. "
                "Save the numbers with decimal points and no thousands separators",
            )
    return pc.replace_substring(cells, ",", ".").cast(pa.float64())
