"""The calls that find conversations."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date
from typing import TYPE_CHECKING, Any, Self

from conation.calls.arguments import check_names, parse
from conation.config import Config
from conation.errors import InputError, NotFoundError
from conation.finding import lists
from conation.finding.overview import Overview, read_overview
from conation.finding.transcripts import Transcript, read_transcript
from conation.gate.record import read_calls
from conation.store.conversations import Conversations
from conation.store.database import Database
from conation.store.location import database_url
from conation.store.summaries import Summaries

if TYPE_CHECKING:
    from conation.engine import Engine

MAX_ROWS = 1000


class Finder:
    """Reads one agent's stored conversations. Its calls block, and it is safe to share between threads."""

    def __init__(
        self, config: Config, database: Database, summaries: Summaries, patience: float = math.inf
    ) -> None:
        """Use `of` or `open`."""
        self._config, self._database, self._summaries = config, database, summaries
        self._conversations, self._patience = Conversations(database), patience

    @classmethod
    def of(cls, engine: Engine, *, patience: float = math.inf) -> Self:
        """Each call first indexes the newest decisions. `patience` is the most seconds to spend on that."""
        return cls(engine.config, engine.store.database, engine.store.summaries, patience)

    @classmethod
    @contextmanager
    def open(cls, config: Config) -> Iterator[Self]:
        """For an agent that is not running in this process. No model or plugin is loaded."""
        with closing(Database(database_url(config), config.folder)) as database:
            if not database.exists:
                raise NotFoundError(f"{database.url} does not exist. Hold a conversation first.")
            database.migrate()
            yield cls(config, database, Summaries(database))

    def conversations(
        self, *, last: int = 100, before: int | None = None, tenant: str = "default", **filters: Any
    ) -> list[lists.FoundConversation]:
        """Those that pass a `Filter`, the latest first. The last one's `sequence` is the next page's `before`."""
        if not (isinstance(last, int) and 1 <= last <= MAX_ROWS):
            raise InputError(f"last: got {last!r}. Give a whole number from 1 to {MAX_ROWS:,}.")
        if not (before is None or (isinstance(before, int) and 0 <= before < 2**63)):
            raise InputError(f"before: got {before!r}. Give the `sequence` of a conversation.")
        wanted, _ = self._prepare(tenant, filters)
        with self._database.read() as connection:
            return lists.list_conversations(connection, tenant, wanted, last, before)

    def count(self, *, tenant: str = "default", **filters: Any) -> lists.ConversationCount:
        """How many conversations pass a `Filter`."""
        wanted, is_current = self._prepare(tenant, filters)
        with self._database.read() as connection:
            count, is_capped = lists.count_conversations(connection, tenant, wanted)
        return lists.ConversationCount(count=count, is_capped=is_capped, is_current=is_current)

    def overview(
        self, *, since: date | None = None, until: date | None = None, tenant: str = "default"
    ) -> Overview:
        """Volume, outcomes and cost, by day and by goal. Both days count, and days are in UTC."""
        wanted, is_current = self._prepare(tenant, {"since": since, "until": until})
        with self._database.read() as connection:
            return read_overview(connection, self._config, tenant, wanted, is_current)

    def transcript(
        self, *, session: str | None = None, decision: str | None = None, tenant: str = "default"
    ) -> Transcript:
        """A session's last decisions, or those around one decision."""
        found = read_transcript(self._database, self._conversations, self._config, tenant, session, decision)
        entries = {entry.decision.id: entry for entry in found.entries}
        for call in read_calls(self._database, tenant, found.user, found.session):
            if call.decision in entries:
                entries[call.decision].calls.append(call.model_copy(update={"result": None}))
        return found

    def _prepare(self, tenant: str, filters: dict[str, Any]) -> tuple[lists.Filter, bool]:
        check_names(tenant=tenant)
        return parse(lists.Filter, filters), self._summaries.catch_up(self._patience)
