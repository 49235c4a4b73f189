"""Where the `research-tui` command begins. It is installed under a name of its own; see pyproject.toml."""

import os
import sys


def main() -> None:
    _import_our_packages()
    started = _start_program(sys.argv[1], sys.argv[3:]) if sys.argv[2:3] == ["--"] else None
    from tui.commands import cli

    cli.main(started)


def _start_program(name: str, command: list[str]) -> object:
    """Importing the command line first would delay the program by a fifth of a second."""
    from research.config.errors import UsageError

    try:
        if name == "record":
            from research.observe.watching.record import RecordedProgram

            return RecordedProgram(command)
        if name == "watch" and os.isatty(0) and os.isatty(1):
            from research.observe.watching.terminal import ProgramTerminal
            from tui.commands import signals

            signals.hold()
            return ProgramTerminal(command)
    except (UsageError, OSError):
        pass  # The command line tries again, and words the error.
    return None


def _import_our_packages() -> None:
    """A user's PYTHONPATH may hold a `research` or a `tui` of theirs, for the program to be watched."""
    theirs = {os.path.abspath(folder) for folder in os.environ.get("PYTHONPATH", "").split(os.pathsep)}
    original = sys.path[:]
    sys.path.sort(key=theirs.__contains__)
    for name in ("research", "tui", "styles"):
        __import__(name)
    sys.path[:] = original
