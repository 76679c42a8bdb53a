"""Read OncoTree's hierarchy of cancer types."""

from cupdask.errors import InputError, some_of
from cupdask.readers.records import named_cells
from cupdask.readers.text.cells import is_missing
from cupdask.readers.text.header import match_columns, score_by_names
from cupdask.readers.text.table import open_table

_COLUMNS = {"code": ("code", "oncotree", "oncotree_code"), "parent": ("parent", "parent_code")}


def read_lineages(path: str) -> dict[str, tuple[str, ...]]:
    """For each code of a table of `code` and `parent`: itself, and then its ancestors from the nearest up."""
    with open_table(path, score_by_names(_COLUMNS)) as table:
        places = match_columns(table.names, _COLUMNS, path)
        if len(places) < len(_COLUMNS):
            raise InputError(f"{path} needs the columns 'code' and 'parent', but has {some_of(table.names, 6)}.")
        cells = named_cells(table, places, fewest_cells=1).map(lambda cell: cell.strip().upper())
    parents = {code: parent for code, parent in cells[list(_COLUMNS)].to_numpy() if code and not is_missing(parent)}
    lineages = {}
    for code in filter(None, cells["code"]):
        lineage = [code]
        while parent := parents.get(lineage[-1]):
            if parent in lineage:
                raise InputError(f"{path} has {parent!r} among its own ancestors. Check the column 'parent'.")
            lineage.append(parent)
        lineages[code] = tuple(lineage)
    return lineages
