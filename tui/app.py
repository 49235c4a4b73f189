"""The application. It joins the dashboard to the engine's session, and keeps the theme."""

import asyncio
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from importlib.resources import files
from typing import Any

from textual import actions, events, on, work
from textual.app import SystemCommand
from textual.screen import Screen

from research.config import paths
from research.config.errors import UsageError
from research.engine.session import Session
from research.run import history
from research.run.event_source import EventSource, StoredRun
from research.run.files import Run
from research.teams.loading import named_teams
from tui.rendering.wording import team_name
from tui.screens import keys
from tui.screens.dashboard import DashboardScreen
from tui.screens.dialogs import DialogApp
from tui.widgets.question_box import QuestionBox

_DEFAULT_THEME = "tokyo-night"


class ResearchApp(DialogApp):
    TITLE = "research-tui"
    CSS_PATH = [str(files("styles") / name) for name in ("dashboard.tcss", "dialogs.tcss")]

    def __init__(self, session: Session, run: Run | None = None) -> None:
        super().__init__()
        self.animation_level = "none"
        self._session = session
        self._opened = run
        self.theme = _DEFAULT_THEME
        with suppress(OSError, ValueError):
            if (remembered := paths.theme_file().read_text("utf-8").strip()) in self.available_themes:
                self.theme = remembered

    def get_default_screen(self) -> DashboardScreen:
        self.dashboard = DashboardScreen(self._session.status)
        return self.dashboard

    def on_ready(self) -> None:
        self._session.listener = lambda _: self.call_later(self._show_team)
        self.theme_changed_signal.subscribe(self, lambda _: self._remember_theme())
        if self._opened:
            self._open(self._opened)
        else:
            self._session.warm_up()
        self.dashboard.recall_questions()

    async def on_event(self, event: events.Event) -> None:
        # Before the key is routed, so that the keys behind it cannot overtake it.
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded and not self.in_dialog:
            self.dashboard.catch_typing(event)
        await super().on_event(event)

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

    @on(QuestionBox.Submitted)
    def _submit(self, event: QuestionBox.Submitted) -> None:
        if self.dashboard.live:
            self.notify("A run is going. Your question stays in the box; Esc stops the run.")
            self.dashboard.question_box.restore(event.question)
        else:
            self.dashboard.start(event.question, partial(self._ask, event.question))

    def _ask(self, question: str) -> EventSource:
        last = self.dashboard.player.latest.source.run
        # A stored conversation goes on with its own team, unless that would load a file that the run names.
        team = last.started.team if last and last.started.team in named_teams() else None
        self._session.configure(team, self.dashboard.pause_mode)
        return self._session.ask(question, last.state() if last else None)

    def action_teams(self) -> None:
        if not self.in_dialog:
            # The palette reads a title as markup, and a team file may have any name.
            choices = [
                (re.sub(r"[\[\]\\]", "_", team_name(name)), partial(self._switch_team, name))
                for name in self.dashboard.known_teams
            ]
            self.search_commands(choices, f"Choose a team in place of {team_name(self.dashboard.team.name)}")

    def _switch_team(self, name: str) -> None:
        try:
            self._session.switch_team(name)
        except UsageError as error:
            self.notify(str(error), severity="error", timeout=15)
        else:
            self.clear_notifications()
            self._show_team()
            self.dashboard.action_new_conversation()

    def _show_team(self) -> None:
        self.dashboard.set_team(self._session.status)

    @work
    async def action_runs(self) -> None:
        from tui.screens.runs import RunsScreen

        if run := await self.dialog(RunsScreen()):
            self._open(run)

    @work
    async def _open(self, run: Run) -> None:
        runs = await asyncio.to_thread(history.conversation_up_to, run)
        self.dashboard.open([StoredRun(each, self._session.rerun) for each in runs])

    def _remember_theme(self) -> None:
        self.dashboard.draw()
        with suppress(OSError):
            paths.theme_file().parent.mkdir(parents=True, exist_ok=True)
            paths.theme_file().write_text(self.theme, "utf-8")
