"""Exports Strands' OpenTelemetry spans, redacted, when the standard variables ask for it.

A shell often has those variables for some other program, so none of them may stop a run. The SDK raises for
some values as early as its import, which is why this module imports it only inside functions.
"""

import importlib
import ipaddress
import logging
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

if TYPE_CHECKING:
    from research.observe.span_export import SpanSender
    from research.probe import facts

_log = logging.getLogger(__name__)

_FLUSH_SECONDS = 5.0
_READ_AT_IMPORT = ("context", "propagate", "sdk.trace", "sdk.metrics")


@dataclass
class _State:
    """OpenTelemetry can be set up only once in a process."""

    notice: str | None = None
    sender: "SpanSender | None" = None
    starting: threading.Lock = field(default_factory=threading.Lock)


_state = _State()


def start_telemetry(offline: bool = False) -> str:
    """Call it before Strands is imported. Returns a notice of where spans go, or why they do not.

    The first call decides, so every caller must pass the same `offline`.
    """
    with _state.starting:
        if _state.notice is None:
            _state.notice = " ".join(filter(None, _start(offline))) if _variables() else ""
        return _state.notice


def is_exporting() -> bool:
    return _state.sender is not None


def export_span(span: "facts.Span") -> None:
    """Redacts and exports a span that `forward_spans` gave, in this process or another."""
    if _state.sender:
        try:
            _state.sender.send(span)
        except (LookupError, TypeError, ValueError) as error:
            _log.warning("A span that cannot be read was not exported: %r", error)


def flush_telemetry() -> None:
    """The SDK ignores its own timeout, and retries a collector that is down for much longer."""
    if _state.sender:
        flushing = threading.Thread(target=_state.sender.flush, name="telemetry", daemon=True)
        flushing.start()
        flushing.join(_FLUSH_SECONDS)


def _start(offline: bool) -> list[str]:
    notices = [_drop_other_hosts()] if offline else []
    unusable = []
    for module in _READ_AT_IMPORT:
        unusable += _drop_what_breaks(partial(importlib.import_module, f"opentelemetry.{module}"))
    unusable += _drop_what_breaks(_build_provider)
    notices.append(_start_export(offline))
    unusable += _drop_what_breaks(_load_tracer_provider)
    if unusable:
        notices.append(f"Ignoring {', '.join(unusable)}, which OpenTelemetry cannot use as set.")
    return notices


def _drop_other_hosts() -> str:
    """The variables are unset, since a team's process would inherit them and may export by itself."""
    wanted = _endpoint()
    for name in _variables():
        if name.endswith("_ENDPOINT") and not _is_loopback(os.environ[name]):
            del os.environ[name]
    if wanted and not _is_loopback(wanted):
        return f"Traces are not sent to {_host(wanted)}, because this run is offline."
    return ""


def _start_export(offline: bool) -> str:
    if not (endpoint := _endpoint()):
        return ""
    if _setting("PROTOCOL").lower() == "grpc":
        return "Traces are not exported over gRPC. To get them, use the OTLP protocol http/protobuf."
    try:
        from research.observe.span_export import SpanSender
        from research.probe.spans import forward_spans

        sender = SpanSender(through_proxy=not offline)
        forward_spans(export_span)
    except ImportError:
        return "Traces are not exported. To get them, install research-tui with its otel extra."
    except Exception as error:
        return f"Traces are not exported: {error}. Check the OTEL_ variables."
    _state.sender = sender
    return (
        f"Traces of this run go to {_host(endpoint)}, with its prompts and replies. Secrets are redacted. "
        "To stop that, set OTEL_TRACES_EXPORTER=none."
    )


def _endpoint() -> str:
    """Where the variables ask for traces to go, if they do."""
    switches = (os.getenv(name, "") for name in ("OTEL_SDK_DISABLED", "STRANDS_OTEL_DISABLED"))
    is_off = any(switch.strip().lower() == "true" for switch in switches)
    is_otlp = "otlp" in (os.getenv("OTEL_TRACES_EXPORTER") or "otlp").lower()
    return _setting("ENDPOINT") if is_otlp and not is_off else ""


def _setting(name: str) -> str:
    return (
        os.getenv(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.getenv(f"OTEL_EXPORTER_OTLP_{name}", "")
    ).strip()


def _host(endpoint: str) -> str:
    """With its port. The rest of an address may hold a password or a token."""
    try:
        return urlsplit(endpoint if "://" in endpoint else f"//{endpoint}").netloc.rpartition("@")[2]
    except ValueError:
        return "an address that cannot be read"


def _is_loopback(endpoint: str) -> bool:
    try:
        name = urlsplit(f"//{_host(endpoint.strip())}").hostname or ""
        # HTTP clients end the host at a backslash, and `urlsplit` does not.
        return "\\" not in endpoint and (name == "localhost" or ipaddress.ip_address(name).is_loopback)
    except ValueError:
        return False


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
