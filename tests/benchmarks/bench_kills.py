"""Four processes make mixed calls on one database while being killed at random; then the database is audited.

Each worker writes what was acknowledged to a journal. After a kill it repeats the call that was under way, as a client
would. Set CONATION_TEST_POSTGRES to run on PostgreSQL too.
"""

import json
import multiprocessing
import random
import signal
import sys
import time
from collections import Counter, defaultdict
from contextlib import contextmanager
from itertools import pairwise

from langchain_core.messages import HumanMessage
from langgraph.checkpoint.sqlite import SqliteSaver

from conation import Engine
from conation.errors import ConflictError, InputError
from conation.testing import FakeEmbeddings
from conation_langgraph import chat_graph
from tests.benchmarks.databases import empty_databases

WORKERS = 4
PRELOADED = ("conation", "langgraph", "pgvector", "psycopg", "sqlalchemy", "tests.benchmarks")
USERS = [f"u{number}" for number in range(6)]  # few enough that the workers' turns overlap
MIX = {"decide": 8, "choose": 2, "graph": 2, "feedback": 3, "remember": 3, "recall": 1, "tick": 1}
GOALS = [
    {"name": "card", "examples": ["my card is lost", "where is my card"], "answer": "We will send one."},
    {"name": "loan", "examples": ["I need a loan", "where is my loan"], "answer": "Apply online."},
]
COSTS = {"wrong": 100, "handoff": 50}  # so that questions are common
MESSAGES = ["my card is lost", "I need a loan", "where is my", "card loan"]


@contextmanager
def open_agent(url, folder):
    with (
        Engine({"database": url, "goals": GOALS, "costs": COSTS}, embedder=FakeEmbeddings()) as engine,
        SqliteSaver.from_conn_string(str(folder / "checkpoints.db")) as saver,
    ):
        saver.setup()
        yield engine, chat_graph(engine, checkpointer=saver, idle_seconds=None)


def thread(user):
    return {"configurable": {"thread_id": f"graph-{user}", "user": user}}


def call(engine, graph, name, own):
    """Make the call with this name, the same each time, and return what was acknowledged."""
    rng = random.Random(name)
    user, text, (kind,) = rng.choice(USERS), rng.choice(MESSAGES), rng.choices(list(MIX), MIX.values())
    if kind == "remember":
        engine.remember(f"note {name}", id=name, user=user)
        return {"memory": name, "user": user}
    if kind == "recall":
        engine.recall("note", user=user)
        return {}
    if kind == "tick":
        engine.tick(limit=1)
        return {}
    if kind == "feedback" and own:
        id, success = rng.choice(own), rng.random() < 0.8
        engine.feedback(id, success=success)
        return {"feedback": id, "success": success}
    if kind == "graph":
        reply = graph.invoke({"messages": [HumanMessage(text, id=name)]}, thread(user))["messages"][-1]
        assert reply.text != engine.config.replies.error
        return {"said": name, "reply": reply.id}
    try:
        if kind == "choose":
            decision = engine.choose(rng.choice(["card", None]), session=user, user=user, key=name)
        else:
            decision = engine.decide(text, session=user, user=user, key=name)
    except InputError:  # no question with that option is open
        return {}
    assert not decision.failures, decision.failures
    try:
        settled = engine.settle(decision)
    except ConflictError:  # another worker's turn came between
        return {"turn": decision.id, "refused": True}
    engine.report(settled, reply=name)
    return {"turn": decision.id, "settled": settled.id, "reported": name}


def read(journal):
    return [json.loads(line) for line in journal.read_text().splitlines()]


def work(url, journal, calls):
    done = read(journal)
    own = [entry["turn"] for entry in done if "turn" in entry]
    with open_agent(url, journal.parent) as agent, journal.open("ab", buffering=0) as file:
        for number in range(len(done), calls):
            entry = call(*agent, f"{journal.stem}-{number}", own)
            file.write(json.dumps(entry).encode() + b"\n")
            own += [entry["turn"]] if "turn" in entry else []


def run(url, folder, calls, kills):
    """What was acknowledged, and the number of kills, which is about that asked for."""
    with open_agent(url, folder):  # SqliteSaver cannot make its tables in four processes at once
        pass
    context = multiprocessing.get_context("forkserver")
    # So that a worker starts with its imports done.
    context.set_forkserver_preload([name for name in sys.modules if name.startswith(PRELOADED)])
    rng, killed = random.Random(0), 0
    journals = [folder / f"w{number}.jsonl" for number in range(WORKERS)]

    def start(journal):
        """The worker, and the number of calls after which it is doomed."""
        journal.touch()
        process = context.Process(target=work, args=(url, journal, calls // WORKERS), daemon=True)
        process.start()
        return process, len(read(journal)) + rng.randint(1, 2 * calls // kills)

    running = {journal: start(journal) for journal in journals}
    deadline = time.monotonic() + 300 + calls / 10
    while alive := [journal for journal, (process, _) in running.items() if process.is_alive()]:
        assert time.monotonic() < deadline, "the workers are stuck"
        time.sleep(rng.uniform(0, 0.05))  # which puts the kill anywhere in a call
        process, doom = running[victim := rng.choice(alive)]
        if victim.read_bytes().count(b"\n") >= doom:
            process.kill()
            process.join()
            if process.exitcode == -signal.SIGKILL:
                running[victim], killed = start(victim), killed + 1
    assert not any(process.exitcode for process, _ in running.values()), "a worker failed"
    return [entry for journal in journals for entry in read(journal)], killed


def audit(url, folder, entries):
    """Each way in which what is stored differs from what was acknowledged."""
    with open_agent(url, folder) as (engine, graph):
        logged = {entry.decision.id: entry for entry in engine.history(last=10**6)}
        return [
            *audit_turns(logged, entries),
            *audit_outcomes(logged, entries),
            *audit_memories(engine, entries),
            *audit_threads(graph, logged, entries),
        ]


def audit_turns(logged, entries):
    sessions, turns = defaultdict(list), []
    for decision in (entry.decision for entry in logged.values()):
        if not (decision.idle or decision.checkpointed):
            sessions[decision.session].append(decision)
    for session, decisions in sessions.items():
        yield from (f"{b.id} does not follow {a.id}" for a, b in pairwise(decisions) if b.parent != a.id)
        opening = [decision for decision in decisions if decision.trigger != "result"]
        if [decision.state.turn for decision in opening] != list(range(1, len(opening) + 1)):
            yield f"the turns of {session} skip or repeat"
        turns += [decision.id for decision in opening]
    if sorted(turns) != sorted(entry["turn"] for entry in entries if "turn" in entry):
        yield "the stored turns are not those acknowledged"


def audit_outcomes(logged, entries):
    feedback = {entry["feedback"]: entry["success"] for entry in entries if "feedback" in entry}
    if feedback != {id: entry.feedback.success for id, entry in logged.items() if entry.feedback}:
        yield "the stored feedback is not the last acknowledged"
    reports = {id: entry.report.reply for id, entry in logged.items() if entry.report}
    for entry in entries:
        if "reported" in entry and reports.get(entry["settled"]) != entry["reported"]:
            yield f"the report of {entry['settled']} is lost"


def audit_memories(engine, entries):
    notes = Counter((user, row["text"]) for user in USERS for row in engine.export(user=user)["records"])
    for entry in entries:
        if "memory" in entry and (count := notes[entry["user"], f"note {entry['memory']}"]) != 1:
            yield f"memory {entry['memory']} is stored {count} times"


def audit_threads(graph, logged, entries):
    seen = Counter()
    for user in USERS:
        messages = graph.get_state(thread(user)).values.get("messages", [])
        seen.update(message.id for message in messages)
        if any(a.type == b.type == "ai" for a, b in pairwise(messages)):
            yield f"a message of {user} has two replies"
        replies = [m.response_metadata["conation"]["decision"] for m in messages if m.type == "ai"]
        turns = [logged[id].decision.state.turn for id in replies if id in logged]
        if len(turns) < len(replies) or turns != sorted(set(turns)):
            yield f"the turns of {user}'s thread are lost or repeat"
    for entry in entries:
        if "said" in entry and (seen[entry["said"]], seen[entry["reply"]]) != (1, 1):
            yield f"{entry['said']} or its reply is not in its thread once"


def main():
    faults = []
    print("| Database | Calls | Kills | Overlaps refused | Lost or counted twice |\n|---|--:|--:|--:|--:|")
    for name, url, folder in empty_databases():
        entries, kills = run(url, folder, 10_000, kills=120)
        faults += (found := audit(url, folder, entries))
        refused = sum("refused" in entry for entry in entries)
        print(f"| {name} | {len(entries):,} | {kills} | {refused} | {len(found)} |", flush=True)
    assert not faults, faults[:10]


if __name__ == "__main__":
    main()
