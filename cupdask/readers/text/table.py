"""Stream delimited text as people save it. Every reader of text tables goes through here.

Lines are read in blocks. A regular block goes straight to Arrow; one with quotes, comments or ragged rows
is first rewritten, row by row, as a regular one.
"""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain
from typing import TextIO, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from cupdask.errors import InputError, some_of
from cupdask.readers.text import workbook
from cupdask.readers.text.files import open_text
from cupdask.readers.text.given import GivenTable
from cupdask.readers.text.header import (
    SEPARATORS,
    Header,
    HeaderScore,
    find_header,
    is_blank,
    is_comment,
    split_line,
    without_trailing_blanks,
)

BLOCK_CHARACTERS = 12 << 20
MAX_LINE_CHARACTERS = 16 << 20
MAX_COLUMNS = 500_000
MAX_PREAMBLE_LINES = 100_000
MAX_LINES_IN_CELL = 100
LOOKS_TRUNCATED = "The file looks truncated: copy it again, or complete its last line."
_HEAD_ROWS = 25
_CACHED_BYTES = 1 << 20
_ROWS_COMPARED = 20  # with a last row that has no line break, to see whether it is cut
_DECIMAL = re.compile(r"-?\d+\.(\d+)")

Parsed = TypeVar("Parsed")
LineNumbers = NDArray[np.int64]


@dataclass(frozen=True)
class Rows:
    """Some columns of consecutive rows, as stripped strings, and each row's line in the file."""

    columns: list[pa.Array]
    lines: LineNumbers

    def tuples(self) -> Iterator[tuple[str, ...]]:
        """Each row's cells."""
        return zip(*(column.to_pylist() for column in self.columns), strict=True)


class Table:
    """An open table, whose rows can be read once."""

    def __init__(self, path: str, text: TextIO, score: HeaderScore, n_lines_above: int = 0) -> None:
        self.path = path
        self._n_lines_above = n_lines_above
        self._text = text
        self._head = self._read_head()
        self._has_short_rows = False
        header = find_header(self._head, score)
        self.has_header = header is not None
        self._header = header or self._absent_header()
        if len(self.names) > MAX_COLUMNS:
            raise InputError(f"{path} has more than {MAX_COLUMNS:,} columns. Split it into several files.")

    @property
    def names(self) -> tuple[str, ...]:
        """The header's cells or, if no line is a header, those of the first row."""
        return self._header.names

    @property
    def separator(self) -> str:
        return self._header.separator

    def first_rows(self) -> list[list[str]]:
        """Look at the first few rows of data."""
        lines = self._head[self._header.n_lines :]
        separator = self._header.separator
        return [split_line(line, separator) for line in lines if not is_blank(line) and not is_comment(line)]

    def row_above(self) -> list[str]:
        """The cells of the last row above the header, such as a title. There may be none."""
        rows = self.lines_above()
        return without_trailing_blanks(split_line(rows[-1], self._header.separator)) if rows else []

    def lines_above(self) -> list[str]:
        """The lines above the header that are neither empty nor comments."""
        above = self._head[: max(self._header.n_lines - 1, 0)]
        return [line.rstrip("\n") for line in above if not is_blank(line) and not is_comment(line)]

    def drop_header(self) -> None:
        """Read every line as a row after all."""
        self.has_header, self._header = False, self._absent_header()

    def lines(self) -> Iterator[tuple[int, str]]:
        """Stream each line below the header with its number, uncut, for a list whose lines have no fixed cells."""
        lines = chain(self._head[self._header.n_lines :], iter(self._read_line, ""))
        for number, line in enumerate(lines, self._n_lines_above + self._header.n_lines + 1):
            if not is_blank(line := line.replace("\ufeff", "")) and not is_comment(line):
                yield number, line

    def rename(self, names: Sequence[str]) -> None:
        """Declare the columns of a table whose header is absent or incomplete."""
        self._header = replace(self._header, names=tuple(names))

    def skip(self, n_rows: int) -> None:
        """Pass over rows below the header."""
        self._head += filter(None, (self._read_line() for _ in range(min(n_rows, MAX_PREAMBLE_LINES))))
        self._header = replace(self._header, n_lines=min(self._header.n_lines + n_rows, len(self._head)))

    def columns(self, positions: Sequence[int], fewest_cells: int) -> Iterator[Rows]:
        """Stream the columns at `positions`. A row may stop after `fewest_cells`; the rest are then empty."""
        names = [str(position) for position in range(len(self.names))]
        wanted = [names[position] for position in positions]

        def parse(block: str, separator: str) -> list[pa.Array]:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(pa.scalar(block, pa.large_string()).as_buffer()),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_parser_bytes(block)),
                pyarrow.csv.ParseOptions(delimiter=separator, quote_char=False, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    include_columns=wanted, column_types=dict.fromkeys(wanted, pa.string()), check_utf8=False
                ),
            )
            columns = [column.combine_chunks() for column in table.columns]
            if block.isascii() and " " not in block and (separator == "\t" or "\t" not in block):
                return columns
            return [pc.utf8_trim_whitespace(column) for column in columns]

        for columns, lines in self._parse_blocks(parse, fewest_cells):
            filled = pc.binary_length(columns[0]).cast(pa.bool_())
            if filled.false_count:
                filled = reduce(pc.or_, (pc.binary_length(column).cast(pa.bool_()) for column in columns))
            if not filled.false_count:
                yield Rows(columns, lines)
            elif filled.true_count:
                yield Rows([column.filter(filled) for column in columns], lines[np.asarray(filled)])

    def cells(self) -> Iterator[tuple[pa.Array, LineNumbers]]:
        """Stream whole rows as one flat array of unstripped cells, which suits very wide tables."""

        def parse(block: str, separator: str) -> pa.Array:
            rows = pc.split_pattern(pa.array(block[:-1].split("\n")), separator)
            if pc.any(pc.not_equal(rows.value_lengths(), len(self.names))).as_py():
                raise pa.ArrowInvalid("ragged rows")
            return rows.flatten()

        return self._parse_blocks(parse, len(self.names))

    def _read_line(self) -> str:
        return read_line(self._text, self.path)

    def _read_head(self) -> list[str]:
        lines: list[str] = []
        n_rows = n_characters = 0
        while n_rows < _HEAD_ROWS and (line := self._read_line()):
            if "\0" in line:
                raise InputError(f"{self.path} is not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8').")
            lines.append(line)
            n_rows += not is_blank(line) and not is_comment(line)
            n_characters += len(line)
            if n_characters > 2 * MAX_LINE_CHARACTERS:
                break
            if len(lines) > MAX_PREAMBLE_LINES:
                raise InputError(
                    f"{self.path} starts with more than {MAX_PREAMBLE_LINES:,} comments or empty lines. Remove them."
                )
        return lines

    def _absent_header(self) -> Header:
        rows = [line for line in self._head if not is_blank(line) and not is_comment(line)]
        if not rows:
            raise InputError(f"{self.path} is empty. Check that it was written or copied in full.")
        separator = max(SEPARATORS, key=lambda mark: sum(mark in row for row in rows))
        return Header(tuple(without_trailing_blanks(split_line(rows[0], separator))), separator, 0)

    def _blocks(self) -> Iterator[str]:
        block = "".join(self._head[self._header.n_lines :])
        while block := "".join((block, self._text.read(BLOCK_CHARACTERS), self._read_line())):
            # A quoted cell may hold line breaks, and must not straddle two blocks.
            n_quotes = block.count('"') if '"' in block else 0
            rest: list[str] = []
            while n_quotes % 2 and len(rest) < MAX_LINES_IN_CELL:
                rest.append(self._read_line())
                n_quotes += rest[-1].count('"')
            yield block + "".join(rest)
            block = ""

    def _parse_blocks(
        self, parse: Callable[[str, str], Parsed], fewest_cells: int
    ) -> Iterator[tuple[Parsed, LineNumbers]]:
        first_line = self._n_lines_above + self._header.n_lines + 1
        for block in self._blocks():
            whole = block if block.endswith("\n") else block + "\n"
            lines = np.arange(first_line, first_line + whole.count("\n"))
            if not block.endswith("\n") and _stops_within_cell(block, self._header.separator):
                raise InputError(f"{self.path}, line {lines[-1]}: the last cell stops early. {LOOKS_TRUNCATED}")
            try:
                parsed = parse(whole, self._header.separator) if self._looks_regular(block) else None
            except pa.ArrowInvalid:
                parsed = None
            if parsed is not None:
                yield parsed, lines
            elif rows := dict(self._regular_rows(block, first_line, fewest_cells)):
                yield parse("\n".join(rows.values()) + "\n", "\t"), np.array(list(rows))
            first_line += len(lines)

    def _looks_regular(self, block: str) -> bool:
        if self._header.separator == " " or '"' in block or "\ufeff" in block or "`" in block:
            return False
        if "#" in block and (block.startswith("#") or "\n#" in block):
            return False
        return not self.has_header or self._head[self._header.n_lines - 1] not in block

    def _regular_rows(self, block: str, first_line: int, fewest_cells: int) -> Iterator[tuple[int, str]]:
        """Yield each row's line number, and its cells joined by tabs."""
        separator, names = self._header.separator, list(self.names)
        lines = ["\n" if is_comment(line) else line + "\n" for line in block.replace("\ufeff", "").split("\n")]
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        number = first_line
        try:
            for record in reader:
                line, number = number, first_line + reader.line_num
                if number > line + 1:
                    self._check_quotes(record, line)
                cells = [cell.strip() for cell in record]
                filled = without_trailing_blanks(cells)
                # Files joined with `cat` repeat their header.
                if not filled or (self.has_header and filled == names):
                    continue
                is_unended = reader.line_num == len(lines) and not block.endswith("\n")
                self._check_width(max(len(filled), min(len(cells), len(names))), fewest_cells, line, is_unended)
                row = "\t".join(filled)
                if "\n" in row or row.count("\t") >= len(filled):
                    row = "\t".join(" ".join(cell.split()) for cell in filled)
                yield line, row + "\t" * (len(names) - len(filled))
        except csv.Error as error:
            raise InputError(
                f"{self.path}, line {number}: {error}. Look for a quotation mark that is not closed."
            ) from error

    def _check_quotes(self, record: list[str], line: int) -> None:
        if any("\n" in cell and cell.count(self._header.separator) >= len(self.names) - 1 for cell in record):
            raise InputError(f"{self.path}, line {line}: a quotation mark is not closed. Close or remove it.")

    def _check_width(self, n_cells: int, fewest_cells: int, line: int, is_unended: bool) -> None:
        width = len(self.names)
        if n_cells == width:
            return
        found = f"{self.path}, line {line}: the row has {n_cells:,} cells, but the table has {width:,} columns."
        if n_cells > width:
            raise InputError(f"{found} Name every column, and quote any cell that holds the separator.")
        if is_unended and not self._has_short_rows:
            raise InputError(f"{found} {LOOKS_TRUNCATED}")
        if n_cells < fewest_cells:
            raise InputError(f"{found} Complete or remove the row; if the file is truncated, copy it again.")
        self._has_short_rows = True


def _stops_within_cell(block: str, separator: str) -> bool:
    """Whether the last cell of a block without a final line break is shorter than the fixed width of those above it.

    Ids and words have a fixed width if they are equally long. Numbers do if zeros pad them to equally many decimals.
    """
    *above, last = (row.rpartition(separator)[2].strip() for row in block.rsplit("\n", _ROWS_COMPARED + 1)[1:] or [""])
    if len(above) < _ROWS_COMPARED or not last:
        return False
    if all(numbers := [_DECIMAL.fullmatch(cell) for cell in above]):
        widths = {len(number[1]) for number in numbers if number}
        is_padded = len(widths) == 1 and any(cell.endswith("0") for cell in above)
        return is_padded and bool(re.fullmatch(rf"-?\d+\.\d{{0,{max(widths) - 1}}}", last))
    is_start_of_another = any(cell != last and cell.startswith(last) for cell in above)
    return is_start_of_another and len(set(map(len, above))) == 1 and not last.isdecimal()


def _parser_bytes(block: str) -> int:
    """Size Arrow's own blocks to fit the processor's cache, unless a line could be longer than one."""
    step = _CACHED_BYTES // 8
    has_short_lines = all(block.find("\n", at, at + step) >= 0 for at in range(0, len(block), step))
    return _CACHED_BYTES if has_short_lines else 4 * len(block)


def read_line(text: TextIO, path: str) -> str:
    """Read a line, unless it is longer than any table's."""
    line = text.readline(MAX_LINE_CHARACTERS + 1)
    if len(line) > MAX_LINE_CHARACTERS:
        raise InputError(
            f"{path} has a line of more than {MAX_LINE_CHARACTERS:,} characters. "
            "Check that it is a table with one row a line."
        )
    return line


@contextmanager
def open_table(path: str, score: HeaderScore) -> Iterator[Table]:
    """Open a table whose header is the early line that `score` rates best."""
    if path.lower().endswith(workbook.SUFFIXES):
        yield _worksheet(path, score)
        return
    has_added_header = isinstance(path, GivenTable) and path.header is not None  # so that its first row is line 1
    with open_text(path) as text:
        yield Table(path, text, score, -has_added_header)


def _worksheet(path: str, score: HeaderScore) -> Table:
    """A spreadsheet's only worksheet, or the only one with a fitting header."""
    tables = {name: Table(path, text, score) for name, text in workbook.worksheets(path).items()}
    fitting = {name: table for name, table in tables.items() if table.has_header} or tables
    if len(fitting) != 1:
        found = f"the worksheets {some_of(fitting)}, of which any could be meant" if fitting else "no filled worksheet"
        raise InputError(f"{path} has {found}. Save the table in a file of its own.")
    return fitting.popitem()[1]
