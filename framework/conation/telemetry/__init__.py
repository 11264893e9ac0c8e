"""Spans and metrics, through the host's OpenTelemetry providers. Message text is left out unless asked for."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Self, TypeVar

from opentelemetry import context, metrics, trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from conation.config import Soul
from conation.decision import Decision, Feedback, Policy, Report
from conation.telemetry.attributes import (
    Attributes,
    labels,
    of_answer,
    of_decision,
    of_feedback,
    of_identity,
    of_report,
    of_review,
)

T = TypeVar("T")
CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
TRACED_HOOKS = frozenset({"perform", "review", "remember", "recall"})
"""The hooks whose answers are worth showing. The time of the others is part of the span that calls them."""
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
    "gate": ("GUARDRAIL", "guardrail", "chain"),
    "review": ("GUARDRAIL", "guardrail", "chain"),
}
_W3C = TraceContextTextMapPropagator()


class Operation:
    """A timed call and its span. An error leaves only its type, as its message may quote the user."""

    __slots__ = ("_describe", "_token", "span", "started")

    def __init__(
        self, span: trace.Span = trace.INVALID_SPAN, describe: Callable[[Any], Attributes] | None = None
    ) -> None:
        self.span, self._describe, self.started = span, describe, time.perf_counter()

    def returning(self, answer: T) -> T:
        """Show what came of the call: a list of `Memory`, a `Result`, or a mapping that holds no user's text."""
        if self._describe is not None and self.span.is_recording():
            with suppress(Exception):  # a hook's bad answer is for its caller to report
                self.span.set_attributes(_stated(self._describe(answer)))
        return answer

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


class _Within(Operation):
    """A call that describes the span which is already open, and has none of its own."""

    __slots__ = ()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass


UNTRACED = _Within()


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
        soul: Soul,
        tracer_provider: trace.TracerProvider | None = None,
        meter_provider: metrics.MeterProvider | None = None,
    ) -> None:
        self._agent, self.tracer_provider = soul.name, tracer_provider
        self._rules = {guardrail.rule for guardrail in soul.guardrails}
        self._tracer = trace.get_tracer("conation", tracer_provider=tracer_provider)
        self._has_provider = tracer_provider is not None
        self._capture = os.environ.get(CAPTURE, "").upper() in ("SPAN_ONLY", "SPAN_AND_EVENT")
        self._of_answer = partial(of_answer, capture=self._capture)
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

    def gate(self, decision: Decision, tool: str) -> Operation:
        """A span around the check of one call. Pass its outcome through `returning`."""
        if not self._is_tracing():
            return UNTRACED
        attributes = of_identity(decision) | {"tool.name": tool}
        return self._start(f"gate {tool}", "gate", attributes, describe=self._of_outcome)

    @staticmethod
    def _of_outcome(outcome: str) -> Attributes:
        return {"conation.gate.outcome": outcome, "output.value": outcome}

    def hook(self, plugin: str, hook: str, arguments: Mapping[str, Any]) -> Operation:
        """For `with`, around one I/O hook. Pass the hook's answer through `returning`."""
        if hook not in TRACED_HOOKS or not self._is_tracing():
            return UNTRACED
        attributes: Attributes = {"conation.plugin": plugin, "conation.hook": hook}
        if hook == "review":
            describe = partial(of_review, arguments["output"], rules=self._rules, capture=self._capture)
            return self._start(f"review {plugin}", hook, attributes, describe=describe)
        if self._capture:
            asked = (
                arguments["turn"].request
                if hook == "perform"
                else arguments.get("query") or arguments.get("text")
            )
            attributes["input.value"] = asked
        if hook != "perform":
            return self._within(attributes)
        policy: Policy = arguments["policy"]
        name = "retrieval" if policy.action == "retrieve" else policy.action
        attributes |= labels(policy.type, policy.action)
        attributes["gen_ai.data_source.id"] = plugin if name == "retrieval" else None
        return self._start(f"{name} {plugin}", name, attributes)

    def outcome(self, about: Decision, stated: Report | Feedback) -> Operation:
        """A span around a report or feedback. It joins its decision's trace, wherever that was made."""
        if isinstance(stated, Feedback):
            self._feedback.add(1, {"conation.feedback.success": stated.success})
        if not self._is_tracing():
            return UNTRACED
        if isinstance(stated, Report):
            name, attributes = "report", of_report(about, stated, self._capture)
        else:
            name, attributes = "feedback", of_feedback(about, stated)
        if about.traceparent is None:
            return self._start(name, name, attributes)
        origin = _W3C.extract({"traceparent": about.traceparent})
        decided, current = (trace.get_current_span(one).get_span_context() for one in (origin, None))
        if decided.trace_id == current.trace_id:
            return self._start(name, name, attributes, [decided])
        return self._start(name, name, attributes, [decided, current], parent=origin)

    def plugin_failed(self, plugin: str, hook: str, error: Exception) -> None:
        attributes = {"conation.plugin": plugin, "conation.hook": hook, "error.type": type(error).__name__}
        self._failures.add(1, attributes)
        trace.get_current_span().add_event("conation.plugin_failure", attributes)

    def count(self, operation: Operation, decision: Decision) -> None:
        """Count a decision that has just been committed."""
        seconds = time.perf_counter() - operation.started
        self._duration.record(seconds, {"conation.trigger": decision.trigger})
        self._decisions.add(1, labels(decision.policy.type, decision.policy.action))
        self._precision.record(decision.precision)
        if decision.trigger in ("message", "choice"):
            self._surprise.record(max(0.0, decision.beliefs.surprise))

    def describe(self, operation: Operation, decision: Decision, *, is_new: bool) -> None:
        """Show a decision on its span. Neither a repeat nor a trial is new."""
        if operation.span.is_recording():
            attributes = of_decision(decision, self._capture) | {"conation.decision.new": is_new}
            operation.span.set_attributes(_stated(attributes))

    def _is_tracing(self) -> bool:
        if not self._has_provider:  # the global provider can be set only once, so a yes holds for good
            self._has_provider = not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
        return self._has_provider

    def _within(self, attributes: Attributes) -> Operation:
        span = trace.get_current_span()
        span.set_attributes(_stated(attributes))
        return _Within(span, self._of_answer)

    def _start(
        self,
        name: str,
        operation: str,
        attributes: Attributes | None = None,
        linked: Sequence[trace.SpanContext] = (),
        parent: context.Context | None = None,
        describe: Callable[[Any], Attributes] | None = None,
    ) -> Operation:
        # Langfuse drops a span that has no gen_ai attribute.
        stated = {
            "gen_ai.operation.name": operation,
            "gen_ai.agent.name": self._agent,
            **_stated(attributes or {}),
        }
        stated.update(zip(KIND_ATTRIBUTES, KINDS.get(operation, CHAIN), strict=True))
        links = [trace.Link(one) for one in linked if one.is_valid]
        span = self._tracer.start_span(name, parent, attributes=stated, links=links)
        return Operation(span, describe or self._of_answer)


def _stated(attributes: Attributes) -> Attributes:
    return {name: value for name, value in attributes.items() if value is not None}
