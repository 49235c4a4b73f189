"""The application for asking questions. It joins the dashboard to the engine's session."""

import asyncio
import re
from functools import partial

from textual import on

from research.config.errors import UsageError
from research.engine.session import Session
from research.run import history
from research.run.event_source import EventSource, StoredRun
from research.run.files import Run
from research.teams.loading import named_teams
from tui.dashboard_app import DashboardApp
from tui.rendering.wording import team_name
from tui.screens.dashboard import DashboardScreen
from tui.widgets.question_box import QuestionBox


class ResearchApp(DashboardApp):
    def __init__(self, session: Session, run: Run | None = None) -> None:
        super().__init__()
        self._session = session
        self._opened = run

    def get_default_screen(self) -> DashboardScreen:
        self.dashboard = DashboardScreen(self._session.status)
        return self.dashboard

    def on_ready(self) -> None:
        self._session.listener = lambda _: self.call_later(self._show_team)
        self._session.take_over_stdin()
        if self._opened:
            self.run_worker(self.open(self._opened))
        else:
            self._session.warm_up()
        self.dashboard.recall_questions()

    @on(QuestionBox.Answered)
    def _answer(self, event: QuestionBox.Answered) -> None:
        self._session.answer(event.text)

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

    @on(DashboardScreen.Reload)
    def _reload(self, event: DashboardScreen.Reload) -> None:
        self.clear_notifications()
        if run := event.run:
            self.dashboard.start(
                run.started.question, partial(self._session.repeat, run, self.dashboard.pause_mode)
            )
        elif not self.dashboard.live:
            self._switch_team(self.dashboard.team.name, afresh=True)

    def action_teams(self) -> None:
        if not self.in_dialog:
            # The palette reads a title as markup, and a team file may have any name.
            choices = [
                (re.sub(r"[\[\]\\]", "_", team_name(name)), partial(self._switch_team, name))
                for name in self.dashboard.known_teams
            ]
            self.search_commands(choices, f"Choose a team in place of {team_name(self.dashboard.team.name)}")

    def _switch_team(self, name: str, afresh: bool = False) -> None:
        try:
            self._session.switch_team(name, afresh)
        except UsageError as error:
            self.notify(str(error), severity="error", timeout=15)
        else:
            self.clear_notifications()
            self._show_team()
            self.dashboard.action_new_conversation()

    def _show_team(self) -> None:
        self.dashboard.set_team(self._session.status)

    async def open(self, run: Run) -> None:
        runs = await asyncio.to_thread(history.conversation_up_to, run)
        self.dashboard.open([StoredRun(each, self._session.rerun) for each in runs])
