"""What a routes module builds on: its router, its request bodies and the caller."""

from __future__ import annotations

import json
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Request, Response, params
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import APIRoute
from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic_core import from_json

from conation import Engine
from conation.calls.arguments import MAX_NAME
from conation.errors import InputError, NotFoundError, suggest
from conation.plugin import Plugin
from conation_server.problems import KINDS, AccessError, Problem, TooLargeError
from conation_server.settings import Role, ServerSettings

P = TypeVar("P", bound=Plugin)
CALL = "conation.call"

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME, pattern=r"^[^\x00]*$")]
"""The id of a user, session, decision or memory."""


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


@dataclass(slots=True)
class Call:
    """One request's engine and caller."""

    engine: Engine
    settings: ServerSettings
    tenant: str
    role: Role | None
    """None on a server without keys, whose callers may do everything."""
    key: str | None
    """The Idempotency-Key header."""

    def plugin(self, kind: type[P]) -> P:
        """The enabled plugin of a class. Without it the route answers 404."""
        if kind.name not in self.engine.plugins:
            raise NotFoundError(f"The {kind.name} plugin is off. Add `{kind.name}:` under `plugins`.")
        return self.engine.plugin(kind)


def _call(request: Request) -> Call:
    call: Call | Exception = request.scope[CALL]
    if isinstance(call, Exception):
        raise call
    return call


def _holding(*roles: Role) -> Any:
    async def caller(request: Request) -> Call:
        call = _call(request)
        if call.role is not None and call.role not in roles:
            raise AccessError(f"This key's role is {call.role!r}. Use a key with the role {roles[0]!r}.")
        return call

    return Depends(caller)


Caller = Annotated[Call, _holding("app", "admin")]
Admin = Annotated[Call, _holding("admin")]
Scraper = Annotated[Call, _holding("metrics")]


class _BoundedRequest(Request):
    async def body(self) -> bytes:
        if not hasattr(self, "_body"):
            limit, received = _call(self).settings.body_bytes, bytearray()
            async for chunk in self.stream():
                received += chunk
                if len(received) > limit:
                    raise TooLargeError(f"body: over {limit:,} bytes. Send less, or raise --body-bytes.")
            self._body = bytes(received)
        return self._body

    async def json(self) -> Any:
        # Unlike the standard parser, this one refuses NaN, half characters and nesting past 200 levels.
        body = await self.body()
        try:
            return from_json(body.decode(json.detect_encoding(body)), allow_inf_nan=False)
        except ValueError as error:
            raise InputError(f"body: {error}. Send JSON in UTF-8.") from None


class _Route(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        fields = get_flat_params(self.dependant)
        known = ["tenant", *(field.alias for field in fields if isinstance(field.field_info, params.Query))]

        async def bounded(request: Request) -> Response:
            _call(request)  # nothing is read from a caller without a key
            for name in request.query_params if request.scope["query_string"] else ():
                if name not in known:  # a mistyped filter or tenant would reach other data than was meant
                    raise InputError(
                        f"{name[:80]}: the URL takes no such parameter. {suggest(name[:80], known)}"
                    )
            return await handle(_BoundedRequest(request.scope, request.receive))

        return bounded


def make_router(tag: str, prefix: str = "") -> APIRouter:
    """A router under /v1, whose routes need a key if the server has any."""
    return APIRouter(prefix=f"/v1{prefix}", tags=[tag], route_class=_Route, responses=PROBLEMS)
