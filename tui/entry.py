"""Where the `research-tui` command begins. It is installed under a name of its own; see pyproject.toml."""

import os
import sys


def main() -> None:
    _import_our_packages()
    started = None
    if sys.argv[1:3] == ["record", "--"] and sys.argv[3:]:
        # Importing the command line would delay the program by a tenth of a second.
        from research.config.errors import UsageError
        from research.engine.watching.record import RecordedProgram

        try:
            started = RecordedProgram(sys.argv[3:])
        except (UsageError, OSError):
            started = None  # The command line tries again, and words the error.
    from tui import cli

    cli.main(started)


def _import_our_packages() -> None:
    """A user's PYTHONPATH may hold a `research` or a `tui` of theirs, for the program to be watched."""
    theirs = {os.path.abspath(folder) for folder in os.environ.get("PYTHONPATH", "").split(os.pathsep)}
    original = sys.path[:]
    sys.path.sort(key=theirs.__contains__)
    for name in ("research", "tui", "styles"):
        __import__(name)
    sys.path[:] = original
