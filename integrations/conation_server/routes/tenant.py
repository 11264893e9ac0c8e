"""Reading and tending one tenant's data."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Annotated

from fastapi import Query
from pydantic import Field

from conation.decision import Decision, LoggedDecision
from conation.state import ConversationState, Model
from conation_plugins.procedures import Procedure, ProceduresPlugin
from conation_server.calls import Admin, Body, Caller, Moment, Name, make_router
from conation_server.settings import Role

router = make_router("tenant")

MAX_ROWS = 1000
Rows = Annotated[int, Query(ge=1, le=MAX_ROWS)]


class Agent(Model):
    name: str
    tenant: str
    role: Role | None
    """Of the caller's key. Null on a server without keys."""
    goals: list[str]
    plugins: list[str]
    learning: bool
    shadow: bool
    reviews_replies: bool
    """Whether a reply could be refused, and so must pass /v1/review before it is shown."""


class Conversation(Model):
    session: str
    user: str
    updated_at: datetime
    turns: int
    action: str | None
    """Of the last decision."""
    goal: str | None


class Cutoff(Body):
    before: Moment


class Pruned(Model):
    decisions: int


class Tick(Body):
    idle_seconds: float = Field(default=0, ge=0, le=1e9)
    limit: int = Field(default=100, ge=1, le=MAX_ROWS)
    """The most sessions to rest."""


class Retirement(Body):
    name: Name


@router.get("/agent")
async def agent(call: Caller) -> Agent:
    """The agent that is served, and the caller's tenant."""
    engine, config = call.engine, call.engine.config
    return Agent(
        name=config.soul.name,
        tenant=call.tenant,
        role=call.role,
        goals=list(engine.goals),
        plugins=list(engine.plugins),
        learning=config.learning,
        shadow=config.shadow,
        reviews_replies=engine.reviews_replies,
    )


@router.get("/sessions")
def sessions(call: Admin, user: Name | None = None, last: Rows = 100) -> list[Conversation]:
    """The conversations, the most recently used first."""
    return [
        Conversation(
            session=row.session,
            user=row.user,
            updated_at=datetime.fromtimestamp(row.updated_at, UTC),
            turns=state.turn,
            action=state.action,
            goal=state.goal,
        )
        for row in call.engine.store.conversations.sessions(call.tenant, user=user, limit=last)
        for state in [ConversationState.model_validate_json(row.state)]
    ]


@router.get("/history")
async def history(
    call: Admin, session: Name | None = None, user: Name | None = None, last: Rows = 100
) -> list[LoggedDecision]:
    """The last decisions with their reports and feedback, the oldest first."""
    return await call.engine.ahistory(session=session, user=user, last=last, tenant=call.tenant)


@router.post("/prune")
async def prune(body: Cutoff, call: Admin) -> Pruned:
    """Delete the decisions made before a time. What they taught is kept."""
    return Pruned(decisions=await call.engine.aprune(before=body.before, tenant=call.tenant))


@router.post("/tick")
async def tick(body: Tick, call: Admin) -> list[Decision]:
    """Let idle conversations do their upkeep now. The server also does this by itself."""
    return await call.engine.atick(**dict(body), tenant=call.tenant)


@router.get("/procedures")
def procedures(call: Admin) -> list[Procedure]:
    """The routines that have been stored as procedures, retired ones too."""
    return call.plugin(ProceduresPlugin).procedures(tenant=call.tenant)


@router.post("/procedures/retire", status_code=204)
def retire(body: Retirement, call: Admin) -> None:
    """Stop offering a procedure."""
    call.plugin(ProceduresPlugin).retire(body.name, tenant=call.tenant)
