"""The work behind `conation monitor`."""

from __future__ import annotations

import gc
import os
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

import typer
from rich.console import Console
from rich.progress import Progress, TextColumn

from conation.config import Config
from conation.config.base import validate
from conation.embedding import Embedder, OnnxEmbeddings, Vectors
from conation.errors import InputError, suggest
from conation.tables import open_table, write_table
from conation_cli.display import plain
from conation_plugins.monitor import Advice, MonitorPlugin, Status, wording
from conation_plugins.monitor.files import ObservationFile
from conation_plugins.monitor.plot import Plot
from conation_plugins.monitor.sensing import Batch
from conation_plugins.monitor.settings import ALERT, WAIT, MonitorSettings
from conation_plugins.monitor.state import Model
from conation_plugins.monitor.stream import Stream

HEADER = ("time", "alarm", "score", "causes", "outlier", "late", "hypothesis", "action")
MOST_LINES = 200
PROGRESS_SECONDS = 5


@dataclass(frozen=True)
class Columns:
    """How the options say to read the file."""

    time: str | None
    text: str | None
    ignore: Sequence[str]
    decimal: str | None
    date_order: str | None


@dataclass(frozen=True)
class Watcher:
    """A stream, in memory or in an engine."""

    model: Model
    observe: Callable[[Batch], list[Advice]]
    status: Callable[[], Status]
    embed: Callable[[Sequence[str]], Vectors]
    stored: bool = False


def check_outputs(file: Path, *outputs: Path | None) -> None:
    for output in outputs:
        if output and output.is_file() and file.exists() and output.samefile(file):
            raise InputError(f"{output} is the file being read. Write to another.")


@contextmanager
def open_watcher(
    path: Path | None, overrides: dict[str, Any], stream: str | None, tenant: str
) -> Iterator[Watcher]:
    """With no config and no named stream there is nothing to load or store, and no engine is started."""
    config = Config.from_file(path) if path else Config()
    stated = config.plugins.get("monitor")
    settings = {**(stated if isinstance(stated, dict) else {}), **overrides}
    if path is None and stream is None:
        embed = Embedder(OnnxEmbeddings()).documents
        own = Stream.begin(
            "file", Model.build(validate(MonitorSettings, settings, config.folder), config, embed)
        )
        yield Watcher(own.model, partial(own.observe, explain=False), own.status, embed)
        return
    from conation.engine import Engine

    database = config.database if stream else "sqlite://"
    config = config.model_copy(
        update={"plugins": {**config.plugins, "monitor": settings}, "database": database}
    )
    with Engine(config) as engine:
        monitor, name = engine.plugin(MonitorPlugin), stream or "file"
        observe = partial(monitor.observe_batch, stream=name, tenant=tenant)
        status = partial(monitor.status, stream=name, tenant=tenant)
        yield Watcher(monitor.model, observe, status, monitor.embed, stored=bool(stream))


def watch(watcher: Watcher, file: Path, columns: Columns, out: Path | None, plot_path: Path | None) -> None:
    expected = [name for name in watcher.model.hypotheses.signals if name not in columns.ignore]
    with ExitStack() as stack:
        # A batch's objects die together; looking for cycles among them took a third of the time.
        stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(200_000)
        if watcher.stored and file.is_file():
            # Else the rows above a bad cell would be stored, and count again once it was mended.
            with _open_source(file, columns, expected) as trial:
                deque(trial.batches(None), maxlen=0)
        source = stack.enter_context(_open_source(file, columns, expected))
        _introduce(source)
        plot = plot_path and Plot(plot_path, source.signals, watcher.model.settings.threshold)
        write = stack.enter_context(write_table(out, HEADER)) if out else None
        report = _Report(watcher.model, stack.enter_context(_progress(file)))
        for batch, times in source.batches(watcher.embed):
            advice = watcher.observe(batch)
            if write:
                for time, item in zip(times, advice, strict=True):
                    write(_cells(time, item))
            if plot:
                plot.add(batch.values, advice)
            report.add(times, advice)
        if not report.rows:
            raise InputError(f"{file}: there are no rows below the header. Give at least the baseline.")
    report.finish(watcher.status())
    if plot:
        plot.save()


@contextmanager
def _open_source(file: Path, columns: Columns, expected: Sequence[str]) -> Iterator[ObservationFile]:
    named = [name for name in (columns.time, columns.text) if name]
    with open_table(
        file,
        required=list(dict.fromkeys([*named, *expected])),
        optional=[*columns.ignore, *([] if columns.time else ["time"])],
        decimal=columns.decimal,
        date_order=columns.date_order,
    ) as table:
        for name in columns.ignore:
            if name not in table.columns:
                raise InputError(f"--ignore: {file} has no column {name!r}. {suggest(name, table.columns)}")
        yield ObservationFile(table, columns.time, columns.text, expected)


def _introduce(source: ObservationFile) -> None:
    _note(f"Watching {', '.join([*source.signals, *filter(None, [source.text])])}.")
    if source.skipped:
        _note(f"Left out, as they hold words: {', '.join(source.skipped)}. Observe one with --text.")
    if source.time is None:
        _note("There is no time column, so rows are numbered. Name one with --time.")
    elif source.time != "time":
        _note(f"The time is read from {source.time}.")


def _cells(time: str, item: Advice) -> tuple[object, ...]:
    causes = " + ".join([cause.signal for cause in item.causes]) if item.alarm else ""
    score, outlier, late = round(item.score, 3), int(item.outlier), int(item.late)
    return time, int(item.alarm), score, causes, outlier, late, item.hypothesis, item.action


@contextmanager
def _progress(file: Path) -> Iterator[Callable[[int], object]]:
    """A bar on a terminal; elsewhere a line every few seconds."""
    if not sys.stderr.isatty():
        due = monotonic() + PROGRESS_SECONDS

        def log(rows: int) -> None:
            nonlocal due
            if monotonic() > due:
                _note(f"{rows:,} rows so far.")
                due = monotonic() + PROGRESS_SECONDS

        yield log
        return
    total = None
    if os.path.isfile(file):
        with open(file, "rb") as raw:
            total = sum(block.count(b"\n") for block in iter(partial(raw.read, 1 << 20), b""))
    parts = (*Progress.get_default_columns(), TextColumn("{task.completed:,} rows"))
    with Progress(
        *parts, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        task = bar.add_task("Reading", total=total)
        yield lambda rows: bar.update(task, completed=rows)


class _Report:
    """Prints each alarm when it ends, and each recommendation when it is made."""

    def __init__(self, model: Model, progress: Callable[[int], object]) -> None:
        self._model, self._progress = model, progress
        self.rows = self._alarms = self._alarm_rows = self._late = self._lines = 0
        self._first = self._last = ""
        self._length = 0
        self._causes: Counter[str] = Counter()
        self._drifting: dict[str, None] = {}

    def add(self, times: Sequence[str], advice: Sequence[Advice]) -> None:
        for time, item in zip(times, advice, strict=True):
            self._late += item.late
            if item.alarm:
                self._first, self._last, self._length = (
                    self._first if self._length else time,
                    time,
                    self._length + 1,
                )
                for cause in item.causes:
                    self._causes[cause.detail] += 1
            elif self._length:
                self._end_alarm(f"to {self._last}")
            if item.changed and item.action != WAIT and not (item.action == ALERT and item.alarm):
                self._say(f"{time}: {wording.template(item, self._model.actions.items.get(item.action))}")
            if item.reflection:
                self._drifting = dict.fromkeys(item.reflection.drifting)
        self.rows += len(advice)
        self._progress(self.rows)

    def finish(self, status: Status) -> None:
        if self._length:
            self._end_alarm("to the end")
        alarms = f"{self._alarms:,} alarm{'' if self._alarms == 1 else 's'}"
        print(f"{self.rows:,} rows, {alarms}, {self._alarm_rows:,} rows in alarm.")
        if status.learning:
            _note(
                f"No row was judged: the baseline is {self._model.settings.baseline_rows:,}. Lower --baseline-rows."
            )
        if status.unwatched:
            _note(f"Not watched, as the baseline holds too few readings: {', '.join(status.unwatched)}.")
        if self._late:
            _note(f"Rows earlier than one above them: {self._late:,}. They were taken in the file's order.")
        if self._drifting:
            _note(f"Drifted, by the last reflection: {', '.join(self._drifting)}.")

    def _end_alarm(self, until: str) -> None:
        main = [detail for detail, rows in self._causes.most_common(5)]
        length = f"{self._length:,} row{'' if self._length == 1 else 's'}"
        self._say(f"Alarm from {self._first} {until} ({length}): {', '.join(main)}.")
        self._alarms, self._alarm_rows = self._alarms + 1, self._alarm_rows + self._length
        self._length, self._causes = 0, Counter()

    def _say(self, line: str) -> None:
        self._lines += 1
        if self._lines <= MOST_LINES:
            print(plain(line).plain)
        elif self._lines == MOST_LINES + 1:
            print("Further alarms are not listed. --out writes them all.")


def _note(line: str) -> None:
    typer.echo(plain(line).plain, err=True)
