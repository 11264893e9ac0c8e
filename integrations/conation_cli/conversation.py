"""One conversation through the ready-made graph, shown in the terminal."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver

from conation import Decision, Engine
from conation_cli.display import plain, print_reason, say, shorten
from conation_langgraph import chat_graph
from conation_langgraph.looking_ahead import is_early


class Conversation:
    def __init__(
        self,
        engine: Engine,
        model: BaseChatModel | None,
        tools: Sequence[Callable[..., Any]] = (),
        *,
        session: str,
        user: str,
        tenant: str = "default",
    ) -> None:
        self._engine = engine
        self._replies: list[BaseMessage] = []
        self._graph = chat_graph(engine, model, tools, checkpointer=InMemorySaver())
        self._config: RunnableConfig = {
            "configurable": {"thread_id": session, "user": user, "tenant": tenant}
        }
        self.decisions: list[Decision] = []
        """Those of the latest turn."""

    def send(self, text: str) -> None:
        """Take a turn."""
        result = self._graph.invoke({"messages": [{"role": "user", "content": text}]}, self._config)  # type: ignore[call-overload]
        self.decisions, messages = result.get("conation_decisions", []), result["messages"]
        self._replies = messages[
            max(n for n, message in enumerate(messages) if message.type == "human") + 1 :
        ]

    def print_turn(self, *, why: bool) -> None:
        """The latest reply and, with `why`, the decisions and tool calls that led to it."""
        if why:
            for decision in self.decisions:
                print_reason(decision)
            for result in (message for message in self._replies if message.type == "tool"):
                by = "Routine" if is_early(result) else "Tool"
                say(plain(f"  {by} {result.name}", "magenta"), plain(f"  {shorten(result.text)}", "dim"))
        say(plain(f"{self._engine.config.soul.name}: ", "bold green"), plain(self._replies[-1].text))

    def rate(self, success: bool, goal: str | None = None) -> None:
        """Give feedback on the latest reply."""
        self._engine.feedback(self.decisions[-1], success=success, goal=goal)
