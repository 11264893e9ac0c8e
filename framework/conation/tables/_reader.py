"""Streams a table's rows, and gives their cells as typed values."""

from __future__ import annotations

import csv
import logging
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cached_property, partial
from itertools import chain, islice
from unicodedata import normalize

from conation.errors import InputError
from conation.tables._layout import NO_SEPARATOR, Wanted, find_layout
from conation.tables._sheets import sheets
from conation.tables._text import FilePath, open_text, read_lines, shown
from conation.tables._times import DATE_ORDERS, TimeParser, survey_order
from conation.tables._values import (
    CellError,
    MarkSurvey,
    NumberParser,
    is_missing,
    number_readings,
    parse_boolean,
)

Column = str | int
"""A name from `Table.columns`, or a position in it."""

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
_HEAD_LINES = 200
_HEAD_CHARACTERS = 2_000_000
_SURVEY_ROWS = 1000
_ABSENT = -1
_CODE_FENCE = "```"
_TOTAL_LABELS = ("Total", "Totals", "TOTAL", "Grand Total", "Grand total")
_FOOTER_STARTS = frozenset({_CODE_FENCE, *_TOTAL_LABELS})


class Row:
    """One row. An optional column that the file lacks reads as an empty cell."""

    __slots__ = ("_table", "cells", "line")

    def __init__(self, table: Table, line: int, cells: list[str]) -> None:
        self._table = table
        self.line = line
        """The line of the file on which the row begins, from 1."""
        self.cells = cells
        """The cells as written, one for each column."""

    def text(self, column: Column) -> str:
        """The cell, trimmed, with plain spaces and composed accents. Marks such as NA are text like any other."""
        if (index := self._table._places[column]) == _ABSENT:
            return ""
        return normalize("NFC", self.cells[index]).replace("\u00a0", " ").strip().rstrip("\0")

    def required(self, column: Column) -> str:
        """The text of a cell that must not be empty."""
        if text := self.text(column):
            return text
        raise self.error(column, "is empty. Fill it in, or remove the row.")

    def number(self, column: Column) -> float | None:
        """A finite number, or None for a gap."""
        [value] = self.numbers((column,))
        return None if math.isnan(value) else value

    def numbers(self, columns: Iterable[Column]) -> list[float]:
        """Several numbers at once, with NaN for gaps."""
        places, parsers, cells = self._table._places, self._table._number_parsers, self.cells
        values = []
        for column in columns:
            index = places[column]
            try:
                values.append(math.nan if index == _ABSENT else parsers[index](cells[index]))
            except CellError as problem:
                raise self.error(column, str(problem)) from None
        return values

    def boolean(self, column: Column) -> bool | None:
        """True or False, or None for a gap."""
        try:
            return parse_boolean(self.text(column))
        except CellError as problem:
            raise self.error(column, str(problem)) from None

    def time(self, column: Column) -> datetime | None:
        """A time, naive unless the cell has an offset, or None for a gap."""
        index = self._table._places[column]
        try:
            return None if index == _ABSENT else self._table._time_parser(index).parse(self.cells[index])
        except CellError as problem:
            raise self.error(column, str(problem)) from None

    def error(self, column: Column, problem: str) -> InputError:
        """An error to raise about a cell. `problem` follows its value: "is negative. Write 0 or more."."""
        table = self._table
        index = table._places[column]
        name = column if index == _ABSENT else table.header[index].strip() or index + 1
        value = shown(text) if (text := self.text(column)) else "the cell"
        return InputError(f"{table.path}, line {self.line}, column {name!r}: {value} {problem}")


class Table:
    """An open table, whose rows can be gone through once. `open_table` makes it."""

    def __init__(
        self,
        path: FilePath,
        lines: Iterator[str],
        wanted: Wanted,
        decimal: str | None,
        date_order: str | None,
    ) -> None:
        self.path = path
        self._head = _take_head(lines)
        self._layout = find_layout(path, self._head, wanted)
        self.header = self._layout.header
        """The header's cells as written."""
        self.columns = self._layout.columns
        """The columns' names in the file's order; those asked for have the caller's spelling."""
        asked = {*wanted.required, *wanted.optional}
        self.extra = [
            name
            for name, cell in zip(self.columns, self.header, strict=True)
            if cell.strip() and name not in asked
        ]
        """The named columns that were not asked for."""
        self.separator = "," if self._layout.separator == NO_SEPARATOR else self._layout.separator

        self._places: dict[Column, int] = dict.fromkeys(wanted.optional, _ABSENT)
        for index, name in enumerate(self.columns):
            self._places[name] = self._places[index] = index
        self._decimal = decimal
        self._date_order = date_order
        self._number_parsers = [
            NumberParser(decimal, partial(self._find_mark, index)).parse for index in range(len(self.columns))
        ]
        self._time_parsers: dict[int, TimeParser] = {}
        self._rows = self._read(chain(self._head, lines))

    def __iter__(self) -> Iterator[Row]:
        return self._rows

    @property
    def decimal(self) -> str:
        """The decimal mark that was named, or else the one that the first rows show."""
        survey = MarkSurvey.of(self._look_ahead(whole_file=False), enough_rows=_SURVEY_ROWS)
        return self._decimal or ("," if survey.marks() == {","} else ".")

    @property
    def text_columns(self) -> list[str]:
        """Those of `extra` that hold words and no number in the first rows, such as remarks."""
        rows = list(self._look_ahead(whole_file=False))
        filled = {
            name: [cell for cells in rows if not is_missing(cell := cells[self._places[name]])]
            for name in self.extra
        }
        return [name for name, cells in filled.items() if cells and not any(map(number_readings, cells))]

    def answers(self, question: Column, answer: Column) -> Iterator[tuple[Row, str, str]]:
        """Each row with its question and answer. An answer may run on in rows without a question.

        A question without an answer is left out, with a warning.
        """
        found: list[tuple[Row, list[str]]] = []
        for row in self:
            if row.text(question):
                found.append((row, []))
            if row.text(answer):
                if not found:
                    row.required(question)
                found[-1][1].append(row.text(answer))
        if lines := [str(row.line) for row, parts in found if not parts]:
            logging.getLogger("conation").warning(
                "%s: questions without an answer are left out, on line %s. Give each row its own answer.",
                self.path,
                ", ".join(lines[:20]),
            )
        return ((row, row.text(question), "\n".join(parts)) for row, parts in found if parts)

    def _read(self, lines: Iterable[str]) -> Iterator[Row]:
        separator, header, _, skipped = self._layout
        width = len(header)
        # Strict, because a quote left open would otherwise swallow the rows after it.
        reader = csv.reader(
            islice(lines, skipped, None), delimiter=separator, skipinitialspace=True, strict=True
        )
        line = skipped + 1
        try:
            for cells in reader:
                if len(cells) != width:
                    cells = self._fit(cells, line)
                first = cells[0].strip()
                usual = first and first not in _FOOTER_STARTS and cells != header
                if usual or self._is_data(cells, line):
                    yield Row(self, line, cells)
                line = skipped + reader.line_num + 1
        except csv.Error as error:
            problem = (
                f"a cell is longer than the limit of {csv.field_size_limit():,} characters. "
                "Shorten it, or close its quote."
                if "limit" in str(error)
                else 'a quote is not closed at the end of its cell. Quote it all, and double each " inside.'
            )
            raise InputError(f"{self.path}, line {line}: {problem}") from None

    def _is_data(self, cells: list[str], line: int) -> bool:
        if cells == self.header:  # files joined end to end repeat it
            return len(cells) == 1
        sums = [cell for cell in cells[1:] if cell.strip()]
        if cells[0] in _TOTAL_LABELS and 0 < len(sums) < len(cells) - 1 and all(map(number_readings, sums)):
            raise InputError(
                f"{self.path}, line {line}: {cells[0]!r} begins a row of totals. Remove the row."
            )
        return "".join(cells).strip() not in ("", _CODE_FENCE)

    def _fit(self, cells: list[str], line: int) -> list[str]:
        width = len(self.header)
        if surplus := next((cell for cell in cells[width:] if cell.strip()), None):
            raise InputError(
                f"{self.path}, line {line}: {shown(surplus)} lies beyond the header's {width} columns. "
                f"Put quotes around any cell that holds {self.separator!r}, or name the column in the header."
            )
        return cells[:width] + [""] * (width - len(cells))

    def _look_ahead(self, *, whole_file: bool = True) -> Iterator[list[str]]:
        """Rows from the top again, to settle an ambiguous cell. A pipe can show only its first lines."""
        with suppress(InputError):  # reported when reading gets there
            if whole_file and os.path.isfile(self.path):
                with open_text(self.path) as file:
                    yield from (row.cells for row in self._read(read_lines(file, self.path)))
            else:
                yield from (row.cells for row in self._read(self._head))

    @cached_property
    def _mark_survey(self) -> MarkSurvey:
        rows = self._look_ahead(whole_file=self._layout.separator != ",")
        return MarkSurvey.of(rows, enough_rows=_SURVEY_ROWS)

    def _find_mark(self, index: int, cell: str) -> str | None:
        marks = self._mark_survey.marks(index)
        if len(marks) == 1:
            return next(iter(marks))
        # Between commas, a point is a decimal point unless other numbers say otherwise.
        return "." if self._layout.separator == "," and "." in cell and not marks else None

    def _time_parser(self, index: int) -> TimeParser:
        if index not in self._time_parsers:
            self._time_parsers[index] = TimeParser(
                self._date_order, lambda: survey_order(cells[index] for cells in self._look_ahead())
            )
        return self._time_parsers[index]


def _take_head(lines: Iterator[str]) -> list[str]:
    head, size = [], 0
    for line in islice(lines, _HEAD_LINES):
        head.append(line)
        size += len(line)
        if size > _HEAD_CHARACTERS:
            break
    return head


@contextmanager
def open_table(
    path: FilePath,
    *,
    required: Sequence[str] = (),
    optional: Sequence[str] = (),
    aliases: Mapping[str, Sequence[str]] | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
) -> Iterator[Table]:
    """Open a CSV-like file, to read its rows in flat memory.

    Args:
        path: A UTF-8 file, separated by commas, semicolons, tabs or bars.
        required: Columns that the header must have, in any order, case and spacing.
        optional: Columns that it may have.
        aliases: Other names for those columns, beyond the usual ones.
        decimal: "." or ",". Needed only when no number in the file shows which it is.
        date_order: "dmy", "mdy" or "ymd". Needed only when no date in the column shows which it is.

    Raises:
        InputError: Naming the file, line, column, value and fix.
    """
    if decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark cannot be {decimal!r}. Give '.' or ','.")
    if date_order not in (None, *DATE_ORDERS):
        raise InputError(f"The date order cannot be {date_order!r}. Give one of {', '.join(DATE_ORDERS)}.")
    with open_text(path) as file:
        yield Table(
            path, read_lines(file, path), Wanted(required, optional, aliases or {}), decimal, date_order
        )


def open_tables(
    path: FilePath, *, required: Sequence[str] = (), optional: Sequence[str] = ()
) -> Iterator[Table]:
    """The table of a CSV-like file, or those on an Excel workbook's sheets that have the required columns."""
    if not os.fspath(path).lower().endswith(".xlsx"):
        with open_table(path, required=required, optional=optional) as table:
            yield table
        return
    tables, errors = [], []
    for name, lines in sheets(path):
        try:
            tables.append(Table(f"{path}, sheet {name!r}", lines, Wanted(required, optional, {}), ".", None))
        except InputError as error:
            errors.append(error)
    if errors and not tables:
        raise errors[0]
    for problem in errors:
        logging.getLogger("conation").warning("%s", problem)
    yield from tables
