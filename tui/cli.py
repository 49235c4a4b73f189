"""For environments that were installed before the commands moved. Install again, and delete this file."""

from tui.commands.cli import main

__all__ = ["main"]
