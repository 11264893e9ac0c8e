"""The gate in the bare engine, and the early question under the same rules."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from conation import ToolCall
from conation.errors import ConfigError, ConflictError, InputError
from conation.finding import Finder
from conation.replies import stock_reply

WHO = {"session": "s", "user": "ann", "settle": True}
CANCEL = ToolCall(name="stop_order", arguments={"number": "A-1042"})
OTHER = ToolCall(name="stop_order", arguments={"number": "A-1043"})
GATED = {"tools": [{"name": "stop_order", "confirm": True}], "defer": True}
GOALS = [
    {"name": "cancel", "tool": "stop_order", "confirm": True, "examples": ["cancel my order", "call it off"]},
    {"name": "track", "examples": ["where is my order", "has it shipped"]},
]


def outcomes(engine, decision, *calls):
    return [verdict.outcome for verdict in engine.gate(decision, calls).verdicts]


def test_held_then_run_once_among_many_workers(make_engine):
    spans, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    engine, second = make_engine(GATED, tracer_provider=provider), make_engine(GATED)
    first = engine.decide("Cancel A-1042", **WHO)
    asked = engine.gate(first, [CANCEL]).decision
    assert (asked.policy.action, engine.gate(first.id, [CANCEL]).decision) == ("ask", asked)
    agreed = engine.decide("yes", **WHO)
    with ThreadPoolExecutor(4) as pool:
        got = sorted(pool.map(lambda one: outcomes(one, agreed, CANCEL)[0], [engine, second] * 2))
    assert got == ["repeated"] * 3 + ["run"]
    engine.ran(agreed, CANCEL, result="Cancelled.")
    assert engine.gate(agreed, [CANCEL]).verdicts[0].result == "Cancelled."
    with pytest.raises(ConflictError):
        engine.gate(first, [OTHER])
    traced = {s.attributes.get("conation.gate.outcome") for s in spans.get_finished_spans()}
    assert {"held", "repeated"} <= traced
    entries = Finder.of(engine).transcript(session="s").entries
    assert [call.outcome for call in entries[0].calls] == ["held", "held"]
    engine.prune(before=datetime.now(UTC))
    assert engine.keeper.records.read("default", "ann", "s").calls == []


def test_bad_input_is_named(make_engine):
    engine = make_engine(GATED)
    with pytest.raises(InputError, match=r"calls: .* Give a list of ToolCall"):
        engine.gate(engine.decide("Hello", **WHO), CANCEL)
    with pytest.raises(ConfigError, match="listed twice"):
        make_engine({"tools": [{"name": "pay"}, {"name": "pay", "confirm": True}]})


@pytest.fixture
def early(make_engine):
    """With `defer` off, and the early question just asked."""
    now = [1.8e9]
    engine = make_engine({"goals": GOALS}, clock=lambda: now[0])
    assert engine.decide("cancel my order", **WHO).policy.options == ["cancel"]
    return engine, now


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
class TestTheEarlyQuestion:
    def test_a_yes_covers_one_call_in_its_own_turn(self, early):
        engine, _ = early
        agreed = engine.decide("👍🏽", **WHO)
        assert (agreed.policy.goal, outcomes(engine, agreed, CANCEL, OTHER)) == ("cancel", ["run", "held"])

    def test_a_yes_is_not_for_another_amount(self, make_engine):
        goal = {"name": "pay", "tool": "pay_bill", "confirm": True, "examples": ["pay a bill"]}
        engine = make_engine({"goals": [goal, GOALS[1]]})
        assert engine.decide("pay a bill of 40", **WHO).policy.options == ["pay"]
        assert turn(engine, "yes", pay("Acme Water", 400), WATER) == ["held", "run"]

    def test_a_yes_does_not_reach_past_the_next_message(self, early):
        engine, _ = early
        engine.report(engine.decide("yes", **WHO), reply="Which order?")
        assert outcomes(engine, engine.decide("A-1042", **WHO), CANCEL) == ["held"]

    @pytest.mark.parametrize("text", ["yes, only if it's free", "correct the address instead", "sure, later"])
    def test_a_hedge_is_no_yes(self, early, text):
        engine, _ = early
        assert engine.decide(text, **WHO).policy.goal != "cancel"

    def test_a_hedge_is_asked_about_again(self, early):
        engine, _ = early
        assert engine.decide("yes, only if it's free", **WHO).policy.options == ["cancel"]
        assert engine.decide("um yes", **WHO).policy.goal == "cancel"

    def test_a_yes_comes_too_late(self, early):
        engine, now = early
        now[0] += 30 * 86400
        assert engine.decide("ok", **WHO).policy.goal != "cancel"

    def test_a_no_is_acknowledged(self, early):
        engine, _ = early
        refused = engine.decide("no", **WHO)
        assert stock_reply(engine.config, refused) == engine.config.goals.small_talk.stop
        assert outcomes(engine, refused, CANCEL) == ["declined"]


def test_an_angry_emoji_is_not_taken_for_assent(make_engine):
    engine = make_engine({"goals": GOALS})
    engine.decide("where is my order", **WHO)
    assert engine.decide("👎🏽", **WHO).reading.fails > 0.5


def pay(payee, amount):
    return ToolCall(name="pay_bill", arguments={"payee": payee, "amount": amount})


WATER, GAS = pay("Acme Water", 40), pay("City Gas", 75)
BILLS = {"tools": [{"name": "pay_bill", "confirm": True}], "defer": True}


def turn(engine, text, *calls, **options):
    """The outcomes of a turn's calls. Those that are let through succeed."""
    decision = engine.decide(text, **WHO)
    got = [verdict.outcome for verdict in engine.gate(decision, calls, **options).verdicts]
    for call, outcome in zip(calls, got, strict=True):
        if outcome == "run":
            engine.ran(decision, call, result="Done.")
    return got


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
class TestOnce:
    def test_a_yes_that_names_one_call_leaves_out_the_other(self, make_engine):
        engine = make_engine(BILLS)
        assert turn(engine, "Pay my bills", WATER, GAS) == ["held", "held"]
        assert turn(engine, "yes pay Acme Water", WATER, GAS) == ["run", "held"]

    def test_another_spelling_is_no_second_consent(self, make_engine):
        calls = WATER, pay("Acme", 40), pay("Acme Water", "40")
        got = turn(make_engine(BILLS), "yes", *calls, last_reply="Shall I pay Acme Water $40?")
        assert got == ["run", "held", "repeated"]

    def test_the_same_payment_may_be_asked_for_again(self, make_engine):
        engine, asked = make_engine(BILLS), {"last_reply": "Shall I pay Acme Water $40?"}
        assert turn(engine, "yes, pay it", WATER, **asked) == ["run"]
        assert turn(engine, "yes", WATER, **asked) == ["repeated"]
        engine.decide("Pay Acme Water 40 again", **WHO)
        assert turn(engine, "yes", WATER, **asked) == ["run"]
        assert turn(engine, "send them 40 more", WATER) == ["held"]

    def test_only_a_request_runs_a_call_again(self, make_engine):
        engine, book = make_engine({"defer": True}), ToolCall(name="book_class", arguments={"name": "yoga"})
        assert turn(engine, "Book yoga", book) == ["run"]
        for text in (
            "see you again",
            "did you book it twice?",
            "I have another question",
            "ok, don't book more",
        ):
            assert turn(engine, text, book) == ["repeated"], text
        assert turn(engine, "no, book it again", book) == ["run"]
        assert turn(engine, "cancel it", book.model_copy(update={"name": "cancel_class"})) == ["run"]
        assert turn(engine, "oops, put me back in", book) == ["run"]

    def test_a_name_tells_a_poll_from_an_action(self, make_engine):
        acts = make_engine({}).tools.acts
        assert {acts(name) for name in ("job_status", "transfer_status", "order_lookup", "crm_get_user")} == {
            False
        }
        assert {acts(name) for name in ("set_status", "order_pizza", "check_in", "shop_create_refund")} == {
            True
        }
