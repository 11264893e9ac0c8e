"""Conation's calls as an MCP server."""

from __future__ import annotations

import inspect
import uuid
from collections.abc import Collection
from importlib.metadata import version
from typing import TYPE_CHECKING

from conation import Engine
from conation.calls.arguments import check_names
from conation.errors import import_extra
from conation_langgraph.runs import Participant
from conation_langgraph.toolkit import make_tools

if not TYPE_CHECKING:
    import_extra("mcp", "mcp")

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

REPLACING = ("remember", "feedback")
"""Tools that may overwrite what an earlier call stored."""
REPEATABLE = ("recall", "feedback")


def mcp_server(
    engine: Engine,
    *,
    user: str,
    tenant: str = "default",
    session: str | None = None,
    only: Collection[str] | None = None,
) -> MCPServer:
    """A server whose tools all act for one user. Without a `session`, it starts a new one."""
    caller = Participant(tenant, user, f"mcp:{uuid.uuid4().hex}" if session is None else session)
    check_names(user=user, tenant=tenant, session=caller.session)
    server = MCPServer(
        "conation", title=engine.config.soul.name, version=version("conation"), log_level="WARNING"
    )
    for tool in make_tools(engine, lambda: caller, only, ToolError):
        name = tool.__name__
        hints = ToolAnnotations(
            read_only_hint=name == "recall",
            destructive_hint=name in REPLACING,
            idempotent_hint=name in REPEATABLE,
            open_world_hint=False,
        )
        title = name.replace("_", " ").capitalize()
        server.add_tool(tool, title=title, description=inspect.getdoc(tool), annotations=hints)
    return server
