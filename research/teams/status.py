"""The team that will take the next question, and how ready its models and sources are."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from research.config.errors import UsageError
from research.run.events import TeamShape
from research.sources.passages import Health


@dataclass(frozen=True)
class TeamStatus:
    name: str
    shape: TeamShape
    examples: tuple[str, ...] = ()
    provider: str = ""
    models: str = ""
    sources: tuple[Health, ...] = ()
    problem: str = ""
    prompt: str | None = None
    """While its code waits for input, the last line that it printed."""
    wants_password: bool = False
    admits_tools: bool = False
    """The config lets a team file use MCP tools that are not known to be read-only."""


@dataclass
class Console:
    """Stands for the user in front of a Python team's process."""

    show_prompt: Callable[[str | None, bool], object]
    """Takes the last line printed, or None after the wait, and whether to hide the answer."""
    has_user: bool = False
    """If so, the team's reads of stdin come to `show_prompt`. If not, it reads our stdin for itself."""
    show: Callable[[str], object] = logging.getLogger("research.printed").info
    """Takes what belongs to no run, such as the output of an `atexit` handler."""


class ReloadError(UsageError):
    """The team's code no longer loads, but the team can still be asked as it was."""


@dataclass(frozen=True)
class Check:
    """One line of `doctor`."""

    name: str
    ok: bool
    detail: str
