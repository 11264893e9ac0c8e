"""What a routes module builds on: its router, its request bodies and the caller."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, create_model

from conation.calls.arguments import MAX_NAME
from conation.finding.finder import MAX_ROWS
from conation.plugin import Plugin
from conation_server.gate import CALL as CALL
from conation_server.gate import Call as Call
from conation_server.gate import call_of
from conation_server.handling import BoundedRoute
from conation_server.problems import KINDS, AccessError, Problem
from conation_server.settings import Role

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME, pattern=r"^[^\x00]*$")]
"""The id of a user, session, decision or memory."""

Rows = Annotated[int, Query(ge=1, le=MAX_ROWS)]


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError(f"got {moment}. Give a time within the years 1 to 9999 in UTC.") from None


Moment = Annotated[datetime, AfterValidator(_in_utc)]
"""A time. One without an offset is in UTC."""

IDEMPOTENT = {
    "parameters": [
        {
            "name": "Idempotency-Key",
            "in": "header",
            "description": "A request repeated with its key takes effect once, and gives its first result.",
            "schema": {"type": "string", "maxLength": MAX_NAME},
        }
    ]
}
"""The `openapi_extra` of a route that uses `Call.key`."""

# Left to itself, FastAPI describes a status by a phrase that differs between versions of Python.
PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {
        "model": Problem,
        "description": " or ".join(k.code for k in KINDS.values() if k.status == status),
    }
    for status, _ in KINDS.values()
}


class Body(BaseModel):
    """Base of request bodies. Unknown fields are refused."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


def _holding(*roles: Role) -> Any:
    async def caller(request: Request) -> Call:
        call = call_of(request)
        if call.role is not None and call.role not in roles:
            raise AccessError(f"This key's role is {call.role!r}. Use a key with the role {roles[0]!r}.")
        return call

    return Depends(caller)


Caller = Annotated[Call, _holding("app", "admin")]
Admin = Annotated[Call, _holding("admin")]
Scraper = Annotated[Call, _holding("metrics")]


def make_router(tag: str, prefix: str = "") -> APIRouter:
    """A router under /v1, whose routes need a key if the server has any."""
    return APIRouter(prefix=f"/v1{prefix}", tags=[tag], route_class=BoundedRoute, responses=PROBLEMS)


def serve_call(
    router: APIRouter,
    route: str,
    kind: type[Plugin],
    method: Callable[..., Awaitable[Any]],
    caller: Any = Caller,
    more: type[BaseModel] = Body,
) -> None:
    """Serve a plugin's async method at a route such as "GET /status".

    Its parameters are the query of a GET or the body of a POST, and its `tenant` is the caller's. If it takes
    any keywords, `more` has their fields.
    """
    verb, path = route.split()
    signature, name = inspect.signature(method, eval_str=True), method.__name__.strip("_")
    _, *own = (
        each.replace(kind=each.KEYWORD_ONLY)
        for each in signature.parameters.values()
        if each.name != "tenant" and each.kind != each.VAR_KEYWORD
    )
    if verb == "POST":
        fields: dict[str, Any] = {
            p.name: (p.annotation, ... if p.default is p.empty else p.default) for p in own
        }
        model = create_model(
            f"{router.tags[0]}_{name}".title().replace("_", ""),
            __base__=more,
            __cls_kwargs__={"defer_build": False},
            **fields,
        )
        own = [inspect.Parameter("body", inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=model)]

    async def endpoint(body: Any = (), call: Any = None, **query: Any) -> Any:
        return await method(call.plugin(kind), **dict(body), **query, tenant=call.tenant)

    parameters = [*own, inspect.Parameter("call", inspect.Parameter.KEYWORD_ONLY, annotation=caller)]
    endpoint.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    status = 204 if signature.return_annotation is None else None
    router.add_api_route(
        path, endpoint, methods=[verb], name=name, description=inspect.getdoc(method), status_code=status
    )
