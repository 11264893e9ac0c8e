"""Health checks and metrics."""

from __future__ import annotations

from typing import Literal

import sqlalchemy as sa
from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from conation.state import Model
from conation.store.schema import sessions
from conation_server.calls import Scraper
from conation_server.problems import Problem

router = APIRouter(tags=["operations"])


class Health(Model):
    status: Literal["ok"] = "ok"


@router.get("/health/live")
async def live() -> Health:
    """The process is serving. Restarting it would not mend a database that is down."""
    return Health()


@router.get("/health/ready", responses={503: {"model": Problem}})
def ready(request: Request) -> Health:
    """The database answers."""
    with request.app.state.engine.store.database.read() as connection:
        connection.execute(sa.select(sessions.c.revision).limit(1)).all()
    return Health()


@router.get(
    "/metrics", response_class=PlainTextResponse, responses={401: {"model": Problem}, 403: {"model": Problem}}
)
def metrics(_: Scraper) -> Response:
    """This process's metrics for Prometheus. They span tenants, so only a `metrics` key reads them."""
    return Response(generate_latest(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
