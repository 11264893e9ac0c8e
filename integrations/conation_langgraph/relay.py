"""The relay: a node that asks the engine, and routes to the node for its decision."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Annotated, Any, TypedDict, TypeVar

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import Runnable, RunnableConfig, ensure_config
from langchain_core.tools import BaseTool
from langgraph.channels import UntrackedValue
from langgraph.graph import END, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command
from langgraph.types import interrupt as pause

from conation import Decision, Engine, Guidance, Memory, Result
from conation.calls.pipeline import derived_id
from conation.calls.runner import resolve
from conation.errors import InputError, suggest
from conation.state import ConversationState
from conation_langgraph import internals
from conation_langgraph.gating import concluded, offered
from conation_langgraph.guarding import ReplyGuard
from conation_langgraph.handing_over import HandoverNode, give_back
from conation_langgraph.hosting import hosted
from conation_langgraph.looking_ahead import as_quoted, signs_its_calls
from conation_langgraph.ordering import in_order
from conation_langgraph.progress import TurnProgress, current_turn, open_decision, removals
from conation_langgraph.prompts import build_prompt
from conation_langgraph.routes import OUTWARD, Routes
from conation_langgraph.runs import NodeRun, OperationNode
from conation_langgraph.steering import IDLE_SECONDS, Steering
from conation_langgraph.tool_nodes import GuardedToolNode, protected
from conation_langgraph.transcript import as_messages, last_reply, latest_turn, text_of

T = TypeVar("T")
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
    settles = all(key in OUTWARD for key in routes or ())
    routed = Routes(routes or {}, engine.actions)
    steering = Steering(engine, without, idle_seconds, settles=settles, has_model=routed.answer is not None)
    relay = Relay(steering, routed, name, messages_key, interrupt)
    relay.attach(builder)
    # The edges depend on the finished graph, and only a compiled graph can order its turns.
    internals.around_compile(builder, lambda: relay.wire(builder))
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
        turn = current_turn(NodeRun())
        if turn and turn.lacks_decisions:
            self.engine.runner.run(self._steering.restore(turn))
        return turn.decision if turn else None

    def prompt(self, messages: Sequence[Any], model: object = None) -> list[BaseMessage]:
        """What to give the model: the soul and the decision's guidance, then the messages within their budget.

        Pass a `model` that thinks, so that routines' look-ups come in a form that its provider takes.
        """
        if self.engine.config.shadow:
            return as_messages(messages)
        shown = as_quoted(as_messages(messages)) if signs_its_calls(model) else as_messages(messages)
        return build_prompt(self.engine, self.decision(), shown)

    def result(self, passages: Sequence[str | Memory] = (), *, success: bool | None = None) -> dict[str, Any]:
        """For an inward node to return, when it has done the work in the plugin's place.

        A search that found no passages has failed, unless `success` says otherwise. A hand-off's node
        returns `result(success=False)` if it has reached nobody.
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
        """The model, with its reply checked before your node has it. Bind tools first."""
        return CheckedModel(self.engine, self._guard, model) if self._guard.is_on else model

    def tools(self, tools: Sequence[T]) -> list[T]:
        """Those to offer the model now: all, unless `tools_in_play` is on."""
        return offered(self.engine, tools, open_decision(current_turn(NodeRun())))

    def tool_node(
        self, tools: Sequence[BaseTool | Callable[..., Any]], *, approve: Collection[str] = (), **options: Any
    ) -> ToolNode:
        """A `ToolNode` that interrupts before the tools in `approve`. The gate is in this and any other."""
        return GuardedToolNode(self._steering, tools, approve, **{"messages_key": self._key, **options})

    def pauses(self, turn: TurnProgress) -> list[str]:
        """The node that waits for an answer, if a turn has ended in a question and the graph is to pause."""
        return [self._waiter] if self._waiter and turn.decision and turn.decision.state.question else []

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
            builder.add_node(
                self._closer, OperationNode(self.engine, self._close), input_schema=schema, defer=True
            )
            ends[self._closer] = "last"
        if self._waiter:
            node = OperationNode(self.engine, self._wait)
            builder.add_node(self._waiter, node, input_schema=schema).add_edge(self._waiter, self._name)
            ends[END] = "reply"
        builder.add_node(
            self._name, OperationNode(self.engine, self._relay), input_schema=schema, destinations=ends
        )

    def wire(self, builder: internals.Builder) -> Callable[[internals.Graph], internals.Graph]:
        """Add the edges of a finished builder, and return what makes its compiled graph ready."""
        last_nodes = self._routes.wire(builder, self._name)

        def host(name: str, node: Any) -> dict[str, Any]:
            if isinstance(node.bound, OperationNode):
                return {}
            # A cache, a timeout, an error's handler or a subgraph's command may cut the node's own ending out.
            is_plain = not (node.cache_policy or node.timeout or node.error_handler_node or node.subgraphs)
            closes = self._closes and name in last_nodes and is_plain
            (self._self_closing.add if closes else self._self_closing.discard)(name)
            fields = hosted(node, self._steering, self._key, self._close_with if closes else None)
            if name == self._routes.handoff and self.engine.config.hold_after_handoff:
                fields["bound"] = HandoverNode(fields["bound"], self.engine)
            return fields

        def ready(graph: internals.Graph) -> internals.Graph:
            gated = protected(graph, self._steering, self._key)
            return self.finished(internals.with_nodes(gated, host))

        return ready

    def finished(self, graph: internals.G) -> internals.G:
        """A compiled graph that takes its turns in order. An edit of its state leaves the relay's choice as it was."""
        self._graph = graph
        internals.after_update(graph, self._name, lambda config: internals.due(config, graph))
        return in_order(graph, self.engine)

    async def _relay(self, state: dict[str, Any], run: NodeRun) -> Command[str]:
        messages = as_messages(state.get(self._key))
        turn = await self._steering.begin(messages, run)
        if turn.is_done:  # a resent message, which has its reply
            return Command(update=turn.update())
        if turn.record["phase"] == "performing" and turn.decision:
            stated = state.get("conation_result")
            await self._steering.perform(turn, run, Result.model_validate(stated) if stated else None)
        target = await self._route(turn, run)
        added = removals(turn.superseded)
        if target is None:
            added.append(reply := await self._steering.stock_reply(turn, run))
            await self._steering.finish(turn, [*messages[: len(messages) - len(turn.superseded)], reply], run)
            goto = self.pauses(turn)
        else:
            goto = [target, self._closer] if self._closes and target not in self._self_closing else [target]
        update = turn.update() | ({self._key: added} if added else {})
        if state.get("conation_result"):
            update["conation_result"] = None
        return Command(update=update, goto=goto)

    async def _route(self, turn: TurnProgress, run: NodeRun) -> str | None:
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

    async def _wait(self, state: dict[str, Any], run: NodeRun) -> dict[str, Any]:
        record = state["conation"]
        question = ConversationState.model_validate(record["state"]).question
        choices = question.choices if question else []
        answer = pause({"question": text_of(as_messages(state[self._key][-1:])[0]), "options": choices})
        if isinstance(answer, Mapping) and "option" in answer:
            message = {"content": answer["option"] or "None of these", "option": answer["option"]}
        else:
            message = {"content": str(answer)} | ({"option": answer} if answer in choices else {})
        id = derived_id("reply", record["decisions"])
        # A dict, unlike a message, is not echoed to the token stream.
        added = [{"role": "user", "id": id, **message}]
        return {self._key: added, "conation": {**record, "phase": "asked"}}

    async def _close_with(self, output: Any, turn: TurnProgress | None, run: NodeRun) -> Any:
        """Closing inside the last node spares a step and a checkpoint."""
        said = output.get(self._key) if isinstance(output, dict) else None
        reply = said[0] if isinstance(said, list) and len(said) == 1 else said
        if not isinstance(reply, AIMessage):
            outputs = output if isinstance(output, list | tuple) else [output]
            return [*outputs, Command(goto=self._closer)]
        if turn is None or turn.is_done:
            return output
        await self._steering.finish(turn, [*as_messages(run.read(self._key)), reply], run)
        return {**output, "conation": turn.record}

    async def _close(self, state: dict[str, Any], run: NodeRun) -> dict[str, Any] | Command[str]:
        turn = await self._steering.load(run)
        if turn is None or turn.is_done:
            return {}
        if set(internals.due(run.config, self._graph)) - {self._closer}:
            return Command(goto=self._closer)  # a deferred node waits for no `Send`, nor for another like it
        messages = as_messages(state.get(self._key))
        added = await self._guard.mend(messages, turn, run)
        _, after = latest_turn(messages)
        if reply := await concluded(self.engine, turn, after, run):
            messages.append(reply := await self._guard.checked(reply, turn, run))
            added.append(reply)
        stated, decision = state.get("conation_result"), turn.decision
        is_stopped = turn.record["phase"] == "stopped"
        if is_stopped and decision and decision.handover and (node := self._routes.handoff):
            turn.record["phase"] = "replying"
            goto = [node] if node in self._self_closing else [node, self._closer]
            return Command(update=turn.update() | ({self._key: added} if added else {}), goto=goto)
        has_failed = bool(
            stated and not stated["success"] and decision and decision.policy.action == "handoff"
        )
        if has_failed:
            give_back(self.engine, decision)
        if last_reply(after) is None and not self.engine.config.shadow:
            added = [await self._steering.stock_reply(turn, run)]
            if has_failed and decision and decision.policy.about != "emergency":
                added[0].content = self.engine.config.replies.unreachable
            messages += added
        await self._steering.finish(turn, messages, run)
        update = turn.update() | ({self._key: added} if added else {})
        update |= {"conation_result": None} if stated else {}
        return Command(update=update, goto=self.pauses(turn)) if is_stopped else update


class CheckedModel(Runnable[Any, Any]):
    """A model whose tokens are held back until the guardrails have seen its reply."""

    def __init__(self, engine: Engine, guard: ReplyGuard, model: Runnable[Any, Any]) -> None:
        self._runner, self._guard, self._model = engine.runner, guard, model

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return self._runner.run(self._call(input, config, kwargs, NodeRun()))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        run = NodeRun(asynchronous=True)
        return await run.on_worker(self._runner, self._call(input, config, kwargs, run))

    async def _call(
        self, prompt: Any, config: RunnableConfig | None, options: dict[str, Any], run: NodeRun
    ) -> Any:
        with self._guard.holding_back(ensure_config(config)) as hidden:
            reply = await resolve(run.invoker(self._model)(prompt, hidden, **options))
        # Structured output has no place for a refusal. What the node says with it is checked.
        return (
            await self._guard.checked(reply, current_turn(run), run)
            if isinstance(reply, AIMessage)
            else reply
        )
