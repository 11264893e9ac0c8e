"""One turn at a time on each thread. LangGraph alone lets two runs start from one checkpoint, and loses one."""

from __future__ import annotations

import asyncio
import logging
import re
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, closing, contextmanager
from datetime import datetime
from typing import Any, TypeVar, cast

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command

from conation import Engine
from conation.errors import ConflictError
from conation_langgraph import internals
from conation_langgraph.locks import Claim, Locks
from conation_langgraph.owners import check_owner
from conation_langgraph.runs import NodeRun

G = TypeVar("G", bound=CompiledStateGraph[Any, Any, Any, Any])
logger = logging.getLogger("conation")
WAIT_SECONDS = 60.0
UNREAD_SECONDS = 1.0
"""A stream that nobody reads for this long gives up its thread's lock."""
LONGEST_PAUSE = 0.02
REMEMBERED_OWNERS = 10_000
TASK_ID = re.compile(r":[^|]*|\|\d+$")


def in_order(graph: G, engine: Engine, *, wait_seconds: float = WAIT_SECONDS) -> G:
    """The graph, with each run waiting for the one before it on its thread, in any process.

    After `wait_seconds` a run raises `ConflictError`, and on another user's thread `OwnershipError`, having changed
    nothing.
    """
    return cast(G, internals.copied(graph, OrderedGraph, turn_order=TurnOrder(engine, wait_seconds)))


class TurnOrder:
    """Who may run on each thread."""

    def __init__(self, engine: Engine, wait_seconds: float) -> None:
        self.locks, self._wait_seconds = Locks.of(engine.store.database), wait_seconds
        self._engine, self._background = engine, engine.runner.background
        self._owners: dict[str | None, tuple[object, object]] = {}

    def knows(self, run: NodeRun) -> bool:
        """Whether the caller is known to own the thread, which spares reading its checkpoint twice."""
        return self._owners.get(run.thread) == (run.setting("tenant", "tenant_id"), run.user)

    def admit(self, run: NodeRun, latest: CheckpointTuple | None, input: Any) -> None:
        record = latest.checkpoint["channel_values"].get("conation") if latest else None
        check_owner(self._engine, record, run, input)
        if record and not (input is None or isinstance(input, Command)):
            if len(self._owners) >= REMEMBERED_OWNERS:
                self._owners.clear()
            self._owners[run.thread] = (run.setting("tenant", "tenant_id"), run.user)

    @contextmanager
    def held(self, name: str) -> Iterator[None]:
        claim = self.locks.join(name)
        try:
            self.take(claim)
            yield
        finally:
            self.locks.leave(claim)

    def take(self, claim: Claim, resuming: bool = False) -> None:
        for pause in self._pauses(claim, resuming):
            if self.locks.take(claim):
                break
            time.sleep(pause)

    async def atake(self, claim: Claim, resuming: bool = False) -> None:
        for pause in self._pauses(claim, resuming):
            if await self.off_loop(self.locks.take, claim):
                break
            await asyncio.sleep(pause)

    async def off_loop(self, call: Callable[[Claim], Any], claim: Claim) -> Any:
        """Call one of the locks' methods to its end, even if the task is cancelled meanwhile."""
        if not self.locks.may_block:
            return call(claim)
        return await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, call, claim))

    def watch(self) -> None:
        """See to it that no stream keeps a lock unread."""
        self._background.soon(self._free_unread, after=UNREAD_SECONDS / 2)

    def _free_unread(self) -> None:
        if self.locks.lapse(paused_before=time.time() - UNREAD_SECONDS):
            self.watch()

    def _pauses(self, claim: Claim, resuming: bool) -> Iterator[float]:
        first = self.locks.first(claim)
        if resuming and first is not None and first is not claim and first.owner is claim.owner:
            return  # an interrupt answered inside the loop over its own stream, which would wait for itself
        deadline, pause = time.monotonic() + self._wait_seconds, 0.001
        while True:
            yield pause
            if time.monotonic() >= deadline:
                raise ConflictError(
                    "thread_id: an earlier turn of this conversation is still running. "
                    "Send the message again once it has its reply."
                )
            pause = min(2 * pause, LONGEST_PAUSE)


class OrderedGraph(CompiledStateGraph[Any, Any, Any, Any]):
    """`invoke`, `batch` and the event streams all come through `stream` and `astream`.

    A stream that lost its lock while unread queues again when it is read, and ends if another turn has run since.
    """

    def __init__(self, *, turn_order: TurnOrder, **options: Any) -> None:
        super().__init__(**options)
        self.turn_order = turn_order

    def stream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Iterator[Any]:
        run = NodeRun(config=internals.before_run(self, config, options.get("context")))
        order, locks, (name, thread) = self.turn_order, self.turn_order.locks, _lock_of(run)
        if name is None:
            yield from super().stream(input, config, **options)
            return
        claim = locks.join(name, threading.current_thread())
        try:
            order.take(claim, isinstance(input, Command))
            order.watch()
            if (saver := internals.saver_of(self, run.config)) and not order.knows(run):
                order.admit(run, saver.get_tuple(thread), input)
            with closing(cast(Any, super().stream(input, config, **options))) as chunks:
                for chunk in chunks:
                    claim.paused_at = paused_at = time.time()
                    yield chunk
                    if not locks.resume(claim):
                        order.take(claim := locks.join(name, claim.owner))
                        order.watch()
                        if saver and _is_overtaken(saver.get_tuple(thread), paused_at):
                            break
        finally:
            locks.leave(claim)

    async def astream(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> AsyncIterator[Any]:
        run = NodeRun(config=internals.before_run(self, config, options.get("context")))
        order, locks, (name, thread) = self.turn_order, self.turn_order.locks, _lock_of(run)
        chunks = cast(Any, super().astream(input, config, **options))
        if name is None:
            async with aclosing(chunks):
                async for chunk in chunks:
                    yield chunk
            return
        claim = locks.join(name, asyncio.current_task())
        try:
            await order.atake(claim, isinstance(input, Command))
            order.watch()
            if (saver := internals.saver_of(self, run.config)) and not order.knows(run):
                await asyncio.to_thread(order.admit, run, await saver.aget_tuple(thread), input)
            async with aclosing(chunks):
                async for chunk in chunks:
                    claim.paused_at = paused_at = time.time()
                    yield chunk
                    if not locks.resume(claim):
                        await order.atake(claim := locks.join(name, claim.owner))
                        order.watch()
                        if saver and _is_overtaken(await saver.aget_tuple(thread), paused_at):
                            break
        finally:
            await order.off_loop(locks.leave, claim)


def _lock_of(run: NodeRun) -> tuple[str | None, RunnableConfig]:
    """Its name, and the thread's config. A subgraph has a lock of its own, as its parent may hold the thread's."""
    space = run.config["configurable"].get("checkpoint_ns", "")
    name = None if run.thread is None else f"{run.thread}\0{TASK_ID.sub('', space)}"
    return name, {"configurable": {"thread_id": str(run.thread), "checkpoint_ns": space}}


def _is_overtaken(latest: CheckpointTuple | None, paused_at: float) -> bool:
    if latest is None or datetime.fromisoformat(latest.checkpoint["ts"]).timestamp() <= paused_at:
        return False
    logger.info("A stream ends early, as a later turn ran on its thread while it lay unread.")
    return True
