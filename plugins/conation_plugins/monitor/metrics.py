"""The monitor's counters."""

from __future__ import annotations

from collections.abc import Mapping

from opentelemetry import metrics

from conation_plugins.arbitration.metrics import DEADLOCKS, ESCALATIONS

_meter = metrics.get_meter("conation")
_DESCRIPTIONS = {
    "observations": "Observations counted",
    "alarms": "Alarms raised",
    "surprise_spikes": "Spikes of surprise",
    "reflections": "Reflections",
    "drifts": "Reflections that flagged a drift",
    "episodes": "Episodes stored",
}
_COUNTERS = {
    name: _meter.create_counter(f"conation.monitor.{name}", description=description)
    for name, description in _DESCRIPTIONS.items()
} | {"deadlocks": DEADLOCKS, "escalations": ESCALATIONS}
_ATTRIBUTES = {
    "reflections": "trigger",
    "episodes": "verdict",
    "deadlocks": "source",
    "escalations": "source",
}


def publish(events: Mapping[tuple[str, str], int]) -> None:
    """Count events that have been committed."""
    for (name, kind), count in events.items():
        _COUNTERS[name].add(count, {_ATTRIBUTES[name]: kind} if kind else None)
