"""The application: starts, steers and opens runs. What is drawn is the dashboard's business."""

import asyncio
import webbrowser
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from importlib.resources import files
from itertools import islice
from pathlib import Path
from typing import Any

from textual import events, on, work
from textual.app import SystemCommand
from textual.message import Message
from textual.screen import Screen

from research.config import paths
from research.config.errors import UsageError
from research.engine.pausing import PauseMode
from research.engine.session import LiveRun, Session
from research.run import events as ev
from research.run import export, history
from research.run.files import Run
from research.run.playback import Playback
from research.run.records import Hop
from research.run.text import printable
from research.teams.loading import named_teams
from tui.rendering.wording import team_name
from tui.screens import frame_timer, palette
from tui.screens.dashboard import Dashboard
from tui.screens.dialogs import DialogApp
from tui.screens.help import HelpScreen
from tui.screens.open_runs import OpenRuns
from tui.screens.runs import RunsScreen
from tui.stepping import Stepping
from tui.widgets.ask import AskBox

_DEFAULT_THEME = "tokyo-night"
_QUESTIONS_RECALLED = 100


class ResearchApp(DialogApp):
    TITLE = "research-tui"
    CSS_PATH = [str(files("styles") / name) for name in ("dashboard.tcss", "dialogs.tcss")]

    class ReadinessChanged(Message):
        pass

    def __init__(self, session: Session, run: Run | None = None) -> None:
        super().__init__()
        self.animation_level = "none"
        self.session = session
        self.runs = OpenRuns(session)
        self.stepping = Stepping(self)
        self._opened = run
        self._run: LiveRun | None = None
        self.theme = _DEFAULT_THEME
        with suppress(OSError, ValueError):
            if (remembered := paths.theme_file().read_text().strip()) in self.available_themes:
                self.theme = remembered

    def get_default_screen(self) -> Dashboard:
        self.dashboard = Dashboard(self.runs)
        return self.dashboard

    def on_ready(self) -> None:
        self.session.listen(lambda _: self.post_message(self.ReadinessChanged()))
        self.theme_changed_signal.subscribe(self, lambda _: self._remember_theme())
        if self._opened:
            self._open(self._opened)
        else:
            self.session.warm_up()
        self._recall_questions()

    async def on_event(self, event: events.Event) -> None:
        # Before the key is routed, so that the keys behind it cannot overtake it.
        if (
            isinstance(event, events.Key | events.Paste)
            and not event.is_forwarded
            and self.screen is self.dashboard
        ):
            self.dashboard.catch_typing(event)
        await super().on_event(event)

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        return palette.commands(self.dashboard)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        live, run = self.runs.live, self.runs.playback.run
        paused = bool(live and live.state.paused)
        match action:
            case "command_palette":
                return not self.in_dialog
            case "stop":
                return live is not None
            case "edit_paused":
                return paused
            case "pause" if parameters == ("next",):
                return bool(live and not paused and self.session.pauses.mode == "never" and _can_pause(live))
            case "pause":
                return parameters != (self.session.pauses.mode,)
            case "retry":
                return not live and run is not None and run.status not in ("completed", "running")
            case "save":
                return run is not None
            case "compare":
                return run is not None and run.started.parent is not None
            case "new_conversation":
                return not live and bool(self.runs.playbacks)
            case "runs" | "teams":
                return not live
        return True

    @on(ReadinessChanged)
    def _show_readiness(self) -> None:
        self.dashboard.frames.request(frame_timer.STEADY)

    @on(AskBox.Asked)
    def _ask(self, event: AskBox.Asked) -> None:
        if self.runs.live:
            self.notify("A run is going. Your question stays in the box; Esc stops the run.")
            self.dashboard.ask.give_back(event.question)
            return
        last = self.runs.last_run
        # A stored conversation goes on with its own team, unless that would load a file that the run names.
        team = last.started.team if last and last.started.team in named_teams() else None
        self.start(
            event.question, team, partial(self.session.ask, event.question, last.state() if last else None)
        )

    def start(self, question: str, team: str | None, begin: Callable[[], LiveRun]) -> None:
        if self.runs.live:
            return
        try:
            if team and team != self.session.team.name:
                self.session.switch_team(team)
            self._run = begin()
        except UsageError as error:
            self.notify(str(error), severity="error")
            self.dashboard.ask.give_back(question)
            return
        self.dashboard.ask.sent(question)
        self._follow(self._run, self.runs.begin(question))
        self.dashboard.action_read(
            self.dashboard.reader.tab if self.dashboard.reader.tab != "Sources" else "Answer"
        )
        self.dashboard.set_focus(self.dashboard.ask)

    @work
    async def _follow(self, run: LiveRun, playback: Playback) -> None:
        try:
            async for event in run:
                playback.append(event)
                if isinstance(event, ev.AgentStarted):
                    self.dashboard.frames.request(frame_timer.URGENT)
                # The editor would catch the rest of a question that is being typed.
                elif isinstance(event, ev.Paused) and not self.dashboard.ask.text:
                    self.action_edit_paused()
                elif isinstance(event, ev.Notice) and event.warning:
                    self.notify(event.text, severity="warning")
        except UsageError as error:
            self.runs.abandon(playback)
            self.notify(str(error), severity="error")
        if self.session.pauses.mode == "next":
            self.session.pauses.mode = "never"
        if playback.status in ("", "failed"):
            self.dashboard.ask.offer_again(playback.question)
        self.dashboard.draw()

    def stop_run(self) -> None:
        if self._run:
            self._run.cancel()

    def action_stop(self) -> None:
        if not self.dashboard.close_overlay():
            self.stop_run()

    def action_pause(self, mode: PauseMode) -> None:
        self.session.pauses.mode = mode
        self.dashboard.draw()

    def action_edit_paused(self) -> None:
        self.run_worker(self.stepping.edit_paused())

    def fork(self, hop: Hop) -> None:
        self.run_worker(self.stepping.fork(hop))

    def action_retry(self) -> None:
        self.run_worker(self.stepping.retry())

    def action_compare(self) -> None:
        self.run_worker(self.stepping.compare())

    def action_new_conversation(self) -> None:
        self.runs.open([])
        self.dashboard.action_read("Answer")
        self.dashboard.set_focus(self.dashboard.ask)

    @work
    async def action_help(self) -> None:
        await self.dialog(HelpScreen())

    def action_teams(self) -> None:
        if not self.in_dialog:
            choices = palette.team_choices(self.runs.launch_team, self._switch_team)
            self.search_commands(choices, f"Choose a team in place of {team_name(self.session.team.name)}")

    def _switch_team(self, name: str) -> None:
        try:
            self.session.switch_team(name)
        except UsageError as error:
            self.notify(str(error), severity="error", timeout=15)
        else:
            self.clear_notifications()
            self.action_new_conversation()

    @work
    async def action_runs(self) -> None:
        if run := await self.dialog(RunsScreen()):
            self._open(run)

    @work
    async def _open(self, run: Run) -> None:
        runs = await asyncio.to_thread(history.conversation_up_to, run)
        if not self.runs.live:
            self.runs.open(runs)
            self.dashboard.draw()
            self.dashboard.set_focus(self.dashboard.handoffs)

    def action_save(self, form: str) -> None:
        if run := self.runs.playback.run:
            try:
                self.notify(f"Saved {export.save(run, form, Path.cwd())}")
            except UsageError as error:
                self.notify(str(error), severity="error")

    def copy(self, text: str, what: str) -> None:
        self.copy_to_clipboard(printable(text))
        self.notify(f"Copied {what}. If your terminal blocks copying (OSC 52), save with ctrl+s.")

    @work(thread=True)
    def open_link(self, url: str) -> None:
        if not webbrowser.open(url):
            self.notify(f"No browser was found to open {url}", severity="warning")

    @work
    async def _recall_questions(self) -> None:
        recent = await asyncio.to_thread(lambda: list(islice(history.summaries(), _QUESTIONS_RECALLED)))
        ask = self.dashboard.ask
        newest_first = dict.fromkeys(
            [*reversed(ask.earlier), *(run.question for run in recent if run.question)]
        )
        ask.earlier = list(reversed(newest_first))

    def _remember_theme(self) -> None:
        self.dashboard.draw()
        with suppress(OSError):
            paths.theme_file().parent.mkdir(parents=True, exist_ok=True)
            paths.theme_file().write_text(self.theme)


def _can_pause(playback: Playback) -> bool:
    """A plain Graph has no handoff to hold. Edges are undeclared only where there is a swarm."""
    shape = playback.state.shape
    return shape.kind != "graph" or shape.edges is None or shape.orchestrator is not None
