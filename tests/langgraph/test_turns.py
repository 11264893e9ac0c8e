"""What holds for the relay, the chat graph and the middleware alike."""

import time
from dataclasses import dataclass

import pytest
from langchain_core.messages import AIMessage
from langchain_core.messages.utils import count_tokens_approximately
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from conation.errors import InputError, OwnershipError
from conation.plugin import Plugin
from conation.plugin.hooks import hookimpl
from conation.testing.chat import FakeChatModel
from conation_langgraph import chat_graph
from tests.langgraph.support import FOREIGN, LOST, NO_REFUNDS, VAGUE, actions, says, texts, thread, with_menus

PERSON = "I want to talk to a human"
IMAGE = [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}]


@with_menus
def test_question_then_answer_then_handoff(build, engine, model, driver):
    graph = build(engine, model)
    question = driver.say(graph, VAGUE)
    options = question.response_metadata["conation"]["options"]
    assert set(options) <= {"lost_card", "card_arrival"}
    assert model.prompts == []
    picked = driver.invoke(graph, says("That one", additional_kwargs={"option": options[0]}), thread())
    assert picked["messages"][-1].text == "Here is my answer."
    assert f"The user's goal is {options[0]}" in model.prompts[0][-1].text
    transcript = driver.invoke(graph, says(PERSON), thread())["messages"]
    assert [message.type for message in transcript] == ["human", "ai"] * 3
    assert [logged.report.reply for logged in engine.history()] == texts(transcript[1::2])
    assert actions(engine) == ["ask", "answer", "handoff"]


def test_inward_decisions_are_streamed_and_guide_the_one_reply(build, make_engine, model, driver):
    engine = make_engine()
    engine.remember("My dog is called Rex.", user="ann")
    events = driver.stream(build(engine, model), says("What is my dog called?"), ["custom", "values"])
    decisions = [event["conation"] for mode, event in events if mode == "custom"]
    assert [decision.policy.action for decision in decisions] == ["retrieve", "answer"]
    assert all(decision.reason for decision in decisions)
    assert "Rex" in model.prompts[0][-1].text
    assert texts(events[-1][1]["messages"]) == ["What is my dog called?", "Here is my answer."]


def test_only_the_reply_reaches_the_token_stream(build, bank, model, driver):
    class Consults(Plugin):
        name = "consults"

        @hookimpl
        def perceive(self, turn):
            private.invoke("What do you think?")

    private = FakeChatModel(replies=["Private thoughts."])
    graph = build(engine := bank(plugins=[Consults]), model)
    assert driver.tokens(graph, says(LOST)) == ["Here ", "is ", "my ", "answer."]
    assert driver.tokens(graph, says(PERSON)) == [engine.config.replies.person]
    assert private.prompts


def test_a_forbidden_reply_is_replaced_and_reported(build, bank, driver):
    engine = bank(NO_REFUNDS)
    graph = build(engine, FakeChatModel(replies=["You get a full refund."]))
    transcript = driver.invoke(graph, says(LOST), thread())["messages"]
    assert texts(transcript) == [LOST, engine.config.replies.refused]
    assert engine.history()[-1].report.refusals == 1


def test_no_guardrail_replaces_the_owners_words_for_a_handoff(build, bank, model):
    engine = bank({**NO_REFUNDS, "defer": False, "replies": {"handoff": "Ring us for a full refund."}})
    assert (
        build(engine, model).invoke(says(FOREIGN), thread())["messages"][-1].text
        == "Ring us for a full refund."
    )


@pytest.mark.parametrize("content", ["", "  \n", IMAGE])
@with_menus
def test_a_message_without_text_gets_a_reply_and_leaves_the_question_open(build, engine, model, content):
    graph = build(engine, model)
    option = graph.invoke(says(VAGUE), thread())["messages"][-1].response_metadata["conation"]["options"][0]
    assert graph.invoke(says(content), thread())["messages"][-1].text == engine.config.replies.empty
    graph.invoke(says("That one", additional_kwargs={"option": option}), thread())
    assert [logged.decision.trigger for logged in engine.history()] == ["message", "choice"]


def test_text_blocks_are_read_apart(build, engine, model):
    blocks = [{"type": "text", "text": LOST}, *IMAGE, {"type": "text", "text": "yesterday"}]
    build(engine, model).invoke(says(blocks), thread())
    assert engine.history()[0].decision.message == f"{LOST}\nyesterday"


def test_a_button_of_an_older_question_counts_as_its_words(build, engine, model):
    build(engine, model).invoke(says(LOST, additional_kwargs={"option": "lost_card"}), thread())
    assert engine.history()[0].decision.message == LOST


def test_without_its_database_the_user_still_gets_a_reply(build, engine, model, driver, caplog):
    graph = build(engine, model)
    engine.store.close()
    assert texts(driver.invoke(graph, says(LOST), thread())["messages"]) == [
        LOST,
        engine.config.replies.error,
    ]
    assert "No decision could be made" in caplog.text


def test_a_reply_survives_a_report_that_fails(build, engine, caplog):
    def answer_as_the_database_goes(_):
        engine.store.close()
        return "Freeze it."

    graph = build(engine, FakeChatModel(replies=[answer_as_the_database_goes]))
    assert texts(graph.invoke(says(LOST), thread())["messages"]) == [LOST, "Freeze it."]
    assert "could not be reported" in caplog.text


def test_shadow_records_and_never_steers(build, bank, driver):
    engine, model = (
        bank({"shadow": True, "defer": False, **NO_REFUNDS}),
        FakeChatModel(replies=["A full refund."]),
    )
    graph = build(engine, model)
    assert [driver.say(graph, text).text for text in (VAGUE, FOREIGN, "")] == ["A full refund."] * 3
    assert texts(model.prompts[0]) == [VAGUE]
    assert actions(engine) == ["ask", "handoff"]
    engine.store.close()
    assert driver.say(graph, LOST).text == "A full refund."


def test_user_and_tenant_come_from_the_context_or_the_config(build, engine, model):
    @dataclass
    class Context:
        user_id: int
        tenant: str

    graph = build(engine, model)
    graph.invoke(says(LOST), {"configurable": {"thread_id": 7}}, context=Context(42, "acme"))
    graph.invoke(says(LOST), thread("t", "bob", tenant="acme"))
    found = [(logged.decision.session, logged.decision.user) for logged in engine.history(tenant="acme")]
    assert found == [("7", "42"), ("t", "bob")]
    with pytest.raises(InputError, match="user: got ''"):
        graph.invoke(says(LOST), thread("other", ""))


@pytest.mark.parametrize("other", [thread(user="bob"), thread(user=None), thread(tenant="acme")])
def test_a_thread_belongs_to_its_user(build, engine, model, other):
    graph = build(engine, model)
    graph.invoke(says(LOST, id="m1"), thread())
    with pytest.raises(OwnershipError):
        graph.invoke(says(LOST), other)
    assert len(model.prompts) == 1


@pytest.mark.parametrize("threads", [("a", "b"), (None, None)])
def test_conversations_without_a_user_share_nothing(build, engine, model, threads):
    graph = build(engine, model, checkpointer=None)
    for id in threads:
        graph.invoke(says(LOST, id="1"), thread(id, user=None))
    assert len({logged.decision.user for logged in engine.history()}) == 2


def test_after_reflection_the_model_sees_its_budget_and_the_transcript_stays_whole(build, make_engine, model):
    engine = make_engine({"limits": {"context_tokens": 400}})
    graph = build(engine, model)
    for day in range(14):
        state = graph.invoke(says(f"On day {day} I walked along the river. " * 6), thread())
    assert "reflect" in actions(engine)
    assert len(state["messages"]) == 28
    assert (
        count_tokens_approximately(model.prompts[-1]) <= 400 < count_tokens_approximately(state["messages"])
    )
    assert model.prompts[-1][-2].text == state["messages"][-2].text


def test_the_host_sets_affect_and_rules_out_actions(build, engine, model):
    config = thread(conation={"affect": {"arousal": 0.5}, "without": ["ask"]})
    build(engine, model).invoke(says(VAGUE), config)
    decision = engine.history()[0].decision
    assert (decision.homeostasis.arousal, decision.policy.action != "ask") == (0.5, True)


def test_a_mistyped_option_of_a_turn_is_not_ignored(engine, caplog):
    reply = chat_graph(engine).invoke(says(LOST), thread(conation={"witout": ["ask"]}))["messages"][-1]
    assert reply.text == engine.config.replies.error
    assert "conation: got ['witout']" in caplog.text


def test_a_message_with_half_an_emoji_is_answered(engine):
    assert chat_graph(engine).invoke(says(f"{LOST} \ud83d"))["messages"][-1].text == "Freeze it in the app."


def test_idle_conversations_are_ticked_off_the_reply_path(build, bank, model):
    class Watches(Plugin):
        name = "watches"

        @hookimpl
        def perceive(self, turn):
            kinds.append(turn.observation.kind)

    kinds = []
    build(bank(plugins=[Watches]), model, idle_seconds=0.05).invoke(says(LOST), thread())
    deadline = time.monotonic() + 20
    while "tick" not in kinds and time.monotonic() < deadline:
        time.sleep(0.01)
    assert kinds[:2] == ["message", "tick"]


def test_spans_nest_under_the_hosts(build, bank, model, driver):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    graph = build(bank(tracer_provider=provider), model)
    exporter.clear()
    with provider.get_tracer("host").start_as_current_span("request") as request:
        assert isinstance(driver.say(graph, LOST), AIMessage)
    (plan,) = [span for span in exporter.get_finished_spans() if span.name.startswith("plan")]
    assert plan.parent.span_id == request.context.span_id


def test_spans_nest_under_openinferences(build, bank, model, driver):
    instrumentor = pytest.importorskip("openinference.instrumentation.langchain").LangChainInstrumentor()
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    graph = build(bank(tracer_provider=provider), model)
    exporter.clear()
    instrumentor.instrument(tracer_provider=provider)
    try:
        driver.say(graph, LOST)
    finally:
        instrumentor.uninstrument()
    spans = exporter.get_finished_spans()
    assert any(span.name.startswith("plan") for span in spans)
    assert len({span.context.trace_id for span in spans}) == 1


def test_the_empty_user_id_of_langgraphs_server_is_no_user(build, engine, model):
    build(engine, model).invoke(says(LOST), {"configurable": {"thread_id": "t", "user_id": ""}})
    assert engine.history()[0].decision.user == "anonymous:t"
