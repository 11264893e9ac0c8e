"""The bytes that a turn adds to the database, with every default plugin on. Part-empty pages count in full."""

import sqlalchemy as sa

from conation import Engine
from conation_plugins.memory import MemoryPlugin
from tests.benchmarks.bench_conversations import read_conversations, read_rows
from tests.benchmarks.databases import empty_databases
from tests.benchmarks.stored_embeddings import stored_embeddings
from tests.benchmarks.support import DATA

CLINC = DATA / "intents" / "clinc150"
PARTS = {
    "Decisions, state, reports and their indexes": ("decisions", "sessions"),
    "The inspector's search": ("summar", "words", "totals"),
    "Episodes, with their vectors": ("records", "collections"),
}
SIZES = {
    "SQLite": "SELECT tbl_name, sum(pgsize) FROM dbstat JOIN sqlite_schema USING (name) GROUP BY 1",
    "PostgreSQL": "SELECT relname, pg_total_relation_size(relid) FROM pg_stat_user_tables",
}


def sizes(engine, kind):
    engine.plugin(MemoryPlugin).flush()
    engine.store.summaries.catch_up()
    with engine.store.database.read() as connection:
        tables = connection.execute(sa.text(SIZES[kind])).all()
    return [sum(size for name, size in tables if any(w in name for w in words)) for words in PARTS.values()]


def measure(label, examples, conversations, embedder):
    for kind, url, _ in empty_databases():
        with Engine({"goals": {"file": str(examples)}, "database": url}, embedder=embedder) as engine:
            before = sizes(engine, kind)
            for number, turns in enumerate(conversations):
                for turn in turns:
                    who = {"session": f"session-{number}", "user": f"user-{number}"}
                    engine.report(engine.decide(turn["text"], settle=True, **who), reply=turn["reply"] or "")
            turns = sum(map(len, conversations))
            grown = [(now - then) / turns for now, then in zip(sizes(engine, kind), before, strict=True)]
        print(f"| {label}, {kind} |", " | ".join(f"{size / 1000:.2f}" for size in grown), "|")


def main():
    embedder = stored_embeddings()
    print("| kB a turn |", " | ".join(PARTS), "|\n|---|--:|--:|--:|")
    examples = DATA / "conversations" / "sgd_a" / "examples.csv"
    measure("Whole conversations", examples, read_conversations("sgd_a", "dev", 100), embedder)
    reply = "I can help with that. Could you tell me the number of the account that this is about?"
    requests = [[{"text": text, "reply": reply}] for text, _ in read_rows(CLINC / "dev.csv")[::4]]
    measure("One turn each, 150 goals", CLINC / "examples.csv", requests, embedder)


if __name__ == "__main__":
    main()
