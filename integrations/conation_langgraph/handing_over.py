"""Around the host's own hand-over, which may fail."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.errors import GraphBubbleUp

from conation import Decision, Engine
from conation_langgraph.progress import current_turn, open_decision
from conation_langgraph.runs import NodeRun


def give_back(engine: Engine, decision: Decision | None) -> None:
    """After a hand-over that reached nobody, the conversation stays with the agent."""
    if decision and decision.handover and decision.state.dialogue.held:
        engine.release(session=decision.session, user=decision.user, tenant=decision.tenant)


class HandoverNode(Runnable[Any, Any]):
    """The node that `handoff` is routed to. The conversation is held only if it succeeds."""

    def __init__(self, node: Runnable[Any, Any], engine: Engine) -> None:
        self._node, self._engine, self.name = node, engine, node.get_name()

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        with self._watching(NodeRun()):
            return self._node.invoke(input, config, **kwargs)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        with self._watching(NodeRun(asynchronous=True)):
            return await self._node.ainvoke(input, config, **kwargs)

    @contextmanager
    def _watching(self, run: NodeRun) -> Iterator[None]:
        decision, info = open_decision(current_turn(run)), run.runtime.execution_info
        try:
            yield
        except GraphBubbleUp:
            raise
        except Exception:
            give_back(self._engine, decision)
            raise
        if decision and decision.handover and decision.state.dialogue.held and info and info.node_attempt > 1:
            self._engine.hold(session=decision.session, user=decision.user, tenant=decision.tenant)
