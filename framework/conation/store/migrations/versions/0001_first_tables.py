"""Sessions, decisions and records."""

import sqlalchemy as sa
from alembic import op

from conation.store.schema import Vector

revision = "0001"
down_revision = None


def keys(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text, primary_key=True) for name in names]


def texts(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text, nullable=False) for name in names]


def upgrade() -> None:
    if op.get_bind().dialect.name == "postgresql":
        op.execute("CREATE EXTENSION IF NOT EXISTS vector")
    op.create_table(
        "conation_sessions",
        *keys("tenant", "session"),
        *texts("user"),
        sa.Column("revision", sa.BigInteger, nullable=False),
        *texts("state", "inbox"),
        sa.Column("updated_at", sa.Double, nullable=False),
        sa.Column("due_at", sa.Double),
        sqlite_with_rowid=False,
    )
    op.create_index("conation_sessions_user", "conation_sessions", ["tenant", "user"])
    op.create_index("conation_sessions_due", "conation_sessions", ["due_at"])
    op.create_table(
        "conation_decisions",
        sa.Column("sequence", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        *texts("id", "tenant", "user", "session"),
        sa.Column("at", sa.Double, nullable=False),
        *texts("decision"),
        sa.Column("report", sa.Text),
        sa.Column("feedback", sa.Text),
        sqlite_autoincrement=True,
    )
    op.create_index("conation_decisions_id", "conation_decisions", ["id"], unique=True)
    op.create_index(
        "conation_decisions_session", "conation_decisions", ["tenant", "user", "session", "sequence"]
    )
    op.create_table(
        "conation_collections",
        *keys("tenant", "owner", "topic"),
        sa.Column("epoch", sa.BigInteger, nullable=False),
        sa.Column("version", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "conation_records",
        *keys("tenant", "owner", "topic", "key"),
        *texts("user"),
        sa.Column("version", sa.BigInteger, nullable=False),
        *texts("body"),
        sa.Column("embedder", sa.Text),
        sa.Column("vector", Vector),
    )
    op.create_index("conation_records_version", "conation_records", ["tenant", "owner", "topic", "version"])
    op.create_index("conation_records_user", "conation_records", ["tenant", "user"])
    op.create_table("conation_embedders", *keys("id"), sa.Column("probes", sa.LargeBinary, nullable=False))
