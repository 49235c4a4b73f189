"""A file from another client means here what it meant there."""

import json
import os
import subprocess
import sys

import pytest

from research.config.errors import UsageError
from research.sources.mcp.servers import read_servers
from research.text import secrets


@pytest.fixture
def root(tmp_path, monkeypatch):
    """The home folder is `me`, and the current one `here`."""
    for name in ("me", "here"):
        (tmp_path / name).mkdir()
    for name in (
        "MCP_TIMEOUT",
        "MCP_TOOL_TIMEOUT",
        "CLAUDE_PROJECT_DIR",
        "CLAUDE_PLUGIN_ROOT",
        "CLAUDE_CONFIG_DIR",
        "CLAUDE_CODE_PLUGIN_CACHE_DIR",
    ):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "me"))
    monkeypatch.chdir(tmp_path / "here")
    return tmp_path


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def only(path, key="mcpServers", beside=(), **entry):
    (server,) = read_servers(write(path, {key: {"docs": {"command": "x", **entry}}, **dict(beside)}))
    assert not server.problem
    return server


def names(path):
    return [server.name for server in read_servers(path)]


@pytest.mark.parametrize(
    "file",
    [".vscode/mcp.json", ".cursor/mcp.json", ".kiro/settings/mcp.json", ".devcontainer/a.json", ".mcp.json"],
)
def test_a_projects_file_starts_its_servers_in_that_project(root, file):
    shop = root / "shop"
    args = [
        "${workspaceFolder}${/}a${pathSeparator}b",
        "${workspaceFolderBasename}",
        "${workspaceFolder:shop}",
    ]
    server = only(shop / file, args=args)

    assert (server.args, server.cwd) == ((str(shop / "a" / "b"), "shop", str(shop)), str(shop))
    assert only(shop / file, cwd="tools").cwd == str(shop / "tools")


@pytest.mark.parametrize("file", ["me/.cursor/mcp.json", "shop/mcp.json"])
def test_any_other_file_serves_the_current_folder(root, file):
    server = only(root / file, args=["${workspaceFolder}", "${CLAUDE_PROJECT_DIR}"])

    assert (server.args, server.cwd) == ((str(root / "here"),) * 2, None)


def test_a_workspace_names_its_folders(root):
    entry = {"command": "x", "args": ["${workspaceFolder:Site}"]}
    folders = [{"path": "api"}, {"path": "../web", "name": "Site"}]
    workspace = {"folders": folders, "settings": {"mcp": {"servers": {"docs": entry}}}}
    (server,) = read_servers(write(root / "shop" / "all.code-workspace", workspace))

    assert (server.args, server.cwd) == ((str(root / "web"),), str(root / "shop" / "api"))


@pytest.mark.parametrize(
    ("file", "timeout", "seconds"),
    [
        (".mcp.json", 600_000, 600),
        (".mcp.json", 60, None),
        ("mcp.json", "90000", 90),
        ("mcp.json", 60, 60),
        ("mcp.json", 0, None),
        ("mcp.json", 10**400, None),
        ("cline_mcp_settings.json", 1800, 1800),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_timeout_has_its_clients_unit(root, file, timeout, seconds):
    assert only(root / file, timeout=timeout).call_seconds == seconds


def test_claude_codes_variables_set_the_deadlines_of_its_own_files(root, monkeypatch):
    monkeypatch.setenv("MCP_TIMEOUT", "45000")
    monkeypatch.setenv("MCP_TOOL_TIMEOUT", "5000")
    servers = only(root / ".mcp.json"), only(root / "mcp.json")

    assert [(each.connect_seconds, each.call_seconds) for each in servers] == [(45, 5), (None, None)]


def test_a_variable_may_come_from_the_entrys_own_env(root, monkeypatch):
    monkeypatch.setenv("MODE", "shell")
    env = {"AUTH": "Bearer a", "MODE": "own", "MORE": "${AUTH}b ${MODE}"}
    entry = {"args": ["${AUTH}", "${MODE}", "${env:MODE}", "<${env:UNSET}>"], "env": env}
    server = only(root / "mcp.json", **entry)

    assert (server.args, server.env["MORE"]) == (("Bearer a", "own", "shell", "<>"), "Bearer ab shell")
    assert only(root / ".mcp.json", **entry).args[:2] == ("Bearer a", "shell")
    remote = only(root / "mcp.json", command=None, url="https://a.example", headers={"A": "${AUTH}"}, env=env)
    assert remote.headers == {"A": "Bearer a"}


def test_what_the_client_left_to_the_server_stays_as_written(root):
    script = ["-lc", 'for f in *; do echo "${f%.md}"; done']

    assert only(root / "mcp.json", args=script).args == tuple(script)
    assert only(root / "claude_desktop_config.json", args=["${name}.md"]).args == ("${name}.md",)


def test_vs_code_has_an_env_file_a_longer_path_and_a_tilde(root):
    write(root / "shop" / ".env", '\ufeff# Ours\nexport API_TOKEN="hunter2${x}hunter2"\nA=file\nB=file\n')
    entry = {"envFile": ".env", "env": {"A": "entry", "B": None, "PATH": "/more"}, "args": ["~/notes"]}
    server = only(root / "shop" / ".vscode" / "mcp.json", "servers", **entry)

    assert server.env == {
        "API_TOKEN": "hunter2${x}hunter2",
        "A": "entry",
        "PATH": f"{os.environ['PATH']}:/more",
    }
    assert server.args == (str(root / "me" / "notes"),)
    assert secrets.redact(server.env["API_TOKEN"]) == "[redacted]"


def test_an_input_comes_from_its_variable_or_its_default(root, monkeypatch):
    monkeypatch.setenv("RESEARCH_TUI_INPUT_WIKI_LOGIN", "hunter2hunter2")
    inputs = [{"id": "wiki-login", "password": True}, {"id": "region", "default": "frankfurt"}]
    server = only(
        root / "mcp.json", "servers", {"inputs": inputs}, args=["${input:wiki-login} ${input:region}"]
    )

    assert secrets.redact(server.args[0]) == "[redacted] frankfurt"


@pytest.mark.parametrize("file", [".mcp.json", ".claude-plugin/plugin.json"])
def test_a_plugin_knows_its_folder_and_runs_in_the_users(root, file):
    plugin, manifest = root / "plugin", {"userConfig": {"depth": {"default": 3}}}
    write(plugin / ".claude-plugin" / "plugin.json", manifest)
    server = only(plugin / file, beside=manifest, args=["${CLAUDE_PLUGIN_ROOT}", "${user_config.depth}"])

    assert (server.args, server.cwd) == ((str(plugin), "3"), None)
    assert server.env == {
        "CLAUDE_PLUGIN_ROOT": str(plugin),
        "CLAUDE_PLUGIN_DATA": str(root / "me/.claude/plugins/data/plugin-inline"),
        "CLAUDE_PROJECT_DIR": str(root / "here"),
    }


@pytest.mark.parametrize(
    ("config", "folder", "name", "data"),
    [
        ("me/.claude", "me/.claude/plugins/cache/our.shop/docs/1.2", None, "docs-our-shop"),
        ("me/.claude", "me/.claude/plugins/marketplaces/shop/plugins/a", "docs", "docs-shop"),
        ("other", "work/a", "docs", "docs-inline"),
    ],
)
def test_a_plugin_has_the_data_folder_that_claude_code_gives_it(
    root, monkeypatch, config, folder, name, data
):
    monkeypatch.setenv("CLAUDE_PLUGIN_DATA", "/of/another/plugin")
    if config == "other":
        monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(root / config))
    if name:
        write(root / folder / ".claude-plugin" / "plugin.json", {"name": name})
    server = only(root / folder / ".mcp.json", args=["${CLAUDE_PLUGIN_DATA}/index"])

    expected = root / config / "plugins" / "data" / data
    assert (server.args, server.env["CLAUDE_PLUGIN_DATA"]) == ((f"{expected}/index",), str(expected))
    assert expected.is_dir() and server.cwd is None


def test_claude_codes_own_file_adds_the_servers_of_the_current_project(root, monkeypatch):
    user, local = {"command": "user"}, {"command": "local"}
    projects = {
        str(root / "here"): {"mcpServers": {"both": local, "ours": local}, "disabledMcpServers": ["off"]},
        str(root / "there"): {"mcpServers": {"theirs": local}, "history": ["x" * 2_000_000]},
    }
    everywhere = dict.fromkeys(["both", "all", "off"], user)
    path = write(root / "me" / ".claude.json", {"mcpServers": everywhere, "projects": projects})
    (root / "here" / "src").mkdir()
    monkeypatch.chdir("src")

    assert {each.name: each.command for each in read_servers(path)} == {
        "both": "local",
        "all": "user",
        "ours": "local",
    }
    monkeypatch.chdir(root)
    assert names(path) == list(everywhere)
    with pytest.raises(UsageError, match=r"only for other folders\. Start in .*here or .*there"):
        read_servers(write(path, {"projects": projects}))


def test_a_server_that_was_turned_off_in_claude_code_is_not_started(root):
    write(root / ".claude" / "settings.local.json", {"disabledMcpjsonServers": ["a"]})
    write(root / ".claude" / "settings.json", "damaged")
    write(root / "me" / ".claude.json", {"projects": {str(root): {"disabledMcpServers": ["b"]}}})

    assert names(write(root / ".mcp.json", {name: {"command": "x"} for name in "abc"})) == ["c"]


def test_one_entry_alone_is_named_for_its_file(root):
    assert names(write(root / "wiki.json", {"type": "http", "url": "https://a.example"})) == ["wiki"]


def test_the_reader_is_imported_only_when_there_is_a_file():
    check = "import sys, research.engine.session; print('research.sources.mcp.servers' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "False\n"
