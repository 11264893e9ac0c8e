"""`conation export`, `forget` and `prune`."""

import json
from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer

from conation_cli.commands._options import AgentFile, DatabaseUrl, Tenant, agent_config

app = typer.Typer()

User = Annotated[str, typer.Option(help="The user's id.")]


@app.command()
def export(agent: AgentFile, user: User, tenant: Tenant = "default", database: DatabaseUrl = None) -> None:
    """Print everything that is held about a user, as JSON."""
    from conation import Engine

    with Engine(agent_config(agent, database, existing=True)) as engine:
        typer.echo(json.dumps(engine.export(user=user, tenant=tenant), indent=2, default=str))


@app.command()
def forget(agent: AgentFile, user: User, tenant: Tenant = "default", database: DatabaseUrl = None) -> None:
    """Delete everything that is held about a user."""
    from conation import ConationError, Engine

    with Engine(agent_config(agent, database, existing=True)) as engine:
        held = sum(
            len(part) for part in engine.export(user=user, tenant=tenant).values() if isinstance(part, list)
        )
        engine.forget(user=user, tenant=tenant)
        opened = engine.store.database
        about = f"about {user!r} in tenant {tenant!r} of {opened.url}"
        if not opened.is_scrubbed:
            raise ConationError(
                f"The rows {about} are deleted, but the erasure is not finished: another program is reading the "
                "file, which keeps their text on disk. Close that program and run this again."
            )
    typer.echo(
        f"Deleted {held:,} rows. Nothing is held {about} any more." if held else f"Nothing was held {about}."
    )
    if held and not opened.is_sqlite:
        typer.echo(
            "PostgreSQL keeps deleted rows on disk until a vacuum, and in its write-ahead log and backups."
        )


@app.command()
def prune(
    agent: AgentFile,
    days: Annotated[int, typer.Option(min=0, max=36_500, help="Keep the decisions of this many days.")],
    tenant: Tenant = "default",
    database: DatabaseUrl = None,
) -> None:
    """Delete old decisions. Memories and what was learned are kept."""
    from conation import Engine

    with Engine(agent_config(agent, database, existing=True)) as engine:
        count = engine.prune(before=datetime.now(UTC) - timedelta(days=days), tenant=tenant)
    typer.echo(f"Deleted {count:,} decisions.")
