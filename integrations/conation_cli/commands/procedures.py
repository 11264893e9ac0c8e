"""`conation procedures`: read what an agent has crystallized, or retire a procedure."""

import json
from pathlib import Path
from typing import Annotated

import typer

from conation_cli.commands._options import AgentFile, AsJson, DatabaseUrl, Tenant, agent_config

app = typer.Typer()


@app.command()
def procedures(
    config: AgentFile = Path("agent.yaml"),
    retire: Annotated[str | None, typer.Option(help="Stop using the procedure with this name.")] = None,
    tenant: Tenant = "default",
    as_json: AsJson = False,
    database: DatabaseUrl = None,
) -> None:
    """Show the stored procedures, with what they look up and their success counts."""
    from conation import Engine
    from conation_plugins.procedures import ProceduresPlugin

    with Engine(agent_config(config, database, existing=True)) as engine:
        plugin = engine.plugin(ProceduresPlugin)
        if retire is not None:
            plugin.retire(retire, tenant=tenant)
        stored = plugin.procedures(tenant=tenant)
    if as_json:
        typer.echo(json.dumps([procedure.model_dump(mode="json") for procedure in stored]))
    elif stored:
        typer.echo("\n\n".join(procedure.describe() for procedure in stored))
    else:
        typer.echo("No procedures yet. Mark look-ups with `reads`, and run the agent or `conation learn`.")
