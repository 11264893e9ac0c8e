"""What the server does between requests: it rests idle conversations, and indexes new decisions."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

import sqlalchemy as sa
from fastapi import FastAPI

from conation import Engine
from conation.background import Background
from conation.store.schema import sessions

SESSIONS_A_TICK = 50  # few enough that shutting down does not wait long
INDEXING_SECONDS = 1.0
"""Both the pause between two rounds of indexing, and the most that one takes."""


@asynccontextmanager
async def keep_up(app: FastAPI) -> AsyncIterator[None]:
    engine, settings, background = app.state.engine, app.state.settings, Background()
    loop = asyncio.get_running_loop()

    def tick() -> None:
        while not background.closed and _any_due(engine, settings.idle_seconds):
            # On the server's loop, to which the clients of async hooks may be bound.
            ticking = engine.atick(idle_seconds=settings.idle_seconds, limit=SESSIONS_A_TICK)
            asyncio.run_coroutine_threadsafe(ticking, loop).result()

    if settings.tick_seconds:
        background.every(settings.tick_seconds, tick)
    background.every(INDEXING_SECONDS, partial(engine.store.summaries.catch_up, INDEXING_SECONDS))
    try:
        yield
    finally:
        await asyncio.to_thread(background.close)
        await asyncio.to_thread(app.state.desk.trials.discard)


def _any_due(engine: Engine, idle_seconds: float) -> bool:
    due = sa.exists().where(sessions.c.due_at <= engine.clock() - idle_seconds)
    with engine.store.database.read() as connection:
        return bool(connection.scalar(sa.select(due)))
