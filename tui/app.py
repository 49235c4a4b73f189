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
from textual.app import App, SystemCommand
from textual.message import Message
from textual.screen import Screen

from research import events as ev
from research import paths
from research.engine.forking import Fork, retry_point
from research.engine.pausing import Edit, PauseMode
from research.errors import UsageError
from research.records import Hop
from research.runs import export, history
from research.runs.files import Run
from research.session import LiveRun, Session
from research.teams.loading import named_teams
from research.text import one_line, printable
from tui import frames, palette
from tui.screens.dashboard import Dashboard
from tui.sitting import Sitting
from tui.tape import Tape
from tui.widgets.ask import AskBox

_DEFAULT_THEME = "tokyo-night"
_QUESTIONS_RECALLED = 100


class ResearchApp(App[None]):
    TITLE = "research-tui"
    CSS_PATH = [str(files("styles") / name) for name in ("dashboard.tcss", "dialogs.tcss")]

    class ReadinessChanged(Message):
        pass

    def __init__(self, session: Session, run: Run | None = None) -> None:
        super().__init__()
        self.animation_level = "none"
        self.session = session
        self.sitting = Sitting(session)
        self._launched = session.team.name
        self._opened = run
        self._run: LiveRun | None = None
        self.theme = _DEFAULT_THEME
        with suppress(OSError, ValueError):
            if (remembered := paths.theme_file().read_text().strip()) in self.available_themes:
                self.theme = remembered

    def get_default_screen(self) -> Dashboard:
        self.dashboard = Dashboard(self.sitting)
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

    def notify(self, message: str, **options: Any) -> None:
        """A toast is always plain text."""
        options["markup"] = False
        super().notify(printable(message[:1000]), **options)

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        return palette.commands(screen) if screen is self.dashboard else super().get_system_commands(screen)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        live, run = self.sitting.live, self.sitting.tape.run
        match action:
            case "stop":
                return live is not None
            case "pause":
                return parameters != (self.session.gate.mode,) and (
                    parameters != ("next",) or live is not None
                )
            case "retry":
                return not live and run is not None and run.status != "completed"
            case "save":
                return run is not None
            case "compare":
                return run is not None and run.started.parent is not None
            case "new_conversation":
                return not live and bool(self.sitting.tapes)
            case "runs" | "teams":
                return not live
        return True

    @on(ReadinessChanged)
    def _show_readiness(self) -> None:
        self.dashboard.frames.request(frames.STEADY)

    @on(AskBox.Asked)
    def _ask(self, event: AskBox.Asked) -> None:
        if self.sitting.live:
            self.notify("A run is going. Your question stays in the box; Esc stops the run.")
            self.dashboard.ask.give_back(event.question)
            return
        last = self.sitting.last_run
        # A stored conversation goes on with its own team, unless that would load a file that the run names.
        team = last.started.team if last and last.started.team in named_teams() else None
        self._start(
            event.question, team, partial(self.session.ask, event.question, last.state() if last else None)
        )

    def _start(self, question: str, team: str | None, begin: Callable[[], LiveRun]) -> None:
        try:
            if team and team != self.session.team.name:
                self.session.switch_team(team)
            self._run = begin()
        except UsageError as error:
            self.notify(str(error), severity="error")
            self.dashboard.ask.give_back(question)
            return
        self.dashboard.ask.sent(question)
        self._follow(self._run, self.sitting.begin(question))
        self.dashboard.action_read(
            self.dashboard.reader.tab if self.dashboard.reader.tab != "Sources" else "Answer"
        )
        self.dashboard.set_focus(self.dashboard.ask)

    @work
    async def _follow(self, run: LiveRun, tape: Tape) -> None:
        try:
            async for event in run:
                tape.append(event)
                if isinstance(event, ev.AgentStarted):
                    self.dashboard.frames.request(frames.URGENT)
                if isinstance(event, ev.Paused):
                    self._step_in(event)
                elif isinstance(event, ev.Notice) and event.warning:
                    self.notify(event.text, severity="warning")
        except UsageError as error:
            self.sitting.abandon(tape)
            self.notify(str(error), severity="error", timeout=15)
        if tape.status in ("", "failed"):
            self.dashboard.ask.offer_again(tape.question)
        self.dashboard.draw()

    def stop_run(self) -> None:
        if self._run:
            self._run.cancel()

    def action_stop(self) -> None:
        if not self.dashboard.close_overlay():
            self.stop_run()

    def action_pause(self, mode: PauseMode) -> None:
        self.session.gate.mode = mode
        self.dashboard.draw()

    def _step_in(self, paused: ev.Paused) -> None:
        from tui.screens.editor import HandoffEditor

        def decided(edit: Edit | None) -> None:
            self.session.gate.release(edit) if edit else self.stop_run()

        self.push_screen(HandoffEditor(paused.handoff, paused.targets, self.session.gate), decided)

    @work
    async def fork(self, hop: Hop) -> None:
        from tui.screens.editor import HandoffEditor

        run, targets = self.sitting.tape.run, self.sitting.tape.state.shape.targets_for(hop.handoff)
        if (
            run
            and await self._may_load(run)
            and (edit := await self.push_screen_wait(HandoffEditor(hop.handoff, targets)))
        ):
            self._start(
                run.started.question,
                run.started.team,
                lambda: self.session.fork(Fork.of(run, hop.number, edit)),
            )

    @work
    async def action_retry(self) -> None:
        run = self.sitting.tape.run
        if run and await self._may_load(run):
            question, team = run.started.question, run.started.team
            if hop := retry_point(run.state()):
                self._start(question, team, lambda: self.session.fork(Fork.of(run, hop.number)))
            else:
                self._start(question, team, partial(self.session.ask, question, run.state()))

    async def _may_load(self, run: Run) -> bool:
        """A run file may come from anyone, and a team that it names may run code or start a server."""
        from tui.screens.confirm import Confirm

        team = run.started.team
        if team in (self.session.team.name, self._launched, *named_teams()):
            return True
        question = f"Load this run's team? That runs any code it holds or names.\n\n{one_line(team, 1000)}"
        return await self.push_screen_wait(Confirm(question, "Load"))

    def action_new_conversation(self) -> None:
        self.sitting.open([])
        self.dashboard.action_read("Answer")
        self.dashboard.set_focus(self.dashboard.ask)

    def action_help(self) -> None:
        from tui.screens.help import HelpScreen

        self.push_screen(HelpScreen())

    def action_teams(self) -> None:
        self.search_commands(palette.team_choices(self._launched, self._switch_team), "Choose a team")

    def _switch_team(self, name: str) -> None:
        try:
            self.session.switch_team(name)
        except UsageError as error:
            self.notify(str(error), severity="error", timeout=15)
        else:
            self.action_new_conversation()

    @work
    async def action_runs(self) -> None:
        from tui.screens.runs import RunsScreen

        if run := await self.push_screen_wait(RunsScreen()):
            self._open(run)

    @work
    async def _open(self, run: Run) -> None:
        runs = await asyncio.to_thread(history.conversation_up_to, run)
        if not self.sitting.live:
            self.sitting.open(runs)
            self.dashboard.draw()
            self.dashboard.set_focus(self.dashboard.handoffs)

    def action_compare(self) -> None:
        from tui.screens.compare import CompareScreen

        run = self.sitting.tape.run
        if run and (link := run.started.parent):
            here = (
                tape.run for tape in self.sitting.tapes if tape.run and tape.run.started.run_id == link.run_id
            )
            if parent := next(here, None) or history.stored_run(link.run_id):
                self.push_screen(CompareScreen(parent, run))
            else:
                self.notify(f"Its parent, {link.run_id}, is not stored here.", severity="warning")

    def action_save(self, form: str) -> None:
        if run := self.sitting.tape.run:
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
