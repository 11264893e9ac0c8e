"""Dates and times as they are typed in cells."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from datetime import date, datetime, time
from functools import lru_cache

from conation.tables._values import CellError, is_missing

DATE_ORDERS = ("dmy", "mdy", "ymd")

# dateutil reads clocks too, but is many times slower, and takes UTC+1 to mean an hour behind.
_CLOCK = re.compile(
    r"T?(?<!\d)(\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?)(?:\s?([ap])\.?m\b\.?)?"
    r"(?:\s?(?:(?:UTC|GMT)?([-+]\d\d?(?::?\d\d)?)|(Z|UTC|GMT))\b)?",
    re.IGNORECASE,
)
_COMPACT = re.compile(r"(?:1[89]|20)\d{6}(?:T\d{4,6}Z?)?")
_NUMERIC_DATE = re.compile(r"(?<!\d)(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")
_QUARTER = re.compile(r"(\d{4})[ -]?Q([1-4])|Q([1-4])[ /-]?(\d{4})", re.IGNORECASE)
_LONGEST = 80
_NAME_THE_ORDER = "--date-order dmy, mdy or ymd (date_order= in Python), or write dates as 2024-01-31."


def _clock(match: re.Match[str]) -> time:
    hours, rest, half, offset, utc = match.groups("")
    hour = int(hours) % 12 + 12 * (half in "pP") if half and int(hours) <= 12 else int(hours)
    if len(offset.replace(":", "")) in (2, 4):  # +1 and +1:00
        offset = f"{offset[0]}0{offset[1:]}"
    return time.fromisoformat(f"{hour:02}{rest}{offset or (utc and 'Z')}")


def _spelled_date(text: str, order: str | None = None) -> date:
    from dateutil import parser

    if quarter := _QUARTER.fullmatch(text):
        return date(int(quarter[1] or quarter[4]), 3 * int(quarter[2] or quarter[3]) - 2, 1)
    # dateutil fills whatever is absent from its default; two defaults show when it did.
    first, second = (
        parser.parse(text, default=default, dayfirst=order == "dmy", yearfirst=order == "ymd")
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 1, 1))
    )
    if first.date() != second.date() or first.hour == second.hour:
        raise ValueError(text)
    return first.date()


def _shown_order(date_parts: re.Match[str]) -> str | None:
    first, separator, second, year = date_parts.groups()
    if separator == "-" and len(year) == 2:  # 24-01-13 may well begin with the year
        return None
    if (int(first) > 12) == (int(second) > 12):
        return None
    return "dmy" if int(first) > 12 else "mdy"


def survey_order(cells: Iterable[str]) -> str | None:
    """The order of day and month in the first cell that can be read only one way."""
    matches = filter(None, map(_NUMERIC_DATE.search, cells))
    return next(filter(None, map(_shown_order, matches)), None)


class TimeParser:
    """Reads one column's times, holding them all to one order of day and month."""

    def __init__(self, order: str | None, find_order: Callable[[], str | None]) -> None:
        self._order = order
        self._find_order = lru_cache(maxsize=1)(find_order)
        self._date = lru_cache(maxsize=1024)(self._parse_date)  # rows share their dates

    def parse(self, cell: str) -> datetime | None:
        text = cell.strip()
        if text[4:5] == "-" or _COMPACT.fullmatch(text):
            try:
                return datetime.fromisoformat(text)
            except ValueError:
                pass
        if is_missing(text):
            return None
        try:
            if len(text) > _LONGEST:
                raise ValueError(text)
            if not (clock := _CLOCK.search(text)):
                return datetime.combine(self._date(text), time())
            return datetime.combine(
                self._date(f"{text[: clock.start()]} {text[clock.end() :]}"), _clock(clock)
            )
        except (ValueError, OverflowError):
            raise CellError(
                "is not a date. Write it as 2024-01-31 or 2024-01-31 14:30:00, with any zone as +01:00."
            ) from None

    def _parse_date(self, text: str) -> date:
        text = text.strip(" ,")
        if re.fullmatch(r"[-+]?\d*[.,]?\d*", text):  # a count, or a spreadsheet's serial day
            raise ValueError(text)
        if not (parts := _NUMERIC_DATE.search(text)):
            return _spelled_date(text)
        first, _, second, last = parts.groups()
        self._order = self._order or _shown_order(parts) or self._find_order()
        if self._order is None and not (int(first) == int(second) and len(last) == 4):
            raise CellError(f"can be read as more than one date. Name the order: {_NAME_THE_ORDER}")
        order = self._order or "dmy"
        fields = dict(zip(order, map(int, (first, second, last)), strict=True))
        day = _spelled_date(text, order)
        if (day.day, day.month) != (fields["d"], fields["m"]):  # dateutil swaps them without a word
            raise CellError(
                f"does not fit the order {order} that this column is read with. "
                f"Use one order throughout and name it: {_NAME_THE_ORDER}"
            )
        return day
