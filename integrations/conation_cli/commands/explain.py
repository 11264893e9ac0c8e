"""`conation explain`."""

from pathlib import Path
from typing import Annotated

import typer

from conation_cli.commands._options import AgentFile, AsJson, DatabaseUrl, Tenant

app = typer.Typer()


@app.command()
def explain(
    agent: AgentFile = Path("agent.yaml"),
    decision: Annotated[str | None, typer.Argument(help="A decision's id. Without it, the latest.")] = None,
    session: Annotated[str | None, typer.Option(help="Show the latest decision of this session.")] = None,
    tenant: Tenant = "default",
    database: DatabaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Show why a stored decision was made."""
    from conation import Config
    from conation_cli.display import print_decision
    from conation_cli.log import read_log

    if decision is None and not agent.suffix and not agent.exists():  # only an id was given
        agent, decision = Path("agent.yaml"), str(agent)
    log = read_log(Config.from_file(agent), tenant, last=20, database=database, session=session, id=decision)
    latest = next((entry for entry in reversed(log) if not entry.decision.idle), log[-1]).decision
    if as_json:
        typer.echo(latest.model_dump_json(indent=2))
    else:
        print_decision(latest)
