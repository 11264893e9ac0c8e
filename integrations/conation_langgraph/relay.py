"""The relay: a node that asks the engine, and routes to the node for its decision."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Annotated, Any, TypedDict

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph.channels import UntrackedValue
from langgraph.config import get_config
from langgraph.graph import END, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command
from langgraph.types import interrupt as pause

from conation import Decision, Engine, Guidance, Memory, Result
from conation.calls.arguments import as_names
from conation.calls.pipeline import derived_id
from conation.errors import InputError, suggest
from conation_langgraph.guarding import Guard
from conation_langgraph.ordering import in_order
from conation_langgraph.prompts import build_prompt
from conation_langgraph.routes import Routes
from conation_langgraph.runs import Node, Run
from conation_langgraph.steering import IDLE_SECONDS, Progress, Steering
from conation_langgraph.transcript import as_messages, last_reply, latest_turn, text_of

Decisions = Annotated[list[Decision], UntrackedValue]
"""The turn's decisions. They quote messages and memories, so they stay out of checkpoints."""


def add_relay(
    builder: StateGraph[Any, Any, Any, Any],
    engine: Engine,
    routes: Mapping[str, str] | None = None,
    *,
    name: str = "relay",
    messages_key: str = "messages",
    interrupt: bool = False,
    without: Sequence[str] = (),
    idle_seconds: float | None = IDLE_SECONDS,
) -> Relay:
    """Put the engine in front of a graph's nodes.

    `routes` maps actions or policy types to nodes. The relay itself says whatever has no route, and has the
    plugins do such inward work. `interrupt` pauses the graph after a question. `without` rules out actions or
    types. A conversation rests once it has been idle for `idle_seconds`.
    """
    steering = Steering(engine, without, idle_seconds)
    relay = Relay(steering, Routes(routes or {}), name, messages_key, interrupt)
    relay.attach(builder)
    return relay


class Relay:
    """What `add_relay` returns. Call `decision`, `prompt` and `result` inside your own nodes."""

    def __init__(
        self, steering: Steering, routes: Routes, name: str, messages_key: str, interrupt: bool
    ) -> None:
        self.engine, self._steering, self._routes = steering.engine, steering, routes
        self._guard = steering.guard
        self._name, self._key = name, messages_key
        self._closer = f"{name}_report"
        self._closes = False
        self._self_closing: set[str] = set()
        self._waiter = f"{name}_wait" if interrupt else None

    def decision(self) -> Decision | None:
        """The decision that led to the running node. In shadow mode it is None if none could be made."""
        turn = self.engine.runner.run(self._steering.load(Run(asynchronous=False)))
        return turn.decision if turn else None

    def prompt(self, messages: Sequence[Any]) -> list[BaseMessage]:
        """What to give the model: the soul and the decision's guidance, then the messages within their budget."""
        return build_prompt(self.engine, self.decision(), as_messages(messages))

    def result(self, passages: Sequence[str | Memory] = (), *, success: bool | None = None) -> dict[str, Any]:
        """For an inward node to return, when it has done the work in the plugin's place.

        A search that found no passages has failed, unless `success` says otherwise.
        """
        found = [
            Memory(id=derived_id(p), text=p, partition="host") if isinstance(p, str) else p for p in passages
        ]
        if success is None:
            decision = self.decision()
            success = bool(found) or decision is None or decision.policy.action != "retrieve"
        result = Result(success=success, guidance=Guidance(passages=found))
        return {"conation_result": result.model_dump(mode="json")}

    def checked(self, model: Runnable[Any, AIMessage]) -> Runnable[Any, AIMessage]:
        """The model, with its tokens held back until the guardrails have seen its reply. Bind tools first."""

        async def call(prompt: Any, run: Run) -> AIMessage:
            with self._guard.holding_back(run):
                reply = await run.pick(model.invoke, model.ainvoke)(prompt)
            return await self._guard.reply(reply, run, run.tenant)

        return Node(self.engine, call) if self._guard.reviews_replies else model

    def tool_node(
        self, tools: Sequence[BaseTool | Callable[..., Any]], *, approve: Collection[str] = (), **options: Any
    ) -> ToolNode:
        """A `ToolNode` that checks each call against the guardrails, and interrupts before those in `approve`."""
        guard = Guard(self.engine, approve)
        node = ToolNode(
            tools,
            messages_key=self._key,
            wrap_tool_call=guard.wrap_tool_call,
            awrap_tool_call=guard.awrap_tool_call,
            **options,
        )
        for name in as_names(approve):
            if name not in node.tools_by_name:
                raise InputError(f"approve: there is no tool {name!r}. {suggest(name, node.tools_by_name)}")
        return node

    def attach(self, builder: StateGraph[Any, Any, Any, Any], *, closes: bool = True) -> None:
        """Add the relay's nodes. `closes` adds one that reviews and reports after the routed nodes have run."""
        if self._key not in builder.channels:
            raise InputError(
                f"messages_key: the graph's state has no {self._key!r}. {suggest(self._key, builder.channels)}"
            )
        keys = {self._key: list, "conation": dict, "conation_result": dict, "conation_decisions": Decisions}
        schema = TypedDict("RelayState", keys)  # type: ignore[misc]
        self._closes = closes and bool(self._routes.nodes)
        ends = {**self._routes.labels, self._waiter or END: "ask" if self._waiter else "reply"}
        if self._closes:
            builder.add_node(self._closer, Node(self.engine, self._close), input_schema=schema, defer=True)
            ends[self._closer] = "last"
        if self._waiter:
            node = Node(self.engine, self._wait)
            builder.add_node(self._waiter, node, input_schema=schema).add_edge(self._waiter, self._name)
            ends[END] = "reply"
        builder.add_node(self._name, Node(self.engine, self._relay), input_schema=schema, destinations=ends)
        compile_graph = builder.compile

        # Edges depend on the finished graph, and only a compiled graph can order its turns.
        @functools.wraps(compile_graph)
        def compile_with_relay(*args: Any, **kwargs: Any) -> Any:
            last_nodes = self._routes.wire(builder, self._name)
            graph = compile_graph(*args, **kwargs)
            for name in last_nodes if self._closes else ():
                node = graph.nodes[name]
                is_function = type(node.bound).__module__.startswith("langgraph.") and not node.subgraphs
                if is_function and not (node.cache_policy or node.timeout):
                    closing = Node(self.engine, functools.partial(self._reply_and_close, node.bound))
                    graph.nodes[name] = node.copy({"bound": closing})
                    self._self_closing.add(name)
            return in_order(graph, self.engine)

        builder.compile = compile_with_relay  # type: ignore[method-assign]

    async def _relay(self, state: dict[str, Any], run: Run) -> Command[str]:
        messages = as_messages(state.get(self._key))
        turn = await self._steering.begin(messages, run)
        if turn.record["phase"] == "done":  # a resent message, which has its reply
            return Command(update=turn.update())
        if turn.record["phase"] == "performing" and turn.decision:
            stated = state.get("conation_result")
            await self._steering.perform(turn, run, Result.model_validate(stated) if stated else None)
        target = await self._route(turn, run)
        added = turn.removals()
        if target is None:
            added.append(reply := await self._steering.review(turn, self._steering.stock_message(turn), run))
            await self._steering.finish(turn, [*messages[: len(messages) - len(turn.superseded)], reply], run)
            goto = [self._waiter] if self._waiter and turn.record["state"].get("question") else []
        else:
            goto = [target, self._closer] if self._closes and target not in self._self_closing else [target]
        update = turn.update() | ({self._key: added} if added else {})
        if state.get("conation_result"):
            update["conation_result"] = None
        return Command(update=update, goto=goto)

    async def _route(self, turn: Progress, run: Run) -> str | None:
        """Have the plugins do the inward work that has no node, and return the next node, if there is one."""
        if self.engine.config.shadow and self._routes.answer:
            turn.record["phase"] = "replying"
            return self._routes.answer
        while decision := turn.decision:
            target = self._routes.node_for(decision.policy)
            if target or not decision.policy.inward:
                turn.record["phase"] = "performing" if decision.policy.inward else "replying"
                return target
            await self._steering.perform(turn, run)
        return None

    async def _wait(self, state: dict[str, Any], run: Run) -> dict[str, Any]:
        record = state["conation"]
        choices = record["state"]["question"]["choices"]
        answer = pause({"question": text_of(as_messages(state[self._key][-1:])[0]), "options": choices})
        if isinstance(answer, Mapping) and "option" in answer:
            message = {"content": answer["option"] or "None of these", "option": answer["option"]}
        else:
            message = {"content": str(answer)} | ({"option": answer} if answer in choices else {})
        id = derived_id("reply", record["decisions"])
        # A dict, unlike a message, is not echoed to the token stream.
        added = [{"role": "user", "id": id, **message}]
        return {self._key: added, "conation": {**record, "phase": "asked"}}

    async def _reply_and_close(self, node: Runnable[Any, Any], state: Any, run: Run) -> Any:
        """Closing inside the last node spares a step and a checkpoint, and reviews a reply before any stream has it."""
        with self._guard.holding_back(run):
            output = await run.pick(node.invoke, node.ainvoke)(state, get_config())
        said = output.get(self._key) if isinstance(output, dict) else None
        reply = said[0] if isinstance(said, list) and len(said) == 1 else said
        if not isinstance(reply, AIMessage):
            outputs = output if isinstance(output, list | tuple) else [output]
            return [*outputs, Command(goto=self._closer)]
        turn = await self._steering.load(run)
        if turn is None or turn.record["phase"] == "done":
            return output
        reply = await self._steering.review(turn, reply, run)
        await self._steering.finish(turn, [*as_messages(run.read(self._key)), reply], run)
        return {**output, self._key: [reply] if isinstance(said, list) else reply, "conation": turn.record}

    async def _close(self, state: dict[str, Any], run: Run) -> dict[str, Any]:
        turn = await self._steering.load(run)
        if turn is None or turn.record["phase"] == "done":
            return {}
        messages = as_messages(state.get(self._key))
        _, after = latest_turn(messages)
        added: list[AIMessage] = []
        for index, message in enumerate(after, len(messages) - len(after)):
            if isinstance(message, AIMessage):
                reviewed = await self._steering.review(turn, message, run)
                if reviewed is not message and message.tool_calls:
                    # The calls have run, and their results need them.
                    reviewed = reviewed.model_copy(update={"content": "", "tool_calls": message.tool_calls})
                messages[index] = reviewed
                added += [] if reviewed is message else [reviewed]
        if last_reply(after) is None and not self.engine.config.shadow:
            added = [await self._steering.review(turn, self._steering.stock_message(turn), run)]
            messages += added
        await self._steering.finish(turn, messages, run)
        return turn.update() | ({self._key: added} if added else {})
