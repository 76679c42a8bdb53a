"""Give the worksheets of a spreadsheet as delimited text."""

import csv
import io
import zipfile
from datetime import date
from typing import Any, TextIO

from cupdask.errors import InputError
from cupdask.readers.files import locate, reading

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
MAX_UNPACKED_BYTES = 1 << 30
MAX_CELLS = 50_000_000


def worksheets(path: str) -> dict[str, TextIO]:
    """The visible worksheets that hold anything, by name, with a line a row."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    filesystem, name = locate(path)
    with reading(path), filesystem.open(name, "rb") as raw:
        if zipfile.is_zipfile(raw) and sum(one.file_size for one in zipfile.ZipFile(raw).filelist) > MAX_UNPACKED_BYTES:
            raise InputError(f"{path} unpacks to more than {MAX_UNPACKED_BYTES:,} bytes. Save it as 'CSV UTF-8'.")
        raw.seek(0)
        try:
            book = CalamineWorkbook.from_filelike(raw)
            names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            sheets = [book.get_sheet_by_name(name) for name in names]
        except CalamineError as error:
            raise InputError(f"{path} is not a whole spreadsheet ({error}). Save or copy it again.") from None
    if any(sheet.height * sheet.width > MAX_CELLS for sheet in sheets):
        raise InputError(f"{path} has a worksheet of more than {MAX_CELLS:,} cells. Save it as 'CSV UTF-8'.")
    return {sheet.name: _as_text(sheet) for sheet in sheets if sheet.height}


def _as_text(sheet: Any) -> TextIO:
    text = io.StringIO()
    text.write("\n" * sheet.start[0])
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(map(_cell, row) for row in sheet.to_python())
    text.seek(0)
    return text


def _cell(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, date):
        return value.isoformat()
    return str(value).upper() if isinstance(value, bool) else " ".join(str(value).split())
