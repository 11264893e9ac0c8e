"""Conation's calls as LangChain tools."""

from __future__ import annotations

import uuid
from collections.abc import Collection

from langchain_core.tools import BaseTool, StructuredTool, ToolException

from conation import Engine
from conation.calls.arguments import check_names
from conation.calls.pipeline import derived_id
from conation.errors import InputError
from conation_langgraph.progress import current_turn
from conation_langgraph.runs import NodeRun, Participant
from conation_langgraph.toolkit import make_tools


def conation_tools(
    engine: Engine, *, user: str | None = None, tenant: str | None = None, only: Collection[str] | None = None
) -> list[BaseTool]:
    """Tools to decide, give feedback, remember, recall and set tasks; or `only` those named.

    They act for `user` and `tenant`, or else for those of each run, as the relay does.
    """
    check_names(**{name: value for name, value in (("user", user), ("tenant", tenant)) if value is not None})
    threadless = uuid.uuid4().hex

    def caller() -> Participant:
        run = NodeRun()
        turn = (served := current_turn(run)) and served.record
        if not (user or turn or run.thread or run.user):
            raise InputError(
                "user: the host named none. It must pass `user` or `thread_id` in the run's config."
            )
        found = Participant(turn["tenant"], turn["user"], turn["session"]) if turn else run.caller()
        # A session of their own, so that the tools leave alone a question that the relay has open.
        session = f"tools:{derived_id(user or found.user, run.thread or threadless)}"
        return Participant(tenant or found.tenant, user or found.user, session)

    return [
        StructuredTool.from_function(tool, handle_tool_error=True)
        for tool in make_tools(engine, caller, only, ToolException)
    ]
