"""What is held about a user."""

from __future__ import annotations

import asyncio
from typing import Any

from fastapi import Response
from pydantic import Field

from conation.calls.arguments import MAX_RECALL, check_names
from conation.calls.pipeline import derived_id
from conation.decision import Memory
from conation.errors import NotFoundError
from conation_plugins.memory import Episode, MemoryPlugin
from conation_server.calls import IDEMPOTENT, Admin, Body, Call, Caller, Moment, Name, make_router
from conation_server.problems import AccessError

router = make_router("memories")


class Person(Body):
    user: Name


class Fact(Person):
    text: str = Field(min_length=1, examples=["I live in Leeds"])
    id: Name | None = None
    """Remembering an id again replaces that user's memory."""
    at: Moment | None = None


class Question(Person):
    query: str = Field(min_length=1, examples=["where do I live?"])
    k: int = Field(default=10, ge=1, le=MAX_RECALL)


class Search(Question):
    partitions: list[Name] = Field(default_factory=list, max_length=100)
    """With none, all are searched."""
    deep: bool = False
    """Read the archive too."""


def _require(call: Call, hook: str) -> None:
    if not call.engine.hooks.implementations[hook]:
        raise NotFoundError(f"No plugin can {hook}. Turn `memory` on under `plugins`.")


@router.post("/remember", openapi_extra=IDEMPOTENT)
async def remember(body: Fact, call: Caller) -> Memory:
    """Store a memory."""
    _require(call, "remember")
    if body.id is None and call.key is not None:
        check_names(key=call.key)
        body.id = derived_id("remember", call.key, body.text)
    return await call.engine.aremember(**dict(body), tenant=call.tenant)


@router.post("/recall")
async def recall(body: Question, call: Caller) -> list[Memory]:
    """The user's most relevant memories, the best first."""
    _require(call, "recall")
    return await call.engine.arecall(**dict(body), tenant=call.tenant)


@router.post("/search")
def search(body: Search, call: Caller) -> list[Memory]:
    """The best results from the user's memories, the knowledge and any further partitions."""
    return call.plugin(MemoryPlugin).search(**dict(body), tenant=call.tenant)


UNFINISHED = "The rows are deleted, but a reader of the SQLite file keeps their text on disk until it stops."


@router.post("/forget", status_code=204, responses={202: {"description": UNFINISHED}})
async def forget(body: Person, call: Caller) -> Response:
    """Delete everything held about a user. One whom a plugin protects can be erased only by an admin."""
    if call.role == "app" and (reasons := await call.engine.aprotections(user=body.user, tenant=call.tenant)):
        raise AccessError(f"{' '.join(reasons)} Use a key with the role 'admin'.")
    await call.engine.aforget(user=body.user, tenant=call.tenant)
    await asyncio.to_thread(call.desk.trials.discard)  # it may hold a copy of what the user taught
    return Response(status_code=204 if call.engine.store.database.is_scrubbed else 202)


@router.get("/episodes")
def episodes(user: Name, call: Admin) -> list[Episode]:
    """What a user has said, the oldest first, with the commit gate's verdicts."""
    return call.plugin(MemoryPlugin).episodes(user=user, tenant=call.tenant)


@router.get("/export")
async def export(user: Name, call: Admin) -> dict[str, Any]:
    """Everything held about a user."""
    return await call.engine.aexport(user=user, tenant=call.tenant)
