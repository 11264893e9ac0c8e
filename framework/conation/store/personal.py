"""Everything that is held about one user: exporting it and erasing it."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from conation.store.database import unindexed
from conation.store.packing import unpack
from conation.store.records import Collection
from conation.store.schema import collections, decisions, records, sessions
from conation.store.transaction import RECORD_COLUMNS, Transaction, to_record

JSON_COLUMNS = {sessions.name: ("state", "inbox"), decisions.name: ("decision", "report", "feedback")}


def erase(transaction: Transaction, tenant: str, user: str, plugin_tables: Sequence[sa.Table]) -> None:
    connection = transaction.connection
    # Sessions go first: a turn that is under way then finds its session gone, and stores nothing.
    for table in (sessions, decisions, *plugin_tables):
        connection.execute(table.delete().filter_by(tenant=tenant, user=user))
    connection.execute(collections.delete().filter_by(tenant=tenant, owner=user))
    shared = (
        sa.select(records.c.topic).filter_by(tenant=tenant, user=user).where(unindexed(records.c.owner) == "")
    )
    for topic in sorted(set(connection.scalars(shared))):
        transaction.renew(Collection(topic, tenant))
    connection.execute(records.delete().filter_by(tenant=tenant, user=user))


def export(
    connection: sa.Connection, tenant: str, user: str, plugin_tables: Sequence[sa.Table]
) -> dict[str, Any]:
    exported: dict[str, Any] = {"version": 1, "tenant": tenant, "user": user}
    for table in (sessions, decisions, *plugin_tables):
        query = table.select().filter_by(tenant=tenant, user=user).order_by(*table.primary_key)
        rows = [dict(row) for row in connection.execute(query).mappings()]
        for row in rows:
            for name in JSON_COLUMNS.get(table.name, ()):
                row[name] = json.loads(unpack(row[name] or "null"))
        exported[table.name.removeprefix("conation_")] = rows
    query = sa.select(records.c.topic, *RECORD_COLUMNS).filter_by(tenant=tenant, user=user)
    exported["records"] = [
        {"topic": topic, "key": record.key, "text": record.text, "data": record.data}
        for topic, *row in connection.execute(query.order_by(records.c.topic, records.c.version))
        for record in [to_record(*row)]
    ]
    return exported
