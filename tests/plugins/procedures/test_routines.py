"""Routines in the bare engine."""

import json

import pytest
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, HumanMessage, messages_to_dict
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader

from conation.errors import InputError
from conation.events import read_events
from conation.plugin import Collection, Plugin, hookimpl
from conation_plugins.procedures import ProceduresPlugin
from conation_plugins.procedures.scene import Scene
from tests.plugins.procedures import library
from tests.plugins.procedures.library import CONFIG, TOOLS, TRANSCRIPTS, reply, run, says


def talk(engine, number, user=None, texts=None, run=run, model=reply):
    """A host's loop. Returns the early calls, and the number of the model's."""
    messages, early, asked = [], [], 0
    who = {"session": f"{user}{number}", "user": user or f"u{number}"}
    for text in texts or says(number):
        messages.append(HumanMessage(text))
        decision = engine.decide(text, **who, defer=True, settle=True)
        assert not decision.failures
        while messages[-1].type != "ai":
            made = engine.look_ups(decision, messages)
            early, asked = early + [(call.name, call.arguments) for call in made], asked + (not made)
            calls = [{"name": call.name, "args": call.arguments, "id": call.id} for call in made]
            message = AIMessage("", tool_calls=calls) if made else model(messages)
            messages += [message, *map(run, message.tool_calls)]
        engine.report(decision, reply=messages[-1].text, messages=messages)
    return early, asked


def called(name, result, **arguments):
    call = {"role": "assistant", "tool_calls": [{"name": name, "args": arguments, "id": name}]}
    return [call, {"role": "tool", "tool_call_id": name, "content": result}]


def names(early):
    return [name for name, _ in early]


@pytest.fixture(autouse=True)
def _no_plugin_fails(caplog):
    yield
    assert [one.message for one in caplog.get_records("call") if one.levelname == "ERROR"] == []


@pytest.fixture
def taught(make_engine):
    engine = make_engine(CONFIG)
    engine.learn(TRANSCRIPTS)
    return engine


def test_it_fills_several_arguments_and_picks_the_item_that_the_user_named(taught):
    early, asked = talk(taught, 100)
    assert early == [
        ("sign_in", {"first": "Ed", "last": "Novak", "postcode": 10700}),
        ("get_member", {"member": "M-10700"}),
        ("get_book", {"book": "B107001"}),
    ]
    assert asked == 3
    assert dict(taught.plugin(ProceduresPlugin).savings()) == {"model_calls": 3, "look_ups": 3, "unused": 0}


def test_nothing_is_fetched_after_a_sign_in_that_says_no(taught):
    early, _ = talk(taught, 0, texts=[says(0)[0], "I am Ann Lee, and my postcode is 99999"])
    assert names(early) == ["sign_in"]


@pytest.mark.parametrize(
    ("yes", "no"),
    [
        (
            "Member ID is confirmed, so go on and help them.",
            "Member ID is not confirmed, so go on and help them.",
        ),
        ("Check Passed ID", "Check Failed ID"),
        ('{"member": "ID", "data": {"kyc": "clear"}}', '{"member": "ID", "data": {"kyc": "refer"}}'),
        ('{"member": "ID", "code": 200}', '{"member": "ID", "code": 401}'),
        ('[{"member": "ID", "match": true}]', '[{"member": "ID", "match": false}]'),
        ("{'member': 'ID', 'ok': True}", "{'member': 'ID', 'ok': False}"),
        tuple(
            json.dumps(dict.fromkeys("abcdefghijklmnopq", 5) | {"member": "ID", "status": s}) for s in "YN"
        ),
    ],
)
def test_a_sign_in_may_say_no_in_any_form(make_engine, yes, no):
    def signed_in(number, verdict):
        result = verdict.replace("ID", f"M-{number}")
        return [("user", "Hi"), *called("sign_in", result), *called("get_member", "{}", member=f"M-{number}")]

    engine = make_engine(CONFIG)
    engine.learn([signed_in(number, yes) for number in range(10, 20)])
    decision = engine.decide("Hi", session="s", user="u", defer=True, settle=True)
    assert [len(engine.look_ups(decision, signed_in(77, one)[:3])) for one in (yes, no)] == [1, 0]


def test_a_sign_in_holds_for_its_own_account_alone(make_engine):
    def visit(number):
        member = f"M-{number}"
        checked = called("check_pin", "ok", member=member)
        return [("user", f"Show {member}"), *checked, *called("get_member", "{}", member=member)]

    engine = make_engine(CONFIG)
    engine.learn([visit(number) + visit(number + 20) for number in range(10, 20)])
    decision = engine.decide("Hi", session="s", user="u", defer=True, settle=True)
    assert [len(engine.look_ups(decision, visit(77) + visit(88)[:end])) for end in (1, 3)] == [0, 1]


def test_nothing_is_fetched_before_a_sign_in_that_the_model_always_waited_for(make_engine):
    def opening(number):
        return f"Good Morning, member M-{10000 + 7 * number} here. {says(number)[0]}"

    engine = make_engine(CONFIG)
    engine.learn([[{"role": "user", "content": opening(n)}, *one[1:]] for n, one in enumerate(TRANSCRIPTS)])
    assert talk(engine, 50, texts=[opening(50)])[0] == []
    assert "get_member" in names(talk(engine, 51, texts=[opening(51), says(51)[1]])[0])


def test_nothing_is_built_on_a_record_other_than_the_one_asked_for(taught):
    def nearest(call):
        result = run(call)
        other = json.dumps({**json.loads(result.text), "member": "M-1"}) if "member" in call["args"] else None
        return result.model_copy(update={"content": other or result.text})

    assert names(talk(taught, 100, run=nearest)[0]) == ["sign_in", "get_member"]


class NoBooks(Plugin):
    name = "no_books"

    @hookimpl
    def review(self, output):
        return "Not that." if getattr(output, "name", "") == "get_book" else None


@pytest.mark.parametrize(
    ("change", "plugins", "made"),
    [
        ({"tools": TOOLS[:2]}, [], 2),
        ({"tools": [*TOOLS[:2], {**TOOLS[2], "requires": ["check_pin"]}]}, [], 2),
        ({"soul": {"guardrails": ["Never call `get_book`"]}}, [], 2),
        ({}, [NoBooks], 2),
        ({"disabled": ["look_up"]}, [], 0),
        ({"shadow": True}, [], 0),
        ({"costs": {"look_up": 1000}}, [], 0),
        ({"costs": {"model_call": 0, "look_up": 0.1}}, [], 0),
    ],
)
def test_the_config_the_gate_and_the_costs_have_the_last_word(taught, make_engine, change, plugins, made):
    early, _ = talk(make_engine(CONFIG | change, plugins=plugins), 100)
    assert names(early) == ["sign_in", "get_member"][:made]


def test_no_value_is_stored(taught):
    talk(taught, 100)
    for topic in ("procedures", "procedures.runs"):
        held = json.dumps([one.data for one in taught.store.records(Collection(topic, "default"))]).lower()
        assert "get_member.loans[].book" in held
        values = ["novak", "okafor", "m-1", "b100", "example.org", "10700", *map(str.lower, library.TITLES)]
        assert [value for value in values if value in held] == []


def test_it_learns_as_it_goes_and_forgets_with_its_users(make_engine):
    engine = make_engine(CONFIG)
    asked = [talk(engine, number)[1] for number in range(9)]
    assert (asked[:3], asked[-1]) == ([6, 6, 6], 3)
    assert "crystallize" in [one.decision.policy.action for one in engine.history()]
    for number in range(7):
        engine.forget(user=f"u{number}")
    assert engine.plugin(ProceduresPlugin).routines() == []


def test_one_user_teaches_only_themselves_and_anonymous_ones_nobody(make_engine):
    engine = make_engine(CONFIG)
    for number in range(6):
        talk(engine, number, user=f"anonymous:{number}")
        own, _ = talk(engine, number, user="zelda")
    assert own
    assert talk(engine, 100)[0] == []


def test_a_routine_whose_tool_fails_retires_but_not_for_one_user(taught):
    def broken(call):
        result = run(call)
        return result.model_copy(update={"status": "error"}) if call["name"] == "get_book" else result

    for number in range(6):
        assert "get_book" in names(talk(taught, 100 + number, user="zelda", run=broken)[0])
    made = [names(talk(taught, 200 + number, run=broken)[0]) for number in range(4)]
    assert made[-1] == ["sign_in", "get_member"]


def test_a_routine_that_stops_paying_retires(taught):
    def no_need(prompt):
        is_in = any(one.name == "get_member" for one in prompt)
        return AIMessage(f"See {json.loads(prompt[6].text)['email']}") if is_in else reply(prompt)

    made = [names(talk(taught, 100 + number, model=no_need)[0]) for number in range(5)]
    assert ("get_book" in made[0], made[-1]) == (True, ["sign_in", "get_member"])
    assert taught.plugin(ProceduresPlugin).savings().unused >= 2


def test_with_learning_off_routines_run_and_are_counted(taught, make_engine):
    engine = make_engine(CONFIG | {"learning": False})
    before = engine.plugin(ProceduresPlugin).procedures()
    assert talk(engine, 100)[1] == 3
    assert engine.plugin(ProceduresPlugin).savings().model_calls == 3
    assert engine.plugin(ProceduresPlugin).procedures() == before


def test_learning_twice_changes_nothing_and_stays_in_its_tenant(taught):
    before = taught.plugin(ProceduresPlugin).procedures()
    assert len(taught.learn(TRANSCRIPTS)) == 3
    assert taught.plugin(ProceduresPlugin).procedures() == before
    assert taught.plugin(ProceduresPlugin).procedures(tenant="other") == []


def test_requests_become_examples_of_their_tools_goal_at_once(make_engine):
    goals = [
        {"name": "keep", "tool": "renew_loan", "examples": ["extend my due date"]},
        {"name": "hours", "examples": ["good morning, when are you open?", "opening hours"]},
    ]
    engine, text = make_engine(CONFIG | {"goals": goals}), "Good Morning, I would like to renew Hamlet"
    before = engine.decide(text, session="a", user="a").beliefs.goals["keep"]
    assert "keep: 1 examples" in engine.learn(TRANSCRIPTS)  # the five titles are masked alike
    assert engine.decide(text, session="b", user="b").beliefs.goals["keep"] > max(before, 0.8)


def test_the_savings_are_metrics(taught, make_engine):
    reader = InMemoryMetricReader()
    talk(make_engine(CONFIG, meter_provider=MeterProvider([reader])), 100)
    metrics = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
    assert [m.data.data_points[0].value for m in metrics if m.name == "conation.model_calls.saved"] == [3]


def test_every_form_of_message_reads_alike():
    messages = library.transcript(1)
    forms = [TRANSCRIPTS[1], messages_to_dict(messages), dumpd(messages), [m.model_dump() for m in messages]]
    assert [read_events(form) for form in forms] == [read_events(messages)] * 4


@pytest.mark.parametrize(
    "given", ["text", [["hello"]], [[{"role": "customer", "content": "Hi"}]], [5], [called("", "ok")]]
)
def test_bad_transcripts_are_named(make_engine, given):
    with pytest.raises(InputError, match=r"^conversations"):
        make_engine(CONFIG).learn(given)


@pytest.mark.parametrize(
    ("result", "value", "source"),
    [
        ('{"Desk Lamp": "68", "Grill": "69"}', "69", "t.*.(value)"),
        ('{"cards": {"visa_12": {"kind": "a"}}}', "visa_12", "t.cards.*.(key)"),
        ("{'loan': {'id': 7, 'late': None}}", 7, "t.loan.id"),
        ('[[{"id": 7}]]', 7, "t[][].id"),
        ("Found ticket #TK-881.", "#TK-881", "<#CODE-> in the result of t"),
        ("Lives in New York now", "New York", "<Word Word> in the result of t"),
    ],
)
def test_a_source_holds_no_key_that_is_data(result, value, source):
    events = read_events([("user", "Hi"), *called("t", result)])
    way = (scene := Scene(events, ())).explain(2, {"x": value})
    assert list(map(str, way[0].sources)) == [source]
    assert {"x": str(value)} in [one.arguments for one in scene.candidates(2, "next", way)]
