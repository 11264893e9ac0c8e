"""A learner's own page. Its calls take the learner's token in place of an API key, and name no user."""

from __future__ import annotations

import time
from collections import Counter
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Depends, Query, Request, Response

from conation_plugins.next_task import NextTaskPlugin
from conation_plugins.next_task.inputs import Mark, Outcome
from conation_plugins.next_task.portal import Today
from conation_plugins.next_task.wording import load_wording
from conation_server.calls import Name
from conation_server.problems import RateError, UnknownKeyError
from conation_server.routes.inspector import asset

router = APIRouter(prefix="/learner", tags=["learner"], include_in_schema=False)

CALLS_A_MINUTE = 120


class _Visit(NamedTuple):
    tasks: NextTaskPlugin
    user: str
    tenant: str

    async def today(self) -> Today:
        return await self.tasks.atoday(user=self.user, tenant=self.tenant)


def _tasks(request: Request) -> NextTaskPlugin:
    tasks: NextTaskPlugin = request.app.state.engine.plugin(NextTaskPlugin)
    return tasks


async def _visit(request: Request, response: Response) -> _Visit:
    tasks, token = _tasks(request), request.headers.get("authorization", "").partition(" ")[2]
    if (holder := await tasks.atoken_holder(token)) is None:
        raise UnknownKeyError(
            "Authorization: this learner's token is unknown or has expired. Ask for a new link."
        )
    state, minute = request.app.state, time.monotonic() // 60
    if getattr(state, "learners_minute", None) != minute:
        state.learners_minute, state.learners_calls = minute, Counter()
    state.learners_calls[holder] += 1
    if state.learners_calls[holder] > CALLS_A_MINUTE:
        raise RateError(f"Over {CALLS_A_MINUTE} calls a minute. Wait a moment.")
    response.headers["Cache-Control"] = "no-store"
    return _Visit(tasks, holder.user, holder.tenant)


Visit = Annotated[_Visit, Depends(_visit)]


@router.get("")
def page(request: Request) -> Response:
    return asset("learner/page.html", request)


@router.get("/wording")
def wording(request: Request) -> dict[str, str]:
    return load_wording(_tasks(request).host.language).page


@router.post("/today")
async def today(visit: Visit) -> Today:
    return await visit.today()


@router.post("/respond")
async def respond(
    visit: Visit,
    decision: Name,
    outcome: Outcome,
    emotion: Annotated[float | None, Query(ge=-1, le=1)] = None,
    amend: bool = False,
) -> Today:
    await visit.tasks.arespond(
        outcome, decision=decision, emotion=emotion, amend=amend, user=visit.user, tenant=visit.tenant
    )
    return await visit.today()


@router.post("/mark")
async def mark(visit: Visit, pattern: Name, mark: Mark) -> Today:
    await visit.tasks.amark(pattern, mark, user=visit.user, tenant=visit.tenant)
    return await visit.today()
