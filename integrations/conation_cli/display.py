"""Tables, bars and progress in the terminal. Every cell is shown as plain text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import TypeVar

from rich import box
from rich.console import Console
from rich.progress import track
from rich.table import Table
from rich.text import Text

from conation import Decision

T = TypeVar("T")
BAR_WIDTH = 12
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def plain(value: object, style: str = "") -> Text:
    """A value as text that cannot steer the terminal."""
    return Text(_CONTROL.sub("", str(value)), style)


def shorten(text: str, most: int = 200) -> str:
    """A message on one line."""
    line = " ".join(text.split())
    return line if len(line) <= most else f"{line[: most - 1]}…"


def say(*parts: Text) -> None:
    Console(soft_wrap=True).print(Text.assemble(*parts))


def print_table(header: Sequence[str] | None, rows: Iterable[Iterable[object]], title: str = "") -> None:
    if title:
        say(plain(f"\n{title}", "bold"))
    table = Table(box=box.SIMPLE_HEAD, show_header=header is not None, pad_edge=False, collapse_padding=True)
    for name in header or ():
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    Console().print(table)


def progress(items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    console = Console(stderr=True)
    return track(items, label, total, console=console, transient=True, disable=not console.is_terminal)


def bar(share: float) -> str:
    return "█" * round(share * BAR_WIDTH) or "▏"


def print_reason(decision: Decision) -> None:
    say(plain(f"  {decision.policy.type}", "cyan"), plain(f"  {decision.reason}", "dim"))


def print_decision(decision: Decision) -> None:
    """The whole account: what was believed, and each type's terms of G."""
    beliefs, affect = decision.beliefs, decision.homeostasis
    say(plain(f"{decision.id}  {decision.at:%Y-%m-%d %H:%M:%S} UTC  session {decision.session}", "dim"))
    if decision.request:
        say(plain("Request: ", "bold"), plain(decision.request[:500]))
    say(plain(f"{decision.policy.type}: ", "bold cyan"), plain(decision.reason))
    rest = {"other goals": beliefs.other, "none of these": beliefs.none, "small talk": beliefs.small_talk}
    chances = [*beliefs.goals.items(), *rest.items(), ("knowledge", beliefs.knowledge)]
    chances += [(f"hazard: {name}", chance) for name, chance in beliefs.hazards.items()]
    print_table(("Belief", "p", ""), [(name, f"{p:.1%}", bar(p)) for name, p in chances if p >= 0.001])
    highest = max(abs(candidate.efe) for candidate in decision.candidates) or 1
    rows = [
        (
            ("▶ " if c.policy == decision.policy else "  ") + c.policy.action,
            *(
                f"{term:.2f}"
                for term in (c.expected_cost, c.risk, c.ambiguity, c.novelty, c.information_gain)
            ),
            f"{c.efe:.2f}",
            bar(abs(c.efe) / highest),
            f"{c.probability:.0%}",
        )
        for c in decision.candidates
    ]
    print_table(("  Move", "Cost", "Risk", "Ambiguity", "Novelty", "Gain", "G", "", "Q"), rows)
    say(plain("G = risk + ambiguity − novelty, in nats; lower is better.", "dim"))
    say(
        plain(f"γ {decision.precision:.2f}, valence {affect.valence:+.2f}, arousal {affect.arousal:+.2f}, "),
        plain(f"dominance {affect.dominance:+.2f}, load {affect.load:.2f}"),
    )
    for passage in decision.guidance.passages:
        say(plain(f"Used from {passage.source or passage.partition}: ", "bold"), plain(passage.text[:120]))
    for failure in decision.failures:
        say(plain(f"Skipped {failure.plugin}, which failed in {failure.hook}: {failure.error}", "red"))
