import json
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from research.config import limits
from research.config.errors import UsageError
from research.sources.mcp.servers import Server, parse_servers, read_servers
from research.text import secrets

DOCS = {"command": "uvx", "args": ["docs-server@latest"], "env": {"LOG_LEVEL": "ERROR"}}
DOCS_SERVER = Server("docs", "stdio", command="uvx", args=("docs-server@latest",), env={"LOG_LEVEL": "ERROR"})
URL = "https://example.com/mcp"


@pytest.fixture(autouse=True)
def no_known_secrets(monkeypatch):
    monkeypatch.setattr(secrets, "_known", ())


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "mcp.json"
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_servers(path)

    return read


def one(entry):
    (server,) = parse_servers({"docs": entry}, "team.toml")
    return server


@pytest.mark.parametrize(
    "document",
    [
        {"mcpServers": {"docs": DOCS}, "globalShortcut": ""},
        {"mcpServers": {"docs": DOCS | {"type": "stdio", "cwd": None}}},
        {"mcpServers": {"docs": DOCS | {"disabled": False, "autoApprove": [], "timeout": "1m"}}},
        {"servers": {"docs": DOCS}, "inputs": []},
        {"mcp": {"servers": {"docs": DOCS}}},
        {"mcp.servers": {"docs": DOCS}, "editor.tabSize": 2},
        {"settings": {"mcp": {"servers": {"docs": DOCS}}}},
        {"customizations": {"vscode": {"mcp": {"servers": {"docs": DOCS}}}}},
        {"docs": DOCS, "$schema": URL},
        {"mcpServers": {"docs": DOCS, "off": DOCS}, "disabledMcpjsonServers": ["off"]},
        {"MCPServers": {"docs": {key.title(): value for key, value in DOCS.items()}}},
        {"mcpServers": {"docs": DOCS, "off": {"url": "${UNSET}", "args": 1, "disabled": True}}},
    ],
)
def test_a_file_from_another_client_reads_the_same(read, document):
    assert read(document) == (DOCS_SERVER,)


def test_a_file_may_have_a_bom_crlf_comments_and_trailing_commas(read):
    text = '\ufeff{\r\n// ours\r\n"servers": { /* 社内 */ "資料": {"url": "https://a.example/*,}",},},\r\n}'
    assert read(text) == (Server("資料", "http", url="https://a.example/*,}"),)


def test_a_comment_ends_at_any_kind_of_newline(read):
    assert read(f'// ours\r{{"servers": {{"docs": {json.dumps(DOCS)}}}}}') == (DOCS_SERVER,)


@pytest.mark.parametrize(
    ("entry", "transport"),
    [
        ({"url": URL}, "http"),
        ({"url": URL, "type": "streamable-http"}, "http"),
        ({"url": URL, "type": "streamableHttp"}, "http"),
        ({"serverUrl": URL}, "http"),
        ({"httpUrl": URL}, "http"),
        ({"url": URL, "transport": "SSE"}, "sse"),
        ({"url": "https://example.com/sse?team=1"}, "sse"),
        ({"url": "https://example.com/sse", "type": "http"}, "http"),
    ],
)
def test_the_transport_is_declared_or_follows_from_the_address(entry, transport):
    assert one(entry).transport == transport


def test_variables_are_filled_in_and_numbers_become_text(monkeypatch):
    monkeypatch.setenv("PART", "aws")
    arguments = ["${PART}", "${env:PART}-cn", "${UNSET:-a:b}", "${workspaceFolder}", "$PART", 8080]
    server = one({"command": "x", "args": arguments, "env": {"DEBUG": True, "GONE": None}, "cwd": "~"})
    assert server.args == ("aws", "aws-cn", "a:b", os.getcwd(), "$PART", "8080")
    assert (server.env, server.cwd) == ({"DEBUG": "true"}, os.path.expanduser("~"))


@pytest.mark.parametrize(
    "entry",
    [
        {"url": URL, "headers": {"X-Team": "hunter2hunter2"}},
        {"url": URL, "headers": {"Authorization": "Bearer hunter2hunter2"}},
        {"url": "https://me:hunter2hunter2@example.com/"},
        {"url": "https://example.com/?region=1&api_key=hunter2hunter2"},
        {"url": "https://example.com/${MY_TOKEN}/mcp"},
        {"command": "x", "env": {"GITHUB_TOKEN": "hunter2hunter2"}},
        {"command": "x", "env": {"DATABASE": "postgres://me:hunter2hunter2@db/main"}},
        {"command": "x", "args": ["--api-key", "hunter2hunter2"]},
        {"command": "x", "args": ["--api-key=hunter2hunter2"]},
        {"command": "x", "args": ["--header", "Authorization: Bearer hunter2hunter2"]},
    ],
)
def test_credentials_are_redacted_from_then_on(entry, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "hunter2hunter2")
    assert "hunter2" not in repr(one(entry))
    assert secrets.redact("sent hunter2hunter2") == "sent [redacted]"


def test_ordinary_values_are_not_redacted():
    one({"url": URL, "headers": {"Content-Type": "application/json", "X-Region": "us-east-1"}})
    one({"command": "x", "args": ["--region", "us-east-1"], "env": {"AWS_REGION": "us-east-1"}})
    assert secrets.redact("application/json in us-east-1") == "application/json in us-east-1"


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({}, 'needs either a "command"'),
        ({"command": "x", "url": URL}, 'needs either a "command"'),
        ("uvx docs", "is not an object"),
        ({"type": "stdio", "url": URL}, 'has no "command"'),
        ({"type": "htp", "url": URL}, "key type: 'htp' is not known. Did you mean 'http'"),
        ({"url": "example.com/mcp"}, "key url: this is not a web address"),
        ({"url": "http://localhost:port/"}, "key url: this is not a web address"),
        ({"command": "x", "args": "-y docs"}, "key args: Expected `array`, got `str`"),
        ({"url": URL, "headers": {"Key": "${UNSET}"}}, "key headers.Key: the variable UNSET is not set"),
        ({"url": URL, "headers": {"Key": "${input:key}"}}, "Set RESEARCH_TUI_INPUT_KEY"),
        ({"command": "x", "args": ["${config:a.b}"]}, "only an editor can fill in ${config:a.b}"),
        ({"command": "x", "args": ["${fileDirname}"]}, "only an editor can fill in"),
        ({"command": "x", "envFile": "absent.env"}, "key envFile: Cannot read absent.env"),
        ({"command": "x", "sandboxEnabled": True}, 'Remove "sandboxEnabled"'),
        ({"type": "ws", "url": "wss://example.com"}, "ws is not supported"),
        ({"url": "unix:///tmp/server.sock"}, "unix:// is not supported"),
        ({"url": URL, "headersHelper": "./token"}, "headersHelper is not supported. Put a token"),
        ({"url": URL, "auth": {"CLIENT_ID": "a"}}, "OAuth is not supported. Put a token"),
        ({"url": URL, "headers": {"Key": "a\nb"}}, "key headers.Key: HTTP allows only printable ASCII"),
    ],
)
def test_a_bad_entry_costs_only_itself_and_names_the_file_and_the_key(read, entry, message):
    bad, good = read({"mcpServers": {"bad": entry, "docs": DOCS}})

    assert good == DOCS_SERVER
    assert "mcp.json, server 'bad'" in bad.problem and message in bad.problem


def test_of_two_servers_with_one_name_the_last_is_used_and_the_first_reported(read):
    used, lost = read(
        f'{{"a": 1, "a": 2, "servers": {{"docs": {{"url": "{URL}"}}, "docs": {json.dumps(DOCS)}}}}}'
    )

    assert used == DOCS_SERVER and "a later server has the same name. Rename one." in lost.problem


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('/* a\nb */ {\n"mcpServers": nope}', "not valid JSON: .* line 3"),
        ("", "not valid JSON"),
        ("[]", 'no "mcpServers" key'),
        ('{"mcpServers": []}', "listed by name"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        ("{}".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_file_names_the_cause(read, content, message):
    with pytest.raises(UsageError, match=message):
        read(content)


def test_a_file_over_the_limit_is_refused(tmp_path):
    with open(tmp_path / "mcp.json", "wb") as file:
        file.truncate(limits.SERVER_FILE_BYTES + 1)

    with pytest.raises(UsageError, match="larger than the limit of 50 MB"):
        read_servers(tmp_path / "mcp.json")


KEYS = st.sampled_from(["type", "url", "command", "args", "env", "headers", "cwd", "envFile", "timeout"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text() | st.sampled_from([URL, "http", "${", "http://["]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=4,
)


@given(st.dictionaries(KEYS, VALUES))
def test_any_entry_gives_a_usable_server_or_a_problem(entry):
    if (server := one(entry)).problem:
        assert server.problem.startswith("team.toml, server 'docs'")
    else:
        assert server.command if server.transport == "stdio" else server.url


@given(argument=st.text(alphabet='/*,}]"\\\n a'))
def test_what_looks_like_a_comment_inside_a_string_is_kept(read, argument):
    assert read({"servers": {"a": {"command": "x", "args": [argument]}}})[0].args == (argument,)


def test_reading_servers_imports_nothing_heavy():
    check = "import sys, research.sources.mcp.servers; print({'mcp', 'strands', 'httpx2'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"
