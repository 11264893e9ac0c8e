"""Write a release's fixtures. Run it with that release installed, and never with a later one.

    python tests/releases/write.py tests/releases/0.2.0

The folder must hold the agent. CONATION_TEST_POSTGRES names a server, and CONATION_TEST_POSTGRES_BIN its programs.
The files in 0.1.0 were written by commit 9748a29, and those in 0.2.0 by 92788c8.
"""

import gzip
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import psycopg
import sqlalchemy as sa
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.sqlite import SqliteSaver

from conation import Config, Engine
from conation.testing.chat import FakeChatModel
from conation_langgraph import chat_graph
from conation_plugins.memory import MemoryPlugin
from conation_plugins.monitor import MonitorPlugin
from conation_plugins.next_task import NextTaskPlugin
from conation_plugins.procedures import ProceduresPlugin

NOW = 1_800_000_000.0
USERS = ("ann", "bo", "cy", "di", "eve", "flo", "gus", "hal", "ida", "jo")
VAGUE = "something about my card"
LONG_ID = "é" * 256


def converse(engine):
    """Leave something of every kind. Returns the state that a host keeps for itself."""
    engine.remember("My dog is called Biscuit", user="ann", id="dog")
    engine.remember("I live in Leeds", user="ann", id=LONG_ID)
    taught = engine.settle(engine.decide("the plastic has vanished", session="taught", user="ann"))
    engine.feedback(taught, success=False, goal="lost_card")
    for user in ("ann", "bo", "cy"):
        decision = engine.settle(engine.decide("I want a refund", session=user, user=user))
        engine.report(decision, reply="Done.", tools=["find_order", "pay"])
        engine.feedback(decision, success=True)
    engine.settle(engine.decide("I want a refund", session="di", user="di"))
    assert engine.plugin(ProceduresPlugin).procedures()
    assert engine.decide(VAGUE, session="menu", user="eve", key="asked").policy.action == "ask"
    kept = engine.decide(VAGUE, session="kept", user="eve", state={})

    tasks = engine.plugin(NextTaskPlugin)
    tasks.next_task(user="flo", goal={"working memory": 1})
    tasks.respond("correct", user="flo")
    tasks.next_task(user="flo")
    tasks.next_task(user="gus", flags=["suicidal_ideation"])
    normal = np.random.default_rng(0).normal([32, 2], [0.4, 0.05], (60, 2))
    readings = [{"values": {"flow": flow, "pressure": bar}} for flow, bar in normal]
    engine.plugin(MonitorPlugin).observe_many(readings, stream="pump")
    return kept.state.model_dump(mode="json")


def open_menus(engine, checkpoints):
    """Two threads that are a turn into their conversation, with a menu open. One of them is paused."""
    with SqliteSaver.from_conn_string(str(checkpoints)) as saver:
        for thread, interrupt in (("plain", False), ("paused", True)):
            graph = chat_graph(engine, checkpointer=saver, interrupt=interrupt, idle_seconds=None)
            for text in ("hello", VAGUE):
                config = {"configurable": {"thread_id": thread, "user": "hal"}}
                messages = graph.invoke({"messages": [("user", text)]}, config)["messages"]
            assert messages[-1].response_metadata["conation"]["action"] == "ask"


def converse_since_0_2(engine):
    """A held conversation, a confirmation, stated facts, an owner's label, a search and an alarm."""
    from conation_plugins.goals.workbench import Workbench

    def say(text, session, user="ida"):
        return engine.decide(text, session=session, user=user, settle=True)

    assert say("let me speak to a person", "held", "jo").state.dialogue.held
    assert say("close my account", "confirming").policy.options == ["close_account"]
    assert say("what time do your branches open?", "hours").guidance.sources
    engine.remember("I live in Leeds", user="ida", id="home")
    engine.remember("I moved to York", user="ida", id="move")
    say("I'm allergic to peanuts", "told")
    assert engine.plugin(MemoryPlugin).rest(user="ida")["superseded"]
    Workbench(engine).label(say("a thief took my wallet", "labelled").id, "lost_card")

    monitor = engine.plugin(MonitorPlugin)
    normal = np.random.default_rng(1).normal([32, 2], [0.4, 0.05], (60, 2))
    readings = [{"values": {"flow": flow, "pressure": bar}} for flow, bar in [*normal, *[(27, 2.6)] * 5]]
    assert monitor.observe_many(readings, stream="blocked")[-1].alarm


def paying_graph(engine, saver, kind, paid):
    """A graph whose model calls `pay`, which waits for an approval."""

    @tool
    def pay() -> str:
        """Pay a refund."""
        paid.append(kind)
        return "paid"

    call = AIMessage("", tool_calls=[{"name": "pay", "args": {}, "id": "call-pay"}])
    model = FakeChatModel(replies=[lambda prompt: "Paid." if "tool" in {m.type for m in prompt} else call])
    if kind == "chat":
        return chat_graph(engine, model, [pay], saver, approve=["pay"], idle_seconds=None)
    from langchain.agents import create_agent

    from conation_langgraph.middleware import ConationMiddleware

    middleware = ConationMiddleware(engine, approvals=["pay"], idle_seconds=None)
    return create_agent(model, [pay], middleware=[middleware], checkpointer=saver)


def await_approvals(engine, checkpoints):
    with SqliteSaver.from_conn_string(str(checkpoints)) as saver:
        for kind in ("chat", "middleware"):
            config = {"configurable": {"thread_id": kind, "user": "hal"}}
            graph = paying_graph(engine, saver, kind, [])
            assert "__interrupt__" in graph.invoke({"messages": [("user", "I want a refund")]}, config)


def copy_agent(folder, target):
    for file in folder.iterdir():
        if file.suffix in (".yaml", ".csv", ".md"):
            shutil.copy(file, target)


def write(folder, kind, **overrides):
    def save(name, data):
        (folder / f"{kind}.{name}.gz").write_bytes(gzip.compress(data, mtime=0))

    with tempfile.TemporaryDirectory() as scratch:
        copy_agent(folder, scratch)
        with Engine(Config.from_file(Path(scratch, "agent.yaml"), **overrides), clock=lambda: NOW) as engine:
            state = converse(engine)
            open_menus(engine, checkpoints := Path(scratch, "checkpoints.db"))
            if folder.name != "0.1.0":
                converse_since_0_2(engine)
                await_approvals(engine, checkpoints)
            engine.plugin(MemoryPlugin).flush()
            exports = {user: engine.export(user=user) for user in USERS}
        save("export.json", json.dumps({"exports": exports, "state": state}).encode())
        save("checkpoints.db", checkpoints.read_bytes())
        if overrides:
            save("dump.sql", dump(overrides["database"]).encode())
        else:
            save("conation.db", Path(scratch, "conation.db").read_bytes())


def dump(url):
    """SQL that fills whichever schema is current."""
    program = Path(os.environ["CONATION_TEST_POSTGRES_BIN"], "pg_dump")
    text = subprocess.check_output([program, "--inserts", "--no-owner", "--no-comments", url], text=True)
    text = re.sub(r"^(\\|--|SET |SELECT pg_catalog.set_config|CREATE EXTENSION).*\n", "", text, flags=re.M)
    return text.replace("public.conation_", "conation_")


if __name__ == "__main__":
    write(target := Path(sys.argv[1]), "sqlite")
    server = os.environ["CONATION_TEST_POSTGRES"]
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute("CREATE DATABASE release_fixture")
        try:
            write(
                target,
                "postgres",
                database=sa.make_url(server).set(database="release_fixture").render_as_string(False),
            )
        finally:
            admin.execute("DROP DATABASE release_fixture WITH (FORCE)")
