"""Trying the agent out."""

from __future__ import annotations

from pydantic import Field

from conation_server.calls import Admin, Body, Name, make_router
from conation_server.trials import MAX_MOVES, PlayedTrial, TrialMove

router = make_router("trials")


class Trial(Body):
    id: Name
    """Of your own choosing. Keep it while you add moves, and take a new one to start again."""
    moves: list[TrialMove] = Field(min_length=1, max_length=MAX_MOVES)
    """All of them, from the first."""
    defer: bool | None = None
    """Whether turns may be left to a model, in place of the agent's `defer`."""


@router.post("/trial")
def trial(body: Trial, call: Admin) -> PlayedTrial:
    """Play a conversation as a new user, with its inward steps. Nothing reaches the live data."""
    return call.desk.trials.play(call.tenant, body.id, body.moves, body.defer)
