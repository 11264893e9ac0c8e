"""Spans and metrics, read back through the real SDK."""

import json

import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF

from conation.errors import InputError
from conation.plugin import Plugin, hookimpl
from conation.telemetry import CAPTURE
from conation.telemetry.attributes import TERMS
from tests.framework.support import BARE, Stated

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
WHO = {"session": "s1", "user": "zanzibar@example.com"}


class Recorder:
    def __init__(self):
        self.exporter, self.reader, self.provider = (
            InMemorySpanExporter(),
            InMemoryMetricReader(),
            TracerProvider(),
        )
        self.provider.add_span_processor(SimpleSpanProcessor(self.exporter))
        self.options = {"tracer_provider": self.provider, "meter_provider": MeterProvider([self.reader])}

    def spans(self, name=None):
        return [span for span in self.exporter.get_finished_spans() if name in (None, span.name)]

    def points(self, name):
        (resource,) = self.reader.get_metrics_data().resource_metrics
        found = [
            metric for scope in resource.scope_metrics for metric in scope.metrics if metric.name == name
        ]
        return [point for metric in found for point in metric.data.data_points]


@pytest.fixture
def seen(monkeypatch):
    monkeypatch.delenv(CAPTURE, raising=False)
    return Recorder()


class Quoting(Plugin):
    name = "quoting"

    @hookimpl
    def perceive(self, turn):
        raise ValueError(turn.observation.text)


def converse(engine):
    """Every kind of call, with one telltale word in whatever the user or the model wrote."""
    engine.remember("My dog is called Zanzibar", user=WHO["user"])
    engine.remember("Zanzibar the dog likes long walks", user=WHO["user"])
    engine.recall("Zanzibar", user=WHO["user"])
    decision = engine.settle(engine.decide("What is my dog Zanzibar called?", **WHO))
    engine.review("Zanzibar, guaranteed")
    engine.report(decision, reply="It is Zanzibar.", tools=["lookup"])
    engine.feedback(decision, success=True)
    with pytest.raises(InputError):
        engine.choose("Zanzibar", **WHO)
    engine.tick()
    return decision


def test_each_decision_has_one_span_with_the_terms_of_g(make_engine, seen):
    engine = make_engine({"soul": {"name": "Ada"}}, **seen.options)
    first = engine.decide("hello there", **WHO, affect={"load": 0.9, "arousal": 0.5})
    decisions = [first, engine.perform(first)]
    for decision, span in zip(decisions, seen.spans("plan"), strict=True):
        stated = span.attributes
        assert stated["conation.decision.id"] == decision.id
        assert stated["conation.policy.type"] == decision.policy.type
        assert stated["conation.precision"] == decision.precision
        assert stated["gen_ai.conversation.id"] == stated["session.id"] == "s1"
        assert (stated["gen_ai.operation.name"], stated["gen_ai.agent.name"]) == ("plan", "Ada")
        assert span.dropped_attributes == 0
        for candidate in decision.candidates:
            for term in TERMS:
                assert stated[f"conation.candidate.{candidate.policy.type.lower()}.{term}"] == getattr(
                    candidate, term
                )


async def test_spans_nest_under_the_hosts_trace(make_engine, seen):
    engine = make_engine(**seen.options)
    with seen.provider.get_tracer("host").start_as_current_span("request") as host:
        engine.decide("hello", **WHO)
        await engine.adecide("hello again", **WHO)
    plans = seen.spans("plan")
    assert [span.parent.span_id for span in plans] == [host.context.span_id] * 2


def test_retrieval_rest_and_review_have_spans_that_each_backend_knows(make_engine, seen):
    decision = converse(make_engine({"soul": {"guardrails": ['Never say "guaranteed"']}}, **seen.options))
    names = {span.name for span in seen.spans()}
    assert names >= {
        "upsert_memory",
        "search_memory",
        "rest",
        "wander memory",
        "review preferences",
        "report",
    }
    (retrieval,) = seen.spans("retrieval memory")
    assert retrieval.attributes["gen_ai.data_source.id"] == "memory"
    assert retrieval.attributes["openinference.span.kind"] == "RETRIEVER"
    (plan,) = [span for span in seen.spans("plan") if span.context.span_id == retrieval.parent.span_id]
    assert list(plan.attributes["conation.passages.ids"]) == [p.id for p in decision.guidance.passages]
    needed = {
        "gen_ai.operation.name",
        "openinference.span.kind",
        "langfuse.observation.type",
        "langsmith.span.kind",
    }
    assert all(needed <= span.attributes.keys() for span in seen.spans())


@pytest.mark.parametrize("setting", [None, "NO_CONTENT", "EVENT_ONLY"])
def test_no_text_leaves_unless_asked_for(make_engine, seen, monkeypatch, setting):
    if setting:
        monkeypatch.setenv(CAPTURE, setting)
    converse(make_engine(plugins=[Quoting], **seen.options))
    exported = "".join(span.to_json() for span in seen.spans()) + seen.reader.get_metrics_data().to_json()
    assert "InputError" in exported
    assert "ValueError" in exported
    assert "zanzibar" not in exported.lower()


def test_text_is_recorded_on_request(make_engine, seen, monkeypatch):
    monkeypatch.setenv(CAPTURE, "span_only")
    converse(make_engine(**seen.options))
    asked, answered = (span.attributes for span in seen.spans("plan")[:2])
    (message,) = json.loads(asked["gen_ai.input.messages"])
    assert message["parts"][0]["content"] == asked["input.value"] == "What is my dog Zanzibar called?"
    assert "My dog is called Zanzibar" in answered["conation.passages.texts"]
    assert seen.spans("report")[0].attributes["output.value"] == "It is Zanzibar."


def test_every_span_says_what_came_of_it(make_engine, seen):
    converse(make_engine({"soul": {"guardrails": ['Never say "guaranteed"']}}, **seen.options))
    silent = [s.name for s in seen.spans() if s.status.is_ok and not s.attributes.get("output.value")]
    assert silent == []


@pytest.mark.parametrize("capture", [False, True])
def test_searches_show_their_documents(make_engine, seen, monkeypatch, capture):
    monkeypatch.setenv(CAPTURE, "SPAN_ONLY" if capture else "")
    best = converse(make_engine(**seen.options)).guidance.passages[0]
    retrieval, recall = (seen.spans(name)[0].attributes for name in ("retrieval memory", "search_memory"))
    first = "retrieval.documents.0.document"
    assert (retrieval[f"{first}.id"], retrieval[f"{first}.score"]) == (best.id, best.score)
    assert retrieval.get(f"{first}.content") == (best.text if capture else None)
    assert recall[f"{first}.id"]
    assert recall.get("input.value") == ("Zanzibar" if capture else None)


def test_a_review_has_a_verdict_and_quotes_only_the_souls_rules(make_engine, seen):
    class Censor(Plugin):
        @hookimpl
        def review(self, output):
            return f"{output} is rude" if "Zanzibar" in output else None

    rule = 'Never say "guaranteed"'
    engine = make_engine({"soul": {"guardrails": [rule]}}, plugins=[Censor], **seen.options)
    for reply in ("It is guaranteed.", "Zanzibar"):
        engine.review(reply)
    assert [span.attributes["output.value"] for span in seen.spans()] == [
        f"refused: {rule}",
        "allowed",
        "refused",
    ]
    assert seen.spans()[0].attributes["evaluations.0.evaluation.label"] == "refused"


def test_a_plan_shows_the_probabilities_the_task_and_the_reason_for_a_handoff(make_engine, seen):
    goals = [
        {"name": "refund", "examples": ["I want a refund", "give me my money back"]},
        {"name": "hours", "examples": ["when are you open", "opening hours"]},
    ]
    engine = make_engine({"goals": goals}, **seen.options)
    first = engine.settle(engine.decide("I want a refund", **WHO))
    engine.report(first, reply="What is your order number?")
    second = engine.decide("48213", **WHO)
    engine.settle(engine.decide("let me talk to a human", **WHO))
    plans = {span.attributes["conation.decision.id"]: span.attributes for span in seen.spans("plan")}
    stated = plans[second.id]
    assert (stated["conation.task.id"], stated["conation.task.goal"]) == (first.state.request, "refund")
    listed = zip(stated["conation.beliefs.goals"], stated["conation.beliefs.probabilities"], strict=True)
    assert dict(listed) == second.beliefs.goals
    assert json.loads(stated["metadata"])["goals"]["refund"] == round(second.beliefs.goals["refund"], 3)
    assert "conation.handoff.reason" not in stated
    assert seen.spans("plan")[-1].attributes["conation.handoff.reason"] == "person"


def test_feedback_on_another_worker_joins_its_decisions_trace(make_engine, seen):
    decision, elsewhere = make_engine(**seen.options).decide("hello", **WHO), Recorder()
    with elsewhere.provider.get_tracer("host").start_as_current_span("request") as request:
        make_engine(**elsewhere.options).feedback(decision.id, success=False)
    (plan,), (feedback,) = seen.spans("plan"), elsewhere.spans("feedback")
    assert (feedback.context.trace_id, feedback.parent.span_id) == (
        plan.context.trace_id,
        plan.context.span_id,
    )
    assert [link.context.span_id for link in feedback.links] == [
        plan.context.span_id,
        request.context.span_id,
    ]
    assert feedback.attributes["conation.decision.id"] == decision.id
    assert feedback.attributes["gen_ai.evaluation.score.value"] == 0


def test_an_unsampled_decision_has_no_link(make_engine, seen):
    decision = make_engine(tracer_provider=TracerProvider(ALWAYS_OFF)).decide("hello", **WHO)
    make_engine(**seen.options).feedback(decision.id, success=True)
    assert decision.traceparent is None
    assert not seen.spans("feedback")[0].links


def test_metrics_count_each_stored_decision_once(make_engine, seen):
    engine = make_engine(**seen.options)
    decision = engine.decide("hello", **WHO, key="k", affect={"arousal": 1, "dominance": 0})
    engine.decide("hello", **WHO, key="k")
    engine.decide("a trial", **WHO, commit=False)
    (mix,) = seen.points("conation.decisions")
    assert (mix.value, mix.attributes["conation.policy.action"]) == (1, decision.policy.action)
    for name, total in (("precision", 1.5), ("surprise", decision.beliefs.surprise)):
        assert [(point.count, point.sum) for point in seen.points(f"conation.{name}")] == [(1, total)]
    (duration,) = seen.points("conation.decision.duration")
    assert (duration.count, duration.sum > 0) == (1, True)
    assert [span.attributes["conation.decision.new"] for span in seen.spans("plan")] == [True, False, False]


def test_a_failing_plugin_is_named_in_the_span_and_counted(make_engine, seen):
    make_engine(plugins=[Quoting], **seen.options).decide("hello", **WHO)
    named = {"conation.plugin": "quoting", "conation.hook": "perceive", "error.type": "ValueError"}
    assert [dict(event.attributes) for event in seen.spans("plan")[0].events] == [named]
    assert [(p.value, p.attributes) for p in seen.points("conation.plugin.failures")] == [(1, named)]


def test_each_step_of_a_settled_turn_has_its_span_and_is_counted_once(make_engine, seen):
    engine, made = make_engine({"plugins": BARE}, plugins=[Stated], **seen.options), []
    for _ in range(2):
        engine.decide("0.99 0.8", key="k", settle=True, each=made.append, **WHO)
    plans = seen.spans("plan")
    assert [span.attributes["conation.decision.new"] for span in plans] == [True, True, False, False]
    assert [f"{span.context.span_id:016x}" for span in plans[:2]] == [d.traceparent[36:52] for d in made[:2]]
    assert [point.value for point in seen.points("conation.decisions")] == [1, 1]
