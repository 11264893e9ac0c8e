"""The counters that chat and stream arbitration share."""

from opentelemetry import metrics

_meter = metrics.get_meter("conation")
DEADLOCKS = _meter.create_counter("conation.arbitration.deadlocks", description="Ties between modules")
ESCALATIONS = _meter.create_counter(
    "conation.arbitration.escalations", description="Conflicts that persisted"
)
