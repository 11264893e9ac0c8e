"""The stretch of time that a query names."""

from __future__ import annotations

import re
from datetime import UTC, datetime, timedelta

DAY = 86_400.0

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_NAMED = re.compile(
    rf"\b(?:(?P<lead>in|of|during|last|early|late|mid)[ -])?(?:(?P<before>\d\d?)(?:st|nd|rd|th)? (?:of )?)?"
    rf"(?P<month>{_MONTH})\b\.?(?: (?P<after>\d\d?)(?:st|nd|rd|th)?\b)?(?:,? ?(?P<year>\d{{4}})\b)?"
)
_ISO = re.compile(r"\b(\d{4})-(\d\d)-(\d\d)\b")
_YEAR = re.compile(r"\b(?:in|during|of) ((?:19|20)\d\d)\b")
_DAYS_BACK = {
    "today": (1, 0),
    "yesterday": (2, 0.5),
    "this week": (7, 0),
    "last week": (14, 3),
    "this month": (31, 0),
    "last month": (62, 14),
    "last year": (730, 180),
}
_RELATIVE = re.compile(rf"\b(?:{'|'.join(_DAYS_BACK)})\b")


def named_period(query: str, now: float) -> tuple[float, float] | None:
    """The start and end, in seconds since the epoch, of the first date, month or year in a query."""
    query = query.lower()
    try:
        if match := _ISO.search(query):
            return _span(datetime(int(match[1]), int(match[2]), int(match[3]), tzinfo=UTC), days=1)
        for match in _NAMED.finditer(query):
            day = match["before"] or match["after"]
            # On its own, "may" or "march" is more likely a verb.
            if day or match["year"] or match["lead"]:
                today, month = datetime.fromtimestamp(now, UTC), _MONTHS.index(match["month"][:3]) + 1
                year = int(match["year"] or today.year - (month > today.month))
                return _span(datetime(year, month, int(day or 1), tzinfo=UTC), days=1 if day else 31)
    except (ValueError, OverflowError):
        return None
    if match := _YEAR.search(query):
        return _span(datetime(int(match[1]), 1, 1, tzinfo=UTC), days=366)
    if match := _RELATIVE.search(query):
        earliest, latest = _DAYS_BACK[match[0]]
        return now - earliest * DAY, now - latest * DAY
    return None


def _span(start: datetime, days: int) -> tuple[float, float]:
    return start.timestamp(), (start + timedelta(days)).timestamp()
