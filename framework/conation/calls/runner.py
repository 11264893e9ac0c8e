"""One implementation for sync and async callers.

An operation is a coroutine that blocks freely, and awaits only through `resolve`. `Runner.run` steps it on the
caller's thread; `Runner.arun` steps it on a worker thread and awaits its hooks on the caller's event loop.
"""

from __future__ import annotations

import asyncio
import contextvars
import functools
import inspect
import threading
import types
from collections.abc import Awaitable, Callable, Coroutine, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar
from weakref import WeakValueDictionary

from conation.background import Background
from conation.errors import ClosedError

T = TypeVar("T")
P = ParamSpec("P")
Operation = Coroutine[Any, Any, T]
Outcome = tuple[Any, Exception | None]
PATIENCE_SECONDS = 0.01
"""How long a worker waits for its turn. One that holds it longer is taken to be blocked."""


@types.coroutine
def resolve(value: Any) -> Generator[Any, Any, Any]:
    """The value itself, or what it resolves to if it is awaitable."""
    if value is not None and inspect.isawaitable(value):
        return (yield value)
    return value


def _advance(operation: Operation[Any], outcome: Outcome) -> tuple[bool, Any]:
    """Run to the end or to the next awaitable. StopIteration cannot cross a future, so it is unwrapped."""
    value, error = outcome
    try:
        return False, operation.send(value) if error is None else operation.throw(error)
    except StopIteration as finished:
        return True, finished.value


def _abandon(operation: Operation[Any], step: Future[tuple[bool, Any]]) -> None:
    """End an operation's spans, and drop the hook that it was about to await."""
    if not step.cancelled() and step.exception() is None and inspect.iscoroutine(hook := step.result()[1]):
        hook.close()
    operation.close()


async def _settle(awaitable: Awaitable[Any]) -> Outcome:
    try:
        return await awaitable, None
    except Exception as error:
        return None, error


class Runner:
    """Drives operations."""

    def __init__(self, workers: int, *, take_turns: bool = False) -> None:
        """Workers that compute at once double their cost in fighting for the GIL. So unless they mostly wait,
        as for a remote database, they should `take_turns`."""
        self._turn, self._patience = threading.Lock(), PATIENCE_SECONDS if take_turns else 0
        self._holder: int | None = None
        self._pool = ThreadPoolExecutor(workers, thread_name_prefix="conation")
        # Calls wait on their loop, which is cheap. A burst handed to the pool at once would stall the loop.
        self._places = 2 * workers
        self._gates: WeakValueDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakValueDictionary()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._lock = threading.Lock()
        self.background = Background()
        """For work off the reply path. It stops before the plugins are closed."""

    def run(self, operation: Operation[T]) -> T:
        outcome: Outcome = (None, None)
        while True:
            finished, value = _advance(operation, outcome)
            if finished:
                return value  # type: ignore[no-any-return]
            outcome = asyncio.run_coroutine_threadsafe(_settle(value), self._hook_loop()).result()

    async def arun(self, operation: Operation[T]) -> T:
        loop, context = asyncio.get_running_loop(), contextvars.copy_context()
        gate = self._gates.get(loop) or self._gates.setdefault(loop, asyncio.Semaphore(self._places))
        outcome: Outcome = (None, None)
        step: Future[tuple[bool, Any]] | None = None
        try:
            while True:
                async with gate:
                    try:
                        step = self._pool.submit(context.run, self._advance_in_turn, operation, outcome)
                    except RuntimeError as error:
                        raise ClosedError from error
                    finished, value = await asyncio.wrap_future(step, loop=loop)
                if finished:
                    return value  # type: ignore[no-any-return]
                outcome = await loop.create_task(_settle(value), context=context.copy())
        except (asyncio.CancelledError, ClosedError):
            if step is None:
                operation.close()
            else:  # a worker cannot be interrupted, so the operation is unwound when its step ends
                step.add_done_callback(lambda done: context.run(_abandon, operation, done))
            raise

    def aside(self, slow: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Call something that frees the GIL for long, and let another worker have its turn meanwhile."""
        had_turn = self._end_turn()
        try:
            return slow(*args, **kwargs)
        finally:
            if had_turn:
                self._begin_turn()

    def _advance_in_turn(self, operation: Operation[Any], outcome: Outcome) -> tuple[bool, Any]:
        self._begin_turn()
        try:
            return _advance(operation, outcome)
        finally:
            self._end_turn()

    def _begin_turn(self) -> None:
        if self._turn.acquire(timeout=self._patience):
            self._holder = threading.get_ident()

    def _end_turn(self) -> bool:
        if had_turn := self._holder == threading.get_ident():
            self._holder = None
            self._turn.release()
        return had_turn

    def close(self) -> None:
        self.background.close()
        self._pool.shutdown()
        if self._loop is not None:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._loop = None

    def _hook_loop(self) -> asyncio.AbstractEventLoop:
        """The loop on which sync calls await async hooks. It lasts, as the hooks' clients may be bound to it."""
        with self._lock:
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                threading.Thread(target=_serve, args=[self._loop], name="conation-hooks", daemon=True).start()
            return self._loop


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    loop.run_forever()
    loop.close()


class HasRunner(Protocol):
    @property
    def runner(self) -> Runner: ...


R = TypeVar("R", bound=HasRunner)


def twins(
    operation: Callable[Concatenate[R, P], Operation[T]],
) -> tuple[Callable[Concatenate[R, P], T], Callable[Concatenate[R, P], Operation[T]]]:
    """The sync and async methods for one operation: `decide, adecide = twins(_decide)`."""

    @functools.wraps(operation)
    def blocking(self: R, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self.runner.run(operation(self, *args, **kwargs))

    @functools.wraps(operation)
    async def awaitable(self: R, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self.runner.arun(operation(self, *args, **kwargs))

    return blocking, awaitable
