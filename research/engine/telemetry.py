"""Turns on Strands' OpenTelemetry export when the standard variables ask for it.

A shell often has those variables for some other program, so none of them may stop a run. The SDK raises for
some values as early as its import, which is why this module imports it only inside functions.
"""

import importlib
import os
import threading
from collections.abc import Callable
from functools import cache, partial

_FLUSH_SECONDS = 5.0
_READ_AT_IMPORT = ("context", "propagate", "sdk.trace", "sdk.metrics")


@cache
def start_telemetry() -> str:
    """Call it before Strands is imported. Returns a notice of what it could not do, if anything."""
    if not _variables():
        return ""
    unusable = []
    for module in _READ_AT_IMPORT:
        unusable += _drop_what_breaks(partial(importlib.import_module, f"opentelemetry.{module}"))
    unusable += _drop_what_breaks(_build_provider)
    notices = [_start_export()]
    unusable += _drop_what_breaks(_load_tracer_provider)
    if unusable:
        notices.append(f"Ignoring {', '.join(unusable)}, which OpenTelemetry cannot use as set.")
    return " ".join(filter(None, notices))


def flush_telemetry() -> None:
    """The SDK ignores its own timeout, and retries a collector that is down for much longer."""
    from opentelemetry import trace

    if flush := getattr(trace.get_tracer_provider(), "force_flush", None):
        sender = threading.Thread(target=flush, name="telemetry", daemon=True)
        sender.start()
        sender.join(_FLUSH_SECONDS)


def _start_export() -> str:
    def setting(name: str) -> str:
        return os.getenv(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.getenv(f"OTEL_EXPORTER_OTLP_{name}", "")

    if not setting("ENDPOINT") or "otlp" not in (os.getenv("OTEL_TRACES_EXPORTER") or "otlp").lower():
        return ""
    if setting("PROTOCOL").strip().lower() == "grpc":
        return "Traces are not exported over gRPC. To get them, use the OTLP protocol http/protobuf."
    from strands.telemetry import StrandsTelemetry

    try:
        StrandsTelemetry().setup_otlp_exporter()
    except ImportError:
        return "Traces are not exported. To get them, install research-tui with its otel extra."
    except Exception as error:
        return f"Traces are not exported: {error}. Check the OTEL_ variables."
    return ""


def _build_provider() -> None:
    from opentelemetry.metrics import get_meter_provider
    from opentelemetry.sdk.trace import TracerProvider

    get_meter_provider()
    TracerProvider(shutdown_on_exit=False)  # It reads the sampler, the limits and the resource.


def _load_tracer_provider() -> None:
    """Last, since the first provider to be set stays, and the export needs that to be its own."""
    from opentelemetry.trace import get_tracer_provider

    get_tracer_provider()


def _variables() -> list[str]:
    return [name for name in os.environ if name.startswith("OTEL_")]


def _drop_what_breaks(step: Callable[[], object]) -> list[str]:
    """Unsets the variables that make the step fail, and no others. The SDK's errors do not name them."""

    def works() -> bool:
        try:
            step()
        except Exception:
            return False
        return True

    dropped: list[str] = []
    while not works():
        aside = {}
        for name in _variables():
            aside[name] = os.environ.pop(name)
            if works():
                os.environ.update(aside)
                del os.environ[name]
                dropped.append(name)
                break
        else:  # No variable is to blame.
            os.environ.update(aside)
            break
    return dropped
