"""Which values are secrets, and that none gets through in a stream or the log."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from research.run import secrets

KEYS = ("abcd-1234-abc", "abcd-1234-abc-and-more", "zzzzzzzz")


@pytest.fixture(autouse=True)
def forget_afterwards(monkeypatch):
    monkeypatch.setattr(secrets, "_known", ())


@pytest.mark.parametrize(
    ("name", "hidden"),
    [
        ("AWS_SECRET_ACCESS_KEY", True),
        ("AWS_BEARER_TOKEN_BEDROCK", True),
        ("OTEL_EXPORTER_OTLP_HEADERS", True),
        ("apiKey", True),
        ("AWS_WEB_IDENTITY_TOKEN_FILE", False),
        ("MAX_TOKENS", False),
        ("MONKEY", False),
    ],
)
def test_a_variable_is_a_secret_by_its_name(name, hidden):
    secrets.remember_named({name: f"value/of/{name}"})

    assert (secrets.redact(f"value/of/{name} value%2Fof%2F{name}") == "[redacted] [redacted]") == hidden


def test_a_bearer_token_is_hidden_alone_and_a_placeholder_is_not_hidden():
    secrets.remember("Bearer tok-0123456789")
    secrets.remember("none")

    assert secrets.redact("tok-0123456789 or none") == "[redacted] or none"


@given(st.lists(st.sampled_from([*KEYS, "abcd-", "a", "text"]), max_size=6).map(" ".join), st.integers(1, 30))
def test_a_stream_is_redacted_as_the_whole_text_would_be_wherever_it_is_cut(text, size):
    for key in KEYS:
        secrets.remember(key)
    shown = held = ""
    for start in range(0, len(text), size):
        safe, held = secrets.split_unfinished(held + text[start : start + size])
        shown += safe

    assert shown + secrets.redact(held) == secrets.redact(text)


def test_the_log_is_private_and_holds_no_secret_and_no_escape(home):
    program = (
        "import logging, warnings; from research.run import logs, secrets;"
        "secrets.remember('hunter2hunter2'); logs.log_to_file(); warnings.warn('careful');"
        "logging.error('\\x1b[2J', exc_info=ValueError('bad key hunter2hunter2'))"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)

    log = home / "research-tui.log"
    assert (done.stdout, done.stderr, log.stat().st_mode & 0o777) == (b"", b"", 0o600)
    assert all(part in log.read_text(encoding="utf-8") for part in ("careful", "␛[2J", "bad key [redacted]"))
