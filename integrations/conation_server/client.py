"""An async client. Its calls, results and errors are the engine's."""

from __future__ import annotations

import asyncio
import random
import secrets
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Self
from urllib.parse import quote

import httpx
from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json, to_json

from conation.calls.arguments import check_names
from conation.decision import Decision, LoggedDecision, Memory, Result, ToolCall, ToolUse
from conation.errors import ConationError, UnavailableError
from conation.gate.calls import Gated
from conation.looking_ahead import EarlyCall
from conation_server.problems import KINDS, Problem, RateError

ERRORS = {kind.code: error for error, kind in KINDS.items()}
FIRST_WAIT_SECONDS = 0.25
_MEMORIES, _DECISIONS = TypeAdapter(list[Memory]), TypeAdapter(list[Decision])
_HISTORY, _EARLY_CALLS = TypeAdapter(list[LoggedDecision]), TypeAdapter(list[EarlyCall])


class Client:
    """Talks to `conation serve`. A call that is retried keeps its idempotency key, so it takes effect once."""

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        *,
        api_key: str | None = None,
        tenant: str | None = None,
        retries: int = 3,
        timeout: float = 30,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        """`tenant` is for a server without keys."""
        headers = {"Content-Type": "application/json"}
        if api_key is not None:
            headers["Authorization"] = f"Bearer {api_key}"
        self._tenant, self._retries = tenant, retries
        self._http = httpx.AsyncClient(base_url=url, headers=headers, timeout=timeout, transport=transport)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def decide(
        self, text: str, *, session: str, user: str, key: str | None = None, **options: Any
    ) -> Decision:
        """The options are `settle`, `without`, `defer`, `affect`, `context`, `commit` and `last_reply`."""
        body = {"text": text, "session": session, "user": user, **options}
        return Decision.model_validate_json(await self._send("decide", body, key=key))

    async def choose(
        self, option: str | None, *, session: str, user: str, key: str | None = None, **options: Any
    ) -> Decision:
        """The options are `settle`, `without` and `defer`."""
        body = {"option": option, "session": session, "user": user, **options}
        return Decision.model_validate_json(await self._send("choose", body, key=key))

    async def perform(
        self, decision: Decision | str, *, result: Result | None = None, settle: bool = False
    ) -> Decision:
        body = {"decision": _id(decision), "result": result, "settle": settle}
        return Decision.model_validate_json(await self._send("perform", body))

    async def settle(self, decision: Decision) -> Decision:
        return await self.perform(decision, settle=True) if decision.policy.inward else decision

    async def hold(self, *, session: str, user: str) -> Decision:
        return Decision.model_validate_json(await self._send("hold", {"session": session, "user": user}))

    async def release(self, *, session: str, user: str) -> None:
        await self._send("release", {"session": session, "user": user})

    async def review(self, output: str | ToolCall) -> str | None:
        refusal: str | None = (await self.call("review", {"output": output}))["refusal"]
        return refusal

    async def gate(self, decision: Decision | str, calls: Sequence[ToolCall], **options: Any) -> Gated:
        """The options are `earlier` and `last_reply`."""
        body = {"decision": _id(decision), "calls": calls, **options}
        return Gated.model_validate_json(await self._send("gate", body))

    async def ran(self, decision: Decision | str, call: ToolCall, **ending: Any) -> None:
        """The ending is `result` and `success`."""
        await self._send("ran", {"decision": _id(decision), "call": call, **ending})

    async def look_ups(
        self, decision: Decision | str, messages: Sequence[Any], **options: Any
    ) -> list[EarlyCall]:
        """The option is `tools`."""
        found = await self._send("look-ups", {"decision": _id(decision), "messages": messages, **options})
        return _EARLY_CALLS.validate_json(found)

    async def report(
        self, decision: Decision | str, *, reply: str = "", tools: Sequence[ToolUse | str] = (), **more: Any
    ) -> None:
        """It also takes `refusals`, `context_tokens` and `messages`."""
        await self._send("report", {"decision": _id(decision), "reply": reply, "tools": tools, **more})

    async def feedback(self, decision: Decision | str, *, success: bool, goal: str | None = None) -> None:
        await self._send("feedback", {"decision": _id(decision), "success": success, "goal": goal})

    async def remember(
        self, text: str, *, user: str, id: str | None = None, at: datetime | None = None
    ) -> Memory:
        body = {"text": text, "user": user, "id": id, "at": at}
        return Memory.model_validate_json(await self._send("remember", body))

    async def recall(self, query: str, *, user: str, k: int = 10) -> list[Memory]:
        return _MEMORIES.validate_json(await self._send("recall", {"query": query, "user": user, "k": k}))

    async def forget(self, *, user: str) -> None:
        await self._send("forget", {"user": user})

    async def export(self, *, user: str) -> dict[str, Any]:
        return dict(await self.call("export", user=user))

    async def history(
        self, *, session: str | None = None, user: str | None = None, last: int = 100
    ) -> list[LoggedDecision]:
        query = {"session": session, "user": user, "last": last}
        return _HISTORY.validate_json(await self._send("history", query=query))

    async def lookup(self, id: str) -> Decision:
        return Decision.model_validate_json(await self._send(f"decisions/{quote(id, safe='')}"))

    async def prune(self, *, before: datetime) -> int:
        return int((await self.call("prune", {"before": before}))["decisions"])

    async def tick(self, *, idle_seconds: float = 0, limit: int = 100) -> list[Decision]:
        body = {"idle_seconds": idle_seconds, "limit": limit}
        return _DECISIONS.validate_json(await self._send("tick", body))

    async def call(self, path: str, body: Mapping[str, Any] | None = None, /, **query: Any) -> Any:
        """Any route under /v1, as JSON data: a POST if there is a body, and otherwise a GET."""
        return from_json(await self._send(path, body, query) or b"null")

    async def _send(
        self,
        path: str,
        body: Mapping[str, Any] | None = None,
        query: Mapping[str, Any] | None = None,
        key: str | None = None,
    ) -> bytes:
        key = secrets.token_hex(16) if key is None else key
        check_names(key=key)
        stated = {"tenant": self._tenant, **(query or {})}
        request = self._http.build_request(
            "GET" if body is None else "POST",
            f"/v1/{path}",
            params={name: value for name, value in stated.items() if value is not None},
            content=None if body is None else to_json(body),
            headers={"Idempotency-Key": quote(key)},
        )
        for attempt in range(self._retries):
            try:
                return await self._send_once(request)
            except (UnavailableError, RateError):
                await asyncio.sleep(FIRST_WAIT_SECONDS * 2**attempt * random.uniform(1, 1.5))
        return await self._send_once(request)

    async def _send_once(self, request: httpx.Request) -> bytes:
        try:
            response = await self._http.send(request)
        except httpx.TransportError as error:
            raise UnavailableError(f"The server {request.url.host} did not answer: {error!r}") from error
        if response.is_success:
            return response.content
        try:
            problem = Problem.model_validate_json(response.content)
        except ValidationError:  # the answer is a proxy's
            kind = UnavailableError if response.status_code in (502, 503, 504) else ConationError
            raise kind(
                f"{request.url.host} answered {response.status_code} {response.reason_phrase}."
            ) from None
        raise ERRORS.get(problem.error, ConationError)(problem.message)


def _id(decision: Decision | str) -> str:
    return decision.id if isinstance(decision, Decision) else decision
