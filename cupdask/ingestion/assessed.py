"""Who was assessed for mutations, or for events such as fusions. Having no row may mean none, or no test."""

import pandas as pd

from cupdask.errors import InputError, some_of
from cupdask.readers.text.header import match_columns

_YES = ("yes", "y", "true", "t", "1", "1.0")
_NO = ("no", "n", "false", "f", "0", "0.0")


def stated_in_sheet(kind: str, sheet: pd.DataFrame, source: str) -> tuple[pd.Series, pd.Series] | None:
    """The samples with yes, and those with no, in a column such as `fusions_assessed`, if the sheet has it."""
    column = f"{kind}_assessed"
    place = match_columns(list(sheet), {column: (column,)}, source).get(column)
    if place is None:
        return None
    cells = sheet.iloc[:, place].str.lower()
    if (unclear := ~cells.isin([*_YES, *_NO, ""])).any():
        raise InputError(
            f"{source}: {column} is {some_of(sheet.iloc[:, place][unclear].unique())} for "
            f"{some_of(sheet['sample'][unclear])}. Write yes or no, or leave it empty."
        )
    return cells.isin(_YES), cells.isin(_NO)
