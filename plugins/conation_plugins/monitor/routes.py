"""Observing streams, and saying what came of the advice."""

from __future__ import annotations

from contextlib import suppress

from pydantic import AliasChoices, ConfigDict, Field

from conation.errors import NotFoundError
from conation.state import Model
from conation_plugins.monitor.advice import Advice, Sample
from conation_plugins.monitor.plugin import MAX_READINGS, MonitorPlugin
from conation_server.calls import IDEMPOTENT, Body, Call, Caller, Name, make_router, serve_call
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


@router.get("/monitor/describe")
async def describe(call: Caller, stream: Name = "default") -> AdviceText:
    """A stream's standing advice, in words."""
    monitor = call.plugin(MonitorPlugin)
    advice = (await monitor.astatus(stream=stream, tenant=call.tenant)).advice
    return AdviceText(text=await monitor.adescribe(advice) if advice else None)


serve_call(router, "POST /monitor/outcome", MonitorPlugin, MonitorPlugin.aoutcome)
serve_call(router, "POST /monitor/reflect", MonitorPlugin, MonitorPlugin.areflect)
serve_call(router, "POST /monitor/rollback", MonitorPlugin, MonitorPlugin.arollback)
serve_call(router, "GET /monitor/status", MonitorPlugin, MonitorPlugin.astatus)
serve_call(router, "GET /monitor/streams", MonitorPlugin, MonitorPlugin.astreams)
serve_call(router, "GET /monitor/timeline", MonitorPlugin, MonitorPlugin.atimeline)
serve_call(router, "GET /monitor/experiments", MonitorPlugin, MonitorPlugin.aexperiments)

# The routes above have their prefix already; this one is served without it.
router.prefix = ""
router.add_api_route("/observe", observe, methods=["POST"], include_in_schema=False)
