"""Sends spans to an OTLP collector with their secrets redacted. It needs the `otel` extra."""

from collections.abc import Sequence

import requests
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExportResult
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, SpanContext, SpanKind, Status, StatusCode, TraceFlags, TraceState

from research.probe import facts
from research.probe.spans import span_data
from research.text import secrets


class SpanSender:
    def __init__(self, through_proxy: bool) -> None:
        # Left to itself, the exporter sends through the environment's proxy even to a loopback address.
        direct = requests.Session()
        direct.trust_env = False
        self._batches = BatchSpanProcessor(_RedactingExporter(session=None if through_proxy else direct))

    def send(self, span: facts.Span) -> None:
        self._batches.on_end(_Span(span))

    def flush(self) -> None:
        self._batches.force_flush()


class _RedactingExporter(OTLPSpanExporter):
    """It redacts on the batch's thread, which costs the run no time and knows the secrets learnt since."""

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        secrets.remember_environment()
        return super().export([_Span(secrets.redact_data(span_data(span))) for span in spans])


class _Span(ReadableSpan):
    """A span made from what `span_data` gave."""

    def __init__(self, data: facts.Span) -> None:
        super().__init__(
            name=data["name"],
            context=_context(data["context"]),
            parent=_context(data["parent"]) if data["parent"] else None,
            kind=SpanKind[data["kind"]],
            start_time=data["start_time"],
            end_time=data["end_time"],
            status=Status(StatusCode[data["status"]], data["description"]),
            attributes=data["attributes"],
            events=[Event(*event) for event in data["events"]],
            links=[Link(_context(context), attributes) for context, attributes in data["links"]],
            resource=Resource(*data["resource"]),
            instrumentation_scope=InstrumentationScope(*data["scope"]) if data["scope"] else None,
        )
        self._dropped = data["dropped"]

    @property
    def dropped_attributes(self) -> int:
        return self._dropped[0]

    @property
    def dropped_events(self) -> int:
        return self._dropped[1]

    @property
    def dropped_links(self) -> int:
        return self._dropped[2]


def _context(data: facts.SpanContext) -> SpanContext:
    trace_id, span_id = int(data["trace_id"], 16), int(data["span_id"], 16)
    state = TraceState([(name, value) for name, value in data["state"]])
    return SpanContext(trace_id, span_id, data["is_remote"], TraceFlags(data["flags"]), state)
