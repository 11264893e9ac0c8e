"""Spans and metrics, through the host's OpenTelemetry providers. Message text is left out unless asked for."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, Self

from opentelemetry import context, metrics, trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from conation.decision import Decision, Feedback, Policy, Report

CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
TERMS = (
    "efe",
    "risk",
    "ambiguity",
    "novelty",
    "information_gain",
    "pragmatic",
    "expected_cost",
    "probability",
)
SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10)
NATS = (0.05, 0.1, 0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 12, 20)
PRECISIONS = (0.2, 0.4, 0.6, 0.8, 0.9, 1, 1.1, 1.2, 1.4, 1.6, 1.8, 2.5, 5)

# What kind of span each backend is told that it is: Phoenix, Langfuse and LangSmith.
KIND_ATTRIBUTES = ("openinference.span.kind", "langfuse.observation.type", "langsmith.span.kind")
CHAIN, RETRIEVER = ("CHAIN", "chain", "chain"), ("RETRIEVER", "retriever", "retriever")
KINDS = {
    "retrieval": RETRIEVER,
    "search_memory": RETRIEVER,
    "feedback": ("EVALUATOR", "evaluator", "chain"),
    "review": ("GUARDRAIL", "guardrail", "chain"),
}
_W3C = TraceContextTextMapPropagator()


class Operation:
    """A timed call and its span. An error leaves only its type, as its message may quote the user."""

    __slots__ = ("_token", "span", "started")

    def __init__(self, span: trace.Span = trace.INVALID_SPAN) -> None:
        self.span, self.started = span, time.perf_counter()

    def __enter__(self) -> Self:
        if self.span is not trace.INVALID_SPAN:
            self._token = context.attach(trace.set_span_in_context(self.span))
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self.span is trace.INVALID_SPAN:
            return
        if kind is not None and issubclass(kind, Exception):
            self.span.set_attribute("error.type", kind.__name__)
            self.span.set_status(trace.StatusCode.ERROR)
        self.span.end()
        context.detach(self._token)


UNTRACED = Operation()


def traceparent() -> str | None:
    """The W3C id of the span that is being recorded, if there is one."""
    if not trace.get_current_span().is_recording():
        return None
    carrier: dict[str, str] = {}
    _W3C.inject(carrier)
    return carrier.get("traceparent")


class Telemetry:
    """One engine's instruments. A provider that is not given is the global one, whenever that is set."""

    def __init__(
        self,
        agent: str,
        tracer_provider: trace.TracerProvider | None = None,
        meter_provider: metrics.MeterProvider | None = None,
    ) -> None:
        self._agent, self.tracer_provider = agent, tracer_provider
        self._tracer = trace.get_tracer("conation", tracer_provider=tracer_provider)
        self._has_provider = tracer_provider is not None
        self._capture = os.environ.get(CAPTURE, "").upper() in ("SPAN_ONLY", "SPAN_AND_EVENT")
        self.meter = meter = metrics.get_meter("conation", meter_provider=meter_provider)
        self._decisions = meter.create_counter("conation.decisions", "{decision}", "Decisions stored")
        self._feedback = meter.create_counter("conation.feedback", "{call}", "Feedback given")
        self._failures = meter.create_counter("conation.plugin.failures", "{failure}", "Hooks that failed")
        self._duration, self._surprise, self._precision = (
            meter.create_histogram(name, unit, description, explicit_bucket_boundaries_advisory=bounds)
            for name, unit, description, bounds in (
                ("conation.decision.duration", "s", "From an observation to its stored decision", SECONDS),
                ("conation.surprise", "{nat}", "−ln p of each message and pick", NATS),
                ("conation.precision", "", "γ at each decision", PRECISIONS),
            )
        )

    def operation(self, name: str) -> Operation:
        """For `with`: a span around one call."""
        return self._start(name, name) if self._is_tracing() else Operation()

    def retrieval(self, source: str) -> Operation:
        """A span around a search of one source."""
        if not self._is_tracing():
            return UNTRACED
        return self._start(f"retrieval {source}", "retrieval", {"gen_ai.data_source.id": source})

    def hook(self, plugin: str, hook: str, arguments: Mapping[str, Any]) -> Operation:
        """A span around one I/O hook. `perform` is named for its action."""
        is_child = self._has_provider and trace.get_current_span().is_recording()
        if not (is_child or (hook == "review" and self._is_tracing())):
            return UNTRACED
        name, attributes = hook, {"conation.plugin": plugin, "conation.hook": hook}
        if hook == "perform":
            policy: Policy = arguments["policy"]
            name, attributes = policy.action, attributes | _labels(policy.type, policy.action)
            if name == "retrieve":
                name, attributes["gen_ai.data_source.id"] = "retrieval", plugin
        return self._start(f"{name} {plugin}", name, attributes)

    def outcome(self, about: Decision, stated: Report | Feedback) -> Operation:
        """A span around a report or feedback, linked to its decision's span wherever that was made."""
        if isinstance(stated, Feedback):
            self._feedback.add(1, {"conation.feedback.success": stated.success})
        if not self._is_tracing():
            return UNTRACED
        origin = trace.get_current_span(_W3C.extract({"traceparent": about.traceparent or ""}))
        links = [trace.Link(origin.get_span_context())] if about.traceparent else []
        if isinstance(stated, Report):
            attributes = _identify(about) | {
                "conation.report.tools": [tool.name for tool in stated.tools],
                "conation.report.refusals": stated.refusals,
            }
            if self._capture and stated.reply:
                attributes |= _content("output", stated.reply)
            return self._start("report", "report", attributes, links)
        evaluation: dict[str, Any] = {
            "gen_ai.evaluation.name": "feedback",
            "gen_ai.evaluation.score.value": float(stated.success),
            "gen_ai.evaluation.score.label": "success" if stated.success else "failure",
        }
        return self._start("feedback", "feedback", _identify(about) | evaluation, links)

    def plugin_failed(self, plugin: str, hook: str, error: Exception) -> None:
        attributes = {"conation.plugin": plugin, "conation.hook": hook, "error.type": type(error).__name__}
        self._failures.add(1, attributes)
        trace.get_current_span().add_event("conation.plugin_failure", attributes)

    def decided(self, operation: Operation, decision: Decision, is_new: bool = True) -> None:
        """Describe a decision on its span. Only a new one is counted: not a repeat, nor a trial."""
        if is_new:
            self._duration.record(
                time.perf_counter() - operation.started, {"conation.trigger": decision.trigger}
            )
            self._decisions.add(1, _labels(decision.policy.type, decision.policy.action))
            self._precision.record(decision.precision)
            if decision.trigger in ("message", "choice"):
                self._surprise.record(max(0.0, decision.beliefs.surprise))
        if operation.span.is_recording():
            attributes = _identify(decision) | _explain(decision) | {"conation.decision.new": is_new}
            if self._capture:
                attributes["user.id"] = decision.user
                if said := decision.message or decision.choice:
                    attributes |= _content("input", said)
                if passages := decision.guidance.passages:
                    attributes["conation.passages.texts"] = [passage.text for passage in passages]
            operation.span.set_attributes(attributes)

    def _is_tracing(self) -> bool:
        if not self._has_provider:  # the global provider can be set only once, so a yes holds for good
            self._has_provider = not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
        return self._has_provider

    def _start(
        self,
        name: str,
        operation: str,
        attributes: Mapping[str, Any] | None = None,
        links: Sequence[trace.Link] = (),
    ) -> Operation:
        # Langfuse drops a span that has no gen_ai attribute.
        stated = {"gen_ai.operation.name": operation, "gen_ai.agent.name": self._agent, **(attributes or {})}
        stated.update(zip(KIND_ATTRIBUTES, KINDS.get(operation, CHAIN), strict=True))
        return Operation(self._tracer.start_span(name, attributes=stated, links=links))


@cache
def _labels(type: str, action: str) -> dict[str, str]:
    return {"conation.policy.type": str(type), "conation.policy.action": action}


def _identify(decision: Decision) -> dict[str, Any]:
    return {
        "gen_ai.conversation.id": decision.session,
        "session.id": decision.session,
        "langsmith.metadata.session_id": decision.session,
        "conation.tenant": decision.tenant,
        "conation.decision.id": decision.id,
        **_labels(decision.policy.type, decision.policy.action),
    }


def _explain(decision: Decision) -> dict[str, Any]:
    policy, beliefs = decision.policy, decision.beliefs
    attributes = {
        "conation.trigger": decision.trigger,
        "conation.decision.parent": decision.parent,
        "conation.policy.goal": policy.goal,
        "conation.policy.options": policy.options or None,
        "conation.reason": decision.reason,
        "output.value": decision.reason,  # what all three backends show as the span's result
        "conation.runner_up": decision.runner_up and str(decision.runner_up),
        "conation.precision": decision.precision,
        "conation.propensity": decision.propensity,
        "conation.surprise": beliefs.surprise,
        "conation.shadow": decision.shadow,
        "conation.passages.ids": [passage.id for passage in decision.guidance.passages] or None,
    }
    for name in ("valence", "arousal", "dominance", "load"):
        attributes[f"conation.homeostasis.{name}"] = getattr(decision.homeostasis, name)
    for name, probability in beliefs.hazards.items():
        attributes[f"conation.hazard.{name}"] = probability
    for candidate in decision.candidates:
        prefix = f"conation.candidate.{candidate.policy.type.lower()}"
        attributes.update({f"{prefix}.{term}": getattr(candidate, term) for term in TERMS})
    return {name: value for name, value in attributes.items() if value is not None}


def _content(side: str, text: str) -> dict[str, Any]:
    message: dict[str, Any] = {"role": "user", "parts": [{"type": "text", "content": text}]}
    if side == "output":
        message |= {"role": "assistant", "finish_reason": "stop"}
    return {f"{side}.value": text, f"gen_ai.{side}.messages": json.dumps([message], ensure_ascii=False)}
