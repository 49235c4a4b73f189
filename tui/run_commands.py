"""For a test that imports `check` from here. Change that import, and delete this file."""

from tui.commands.stored_runs import check

__all__ = ["check"]
