"""Turn locks behind PgBouncer in transaction mode."""

from tests.langgraph import test_ordering
from tests.pooler import pgbouncer


def test_processes_take_turns_behind_pgbouncer(postgres_url, make_engine, tmp_path):
    with pgbouncer(postgres_url) as url:
        test_ordering.test_processes_take_turns_and_a_dead_one_holds_nobody_up(make_engine, url, tmp_path)
