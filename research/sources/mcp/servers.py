"""Reads `mcpServers` entries as other clients write them. It may run before the first frame."""

import io
import json
import os
import re
from collections import ChainMap
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path
from string import ascii_letters, digits
from typing import Any, Literal

import msgspec

from research.config import user_files
from research.config.addresses import is_well_formed
from research.config.errors import UsageError
from research.sources.mcp.server_files import EXAMPLE, ServerFile, folded, read_entries
from research.text import secrets
from research.text.word_lists import word_lists

Transport = Literal["stdio", "http", "sse"]


@dataclass(frozen=True)
class Server:
    name: str
    transport: Transport
    disabled_tools: tuple[str, ...] = ()
    url: str = field(default="", repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    command: str = ""
    args: tuple[str, ...] = field(default=(), repr=False)
    env: dict[str, str] = field(default_factory=dict, repr=False)
    cwd: str | None = None
    connect_seconds: float | None = None
    call_seconds: float | None = None
    """When the entry sets these two, they replace the settings of the same names under [sources]."""
    problem: str = ""
    """Why the entry cannot be used, and the next step. It is reported as down, and never opened."""


class _Switches(msgspec.Struct):
    disabled: bool = False
    enabled: bool = True


class _ServerConfig(msgspec.Struct, rename="camel"):
    type: str = ""
    url: str = ""
    headers: dict[str, str | int | float | bool] = {}
    command: str = ""
    args: list[str | int | float | bool] = []
    env: dict[str, str | int | float | bool | None] = {}
    cwd: str = ""
    env_file: str = ""
    disabled_tools: tuple[str, ...] = ()
    sandbox_enabled: bool = False
    timeout: Any = None
    headers_helper: Any = None
    oauth: Any = None


_KEYS = {key.casefold(): key for key in _ServerConfig.__struct_encode_fields__} | {
    "serverurl": "url",
    "httpurl": "url",
    "transport": "type",
    "transporttype": "type",
    "auth": "oauth",
}
_TRANSPORTS: dict[str, Transport] = {
    "stdio": "stdio",
    "http": "http",
    "sse": "sse",
    "streamable-http": "http",
    "streamable_http": "http",
    "streamableHttp": "http",
}
_IN_HEADER_NAMES = frozenset(f"{ascii_letters}{digits}_!#$%&'*+.^`|~-")
_UNSUPPORTED_TYPES = ("ws", "wss", "websocket", "sdk")
_UNSUPPORTED_SCHEMES = ("ws://", "wss://", "unix://", "pipe://")
_VARIABLE = re.compile(r"\$\{(env:)?([^{}:]++(?::(?!-)[^{}:]*+)*+)(?::-([^{}]*))?\}")
_PLUGIN_VARIABLES = ("CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA")
_LONGEST_SECONDS = 7 * 24 * 3600


def read_servers(path: Path) -> tuple[Server, ...]:
    return _servers(*read_entries(path))


def parse_servers(entries: dict[str, Any], listed_in: str) -> tuple[Server, ...]:
    return _servers(entries, ServerFile(listed_in))


def _servers(entries: Any, listed_in: ServerFile) -> tuple[Server, ...]:
    """The servers that are not disabled. Their credentials are redacted from now on."""
    if not isinstance(entries, dict):
        raise UsageError(f"{listed_in.name}: the servers must be listed by name. Write them as {EXAMPLE}.")
    servers = []
    for name, written in entries.items():
        where = f"{listed_in.name}, server {name!r}"
        try:
            if entry := _entry(written, where):
                servers.append(_server(name, entry, listed_in, where))
        except UsageError as error:
            servers.append(Server(name, "stdio", problem=secrets.redact(str(error))))
    return tuple(servers)


def _entry(written: Any, where: str) -> _ServerConfig | None:
    """None if it is disabled, whatever else is wrong with it."""
    if isinstance(written, UsageError):
        raise UsageError(f"{where}: {written}.")
    if not isinstance(written, dict):
        raise UsageError(f'{where} is not an object. Give it a "command" or a "url".')
    given = {folded(key): value for key, value in written.items() if value is not None}
    switches = user_files.convert(
        {key: given[key] for key in given.keys() & {"disabled", "enabled"}}, _Switches, where
    )
    if switches.disabled or not switches.enabled:
        return None
    return user_files.convert({_KEYS[key]: given[key] for key in given if key in _KEYS}, _ServerConfig, where)


def _server(name: str, entry: _ServerConfig, listed_in: ServerFile, where: str) -> Server:
    if unsupported := _unsupported_transport(entry):
        raise UsageError(f'{where}: {unsupported} is not supported. Give its HTTP "url" or a "command".')
    if not entry.type and bool(entry.command) == bool(entry.url):
        raise UsageError(f'{where} needs either a "command" to start or a "url" to reach. Give one of them.')
    if entry.type:
        transport = _TRANSPORTS[user_files.choose(entry.type, _TRANSPORTS, f"{where}, key type")]
    else:
        transport = "stdio" if entry.command else "http"
    connect, call = _deadlines(entry, listed_in)
    server = Server(name, transport, entry.disabled_tools, connect_seconds=connect, call_seconds=call)
    return (_local if transport == "stdio" else _remote)(server, entry, listed_in, where)


def _unsupported_transport(entry: _ServerConfig) -> str:
    if entry.type.lower() in _UNSUPPORTED_TYPES:
        return entry.type
    return next((scheme for scheme in _UNSUPPORTED_SCHEMES if entry.url.lower().startswith(scheme)), "")


def _deadlines(entry: _ServerConfig, listed_in: ServerFile) -> tuple[float | None, float | None]:
    """The seconds to connect and to call, where the entry or its client's variables set them.

    Cline and Roo count in seconds. Claude Code counts milliseconds, and ignores fewer than 1000.
    """

    def seconds(written: Any, each_second: int) -> float | None:
        with suppress(TypeError, ValueError, OverflowError):
            if written is not True and (value := float(written) / each_second) >= 1:
                return min(value, _LONGEST_SECONDS)
        return None

    if listed_in.client == "Claude Code":
        call = seconds(entry.timeout, 1000) or seconds(os.getenv("MCP_TOOL_TIMEOUT"), 1000)
        return seconds(os.getenv("MCP_TIMEOUT"), 1000), call
    if listed_in.client == "Cline":
        return None, seconds(entry.timeout, 1)
    # An unknown client may count in either unit, and nobody means less than a second.
    return None, seconds(entry.timeout, 1000) or seconds(entry.timeout, 1)


def _local(server: Server, entry: _ServerConfig, listed_in: ServerFile, where: str) -> Server:
    if entry.sandbox_enabled:
        raise UsageError(f'{where}: only VS Code has its sandbox. Remove "sandboxEnabled" to run it without.')
    variables = _Variables(listed_in, where)

    def path(written: str, key: str) -> str:
        given = os.path.expanduser(variables.fill(written, key).strip())
        return str(listed_in.project / given) if listed_in.project else given

    if entry.env_file:
        variables.own = _read_env_file(Path(path(entry.env_file, "envFile")), f"{where}, key envFile")
    env = variables.take_env(entry.env)
    command = os.path.expanduser(variables.fill(entry.command, "command").strip())
    if not command:
        raise UsageError(f'{where} is of type stdio but has no "command". Name the program to start.')
    args = tuple(
        variables.fill(each, "args", is_script=_takes_a_script(str(before)))
        for before, each in pairwise(["", *entry.args])
    )
    if listed_in.client == "VS Code":
        args = tuple(os.path.expanduser(each) if each.partition("/")[0] == "~" else each for each in args)
        if entry.env.get("PATH"):
            env["PATH"] = os.pathsep.join([*os.get_exec_path(), env["PATH"]])
    elif listed_in.client == "Claude Code":
        for name in ("CLAUDE_PROJECT_DIR", *(_PLUGIN_VARIABLES if listed_in.is_plugin else ())):
            env.setdefault(name, variables.fill(f"${{{name}}}", "env"))
    secrets.remember_named(env)
    secrets.remember_arguments(args)
    return replace(server, command=command, args=args, env=env, cwd=path(entry.cwd, "cwd") or None)


def _takes_a_script(option: str) -> bool:
    """Whether it is a shell's option that a script follows, as in `bash -c` and `bash -lc`."""
    return option.startswith("-") and option[1:].lstrip("eil") == "c"


def _read_env_file(file: Path, where: str) -> dict[str, str]:
    from dotenv import dotenv_values

    try:
        values = user_files.read(
            file, lambda text: dotenv_values(stream=io.StringIO(text), interpolate=False)
        )
    except UsageError as error:
        raise UsageError(f"{where}: {error}") from error
    return {name: value for name, value in values.items() if value is not None}


def _remote(server: Server, entry: _ServerConfig, listed_in: ServerFile, where: str) -> Server:
    if (entry.oauth or entry.headers_helper) and not entry.headers:
        means = "OAuth" if entry.oauth else "headersHelper"
        raise UsageError(f'{where}: {means} is not supported. Put a token in "headers", as ${{NAME}}.')
    variables = _Variables(listed_in, where)
    # A remote server is given no `env`, so only a variable that is used has to be set.
    with suppress(UsageError):
        variables.take_env(entry.env)
    url = variables.fill(entry.url, "url").strip()
    if not is_well_formed(url):
        raise UsageError(f"{where}, key url: this is not a web address. Give one that starts with https://.")
    secrets.remember_inside(url)
    headers = {}
    for header, written in entry.headers.items():
        key = f"headers.{header}"
        value = variables.fill(written, key).strip()
        headers[header] = value
        if not (header and _IN_HEADER_NAMES.issuperset(header) and value.isascii() and value.isprintable()):
            raise UsageError(
                f"{where}, key {key}: HTTP allows only printable ASCII here. Type the name and value again."
            )
        if not any(fnmatchcase(header.lower(), each) for each in word_lists(__file__)["public_headers"]):
            secrets.remember(value)
    is_sse = not entry.type and url.partition("?")[0].rstrip("/").endswith("/sse")
    return replace(server, transport="sse" if is_sse else server.transport, url=url, headers=headers)


class _Variables:
    """Fills in the `${…}` of an entry as Claude Code, VS Code and Cursor do."""

    def __init__(self, listed_in: ServerFile, where: str) -> None:
        self.own: dict[str, str] = {}
        """The entry's `env` so far."""
        self._listed_in = listed_in
        self._where = where

    def take_env(self, written: Mapping[str, str | float | None]) -> dict[str, str]:
        for name, value in written.items():
            if value is None:
                self.own.pop(name, None)
            else:
                self.own[name] = self.fill(value, f"env.{name}")
        return self.own

    def fill(self, written: str | float, key: str, is_script: bool = False) -> str:
        """The value with its variables filled in. In a script, an unknown one is left for the shell."""
        where = f"{self._where}, key {key}"
        # Most clients leave an argument's `${NAME}` to the server, which finds it in the entry's `env`.
        own_first = key == "args" and self._listed_in.client != "Claude Code"

        def value_of(match: re.Match[str]) -> str:
            from_shell, name, default = match.groups()
            if name.startswith(("input:", "user_config.")):
                return self._input(name, where)
            if not from_shell and (value := self._predefined(name)) is not None:
                return value
            # In a shell that Claude Code started, these two may be set, but for another plugin.
            if (
                name in _PLUGIN_VARIABLES
                and (self._listed_in.is_plugin or name not in os.environ)
                and (folder := self._plugin_folder(name))
            ):
                return folder
            scopes = (self.own, os.environ) if own_first and not from_shell else (os.environ, self.own)
            project = self._predefined("workspaceFolder") if name == "CLAUDE_PROJECT_DIR" else None
            found: str | None = ChainMap(*scopes).get(name, project)
            if not found and default is not None:
                return str(default)
            if found is not None:
                secrets.remember_named({name: found})
                return found
            if from_shell:
                return ""
            if is_script or self._listed_in.client == "Claude Desktop":
                return match[0]
            if ":" in name or name in word_lists(__file__)["editor_variables"]:
                raise UsageError(f"{where}: only an editor can fill in {match[0]}. Write the value itself.")
            raise UsageError(
                f"{where}: the variable {name} is not set. Set it, or write ${{{name}:-default}}."
            )

        return _VARIABLE.sub(value_of, written) if isinstance(written, str) else json.dumps(written)

    def _predefined(self, name: str) -> str | None:
        match name.partition(":"):
            case "/" | "pathSeparator", "", _:
                return os.sep
            case "userHome", "", _:
                return os.path.expanduser("~")
            case "workspaceFolder" | "workspaceRoot" | "cwd" | "workspaceFolderBasename" as kind, _, which:
                project = self._listed_in.project or Path.cwd()
                folder = ({"": project, project.name: project} | self._listed_in.folders).get(which)
                return None if folder is None else folder.name if kind.endswith("name") else str(folder)
        return None

    def _plugin_folder(self, name: str) -> str:
        root, data = self._listed_in.plugin, self._listed_in.plugin_data
        if name == "CLAUDE_PLUGIN_ROOT" or not data:
            return str(root or "")
        # Claude Code makes it when it is first needed. A server that cannot do without it will say so.
        with suppress(OSError):
            data.mkdir(parents=True, exist_ok=True)
        return str(data)

    def _input(self, name: str, where: str) -> str:
        """The other client prompts for these and keeps the answers, so we read them from the environment."""
        declared = self._listed_in.inputs.get(name)
        about = declared if isinstance(declared, dict) else {}
        short = re.sub(r"[^A-Z\d]+", "_", re.split("[:.]", name, maxsplit=1)[1].upper())
        variable = f"RESEARCH_TUI_INPUT_{short}"
        if (value := os.environ.get(variable, about.get("default"))) is None:
            raise UsageError(
                f"{where}: research-tui cannot ask for ${{{name}}}. Set {variable} to its value."
            )
        text = value if isinstance(value, str) else json.dumps(value)
        secrets.remember_named(
            {"password" if about.get("password") or about.get("sensitive") else short: text}
        )
        return text
