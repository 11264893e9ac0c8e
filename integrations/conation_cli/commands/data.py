"""`conation export`, `forget` and `prune`."""

import json
from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer

from conation_cli.commands._options import AgentFile, Tenant

app = typer.Typer()

User = Annotated[str, typer.Option(help="The user's id.")]


@app.command()
def export(agent: AgentFile, user: User, tenant: Tenant = "default") -> None:
    """Print everything that is held about a user, as JSON."""
    from conation import Engine

    with Engine.from_file(agent) as engine:
        typer.echo(json.dumps(engine.export(user=user, tenant=tenant), indent=2, default=str))


@app.command()
def forget(agent: AgentFile, user: User, tenant: Tenant = "default") -> None:
    """Delete everything that is held about a user."""
    from conation import Engine

    with Engine.from_file(agent) as engine:
        engine.forget(user=user, tenant=tenant)
    typer.echo(f"Nothing is held about {user!r} in tenant {tenant!r} any more.")


@app.command()
def prune(
    agent: AgentFile,
    days: Annotated[int, typer.Option(min=0, max=36_500, help="Keep the decisions of this many days.")],
    tenant: Tenant = "default",
) -> None:
    """Delete old decisions. Memories and what was learned are kept."""
    from conation import Engine

    with Engine.from_file(agent) as engine:
        count = engine.prune(before=datetime.now(UTC) - timedelta(days=days), tenant=tenant)
    typer.echo(f"Deleted {count:,} decisions.")
