"""Earlier releases stored card numbers, passwords and PINs as they were typed."""

import sqlalchemy as sa
from alembic import op

from conation.masking import mask_secrets
from conation.store import word_index
from conation.store.rewriting import Rewriting
from conation.store.summaries import Summaries

revision = "0006"
down_revision = "0005"

USERS = """SELECT tenant, "user" FROM conation_sessions
UNION SELECT tenant, "user" FROM conation_records WHERE "user" <> ''"""


def upgrade() -> None:
    connection, summaries = op.get_bind(), Summaries(op.get_context().opts["database"])
    for tenant, user in connection.execute(sa.text(USERS)).all():
        rewriting = Rewriting(connection, tenant, user, mask_secrets)
        if rewriting.of_log():
            summaries.renew(connection, tenant, user)
        rewriting.of_records()
    word_index.purge(connection)
