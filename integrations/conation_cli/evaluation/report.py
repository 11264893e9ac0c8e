"""The evaluation's HTML page."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader

from conation_cli.evaluation.scripted import Played, headline

MISTAKES_SHOWN = 50


def render(
    agent: str, summary: dict[str, Any], curve: Sequence[dict[str, Any]], played: Sequence[Played]
) -> str:
    """One self-contained page. `curve` holds a summary and a `label` for each price of a question."""
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    mistakes = sorted((one for one in played if one.wrong), key=lambda one: -one.confidence)
    return environment.get_template("report.html").render(
        agent=agent,
        figures=headline(summary),
        summary=summary,
        curve=curve,
        mistakes=mistakes[:MISTAKES_SHOWN],
    )
