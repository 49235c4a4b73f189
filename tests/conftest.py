"""Every test runs with its own home folder, no real credentials and no network but loopback."""

import gc
import os
import signal
import socket
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from research.text import secrets
from tests.support.guard import sitecustomize as guard
from tests.support.harness import harness  # noqa: F401
from tests.support.programs import extras_python, project, python  # noqa: F401

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A background job or nohup ignores these, and so would every process that a test starts. A handler that does
# nothing keeps them from the tests and is not inherited.
for number in signal.Signals:
    if number.name in ("SIGINT", "SIGQUIT", "SIGHUP") and signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)

FOREIGN = ("AWS_", "RESEARCH_TUI_", "ANTHROPIC_", "OPENAI_", "OLLAMA_", "OTEL_", "TEXTUAL_THEME", "NO_COLOR")


def pytest_collection_finish():
    """At Python's defaults, the garbage collector takes a quarter of the time of the dashboard's tests."""
    gc.freeze()
    gc.set_threshold(100_000, 10, 100)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Many tests wait for another process or for a deadline, so one more worker keeps every core busy."""
    return (os.cpu_count() or 1) + 1


@pytest.fixture(scope="session")
def no_ollama():
    """An address that refuses connections, so that no test finds the developer's own Ollama."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{closed.getsockname()[1]}"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, no_ollama):
    for name in list(os.environ):
        if name.startswith(FOREIGN) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setattr(secrets, "_known", ())
    folder = tmp_path / "home"
    folder.mkdir()
    monkeypatch.setenv("RESEARCH_TUI_HOME", str(folder))
    monkeypatch.setenv("OLLAMA_HOST", no_ollama)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "aws-config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "aws-credentials"))
    return folder


@pytest.fixture(autouse=True)
def loopback_only(tmp_path, monkeypatch):
    """Fails the test if it, or a Python process that it starts, reaches for another host."""
    refusals = tmp_path / "refused-connections"
    monkeypatch.setenv(guard.REPORT_VARIABLE, str(refusals))
    monkeypatch.setenv("PYTHONPATH", str(Path(guard.__file__).parent))
    yield refusals
    assert not refusals.exists(), f"Connections beyond loopback: {refusals.read_text()}"
