"""What the model is told of the turns that no longer fit its budget."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from conation.decision import Decision, LoggedDecision
from conation.plugin import Record
from conation.reading.words import count_tokens, sentences
from conation_plugins.memory.words import Lexicon

SUMMARIES = "memory.summaries"
SUMMARY_SHARE = 0.15
"""Of the token budget."""
RECENT_SHARE = 0.25
"""The share of the budget, at the conversation's end, that is sure to be seen and so is not summarised."""
MAX_DECISIONS = 200

_DETAIL = re.compile(r"\d+|(?<=[a-z,] )[A-Z][a-z]|@")
_SIDES = ("User: ", "Assistant: ")


class SessionSummaries(dict[str, Record]):
    """A user's summaries by session."""

    @property
    def nbytes(self) -> int:
        return 3000 * len(self)

    @staticmethod
    def fold(view: SessionSummaries | None, records: list[Record]) -> SessionSummaries:
        view = SessionSummaries() if view is None else view
        view.update((record.key, record) for record in records)
        return view


class Older(NamedTuple):
    """The part of a conversation to be summarised."""

    lines: list[str]
    sequence: int
    turn: int


def older_turns(
    log: Sequence[LoggedDecision], last: str | None, budget: int, uncommitted: Sequence[Decision] = ()
) -> Older | None:
    """What was said before the recent turns, on the branch of the conversation that ends at `last`."""
    sequence = log[-1].sequence if log else 0
    log = [
        *log,
        *(LoggedDecision(sequence=sequence, decision=one, report=None, feedback=None) for one in uncommitted),
    ]
    by_id: Mapping[str | None, LoggedDecision] = {logged.decision.id: logged for logged in log}
    room, older, end = budget * RECENT_SHARE, list[str](), None
    while logged := by_id.get(last):
        said = (logged.decision.message, logged.report.reply if logged.report else None)
        lines = [side + words for side, words in zip(_SIDES, said, strict=True) if words]
        room -= sum(map(count_tokens, lines))
        if room < 0:
            end, older = end or logged, lines + older
        last = logged.decision.parent
    return None if end is None else Older(older, end.sequence, end.decision.state.turn)


def extract(lines: Sequence[str], budget: int, lexicon: Lexicon) -> str:
    """The sentences that tell most, in their own words and order, within the summary's share of the budget."""
    parts: dict[str, tuple[str, str]] = {}
    for line in lines:
        side = _SIDES[line.startswith(_SIDES[1])]
        parts.update(
            (side + part[:400], (side, part[:400])) for part in sentences(line.removeprefix(side)[:4000])
        )
    worth = {
        line: _worth(*part, lexicon) * (1 + 0.2 * n / len(parts))
        for n, (line, part) in enumerate(parts.items())
    }
    room, chosen = budget * SUMMARY_SHARE, set()
    for line in sorted(worth, key=lambda line: -worth[line]):
        if worth[line] > 0 and count_tokens(line) <= room:
            room -= count_tokens(line)
            chosen.add(line)
    return "\n".join(line for line in parts if line in chosen)


def _worth(side: str, sentence: str, lexicon: Lexicon) -> float:
    """Details and the user's own circumstances, for each token."""
    words = len(set(sentence.lower().split()) - lexicon.stop_words)
    if words < 2:
        return 0.0
    points = min(words, 8) / 4 + 1.5 * min(len(_DETAIL.findall(sentence)), 3)
    points = points + 2 * lexicon.discloses(sentence) if side == _SIDES[0] else points / 3
    return float(points / (1 + lexicon.phrasing.is_question(sentence)) / (count_tokens(sentence) + 10) ** 0.5)
