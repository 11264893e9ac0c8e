"""A supervisor's summary as one page of HTML, with its plots drawn in place."""

from __future__ import annotations

import jinja2

from conation_plugins.next_task import prose
from conation_plugins.next_task.summary import Summary
from conation_plugins.next_task.wording import spoken

_PAGES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)


def render(summary: Summary) -> str:
    """The page needs no scripts and no network."""
    return _PAGES.get_template("report.html").render(prose=prose, spoken=spoken, **dict(summary))
