"""For environments that were installed before the commands moved. Install again, and delete this file."""

from tui.commands.signals import hold

__all__ = ["hold"]
