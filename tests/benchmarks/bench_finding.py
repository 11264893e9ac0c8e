"""The time of each list, count and overview over HTTP, at a million decisions. Give another number to change that.

Real conversations among banking77's goals are copied under new ids, spread over a year. This needs 4 GB of disk.
"""

import math
import random
import sys
import uuid
from datetime import UTC, datetime, timedelta

import numpy as np
from fastapi.testclient import TestClient

from conation import Engine
from conation.store.conversations import to_logged
from conation.store.database import bound
from conation.store.marks import DAY
from conation.store.schema import decisions, unsummarised
from conation.store.summaries import Note
from conation_server import ServerSettings, create_app
from tests.benchmarks.bench_server import GOALS, read_messages
from tests.benchmarks.databases import empty_databases
from tests.benchmarks.support import time_calls

PLAYED, FAILING, USERS = 500, 0.03, 100_000
START = datetime.now(UTC) - timedelta(days=365)


def play(engine, chance):
    """Conversations of one to five messages, each as its decisions' rows and notes."""
    messages, played = read_messages(), []
    for session in map(str, range(PLAYED)):
        for text in chance.sample(messages, chance.randint(1, 5)):
            reply = engine.settle(engine.decide(text, session=session, user=session))
        if chance.random() < FAILING:
            engine.feedback(reply, success=False)
        with engine.store.database.read() as connection:
            rows = connection.execute(decisions.select().filter_by(user=session, session=session)).all()
        notes = {row.sequence: Note.of(to_logged(row)) for row in rows}
        played.append([({f"p_{k}": v for k, v in row._mapping.items()}, notes[row.sequence]) for row in rows])
    return played


def fill(engine, played, size, chance):
    """Store copies under new ids, and index them from their originals' notes, which spares reading each again."""
    database, sequence = engine.store.database, sum(map(len, played))
    insert = database.prepare(decisions.insert().values(bound(decisions, *decisions.c.keys())).inline())
    while sequence < size:
        rows, notes = [], []
        for conversation in played:
            at = START.timestamp() + 365 * DAY * sequence / size
            session, user = str(uuid.UUID(int=chance.getrandbits(128))), f"user-{chance.randrange(USERS)}"
            for row, note in conversation:
                sequence, id = sequence + 1, f"{int(at * 1e9):016x}{chance.getrandbits(64):016x}"
                rows.append(
                    row
                    | {"p_sequence": sequence, "p_id": id, "p_session": session, "p_user": user, "p_at": at}
                )
                step = note.step._replace(sequence=sequence, day=int(at // DAY))
                notes.append(note._replace(session=session, user=user, at=at, step=step))
        with database.write() as connection:
            insert.run_many(connection, rows)
            engine.store.summaries.add(connection, notes)
            connection.execute(unsummarised.delete())


def queries(old):
    month = (datetime.now(UTC) - timedelta(days=30)).date()
    filters = {
        "all": {},
        "a common mark": {"mark": "low_confidence"},
        "a mark that none has": {"mark": "plugin_failed"},
        "a goal": {"goal": "card_arrival"},
        "a goal that none has": {"goal": "absent"},
        "a user": {"user": old.user},
        "the first days": {"until": (START + timedelta(days=1)).date()},
        "mark, goal and month": {"mark": "negative_feedback", "goal": "card_arrival", "since": month},
        "part of a session's id": {"search": old.session[3:12].upper()},
        "start of a decision's id": {"search": old.id[:20]},
        "middle of a decision's id": {"search": old.id[18:28]},
        "common words": {"search": "my card"},
        "common words and a rare mark": {"search": "my card", "mark": "negative_feedback"},
        "a less common word": {"search": "refund"},
        "a rare word": {"search": "stolen"},
        "a word that none has": {"search": "zebra"},
    }
    for name, query in filters.items():
        yield f"List: {name}", "sessions", query
        yield f"Count: {name}", "sessions/count", query
    yield "List: one of the last pages", "sessions", {"before": 5000}
    yield "Overview of a month", "overview", {"since": month}
    yield "Overview of the year", "overview", {}
    yield "Transcript", "transcript", {"decision": old.id}


def build(url, size):
    """Returns the milliseconds that indexing takes for 1,000 decisions."""
    with Engine({"goals": GOALS, "database": url, "learning": False}) as engine:
        played = play(engine, chance := random.Random(0))
        (indexing,) = time_calls(engine.store.summaries.catch_up, [math.inf])
        fill(engine, played, size, chance)
        if not engine.store.database.is_sqlite:  # as the server does by itself within a minute or so
            with engine.store.database.engine.connect() as connection:
                connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql("VACUUM ANALYZE")
    return 1000 * indexing / sum(map(len, played))


def measure(url):
    settings = ServerSettings(tick_seconds=0)
    with (
        Engine({"database": url}) as engine,
        TestClient(create_app(engine, settings), "http://localhost") as http,
    ):
        with engine.store.database.read() as connection:
            old = connection.execute(decisions.select().where(decisions.c.sequence == 5000)).one()

        def get(call):
            http.get(f"/v1/{call[0]}", params=call[1]).raise_for_status()

        times = {name: np.median(time_calls(get, [call] * 3)) for name, *call in queries(old)}
        return times | {"Forgetting a user": time_calls(lambda user: engine.forget(user=user), [old.user])[0]}


def main(size=1_000_000):
    columns = {
        name: {"Indexing 1,000 decisions": build(url, int(size)), **measure(url)}
        for name, url, _ in empty_databases()
    }
    print(
        f"| Milliseconds at {int(size):,} decisions | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}"
    )
    for name in columns["SQLite"]:
        print(f"| {name} | {' | '.join(f'{column[name]:.0f}' for column in columns.values())} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
