"""The ways in which words leave running code before it returns, held back in one place until they are checked.

Filtering a graph's stream would be too late: a step is checkpointed before it is yielded, `astream_events` is fed by
callbacks, and middleware never sees the stream.
"""

from __future__ import annotations

import dataclasses
import functools
import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langgraph.errors import ParentCommand
from langgraph.graph.message import push_message
from langgraph.types import StreamWriter

from conation.calls.runner import resolve
from conation_langgraph import internals
from conation_langgraph.guarding import ReplyGuard, strings_in
from conation_langgraph.progress import DecisionEvent, TurnProgress
from conation_langgraph.runs import NodeRun
from conation_langgraph.streams import backstage
from conation_langgraph.transcript import as_reply


class Outlets:
    """The tokens, custom events, pushed messages and `@task`s of one run of a node, a model or a tool."""

    def __init__(self, guard: ReplyGuard, turn: TurnProgress | None, run: NodeRun) -> None:
        self._guard, self._turn, self._run = guard, turn, run
        self._events: list[tuple[list[str], Callable[[], object]]] = []
        self._pushed: list[tuple[str, AIMessage]] = []
        self._outside = copy_context()

    @contextmanager
    def held(self, config: RunnableConfig, *, quiet_tools: bool = True) -> Iterator[RunnableConfig]:
        """The config that holds them back, which is the current one meanwhile. Always `release` afterwards."""
        config = internals.rerouted(config, write=self._write, send=self._send, call=self._call)
        with backstage(config, hold=self._hold, quiet_tools=quiet_tools) as config:
            yield config

    async def release(self) -> None:
        """Events leave together or not at all, since each may be one token of a reply."""
        forbids = functools.partial(self._guard.forbids_data, turn=self._turn, run=self._run)
        if self._events and not await forbids(_readings([texts for texts, _ in self._events])):
            for _, send in self._events:
                send()
        if self._pushed and await forbids(_readings([[str(message.text)] for _, message in self._pushed])):
            self._pushed = [(key, self._guard.refusal(message)) for key, message in self._pushed[-1:]]
        for key, message in self._pushed:
            self._outside.run(push_message, message, state_key=key)

    async def around(self, call: Callable[[RunnableConfig], Any], config: RunnableConfig) -> Any:
        """Hold, call and release, inside an operation."""
        if not self._guard.is_on:
            return await resolve(call(config))
        try:
            with self.held(config, quiet_tools=False) as config:
                result = await resolve(call(config))
        except Exception as error:
            await self.release()
            if isinstance(error, ParentCommand):
                error.args = (await self._guard.cleaned(error.args[0], self._turn, self._run),)
            raise
        await self.release()
        return result

    async def around_request(self, handler: Callable[[Any], Any], request: Any) -> Any:
        """The same for a model's or a tool's handler, whose request has a writer of its own."""
        if not self._guard.is_on:
            return await resolve(handler(request))
        given: Any = getattr(request.runtime, "config", {})
        original = dict(given)

        def call(config: RunnableConfig) -> Any:
            given.update(config)  # a `ToolNode` lets a wrapper pass no other
            writer = internals.runtime_in(config).stream_writer
            return handler(
                request.override(runtime=dataclasses.replace(request.runtime, stream_writer=writer))
            )

        try:
            return await self.around(call, given or self._run.config)
        finally:
            given.update(original)

    def _hold(self, data: object, send: Callable[[], object]) -> None:
        is_ours = isinstance(data, dict) and type(data.get("conation")) is DecisionEvent
        if not is_ours and (texts := strings_in(data)):
            self._events.append((texts, functools.partial(copy_context().run, send)))
        else:
            send()

    def _write(self, write: StreamWriter, data: object) -> None:
        self._hold(data, functools.partial(write, data))

    def _send(self, send: Callable[..., None], writes: Sequence[tuple[str, Any]]) -> None:
        for key, value in writes:
            if isinstance(message := as_reply(value), AIMessage):
                self._pushed.append((key, message))
            else:
                send([(key, value)])

    def _call(
        self, call: Callable[..., Any], function: Callable[..., Any], *given: Any, **options: Any
    ) -> Any:
        """A task's result is streamed and checkpointed before its caller has it."""
        guard, turn = self._guard, self._turn

        async def checked(run: NodeRun, arguments: Any, keywords: Any) -> Any:
            result = await Outlets(guard, turn, run).around(
                lambda _: function(*arguments, **keywords), run.config
            )
            kinds = (AIMessage, str) if await guard.forbids_data(result, turn, run) else (AIMessage,)
            return await guard.cleaned(result, turn, run, kinds)

        def task(*arguments: Any, **keywords: Any) -> Any:
            return guard.runner.run(checked(NodeRun(), arguments, keywords))

        async def atask(*arguments: Any, **keywords: Any) -> Any:
            run = NodeRun(asynchronous=True)
            return await run.on_worker(guard.runner, checked(run, arguments, keywords))

        twin = atask if inspect.iscoroutinefunction(function) else task
        return call(functools.wraps(function)(twin), *given, **options)


def _readings(events: Sequence[Sequence[str]]) -> list[str]:
    """Each text, and the texts that stand at the same place in several events run together, as a client would."""
    places = defaultdict[tuple[int, int], list[str]](list)
    for texts in events:
        for index, text in enumerate(texts):
            places[len(texts), index].append(text)
    return [
        reading for texts in places.values() for reading in dict.fromkeys(("\n".join(texts), "".join(texts)))
    ]
