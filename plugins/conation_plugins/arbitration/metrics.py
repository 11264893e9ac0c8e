"""The counters that chat and stream arbitration share."""

from opentelemetry.metrics import Counter, Meter


def arbitration_counters(meter: Meter) -> dict[str, Counter]:
    descriptions = {"deadlocks": "Ties between modules", "escalations": "Conflicts that persisted"}
    return {
        name: meter.create_counter(f"conation.arbitration.{name}", description=description)
        for name, description in descriptions.items()
    }
