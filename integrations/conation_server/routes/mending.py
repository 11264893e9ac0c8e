"""Discovering missing goals, labelling requests and reviewing lessons. The agent's files are never written."""

from __future__ import annotations

from typing import Annotated

from fastapi import Query
from pydantic import Field

from conation.evaluation import scripts_as_yaml
from conation.state import Model
from conation_plugins.goals import workbench
from conation_plugins.goals.workbench import LabelledMessage, QueuedRequest, RequestGroup
from conation_plugins.goals.workbench.ledger import EXPORT_NAME, Lesson, Status
from conation_server.calls import Admin, Body, Name, Rows, make_router

router = make_router("mending")

Decisions = Annotated[
    int, Query(ge=1, le=workbench.MAX_DECISIONS, description="How many of the last to read.")
]


class AboutRequest(Body):
    id: Name
    """Of a lesson, or of a decision. That on a pick or an inward step stands for the message before it."""


class Label(AboutRequest):
    goal: Name | None
    """Null is out of scope."""


class NewGoal(Body):
    name: Name
    requests: list[Name] = Field(min_length=1, max_length=workbench.MAX_DISTINCT)
    answer: str | None = Field(default=None, max_length=workbench.MAX_ANSWER)
    """What a new goal says when no model writes the reply."""


class AgentFile(Model):
    """A file to read, and to commit beside the agent."""

    name: str
    content: str
    advice: str
    """Where it goes."""


@router.get("/discover")
def discover(call: Admin, limit: Rows = 50, last: Decisions = 20_000) -> list[RequestGroup]:
    """The requests that no goal served, in groups, the largest first."""
    return call.desk.workbench.discover(limit=limit, last=last, tenant=call.tenant)


@router.get("/queue")
def queue(call: Admin, limit: Rows = 20, last: Decisions = 5000) -> list[QueuedRequest]:
    """The requests whose labels would teach most, the best first."""
    return call.desk.workbench.queue(limit=limit, last=last, tenant=call.tenant)


@router.get("/labels")
def labels(call: Admin, session: Name | None = None, decision: Name | None = None) -> list[LabelledMessage]:
    """The messages of a transcript, each with what it has been taught to mean."""
    entries = call.desk.finder.transcript(session=session, decision=decision, tenant=call.tenant).entries
    return call.desk.workbench.messages((entry.decision for entry in entries), tenant=call.tenant)


@router.post("/label")
def label(body: Label, call: Admin) -> Lesson:
    """Say which goal a message meant. That makes an approved lesson, whose `effect` says what it does."""
    return call.desk.workbench.label(body.id, body.goal, tenant=call.tenant)


@router.get("/lessons")
def lessons(
    call: Admin,
    status: Status | None = None,
    goal: Name | None = None,
    limit: Rows = 100,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> list[Lesson]:
    """What has been learned about goals, the newest first."""
    return call.desk.workbench.lessons(
        status=status, goal=goal, limit=limit, offset=offset, tenant=call.tenant
    )


@router.post("/lessons/approve")
def approve(body: AboutRequest, call: Admin) -> Lesson:
    """Let a lesson count as one of the owner's examples."""
    return call.desk.workbench.approve(body.id, tenant=call.tenant)


@router.post("/lessons/reject")
def reject(body: AboutRequest, call: Admin) -> Lesson:
    """Withdraw a request's lesson or label, and keep the request out of the queue."""
    return call.desk.workbench.reject(body.id, tenant=call.tenant)


@router.post("/lessons/undo")
def undo(body: AboutRequest, call: Admin) -> Lesson | None:
    """Take back the last label or verdict on a request. Returns the lesson that holds again, if any."""
    return call.desk.workbench.undo(body.id, tenant=call.tenant)


@router.post("/goals")
def add_goal(body: NewGoal, call: Admin) -> list[Lesson]:
    """Make requests the examples of a goal. A new goal is served once the agent has the export."""
    return call.desk.workbench.add_goal(body.name, body.requests, answer=body.answer, tenant=call.tenant)


@router.get("/lessons/export")
def export(call: Admin) -> AgentFile:
    """All that is approved, as a table of `text,goal`."""
    content = call.desk.workbench.export(tenant=call.tenant)
    return AgentFile(name=EXPORT_NAME, content=content, advice=workbench.EXPORT_ADVICE)


@router.get("/case")
def case(session: Name, call: Admin) -> AgentFile:
    """A conversation as a case for `conation test`."""
    script = call.desk.workbench.script(session, tenant=call.tenant)
    notes = [f"Turn {number} fails. {turn.note}" for number, turn in enumerate(script.turns, 1) if turn.note]
    advice = ["Play it with `conation test agent.yaml case.yaml`.", *(notes or ["It passes now."])]
    return AgentFile(name="case.yaml", content=scripts_as_yaml([script]), advice="\n".join(advice))
