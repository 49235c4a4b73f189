"""OpenTelemetry's variables are often set for some other program."""

import os
import sys

import pytest

from research.engine.telemetry import start_telemetry
from tests.support.scripted import command, team_file
from tests.support.web import WebServer

UNUSABLE = {
    "OTEL_PROPAGATORS": "tracecontext,xray",
    "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "many",
    "OTEL_EVENT_ATTRIBUTE_COUNT_LIMIT": "-1",
    "OTEL_PYTHON_METER_PROVIDER": "theirs",
}


def test_values_that_the_sdk_refuses_cost_a_notice_and_the_others_still_apply(tmp_path):
    class Collector(WebServer):
        bodies = []

        def respond(self, request):
            self.bodies.append(request.body)
            request.reply(200, b"", "application/x-protobuf")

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
    monkeypatch.setitem(sys.modules, "opentelemetry.exporter.otlp.proto.http.trace_exporter", None)
    said = start_telemetry.__wrapped__()

    assert notice in said and bool(said) == bool(notice)
