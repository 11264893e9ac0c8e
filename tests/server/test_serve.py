"""The commands as real processes, with an OTLP receiver and Prometheus on loopback."""

import json
import os
import re
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from conation.errors import InputError
from conation_cli.main import main
from conation_server import ApiKey
from conation_server.dashboard import build_dashboard
from conation_server.keys import add_key, read_keys
from tests.server.support import AGENT

CONATION = [sys.executable, "-c", "from conation_cli.main import main; main()"]
ENVIRONMENT = {
    name: value for name, value in os.environ.items() if not name.startswith(("OTEL_", "CONATION_"))
}
TRACE = "0af7651916cd43dd8448eb211c80319c"


@pytest.fixture
def agent(tmp_path):
    path = tmp_path / "agent.yaml"
    path.write_text(json.dumps(AGENT))
    return path


@pytest.fixture
def receiver():
    """Its URL, and the spans and the names of the metrics that it was sent."""
    spans, metrics = [], set()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if self.path == "/v1/traces":
                for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
                    service = {a.key: a.value.string_value for a in resource.resource.attributes}[
                        "service.name"
                    ]
                    spans.extend((service, span) for scope in resource.scope_spans for span in scope.spans)
            else:
                for resource in ExportMetricsServiceRequest.FromString(body).resource_metrics:
                    metrics.update(
                        metric.name for scope in resource.scope_metrics for metric in scope.metrics
                    )
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", spans, metrics
        server.shutdown()


@contextmanager
def running(command, **variables):
    with subprocess.Popen(command, env=ENVIRONMENT | variables, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def url_of(server):
    return re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())[0]


def failure(capsys, *arguments):
    with pytest.raises(SystemExit) as stopped:
        main([str(argument) for argument in arguments])
    assert stopped.value.code == 1
    return capsys.readouterr().err


def test_another_address_is_refused_without_keys(agent, tmp_path, capsys, monkeypatch):
    asked = []

    def never_bind(address, **_):
        asked.append(address)
        raise OSError(0, "not bound in a test")

    monkeypatch.setattr(socket, "create_server", never_bind)
    for host in ("0.0.0.0", "::", "", "0", "192.0.2.1", "localhost.other.test"):
        assert "needs API keys" in failure(capsys, "serve", agent, "--host", host)
    assert "needs API keys" in failure(capsys, "serve", agent, "--allow-host", "bot.test")
    keys = tmp_path / "keys.csv"
    keys.write_text("tenant,role,sha256\n")
    assert "holds no keys" in failure(capsys, "serve", agent, "--host", "0.0.0.0", "--keys", keys)
    assert asked == []
    add_key(keys, "acme", "app")
    assert "Cannot listen" in failure(capsys, "serve", agent, "--host", "192.0.2.1", "--keys", keys)
    assert "Cannot listen" in failure(capsys, "serve", agent)
    assert asked == [("192.0.2.1", 8000), ("127.0.0.1", 8000)]


def test_the_table_of_keys_holds_digests_and_keeps_its_owners_notes(tmp_path, capsys):
    path, old = tmp_path / "keys.csv", ApiKey.of("k" * 16, "acme", "admin")
    path.write_text(f"Note;Role;Tenant;SHA256\nfor support;Admin;acme;{old.sha256.upper()}\n")
    with pytest.raises(SystemExit, match="0"):
        main(["key", "acme-corp", "--keys", str(path)])
    key = capsys.readouterr().out.strip()
    assert read_keys(path) == [old, ApiKey.of(key, "acme-corp")]
    assert "for support" in path.read_text()
    assert key not in path.read_text()
    assert "role: got 'root'" in failure(capsys, "key", "--keys", path, "--role", "root")

    path.write_text(f"tenant,role,sha256\nacme,app,{key}\n")
    with pytest.raises(InputError, match="line 2") as refusal:
        read_keys(path)
    assert key not in str(refusal.value)


def test_serve_exports_under_the_callers_trace_and_flushes_when_stopped(agent, tmp_path, receiver):
    endpoint, spans, metrics = receiver
    keys = tmp_path / "keys.csv"
    headers = {
        "Authorization": f"Bearer {add_key(keys, 'acme', 'app')}",
        "traceparent": f"00-{TRACE}-{'1' * 16}-01",
    }
    variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_BSP_SCHEDULE_DELAY": "600000"}
    with running([*CONATION, "serve", agent, "--port", "0"], CONATION_KEYS=str(keys), **variables) as server:
        message = {"text": "I lost my card in Zanzibar", "session": "s", "user": "u"}
        decision = httpx.post(f"{url_of(server)}/v1/decide", json=message, headers=headers, timeout=60).json()
    assert server.returncode == 0
    by_name = {span.name: span for service, span in spans if service == "conation"}
    plan = by_name["plan"]
    assert (plan.trace_id.hex(), plan.parent_span_id) == (TRACE, by_name["POST /v1/decide"].span_id)
    stated = {attribute.key: attribute.value for attribute in plan.attributes}
    best = decision["candidates"][0]
    assert stated[f"conation.candidate.{best['policy']['type'].lower()}.efe"].double_value == best["efe"]
    assert stated["conation.tenant"].string_value == "acme"
    assert "Zanzibar" not in str(spans)
    assert {"conation.decisions", "conation.precision"} <= metrics


def test_other_commands_obey_the_variables_too(agent, receiver):
    endpoint, spans, metrics = receiver
    variables = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": endpoint,
        "OTEL_SERVICE_NAME": "bot",
        "OTEL_METRICS_EXPORTER": "none",
    }
    subprocess.run(
        [*CONATION, "chat", agent], input=b"I lost my card\n", env=ENVIRONMENT | variables, check=True
    )
    assert ("bot", "plan") in {(service, span.name) for service, span in spans}
    assert not metrics


def test_an_unknown_exporter_is_named_unless_the_sdk_is_off(capsys, monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "oltp")
    assert "OTEL_TRACES_EXPORTER: no exporter 'oltp'" in failure(capsys, "dashboard")
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    with pytest.raises(SystemExit, match="0"):
        main(["dashboard"])
    assert json.loads(capsys.readouterr().out) == build_dashboard()
