"""Observing streams, and saying what came of the advice."""

from __future__ import annotations

from contextlib import suppress

from pydantic import AliasChoices, ConfigDict, Field

from conation.errors import NotFoundError
from conation.state import Model
from conation_plugins.monitor import (
    Advice,
    Experiment,
    MonitorPlugin,
    Reflection,
    Sample,
    Status,
    StreamSummary,
    Timeline,
)
from conation_plugins.monitor.plugin import MAX_READINGS
from conation_server.calls import IDEMPOTENT, Body, Call, Caller, Name, make_router
from conation_server.problems import AccessError

router = make_router("monitor")


class StreamSample(Sample):
    model_config = ConfigDict(defer_build=False)

    stream: Name = Field(default="default", validation_alias=AliasChoices("stream", "type"))


class InStream(Body):
    stream: Name = "default"


class StreamSamples(InStream):
    readings: list[Sample] = Field(max_length=MAX_READINGS)
    explain: bool = True
    """When false, only news has a rationale."""


class InEpisode(InStream):
    episode: int
    """From the advice."""


class AdviceOutcome(InEpisode):
    success: bool
    action: Name | None = None
    """What would have been right."""


class AdviceText(Model):
    text: str | None
    """Null if the stream has given no advice."""


@router.post("/observe", openapi_extra=IDEMPOTENT)
async def observe(body: StreamSample, call: Caller) -> Advice:
    """Take in one observation: numbers by signal, text, or both. This is also served at /observe."""
    return await call.plugin(MonitorPlugin).aobserve(
        body.values,
        text=body.text,
        at=body.at,
        id=body.id or call.key,
        stream=body.stream,
        tenant=call.tenant,
    )


@router.post("/monitor/observe")
async def observe_many(body: StreamSamples, call: Caller) -> list[Advice]:
    """Take in observations together: all or none."""
    monitor = call.plugin(MonitorPlugin)
    return await monitor.aobserve_many(
        body.readings, stream=body.stream, explain=body.explain, tenant=call.tenant
    )


@router.post("/monitor/outcome")
async def outcome(body: AdviceOutcome, call: Caller) -> Reflection:
    """Say whether advice was right. This replaces an earlier outcome."""
    return await call.plugin(MonitorPlugin).aoutcome(**body.model_dump(), tenant=call.tenant)


@router.post("/monitor/reflect")
async def reflect(body: InStream, call: Caller) -> Reflection:
    """Revote, audit, recalibrate and replay."""
    return await call.plugin(MonitorPlugin).areflect(stream=body.stream, tenant=call.tenant)


@router.post("/monitor/rollback")
async def rollback(body: InEpisode, call: Caller) -> Reflection:
    """Go back to the beliefs held before an episode."""
    return await call.plugin(MonitorPlugin).arollback(body.episode, stream=body.stream, tenant=call.tenant)


async def _unless_alarmed(call: Call, stream: str) -> MonitorPlugin:
    """The key that a sensor holds must not be able to end an alarm."""
    monitor = call.plugin(MonitorPlugin)
    with suppress(NotFoundError):
        advice = (await monitor.astatus(stream=stream, tenant=call.tenant)).advice
        if call.role == "app" and advice and advice.alarm:
            raise AccessError(f"stream: {stream!r} is in alarm. Use a key with the role 'admin'.")
    return monitor


@router.post("/monitor/relearn", status_code=204)
async def relearn(body: InStream, call: Caller) -> None:
    """Take the next rows as the new normal."""
    await (await _unless_alarmed(call, body.stream)).arelearn(stream=body.stream, tenant=call.tenant)


@router.post("/monitor/drop", status_code=204)
async def drop(body: InStream, call: Caller) -> None:
    """Delete a stream and all that it remembers."""
    await (await _unless_alarmed(call, body.stream)).adrop(stream=body.stream, tenant=call.tenant)


@router.get("/monitor/status")
async def status(call: Caller, stream: Name = "default") -> Status:
    """Where a stream stands."""
    return await call.plugin(MonitorPlugin).astatus(stream=stream, tenant=call.tenant)


@router.get("/monitor/streams")
async def streams(call: Caller) -> list[StreamSummary]:
    """Each of the tenant's streams in a line."""
    return await call.plugin(MonitorPlugin).astreams(tenant=call.tenant)


@router.get("/monitor/timeline")
async def timeline(call: Caller, stream: Name = "default", whole: bool = False) -> Timeline:
    """A stream's latest readings and alarms. With `whole`, its episodes stand in for the earlier rows."""
    return await call.plugin(MonitorPlugin).atimeline(whole=whole, stream=stream, tenant=call.tenant)


@router.get("/monitor/experiments")
async def experiments(call: Caller) -> list[Experiment]:
    """The readings that could be taken next, the one that would teach most first."""
    return await call.plugin(MonitorPlugin).aexperiments(tenant=call.tenant)


@router.get("/monitor/describe")
async def describe(call: Caller, stream: Name = "default") -> AdviceText:
    """A stream's standing advice, in words."""
    monitor = call.plugin(MonitorPlugin)
    advice = (await monitor.astatus(stream=stream, tenant=call.tenant)).advice
    return AdviceText(text=await monitor.adescribe(advice) if advice else None)


# The routes above have their prefix already; this one is served without it.
router.prefix = ""
router.add_api_route("/observe", observe, methods=["POST"], include_in_schema=False)
