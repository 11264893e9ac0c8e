"""How a request under /v1 reaches its function: within limits, and without FastAPI's generality where it can."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response, params
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import APIRoute
from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import from_json

from conation.errors import InputError, suggest
from conation_server.gate import call_of
from conation_server.problems import BodyTooLargeError

Handler = Callable[[Request], Coroutine[Any, Any, Response]]
JSON = "application/json"


class _BoundedRequest(Request):
    async def body(self) -> bytes:
        if not hasattr(self, "_body"):
            limit, received = call_of(self).settings.body_bytes, bytearray()
            async for chunk in self.stream():
                received += chunk
                if len(received) > limit:
                    raise BodyTooLargeError(f"body: over {limit:,} bytes. Send less, or raise --body-bytes.")
            self._body = bytes(received)
        return self._body

    async def json(self) -> Any:
        # Unlike the standard parser, this one refuses NaN, half characters and nesting past 200 levels.
        body = await self.body()
        try:
            return from_json(body.decode(json.detect_encoding(body)), allow_inf_nan=False)
        except ValueError as error:
            raise InputError(f"body: {error}. Send JSON in UTF-8.") from None


class BoundedRoute(APIRoute):
    def get_route_handler(self) -> Handler:
        handle = super().get_route_handler()
        fields = get_flat_params(self.dependant)
        known = ["tenant", *(field.alias for field in fields if isinstance(field.field_info, params.Query))]
        if not fields:
            handle = self._direct(handle)

        async def bounded(request: Request) -> Response:
            call_of(request)  # nothing is read from a caller without a key
            for name in request.query_params if request.scope["query_string"] else ():
                if name not in known:  # a mistyped filter or tenant would reach other data than was meant
                    raise InputError(
                        f"{name[:80]}: the URL takes no such parameter. {suggest(name[:80], known)}"
                    )
            return await handle(_BoundedRequest(request.scope, request.receive))

        return bounded

    def _direct(self, general: Handler) -> Handler:
        """A turn's routes are `async def route(body, call)`. Calling them directly halves the server's own time.

        Any other route, and any request that is at fault, is left to FastAPI.
        """
        signature = inspect.signature(self.endpoint)
        if not (
            inspect.iscoroutinefunction(self.endpoint) and list(signature.parameters) == ["body", "call"]
        ):
            return general
        (dependency, *others), status = self.dependant.dependencies, self.status_code or 200
        model, authorise = self.dependant.body_params[0].field_info.annotation, dependency.call
        is_model = isinstance(model, type) and issubclass(model, BaseModel)
        if others or not (is_model and model and authorise and (self.response_model or status == 204)):
            return general
        dump = TypeAdapter(self.response_model).dump_json

        async def direct(request: Request) -> Response:
            call = await authorise(request)
            if (b"content-type", JSON.encode()) not in request.scope["headers"] or not await request.body():
                return await general(request)
            try:
                body = model.model_validate(await request.json())
            except ValidationError:
                return await general(request)
            result = await self.endpoint(body, call)
            if isinstance(result, Response):
                return result
            return Response(None if status == 204 else dump(result, by_alias=True), status, media_type=JSON)

        return direct
