"""What the two applications share: the theme, the palette and the list of stored runs."""

import gc
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from textual import actions, events
from textual.app import SystemCommand
from textual.screen import Screen

import styles
from research.config import paths
from research.run.state import Run
from tui.screens import keys
from tui.screens.dashboard import DashboardScreen
from tui.screens.dialogs import DialogApp

_DEFAULT_THEME = "tokyo-night"
_STYLES = Path(styles.__file__).parent


class DashboardApp(DialogApp):
    TITLE = "research-tui"
    CSS_PATH = _STYLES / "dashboard.tcss"
    dashboard: DashboardScreen

    def __init__(self) -> None:
        super().__init__()
        self.animation_level = "none"
        self.theme = _DEFAULT_THEME
        with suppress(OSError, ValueError):
            if (remembered := paths.theme_file().read_text("utf-8").strip()) in self.available_themes:
                self.theme = remembered
        self._coloured = self.get_css_variables()
        self.stylesheet.set_variables(self._coloured)

    def refresh_css(self, animate: bool = True) -> None:
        """For the theme that it starts with, Textual would parse every stylesheet twice more."""
        if (variables := self.get_css_variables()) != self._coloured:
            self._coloured = variables
            super().refresh_css(animate)

    def push_screen(self, screen: Any, *args: Any, **kwargs: Any) -> Any:
        """The first frame does not wait for the dialogs' stylesheet."""
        if not self.stylesheet.has_source(path := str(_STYLES / "dialogs.tcss")):
            self.stylesheet.add_source(Path(path).read_text("utf-8"), (path, ""))
        return super().push_screen(screen, *args, **kwargs)

    def on_ready(self) -> None:
        if not gc.isenabled():  # The command switched the collector off until the first frame.
            gc.freeze()
            gc.enable()
        self.theme_changed_signal.subscribe(self, lambda _: self._remember_theme())

    async def route(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste) and not self.in_dialog:
            self.dashboard.catch_typing(event)
        await super().route(event)

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for binding in keys.ACTIONS:
            if self.dashboard.check_action(*actions.parse(binding.action)[1:]):
                key = f" ({keys.key_of(binding)})".replace("[", r"\[") if binding.key else ""
                action = partial(self.run_action, binding.action, self.dashboard)
                yield SystemCommand(binding.description, binding.tooltip + key, action)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "command_palette":
            return not self.in_dialog
        return self.dashboard.check_action(action, parameters)

    def action_command_palette(self) -> None:
        from tui.screens.chooser import Palette

        self.push_screen(Palette(id="--command-palette"))

    def search_themes(self) -> None:
        from textual.theme import ThemeProvider

        from tui.screens.chooser import Palette

        if not self.in_dialog:
            self.push_screen(Palette([ThemeProvider], placeholder="Search for themes…"))

    def action_runs(self) -> None:
        from tui.screens.runs import RunsScreen

        def open_chosen(run: Run | None) -> None:
            if run:
                self.run_worker(self.open(run))

        if not self.in_dialog:
            self.push_screen(RunsScreen(), open_chosen)

    async def open(self, run: Run) -> None:
        raise NotImplementedError

    def _remember_theme(self) -> None:
        self.dashboard.draw()
        with suppress(OSError):
            paths.theme_file().parent.mkdir(parents=True, exist_ok=True)
            paths.theme_file().write_text(self.theme, "utf-8")
