"""A picture of a stream of any length, in bounded memory."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from conation.errors import InputError, import_extra
from conation_plugins.monitor.advice import Advice
from conation_plugins.monitor.arrays import Floats

MOST_POINTS = 4000
MOST_PANELS = 12
FORMATS = (".png", ".svg", ".pdf")


class Plot:
    """Keeps the range of each signal over buckets of rows, which double in size as the stream grows."""

    def __init__(self, path: Path, signals: Sequence[str], threshold: float) -> None:
        if path.suffix.lower() not in FORMATS or not path.absolute().parent.is_dir():
            raise InputError(f"--plot: got {path}. Give a {', '.join(FORMATS)} file in a folder that exists.")
        self._figures = import_extra("matplotlib.figure", "plots")
        self._path, self._signals, self._threshold = path, signals, threshold
        self._rows, self._learning, self._width = 0, 0, 1
        self._starts = np.empty(0, dtype=np.int64)
        self._peaks = np.empty((0, 3 * len(signals) + 1))
        """Each bucket's maximum of: each signal, its negative, whether it is a cause, and the score."""

    def add(self, values: Floats, advice: Sequence[Advice]) -> None:
        caused = np.zeros(values.shape)
        for row, item in enumerate(advice):
            for cause in item.causes:
                if cause.signal in self._signals:
                    caused[row, self._signals.index(cause.signal)] = 1
        fresh = np.column_stack([values, -values, caused, [item.score for item in advice]])
        starts = np.concatenate([self._starts, self._rows + np.arange(len(advice))])
        self._rows += len(advice)
        self._learning += sum(item.learning for item in advice)
        while self._rows > MOST_POINTS * self._width:
            self._width *= 2
        firsts = np.unique(starts // self._width, return_index=True)[1]
        self._starts, self._peaks = (
            starts[firsts],
            np.fmax.reduceat(np.concatenate([self._peaks, fresh]), firsts),
        )

    def save(self) -> None:
        """One panel for each of the signals that caused most alarms, red where it did, above the score."""
        highs, lows, caused = np.split(self._peaks[:, :-1], 3, axis=1)
        shown = np.argsort(-caused.sum(axis=0), kind="stable")[:MOST_PANELS]
        figure = self._figures.Figure(figsize=(11, 1.3 * len(shown) + 2), layout="constrained")
        panels = figure.subplots(len(shown) + 1, sharex=True, squeeze=False)[:, 0]
        rows = self._starts + 1
        for panel, place in zip(panels, shown, strict=False):
            band = np.column_stack([-lows[:, place], highs[:, place]])
            panel.plot(rows.repeat(2), band.ravel(), linewidth=0.6)
            whole = panel.get_xaxis_transform()
            panel.fill_between(rows, 0, 1, caused[:, place] > 0, color="tab:red", alpha=0.25, transform=whole)
            panel.set_ylabel(self._signals[place][:20], parse_math=False, rotation=0, ha="right")
        panels[-1].plot(rows, self._peaks[:, -1], color="black", linewidth=0.6)
        panels[-1].axhline(self._threshold, color="tab:red", linestyle="--", linewidth=0.8)
        panels[-1].set_yscale("symlog", linthresh=self._threshold)
        panels[-1].set_ylim(0, 2 * max(self._peaks[:, -1].max(), self._threshold))
        panels[-1].set_ylabel("score", rotation=0, ha="right")
        panels[-1].set_xlabel("row")
        for panel in panels:
            panel.axvspan(0, self._learning, color="grey", alpha=0.15)
            panel.margins(x=0)
        figure.suptitle("Grey: the baseline. Red: the signal caused an alarm.", fontsize=10)
        figure.savefig(self._path, dpi=110)
