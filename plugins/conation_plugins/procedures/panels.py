"""The routines' part of the Grafana dashboard."""

from conation_server.dashboard import rate

_RATES = {
    "model calls saved": "conation_model_calls_saved_total",
    "early look-ups": "conation_look_ups_total",
}
PANELS = [("Routines", "ops", {legend: rate(name) for legend, name in _RATES.items()})]
