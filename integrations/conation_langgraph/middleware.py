"""Conation as `create_agent` middleware."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext
from difflib import get_close_matches
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any, NotRequired, cast

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage
from langgraph.channels import UntrackedValue
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import Runtime
from langgraph.types import Command

from conation import Decision, Engine
from conation.calls.runner import resolve
from conation.errors import InputError, OwnershipError, import_extra
from conation_langgraph import internals
from conation_langgraph.gating import concluded, interposed, offered
from conation_langgraph.looking_ahead import as_quoted, early_calls, signs_its_calls, unattended
from conation_langgraph.ordering import TurnOrder
from conation_langgraph.outlets import Outlets
from conation_langgraph.owners import check_owner, not_yours, sent_since
from conation_langgraph.progress import TurnProgress, describe, marked, removals
from conation_langgraph.prompts import build_prompt, cache_mark_of
from conation_langgraph.runs import NodeRun
from conation_langgraph.steering import IDLE_SECONDS, Steering
from conation_langgraph.tool_calls import ToolGuard, read_only_hints
from conation_langgraph.transcript import last_reply, latest_turn

if not TYPE_CHECKING:
    import_extra("langchain", "agents")

from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.agents.middleware.types import (
    AgentMiddleware,
    AgentState,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
    OmitFromInput,
    PrivateStateAttr,
    hook_config,
)

Request = ModelRequest[Any]
Response = ModelResponse[Any]
Handler = Callable[[Request], Response | Awaitable[Response]]


class ConationState(AgentState[Any]):
    conation: NotRequired[Annotated[dict[str, Any], PrivateStateAttr]]
    conation_decisions: NotRequired[Annotated[list[Decision], UntrackedValue, OmitFromInput]]
    conation_admitted: NotRequired[Annotated[str, PrivateStateAttr]]
    """The id of the last message that the thread's owner sent."""
    conation_trespass: NotRequired[Annotated[bool, UntrackedValue, PrivateStateAttr]]


class ConationMiddleware(AgentMiddleware[ConationState, Any, Any]):
    """Decides once a turn. A question or a handoff skips the model; an answer guides it.

    It reads the message at the first model call, after `PIIMiddleware` has redacted it, and reports the reply
    once the other middleware has had its say. The agent interrupts before each tool named in `approvals`, unless
    a `HumanInTheLoopMiddleware` does that for it. The rest is as in `add_relay`.
    """

    state_schema = ConationState

    def __init__(
        self,
        engine: Engine,
        *,
        approvals: Collection[str] = (),
        without: Sequence[str] = (),
        idle_seconds: float | None = IDLE_SECONDS,
    ) -> None:
        super().__init__()
        self._steering = Steering(engine, without, idle_seconds, approvals)
        self._engine, self._guard, self._order = engine, self._steering.guard, TurnOrder(engine, 0)
        self._tools = ToolGuard(self._steering, approvals, _has_a_reviewer)

    @hook_config(can_jump_to=["end"])
    def before_agent(self, state: ConationState, runtime: Runtime[Any]) -> dict[str, Any] | None:
        return self._admit(state, NodeRun())

    async def abefore_agent(self, state: ConationState, runtime: Runtime[Any]) -> dict[str, Any] | None:
        if "conation" in state:  # then the database is not asked
            return self._admit(state, NodeRun())
        return await asyncio.to_thread(self._admit, state, NodeRun())

    def wrap_model_call(self, request: Request, handler: Handler) -> ExtendedModelResponse[Any]:
        return self._engine.runner.run(self._steer(request, handler, NodeRun()))

    async def awrap_model_call(self, request: Request, handler: Handler) -> ExtendedModelResponse[Any]:
        run = NodeRun()
        return await run.on_worker(self._engine.runner, self._steer(request, handler, run))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        return self._tools.wrap(request, handler)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]
    ) -> Any:
        return await self._tools.awrap(request, handler)

    def after_agent(self, state: ConationState, runtime: Runtime[Any]) -> dict[str, Any] | None:
        return self._engine.runner.run(self._report(state, NodeRun()))

    async def aafter_agent(self, state: ConationState, runtime: Runtime[Any]) -> dict[str, Any] | None:
        run = NodeRun()
        return await run.on_worker(self._engine.runner, self._report(state, run))

    def _admit(self, state: ConationState, run: NodeRun) -> dict[str, Any] | None:
        """Take another user's messages off the thread. A node that raises writes nothing, so the last one does."""
        record, messages = run.read("conation"), state["messages"]
        if not (run.checkpointed and messages):
            return None
        try:
            check_owner(self._engine, record, run)
        except OwnershipError:
            foreign = sent_since(messages, state.get("conation_admitted") or (record and record["message"]))
            return {"messages": removals(foreign), "conation_trespass": True, "jump_to": "end"}
        return {"conation_admitted": messages[-1].id}

    async def _steer(self, request: Request, handler: Handler, run: NodeRun) -> ExtendedModelResponse[Any]:
        messages, shadow = request.state["messages"], self._engine.config.shadow
        self._meet(read_only_hints(request.tools))
        # Middleware cannot make a run wait for its checkpoint, but it can refuse one that overlaps another.
        with self._order.held(f"{run.thread}\0\0model") if run.checkpointed and not shadow else nullcontext():
            turn = await self._steering.begin(messages, run, shown=request.messages)
            if shadow:
                response = await resolve(handler(request))
            elif turn.is_done and (given := last_reply(latest_turn(messages)[1])):
                again = given if isinstance(given, AIMessage) else AIMessage(given.text)
                response = ModelResponse([again], request.state.get("structured_response"))
            else:
                response = await self._respond(turn, request, handler, run)
        if not turn.is_done:
            turn.record["phase"] = "replying"
        update = turn.update() | ({"messages": removals(turn.superseded)} if turn.superseded else {})
        return ExtendedModelResponse(response, Command(update=update))

    async def _respond(
        self, turn: TurnProgress, request: Request, handler: Handler, run: NodeRun
    ) -> Response:
        if reply := await interposed(self._engine, turn, request.state["messages"], run):
            return ModelResponse([await self._guard.checked(reply, turn, run)])
        decision = turn.decision
        if decision is None or not (
            decision.policy.action == "answer" or decision.policy.about == "emergency"
        ):
            return ModelResponse([await self._steering.stock_reply(turn, run)])
        own = [request.system_message] if request.system_message else []
        superseded = {message.id for message in turn.superseded}
        current = [message for message in request.messages if message.id not in superseded]
        tools = unattended(self._engine, request.tools, chain(self._tools.approve, _reviewed(run)))
        if early := await early_calls(self._engine, turn, current, tools, run):
            return ModelResponse([early])
        if signs_its_calls(request.model, request.model_settings):
            current = as_quoted(current)
        mark = cache_mark_of(request.model, request.model_settings)
        system, *messages = build_prompt(self._engine, decision, [*own, *current], mark)
        guided = request.override(
            system_message=cast(SystemMessage, system),
            messages=cast(Any, messages),
            tools=offered(self._engine, request.tools, decision),
        )
        response = await Outlets(self._guard, turn, run).around_request(handler, guided)
        response = await self._checked(response, turn, run)
        result = [marked(m, **describe(decision)) if isinstance(m, AIMessage) else m for m in response.result]
        for message in result:
            if isinstance(message, AIMessage):
                self._guard.release(message, run.config)
        return ModelResponse(result, response.structured_response)

    async def _checked(self, response: Response, turn: TurnProgress, run: NodeRun) -> Response:
        for message in response.result:
            if isinstance(message, AIMessage):
                checked = await self._guard.checked(message, turn, run)
                if checked is not message:
                    return ModelResponse([checked])
        if await self._guard.forbids_data(response.structured_response, turn, run):
            return ModelResponse([self._guard.refusal(response.result[0])])
        return response

    async def _report(self, state: ConationState, run: NodeRun) -> dict[str, Any] | None:
        if state.get("conation_trespass"):
            raise not_yours(run.thread)
        turn, (message, _) = await self._steering.load(run), latest_turn(state["messages"])
        if turn is None or turn.is_done:
            return None
        if message is not None and message.id != turn.record["message"]:
            return None  # other middleware ended this turn before the model
        messages = list[BaseMessage](state["messages"])
        added = await self._guard.mend(messages, turn, run)  # other middleware may have written
        # A held call to a tool with `return_direct` ends the loop before its question.
        if reply := await concluded(self._engine, turn, latest_turn(messages)[1], run):
            added.append(reply := await self._guard.checked(reply, turn, run))
            messages.append(reply)
        await self._steering.finish(turn, messages, run)
        return turn.update() | ({"messages": added} if added else {})

    def _meet(self, hints: Mapping[str, bool | None]) -> None:
        """An agent's tools may change, so only a name that resembles a tool's is known to be a mistake."""
        self._engine.tools.meet(hints)
        for name in set(self._tools.approve).difference(hints):
            if near := get_close_matches(name, set(hints).difference(self._tools.approve), 1, cutoff=0.85):
                raise InputError(f"approvals: there is no tool {name!r}. Did you mean {near[0]!r}?")


def _reviewed(run: NodeRun) -> Iterator[str]:
    """The tools that the agent's `HumanInTheLoopMiddleware` may put before a person."""
    for other in internals.node_owners(run.config):
        yield from other.interrupt_on if isinstance(other, HumanInTheLoopMiddleware) else ()


def _has_a_reviewer(request: ToolCallRequest, run: NodeRun) -> bool:
    """Whether the agent's `HumanInTheLoopMiddleware` puts this call before a person."""
    for other in internals.node_owners(run.config):
        if isinstance(other, HumanInTheLoopMiddleware):
            rule = other.interrupt_on.get(request.tool_call["name"])
            if rule is not None and ((when := rule.get("when")) is None or when(request)):
                return True
    return False
