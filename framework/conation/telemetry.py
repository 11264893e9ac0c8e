"""Spans and metrics, through the host's OpenTelemetry providers. Message text is left out unless asked for."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from opentelemetry import trace

from conation.decision import Decision

CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
TERMS = ("efe", "risk", "ambiguity", "novelty", "information_gain", "expected_cost", "probability")
_NO_SPAN = nullcontext()


class Telemetry:
    """One engine's instruments."""

    def __init__(self, agent: str, tracer_provider: trace.TracerProvider | None = None) -> None:
        self._agent = agent
        self._tracer = trace.get_tracer("conation", tracer_provider=tracer_provider)
        self._capture = os.environ.get(CAPTURE, "").upper() in ("SPAN_ONLY", "SPAN_AND_EVENT")

    @contextmanager
    def operation(self, name: str) -> Iterator[trace.Span]:
        """A span around one call. An error leaves only its type, as its message may quote the user."""
        with self._tracer.start_as_current_span(
            name, record_exception=False, set_status_on_exception=False
        ) as span:
            try:
                yield span
            except Exception as error:
                span.set_attribute("error.type", type(error).__name__)
                span.set_status(trace.StatusCode.ERROR)
                raise

    def hook(self, plugin: str, hook: str, arguments: Mapping[str, Any]) -> AbstractContextManager[Any]:
        """A span around one I/O hook."""
        return self.operation(f"{hook} {plugin}") if trace.get_current_span().is_recording() else _NO_SPAN

    def plugin_failed(self, plugin: str, hook: str, error: Exception) -> None:
        attributes = {"conation.plugin": plugin, "conation.hook": hook, "error.type": type(error).__name__}
        trace.get_current_span().add_event("conation.plugin_failure", attributes)

    def decided(self, span: trace.Span, decision: Decision) -> None:
        if not span.is_recording():
            return
        attributes: dict[str, Any] = {
            "gen_ai.operation.name": "plan",
            "gen_ai.agent.name": self._agent,
            "gen_ai.conversation.id": decision.session,
            "conation.decision.id": decision.id,
            "conation.policy.type": str(decision.policy.type),
            "conation.policy.action": decision.policy.action,
            "conation.reason": decision.reason,
            "conation.precision": decision.precision,
        }
        for candidate in decision.candidates:
            prefix = f"conation.candidate.{candidate.policy.type.lower()}"
            attributes.update({f"{prefix}.{term}": getattr(candidate, term) for term in TERMS})
        if self._capture and decision.message:
            attributes["input.value"] = decision.message
        span.set_attributes(attributes)
