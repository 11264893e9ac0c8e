"""Numbers, booleans and missing-value marks as they are typed in cells."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import NamedTuple

_MISSING = frozenset(
    {"", "-", "--", "–", "—", ".", "?", "na", "n/a", "n.a.", "nan", "nat", "null", "none", "nil", "missing"}
    | {"#n/a", "#na", "#nv", "<na>", "(blank)", "(null)", "\\n"}
)
_TRUE = "1 true t yes y on correct right ✓ wahr ja vrai oui verdadero"
_FALSE = "0 false f no n off incorrect wrong ✗ falsch nein faux non falso"
_BOOLEANS = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys(_FALSE.split(), False)

_TYPOGRAPHY = str.maketrans("−–’'", "--  ", "$€£¥")
_NUMBER = re.compile(r"([-+]?) *([\d.,][\d., ]{0,400}?)(e[-+]?\d+)? *(%?)", re.IGNORECASE)
_DIGITS_BY_MARK = {
    mark: re.compile(rf"(\d*|[1-9]\d{{0,2}}(?:(?:[{group} ]\d{{3}})*|(?:,\d\d)+,\d{{3}}))(?:[{mark}](\d*))?")
    for mark, group in (".,", ",.")
}
_MARK_NAMES = {".": "point", ",": "comma"}


class CellError(Exception):
    """What is wrong with a cell and how to mend it; the row adds where it is."""


def is_missing(text: str) -> bool:
    return text.strip().lower() in _MISSING


def parse_boolean(cell: str) -> bool | None:
    text = cell.strip().lower()
    if (value := _BOOLEANS.get(text)) is not None or text in _MISSING:
        return value
    if zero_or_one := {0.0, 1.0}.intersection(number_readings(text).values()):
        return 1.0 in zero_or_one
    raise CellError("is neither true nor false. Write 1 or 0, yes or no, or true or false.")


def number_readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark with which it is a number."""
    if not cell.isascii():  # full-width forms and typographic spaces, but never 10² as 102
        cell = "".join(
            c if unicodedata.category(c) == "No" else unicodedata.normalize("NFKC", c) for c in cell
        )
    text = cell.translate(_TYPOGRAPHY).strip()
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1].strip()
    elif text.endswith("-"):
        text = "-" + text[:-1]
    if not (number := _NUMBER.fullmatch(text)):
        return {}
    sign, digits, exponent, percent = number.groups("")
    readings = {}
    for mark, pattern in _DIGITS_BY_MARK.items():
        match = pattern.fullmatch(digits)
        if not match or not any(match.groups()) or mark in match[1]:
            continue
        whole = re.sub(r"\D", "", match[1])
        if exponent and whole != match[1]:  # nobody groups thousands in a mantissa
            continue
        value = float(f"{sign}{whole}.{match[2] or 0}{exponent}")
        readings[mark] = value / 100 if percent else value
    return readings


class MarkSurvey(NamedTuple):
    """The decimal marks that a table's unambiguous numbers show."""

    by_column: dict[int, set[str]]

    @classmethod
    def of(cls, rows: Iterable[list[str]], *, enough_rows: int) -> MarkSurvey:
        """Read `enough_rows`, and on from there until some number shows a mark."""
        found: dict[int, set[str]] = {}
        for count, cells in enumerate(rows, 1):
            for index, cell in enumerate(cells):
                if ("." in cell or "," in cell) and len(readings := number_readings(cell)) == 1:
                    found.setdefault(index, set()).update(readings)
            if found and count >= enough_rows:
                break
        return cls(found)

    def marks(self, column: int | None = None) -> set[str]:
        """The column's own marks or, when it shows none, those of all columns."""
        if column in self.by_column:
            return self.by_column[column]
        return set().union(*self.by_column.values())


class NumberParser:
    """Reads one column's numbers, holding them all to one decimal mark."""

    def __init__(self, mark: str | None, find_mark: Callable[[str], str | None]) -> None:
        self._mark = mark
        self._find_mark = find_mark

    def parse(self, cell: str) -> float:
        """The value, or NaN for a gap."""
        try:
            if self._mark == ".":
                value = float(cell)
            elif "." in cell:
                value = math.nan
            else:
                value = float(cell.replace(",", ".") if self._mark else cell)
            if math.isfinite(value):
                return value
        except ValueError:
            pass
        return math.nan if is_missing(cell) else self._parse_formatted(cell)

    def _parse_formatted(self, cell: str) -> float:
        readings = number_readings(cell)
        values = set(readings.values())
        if not values or not all(map(math.isfinite, values)):
            raise CellError("is not a finite number. Write one such as 12.5, or leave the cell empty.")
        if len(readings) == 2 and len(values) == 1:
            return values.pop()
        if self._mark is None:
            self._mark = next(iter(readings)) if len(readings) == 1 else self._find_mark(cell)
        if self._mark is None:
            raise CellError(
                f"could be {readings['.']:g} or {readings[',']:g}. "
                "Drop the mark if it groups thousands, or add a 0 at the end if it is a decimal one. "
                "Or name the mark, where the command has --decimal (decimal= in Python)."
            )
        if self._mark not in readings:
            raise CellError(
                f"does not fit the decimal {_MARK_NAMES[self._mark]} that this column is read with. "
                "Use one decimal mark throughout, and the same in any --decimal (decimal= in Python)."
            )
        return readings[self._mark]
