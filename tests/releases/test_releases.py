"""What an earlier release stored opens whole, and its conversations go on. `write.py` made the fixtures."""

import gzip
import json
from pathlib import Path

import pytest
import sqlalchemy as sa
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from conation import Config, Engine
from conation_langgraph import chat_graph
from conation_plugins.goals.workbench import Workbench
from conation_plugins.monitor import MonitorPlugin
from conation_plugins.next_task import NextTaskPlugin
from conation_plugins.procedures import ProceduresPlugin
from tests.releases.write import LONG_ID, NOW, VAGUE, copy_agent, paying_graph

ARRIVAL = "Cards arrive within five working days."
since_0_2 = pytest.mark.parametrize("release", ["0.2.0"])


@pytest.fixture(params=["0.1.0", "0.2.0"])
def release(request):
    return request.param


@pytest.fixture(params=["sqlite", "postgres"])
def files(request, release, tmp_path):
    """A folder with the agent and what it stored."""
    copy_agent(folder := Path(__file__).with_name(release), tmp_path)
    for packed in folder.glob(f"{request.param}.*.gz"):
        (tmp_path / packed.stem.partition(".")[2]).write_bytes(gzip.decompress(packed.read_bytes()))
    return tmp_path


@pytest.fixture
def written(files):
    return json.loads((files / "export.json").read_text())


@pytest.fixture
def stored_url(request, files):
    if not (dump := files / "dump.sql").exists():
        return f"sqlite:///{files / 'conation.db'}"
    url = request.getfixturevalue("postgres_url")
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        connection.connection.cursor().execute(dump.read_text())
    return url


@pytest.fixture
def engine(stored_url, files, embedder, caplog):
    named = {} if stored_url.startswith("sqlite") else {"database": stored_url}
    config = Config.from_file(files / "agent.yaml", **named)
    with Engine(config, embedder=embedder, clock=lambda: NOW + 10) as engine:
        yield engine
    assert not [record for record in caplog.get_records("call") if record.levelname == "ERROR"]


def assert_holds(now, then, path=""):
    """Everything that was there still is. A later release may add fields."""
    if isinstance(then, dict):
        for name, value in then.items():
            assert name in now, f"{path}.{name}"
            assert_holds(now[name], value, f"{path}.{name}")
    elif isinstance(then, list):
        assert len(now) == len(then), path
        for number, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{path}[{number}]")
    else:
        assert now == then, path


def test_every_users_export_and_history_are_whole(engine, written):
    for user, then in written["exports"].items():
        assert_holds(engine.export(user=user) | {"version": 1}, then, user)
        history = engine.history(user=user)
        for logged, row in zip(history, then["decisions"], strict=True):
            kept = ("id", "parent", "trigger", "message", "policy", "guidance")
            now = logged.model_dump(mode="json")
            assert_holds(now["decision"], {name: row["decision"][name] for name in kept}, user)
            assert_holds(now, {name: row[name] for name in ("report", "feedback")}, user)
            assert logged.decision.beliefs.goals == row["decision"]["beliefs"]["goals"]


def test_a_stored_secret_is_masked_by_the_upgrade(request, stored_url, files):
    with sa.create_engine(stored_url, poolclass=sa.NullPool).begin() as connection:
        if stored_url.startswith("sqlite"):
            connection.exec_driver_sql("PRAGMA secure_delete=ON")
        for table, column in (("conation_decisions", "decision"), ("conation_records", "body")):
            typed = f"replace({column}, 'plastic has vanished', 'plastic has vanished, PIN 90817263')"
            connection.exec_driver_sql(f"UPDATE {table} SET {column} = {typed}")
    engine = request.getfixturevalue("engine")
    on_disk = b"".join(file.read_bytes() for file in files.glob("conation.db*"))
    held = engine.export(user="ann")
    assert all("vanished, PIN [secret]" in json.dumps(held[part]) for part in ("decisions", "records"))
    assert b"90817263" not in on_disk + json.dumps(held).encode()
    assert engine.decide("the plastic has vanished", session="new", user="ann").failures == []


def test_an_open_menu_can_be_answered(engine, written):
    asked = engine.history(session="menu")[-1].decision
    assert engine.decide(VAGUE, session="menu", user="eve", key="asked").id == asked.id
    stored = engine.choose("card_arrival", session="menu", user="eve")
    kept = engine.choose("card_arrival", session="kept", user="eve", state=written["state"])
    for decision in map(engine.settle, (stored, kept)):
        assert (decision.policy.action, decision.policy.goal, decision.failures) == (
            "answer",
            "card_arrival",
            [],
        )
        assert decision.state.turn == 2


def test_every_conversation_goes_on(engine, written):
    for user, then in written["exports"].items():
        for session in then["sessions"]:
            decision = engine.decide("my card was stolen", session=session["session"], user=user)
            assert (decision.parent, decision.failures) == (session["state"]["decision"], [])
            if session["session"] == "held":
                assert decision.policy.action == "handoff"
            else:
                assert next(iter(decision.beliefs.goals)) == "lost_card"
    assert not any(decision.failures for decision in engine.tick())


@pytest.mark.parametrize("thread", ["plain", "paused"])
def test_a_checkpoint_with_an_open_menu_goes_on(engine, files, thread):
    config = {"configurable": {"thread_id": thread, "user": "hal"}}
    with SqliteSaver.from_conn_string(str(files / "checkpoints.db")) as saver:
        graph = chat_graph(engine, checkpointer=saver, interrupt=thread == "paused", idle_seconds=None)
        before = graph.get_state(config).values["messages"]
        asked = engine.lookup(before[-1].response_metadata["conation"]["decision"])
        pick = str(1 + asked.policy.options.index("card_arrival"))
        said = Command(resume=pick) if thread == "paused" else {"messages": [("user", pick)]}
        after = graph.invoke(said, config)["messages"]
    assert (after[:4], len(after), after[-1].text) == (before, 6, ARRIVAL)
    assert engine.lookup(after[-1].response_metadata["conation"]["decision"]).state.turn == 3


def test_memories_lessons_and_procedures_are_still_used(engine):
    assert engine.recall("what is my dog called?", user="ann", k=1)[0].id == "dog"
    engine.remember("I live in York", user="ann", id=LONG_ID)
    homes = [memory for memory in engine.recall("where do I live?", user="ann") if "live in" in memory.text]
    assert [(memory.id, memory.text) for memory in homes] == [(LONG_ID, "I live in York")]

    def lost(user):
        return engine.decide("the plastic has vanished", session=f"new-{user}", user=user).beliefs.goals[
            "lost_card"
        ]

    assert lost("ann") > lost("stranger") + 0.1
    assert len(engine.plugin(ProceduresPlugin).procedures()) == 1
    refund = engine.settle(engine.decide("I want a refund", session="new", user="new"))
    assert refund.guidance.steps == ["find_order", "pay", "answer"]


def test_learners_keep_their_tasks_and_flags(engine):
    tasks = engine.plugin(NextTaskPlugin)
    level = tasks.progress(user="flo").axes["working_memory"].level
    assert tasks.respond("correct", user="flo").axes["working_memory"].level > level
    assert tasks.next_task(user="gus").task is None
    assert engine.protections(user="gus")


def test_a_stream_keeps_its_baseline(engine):
    for _ in range(5):
        advice = engine.plugin(MonitorPlugin).observe({"flow": 27, "pressure": 2.6}, stream="pump")
    assert (advice.alarm, advice.action) == (True, "flush")


def test_a_user_can_be_forgotten(engine):
    engine.forget(user="ann")
    assert not any(engine.export(user="ann")[part] for part in ("sessions", "decisions", "records"))


@since_0_2
@pytest.mark.parametrize("kind", ["chat", "middleware"])
def test_a_call_that_awaits_approval_runs_once(engine, files, kind):
    with SqliteSaver.from_conn_string(str(files / "checkpoints.db")) as saver:
        graph = paying_graph(engine, saver, kind, paid := [])
        state = graph.invoke(Command(resume=True), {"configurable": {"thread_id": kind, "user": "hal"}})
    assert (paid, state["messages"][-1].text) == ([kind], "Paid.")
    assert engine.history(session=kind)[-1].report.reply == "Paid."


@since_0_2
def test_an_open_confirmation_takes_a_yes(engine):
    policy = engine.decide("yes please", session="confirming", user="ida", settle=True).policy
    assert (policy.action, policy.goal) == ("answer", "close_account")


@since_0_2
def test_the_profile_labels_and_alarms_are_kept(engine):
    profile = engine.decide("hello", session="new", user="ida", settle=True).guidance.profile
    assert {fact.text for fact in profile} == {"I'm allergic to peanuts", "I moved to York"}
    (label,) = Workbench(engine).lessons(status="approved")
    assert (label.text, label.goal) == ("a thief took my wallet", "lost_card")
    assert engine.plugin(MonitorPlugin).observe({"flow": 27, "pressure": 2.6}, stream="blocked").alarm
