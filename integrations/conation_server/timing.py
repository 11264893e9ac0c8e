"""One measurement for each request. FastAPI's own metrics take three, and a third of the request's time."""

from __future__ import annotations

import time

from opentelemetry.metrics import Meter
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from conation.telemetry import SECONDS


class Timing:
    """ASGI middleware that records `http.server.request.duration`, by route and status."""

    def __init__(self, app: ASGIApp, meter: Meter) -> None:
        self._app = app
        self._duration = meter.create_histogram(
            "http.server.request.duration", "s", "HTTP requests", explicit_bucket_boundaries_advisory=SECONDS
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = time.perf_counter(), 500

        async def watch(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, watch)
        finally:
            route = getattr(scope.get("route"), "path", "")  # the template, which holds nobody's id
            labels = {"http.route": route, "http.response.status_code": status}
            self._duration.record(time.perf_counter() - started, labels)
