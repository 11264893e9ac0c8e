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
import time
import types
from collections.abc import Awaitable, Callable, Coroutine, Generator
from contextlib import suppress
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from conation.background import Background
from conation.calls.workers import Caller, Workers
from conation.deadline import Waiting, waiting
from conation.errors import ClosedError
from conation.forks import watch_forks

T = TypeVar("T")
P = ParamSpec("P")
Operation = Coroutine[Any, Any, T]
Outcome = tuple[Any, Exception | None]
NOBODY = Caller()


@types.coroutine
def resolve(value: Any) -> Generator[Any, Any, Any]:
    """The value itself, or what it resolves to if it is awaitable."""
    if _is_awaitable(value.__class__):
        return (yield value)
    return value


@functools.lru_cache(256)
def _is_awaitable(kind: type) -> bool:
    return issubclass(kind, Awaitable)


def _advance(operation: Operation[Any], outcome: Outcome) -> tuple[bool, Any]:
    """Run to the end or to the next awaitable. StopIteration cannot cross a future, so it is unwrapped."""
    value, error = outcome
    try:
        return False, operation.send(value) if error is None else operation.throw(error)
    except StopIteration as finished:
        return True, finished.value


def _abandon(operation: Operation[Any], awaitable: Any) -> None:
    """End an operation's spans, and drop the hook that it was about to await."""
    if inspect.iscoroutine(awaitable):
        awaitable.close()
    operation.close()


class _Stretch:
    """One stretch of an operation on a worker. Its future gives what `_advance` gave."""

    __slots__ = ("context", "future", "operation", "outcome", "queued_at")

    def __init__(self, operation: Operation[Any], outcome: Outcome, context: contextvars.Context) -> None:
        self.operation, self.outcome, self.context = operation, outcome, context
        self.future: asyncio.Future[tuple[bool, Any]] = asyncio.get_running_loop().create_future()
        self.queued_at = time.monotonic()

    def __call__(self) -> None:
        result, error = (False, None), None
        if not self.future.cancelled():
            if call := self.context[waiting]:
                call.seconds += time.monotonic() - self.queued_at
            try:
                result = self.context.run(_advance, self.operation, self.outcome)
            except BaseException as raised:
                error = raised
        try:
            self.future.get_loop().call_soon_threadsafe(self._deliver, result, error)
        except RuntimeError:  # the loop is closed
            with suppress(Exception):
                self.context.run(_abandon, self.operation, result[1])

    def _deliver(self, result: tuple[bool, Any], error: BaseException | None) -> None:
        if self.future.cancelled():  # a worker cannot be interrupted, so the operation is unwound only now
            self.context.run(_abandon, self.operation, result[1])
        elif error is None:
            self.future.set_result(result)
        else:
            self.future.set_exception(error)


async def _settle(awaitable: Awaitable[Any]) -> Outcome:
    try:
        return await awaitable, None
    except Exception as error:
        return None, error


class Runner:
    """Drives operations."""

    def __init__(self, workers: int, *, take_turns: bool = False) -> None:
        self._count, self._take_turns = workers, take_turns
        self._start()
        self._forked = False
        self.background = Background()
        """For work off the reply path. It stops before the plugins are closed."""
        watch_forks(self)

    def _start(self) -> None:
        self._workers = Workers(self._count, self._take_turns)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._lock = threading.Lock()

    def before_fork(self) -> None:
        pass

    def after_fork(self, *, in_child: bool) -> None:
        if in_child:
            self._start()
            self._forked = True

    def _begin_call(self) -> contextvars.Token[Waiting | None]:
        if self._forked:  # not at the fork itself, as many children never use the engine
            self._forked = False
            self.background.resume()
        return waiting.set(Waiting())

    def run(self, operation: Operation[T]) -> T:
        outcome: Outcome = (None, None)
        token = self._begin_call()
        try:
            while True:
                finished, value = _advance(operation, outcome)
                if finished:
                    return value  # type: ignore[no-any-return]
                outcome = asyncio.run_coroutine_threadsafe(_settle(value), self._hook_loop()).result()
        finally:
            waiting.reset(token)

    async def arun(self, operation: Operation[T], caller: Caller = NOBODY) -> T:
        context = contextvars.copy_context()
        context.run(self._begin_call)
        outcome: Outcome = (None, None)
        while True:
            step, value = _Stretch(operation, outcome, context), None
            try:
                self._workers.submit(step, caller)
                finished, value = await step.future
                if finished:
                    return value  # type: ignore[no-any-return]
                outcome = await asyncio.create_task(_settle(value), context=context.copy())
            except (asyncio.CancelledError, ClosedError):
                if not step.future.cancelled():
                    if step.future.done() and not step.future.exception():
                        value = step.future.result()[1]
                    context.run(_abandon, operation, value)
                raise

    def aside(self, slow: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Call something that frees the GIL for long, and let another worker have its turn meanwhile."""
        return self._workers.aside(slow, *args, **kwargs)

    def close(self) -> None:
        self.background.close()
        self._workers.close()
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
        return await self.runner.arun(operation(self, *args, **kwargs), _caller(args, kwargs))

    return blocking, awaitable


def _caller(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Caller:
    """Whom a call is for. Its arguments have not been checked yet."""
    about = args[0] if args else kwargs.get("decision")
    tenant = kwargs.get("tenant") or getattr(about, "tenant", "default")
    subject = kwargs.get("session") or kwargs.get("user") or getattr(about, "session", None)
    return Caller(tenant if isinstance(tenant, str) else None, subject if isinstance(subject, str) else None)
