"""The time of each list, count and overview over HTTP, at a million decisions. Give another number to change that.

Real conversations among banking77's goals are copied under new ids, spread over a year. This needs 4 GB of disk.
"""

import random
import sys
import time
import uuid
from datetime import UTC, datetime, timedelta

import numpy as np
import sqlalchemy as sa
from fastapi.testclient import TestClient

from conation import Engine
from conation.store.schema import decisions
from conation_server import ServerSettings, create_app
from tests.benchmarks.bench_server import GOALS, read_messages
from tests.benchmarks.databases import empty_databases
from tests.benchmarks.support import time_calls

PLAYED, FAILING, USERS = 500, 0.03, 100_000
START = datetime.now(UTC) - timedelta(days=365)


def play(chance):
    """The decisions of conversations of one to five messages."""
    messages, played = read_messages(), []
    with Engine({"goals": GOALS, "database": "sqlite://", "learning": False}) as engine:
        for session in map(str, range(PLAYED)):
            for text in chance.sample(messages, chance.randint(1, 5)):
                engine.settle(engine.decide(text, session=session, user=session))
            played.append([logged.decision for logged in engine.history(session=session)])
    return played


def fill(engine, played, size, chance):
    """Returns one of the first decisions."""
    conversations, count = engine.store.conversations, 0
    while count < size:
        with engine.store.database.write() as connection:
            for conversation in played:
                at = START + timedelta(days=365 * count / size)
                session, user = str(uuid.UUID(int=chance.getrandbits(128))), f"user-{chance.randrange(USERS)}"
                for decision in conversation:
                    id = f"{int(at.timestamp() * 1e9):016x}{chance.getrandbits(64):016x}"
                    copy = decision.model_copy(update={"id": id, "session": session, "user": user, "at": at})
                    conversations.log(connection, copy, at.timestamp())
                if chance.random() < FAILING:
                    conversations.annotate(connection, id, "feedback", '{"success": false}')
                count += len(conversation)
    with engine.store.database.read() as connection:
        return connection.execute(decisions.select().where(decisions.c.sequence == 1000)).one()


def queries(old):
    month = (datetime.now(UTC) - timedelta(days=30)).date()
    filters = {
        "all": {},
        "a common mark": {"mark": "low_confidence"},
        "a mark that none has": {"mark": "plugin_failed"},
        "a goal": {"goal": "card_arrival"},
        "a goal that none has": {"goal": "absent"},
        "a user": {"user": old.user},
        "the first day": {"until": START.date()},
        "mark, goal and month": {"mark": "negative_feedback", "goal": "card_arrival", "since": month},
        "part of a session's id": {"search": old.session[3:12].upper()},
        "start of a decision's id": {"search": old.id[:20]},
        "middle of a decision's id": {"search": old.id[18:28]},
        "common words": {"search": "my card"},
        "common words and a rare mark": {"search": "my card", "mark": "negative_feedback"},
        "a word that none has": {"search": "zebra"},
    }
    for name, query in filters.items():
        yield f"List: {name}", "sessions", query
        yield f"Count: {name}", "sessions/count", query
    yield "List: one of the last pages", "sessions", {"before": 1000}
    yield "Overview of a month", "overview", {"since": month}
    yield "Overview of the year", "overview", {}
    yield "Transcript", "transcript", {"decision": old.id}


def measure(url, played, size):
    with Engine({"database": url}) as engine:
        old = fill(engine, played, size, random.Random(0))
        started = time.perf_counter()
        engine.store.summaries.catch_up()
        results = {"Indexing 1,000 decisions": (time.perf_counter() - started) / size * 1e6}
        if not engine.store.database.is_sqlite:  # as the server does by itself within a minute or so
            with engine.store.database.engine.connect().execution_options(
                isolation_level="AUTOCOMMIT"
            ) as connection:
                connection.execute(sa.text("VACUUM ANALYZE"))
        with TestClient(create_app(engine, ServerSettings(tick_seconds=0)), "http://localhost") as http:

            def get(call):
                http.get(f"/v1/{call[0]}", params=call[1]).raise_for_status()

            for name, *call in queries(old):
                results[name] = np.median(time_calls(get, [call] * 3))
        results["Forgetting a user"] = time_calls(lambda user: engine.forget(user=user), [old.user])[0]
    return results


def main(size=1_000_000):
    played = play(random.Random(0))
    columns = {name: measure(url, played, int(size)) for name, url, _ in empty_databases()}
    print(
        f"| Milliseconds at {int(size):,} decisions | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}"
    )
    for name in columns["SQLite"]:
        print(f"| {name} | {' | '.join(f'{column[name]:.0f}' for column in columns.values())} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
