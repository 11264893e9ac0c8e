"""Around each of the host's own nodes: it gets its turn, and what it says is checked before any stream has it."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command, Overwrite

from conation.calls.runner import Operation
from conation_langgraph import internals
from conation_langgraph.guarding import fields_of, with_fields, without_words
from conation_langgraph.outlets import Outlets
from conation_langgraph.progress import SERVED, TurnProgress, current_turn, describe, marked, open_decision
from conation_langgraph.runs import NodeRun
from conation_langgraph.steering import Steering
from conation_langgraph.transcript import as_messages, as_reply, is_message

OVERWRITE = "__overwrite__"
"""Marks the two forms that an `Overwrite` has as JSON."""
Closing = Callable[[Any, TurnProgress | None, NodeRun], Operation[Any]]


def hosted(
    node: Any, steering: Steering, key: str, close: Closing | None = None, is_inner: bool = False
) -> dict[str, Any]:
    """The fields that put a compiled node inside a `HostNode`. A subgraph has its own nodes put inside them."""
    runnable = node.bound
    if steering.guard.is_on and isinstance(runnable, CompiledStateGraph):
        inner = internals.with_nodes(runnable, lambda _, child: hosted(child, steering, key, is_inner=True))
        bound = HostNode(inner, steering, key, close, is_inner, holds_back=False)
        return {"bound": bound, "subgraphs": [inner] if node.subgraphs else []}
    return {"bound": HostNode(runnable, steering, key, close, is_inner)}


class ResponseRefused(GraphBubbleUp):
    """Ends a subgraph whose structured response was refused. An agent would ask its model again for ever."""

    def __init__(self, update: dict[str, Any]) -> None:
        super().__init__()
        self.update = update


class HostNode(Runnable[Any, Any]):
    """One of the host's nodes. `close` has the last word on its output."""

    def __init__(
        self,
        node: Runnable[Any, Any],
        steering: Steering,
        key: str,
        close: Closing | None,
        is_inner: bool,
        holds_back: bool = True,
    ) -> None:
        self._node, self._steering, self._key, self._close = node, steering, key, close
        self._runner, self._guard, self._holds_back = steering.engine.runner, steering.guard, holds_back
        self._is_inner = is_inner
        self.name, self.tools_by_name = node.get_name(), getattr(node, "tools_by_name", None)  # for drawings

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        turn = current_turn(run := NodeRun())
        if turn and turn.lacks_decisions and not turn.is_done:
            self._runner.run(self._steering.restore(turn))
        try:
            with self._serving(turn, run, outlets := self._outlets(turn, run)) as config:
                output = self._node.invoke(input, config, **kwargs)
        except Exception as error:
            output = error
        return self._runner.run(self._after(input, output, turn, run, outlets))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        turn = current_turn(run := NodeRun(asynchronous=True))
        if turn and turn.lacks_decisions and not turn.is_done:
            await run.on_worker(self._runner, self._steering.restore(turn))
        try:
            with self._serving(turn, run, outlets := self._outlets(turn, run)) as config:
                output = await self._node.ainvoke(input, config, **kwargs)
        except Exception as error:
            output = error
        after = self._after(input, output, turn, run, outlets)
        # Only a review or a report can block, and the trip to a worker costs more than the rest.
        if self._guard.is_on or self._close or _leaves_the_graph(output):
            return await run.on_worker(self._runner, after)
        return self._runner.run(after)

    def _outlets(self, turn: TurnProgress | None, run: NodeRun) -> Outlets | None:
        return Outlets(self._guard, turn, run) if self._holds_back and self._guard.is_on else None

    @contextmanager
    def _serving(
        self, turn: TurnProgress | None, run: NodeRun, outlets: Outlets | None
    ) -> Iterator[RunnableConfig]:
        token = SERVED.set(turn)
        try:
            with outlets.held(run.config) if outlets else nullcontext(run.config) as config:
                yield config
        finally:
            SERVED.reset(token)

    async def _after(
        self, input: Any, output: Any, turn: TurnProgress | None, run: NodeRun, outlets: Outlets | None
    ) -> Any:
        if outlets:
            await outlets.release()
        if isinstance(output, ResponseRefused):
            output = output.update
        elif isinstance(output, ParentCommand):  # as if this node had returned it
            command = output.args[0]
            output = command if command.graph == Command.PARENT else dataclasses.replace(command, graph=None)
        elif isinstance(output, Exception):
            raise output
        inspection = Inspection(self._steering, self._key, input, turn, run)
        if not self._steering.engine.config.shadow:
            output = await inspection.of_output(output)
            for reply in inspection.replies if self._holds_back else ():
                self._guard.release(reply, run.config)
            if inspection.refused_response and self._is_inner:
                raise ResponseRefused({self._key: [*as_messages(run.read(self._key)), *inspection.replies]})
        if _leaves_the_graph(output) and turn and not (turn.is_done or self._is_inner):
            await self._steering.finish(turn, [*as_messages(run.read(self._key)), *inspection.replies], run)
        return await self._close(output, turn, run) if self._close else output


def _leaves_the_graph(output: Any) -> bool:
    outputs = output.args if isinstance(output, ParentCommand) else _listed(output)
    return any(isinstance(item, Command) and item.graph == Command.PARENT for item in outputs)


class Inspection:
    """Finds the new replies in whatever a node may return, checks them, and notes the decision on them."""

    def __init__(
        self, steering: Steering, key: str, input: Any, turn: TurnProgress | None, run: NodeRun
    ) -> None:
        self._guard, self._key, self._input, self._turn, self._run = steering.guard, key, input, turn, run
        self._decision = open_decision(turn)
        self.replies: list[AIMessage] = []
        """The new ones of the transcript, as they stand."""
        self.refused_response = False

    async def of_output(self, output: Any) -> Any:
        if isinstance(output, Command):
            output = dataclasses.replace(
                output, goto=await self._guard.cleaned(output.goto, self._turn, self._run)
            )
            if isinstance(output.update, list | tuple):  # pairs of a key and a value
                pairs = [(key, await self._of_value(key, value)) for key, value in output.update]
                return dataclasses.replace(output, update=pairs)
            return dataclasses.replace(output, update=await self.of_output(output.update))
        if isinstance(output, list | tuple) and any(isinstance(item, Command) for item in output):
            return [await self.of_output(item) for item in output]
        fields = fields_of(output)
        changed = {key: await self._of_value(key, value) for key, value in fields.items()}
        structured = fields.get("structured_response")
        if await self._guard.forbids_data(structured, self._turn, self._run):
            # The messages beside it spell it out too.
            old = [m for m in as_messages(_listed(fields.get(self._key))) if not self._is_new(m)]
            self.replies, self.refused_response = [self._guard.refusal(AIMessage(""))], True
            changed |= {"structured_response": None, self._key: [*old, *self.replies]}
        return with_fields(output, {key: new for key, new in changed.items() if new is not fields.get(key)})

    async def _of_value(self, key: str, value: Any) -> Any:
        """The `messages` stream takes a message from any key, but only the transcript's may hold other forms."""
        if isinstance(value, Overwrite):
            return Overwrite(await self._of_value(key, value.value))
        if (
            isinstance(value, dict)
            and (name := "value" if value.get("type") == OVERWRITE else OVERWRITE) in value
        ):
            return {**value, name: await self._of_value(key, value[name])}
        is_pair = isinstance(value, tuple) and bool(value) and isinstance(value[0], str)
        if is_pair or not isinstance(value, list | tuple):
            return await self._of_item(key, value)
        if key != self._key and not any(isinstance(as_reply(item), AIMessage) for item in value):
            return value
        items = [await self._of_item(key, item) for item in value]
        return value if all(new is old for new, old in zip(items, value, strict=True)) else items

    async def _of_item(self, key: str, item: Any) -> Any:
        message = as_reply(item)
        if self._guard.is_on and key == self._key and isinstance(item, dict | tuple):
            (message,) = as_messages([item])
        if not isinstance(message, AIMessage) or not self._is_new(item, message):
            return item
        checked = await self._guard.checked(message, self._turn, self._run)
        if checked is not message:
            item = without_words(message) if message.tool_calls else checked
        elif is_message(item):
            item = message
        if key != self._key:
            return item
        self.replies.append(item if isinstance(item, AIMessage) else message)
        return (
            marked(item, **describe(self._decision))
            if self._decision and isinstance(item, AIMessage)
            else item
        )

    def _is_new(self, item: Any, message: BaseMessage | None = None) -> bool:
        """A subgraph returns the whole transcript, and any node may."""
        message = message or item
        old = self._given.get(message.id or id(item))
        return old is None or (old is not item and old.content != message.content)

    @cached_property
    def _given(self) -> dict[object, Any]:
        values = (self._run.read(self._key), *fields_of(self._input).values())
        lists = {id(value): value for value in values if isinstance(value, list)}
        return {
            (item.id if is_message(item) else None) or id(item): item
            for items in lists.values()
            for item in items
        }


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
