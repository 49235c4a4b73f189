"""Turns on Strands' OpenTelemetry export when the standard variables ask for it."""

import os
from functools import cache

from opentelemetry import trace
from strands.telemetry import StrandsTelemetry

from research.errors import UsageError


@cache
def start_telemetry() -> None:
    wanted = os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT") or os.environ.get(
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"
    )
    if not wanted or os.environ.get("OTEL_TRACES_EXPORTER") == "none":
        return
    try:
        StrandsTelemetry().setup_otlp_exporter()
    except ImportError as error:
        raise UsageError(
            "An OTEL_EXPORTER_OTLP endpoint is set, but the exporter is not installed. "
            "Install research-tui with its otel extra, or unset the variable."
        ) from error


def flush_telemetry() -> None:
    if flush := getattr(trace.get_tracer_provider(), "force_flush", None):
        flush()
