"""What the engine tells the screen about the team that will take the next question.

These types are here because screens and widgets may not import the engine.
"""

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
    """The last line that a Python team printed, for as long as its code waits for input."""
    wants_password: bool = False
    admits_tools: bool = False
    """The config lets a team file use MCP tools that are not known to be read-only."""


@dataclass
class Console:
    """How a Python team's process reaches the user, in place of a terminal."""

    show_prompt: Callable[[str | None, bool], object]
    """Is given the prompt and whether to hide what is typed. The prompt is None once the wait is over."""
    has_user: bool = False
    """Whether the team's reads of stdin go to `show_prompt`. Otherwise it reads our stdin itself."""
    show: Callable[[str], object] = logging.getLogger("research.printed").info
    """Is given text that belongs to no run, such as the output of an `atexit` handler."""


class ReloadError(UsageError):
    """The team's code no longer loads, but the team can still be asked as it was."""


@dataclass(frozen=True)
class Diagnosis:
    """One line of `doctor`."""

    name: str
    ok: bool
    detail: str
