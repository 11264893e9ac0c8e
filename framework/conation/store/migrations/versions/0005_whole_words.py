"""Words keep their combining marks, and "ø" is found as "o". Conversations not all in ASCII are summarised again."""

from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    text = "summary.ids || details.words"
    size = (
        f"length(CAST({text} AS BLOB))" if op.get_bind().dialect.name == "sqlite" else f"octet_length({text})"
    )
    op.execute(
        "INSERT INTO conation_unsummarised (sequence) SELECT decision.sequence FROM conation_summaries summary "
        "JOIN conation_summary_details details ON details.latest = summary.latest "
        "JOIN conation_decisions decision ON decision.tenant = summary.tenant "
        'AND decision."user" = summary."user" AND decision.session = summary.session '
        f"WHERE {size} > length({text}) ORDER BY decision.sequence"
    )
