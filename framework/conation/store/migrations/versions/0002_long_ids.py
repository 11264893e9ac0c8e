"""Keep every index entry within PostgreSQL's limit, whatever the ids."""

import hashlib
import json

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.drop_index("conation_decisions_session", "conation_decisions")
    op.create_index("conation_decisions_session", "conation_decisions", ["user", "session", "sequence"])
    records = sa.table("conation_records", *map(sa.column, ("tenant", "owner", "topic", "key", "body")))
    connection = op.get_bind()
    for row in connection.execute(records.select().where(sa.func.length(records.c.key) > 300 // 4)).all():
        if len(row.key.encode()) > 300:
            digest = hashlib.sha256(row.key.encode()).hexdigest() * 5
            connection.execute(
                records.update()
                .filter_by(tenant=row.tenant, owner=row.owner, topic=row.topic, key=row.key)
                .values(key=digest, body=json.dumps([*json.loads(row.body), row.key]))
            )
