"""Who was assessed for a kind of event, such as fusions. Having no row may mean no event, or no test."""

import pandas as pd

from cupdask.cohort.writing.assembly import file_ids
from cupdask.errors import InputError, some_of
from cupdask.evidence.kinds import Kind
from cupdask.readers.text.header import match_columns

_YES = ("yes", "y", "true", "t", "1", "1.0")
_NO = ("no", "n", "false", "f", "0", "0.0")


def assessed_for(kind: Kind, sheet: pd.DataFrame, in_files: set[str], cohort_wide: bool, source: str) -> pd.Series:
    """The sheet's column, such as `fusions_assessed`, decides; and where its cell is empty, being in a file does.

    Without that column, a `cohort_wide` file covers every sample.
    """
    found, column = file_ids(sheet, kind.name).isin(in_files), f"{kind.name}_assessed"
    place = match_columns(list(sheet), {column: (column,)}, source).get(column)
    if place is None:
        return found | cohort_wide
    cells = sheet.iloc[:, place].str.lower()
    if (unclear := ~cells.isin([*_YES, *_NO, ""])).any():
        raise InputError(
            f"{source}: {column} is {some_of(sheet.iloc[:, place][unclear].unique())} for "
            f"{some_of(sheet['sample'][unclear])}. Write yes or no, or leave it empty."
        )
    return cells.isin(_YES) | (found & (cells == ""))
