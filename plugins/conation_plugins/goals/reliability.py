"""How often the model serves a turn well, learned from its refusals, its failed calls and feedback."""

from __future__ import annotations

from conation.plugin import Beliefs, Turn
from conation.voting.track_record import TrackRecord

MODEL = TrackRecord("goals.model_turns", prior=Beliefs().reliability, prior_turns=100)
SAMPLED = 5
"""One in this many faultless turns is stored."""
FAILED_CALL = 0.25
"""The chance that a failed call was the model's fault."""

reliability = MODEL.chance


def learn(turn: Turn) -> None:
    """From the report or the feedback on a reply that a model wrote."""
    seen, decision = turn.observation, turn.observation.previous
    if not (seen.defer and decision and decision.policy.action == "answer"):
        return
    if seen.feedback:
        MODEL.note(turn, float(not seen.feedback.success))
    elif seen.report and (seen.report.refusals or not all(tool.success for tool in seen.report.tools)):
        MODEL.note(turn, 1.0 if seen.report.refusals else FAILED_CALL)
    else:
        MODEL.note(turn, 0.0, SAMPLED)
