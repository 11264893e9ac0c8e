"""The next task for a learner, and what their supervisor sees and sets."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from fastapi import Depends
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from pydantic import ConfigDict, Field

from conation.calls.arguments import parse
from conation.errors import InputError
from conation_plugins.next_task import Audit, NextTaskPlugin, Progress, Standing, Summary, TaskDecision
from conation_plugins.next_task.records import FittedTask, Mark, Outcome, Profile, Signals
from conation_plugins.next_task.report import render
from conation_plugins.next_task.settings import SafetyRules, Weights
from conation_server.calls import IDEMPOTENT, Admin, Body, Caller, Name, make_router

router = make_router("tasks", "/tasks")

_NO_SCRIPTS = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"}


async def _keep_flags(call: Caller) -> AsyncIterator[None]:
    """A body that is refused for another of its fields still raises its flags."""
    try:
        yield
    except RequestValidationError as error:
        if isinstance(body := error.body, dict) and body.get("flags"):
            with suppress(InputError):
                tasks = call.plugin(NextTaskPlugin)
                await tasks.asense(user=body.get("user", ""), flags=body["flags"], tenant=call.tenant)
        raise


_KEEPS_FLAGS = [Depends(_keep_flags)]


class LearnerSignals(Signals):
    model_config = ConfigDict(defer_build=False)

    user: Name


class TaskRequest(LearnerSignals):
    goal: Weights | None = None
    """Weights by axis. It is kept for later calls."""


class TaskResponse(Body):
    user: Name
    outcome: Outcome
    decision: Name | None = None
    """The learner's last, if not given."""


class PatternMark(Body):
    user: Name
    pattern: Name
    mark: Mark
    note: str | None = None


class ProfileChange(Profile):
    model_config = ConfigDict(defer_build=False)

    user: Name
    by: Name | None = None
    """Who makes the change, for the audit."""


class RulesChange(Body):
    by: Name
    """Who makes the change, for the audit."""
    rules: dict[str, Any] = Field(max_length=len(SafetyRules.model_fields), examples=[{"min_rmssd_ms": 18}])
    """New values for fields of SafetyRules. Null puts a rule back to the config's value."""


@router.post("/next", openapi_extra=IDEMPOTENT, dependencies=_KEEPS_FLAGS)
async def next_task(body: TaskRequest, call: Caller) -> TaskDecision:
    """Choose a learner's next task, or say why there is none."""
    return await call.plugin(NextTaskPlugin).anext_task(**dict(body), key=call.key, tenant=call.tenant)


@router.post("/sense", dependencies=_KEEPS_FLAGS)
async def sense_learner(body: LearnerSignals, call: Caller) -> Standing:
    """Take in a reading or raise flags, and give no task."""
    return await call.plugin(NextTaskPlugin).asense(**dict(body), tenant=call.tenant)


@router.post("/respond")
async def respond_to_task(body: TaskResponse, call: Caller) -> Progress:
    """Say what came of a task. A repeat changes nothing."""
    return await call.plugin(NextTaskPlugin).arespond(**dict(body), tenant=call.tenant)


@router.post("/mark")
async def mark_pattern(body: PatternMark, call: Caller) -> Progress:
    """Give the learner's mark on a pattern."""
    return await call.plugin(NextTaskPlugin).amark(**dict(body), tenant=call.tenant)


@router.get("/progress")
async def learner_progress(user: Name, call: Caller) -> Progress:
    """Where a learner stands, and the patterns that await their mark."""
    return await call.plugin(NextTaskPlugin).aprogress(user=user, tenant=call.tenant)


@router.post("/profile", dependencies=_KEEPS_FLAGS)
async def update_learner(body: ProfileChange, call: Admin) -> Progress:
    """Change a learner's profile. This is how a flag is cleared."""
    return await call.plugin(NextTaskPlugin).aupdate_learner(**dict(body), tenant=call.tenant)


@router.get("/learners")
async def learners(call: Admin) -> list[str]:
    """Everyone who has a profile or has been given a task."""
    return await call.plugin(NextTaskPlugin).alearners(tenant=call.tenant)


@router.get("/summary")
async def learner_summary(user: Name, call: Admin) -> Summary:
    """One learner's progress, decisions and safety audit."""
    return await call.plugin(NextTaskPlugin).asummary(user=user, tenant=call.tenant)


@router.get("/report", response_model=None, responses={200: {"content": {"text/html": {}}}})
def learner_report(user: Name, call: Admin) -> HTMLResponse:
    """The summary as a page with plots."""
    summary = call.plugin(NextTaskPlugin).summary(user=user, tenant=call.tenant)
    return HTMLResponse(render(summary), headers=_NO_SCRIPTS)


@router.get("/audit")
async def safety_audit(call: Admin) -> Audit:
    """Check every recorded decision against the rules that held when it was made."""
    return await call.plugin(NextTaskPlugin).aaudit(tenant=call.tenant)


@router.get("/rules")
async def safety_rules(call: Admin) -> SafetyRules:
    """The safety rules in force."""
    return await call.plugin(NextTaskPlugin).arules(tenant=call.tenant)


@router.post("/rules")
async def set_safety_rules(body: RulesChange, call: Admin) -> SafetyRules:
    """Change safety rules, on the record."""
    parse(SafetyRules, body.rules, "rules")  # so that no key can pass for another argument
    return await call.plugin(NextTaskPlugin).aset_rules(by=body.by, tenant=call.tenant, **body.rules)


@router.post("/fit")
async def fit_tasks(call: Admin) -> list[FittedTask]:
    """Fit the tasks to the recorded answers, and choose by the fit from now on."""
    return await call.plugin(NextTaskPlugin).afit(tenant=call.tenant)
