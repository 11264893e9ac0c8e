"""Conation as `create_agent` middleware."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import TYPE_CHECKING, Annotated, Any, NotRequired, cast

from langchain_core.messages import AIMessage, SystemMessage
from langgraph.channels import UntrackedValue
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import Runtime
from langgraph.types import Command

from conation import Decision, Engine
from conation.errors import import_extra
from conation_langgraph.guarding import marked
from conation_langgraph.ordering import Gate
from conation_langgraph.prompts import build_prompt
from conation_langgraph.runs import Run
from conation_langgraph.steering import IDLE_SECONDS, Progress, Steering, describe
from conation_langgraph.transcript import last_reply, latest_turn

if not TYPE_CHECKING:
    import_extra("langchain", "agents")

from langchain.agents.middleware.types import (
    AgentMiddleware,
    AgentState,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
    OmitFromInput,
    PrivateStateAttr,
)

Request = ModelRequest[Any]
Response = ModelResponse[Any]


class ConationState(AgentState[Any]):
    conation: NotRequired[Annotated[dict[str, Any], PrivateStateAttr]]
    conation_decisions: NotRequired[Annotated[list[Decision], UntrackedValue, OmitFromInput]]


class ConationMiddleware(AgentMiddleware[ConationState, Any, Any]):
    """Decides once a turn. A question or a handoff skips the model; an answer guides it.

    It reads the message at the first model call, after `PIIMiddleware` has redacted it, and reports the reply
    once the other middleware has had its say. `approvals` names the tools that a person approves, so that
    procedures keep those steps. The rest is as in `add_relay`.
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
        self._engine, self._guard, self._gate = engine, self._steering.guard, Gate(engine, wait_seconds=0)

    def wrap_model_call(
        self, request: Request, handler: Callable[[Request], Response]
    ) -> ExtendedModelResponse[Any]:
        run = Run(asynchronous=False)
        with self._gate.hold(self._lock_name(run)):
            return self._engine.runner.run(self._steer(request, run.blocking(handler), run))

    async def awrap_model_call(
        self, request: Request, handler: Callable[[Request], Awaitable[Response]]
    ) -> ExtendedModelResponse[Any]:
        run = Run(asynchronous=True)
        async with self._gate.ahold(self._lock_name(run)):
            return await self._steer(request, handler, run)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        return self._guard.wrap_tool_call(request, handler)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]
    ) -> Any:
        return await self._guard.awrap_tool_call(request, handler)

    def after_agent(self, state: ConationState, runtime: Runtime[Any]) -> dict[str, Any] | None:
        return self._engine.runner.run(self._report(state, Run(asynchronous=False)))

    async def aafter_agent(self, state: ConationState, runtime: Runtime[Any]) -> dict[str, Any] | None:
        return await self._report(state, Run(asynchronous=True))

    def _lock_name(self, run: Run) -> str | None:
        """Middleware cannot make a run wait for its checkpoint, but it can refuse one that overlaps another."""
        refuses = run.checkpointed and not self._engine.config.shadow
        return f"{run.thread}\0\0model" if refuses else None

    async def _steer(
        self, request: Request, handler: Callable[[Request], Awaitable[Response]], run: Run
    ) -> ExtendedModelResponse[Any]:
        turn = await self._steering.begin(request.state["messages"], run, shown=request.messages)
        if self._engine.config.shadow:
            response = await handler(request)
        elif turn.record["phase"] == "done" and (
            given := last_reply(latest_turn(request.state["messages"])[1])
        ):
            response = ModelResponse([given], request.state.get("structured_response"))
        else:
            while turn.decision and turn.decision.policy.inward:
                await self._steering.perform(turn, run)
            response = await self._reviewed(await self._respond(turn, request, handler, run), turn, run)
        if turn.record["phase"] != "done":
            turn.record["phase"] = "replying"
        update = turn.update() | ({"messages": turn.removals()} if turn.superseded else {})
        return ExtendedModelResponse(response, Command(update=update))

    async def _respond(
        self, turn: Progress, request: Request, handler: Callable[[Request], Awaitable[Response]], run: Run
    ) -> Response:
        if turn.decision is None or turn.decision.policy.action != "answer":
            return ModelResponse([self._steering.stock_message(turn)])
        own = [request.system_message] if request.system_message else []
        superseded = {message.id for message in turn.superseded}
        current = [message for message in request.messages if message.id not in superseded]
        system, *messages = build_prompt(self._engine, turn.decision, [*own, *current])
        guided = request.override(system_message=cast(SystemMessage, system), messages=cast(Any, messages))
        with self._guard.holding_back(run):
            return await handler(guided)

    async def _reviewed(self, response: Response, turn: Progress, run: Run) -> Response:
        result = list(response.result)
        for index, message in enumerate(result):
            if isinstance(message, AIMessage):
                reviewed = await self._steering.review(turn, message, run)
                result[index] = marked(reviewed, **describe(turn.decision)) if turn.decision else reviewed
                if reviewed is not message:
                    return ModelResponse([result[index]])
        return ModelResponse(result, response.structured_response)

    async def _report(self, state: ConationState, run: Run) -> dict[str, Any] | None:
        turn, (message, _) = await self._steering.load(run), latest_turn(state["messages"])
        if turn is None or turn.record["phase"] == "done":
            return None
        if message is not None and message.id != turn.record["message"]:
            return None  # other middleware ended this turn before the model
        await self._steering.finish(turn, state["messages"], run)
        return turn.update()
