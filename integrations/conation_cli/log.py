"""Reading an agent's decision log without starting its plugins."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path

from conation import Config
from conation.decision import LoggedDecision
from conation.errors import NotFoundError
from conation.store.conversations import Conversations
from conation.store.database import Database
from conation.store.location import parse_url
from conation_cli.commands._options import agent_config


def read_log(
    config: Config,
    tenant: str,
    *,
    last: int,
    database: str | None = None,
    session: str | None = None,
    id: str | None = None,
) -> list[LoggedDecision]:
    """The `last` decisions that match, from the agent's database or another. There is at least one."""
    config = agent_config(
        config, database and parse_url(database, Path.cwd()).render_as_string(False), existing=True
    )
    with closing(Database(config.database, config.folder)) as opened:
        opened.migrate()
        found = list(Conversations(opened).history(tenant, session=session, id=id, last=last))
    if not found:
        wanted = f"decision {id!r}" if id else f"decisions in session {session!r}" if session else "decisions"
        raise NotFoundError(
            f"{opened.url} holds no {wanted} for tenant {tenant!r}. Check the database and --tenant."
        )
    return found
