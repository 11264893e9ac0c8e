"""OpenTelemetry providers for the command line, set up from the standard OTEL_ variables."""

from __future__ import annotations

import os
from typing import Any

# The entry point of the exporter for each OTLP protocol.
OTLP = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc"}


def configure_exporters(*, prometheus: bool = False) -> None:
    """Export each signal for which an exporter or an OTLP endpoint is named. `prometheus` feeds /metrics.

    The SDK reads the other variables, and flushes when the process exits. A provider that is there is kept.
    """
    traced, metered = _wanted("TRACES"), _wanted("METRICS")
    if not (traced or metered or prometheus) or os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return
    from opentelemetry import metrics, trace
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    resource = Resource.create()
    if str(resource.attributes["service.name"]).startswith("unknown_service"):
        resource = resource.merge(Resource({"service.name": "conation"}))
    if traced and not isinstance(trace.get_tracer_provider(), TracerProvider):
        provider = TracerProvider(resource=resource)
        for name in traced:
            provider.add_span_processor(BatchSpanProcessor(_exporter("TRACES", name)))
        trace.set_tracer_provider(provider)
    if not isinstance(metrics.get_meter_provider(), MeterProvider):
        pushed = [name for name in metered if name != "prometheus"]
        readers: list[Any] = [PeriodicExportingMetricReader(_exporter("METRICS", name)) for name in pushed]
        if prometheus:
            from opentelemetry.exporter.prometheus import PrometheusMetricReader

            readers.append(PrometheusMetricReader())
        if readers:
            metrics.set_meter_provider(MeterProvider(readers, resource))


def _otlp(signal: str, setting: str) -> str | None:
    shared = os.environ.get(f"OTEL_EXPORTER_OTLP_{setting}")
    return os.environ.get(f"OTEL_EXPORTER_OTLP_{signal}_{setting}") or shared


def _wanted(signal: str) -> list[str]:
    listed = os.environ.get(f"OTEL_{signal}_EXPORTER") or ("otlp" if _otlp(signal, "ENDPOINT") else "none")
    return [name for part in listed.lower().split(",") if (name := part.strip()) not in ("", "none")]


def _exporter(signal: str, name: str) -> Any:
    import sys
    from importlib.metadata import entry_points

    from conation.errors import ConfigError, import_extra, suggest

    if name == "otlp":
        protocol = _otlp(signal, "PROTOCOL") or "http/protobuf"
        if protocol not in OTLP:
            raise ConfigError(f"OTEL_EXPORTER_OTLP_PROTOCOL: got {protocol!r}. {suggest(protocol, OTLP)}")
        if (name := OTLP[protocol]) == "otlp_proto_http":
            import_extra("opentelemetry.exporter.otlp.proto.http", "otlp")
    installed = entry_points(group=f"opentelemetry_{signal.lower()}_exporter")
    if name not in installed.names:
        raise ConfigError(
            f"OTEL_{signal}_EXPORTER: no exporter {name!r} is installed. "
            f"Install its package, or use one of: {', '.join(sorted({*installed.names, 'otlp', 'none'}))}."
        )
    # Standard output is the command's own, and may be JSON.
    return installed[name].load()(**({"out": sys.stderr} if name == "console" else {}))
