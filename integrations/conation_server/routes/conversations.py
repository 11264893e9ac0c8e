"""Deciding, and saying what came of it."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import Field

from conation.decision import Decision, Result, ToolCall, ToolUse
from conation.gate.calls import Gated, PastCall
from conation.looking_ahead import EarlyCall
from conation.state import Model
from conation_server.calls import IDEMPOTENT, Body, Caller, Name, make_router

router = make_router("conversations")


class Settling(Body):
    settle: bool = False
    """Perform inward policies too, and return the decision to reply."""


class SessionBody(Body):
    session: Name
    user: Name


class TurnBody(Settling, SessionBody):
    without: list[Name] = Field(default_factory=list, max_length=100)
    """Actions or policy types to rule out for this turn."""
    defer: bool | None = None
    """Whether the turn may be left to your model, in place of the agent's `defer`."""


class Affect(Body):
    valence: float | None = Field(default=None, ge=-1, le=1)
    arousal: float | None = Field(default=None, ge=-1, le=1)
    dominance: float | None = Field(default=None, ge=-1, le=1)
    load: float | None = Field(default=None, ge=0, le=1)


class Message(TurnBody):
    text: str = Field(min_length=1, examples=["my card never came"])
    affect: Affect | None = None
    context: dict[str, Any] | None = None
    """For plugins. It is not stored."""
    commit: bool = True
    """When false, nothing is stored or learned."""
    last_reply: str | None = None
    """What the agent said last, if you have not reported it."""


class Choice(TurnBody):
    option: str | None
    """One of the open question's options, or null for "none of these"."""


class Performance(Settling):
    decision: Name
    result: Result | None = None
    """Give it if you did the work yourself."""


class Output(Body):
    output: str | ToolCall
    """A reply, or a tool call that the model wants to make."""


class Verdict(Model):
    refusal: str | None
    """The guardrail that is broken, or null if the output may go ahead."""


class Calls(Body):
    decision: Name
    calls: list[ToolCall] = Field(max_length=100)
    """Those of one reply of the model's, in order."""
    earlier: list[PastCall] = Field(default_factory=list, max_length=1000)
    """The conversation's earlier calls, with their results. They are not stored."""
    last_reply: str | None = None
    """What the agent said before the user's message, if you have not reported it."""


class Ending(Body):
    decision: Name
    call: ToolCall
    result: str = ""
    success: bool = True


Messages = Annotated[list[dict[str, Any]], Field(max_length=5000)]


class SoFar(Body):
    decision: Name
    messages: Messages
    """The transcript, in OpenAI's or LangChain's form. It is not stored."""
    tools: list[Name] | None = Field(default=None, max_length=1000)
    """The only ones that may be called."""


class WhatWasDone(Body):
    decision: Name
    reply: str = ""
    tools: list[ToolUse | Name] = Field(default_factory=list, max_length=1000)
    refusals: int = Field(default=0, ge=0, le=10**6)
    context_tokens: Annotated[int, Field(ge=0, le=10**9)] | None = None
    messages: Messages = Field(default_factory=list)
    """The transcript, from which routines are learned. It is not stored."""


class HowItWent(Body):
    decision: Name
    success: bool
    goal: Name | None = None
    """What was really wanted."""


@router.post("/decide", openapi_extra=IDEMPOTENT)
async def decide(body: Message, call: Caller) -> Decision:
    """Decide on a message, which may be a typed reply to a question."""
    return await call.engine.adecide(
        body.text,
        session=body.session,
        user=body.user,
        tenant=call.tenant,
        key=call.key,
        without=body.without,
        defer=body.defer,
        affect=body.affect.model_dump(exclude_none=True) if body.affect else None,
        context=body.context,
        commit=body.commit,
        last_reply=body.last_reply,
        settle=body.settle,
    )


@router.post("/choose", openapi_extra=IDEMPOTENT)
async def choose(body: Choice, call: Caller) -> Decision:
    """Decide on a pick among the open question's options."""
    return await call.engine.achoose(
        body.option,
        session=body.session,
        user=body.user,
        tenant=call.tenant,
        key=call.key,
        without=body.without,
        defer=body.defer,
        settle=body.settle,
    )


@router.post("/perform")
async def perform(body: Performance, call: Caller) -> Decision:
    """Carry out an inward policy and return the next decision. A repeat gives the first result."""
    decision = await call.engine.aperform(body.decision, tenant=call.tenant, result=body.result)
    return await call.engine.asettle(decision) if body.settle and decision.policy.inward else decision


@router.post("/hold")
async def hold(body: SessionBody, call: Caller) -> Decision:
    """Give a conversation to a person until it is released. The hand-off has the summary for them."""
    return await call.engine.ahold(**dict(body), tenant=call.tenant)


@router.post("/release", status_code=204)
async def release(body: SessionBody, call: Caller) -> None:
    """Give a conversation that is held for a person back to the agent."""
    await call.engine.arelease(**dict(body), tenant=call.tenant)


@router.post("/review")
async def review(body: Output, call: Caller) -> Verdict:
    """Check a reply or a tool call against the guardrails."""
    return Verdict(refusal=await call.engine.areview(body.output, tenant=call.tenant))


@router.post("/gate")
async def gate(body: Calls, call: Caller) -> Gated:
    """Say which of the model's calls may run. A call that acts is let through once, so a repeat is not."""
    return await call.engine.agate(**dict(body), tenant=call.tenant)


@router.post("/ran", status_code=204)
async def ran(body: Ending, call: Caller) -> None:
    """Say how a call ended that the gate let through."""
    await call.engine.aran(**dict(body), tenant=call.tenant)


@router.post("/look-ups")
async def look_ups(body: SoFar, call: Caller) -> list[EarlyCall]:
    """The calls to make before the model is called. Add them and their results to the transcript, and ask again."""
    return await call.engine.alook_ups(**dict(body), tenant=call.tenant)


@router.post("/report", status_code=204)
async def report(body: WhatWasDone, call: Caller) -> None:
    """Say what was done with a decision. A repeat changes nothing."""
    await call.engine.areport(**dict(body), tenant=call.tenant)


@router.post("/feedback", status_code=204)
async def feedback(body: HowItWent, call: Caller) -> None:
    """Say how a decision turned out. This replaces earlier feedback, and a repeat changes nothing."""
    await call.engine.afeedback(**dict(body), tenant=call.tenant)


@router.get("/decisions/{id}")
async def lookup(id: Name, call: Caller) -> Decision:
    """A stored decision."""
    return await call.engine.alookup(id, tenant=call.tenant)
