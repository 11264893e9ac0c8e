"""The daily totals count the turns that were left to the model. No earlier release left any."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column(
        "conation_daily_totals", sa.Column("deferred", sa.Integer, nullable=False, server_default="0")
    )
