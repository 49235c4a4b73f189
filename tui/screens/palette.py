"""What the command palette offers."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from textual.app import SystemCommand
from textual.command import SimpleCommand
from textual.screen import Screen

from research.teams.loading import named_teams
from tui.rendering.wording import team_name
from tui.screens import keys


def commands(screen: Screen[None]) -> Iterator[SystemCommand]:
    """The actions that apply now."""
    app = screen.app
    for binding in keys.ACTIONS:
        target, _, name = binding.action.partition("(")[0].rpartition(".")
        arguments = tuple(re.findall(r"'(\w+)'", binding.action))
        if (app if target else screen).check_action(name, arguments):
            key = f" ({keys.key_of(binding)})".replace("[", r"\[") if binding.key else ""
            yield SystemCommand(
                binding.description, binding.tooltip + key, partial(app.run_action, binding.action, screen)
            )


def team_choices(launched: str, switch: Callable[[str], None]) -> list[SimpleCommand]:
    names = dict.fromkeys([launched, *named_teams()])
    # The palette reads a title as markup, and a team file may have any name.
    return [SimpleCommand(re.sub(r"[\[\]\\]", "_", team_name(name)), partial(switch, name)) for name in names]
