"""Keep every index entry within PostgreSQL's limit, whatever the ids.

Release 0.2.0 could be interrupted between two of these statements on SQLite, so each may have run before.
"""

import hashlib
import json

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.drop_index("conation_decisions_session", "conation_decisions", if_exists=True)
    op.create_index("conation_decisions_session", "conation_decisions", ["user", "session", "sequence"])
    records = sa.table("conation_records", *map(sa.column, ("tenant", "owner", "topic", "key", "body")))
    connection = op.get_bind()
    for row in connection.execute(records.select().where(sa.func.length(records.c.key) > 300 // 4)).all():
        if len(row.key.encode()) > 300 and len(body := json.loads(row.body)) == 2:
            digest = hashlib.sha256(row.key.encode()).hexdigest() * 5
            connection.execute(
                records.update()
                .filter_by(tenant=row.tenant, owner=row.owner, topic=row.topic, key=row.key)
                .values(key=digest, body=json.dumps([*body, row.key]))
            )
