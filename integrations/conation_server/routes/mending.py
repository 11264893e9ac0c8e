"""Discovering missing goals, labelling requests and reviewing lessons. The agent's files are never written."""

from __future__ import annotations

from typing import Annotated

from fastapi import Query
from pydantic import Field

from conation.state import Model
from conation_plugins.goals import workbench
from conation_plugins.goals.workbench import Lesson, QueuedRequest, RequestGroup, Status
from conation_server.calls import Admin, Body, Name, Rows, make_router

router = make_router("mending")

Decisions = Annotated[
    int, Query(ge=1, le=workbench.MAX_DECISIONS, description="How many of the last to read.")
]


class AboutRequest(Body):
    id: Name
    """Of a lesson, or of any decision on a request."""


class Label(AboutRequest):
    goal: Name | None
    """Null is out of scope."""


class NewGoal(Body):
    name: Name
    requests: list[Name] = Field(min_length=1, max_length=workbench.MAX_DISTINCT)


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


@router.post("/label")
def label(body: Label, call: Admin) -> Lesson:
    """Say which goal a request meant. That counts at once, as an approved lesson."""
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


@router.post("/goals")
def add_goal(body: NewGoal, call: Admin) -> list[Lesson]:
    """Make requests the examples of a goal. A new goal is served once the agent has the export."""
    return call.desk.workbench.add_goal(body.name, body.requests, tenant=call.tenant)


@router.get("/lessons/export")
def export(call: Admin) -> AgentFile:
    """All that is approved, as a table of `text,goal`."""
    content = call.desk.workbench.export(tenant=call.tenant)
    return AgentFile(name=workbench.EXPORT_NAME, content=content, advice=workbench.EXPORT_ADVICE)


@router.get("/case")
def case(session: Name, call: Admin) -> AgentFile:
    """A conversation as a case for `conation test`."""
    content = call.desk.workbench.case(session, tenant=call.tenant)
    return AgentFile(
        name="case.yaml", content=content, advice="Play it with `conation test agent.yaml case.yaml`."
    )
