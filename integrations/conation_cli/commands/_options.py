"""Arguments that several commands take."""

import os
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from conation import Config

AgentFile = Annotated[Path, typer.Argument(metavar="AGENT", help="The agent's YAML file.")]
Tenant = Annotated[str, typer.Option(help="The tenant whose data is used.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Defer = Annotated[
    bool | None,
    typer.Option(
        "--defer/--no-defer", help="Whether turns may be left to a model, in place of the agent's `defer`."
    ),
]
DatabaseUrl = Annotated[
    str | None,
    typer.Option("--database", metavar="URL", help="Replaces the agent's, as CONATION_DATABASE does."),
]


def agent_config(agent: "Path | Config", database: str | None = None, *, existing: bool = False) -> "Config":
    """An agent's config, with the database that every command uses: the option's, the variable's, or its own.

    A command that only reads or deletes asks for an `existing` one, so that it never creates it.
    """
    from conation import Config
    from conation.errors import NotFoundError
    from conation.store.database import Database
    from conation.store.location import database_url

    config = agent if isinstance(agent, Config) else Config.from_file(agent)
    url = database or os.environ.get("CONATION_DATABASE")
    if existing:
        with closing(Database(url := url or database_url(config), config.folder)) as opened:
            if not opened.exists:
                raise NotFoundError(
                    f"database: {opened.url} does not exist, or holds nothing of Conation's. "
                    "Name the one that the agent uses, with --database or CONATION_DATABASE."
                )
    return config.model_copy(update={"database": url}) if url else config
