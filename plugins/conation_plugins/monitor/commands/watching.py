"""The work behind `conation monitor`."""

from __future__ import annotations

import gc
import logging
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from conation.config import Config
from conation.errors import InputError, NotFoundError, suggest
from conation.plugin.registry import installed
from conation.tables import open_table, write_table
from conation_cli.display import progress
from conation_plugins.monitor import MonitorPlugin
from conation_plugins.monitor.advice import Advice
from conation_plugins.monitor.commands.alarms import AlarmReport, note
from conation_plugins.monitor.commands.files import ObservationFile
from conation_plugins.monitor.commands.plot import Plot
from conation_plugins.monitor.sensing import Batch

HEADER = ("time", "alarm", "score", "causes", "outlier", "late", "hypothesis", "action")
Batches = Iterator[tuple[Batch, list[str]]]


@dataclass(frozen=True)
class Columns:
    """How the options say to read the file."""

    time: str | None
    text: str | None
    ignore: Sequence[str]
    decimal: str | None
    date_order: str | None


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


def configured(path: Path | None, overrides: dict[str, Any], limits: dict[str, dict[str, float]]) -> Config:
    """An agent's config with the options' settings, or else the monitor alone."""
    config = Config.from_file(path) if path else Config(plugins=dict.fromkeys(installed(), False))
    settings = (stated if isinstance(stated := config.plugins.get("monitor"), dict) else {}) | overrides
    if isinstance(known := settings.get("limits") or {}, dict):
        settings["limits"] = known | {
            name: (known.get(name) or {}) | bounds for name, bounds in limits.items()
        }
    return config.model_copy(update={"plugins": config.plugins | {"monitor": settings}})


def watch(
    monitor: MonitorPlugin,
    stream: str | None,
    tenant: str,
    file: Path,
    columns: Columns,
    out: Path | None,
    plot_path: Path | None,
) -> None:
    settings, where = monitor.settings, {"stream": stream or "file", "tenant": tenant}
    named = dict.fromkeys([*monitor.model.hypotheses.signals, *settings.limits, *settings.may_drift])
    expected = [name for name in named if name not in columns.ignore]
    with ExitStack() as stack:
        # A batch's objects die together; looking for cycles among them took a third of the time.
        stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(200_000)
        logger = logging.getLogger("conation.monitor")  # the report says what it would warn of
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.ERROR)
        if stream and file.is_file():
            # Else the rows above a bad cell would be stored, and count again once it was mended.
            with _open_source(file, columns, expected) as trial:
                deque(trial.batches(None), maxlen=0)
        source = stack.enter_context(_open_source(file, columns, expected))
        plot = plot_path and Plot(plot_path, source.signals, settings.threshold)
        write = stack.enter_context(write_table(out, HEADER)) if out else None
        report = AlarmReport(monitor.model, live=not file.is_file())
        batches = source.batches(monitor.embed)
        if stream and (last := _last_time(monitor, stream, tenant)) is not None:
            batches = _after(last, batches, source)
        for batch, times in progress(batches, "Reading") if file.is_file() else batches:
            advice = monitor.observe_batch(batch, **where)
            if write:
                for time, item in zip(times, advice, strict=True):
                    write(_cells(time, item))
            if plot:
                plot.add(batch.values, advice)
            report.add(times, advice)
        if not report.rows:
            raise InputError(f"{file}: there are no rows below the header. Give at least the baseline.")
        status = monitor.status(**where)
        if not (stream or source.text or (reason := report.unjudged(status)) is None):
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


def _last_time(monitor: MonitorPlugin, stream: str, tenant: str) -> float | None:
    with suppress(NotFoundError):
        if advice := monitor.status(stream=stream, tenant=tenant).advice:
            return advice.at
    return None


def _after(last: float, batches: Batches, source: ObservationFile) -> Batches:
    """Without the first rows, if the stream has had them already: a log grows, and is given again."""
    known = 0
    for batch, times in batches:
        is_overlap = source.is_dated and (known or batch.times[0] < last)
        start = int(np.logical_and.accumulate(batch.times <= last).sum()) if is_overlap else 0
        known += start
        if start < len(times):
            if known:
                note(f"Rows left out, as the stream is already past their time: {known:,}.")
            yield batch[start:], times[start:]
            yield from batches
            return
    if known:
        raise InputError(
            "--stream: it is already past the time of every row. Give newer rows, or another stream."
        )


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
