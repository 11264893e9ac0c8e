"""The Grafana dashboard for the metrics, as Prometheus names them."""

from __future__ import annotations

from typing import Any

from conation.plugin.registry import installed, register, unstarted

SOURCE = {"type": "prometheus", "uid": "${source}"}
WIDTH, HEIGHT, ACROSS = 8, 8, 3


def rate(metric: str, by: str = "", where: str = "") -> str:
    selector = ", ".join(filter(None, ['job=~"$job"', where]))
    return f"sum{f' by ({by}) ' if by else ''}(rate({metric}{{{selector}}}[$__rate_interval]))"


def share(metric: str, where: str) -> str:
    return f"({rate(metric, where=where)} or vector(0)) / {rate(metric)}"


def _quantiles(metric: str, *percents: int) -> dict[str, str]:
    return {f"p{p}": f"histogram_quantile({p / 100}, {rate(f'{metric}_bucket', 'le')})" for p in percents}


def _mean(metric: str) -> dict[str, str]:
    return {"mean": f"{rate(f'{metric}_sum')} / {rate(f'{metric}_count')}"}


def split(metric: str, *labels: str) -> dict[str, str]:
    return {" ".join(f"{{{{{label}}}}}" for label in labels): rate(metric, ", ".join(labels))}


DECISIONS = "conation_decisions_total"
MIX = f"{rate(DECISIONS, 'conation_policy_type')} / scalar({rate(DECISIONS)})"

PANELS: list[tuple[str, str, dict[str, str]]] = [
    ("Policy mix", "percentunit", {"{{conation_policy_type}}": MIX}),
    ("Decisions", "ops", split(DECISIONS, "conation_policy_action")),
    ("Decision latency", "s", _quantiles("conation_decision_duration_seconds", 50, 95, 99)),
    ("Surprise (nats)", "none", _mean("conation_surprise") | _quantiles("conation_surprise", 95)),
    ("Precision γ", "none", _mean("conation_precision") | _quantiles("conation_precision", 5, 95)),
    (
        "Feedback that is a success",
        "percentunit",
        {"success": share("conation_feedback_total", 'conation_feedback_success="true"')},
    ),
    (
        "Commit rate of episodes",
        "percentunit",
        {"chat": share("conation_memory_episodes_total", 'verdict="committed"')},
    ),
    ("Plugin failures", "ops", split("conation_plugin_failures_total", "conation_plugin", "conation_hook")),
    (
        "HTTP responses",
        "reqps",
        split("http_server_request_duration_seconds_count", "http_response_status_code"),
    ),
    ("Arbitration deadlocks", "ops", split("conation_arbitration_deadlocks_total", "source")),
]
"""Each panel's title, unit, and queries by their legend."""


def build_dashboard() -> dict[str, Any]:
    added = register(unstarted(installed().values())).hook.register_panels()
    panels = [*PANELS, *(panel for each in added for panel in each)]
    jobs = {
        "name": "job",
        "type": "query",
        "datasource": SOURCE,
        "query": f"label_values({DECISIONS}, job)",
        "refresh": 2,
        "multi": True,
        "includeAll": True,
        "allValue": ".*",
        "current": {"text": "All", "value": "$__all"},
    }
    return {
        "uid": "conation",
        "title": "Conation",
        "schemaVersion": 39,
        "refresh": "30s",
        "time": {"from": "now-1h", "to": "now"},
        "templating": {"list": [{"name": "source", "type": "datasource", "query": "prometheus"}, jobs]},
        "panels": [_panel(index, *panel) for index, panel in enumerate(panels)],
    }


def _panel(index: int, title: str, unit: str, queries: dict[str, str]) -> dict[str, Any]:
    stacked = {"stacking": {"mode": "normal"}, "fillOpacity": 60} if MIX in queries.values() else {}
    return {
        "id": index + 1,
        "type": "timeseries",
        "title": title,
        "datasource": SOURCE,
        "gridPos": {"x": index % ACROSS * WIDTH, "y": index // ACROSS * HEIGHT, "w": WIDTH, "h": HEIGHT},
        "fieldConfig": {"defaults": {"unit": unit, "min": 0, "custom": stacked}, "overrides": []},
        "targets": [
            {"refId": chr(ord("A") + number), "expr": query, "legendFormat": legend, "datasource": SOURCE}
            for number, (legend, query) in enumerate(queries.items())
        ],
    }
