"""Secrets that nobody told us of are known by their shape, and what only resembles one stays readable."""

import json
import random
from base64 import b64encode, urlsafe_b64encode
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from research.text import gitleaks, secrets
from research.text.display import one_line
from research.text.markdown import escaped
from research.text.personal import masked
from tests.support.keys import KEYS, keys

TOKEN = "q7Zp2LmX9vKc4TnB8wRd"
PLACES = [
    "{}",
    "It is {}, I think.",
    "({})",
    "`{}`",
    "**{}**",
    "キーは{}です",
    "\x1b[31m{}\x1b[0m",
    "first\n{}\nlast",
    "KEY={}\n",
    "<td>{}</td>",
]
IN_CONTEXT = [
    ("DB_PASSWORD={}\nPORT=5432", "Tr0ub4dor&3xKq9z"),
    ('{{"password": "{}", "user": "app"}}', "Tr0ub 4dorxx"),
    ('DB_PASSWORD="{}"', "correct horse battery staple"),
    ("- name: DB_PASSWORD\n  value: {}\n", "Tr0ub4dor3xKq"),
    ("[('x-api-key', '{}')]", TOKEN),
    ("Sign with {} from now on.", "whsec_" + TOKEN),
    ("postgres://app:{}@db", "PASSWORD"),
    ("redis://:{}@cache:6379/0", "tiny"),
    ("Use mongodb+srv://app:{}@cluster.example/shop now", "p@ss:w0rd!"),
    ("mssql+pyodbc://ann%40shop:{}@db", "pässwörd"),
    ("app:{}@tcp(db:3306)/shop", "Tr0ub4dor"),
    ("Server=db;User Id=app;Password={};", "sunshine"),
    ("Server=db;Uid=app;Pwd={};", "Tr0ub4dor"),
    ("host=db password={} dbname=shop", "Tr0ub4dor"),
    ("jdbc:mysql://db/shop?user=app&password={}&ssl=true", "Tr0ub4dor"),
    ("DB_PASSWORD={}\nDB_HOST=db", "correct-horse"),
    ("DB_PASSWORD={}\nDB_HOST=db", "(k9|Qz<2,w]x~7"),
    ("DB_PASSWORD={}\nDB_HOST=db", "my_secret_password"),
    ("Password={};Server=db", "SuperSecretPassword"),
    ('{{"password":"{}"}}', "[k9|Qz<2,w&x;7"),
    ("postgres://app:{}@db", "<k9|Qz(2,w&x;7"),
    ("PGPASSWORD='{}' psql", "Tr0ub4dor&3"),
    ("mysql --password {} shop", "Tr0ub4dor"),
    ("  password: {}\n", "Tr0ub4dor"),
    ("The password is {}.", "Tr0ub4dor"),
    ('{{"username": "app", "password": "{}"}}', "Tr0ub4dor"),
    ('{{"name": "DB_PASSWORD", "value": "{}"}}', "Tr0ub4dor"),
    ("aws_secret_access_key     = {}\n", TOKEN),
    ("aws_session_token={}\n", TOKEN + "/+=="),
    ("{{'SessionToken': '{}'}}", TOKEN),
    ("<SecretAccessKey>{}</SecretAccessKey>", TOKEN),
    ("export HOOK_TOKEN={}", TOKEN),
    ("**Secret key:** `{}`", TOKEN),
    ("Authorization: Bearer {}", TOKEN),
    ("curl -H 'x-api-key: {}' https://api.example", "0b6f1c52-7d3e-4a89-b1c4-5e2f8a9d7c30"),
    ("curl -s \\\n  -u ann:{} https://api.example", "Tr0ub4dor"),
    ("https://b.example/k?X-Amz-Security-Token={}&X-Amz-Expires=60", TOKEN + "%2F%2B"),
    ("https://b.example/k?X-Amz-Signature={}", "5d41402abc4b2a76b9719d911017c592" * 2),
    ("https://b.example/k?X-Amz-Credential={}%2F20260101%2Fus-east-1", KEYS["aws temporary id"]),
    ("https://b.example/?next=%3Fkey%3D{}", KEYS["aws id"]),
    ("Credential={}/20260101/us-east-1/s3/aws4_request", KEYS["aws temporary id"]),
    ("DATADOG_KEY={}", "5d41402abc4b2a76b9719d911017c5925d41402a"),
]
READABLE = [
    "commit 2fd4e1c67a2d28fced849ee1bb76e7391b93eb12, found with Sourcegraph",
    "sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08",
    "acca4e1c67a2d28fced849ee1bb76e73 and 4b1d1c52-7d3e-4a89-b1c4-5e2f8a9d7c30",
    "HEROKU_APP_ID=0b6f1c52-7d3e-4a89-b1c4-5e2f8a9d7c30",
    '{"KeyId": "0b6f1c52-7d3e-4a89-b1c4-5e2f8a9d7c30", "Key": "logs/2026/01/a1b2c3d4e5f6.gz"}',
    f'{{"NextToken": "{TOKEN}", "ClientToken": "{TOKEN}", "idempotency_key": "{TOKEN}"}}',
    f'{{"signature": "{TOKEN}"}}',
    '{"secret": "arn:aws:secretsmanager:us-east-1:123456789012:secret:prod/db-a1B2c3"}',
    "arn:aws:secretsmanager:us-east-1:123456789012:secret:rds-db-7f3a9c21-Xk29aQ",
    f"tooluse_{TOKEN}Aa toolu_01{TOKEN}Bb call_{TOKEN}Cc12 AROAJ2UCCR6DPCWQ4ZT5A",
    "AKIAIOSFODNN7EXAMPLE aws_secret_access_key = wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY",
    "asia-southeast1-docker.pkg.dev ASIA_PACIFIC_REGION_2026 task-0123456789abcdef0123 sk-learn-pipeline-v2",
    "DescribeReservedInstancesListingsRequest src/main/java/com/shop/OrderServiceImpl2",
    "connect(password=password, api_key=os.environ['API_KEY'], secret=load_secret_v2(), token=self.token2)",
    "password: str | None = None\nThe password is required. Password: must have 8 characters.",
    '{"Password": "string", "api_key": "YOUR_API_KEY_123456", "token": "<token>"} PASSWORD=${DB_PASSWORD}',
    "postgres://app:${PASSWORD}@db f'db://{user}:{password}@host' http://localhost:8080/@ann ssh://git@host",
    "The file begins with -----BEGIN PRIVATE KEY----- and ends with -----END PRIVATE KEY-----.",
    'os.environ["MEM0_API_KEY"] = "MEM0_API_KEY"',
    "docker run -u 1000:1000 app; PWD=/home/ann/shop2; max_token=4096; 12 tests pass: 100%",
]


def streamed(text, size):
    shown = held = ""
    for start in range(0, len(text), size):
        ready, held = secrets.split_unfinished(held + text[start : start + size])
        shown += secrets.redact(ready)
    return shown + secrets.redact(held)


@pytest.mark.parametrize("kind", KEYS)
def test_a_key_is_redacted_wherever_it_stands(kind):
    for seed, place in enumerate(PLACES):
        text, hidden = place.format(keys(seed)[kind]), place.format("[redacted]")

        assert streamed(text, 1 + seed) == hidden
        secrets._known = ()  # Or the key would be found because it was remembered.
        assert secrets.redact(text) == secrets.redact(hidden) == hidden
        secrets._known = ()
        assert secrets.redact(json.dumps(json.dumps(text, ensure_ascii=False), ensure_ascii=False)) == (
            json.dumps(json.dumps(hidden, ensure_ascii=False), ensure_ascii=False)
        )
        secrets._known = ()
        assert secrets.may_be_in_json(json.dumps([text]))
    secrets._known = ()
    assert masked(f"Why is {KEYS[kind]} refused?") == "Why is [key] refused?"


@pytest.mark.parametrize("written", [str, json.dumps, lambda text: json.dumps(json.dumps(text))])
@pytest.mark.parametrize(("place", "secret"), IN_CONTEXT)
def test_a_name_or_an_address_gives_a_secret_away(place, secret, written):
    if written is not str and not (secret.isascii() and "\\" not in place):
        written = repr
    hidden = written(place.format("[redacted]"))

    assert streamed(written(place.format(secret)), 1) == hidden
    assert secrets.redact(hidden) == hidden


@pytest.mark.parametrize("text", READABLE)
def test_ids_hashes_examples_and_code_stay_readable(text):
    assert secrets.redact(text) == streamed(text, 3) == text


@pytest.mark.parametrize("encode", [b64encode, urlsafe_b64encode])
def test_encrypted_reasoning_stays_whole(encode):
    blob = encode(random.Random(1).randbytes(300_000)).decode()
    unlucky = f"{blob[:5000]}-{KEYS['github']}-{KEYS['bedrock']}{blob[5000:]}"
    sealed = {"redactedContent": f"[30 bytes, base64 {KEYS['aws secret']}]", "signature": unlucky}

    assert secrets.redact_data(sealed) == sealed


@pytest.mark.parametrize(
    "kind", ["anthropic", "github", "bedrock", "aws id", "aws session", "ssh key", "jwt"]
)
def test_a_key_that_was_cut_short_is_redacted(kind):
    key = KEYS[kind]

    assert secrets.redact(one_line(key, len(key) * 2 // 3)) == "[redacted]…"


def test_a_private_key_in_a_log_or_a_listing_is_redacted_and_what_follows_is_not():
    lines = [f"2026-01-14 09:30:12 INFO {n}\t{line}" for n, line in enumerate(KEYS["ssh key"].splitlines())]

    assert streamed("\n".join([*lines, "Done."]), 7) == "2026-01-14 09:30:12 INFO 0\t[redacted]\nDone."


def test_a_secret_that_its_place_gave_away_is_hidden_when_repeated_alone_but_a_word_is_not():
    secrets.redact("postgres://app:s3cr3t%40pass@db and Password=sunshine;")
    secrets.redact_data({"Credentials": [{"SessionToken": TOKEN}], "password": "required"})

    assert (
        streamed(f"s3cr3t@pass {quote(TOKEN)} sunshine required", 2)
        == "[redacted] [redacted] sunshine required"
    )


def test_a_key_that_was_seen_is_hidden_when_escaped_for_markdown_or_shortened():
    key = KEYS["google"][:20] + "-_" + KEYS["google"][22:]
    secrets.redact(key)

    assert secrets.redact(f"{escaped(key)} {one_line(key, 20)}") == "[redacted] [redacted]…"


def test_each_of_many_remembered_secrets_is_found_and_few_sets_hold_them():
    passwords = [f"pw{number}x{number * 7919}" for number in range(100, 1100)]
    for password in passwords:
        secrets.redact(f"db://app:{password}@db")

    assert secrets.redact(" ".join(passwords)) == " ".join(["[redacted]"] * 1000)
    assert len(secrets._known) <= 5


PARTS = [
    *KEYS.values(),
    *(place.format(secret) for place, secret in IN_CONTEXT),
    *READABLE,
    "the key",
    "Yes.",
]


@given(st.lists(st.sampled_from(PARTS), max_size=4), st.sampled_from([" ", "\n", "。"]), st.integers(3, 200))
def test_a_stream_is_redacted_as_the_whole_text_is(parts, between, size):
    secrets._known = ()
    shown = streamed(between.join(parts), size)

    assert all(key[-12:] not in shown for key in KEYS.values() if "\n" not in key)
    secrets._known = ()
    whole = secrets.redact(between.join(parts))
    # The whole text may give a secret away after its first use, when a stream has already let that out.
    assert secrets.redact(shown) == whole


@given(st.lists(st.sampled_from(PARTS), max_size=3).map("\n".join), st.text(max_size=5))
def test_an_edit_gets_back_every_secret_that_a_shape_hid(text, added):
    assert secrets.restore(f"{secrets.redact(text)} {added}", text) == f"{text} {added}"


def test_an_edit_that_drops_or_moves_secrets_gets_the_right_ones():
    github, stripe, key = KEYS["github"], KEYS["stripe"], KEYS["private key"]
    original = f"Push with {github} and pay by {stripe}"

    assert secrets.restore("Only pay by [redacted]", original) == f"Only pay by {stripe}"
    assert secrets.restore("by [redacted], with [redacted]", original) == f"by {stripe}, with {github}"
    assert secrets.restore("[redacted]", {"keys": [key]}) == key


def test_a_stream_holds_back_little():
    assert secrets.split_unfinished("A key point. It is done.") == ("A key point. It is done.", "")
    assert secrets.split_unfinished("これは鍵です") == ("これは鍵です", "")
    assert len(secrets.split_unfinished("key " * 9000)[1]) < 200
    assert len(secrets.split_unfinished('{"a":1},' * 9000)[1]) < 5000
    assert secrets.split_unfinished("x" * 9000)[1] == ""


def test_every_rule_of_gitleaks_compiles_and_is_still_written_as_we_adapt_it():
    rules = {rule for rules in gitleaks.rules_by_keyword().values() for rule in rules}
    regexes = [rule._entry["regex"] for rule in rules]

    assert len(rules) > 200 and not [found for rule in rules for found in rule.find(b"Nothing is here.")]
    for idiom in (gitleaks._END_IN_CODE, gitleaks._ASSIGNMENT, gitleaks._START_OF_NAME):
        assert sum(idiom in regex for regex in regexes) > 50
