"""Finds the server entries in another client's file, and what that client would know as it read them."""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any, Literal

from research.config import limits, user_files
from research.config.errors import UsageError

Client = Literal["Claude Code", "Claude Desktop", "VS Code", "Cline", ""]

EXAMPLE = '{"mcpServers": {"docs": {"url": "https://…"}}}'
# The last two hold VS Code's settings in a .code-workspace and in a devcontainer.json.
_PLACES = ((), ("mcp",), ("settings",), ("settings", "mcp"), ("customizations", "vscode", "mcp"))
_PROJECT_SETTINGS = (".vscode", ".cursor", ".claude", ".devcontainer", ".roo", ".kiro/settings")
_CLIENTS: dict[str, Client] = {
    ".mcp.json": "Claude Code",
    ".claude.json": "Claude Code",
    ".claude-plugin/*": "Claude Code",
    "claude_desktop_config.json": "Claude Desktop",
    "*mcp_settings.json": "Cline",
    ".roo/*": "Cline",
}
_STRING = r'("(?:[^"\\\n]|\\.)*+"?)'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)")
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*+[}}\]])")


@dataclass(frozen=True)
class ServerFile:
    """The file that lists some servers, and what its client would know while reading it."""

    name: str
    client: Client = ""
    project: Path | None = None
    """Where its servers start, unless that is the current folder."""
    plugin: Path | None = None
    folders: dict[str, Path] = field(default_factory=dict)
    """The folders of a VS Code workspace, by name."""
    inputs: dict[str, Any] = field(default_factory=dict)
    """What the client would ask its user for, by the variable's whole name."""
    plugin_data: Path | None = None
    """Where Claude Code would keep the data of the plugin in that folder."""
    is_plugin: bool = False


def read_entries(path: Path) -> tuple[Any, ServerFile]:
    document = _read_json(path)
    file = Path(os.path.abspath(path))
    client: Client = next((client for pattern, client in _CLIENTS.items() if file.match(pattern)), "")
    tables = (_member(document, *place) for place in _PLACES)
    listed = ((table, key) for table in tables for key in ("mcpservers", "servers", "mcp.servers"))
    table, key = next((each for each in listed if _member(*each) is not None), (document, ""))
    entries = _member(table, key) if key else _unwrapped(document, file.stem)
    if key in ("servers", "mcp.servers"):
        client = client or "VS Code"

    plugin = file.parent.parent if file.parent.name == ".claude-plugin" else file.parent
    manifest = _read_if_there(plugin / ".claude-plugin" / "plugin.json")
    if isinstance(entries, str | list) and file.name == "plugin.json":
        raise UsageError(f"{path} only names the files that list its servers: {entries}. Give one of those.")
    folders = _workspace_folders(document, file)
    data, is_installed = _plugin_data(plugin, manifest)
    is_plugin = is_installed or manifest is not None
    project = None if is_plugin else next(iter(folders.values()), None) or _project_around(file)
    settings = [document]
    if projects := _table(document, "projects"):
        client = "Claude Code"
        project = _current_project(projects)
        settings.append(_project_settings(document, project))
        entries = _with_local_servers(entries, settings[-1], projects, path)
    elif file.name == ".mcp.json" and project:
        settings += _claude_code_settings(project)
    if entries is None:
        raise UsageError(f'{path} has no "mcpServers" key. Write it as {EXAMPLE}.')
    if isinstance(entries, dict):
        lists = (
            _list(each, key) for each in settings for key in ("disabledmcpservers", "disabledmcpjsonservers")
        )
        disabled = [name for each in lists for name in each]
        entries = {name: entry for name, entry in entries.items() if name not in disabled}

    inputs = {f"input:{_member(each, 'id')}": each for each in _list(table, "inputs")}
    inputs |= {f"user_config.{name}": each for name, each in _table(manifest, "userconfig").items()}
    return entries, ServerFile(str(path), client, project, plugin, folders, inputs, data, is_plugin)


def folded(key: str) -> str:
    return re.sub(r"[\s_-]", "", key).casefold()


def _read_json(path: Path) -> Any:
    return user_files.read(path, _loads, "JSON", limits.SERVER_FILE_BYTES)


def _read_if_there(path: Path) -> Any:
    with suppress(UsageError):
        return _read_json(path) if os.path.isfile(path) else None
    return None


def _loads(text: str) -> Any:
    # VS Code allows comments and trailing commas. Blanking them keeps an error's line and column right.
    # That is slow for a large file, and the only large one is Claude Code's own, which is plain JSON.
    for extra in (_COMMENT, _LAST_COMMA) if len(text) <= limits.SETTINGS_FILE_BYTES else ():
        text = extra.sub(lambda match: match[1] or re.sub(".", " ", match[0]), text)
    return json.loads(text, object_pairs_hook=_last_wins)


def _last_wins(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """The last of a repeated key wins, as in the clients, but a server that is lost this way is reported."""
    table = dict(pairs)
    for name, value in pairs if len(table) < len(pairs) else ():
        if value != table[name] and _is_entry(value):
            table[f"{name} (earlier)"] = UsageError("a later server has the same name. Rename one")
    return table


def _member(table: Any, *keys: str) -> Any:
    def child(table: Any, key: str) -> Any:
        members = table.items() if isinstance(table, dict) else ()
        return next((value for name, value in members if folded(name) == key), None)

    return reduce(child, keys, table)


def _table(table: Any, key: str) -> dict[str, Any]:
    return value if isinstance(value := _member(table, key), dict) else {}


def _list(table: Any, key: str) -> list[Any]:
    return value if isinstance(value := _member(table, key), list) else []


def _is_entry(value: Any) -> bool:
    return any(isinstance(_member(value, key), str) for key in ("command", "url", "serverurl", "httpurl"))


def _unwrapped(document: Any, name: str) -> dict[str, Any] | None:
    """A plugin may list its servers with nothing around them, and `claude mcp add-json` takes one alone."""
    if _is_entry(document):
        return {name: document}
    if isinstance(document, dict) and any(map(_is_entry, document.values())):
        return {key: value for key, value in document.items() if isinstance(value, dict | UsageError)}
    return None


def _project_around(file: Path) -> Path | None:
    """None for a file in the home folder's own settings, which serves whichever project is open."""
    for settings in _PROJECT_SETTINGS:
        if file.parent.match(settings) and (project := file.parents[settings.count("/") + 1]) != Path.home():
            return project
    return file.parent if file.name in (".mcp.json", ".devcontainer.json") else None


def _workspace_folders(document: Any, file: Path) -> dict[str, Path]:
    folders = {}
    for each in _list(document, "folders"):
        if isinstance(relative := _member(each, "path"), str):
            folder = Path(os.path.normpath(file.parent / relative))
            folders[str(_member(each, "name") or folder.name)] = folder
    return folders


def _current_project(projects: dict[str, Any]) -> Path | None:
    with suppress(OSError):  # The current folder was removed.
        known = set(map(Path, projects))
        here = Path.cwd()
        # Nearly everyone has once run Claude Code in the home folder, which is around every project.
        around = (folder for folder in here.parents if folder != Path.home())
        return next((folder for folder in (here, *around) if folder in known), None)
    return None


def _project_settings(document: Any, project: Path | None) -> Any:
    return next((each for name, each in _table(document, "projects").items() if Path(name) == project), None)


def _with_local_servers(entries: Any, settings: Any, projects: dict[str, Any], path: Path) -> Any:
    if local := _table(settings, "mcpservers"):
        return entries | local if isinstance(entries, dict) else local
    if not entries and (others := [name for name, each in projects.items() if _table(each, "mcpservers")]):
        raise UsageError(f"{path} has servers only for other folders. Start in {' or '.join(others[:5])}.")
    return entries


def _claude_code_settings(project: Path) -> list[Any]:
    """Each place in which a server of the project's .mcp.json can be turned off."""
    files = (
        _claude_folder() / "settings.json",
        *(project / f".claude/settings{n}.json" for n in ("", ".local")),
    )
    state = Path(os.getenv("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"
    return [*map(_read_if_there, files), _project_settings(_read_if_there(state), project)]


def _claude_folder() -> Path:
    return Path(os.getenv("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def _plugin_data(plugin: Path, manifest: Any) -> tuple[Path, bool]:
    """The plugin's folder of data, and whether Claude Code installed it. One that it did needs no manifest.

    The folder is named for `NAME@MARKETPLACE`. One that was not installed has the marketplace `inline`.
    """
    plugins = Path(os.getenv("CLAUDE_CODE_PLUGIN_CACHE_DIR") or _claude_folder() / "plugins").absolute()
    parts = plugin.relative_to(plugins).parts if plugin.is_relative_to(plugins) else ()
    kind, marketplace, folder = (*parts, "", "", "")[:3]
    is_installed = kind in ("cache", "marketplaces")
    # In the cache, a plugin's own folder is named for its version.
    name = folder if kind == "cache" else _member(manifest, "name") or plugin.name
    identifier = f"{name}@{marketplace if is_installed else 'inline'}"
    plain = "".join(
        each if each.isascii() and (each.isalnum() or each == "_") else "-" for each in identifier
    )
    return plugins / "data" / plain, is_installed
