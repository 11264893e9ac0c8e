"""Conation's calls as an MCP server."""

from __future__ import annotations

import inspect
import uuid
from collections.abc import Collection
from typing import TYPE_CHECKING

from conation import Engine
from conation.calls.arguments import check_names
from conation.errors import import_extra
from conation_langgraph.runs import Caller
from conation_langgraph.toolkit import make_tools

if not TYPE_CHECKING:
    import_extra("mcp", "mcp")

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations


def mcp_server(
    engine: Engine,
    *,
    user: str,
    tenant: str = "default",
    session: str | None = None,
    only: Collection[str] | None = None,
) -> MCPServer:
    """A server whose tools all act for one user. Without a `session`, it starts a new one."""
    caller = Caller(tenant, user, f"mcp:{uuid.uuid4().hex}" if session is None else session)
    check_names(user=user, tenant=tenant, session=caller.session)
    server = MCPServer("conation", title=engine.config.soul.name, log_level="WARNING")
    for tool in make_tools(engine, lambda: caller, only, ToolError):
        hints = ToolAnnotations(read_only_hint=tool.__name__ == "recall", open_world_hint=False)
        server.add_tool(tool, description=inspect.getdoc(tool), annotations=hints)
    return server
