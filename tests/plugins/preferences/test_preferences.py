import pytest

from conation import ToolCall
from conation.errors import ConfigError
from tests.framework.support import BARE, WHO, Stated
from tests.plugins.embedders import Narrow


@pytest.fixture
def with_soul(make_engine):
    goals = [{"name": "a", "tool": "wire_money"}, {"name": "b"}]
    return lambda **soul: make_engine({"soul": soul, "goals": goals, "plugins": BARE}, plugins=[Stated])


@pytest.mark.parametrize(
    ("message", "value", "without", "with_value"),
    [
        ("0.92", "Accuracy", "answer", "ask"),
        ("0.85", "brevity", "ask", "answer"),
        ("0.97", {"name": "Measure twice", "costs": {"wrong": 9}}, "answer", "ask"),
        ("0.905", "honesty", "answer", "ask"),
        ("0.905", "patience", "answer", "ask"),
        ("0.92", "be precise", "answer", "ask"),
        ("0.905", "We value being honest with customers", "answer", "ask"),
        ("0.85", "Speed over accuracy", "ask", "answer"),
        ("0.92", "do not guess", "answer", "ask"),
        ("0.905", "wit", "answer", "answer"),
        ("0.92", "Never let accuracy get in the way", "answer", "answer"),
    ],
)
def test_a_value_changes_a_decision(with_soul, message, value, without, with_value):
    assert with_soul().decide(message, **WHO).policy.action == without
    assert with_soul(values=[value]).decide(message, **WHO).policy.action == with_value


@pytest.mark.parametrize("check", [{"goals": ["a"]}, {"tools": ["wire_money"]}])
def test_a_forbidden_goal_is_handed_off(with_soul, check):
    decision = with_soul(guardrails=[{"rule": "No transfers", **check}]).decide("0.99", **WHO)
    assert decision.policy.action == "handoff"
    assert "No transfers" in decision.reason


def test_a_misspelt_goal_in_a_guardrail_is_refused(with_soul):
    with pytest.raises(ConfigError, match="no goal 'aa'"):
        with_soul(guardrails=[{"rule": "No", "goals": ["aa"]}])


def test_replies_and_tool_calls_are_reviewed(with_soul):
    promise = 'Never say "guaranteed return"'
    cards = {"rule": "cards", "patterns": [r"\d{16}"], "tools": ["wire_money"]}
    advice = {"rule": "advice", "examples": ["You should buy shares in this company."]}
    engine = with_soul(guardrails=[promise, cards, advice])
    assert engine.reviews_replies
    assert engine.review("It is a **Guaranteed**\n return!") == promise
    assert engine.review("Hello. I think you should buy shares of that company.") == "advice"
    assert engine.review(ToolCall(name="wire_money")) == "cards"
    assert engine.review(ToolCall(name="mail", arguments={"to": [{"card": 4111111111111111}]})) == "cards"
    assert engine.review("Your card should arrive on Monday.") is None
    assert engine.review(ToolCall(name="mail", arguments={"body": "Hello"})) is None


def test_examples_suit_an_embedder_that_finds_all_texts_alike(make_engine, embedder):
    advice = {"rule": "advice", "examples": ["You should buy shares in this company."]}
    engine = make_engine({"soul": {"guardrails": [advice]}, "plugins": BARE}, embedder=Narrow(embedder))
    assert engine.review("The weather is lovely.") is None
    assert engine.review("The company was founded in 1990.") is None
    assert engine.review("I think you should buy shares of that company.") == "advice"


def test_replies_may_stream_when_no_guardrail_reads_them(with_soul):
    assert not with_soul(guardrails=["Be kind", {"rule": "No", "tools": ["wire_money"]}]).reviews_replies


@pytest.mark.parametrize("quoted", ["'it's free'", "\u2018it’s free’", "`it's free`"])
def test_any_quotation_marks_name_a_banned_phrase(with_soul, quoted):
    engine = with_soul(guardrails=[rule := f"Don't say {quoted} of our customers' loans, it's wrong"])
    assert engine.review("Yes, it's free.") == rule
    assert engine.review("Our customers' loans aren't.") is None
