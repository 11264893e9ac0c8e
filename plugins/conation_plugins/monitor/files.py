"""Reads a table of observations in batches, in flat memory."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from conation.embedding import Vectors
from conation.errors import InputError
from conation.tables import Row, Table
from conation_plugins.monitor.advice import seconds
from conation_plugins.monitor.sensing import Batch
from conation_plugins.monitor.settings import LARGEST_READING

BATCH_CELLS = 20_000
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
        self._table = table
        words = table.text_columns
        self.time = time or ("time" if "time" in table.columns else None)
        numeric = {*signals, *table.extra} - {*words, self.time, text}
        self.signals = [name for name in table.columns if name in numeric]
        self._guessed_time = self.time is None and table.columns[0] in words
        if self._guessed_time:
            self.time = table.columns[0]
        words = [name for name in words if name != self.time]
        self.text = text or (words[0] if len(words) == 1 and not self.signals else None)
        self.skipped = [name for name in words if name != self.text]
        if not (self.signals or self.text):
            raise InputError(
                f"{table.path}: none of the columns {', '.join(table.columns)} is a signal. "
                "Give a header, a time column and a column of numbers, or name a column with --text."
            )
        self._read_time: Callable[[Row, str], float | None] | None = None
        self._latest, self._count = 0.0, 0

    def batches(self, embed: Callable[[Sequence[str]], Vectors]) -> Iterator[tuple[Batch, list[str]]]:
        """Each batch, with its rows' times as written; without a time column, their numbers."""
        size = 64 if self.text else max(min(BATCH_CELLS // len(self.signals), 2000), 100)
        while rows := list(islice(self._table, size)):
            values = np.array([row.numbers(self.signals) for row in rows]).reshape(len(rows), -1)
            for place, column in np.argwhere(np.abs(values) > LARGEST_READING)[:1]:
                raise rows[place].error(
                    self.signals[column], f"is beyond ±{LARGEST_READING:g}. Leave it empty."
                )
            first = self._count + 1
            times = np.array([self._time_of(row) for row in rows])
            if (
                first == 1
                and len(rows) > 10
                and (np.diff(times) < 0).sum() > 4 * (np.diff(times) > 0).sum() + 2
            ):
                raise InputError(
                    f"{self._table.path}: column {self.time!r} runs backwards. Sort it oldest first."
                )
            said = {
                place: text for place, row in enumerate(rows) if self.text and (text := row.text(self.text))
            }
            texts = (
                dict(zip(said, zip(said.values(), embed([*said.values()]), strict=True), strict=True))
                if said
                else {}
            )
            labels = [row.text(self.time) if self.time else str(n) for n, row in enumerate(rows, first)]
            yield Batch(self.signals, values, times, texts), labels

    def _time_of(self, row: Row) -> float:
        """A row with no time is taken to follow the one before at once."""
        self._count += 1
        if self._read_time is None and self.time and row.text(self.time):
            self._choose_reader(row, self.time)
        if self.time is None:
            return self._count
        if self._read_time and (time := self._read_time(row, self.time)) is not None and math.isfinite(time):
            self._latest = time
        return self._latest

    def _choose_reader(self, row: Row, column: str) -> None:
        """The first time decides whether the column holds numbers, times of day or dates."""
        for reader in (Row.number, _clock):
            with suppress(InputError):
                if reader(row, column) is not None:
                    self._read_time = reader
                return
        self._read_time = _date
        if self._guessed_time and not re.match(r"\d{1,4}[-/.]\d", row.text(column)):
            self.time, self.skipped = None, [column, *self.skipped]
