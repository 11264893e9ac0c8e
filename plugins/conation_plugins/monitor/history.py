"""A stream's latest readings and alarms, kept so that people can look at them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from conation_plugins.monitor.advice import Advice, Alarm
from conation_plugins.monitor.arrays import Floats
from conation_plugins.monitor.sensing import Batch
from conation_plugins.monitor.settings import WAIT

PAGE_ROWS, PAGES = 25, 80
ALARMS = 100
MOST_CAUSES = 10


@dataclass
class HistoryPage:
    """Rows that are stored together, so that one more row rewrites little."""

    first: int
    table: Floats
    """Each row's time, then its readings in the order of the stream's signals."""


@dataclass
class StreamHistory:
    """A ring of pages, and the latest alarms."""

    pages: dict[int, HistoryPage] = field(default_factory=dict)
    alarms: list[Alarm] = field(default_factory=list)
    touched: set[int] = field(default_factory=set)
    alarms_touched: bool = False

    def add(self, batch: Batch, signals: Sequence[str], advice: Sequence[Advice]) -> None:
        table = np.column_stack([batch.times, batch.columns(signals)])
        start = max(len(table) - PAGES * PAGE_ROWS, 0)
        while start < len(table):
            row = advice[start].row
            slot, part = row // PAGE_ROWS % PAGES, table[start : start + PAGE_ROWS - row % PAGE_ROWS]
            page = self.pages.get(slot)
            if page and page.first + len(page.table) == row:
                self.pages[slot] = HistoryPage(page.first, _stack([page.table, part], table.shape[1]))
            else:
                self.pages[slot] = HistoryPage(row, part.copy())
            self.touched.add(slot)
            start += len(part)
        standing = bool(self.alarms) and self.alarms[-1].ended is None
        for item in advice:
            if item.alarm or standing:
                self._follow(item, standing)
                standing = item.alarm

    def add_ended(self, alarm: Alarm) -> None:
        """One that is still standing stays last."""
        standing = [each for each in self.alarms[-1:] if each.ended is None]
        self.alarms = [*self.alarms[: len(self.alarms) - len(standing)], alarm, *standing][-ALARMS:]
        self.alarms_touched = True

    def latest(self, signals: int) -> tuple[list[int], Floats]:
        """The numbers of the rows that are kept, and their table."""
        pages = sorted(self.pages.values(), key=lambda page: page.first)
        rows = [page.first + offset for page in pages for offset in range(len(page.table))]
        return rows, _stack([page.table for page in pages], 1 + signals)

    def _follow(self, advice: Advice, standing: bool) -> None:
        if not standing:
            self.alarms = [*self.alarms[1 - ALARMS :], Alarm(advice.row, advice.at)]
        alarm = self.alarms[-1]
        if not advice.alarm:
            alarm.ended, alarm.ended_row = advice.at, advice.row
        elif standing and not advice.changed:
            return
        for cause in advice.causes:
            if len(alarm.causes) < MOST_CAUSES:
                alarm.causes.setdefault(cause.signal, cause.detail)
        if advice.alarm and (advice.action != WAIT or not standing):
            alarm.hypothesis, alarm.action, alarm.severity = advice.hypothesis, advice.action, advice.severity
        self.alarms_touched = True


def _stack(tables: Sequence[Floats], width: int) -> Floats:
    """One table, with gaps for the signals that the earlier ones lack."""
    whole, start = np.full((sum(map(len, tables)), width), np.nan), 0
    for table in tables:
        whole[start : start + len(table), : table.shape[1]] = table
        start += len(table)
    return whole
