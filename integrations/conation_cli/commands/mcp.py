"""`conation mcp`: an agent's calls as tools for any MCP client."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from conation_cli.commands._models import Judge, JudgeUrl, load_judge
from conation_cli.commands._options import DatabaseUrl, agent_config

app = typer.Typer()


@app.command()
def mcp(
    agent: Annotated[Path, typer.Argument(help="The agent's config.")],
    user: Annotated[str, typer.Option(help="Whom every tool acts for.")],
    tenant: Annotated[str, typer.Option(help="The user's tenant.")] = "default",
    session: Annotated[str | None, typer.Option(help="A session to continue.")] = None,
    tool: Annotated[list[str] | None, typer.Option(help="Offer only this tool. Repeat it for more.")] = None,
    database: DatabaseUrl = None,
    judge: Judge = None,
    judge_url: JudgeUrl = None,
) -> None:
    """Serve an agent's tools by MCP, on standard input and output."""
    from conation import Engine
    from conation_langgraph.mcp import mcp_server

    with Engine(agent_config(agent, database), judge=load_judge(judge, judge_url)) as engine:
        mcp_server(engine, user=user, tenant=tenant, session=session, only=tool or None).run("stdio")
