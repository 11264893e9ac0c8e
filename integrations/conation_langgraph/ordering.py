"""One turn at a time on each thread. LangGraph alone lets two runs start from one checkpoint, and loses one."""

from __future__ import annotations

import asyncio
import re
import threading
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager
from typing import Any, TypeVar, cast

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command

from conation import Engine
from conation.errors import ConflictError
from conation_langgraph.locks import Claim, Locks

G = TypeVar("G", bound=CompiledStateGraph[Any, Any, Any, Any])
WAIT_SECONDS = 60.0
LONGEST_PAUSE = 0.02
TASK_ID = re.compile(r":[^|]*|\|\d+$")


def in_order(graph: G, engine: Engine, *, wait_seconds: float = WAIT_SECONDS) -> G:
    """The graph, with each run waiting for the one before it on its thread, in any process.

    After `wait_seconds` a run raises `ConflictError`, having changed nothing.
    """
    ordered = object.__new__(OrderedGraph)
    vars(ordered).update(vars(graph), gate=Gate(engine, wait_seconds))
    return cast(G, ordered)


class Gate:
    """Holds a thread's lock, for sync and async callers."""

    def __init__(self, engine: Engine, wait_seconds: float) -> None:
        self._locks, self._wait_seconds = Locks.of(engine.store.database), wait_seconds

    @contextmanager
    def hold(self, name: str | None, resuming: bool = False) -> Iterator[None]:
        if name is None:
            yield
            return
        claim = self._locks.join(name, threading.current_thread())
        try:
            for pause in self._pauses(claim, resuming):
                if self._locks.take(claim):
                    break
                time.sleep(pause)
            yield
        finally:
            self._locks.leave(claim)

    @asynccontextmanager
    async def ahold(self, name: str | None, resuming: bool = False) -> AsyncIterator[None]:
        if name is None:
            yield
            return
        locks = self._locks
        claim = locks.join(name, asyncio.current_task())
        try:
            for pause in self._pauses(claim, resuming):
                if await asyncio.to_thread(locks.take, claim) if locks.may_block else locks.take(claim):
                    break
                await asyncio.sleep(pause)
            yield
        finally:
            if locks.may_block:
                await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, locks.leave, claim))
            else:
                locks.leave(claim)

    def _pauses(self, claim: Claim, resuming: bool) -> Iterator[float]:
        first = self._locks.first(claim)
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
    """`invoke`, `batch` and the event streams all come through `stream` and `astream`."""

    def __init__(self, *, gate: Gate, **options: Any) -> None:
        super().__init__(**options)
        self.gate = gate

    def stream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Iterator[Any]:
        with self.gate.hold(self._lock_name(config), isinstance(input, Command)):
            yield from super().stream(input, config, **options)

    async def astream(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> AsyncIterator[Any]:
        async with (
            self.gate.ahold(self._lock_name(config), isinstance(input, Command)),
            aclosing(cast(Any, super().astream(input, config, **options))) as chunks,
        ):
            async for chunk in chunks:
                yield chunk

    def _lock_name(self, config: RunnableConfig | None) -> str | None:
        """A subgraph has a lock of its own, as its parent may hold the thread's."""
        settings: dict[str, Any] = {}
        for source in (var_child_runnable_config.get(), self.config, config):
            settings |= (source or {}).get("configurable", {})
        thread = settings.get("thread_id", (config or {}).get("thread_id"))
        return None if thread is None else f"{thread}\0{TASK_ID.sub('', settings.get('checkpoint_ns', ''))}"
