"""The monitor's counters."""

from __future__ import annotations

from collections.abc import Mapping

from opentelemetry.metrics import Meter

from conation.voting.arbiter import arbitration_counters

_DESCRIPTIONS = {
    "observations": "Observations counted",
    "alarms": "Alarms raised",
    "surprise_spikes": "Spikes of surprise",
    "reflections": "Reflections",
    "drifts": "Reflections that flagged a drift",
    "episodes": "Episodes stored",
    "silences": "Streams reported as silent",
    "handler_failures": "Calls of handlers that raised",
}
_ATTRIBUTES = {
    "reflections": "trigger",
    "episodes": "verdict",
    "deadlocks": "source",
    "escalations": "source",
}


class Metrics:
    """One engine's counters."""

    def __init__(self, meter: Meter) -> None:
        self._counters = arbitration_counters(meter) | {
            name: meter.create_counter(f"conation.monitor.{name}", description=description)
            for name, description in _DESCRIPTIONS.items()
        }

    def publish(self, events: Mapping[tuple[str, str], int]) -> None:
        """Count events that have been committed."""
        for (name, kind), count in events.items():
            self._counters[name].add(count, {_ATTRIBUTES[name]: kind} if kind else None)
