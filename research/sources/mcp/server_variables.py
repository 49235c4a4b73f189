"""Fills in the `${…}` of a server's entry as Claude Code, VS Code and Cursor do."""

import json
import os
import re
from collections import ChainMap
from collections.abc import Mapping
from pathlib import Path

from research.config.errors import UsageError
from research.sources.mcp.server_files import Origin
from research.text import secrets

_VARIABLE = re.compile(r"\$\{(env:)?([^{}:]++(?::(?!-)[^{}:]*+)*+)(?::-([^{}]*))?\}")
_EDITORS_OWN = re.compile(
    r".*:.*|(?:relativeF|f)ile(?:[A-Z]\w+)?|(?:line|column)Number|selectedText|execPath"
)


class Variables:
    def __init__(self, origin: Origin, where: str) -> None:
        self.own: dict[str, str] = {}
        """The entry's `env` so far."""
        self._origin, self._where = origin, where

    def take_env(self, written: Mapping[str, str | float | None]) -> dict[str, str]:
        for name, value in written.items():
            if value is None:
                self.own.pop(name, None)
            else:
                self.own[name] = self.fill(value, f"env.{name}")
        return self.own

    def fill(self, written: str | float, key: str, is_script: bool = False) -> str:
        """The value as text. A script is for a shell, which has variables of its own."""
        where = f"{self._where}, key {key}"
        # Most clients leave an argument's `${NAME}` to the server, which finds it in the entry's `env`.
        own_first = key == "args" and self._origin.client != "Claude Code"

        def value_of(match: re.Match[str]) -> str:
            from_shell, name, default = match.groups()
            if name.startswith(("input:", "user_config.")):
                return self._input(name, where)
            if not from_shell and (value := self._predefined(name)) is not None:
                return value
            scopes = (self.own, os.environ) if own_first and not from_shell else (os.environ, self.own)
            found: str | None = ChainMap(*scopes).get(name, self._claude_code_variable(name))
            if not found and default is not None:
                return str(default)
            if found is not None:
                secrets.remember_named({name: found})
                return found
            if from_shell:
                return ""
            if is_script or self._origin.client == "Claude Desktop":
                return match[0]
            if _EDITORS_OWN.fullmatch(name):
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
                project = self._origin.project or Path.cwd()
                folder = ({"": project, project.name: project} | self._origin.folders).get(which)
                return None if folder is None else folder.name if kind.endswith("name") else str(folder)
        return None

    def _claude_code_variable(self, name: str) -> str | None:
        if name == "CLAUDE_PLUGIN_ROOT" and self._origin.plugin:
            return str(self._origin.plugin)
        return self._predefined("workspaceFolder") if name == "CLAUDE_PROJECT_DIR" else None

    def _input(self, name: str, where: str) -> str:
        """The client asks for these and keeps the answers to itself."""
        about = about if isinstance(about := self._origin.inputs.get(name), dict) else {}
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
