"""What `conation monitor` prints."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import typer

from conation_cli.display import plain
from conation_plugins.monitor.advice import Advice, Status
from conation_plugins.monitor.settings import ALERT, BELIEFS, WAIT
from conation_plugins.monitor.state import MonitorModel

MOST_LINES = 200


class AlarmReport:
    """A summary, then each alarm and recommendation. From a pipe they are printed as they come."""

    def __init__(self, model: MonitorModel, *, live: bool) -> None:
        self._model, self._live = model, live
        self.rows = self._judged = self._alarms = self._alarm_rows = self._late = self._length = 0
        self._first = self._last = ""
        self._lines: list[str] = []
        self._causes: Counter[str] = Counter()
        self._all_causes: Counter[str] = Counter()
        self._drifting: dict[str, None] = {}

    def add(self, times: Sequence[str], advice: Sequence[Advice]) -> None:
        for time, item in zip(times, advice, strict=True):
            self._late += item.late
            self._judged += not item.learning
            if item.alarm:
                self._first = self._first if self._length else time
                self._last, self._length = time, self._length + 1
                for cause in item.causes:
                    self._causes[cause.detail] += 1
            elif self._length:
                self._end_alarm(self._last)
            if item.changed and item.action != WAIT and not (item.action == ALERT and item.alarm):
                self._say(f"{time}: {self._model.words.advice(item)}")
            if item.reflection:
                self._drifting |= dict.fromkeys(item.reflection.drifting)
        self.rows += len(advice)

    def unjudged(self, status: Status) -> str | None:
        """Why nothing could have been found, if that is so. Limits and expected values need no baseline."""
        if (
            self._alarms
            or self._length
            or self._model.hypotheses.ranged_signals
            or self._model.settings.limits
        ):
            return None
        if not self._judged:
            return (
                f"The first {self._model.settings.baseline_rows:,} rows only teach what is normal, and there "
                f"{'is' if status.rows == 1 else 'are'} {status.rows:,}. Give more rows, or lower --baseline-rows."
            )
        if status.signals and len(status.unwatched) == len(status.signals):
            return "The baseline holds too few readings of every signal. Raise --baseline-rows."
        return None

    def finish(self, status: Status) -> None:
        standing = bool(self._length)
        if standing:
            self._end_alarm("the end")
        for line in [self._summary(status, standing), *([] if self._live else self._lines)]:
            print(plain(line).plain)
        if status.unwatched:
            note(f"Not watched, as the baseline holds too few readings: {', '.join(status.unwatched)}.")
        if self._late:
            note(f"Rows earlier than one above them: {self._late:,}. They were taken in the file's order.")
        expected = (BELIEFS, *self._model.settings.may_drift)
        if drifting := [name for name in self._drifting if name not in expected]:
            note(self._model.words.drift(drifting))

    def _summary(self, status: Status, standing: bool) -> str:
        if reason := self.unjudged(status):
            return f"No row was judged. {reason}"
        parts = [f"The monitor raised {_count(self._alarms, 'alarm')} in {_count(self.rows, 'row')}."]
        if self._alarms:
            [(commonest, _)] = self._all_causes.most_common(1)
            parts.append(
                f"For {_count(self._alarm_rows, 'row')} there was an alarm, most often because {commonest}."
            )
            parts.append("An alarm still stands at the end." if standing else "No alarm stands at the end.")
        if not self._judged:
            parts.append(
                "All the rows fell within the baseline, so only limits and expected values were checked."
            )
        elif learned := self.rows - self._judged:
            parts.append(f"It learned what is normal from the first {_count(learned, 'row')}.")
        return " ".join(parts)

    def _end_alarm(self, until: str) -> None:
        main = ", ".join(detail for detail, _ in self._causes.most_common(5))
        self._say(f"Alarm from {self._first} to {until} ({_count(self._length, 'row')}): {main}.")
        self._alarms, self._alarm_rows = self._alarms + 1, self._alarm_rows + self._length
        self._all_causes += self._causes
        self._length, self._causes = 0, Counter()

    def _say(self, line: str) -> None:
        if len(self._lines) <= MOST_LINES:
            full = len(self._lines) == MOST_LINES
            self._lines.append("Further alarms are not listed. --out writes them all." if full else line)
            if self._live:
                print(plain(self._lines[-1]).plain, flush=True)


def note(line: str) -> None:
    typer.echo(plain(line).plain, err=True)


def _count(number: int, thing: str) -> str:
    return f"{f'{number:,}' if number else 'no'} {thing}{'' if number == 1 else 's'}"
