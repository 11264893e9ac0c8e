"""Reading and tending one tenant's data."""

from __future__ import annotations

from datetime import date

from pydantic import Field

from conation.decision import Decision, LoggedDecision
from conation.finding.finder import MAX_ROWS
from conation.state import Model
from conation_plugins.procedures import Procedure, ProceduresPlugin, Savings
from conation_server.calls import Admin, Body, Caller, Moment, Name, Rows, make_router
from conation_server.settings import Role

router = make_router("tenant")


class Agent(Model):
    name: str
    tenant: str
    role: Role | None
    """Of the caller's key. Null on a server without keys."""
    goals: list[str]
    plugins: list[str]
    learning: bool
    shadow: bool
    defer: bool
    reviews_replies: bool
    """Whether a reply could be refused, and so must pass /v1/review before it is shown."""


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
        defer=bool(config.defer),
        reviews_replies=engine.reviews_replies,
    )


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


@router.get("/procedures/savings")
def savings(call: Admin, since: date | None = None, until: date | None = None) -> Savings:
    """The model calls that routines have saved on some days, and the look-ups that they made."""
    return call.plugin(ProceduresPlugin).savings(since=since, until=until, tenant=call.tenant)


@router.post("/procedures/retire", status_code=204)
def retire(body: Retirement, call: Admin) -> None:
    """Stop using a procedure."""
    call.plugin(ProceduresPlugin).retire(body.name, tenant=call.tenant)
