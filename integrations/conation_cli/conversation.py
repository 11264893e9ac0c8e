"""One conversation through the ready-made graph, shown in the terminal."""

from __future__ import annotations

from collections.abc import Callable

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver

from conation import Decision, Engine
from conation_cli.display import plain, say
from conation_langgraph import chat_graph


class Conversation:
    def __init__(
        self,
        engine: Engine,
        model: BaseChatModel | None,
        *,
        session: str,
        user: str,
        tenant: str = "default",
        show: Callable[[Decision], None] | None = None,
    ) -> None:
        self._engine, self._show = engine, show
        self._graph = chat_graph(engine, model, checkpointer=InMemorySaver())
        self._config: RunnableConfig = {
            "configurable": {"thread_id": session, "user": user, "tenant": tenant}
        }
        self.decisions: list[Decision] = []
        """Those of the latest turn."""

    def send(self, text: str) -> None:
        """Take a turn, and print its reply."""
        result = self._graph.invoke({"messages": [{"role": "user", "content": text}]}, self._config)  # type: ignore[call-overload]
        self.decisions = result.get("conation_decisions", [])
        if self._show is not None:
            for decision in self.decisions:
                self._show(decision)
        say(plain(f"{self._engine.config.soul.name}: ", "bold green"), plain(result["messages"][-1].text))

    def rate(self, success: bool, goal: str | None = None) -> None:
        """Give feedback on the latest reply."""
        self._engine.feedback(self.decisions[-1], success=success, goal=goal)
