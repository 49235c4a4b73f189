"""Hands a process's OpenTelemetry spans over as JSON data, so that they are redacted before they are sent."""

import os
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from .plain import plain_data

if TYPE_CHECKING:
    from . import facts


def forward_spans(send: "Callable[[facts.Span], object]") -> None:
    """Call it before any agent is made, since the first tracer provider to be set stays."""
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, TracerProvider
    from opentelemetry.trace import set_tracer_provider

    class Forwarder(SpanProcessor):
        def on_end(self, span: ReadableSpan) -> None:
            # This runs inside the agent's own call, which a lost span must not end.
            with suppress(Exception):
                send(span_data(span))

    # These are the names that Strands' own set-up gives, and that collectors' dashboards look for.
    name = os.getenv("OTEL_SERVICE_NAME", "strands-agents").strip()
    resource = Resource.create({"service.name": name, "service.version": version("strands-agents")})
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    provider.add_span_processor(Forwarder())
    set_tracer_provider(provider)


def span_data(span: Any) -> "facts.Span":
    scope = span.instrumentation_scope
    data: facts.Span = {
        "name": span.name,
        "context": _context(span.context),
        "parent": span.parent and _context(span.parent),
        "kind": span.kind.name,
        "start_time": span.start_time,
        "end_time": span.end_time,
        "status": span.status.status_code.name,
        "description": span.status.description,
        "attributes": span.attributes,
        "events": [(event.name, event.attributes, event.timestamp) for event in span.events],
        "links": [(_context(link.context), link.attributes) for link in span.links],
        "dropped": (span.dropped_attributes, span.dropped_events, span.dropped_links),
        "resource": (span.resource.attributes, span.resource.schema_url),
        "scope": scope and (scope.name, scope.version, scope.schema_url, scope.attributes),
    }
    plain: facts.Span = plain_data(data)
    return plain


def _context(context: Any) -> "facts.SpanContext":
    return {
        "trace_id": f"{context.trace_id:032x}",
        "span_id": f"{context.span_id:016x}",
        "is_remote": context.is_remote,
        "flags": context.trace_flags,
        "state": list(context.trace_state.items()),
    }
