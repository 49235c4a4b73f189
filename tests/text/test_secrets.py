"""Which values are secrets, and that none gets through in a stream or the log."""

import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from research.text import secrets
from research.text.display import one_line
from research.text.markdown import escaped

KEYS = ("abcd-1234-abc", "abcd-1234-abc-and-more", "zzzzzzzz")


@pytest.mark.parametrize(
    ("name", "hidden"),
    [
        ("AWS_SECRET_ACCESS_KEY", True),
        ("AWS_BEARER_TOKEN_BEDROCK", True),
        ("OTEL_EXPORTER_OTLP_HEADERS", True),
        ("apiKey", True),
        ("PRIVATEKEY", True),
        ("PGPASSWORD", True),
        ("MYSQL_PWD", True),
        ("DB_PASS", True),
        ("AWS_ACCESS_KEY_ID", True),
        ("OPENAIKEY", True),
        ("PWD", False),
        ("KEYCLOAK_REALM", False),
        ("KEYBOARD_LAYOUT", False),
        ("TOKENIZERS_PARALLELISM", False),
        ("SECRETS_MANAGER_REGION", False),
        ("DB_SECRET_NAME", False),
        ("SORT_KEY", False),
        ("AWS_WEB_IDENTITY_TOKEN_FILE", False),
        ("MAX_TOKENS", False),
        ("MONKEY", False),
    ],
)
def test_a_variable_is_a_secret_by_its_name(name, hidden):
    secrets.remember_named({name: f"value/of/{name}"})

    assert (secrets.redact(f"value/of/{name} value%2Fof%2F{name}") == "[redacted] [redacted]") == hidden


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("POSTGRES_PASSWORD", "postgres"),
        ("KEYCLOAK_REALM", "production"),
        ("SECRETS_MANAGER_REGION", "us-east-1"),
        ("VAULT_SECRET_LOCATION", "ap-northeast-1"),
        ("LOOKUP_KEY", "timestamp"),
        ("PASSWORD_POLICY", "required"),
        ("CONTACT", "first.last@example.com"),
        ("DOCS_URL", "https://docs.example.com/whats-new-2025-02-22/AmazonSimpleQueueService?lang=japanese"),
        ("FEED", "https://example.com/blogs/reinvent2025announcements/ec2instances2025/feed"),
        ("DATABASE_URL", "postgresql://postgres@db.example.com/customers"),
    ],
)
def test_ordinary_words_regions_and_addresses_are_no_secrets(name, value):
    secrets.remember_named({name: value})

    assert secrets.redact(f"About {value}.") == f"About {value}."


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("DB_PASSWORD", "sunshine", "sunshine"),
        ("DATABASE_URL", "postgresql://app:s3cr3t-pass@db/shop", "s3cr3t-pass"),
        ("DATABASE_URL", "postgresql://app:p%40ss-word@db/shop", "p@ss-word"),
        ("DATABASE_URL", "postgresql://app:tiny@db/shop", ":tiny@"),
        ("REDIS_URL", "redis://:correcthorse@cache:6379", "correcthorse"),
        ("SENTRY_DSN", "https://0f1e2d3c4b5a@errors.example.com/1", "0f1e2d3c4b5a"),
        ("ODBC", "Server=db;User Id=app;Password=Tr0ub4dor;", "Tr0ub4dor"),
        ("ODBC", "Server=db;Uid=app;Pwd=Tr0ub4dor;", "Tr0ub4dor"),
        ("ODBC", 'Server=db;Password="Tr0ub4dor &3";', "Tr0ub4dor &3"),
        ("ODBC", 'Server=db;Password=Tr0ub"4dor;', 'Tr0ub"4dor'),
        ("DSN", "app:Tr0ub4dor@tcp(db:3306)/shop", "Tr0ub4dor"),
        ("DB", '{"username": "app", "password": "Tr0ub4dor"}', "Tr0ub4dor"),
        ("HOOK_TOKEN", "opensesame", "opensesame"),
        ("FEED", "https://example.com/feed?token=abc-def-ghi", "abc-def-ghi"),
        ("FEED", "https://example.com/feed?u=9f8e7d6c5b4a39281706", "9f8e7d6c5b4a39281706"),
        ("HOOK", "https://example.com/services/T0/B0/a1B2c3D4e5F6g7H8i9", "a1B2c3D4e5F6g7H8i9"),
        ("PRIVATE_KEY", "-----BEGIN KEY-----\nMIIEvQIBADANBg\n-----END KEY-----", "MIIEvQIBADANBg"),
    ],
)
def test_a_secret_is_found_inside_a_value_too(name, value, secret):
    secrets.remember_named({name: value})

    assert secret not in secrets.redact(f"{value} and {secret}")


@given(st.from_regex(r"Z[0-9]{3}[A-Za-z0-9_*&<\\\"'-]{4,30}", fullmatch=True), st.integers(1, 50))
def test_a_secret_that_was_shortened_or_escaped_is_hidden_too(secret, limit):
    secrets.remember(secret)

    for shown in (one_line(f"It is {secret}.", limit), escaped(f"It is {secret} now"), json.dumps([secret])):
        assert secret[:4] not in secrets.redact(shown)


@pytest.mark.parametrize(
    ("original", "edited", "restored"),
    [
        ("abcd-1234-abc, zzzzzzzz", "Try [redacted] or [redacted].", "Try abcd-1234-abc or zzzzzzzz."),
        ("zzzzzzzz", "[redacted], again [redacted]", "zzzzzzzz, again zzzzzzzz"),
        ("db://app:tiny@one", "db://app:[redacted]@two", "db://app:tiny@two"),
        ("abcd-1234-abc, zzzzzzzz", "Only [redacted]", "Only [redacted]"),
        ("No secret", "[redacted]", "[redacted]"),
    ],
)
def test_an_edit_gets_its_secrets_back_unless_it_is_unclear_which(original, edited, restored):
    secrets.remember_named({"A_TOKEN": KEYS[0], "B_TOKEN": KEYS[2], "DB": "db://app:tiny@one"})

    assert secrets.restore(edited, original) == restored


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
        shown += secrets.redact(safe)

    assert shown + secrets.redact(held) == secrets.redact(text)


def test_the_log_is_private_and_holds_no_secret_and_no_escape(home):
    program = (
        "import logging, warnings; from research.store import logs; from research.text import secrets;"
        "secrets.remember('hunter2hunter2'); logs.log_to_file(); warnings.warn('careful');"
        "logging.error('\\x1b[2J', exc_info=ValueError('bad key hunter2hunter2'))"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)

    log = home / "research-tui.log"
    assert (done.stdout, done.stderr, log.stat().st_mode & 0o777) == (b"", b"", 0o600)
    assert all(part in log.read_text(encoding="utf-8") for part in ("careful", "␛[2J", "bad key [redacted]"))
