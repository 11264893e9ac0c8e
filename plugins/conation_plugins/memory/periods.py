"""The stretch of time that a query names."""

from __future__ import annotations

import re
from datetime import UTC, datetime, timedelta

from conation_plugins.memory.words import MemoryWords

DAY = 86_400.0

_ISO = re.compile(r"\b(\d{4})-(\d\d)-(\d\d)\b")


def named_period(query: str, now: float, words: MemoryWords) -> tuple[float, float] | None:
    """The start and end, in seconds since the epoch, of the first date, month or year in a query."""
    query = query.lower()
    try:
        if match := _ISO.search(query):
            return _span(datetime(int(match[1]), int(match[2]), int(match[3]), tzinfo=UTC), days=1)
        for match in words.date.finditer(query):
            day = match["before"] or match["after"]
            # On its own, "may" or "march" is more likely a verb.
            if day or match["year"] or match["lead"]:
                today = datetime.fromtimestamp(now, UTC)
                month = [match["month"].startswith(name) for name in words.months].index(True) + 1
                year = int(match["year"] or today.year - (month > today.month))
                return _span(datetime(year, month, int(day or 1), tzinfo=UTC), days=1 if day else 31)
    except (ValueError, OverflowError):
        return None
    if match := words.year.search(query):
        return _span(datetime(int(match[1]), 1, 1, tzinfo=UTC), days=366)
    for phrase, (earliest, latest) in words.days_back.items():
        if phrase in query:
            return now - earliest * DAY, now - latest * DAY
    return None


def _span(start: datetime, days: int) -> tuple[float, float]:
    return start.timestamp(), (start + timedelta(days)).timestamp()
