"""Reads a table of observations in batches, in flat memory."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, pairwise

import numpy as np

from conation.embedding import Vectors
from conation.errors import InputError
from conation.tables import Row, Table
from conation_plugins.monitor.advice import seconds
from conation_plugins.monitor.arrays import Floats
from conation_plugins.monitor.sensing import Batch
from conation_plugins.monitor.settings import LARGEST_READING

BATCH_CELLS = 20_000
DAY = 86_400
HEAD_ROWS = 200
_LIKE_A_TIME = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d|\d{4}-\d\d$|\d+:\d\d")
_CLOCK = re.compile(r"(\d+):(\d\d)(?::(\d\d(?:\.\d+)?))?")


def _date(row: Row, column: str) -> float | None:
    time = row.time(column)
    return None if time is None else seconds(time)


def _clock(row: Row, column: str) -> float | None:
    if match := _CLOCK.fullmatch(row.text(column)):
        return sum(float(part or 0) * unit for part, unit in zip(match.groups(), (3600, 60, 1), strict=True))
    if row.text(column):
        raise row.error(column, "is not a time of day like those above it. Write it as 13:05:00.")
    return None


class ObservationFile:
    """A table's time, signal and text columns. Other columns of words are left out."""

    def __init__(self, table: Table, time: str | None, text: str | None, signals: Sequence[str]) -> None:
        """`signals` names those that were asked of the table, besides its extra columns."""
        head, words = list(islice(table, HEAD_ROWS)), table.text_columns
        self._path, self._rows = table.path, chain(head, table)
        self.time = time or ("time" if "time" in table.columns else _guess_time(table, head))
        numeric = {*signals, *table.extra} - {*words, self.time, text}
        self.signals = [name for name in table.columns if name in numeric]
        words = [name for name in words if name != self.time]
        self.text = text or (words[0] if len(words) == 1 and not self.signals else None)
        self.skipped = [name for name in words if name != self.text]
        if not (self.signals or self.text):
            raise InputError(
                f"{table.path}: none of the columns {', '.join(table.columns)} is a signal. "
                "Give a header, a time column and a column of numbers, or name a column with --text."
            )
        if self.time and self.signals:
            self._refuse_interleaving(head, self.time)
        self._read_time: Callable[[Row, str], float | None] | None = None
        self._latest, self._count = 0.0, 0

    def batches(self, embed: Callable[[Sequence[str]], Vectors] | None) -> Iterator[tuple[Batch, list[str]]]:
        """Each batch, with its rows' times as written, or else their numbers. Texts need `embed`."""
        size = 64 if self.text else max(min(BATCH_CELLS // len(self.signals), 2000), 100)
        while rows := list(islice(self._rows, size)):
            first, values = self._count + 1, self._values(rows)
            times = np.array([self._time_of(row) for row in rows])
            steps = np.diff(times)
            if first == 1 and len(rows) > 10 and (steps < 0).sum() > 4 * (steps > 0).sum() + 2:
                raise InputError(f"{self._path}: column {self.time!r} runs backwards. Sort it oldest first.")
            texts = {}
            if embed and self.text:
                said = {place: text for place, row in enumerate(rows) if (text := row.text(self.text))}
                vectors = embed([*said.values()]) if said else ()
                texts = dict(zip(said, zip(said.values(), vectors, strict=True), strict=True))
            labels = [row.text(self.time) if self.time else str(n) for n, row in enumerate(rows, first)]
            yield Batch(self.signals, values, times, texts), labels

    @property
    def is_dated(self) -> bool:
        """Whether the times read so far are dates. Numbers and times of day may start anew in each file."""
        return self._read_time is _date

    def _values(self, rows: Sequence[Row]) -> Floats:
        try:
            values = np.array([row.numbers(self.signals) for row in rows]).reshape(len(rows), -1)
        except InputError as error:
            raise InputError(f"{error} If the column is no signal, name it with --ignore.") from None
        for place, column in np.argwhere(np.abs(values) > LARGEST_READING)[:1]:
            raise rows[place].error(self.signals[column], f"is beyond ±{LARGEST_READING:g}. Leave it empty.")
        return values

    def _time_of(self, row: Row) -> float:
        """A row with no time is taken to follow the one before at once."""
        self._count += 1
        if self.time is None:
            return self._count
        if self._read_time is None:
            self._read_time = _choose_reader(row, self.time)
        if self._read_time and (time := self._read_time(row, self.time)) is not None:
            if self._read_time is _clock:  # midnight begins the next day
                time += DAY * max(round((self._latest - time) / DAY), 0)
            self._latest = time
        return self._latest

    def _refuse_interleaving(self, head: Sequence[Row], time: str) -> None:
        """Rows such as `time,sensor,value` would pass for one signal that leaps about, and hide its faults."""
        together = [(one, other) for one, other in pairwise(head) if one.text(time) == other.text(time)]
        for name in self.skipped if 3 * len(together) > len(head) > 10 else ():
            pairs = [(one.text(name), other.text(name)) for one, other in together]
            if all(one != other for one, other in pairs) and len({*pairs}) < len(pairs):
                raise together[0][1].error(
                    name,
                    f"and {pairs[0][0]!r} share their times, so the rows seem to mix several sources. "
                    "Give each a column or a file of its own, or name this column with --ignore.",
                )


def _guess_time(table: Table, head: Sequence[Row]) -> str | None:
    """A column that begins with a date or a time of day, or else a first column that counts upwards."""
    unnamed = [name for name, cell in zip(table.columns, table.header, strict=True) if not cell.strip()]
    for name in [*unnamed, *table.text_columns] if head else ():
        if _LIKE_A_TIME.match(head[0].text(name)):
            return name
    first = table.columns[0]
    if len(head) >= 10 and first in (*unnamed, *table.extra) and len(table.columns) > 1:
        with suppress(InputError):
            if (np.diff([row.numbers([first])[0] for row in head]) > 0).all():
                return first
    return None


def _choose_reader(row: Row, column: str) -> Callable[[Row, str], float | None] | None:
    """The first time decides whether the column holds numbers, times of day or dates."""
    for reader in (Row.number, _clock):
        with suppress(InputError):
            return None if reader(row, column) is None else reader
    return _date
