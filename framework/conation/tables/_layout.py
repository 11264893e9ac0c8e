"""Finds a table's separator, its header and the columns that the caller asked for."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from conation.errors import InputError
from conation.tables._text import FilePath, shown
from conation.tables._values import is_missing

MAX_ROWS_ABOVE_HEADER = 50
MAX_COLUMNS = 16_384

NO_SEPARATOR = "\x1f"
"""Stands in for the separator of a single column, where commas are part of the text."""

_ALIASES: Mapping[str, Sequence[str]] = {
    "text": ("utterance", "message", "example", "query", "sentence", "phrase", "question", "questions", "q"),
    "question": ("questions", "q", "faq", "question text", "frequently asked question", "customer question"),
    "answer": ("answers", "a", "response", "reply", "answer text"),
    "topic": ("category", "section"),
    "goal": ("intent", "label", "category", "goal name", "intent name"),
    "learner": ("learner id", "student", "student id", "user", "user id"),
    "item": ("item id", "problem", "problem id", "question", "question id", "task", "task id"),
    "skill": ("skill id", "skill name", "kc", "topic", "concept"),
    "correct": ("is correct", "correctness", "success", "outcome"),
    "time": ("timestamp", "datetime", "date/time", "date"),
}
_SEPARATORS = "\t;|,"  # the comma is last because it also occurs inside cells
_SEPARATOR_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*\s*', re.IGNORECASE)
_DECORATION = re.compile(r"[\s_\-.:*?#\ufeff\u200b]+")
_UNIT = re.compile(r"\s*(?:-?|\[.*\]|\(.*\))\s*")
_VALUE = re.compile(r"[-+−(]?[$€£]?[.,]?\d[\d\s.,:/%)+\-eETZ]*")


def _name_key(name: str) -> str:
    """What is left of a column's name without its case, spacing and decoration."""
    return _DECORATION.sub("", name).casefold()


@dataclass(frozen=True)
class Wanted:
    """The columns that a caller knows by name."""

    required: Sequence[str]
    optional: Sequence[str]
    aliases: Mapping[str, Sequence[str]]

    def find(self, header: Sequence[str]) -> dict[str, list[int]]:
        """Where each wanted column stands: by its name, else the caller's aliases, else the usual ones."""
        keys = [_name_key(cell) for cell in header]
        names = [*self.required, *self.optional]
        found: dict[str, list[int]] = {}
        for spellings in ({name: (name,) for name in names}, self.aliases, _ALIASES):
            for name in names:
                accepted = set(map(_name_key, spellings.get(name, ())))
                places = [index for index, key in enumerate(keys) if key in accepted]
                if places and name not in found:
                    found[name] = places
                    keys = ["" if key in accepted else key for key in keys]
        return found


class Layout(NamedTuple):
    separator: str
    header: list[str]
    """The header's cells as written, without empty columns at the end."""
    columns: list[str]
    """A distinct name for each: the caller's where it asked for the column."""
    lines_before_rows: int


class _PossibleLayout(NamedTuple):
    separator: str
    cells: list[str]
    end_line: int
    below: list[list[str]]
    next_end_line: int


def _filled_width(cells: Sequence[str]) -> int:
    return next((width for width in range(len(cells), 0, -1) if cells[width - 1].strip()), 0)


def _count_words(cells: Sequence[str]) -> int:
    return sum(not is_missing(cell) and not _VALUE.fullmatch(cell.strip()) for cell in cells)


def _candidates(head: Sequence[str], separators: str, skipped: int) -> Iterator[_PossibleLayout]:
    for separator in separators:
        reader = csv.reader(head[skipped:], delimiter=separator, skipinitialspace=True)
        records = []
        with suppress(csv.Error):  # a wrong separator can make nonsense of quotes
            for cells in reader:
                if _filled_width(cells):
                    records.append((cells[: MAX_COLUMNS + 1], skipped + reader.line_num))
        for index, (cells, end_line) in enumerate(records[: MAX_ROWS_ABOVE_HEADER + 1]):
            below = records[index + 1 :]
            yield _PossibleLayout(
                separator, cells, end_line, [row for row, _ in below], below[0][1] if below else 0
            )


def _likeness_to_header(candidate: _PossibleLayout, wanted: Wanted) -> tuple[int, ...]:
    cells, below = candidate.cells, candidate.below
    found = wanted.find(cells)
    as_wide = sum(len(row) == len(cells) for row in below)
    splits_rows = len(cells) > 1 and 2 * as_wide >= len(below)
    if not found and not below:  # else a last row would always seem to fit the rows below it
        splits_rows = False
    return (
        sum(name in found for name in wanted.required),
        len(found),
        splits_rows or (bool(found) and len(cells) > 1),
        _count_words(cells),
        -candidate.end_line,
    )


def _starts_with_units(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the first row is like `,[bar],(l/s),-`, above numbers."""
    if len(rows) < 2 or not all(map(_UNIT.fullmatch, rows[0])) or any(map(_VALUE.fullmatch, rows[0])):
        return False
    under_units = [cell for unit, cell in zip(rows[0], rows[1], strict=False) if unit.strip()]
    return not _count_words(under_units) and not all(map(is_missing, under_units))


def _name_columns(header: list[str], wanted: Wanted, where: str) -> list[str]:
    found = wanted.find(header)
    if absent := [name for name in wanted.required if name not in found]:
        raise InputError(
            f"{where}: no column named {' or '.join(map(repr, absent))} among "
            f"{', '.join(map(shown, header[:12]))}. Start the table with a header such as "
            f"{','.join([*wanted.required, *wanted.optional])}."
        )
    names = {}
    for name, places in found.items():
        if len(places) > 1:
            rivals = " and ".join(f"{index + 1} ({shown(header[index])})" for index in places[:3])
            raise InputError(f"{where}: columns {rivals} could each be {name!r}. Give that name to just one.")
        names[places[0]] = name
    columns: dict[str, None] = {}
    for index, cell in enumerate(header):
        name = names.get(index) or cell.strip() or f"column {index + 1}"
        while name in columns:
            name = f"{name} ({index + 1})"
        columns[name] = None
    return list(columns)


def find_layout(path: FilePath, head: Sequence[str], wanted: Wanted) -> Layout:
    """Work out a table's shape from its first lines."""
    declared = _SEPARATOR_LINE.fullmatch(head[0]) if head else None
    candidates = _candidates(head, declared[1] if declared else _SEPARATORS, skipped=1 if declared else 0)
    best = max(candidates, key=lambda candidate: _likeness_to_header(candidate, wanted), default=None)
    if best is None:
        raise InputError(f"{path} holds no table. Write a header line, with the rows below it.")
    where = f"{path}, line {best.end_line}"
    if len(best.cells) > MAX_COLUMNS:
        raise InputError(f"{where}: more than the limit of {MAX_COLUMNS:,} columns. Remove some.")
    # A column with no name is kept if rows use it.
    header = best.cells[: max(map(_filled_width, [best.cells, *best.below]))]
    columns = _name_columns(header, wanted, where)
    if not _count_words(header):
        raise InputError(f"{where}: values where the header should be. Add a line that names the columns.")
    skipped = best.next_end_line if _starts_with_units(best.below) else best.end_line
    return Layout(best.separator if len(best.cells) > 1 else NO_SEPARATOR, header, columns, skipped)
