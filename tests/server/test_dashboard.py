"""Each of the dashboard's queries, put to a real Prometheus that scrapes /metrics."""

import itertools
import json
import math
import shutil
import subprocess
from contextlib import contextmanager

import httpx
import pytest
from opentelemetry.exporter.prometheus import PrometheusMetricReader
from opentelemetry.sdk.metrics import MeterProvider

from conation import Engine
from conation.plugin import Plugin, hookimpl
from conation_plugins.memory import MemoryPlugin
from conation_plugins.monitor import MonitorPlugin, Vote
from conation_server import ServerSettings, create_app
from conation_server.dashboard import build_dashboard
from tests.server.support import AGENT, KEYS, free_port, secret, serving, wait_for

PROMETHEUS = shutil.which("prometheus")
MONITOR = {"baseline_rows": 10, "hypotheses": [{"name": "calm", "expects": {"x": {"mean": 0, "sd": 1}}}]}


class Flaky(Plugin):
    name = "flaky"

    @hookimpl
    def perceive(self):
        raise TimeoutError


@contextmanager
def scraping(url, folder):
    """A function from a query to its values."""
    job = {
        "job_name": "bot",
        "scrape_interval": "250ms",
        "authorization": {"credentials": secret("acme", "metrics")},
        "static_configs": [{"targets": [url.removeprefix("http://")]}],
    }
    (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    address = f"127.0.0.1:{free_port()}"

    def ask(query):
        query = query.replace("$__rate_interval", "1m").replace("$job", ".*")
        try:
            response = httpx.get(f"http://{address}/api/v1/query", params={"query": query}, timeout=30)
        except httpx.ConnectError:
            return []
        assert response.status_code in (200, 503), response.text
        return (
            [float(row["value"][1]) for row in response.json()["data"]["result"]]
            if response.is_success
            else []
        )

    command = [PROMETHEUS, "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=error"]
    with subprocess.Popen([*command, f"--web.listen-address={address}"], cwd=folder) as process:
        try:
            yield ask
        finally:
            process.terminate()


def keep_busy(engine, name):
    """Move every metric."""
    decision = engine.decide("I lost my card", session=name, user=name)
    engine.feedback(decision, success=True)
    engine.plugin(MemoryPlugin).flush()
    readings = [{"values": {"x": x}} for x in (*[0, 0.1, -0.1] * 4, 1, 0, *[1000] * 8)]
    engine.plugin(MonitorPlugin).observe_many(readings, stream=name)


@pytest.mark.skipif(not PROMETHEUS, reason="prometheus is not installed")
def test_every_panel_has_data(tmp_path, embedder):
    provider = MeterProvider([PrometheusMetricReader()])
    config = {**AGENT, "database": "sqlite://", "plugins": {"monitor": MONITOR}}
    with (
        Engine(config, embedder=embedder, plugins=[Flaky], meter_provider=provider) as engine,
        serving(create_app(engine, ServerSettings(keys=KEYS))) as url,
        scraping(url, tmp_path) as ask,
    ):
        engine.plugin(MonitorPlugin).add_module(
            "rival", lambda values, _: Vote("alert") if values["x"] == 1 else None
        )
        for number in range(1, 4):
            keep_busy(engine, f"u{number}")
            wait_for(lambda: ask("sum(conation_feedback_total)") == [number], 60)  # noqa: B023
        panels = {
            panel["title"]: [ask(target["expr"]) for target in panel["targets"]]
            for panel in build_dashboard()["panels"]
        }
        assert ask('http_server_request_duration_seconds_count{http_route="/metrics"}')
        # The commit rate reads 0 for a label that is never seen, so its own metrics are checked apart.
        for owner in ("memory", "monitor"):
            assert ask(f'conation_{owner}_episodes_total{{verdict=~"committed|held|archived"}}')
    provider.shutdown()
    for title, series in panels.items():
        assert all(series), title
        assert all(map(math.isfinite, itertools.chain(*series))), title
    assert sum(*panels["Policy mix"]) == pytest.approx(1)
    assert panels["Feedback that is a success"] == [[1]]
    assert 0.5 < panels["Precision γ"][0][0] < 1.5
    assert panels["Plugin failures"][0][0] > 0
