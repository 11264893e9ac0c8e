"""Reading all that a turn needs in one round trip."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from conation.store.conversations import SESSION_COLUMNS, Addressed, Session
from conation.store.database import Database, equal
from conation.store.records import Collection, Version
from conation.store.schema import collections, decisions, sessions

RECENT = 3
"""How many of a session's decisions come with it from a server: enough for a message and two inward steps."""


class StoredDecision(NamedTuple):
    """A row of the log, with its JSON not yet parsed."""

    tenant: str
    user: str
    decision: str
    report: str | None


@dataclass(frozen=True, slots=True)
class Loaded:
    session: Session
    """New if it is not stored."""
    versions: dict[Collection, Version]
    """Of the collections that its user sees."""
    _decisions: dict[str, StoredDecision | None]
    _loader: Loader

    def decision(self, id: str) -> StoredDecision | None:
        """One of the tenant's decisions. It is fetched now if it did not come with the session."""
        if id not in self._decisions:
            self._decisions[id] = self._loader.decision(id)
        found = self._decisions[id]
        return found if found and found.tenant == self.session.tenant else None

    def own(self, id: str) -> StoredDecision | None:
        """The same, unless it is another user's."""
        found = self.decision(id)
        return found if found and found.user == self.session.user else None


class Loader:
    def __init__(self, database: Database) -> None:
        self._database, prepare = database, database.prepare
        self._session = prepare(sa.select(*SESSION_COLUMNS).where(equal(sessions, "tenant", "session")))
        owners = collections.c.owner.in_([sa.literal_column("''"), sa.bindparam("p_user")])
        self._versions = prepare(collections.select().where(equal(collections, "tenant"), owners))
        logged = sa.select(decisions.c.id, *(decisions.c[name] for name in StoredDecision._fields))
        self._decision = prepare(logged.where(equal(decisions, "id")))
        self._recent = prepare(
            logged.where(equal(decisions, "tenant", "user", "session"))
            .order_by(decisions.c.sequence.desc())
            .limit(sa.literal_column(str(RECENT)))
        )

    def load(self, who: Addressed, ids: Iterable[str] = (), *, recent: bool = False) -> Loaded:
        """A session, with the decisions that will be asked for: some by id, and perhaps its `recent` ones."""
        values = {"p_tenant": who.tenant, "p_session": who.session, "p_user": who.user}
        found: dict[str, StoredDecision | None] = dict.fromkeys(ids)
        queries: list[Any] = [(self._decision, {"p_id": id}) for id in found]
        if recent and not self._database.is_sqlite:  # where a second query costs less than a needless row
            queries.append((self._recent, values))
        with self._database.read() as connection:
            stored, versions, *logged = self._database.gather(
                connection, (self._session, values), (self._versions, values), *queries
            )
        for rows in logged:
            found.update((id, StoredDecision(*row)) for id, *row in rows)
        return Loaded(
            Session(*(stored[0] if stored else (who.tenant, who.session, who.user))),
            {
                Collection(topic, tenant, owner): Version(epoch, n)
                for tenant, owner, topic, epoch, n in versions
            },
            found,
            self,
        )

    def decision(self, id: str) -> StoredDecision | None:
        with self._database.read() as connection:
            rows = self._decision.run(connection, {"p_id": id})
        return StoredDecision(*rows[0][1:]) if rows else None
