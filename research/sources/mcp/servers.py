"""Reads `mcpServers` entries as other clients write them. Runs before the first frame, so imports little."""

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import msgspec

from research.config import user_files
from research.config.errors import UsageError
from research.run import secrets
from research.sources.addresses import is_well_formed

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
    """These two are the entry's own, in place of those under [sources]."""
    problem: str = ""
    """Why the entry cannot be used, and the next step. Such a server is reported as down, and never opened."""


class _ServerConfig(msgspec.Struct, rename="camel"):
    type: str = ""
    url: str = ""
    headers: dict[str, str | int | float | bool] = {}
    command: str = ""
    args: list[str | int | float | bool] = []
    env: dict[str, str | int | float | bool | None] = {}
    cwd: str = ""
    disabled: bool = False
    enabled: bool = True
    disabled_tools: tuple[str, ...] = ()


_KEYS = {key.casefold(): key for key in _ServerConfig.__struct_encode_fields__} | {
    "serverurl": "url",
    "httpurl": "url",
    "transport": "type",
    "transporttype": "type",
}
_TRANSPORTS: dict[str, Transport] = {
    "stdio": "stdio",
    "http": "http",
    "sse": "sse",
    "streamable-http": "http",
    "streamable_http": "http",
    "streamableHttp": "http",
}
_EXAMPLE = '{"mcpServers": {"docs": {"url": "https://…"}}}'
_STRING = r'("(?:[^"\\\n]|\\.)*+"?)'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)")
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*+[}}\]])")
_VARIABLE = re.compile(r"\$\{(?:env:)?([^{}:]++(?::(?!-)[^{}:]*+)*+)(?::-([^{}]*))?\}")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
# Redacting `application/json` or `us-east-1` would damage passages that merely mention them.
_PUBLIC_HEADER = re.compile(r"accept(?:-\w+)?|content-type|user-agent|.*[-_](?:region|version)", re.I)


def read_servers(path: Path) -> tuple[Server, ...]:
    document = _read_json(path)
    # VS Code's settings.json keeps its `servers` under `mcp`.
    for table in (document, _member(document, "mcp")):
        for key in ("mcpservers", "servers"):
            if (entries := _member(table, key)) is not None:
                return parse_servers(entries, str(path))
    raise UsageError(f'{path} has no "mcpServers" key. Write it as {_EXAMPLE}.')


def parse_servers(entries: dict[str, Any], origin: str) -> tuple[Server, ...]:
    """The servers that are not disabled. Their credentials are redacted from now on."""
    if not isinstance(entries, dict):
        raise UsageError(f"{origin}: the servers must be listed by name. Write them as {_EXAMPLE}.")
    servers = []
    for name, written in entries.items():
        where = f"{origin}, server {name!r}"
        entry = _entry(written, where)
        if entry.enabled and not entry.disabled:
            servers.append(_server(name, entry, where))
    return tuple(servers)


def _read_json(path: Path) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        table: dict[str, Any] = {}
        for key, value in pairs:
            if table.setdefault(key, value) != value:
                raise UsageError(f"{path}: the key {key!r} is given twice. Rename or remove one.")
        return table

    def loads(text: str) -> Any:
        # VS Code allows comments and trailing commas. Blanking them keeps an error's line and column right.
        for extra in (_COMMENT, _LAST_COMMA):
            text = extra.sub(lambda match: match[1] or re.sub(".", " ", match[0]), text)
        return json.loads(text, object_pairs_hook=unique)

    return user_files.read(path, loads, "JSON")


def _member(table: Any, key: str) -> Any:
    members = table.items() if isinstance(table, dict) else ()
    return next((value for name, value in members if _folded(name) == key), None)


def _folded(key: str) -> str:
    return re.sub(r"[\s_-]", "", key).casefold()


def _entry(written: Any, where: str) -> _ServerConfig:
    if not isinstance(written, dict):
        raise UsageError(f'{where} is not an object. Give it a "command" or a "url".')
    folded = {_folded(key): value for key, value in written.items() if value is not None}
    known = {_KEYS[key]: value for key, value in folded.items() if key in _KEYS}
    return user_files.convert(known, _ServerConfig, where)


def _server(name: str, entry: _ServerConfig, where: str) -> Server:
    if not entry.type and bool(entry.command) == bool(entry.url):
        raise UsageError(f'{where} needs either a "command" to start or a "url" to reach. Give one of them.')
    if entry.type:
        transport = _TRANSPORTS[user_files.choose(entry.type, _TRANSPORTS, f"{where}, key type")]
    elif entry.command:
        transport = "stdio"
    else:
        transport = "sse" if entry.url.partition("?")[0].rstrip("/ ").endswith("/sse") else "http"
    return _local(name, entry, where) if transport == "stdio" else _remote(name, transport, entry, where)


def _local(name: str, entry: _ServerConfig, where: str) -> Server:
    command = os.path.expanduser(_expanded(entry.command, f"{where}, key command").strip())
    if not command:
        raise UsageError(f'{where} is of type stdio but has no "command". Name the program to start.')
    args = tuple(_expanded(arg, f"{where}, key args") for arg in entry.args)
    env = {key: _expanded(v, f"{where}, key env.{key}") for key, v in entry.env.items() if v is not None}
    cwd = os.path.expanduser(_expanded(entry.cwd, f"{where}, key cwd").strip()) or None
    secrets.remember_named(env)
    secrets.remember_arguments(args)
    return Server(name, "stdio", entry.disabled_tools, command=command, args=args, env=env, cwd=cwd)


def _remote(name: str, transport: Transport, entry: _ServerConfig, where: str) -> Server:
    url = _expanded(entry.url, f"{where}, key url").strip()
    if not is_well_formed(url):
        raise UsageError(f"{where}, key url: this is not a web address. Give one that starts with https://.")
    secrets.remember_inside(url)
    headers = {}
    for header, written in entry.headers.items():
        key = f"{where}, key headers.{header}"
        headers[header] = value = _expanded(written, key).strip()
        if not (_HEADER_NAME.fullmatch(header) and value.isascii() and value.isprintable()):
            raise UsageError(f"{key}: HTTP allows only printable ASCII here. Type the name and value again.")
        if not _PUBLIC_HEADER.fullmatch(header):
            secrets.remember(value)
    return Server(name, transport, entry.disabled_tools, url, headers)


def _expanded(written: str | float, where: str) -> str:
    """The value as text, with `${NAME}`, `${NAME:-default}` and `${env:NAME}` filled in."""

    def value_of(match: re.Match[str]) -> str:
        name, default = match[1], match[2]
        if name.startswith("input:"):
            raise UsageError(
                f"{where}: only VS Code can ask for {match[0]}. Use a variable, as in ${{NAME}}."
            )
        if name == "workspaceFolder":
            return os.getcwd()
        value = os.path.expanduser("~") if name == "userHome" else os.environ.get(name)
        if not value and default is not None:
            return default
        if value is None:
            raise UsageError(
                f"{where}: the variable {name} is not set. Set it, or write ${{{name}:-default}}."
            )
        secrets.remember_named({name: value})
        return value

    return _VARIABLE.sub(value_of, written) if isinstance(written, str) else json.dumps(written)
