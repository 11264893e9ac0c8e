"""The next task for a learner, and what their supervisor sees and sets."""

from __future__ import annotations

import json
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from pydantic import ConfigDict, Field
from pydantic_core import from_json
from starlette.exceptions import HTTPException
from starlette.types import Message

from conation.calls.arguments import parse
from conation.errors import ConationError, InputError
from conation_plugins.next_task.calibration import FittedTask
from conation_plugins.next_task.decisions import TaskDecision
from conation_plugins.next_task.flags import salvage
from conation_plugins.next_task.inputs import Profile, Signals
from conation_plugins.next_task.plugin import NextTaskPlugin
from conation_plugins.next_task.report import render
from conation_plugins.next_task.settings import SafetyRules, Weights
from conation_server.calls import CALL, IDEMPOTENT, Admin, Body, Call, Caller, Name, make_router, serve_call

router = make_router("tasks", "/tasks")

_NO_SCRIPTS = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"}


async def _raise_flags(call: Call, request: Request, received: bytes) -> list[str]:
    """Read a refused request as leniently as possible: its body may hold NaN, or be cut short."""
    fields: dict[str, Any] = {"user": request.query_params.get("user")}
    with suppress(ValueError, TypeError):
        text = received.decode(json.detect_encoding(received), errors="replace")
        fields |= from_json(text, allow_partial=True)
    stated = [fields.get("flags"), fields.get("flag"), *request.query_params.getlist("flags")]
    flags = [flag for each in stated for flag in salvage(each)]
    user = str(fields["user"]) if isinstance(fields["user"], int) else fields["user"]
    with suppress(InputError):  # there is no such plugin, or nobody is named
        return await call.plugin(NextTaskPlugin).araise_flags(flags, user=user, tenant=call.tenant)
    return []


class _FlagKeepingRoute(router.route_class):  # type: ignore[name-defined,misc]
    """A request that is refused, for whatever else is wrong with it, still raises its flags."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def keeping(request: Request) -> Response:
            call, received, ended = request.scope[CALL], bytearray(), False

            async def receive() -> Message:
                nonlocal ended
                message = await request.receive()
                received.extend(message.get("body", b""))
                ended = not message.get("more_body")
                return message

            try:
                response: Response = await handle(Request(request.scope, receive))
            except (ConationError, RequestValidationError, HTTPException) as error:
                if isinstance(call, Call) and call.role != "metrics" and request.method == "POST":
                    while not ended and len(received) <= call.settings.body_bytes:
                        await receive()
                    if raised := await _raise_flags(call, request, bytes(received)):
                        _say_raised(error, raised)
                raise
            return response

        return keeping


def _say_raised(error: Exception, flags: list[str]) -> None:
    if isinstance(error, ConationError) and "all the same" not in str(error):
        error.args = (f"{error} Flags raised all the same: {', '.join(flags[:20])}.",)


router.route_class = _FlagKeepingRoute


class TaskRequest(Signals):
    model_config = ConfigDict(defer_build=False)

    user: Name
    goal: Weights | None = None
    """Weights by axis. It is kept for later calls."""


class TokenRequest(Body):
    user: Name
    days: float = Field(default=90, gt=0, le=3650)


class LearnerToken(Body):
    token: str
    path: str
    """Of the learner's page on this server, with the token."""


class RulesChange(Body):
    by: Name
    """Who makes the change, for the audit."""
    rules: dict[str, Any] = Field(max_length=len(SafetyRules.model_fields), examples=[{"min_rmssd_ms": 18}])
    """New values for fields of SafetyRules. Null puts a rule back to the config's value."""


@router.post("/next", openapi_extra=IDEMPOTENT)
async def next_task(body: TaskRequest, call: Caller) -> TaskDecision:
    """Choose a learner's next task, or say why there is none."""
    return await call.plugin(NextTaskPlugin).anext_task(**dict(body), key=call.key, tenant=call.tenant)


@router.post("/token")
async def issue_token(body: TokenRequest, call: Caller) -> LearnerToken:
    """Make a token that opens one learner's page and nothing else. It replaces their last one."""
    token = await call.plugin(NextTaskPlugin).aissue_token(**dict(body), tenant=call.tenant)
    return LearnerToken(token=token, path=f"/learner#{token}")


@router.get("/report", response_model=None, responses={200: {"content": {"text/html": {}}}})
def learner_report(user: Name, call: Admin) -> HTMLResponse:
    """The summary as a page with plots."""
    summary = call.plugin(NextTaskPlugin).summary(user=user, tenant=call.tenant)
    return HTMLResponse(render(summary), headers=_NO_SCRIPTS)


@router.post("/rules")
async def set_safety_rules(body: RulesChange, call: Admin) -> SafetyRules:
    """Change safety rules, on the record."""
    parse(SafetyRules, body.rules, "rules")  # so that no key can pass for another argument
    return await call.plugin(NextTaskPlugin).aset_rules(by=body.by, tenant=call.tenant, **body.rules)


@router.post("/fit")
async def fit_tasks(call: Admin) -> list[FittedTask]:
    """Fit the tasks to the recorded answers, and choose by the fit from now on."""
    return await call.plugin(NextTaskPlugin).afit(tenant=call.tenant)


serve_call(router, "POST /respond", NextTaskPlugin, NextTaskPlugin.arespond)
serve_call(router, "POST /mark", NextTaskPlugin, NextTaskPlugin.amark)
serve_call(router, "GET /progress", NextTaskPlugin, NextTaskPlugin.aprogress)
serve_call(router, "POST /token/revoke", NextTaskPlugin, NextTaskPlugin.arevoke_token)
serve_call(router, "GET /learners", NextTaskPlugin, NextTaskPlugin.alearners, Admin)
serve_call(router, "GET /roster", NextTaskPlugin, NextTaskPlugin.aroster, Admin)
serve_call(router, "GET /summary", NextTaskPlugin, NextTaskPlugin.asummary, Admin)
serve_call(router, "GET /audit", NextTaskPlugin, NextTaskPlugin.aaudit, Admin)
serve_call(router, "GET /rules", NextTaskPlugin, NextTaskPlugin.arules, Admin)
serve_call(router, "GET /library", NextTaskPlugin, NextTaskPlugin.alibrary, Admin)
serve_call(router, "POST /sense", NextTaskPlugin, NextTaskPlugin.asense, more=Signals)
serve_call(router, "POST /profile", NextTaskPlugin, NextTaskPlugin.aupdate_learner, Admin, more=Profile)
