"""The work behind `conation monitor`."""

from __future__ import annotations

import gc
import logging
import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

from rich.console import Console
from rich.progress import Progress, TextColumn

from conation.config import Config
from conation.config.base import validate
from conation.embedding import Embedder, OnnxEmbeddings, Vectors
from conation.errors import InputError, suggest
from conation.tables import open_table, write_table
from conation_cli import agent_config
from conation_plugins.monitor import MonitorPlugin, reports
from conation_plugins.monitor.advice import Advice, Status
from conation_plugins.monitor.commands.alarms import AlarmReport, note
from conation_plugins.monitor.commands.files import ObservationFile
from conation_plugins.monitor.commands.plot import Plot
from conation_plugins.monitor.sensing import Batch
from conation_plugins.monitor.settings import MonitorSettings
from conation_plugins.monitor.state import MonitorModel
from conation_plugins.monitor.stream import Stream

HEADER = ("time", "alarm", "score", "causes", "outlier", "late", "hypothesis", "action")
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

    model: MonitorModel
    observe: Callable[[Batch], list[Advice]]
    status: Callable[[], Status]
    embed: Callable[[Sequence[str]], Vectors]
    stored: bool = False


def read_limits(lowest: Sequence[str], highest: Sequence[str]) -> dict[str, dict[str, float]]:
    """Hard limits from options such as `--max pressure=5`."""
    limits: dict[str, dict[str, float]] = {}
    for bound, options in (("min", lowest), ("max", highest)):
        for option in options:
            signal, _, number = option.rpartition("=")
            try:
                limits.setdefault(signal.strip(), {})[bound] = float(number if signal else "")
            except ValueError:
                raise InputError(
                    f"--{bound}: got {option!r}. Give a column and a number, as in flow=2.5."
                ) from None
    return limits


def check_outputs(file: Path, *outputs: Path | None) -> None:
    for output in outputs:
        if output and output.is_file() and file.exists() and output.samefile(file):
            raise InputError(f"{output} is the file being read. Write to another.")


@contextmanager
def open_watcher(
    path: Path | None, overrides: dict[str, Any], stream: str | None, tenant: str, database: str | None
) -> Iterator[Watcher]:
    """With no config and no named stream there is nothing to load or store, and no engine is started."""
    config = Config.from_file(path) if path else Config()
    stated = config.plugins.get("monitor")
    stated = stated if isinstance(stated, dict) else {}
    settings = stated | overrides
    if "limits" in overrides and isinstance(known := stated.get("limits"), dict):
        settings["limits"] = known | {
            name: {**(known.get(name) or {}), **bounds} for name, bounds in overrides["limits"].items()
        }
    if path is None and stream is None:
        embed = Embedder(OnnxEmbeddings()).documents
        own = Stream.begin(
            "file", MonitorModel.build(validate(MonitorSettings, settings, config.folder), config, embed)
        )

        def observe_alone(batch: Batch) -> list[Advice]:
            own.news.clear()  # there are no handlers to take it
            return own.observe(batch, explain=False)

        yield Watcher(own.model, observe_alone, partial(reports.status, own, 0), embed)
        return
    from conation.engine import Engine

    config = agent_config(config, database if stream else "sqlite://")
    config = config.model_copy(update={"plugins": {**config.plugins, "monitor": settings}})
    with Engine(config) as engine:
        monitor, name = engine.plugin(MonitorPlugin), stream or "file"
        observe = partial(monitor.observe_batch, stream=name, tenant=tenant)
        status = partial(monitor.status, stream=name, tenant=tenant)
        yield Watcher(monitor.model, observe, status, monitor.embed, stored=bool(stream))


def watch(watcher: Watcher, file: Path, columns: Columns, out: Path | None, plot_path: Path | None) -> None:
    settings = watcher.model.settings
    named = dict.fromkeys([*watcher.model.hypotheses.signals, *settings.limits, *settings.may_drift])
    expected = [name for name in named if name not in columns.ignore]
    with ExitStack() as stack:
        # A batch's objects die together; looking for cycles among them took a third of the time.
        stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(200_000)
        logger = logging.getLogger("conation.monitor")  # the report says what it would warn of
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.ERROR)
        if watcher.stored and file.is_file():
            # Else the rows above a bad cell would be stored, and count again once it was mended.
            with _open_source(file, columns, expected) as trial:
                deque(trial.batches(None), maxlen=0)
        source = stack.enter_context(_open_source(file, columns, expected))
        plot = plot_path and Plot(plot_path, source.signals, settings.threshold)
        write = stack.enter_context(write_table(out, HEADER)) if out else None
        report = AlarmReport(watcher.model, live=not file.is_file())
        progress = stack.enter_context(_progress(file))
        for batch, times in source.batches(watcher.embed):
            advice = watcher.observe(batch)
            if write:
                for time, item in zip(times, advice, strict=True):
                    write(_cells(time, item))
            if plot:
                plot.add(batch.values, advice)
            report.add(times, advice)
            progress(report.rows)
        if not report.rows:
            raise InputError(f"{file}: there are no rows below the header. Give at least the baseline.")
        status = watcher.status()
        if not (watcher.stored or source.text or (reason := report.unjudged(status)) is None):
            raise InputError(f"{file}: no row was judged. {reason}")
    report.finish(status)
    _describe(source)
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


def _describe(source: ObservationFile) -> None:
    note(f"The columns that were watched are {', '.join([*source.signals, *filter(None, [source.text])])}.")
    if source.skipped:
        note(f"Left out, as they hold words: {', '.join(source.skipped)}. Observe one with --text.")
    if source.time is None:
        note("There is no time column, so rows are numbered. Name one with --time.")
    elif source.time != "time":
        note(f"The time is read from {source.time}.")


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
                note(f"{rows:,} rows so far.")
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
