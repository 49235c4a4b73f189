"""OpenTelemetry's variables are often set for some other program."""

import json
import os
import subprocess
import sys

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from research.observe import telemetry
from tests.support.keys import KEYS
from tests.support.scripted import command, team_file
from tests.support.web import WebServer

UNUSABLE = {
    "OTEL_PROPAGATORS": "tracecontext,xray",
    "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "many",
    "OTEL_EVENT_ATTRIBUTE_COUNT_LIMIT": "-1",
    "OTEL_PYTHON_METER_PROVIDER": "theirs",
}


class Collector(WebServer):
    def __init__(self):
        super().__init__()
        self.bodies = []

    def respond(self, request):
        self.bodies.append(request.body)
        request.reply(200, b"", "application/x-protobuf")


@pytest.fixture(autouse=True)
def not_yet_started(monkeypatch):
    monkeypatch.setattr(telemetry, "_state", telemetry._State())


def test_values_that_the_sdk_refuses_cost_a_notice_and_the_others_still_apply(tmp_path):
    with Collector() as collector:
        usable = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_SERVICE_NAME": "our-shop"}
        env = usable | UNUSABLE | {"OTEL_TRACES_SAMPLER": "xray"}
        done = command("ask", "Go.", "--team", team_file(tmp_path, 'team = agent("a", "Done.")'), env=env)

    assert (done.returncode, done.stdout) == (0, "Done.\n")
    assert [name for name in env if f"{name}," in done.stderr] == list(UNUSABLE)
    assert b"our-shop" in b"".join(collector.bodies)


@pytest.mark.parametrize(
    ("variables", "notice"),
    [
        ({}, "install research-tui with its otel extra"),
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, "not exported over gRPC"),
        ({"OTEL_TRACES_EXPORTER": "console"}, ""),
    ],
)
def test_an_endpoint_that_cannot_be_used_is_only_a_notice(monkeypatch, variables, notice):
    monkeypatch.setattr(os, "environ", variables | {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:9"})
    monkeypatch.setattr("opentelemetry.trace.set_tracer_provider", lambda provider: None)
    monkeypatch.delitem(sys.modules, "research.observe.span_export", raising=False)
    monkeypatch.setitem(sys.modules, "opentelemetry.exporter.otlp.proto.http.trace_exporter", None)
    said = telemetry.start_telemetry()

    assert notice in said and bool(said) == bool(notice)


@pytest.mark.parametrize(
    ("endpoint", "stays"),
    [
        ("http://127.0.0.1:9", True),
        ("http://localhost:9/v1/traces", True),
        ("http://[::1]:9", True),
        ("https://ann:hunter2@traces.example/key", False),
        ("http://localhost.example:9", False),
        ("http://127.0.0.1@traces.example", False),
        ("http://traces.example\\@127.0.0.1", False),
        ("http://[", False),
    ],
)
def test_offline_keeps_only_endpoints_on_this_machine(monkeypatch, endpoint, stays):
    names = [f"OTEL_EXPORTER_OTLP_{signal}ENDPOINT" for signal in ("", "TRACES_", "METRICS_")]
    monkeypatch.setattr(os, "environ", dict.fromkeys(names, endpoint))
    monkeypatch.setattr("opentelemetry.trace.set_tracer_provider", lambda provider: None)
    said = telemetry.start_telemetry(offline=True)

    assert list(os.environ) == (names if stays else [])
    assert telemetry.is_exporting() == stays
    assert ("because this run is offline" in said) != stays
    assert "hunter2" not in said and telemetry.start_telemetry(offline=True) == said


TRACED = """
import json
from research.probe.spans import forward_spans
forward_spans(lambda span: print(json.dumps(span)))

from opentelemetry import trace
tracer = trace.get_tracer("shop", "1.2")
with tracer.start_as_current_span("outer") as outer:
    link = trace.Link(outer.get_span_context(), {"why": "SECRET"})
    with tracer.start_as_current_span("pay SECRET", links=[link], kind=trace.SpanKind.CLIENT) as span:
        span.set_attributes({"SECRET": 3, "words": ["a", "SECRET"], "share": 0.5})
        span.add_event("dropped")
        span.add_event("saw SECRET", {"content": json.dumps({"text": "SECRET"})})
        span.set_status(trace.StatusCode.ERROR, "SECRET was refused")
"""


def test_spans_of_another_process_arrive_whole_but_for_their_secrets(monkeypatch):
    secret = "correct-horse-battery"
    program = [sys.executable, "-c", TRACED.replace("SECRET", secret)]
    env = os.environ | {"OTEL_SPAN_EVENT_COUNT_LIMIT": "1"}
    printed = subprocess.run(program, capture_output=True, text=True, check=True, env=env).stdout
    monkeypatch.setenv("DB_PASSWORD", secret)
    monkeypatch.setattr("opentelemetry.trace.set_tracer_provider", lambda provider: None)
    with Collector() as collector, Collector() as proxy:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        said = telemetry.start_telemetry(offline=True)
        for span in [{"name": "damaged"}, *map(json.loads, printed.splitlines())]:
            telemetry.export_span(span)
        telemetry.flush_telemetry()

    assert proxy.bodies == []
    [body] = collector.bodies
    [scope] = ExportTraceServiceRequest.FromString(body).resource_spans[0].scope_spans
    inner, outer = scope.spans
    assert f"go to {collector.url.removeprefix('http://')}," in said
    assert secret.encode() not in body and body.count(b"[redacted]") == 7
    assert (scope.scope.name, inner.name, inner.kind) == ("shop", "pay [redacted]", inner.SPAN_KIND_CLIENT)
    assert inner.parent_span_id == outer.span_id == inner.links[0].span_id
    assert (inner.dropped_events_count, inner.status.message) == (1, "[redacted] was refused")
    assert outer.start_time_unix_nano < inner.events[0].time_unix_nano < outer.end_time_unix_nano


def test_a_run_says_where_its_spans_go_and_a_key_in_the_question_does_not_go(tmp_path):
    team = team_file(tmp_path, 'team = agent("a", lambda request: request.text)')
    with Collector() as collector:
        question = f"Is {KEYS['anthropic']} or {KEYS['private key']} valid?"
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url}
        done = command("ask", question, "--offline", "--no-record", "--team", team, env=env)

    sent = b"".join(collector.bodies).decode(errors="replace")
    assert f"Traces of this run go to {collector.url.removeprefix('http://')}," in done.stderr
    assert "Is [redacted] or [redacted] valid?" in sent
    assert "sk-ant" not in sent and "PRIVATE KEY" not in sent
