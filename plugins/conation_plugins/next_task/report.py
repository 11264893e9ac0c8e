"""A supervisor's summary as one page of HTML, with its plots drawn in place."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from importlib.resources import files

import jinja2

from conation_plugins.next_task import prose
from conation_plugins.next_task.summary import Summary
from conation_plugins.next_task.wording import spoken

_LEFT, _TOP, _WIDTH, _HEIGHT = 34, 8, 256, 96


def _points(values: Sequence[float], low: float, high: float) -> list[tuple[float, float]]:
    """Values from left to right, in the plot's coordinates."""
    return [
        (round(_LEFT + _WIDTH * (at + 0.5) / len(values), 1), round(_TOP + _HEIGHT * share, 1))
        for at, value in enumerate(values)
        for share in [min(max((high - value) / (high - low), 0), 1)]
    ]


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["words"] = spoken
    layout = {
        "prose": prose,
        "points": _points,
        "left": _LEFT,
        "top": _TOP,
        "width": _WIDTH,
        "height": _HEIGHT,
    }
    return environment.from_string(files(__package__).joinpath("report.html").read_text("utf-8"), layout)


def render(summary: Summary) -> str:
    """The page needs no scripts and no network."""
    paths: dict[str, list[float]] = {axis: [] for axis in summary.progress.axes}
    for decision in summary.decisions:
        for axis, level in decision.levels.items():
            paths.setdefault(axis, []).append(level)
    return _template().render(paths=paths, **dict(summary))
