"""An evaluation in words and tables, for the terminal and for its HTML page."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from conation import Config
from conation_cli.display import shorten

ROWS_IN_TERMINAL, ROWS_IN_PAGE = 10, 100
Table = tuple[Sequence[str], list[Sequence[object]]]


def lead(summary: dict[str, Any], unit: str) -> str:
    """The mean cost and where it comes from. `unit` is `request` or `turn`."""
    cost = summary["cost"]
    deferred = f" {summary['deferred']:.0%} were left to the model, and are not charged for." * bool(
        summary["deferred"]
    )
    if not cost:
        return (
            f"No {unit} of the {summary['requests']:,} went wrong.{deferred}"
            if deferred
            else f"Every {unit} of the {summary['requests']:,} went as it should, at no cost."
        )
    shares = {cause: part / cost for cause, part in summary["cost_by_cause"].items()}
    return (
        f"A {unit} costs {cost:.3f} on average. Of that, {shares['wrong']:.0%} comes from wrong answers, "
        f"{shares['questions']:.0%} from questions and {shares['handoffs']:.0%} from needless hand-offs.{deferred}"
    )


def tables(summary: dict[str, Any], unit: str, rows: int) -> dict[str, Table]:
    """By their titles, with what costs most first."""
    total, units = summary["cost"] * summary["requests"], f"{unit.capitalize()}s"
    return {
        f"{units} that cost most": (
            ("Cost", "Message", "Wanted", "What happened"),
            [
                (
                    f"{one['cost']:g}",
                    shorten(one["text"]) + (f" ({one['where']})" if one["where"] else ""),
                    one["wanted"],
                    one["happened"],
                )
                for one in summary["costliest"][:rows]
            ],
        ),
        "Goals that cost most": (
            ("Share of cost", "Goal", units, "Wrong", "Questions", "Hand-offs"),
            [
                (
                    f"{one['cost'] / total:.0%}",
                    *(one[key] for key in ("goal", "requests", "wrong", "questions", "needless_handoffs")),
                )
                for one in summary["goals"][:rows]
                if one["cost"]
            ],
        ),
        "Goals that are confused": (
            ("Wanted", "Answered", "Times"),
            [list(pair.values()) for pair in summary["confused"]],
        ),
        "Figures": (("Figure", "Value", "What it means"), _figures(summary, unit)),
    }


def _figures(summary: dict[str, Any], unit: str) -> list[Sequence[object]]:
    return [
        (f"{unit.capitalize()}s", f"{summary['requests']:,}", "How many were scored."),
        (
            "Mean cost",
            f"{summary['cost']:.3f} ± {summary['cost_margin']:.3f}",
            "In the units of the agent's costs, with a 95% interval. Lower is better.",
        ),
        ("Wrong answers", f"{summary['wrong']:.1%}", "The share that got an answer to something else."),
        ("Questions", f"{summary['questions']:.2f}", f"Menus and confirmations for each {unit}."),
        ("Deferred", f"{summary['deferred']:.1%}", "The share left to the model, with no goal named."),
        ("Hand-offs", f"{summary['handoffs']:.1%}", "The share passed on, rightly or not."),
        (
            "Needless hand-offs",
            f"{summary['needless_handoffs']:.1%}",
            "The share passed on that the agent could have served.",
        ),
        (
            "Calibration error",
            f"{summary['calibration_error']:.3f}",
            "The gap between how sure it is and how often it is right.",
        ),
    ]


def render(config: Config, summary: dict[str, Any], unit: str, curve: Sequence[dict[str, Any]]) -> str:
    """One self-contained page. `curve` holds a summary and a `label` for each price of a question."""
    points = []
    for point in curve:  # each was played at a price of its own, and all are compared at the agent's
        endings = point["cost"] - point["cost_by_cause"]["questions"]
        points.append({**point, "cost": endings + point["questions"] * config.costs.question})
    shown = tables(summary, unit, ROWS_IN_PAGE)
    heading = f"Evaluation of {config.soul.name}"
    return page(heading, lead(summary, unit), shown, summary=summary, unit=unit, curve=points)


def page(heading: str, lead: str, tables: dict[str, Table], **plots: object) -> str:
    from jinja2 import Environment, PackageLoader

    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    return environment.get_template("report.html").render(heading=heading, lead=lead, tables=tables, **plots)
