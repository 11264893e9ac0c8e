import asyncio
import math
import threading
from dataclasses import replace

import pytest
import sqlalchemy as sa

from conation import Engine, ToolCall
from conation.errors import ConfigError, PluginError
from conation.plugin import (
    Act,
    Beliefs,
    Branch,
    Collection,
    Ending,
    Guidance,
    Homeostasis,
    Plugin,
    Policy,
    Questions,
    Record,
    Selection,
    Settings,
    hookimpl,
)
from tests.framework.support import BARE, CONFIRMATIONS, WHO


def plugin_with(hook, function, **attributes):
    return type("Odd", (Plugin,), {"name": "odd", hook: hookimpl(function), **attributes})


def nan_costs(self, turn):
    return replace(turn.preferences, costs=turn.preferences.costs.model_copy(update={"wrong": math.nan}))


@pytest.mark.parametrize(
    ("hook", "function"),
    [
        ("perceive", lambda self: 1 / 0),
        ("classify", lambda self: {"a": math.nan}),
        ("preferences", nan_costs),
        ("regulate", lambda self: Homeostasis(arousal=math.nan)),
        ("believe", lambda self: Beliefs(knowledge=math.nan)),
        ("believe", lambda self, turn: turn.beliefs.with_hazard("load", math.nan)),
        ("believe", lambda self: "a"),
        ("believe", lambda self, state: state.update(n=math.nan)),
        ("believe", lambda self, turn: turn.put(turn.collection("x"), Record("k", {"n": math.nan}))),
        ("propose", lambda self: [Act("NEW", "new", math.nan, [Branch()], "")]),
        ("propose", lambda self: [Act("NEW", "new", 0, [Branch(0.5)], "")]),
        (
            "propose",
            lambda self: [Act("NEW", "new", 0, [Branch(later_cost=-9)], "", arguments={"x": object()})],
        ),
        ("propose", lambda self: [Act(None, 7, 0, [Branch(later_cost=-9)], "")]),
        ("propose", lambda self: [Questions(CONFIRMATIONS, [0.01] * 2, lambda index: 1 / 0)]),
        ("propose", lambda self: [Questions(CONFIRMATIONS, [0.01] * 2, lambda index: "Which?")]),
        ("propose", lambda self: [Ending("call_back", [0] * 6)]),
        ("propose", lambda self: [Ending(Policy(type="A", action="a", arguments={"x": object()}), [0] * 6)]),
        ("select", lambda self: Selection(Policy(type="NEW", action="new"))),
        ("select", lambda self, candidates: Selection(candidates[0].policy, reason=7)),
        ("guide", lambda self: 1 / 0),
    ],
)
def test_a_failing_plugin_is_skipped_and_named(make_bare, caplog, hook, function):
    decision = make_bare(plugin_with(hook, function)).decide("0.99", **WHO)
    assert decision.policy.goal == "a"
    assert [failure.plugin for failure in decision.failures] == ["odd"]
    assert "'odd' failed" in caplog.text


def test_a_failure_undoes_the_plugins_state_and_writes(make_bare):
    def believe(self, turn, state):
        state["seen"] = turn.observation.text
        turn.put(turn.collection("x"), Record(turn.observation.text))
        assert turn.observation.text == "0.99"

    engine = make_bare(plugin_with("believe", believe))
    engine.decide("0.99", **WHO)
    assert engine.decide("0.98", **WHO).state.plugins["odd"] == {"seen": "0.99"}
    assert [record.key for record in engine.store.records(Collection("x", "default", "u"))] == ["0.99"]


def test_a_required_plugin_that_fails_stores_nothing(make_bare):
    engine = make_bare(plugin_with("believe", lambda self: 1 / 0, required=True))
    with pytest.raises(PluginError, match="'odd' failed in believe"):
        engine.decide("0.99", **WHO)
    assert engine.history() == []


def test_an_act_that_nobody_performs_names_its_plugin(make_bare):
    engine = make_bare(
        plugin_with("propose", lambda self: [Act("NEW", "new", 0, [Branch(later_cost=-9)], "")])
    )
    decision = engine.perform(engine.decide("0.99", **WHO))
    assert decision.policy.goal == "a"
    assert [(failure.plugin, failure.hook) for failure in decision.failures] == [("odd", "perform")]


def test_changing_a_decision_changes_no_later_one(make_bare):
    constant = Guidance(instructions=["Be brief."], steps=["greet"])
    engine = make_bare(plugin_with("guide", lambda self: constant), plugins={"stated": False})
    first = engine.decide("hello", **WHO)
    for shared in (first.guidance.instructions, first.guidance.steps, first.policy.options):
        shared.append("secret")
    first.beliefs.hazards["secret"] = 0.5
    assert "secret" not in engine.decide("hello", session="t", user="v").model_dump_json()


def test_a_plugins_tables_need_no_migrations(make_bare):
    notes = sa.Table("notes", sa.MetaData(), sa.Column("tenant", sa.Text), sa.Column("user", sa.Text))
    engine = make_bare(plugin_with("believe", lambda self: None, tables=notes.metadata))
    with engine.store.transaction() as transaction:
        transaction.connection.execute(notes.insert().values(tenant="default", user="u"))
    assert len(engine.export(user="u")["notes"]) == 1
    engine.forget(user="u")
    assert engine.export(user="u")["notes"] == []


def test_a_failing_guard_closes(make_bare):
    assert (
        make_bare(plugin_with("guard", lambda self: 1 / 0)).decide("0.9 0.5", **WHO).policy.action
        == "handoff"
    )
    assert "failed" in make_bare(plugin_with("review", lambda self: 1 / 0)).review(ToolCall(name="pay"))


def test_a_plugin_adds_a_way_to_end_the_turn(make_bare):
    callback = Ending(Policy(type="CALLBACK", action="call_back", text="We will ring you."), [0.6] * 6)
    engine = make_bare(plugin_with("propose", lambda self: [callback]))
    assert [engine.decide(text, **WHO).policy.action for text in ("0.5", "0.99")] == ["call_back", "answer"]


async def test_async_hooks_are_awaited_from_both_kinds_of_call(make_bare):
    loops = []

    async def perceive(self):
        await asyncio.sleep(0)
        loops.append(asyncio.get_running_loop())

    engine = make_bare(plugin_with("perceive", perceive))
    await engine.adecide("0.99", **WHO)
    engine.decide("0.99", **WHO)
    assert [loop is asyncio.get_running_loop() for loop in loops] == [True, False]


async def test_waiting_hooks_hold_no_worker(make_bare):
    barrier = asyncio.Barrier(20)

    async def perceive(self):
        await barrier.wait()

    engine = make_bare(plugin_with("perceive", perceive), workers=1)
    calls = [engine.adecide("0.99", session=str(number), user="u") for number in range(20)]
    assert not any(decision.failures for decision in await asyncio.wait_for(asyncio.gather(*calls), 30))


async def test_a_hook_that_blocks_holds_up_no_other_worker(make_bare):
    barrier = threading.Barrier(4)
    engine = make_bare(plugin_with("perceive", lambda self: barrier.wait(30)), workers=4)
    calls = [engine.adecide("0.99", session=str(number), user="u") for number in range(4)]
    assert not any(decision.failures for decision in await asyncio.gather(*calls))


async def waits(self):
    pass


@pytest.mark.parametrize(
    ("plugin", "message"),
    [
        (plugin_with("belive", lambda self: None), "Did you mean 'believe'"),
        (plugin_with("believe", lambda self, message: None), "message"),
        (plugin_with("believe", waits), "cannot be async"),
        (plugin_with("believe", lambda self, turn=None: None), "gives 'turn' a default"),
        (object(), "not a plugin"),
    ],
)
def test_a_malformed_plugin_is_refused_at_the_start(plugin, message):
    with pytest.raises(PluginError, match=message):
        Engine({"plugins": BARE, "database": "sqlite://"}, plugins=[plugin])


def test_plugin_settings_are_validated():
    class Sized(Settings):
        size: int = 1

    odd = plugin_with("believe", lambda self: None, settings_model=Sized)
    with pytest.raises(ConfigError, match=r"plugins\.odd\.size: got 'big'"):
        Engine({"plugins": {"odd": {"size": "big"}}}, plugins=[odd])
    with pytest.raises(ConfigError, match="Did you mean 'memory'"):
        Engine({"plugins": {"memroy": False}})
