"""`export` and `forget` cover what every built-in plugin keeps of a user."""

import json

import sqlalchemy as sa

from conation.store.packing import unpack
from conation.store.schema import metadata
from conation_plugins.goals.workbench import Workbench
from conation_plugins.memory import MemoryPlugin

AGENT = {
    "soul": {"purpose": "You help with accounts."},
    "costs": {"consult": 0.01},
    "goals": [
        {"name": "close", "examples": ["close my account", "delete my account"]},
        {"name": "log_in", "tool": "reset", "examples": ["I cannot log in", "reset my password"]},
        {"name": "billing", "examples": ["show my bill", "why was I charged"]},
    ],
}
SAID = [
    "can I get into my zorblax bill",  # first, while it is doubtful enough for the judge
    "problem with my zorblax account",
    "zorblax trouble on account",
    "remember that I am allergic to zorblax",
]


def test_nothing_of_a_user_outlasts_forget(make_engine, tmp_path):
    engine, user = make_engine(AGENT, judge=lambda _: "billing"), "zorblax-fan"
    for number, text in enumerate(SAID):
        decision = engine.decide(text, session=f"zorblax-{number}", user=user, settle=True)
        engine.report(decision, reply="Your zorblax is fine.", tools=["reset"])
        engine.feedback(decision, success=True, goal="log_in")
    Workbench(engine).label(engine.history(session="zorblax-2")[0].decision.id, "billing")
    engine.remember("Zorblax is my cat", user=user)
    engine.decide("show my bill", session="other", user="other")
    engine.tick()
    engine.plugin(MemoryPlugin).flush()
    engine.store.summaries.catch_up()

    held = json.loads(json.dumps(engine.export(user=user)))
    topics = {record["topic"] for record in held["records"]}
    assert topics >= {"goals.verdicts", "goals.shared", "memory.stated", "memory.items", "procedures.runs"}
    assert any(record["data"].get("approved") for record in held["records"])
    assert len(held["summaries"]) == len(SAID)

    engine.forget(user=user)
    with engine.store.database.read() as connection:
        cells = [
            str(unpack(cell)) if name in ("state", "decision") else str(cell)
            for table in metadata.sorted_tables
            for row in connection.execute(sa.select(table)).mappings()
            for name, cell in row.items()
        ]
    assert any("show my bill" in cell for cell in cells)
    assert not [cell for cell in cells if "zorblax" in cell.lower()]
    assert not [path for path in tmp_path.iterdir() if b"zorblax" in path.read_bytes().lower()]
