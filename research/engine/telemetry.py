"""Turns on Strands' OpenTelemetry export when the standard variables ask for it."""

import os
import threading
from functools import cache

from opentelemetry import trace
from strands.telemetry import StrandsTelemetry

from research.config.errors import UsageError

_FLUSH_SECONDS = 5.0


@cache
def start_telemetry() -> None:
    wanted = os.getenv("OTEL_EXPORTER_OTLP_ENDPOINT") or os.getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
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
    """The SDK ignores its own timeout, and retries a collector that is down for much longer."""
    if flush := getattr(trace.get_tracer_provider(), "force_flush", None):
        sender = threading.Thread(target=flush, name="telemetry", daemon=True)
        sender.start()
        sender.join(_FLUSH_SECONDS)
