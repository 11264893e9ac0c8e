"""The habit E: a prior over ways of serving a request, learned from feedback on how each has gone."""

from __future__ import annotations

from conation.plugin import Decision, Host, PolicyType, Turn
from conation.voting.track_record import TrackRecord

WAYS = (
    PolicyType.PRAGMATIC_EXPLOITATION,
    PolicyType.CLARIFYING_INTERACTION,
    PolicyType.EPISTEMIC_EXPLORATION,
)
RECORDS = {way: TrackRecord(f"selectors.{way.lower()}", prior=0.8, prior_turns=20) for way in WAYS}


def learned(host: Host, turn: Turn) -> dict[str, float]:
    """By policy type, how many times likelier it has been to work than was expected. Untried ones are left out."""
    ratios = {way: record.chance(host, turn) / record.prior for way, record in RECORDS.items()}
    return {way: ratio for way, ratio in ratios.items() if ratio != 1}


def way_of(answer: Decision) -> PolicyType:
    """How the agent came to an answer: by asking, by searching or consulting, or at once."""
    if answer.reading and answer.reading.picks > 0.5:
        return PolicyType.CLARIFYING_INTERACTION
    if {"retrieve", "consult"}.intersection(answer.state.performed):
        return PolicyType.EPISTEMIC_EXPLORATION
    return PolicyType.PRAGMATIC_EXPLOITATION
