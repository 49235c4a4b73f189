"""The main screen for a watched program, with the actions that follow and steer that program."""

import asyncio
import time
from collections.abc import Callable
from functools import partial

from textual import on, work
from textual.widget import Widget

from research.config.errors import UsageError
from research.run import events as ev
from research.run.controls import Edit, PauseMode
from research.run.event_source import EventSource
from research.run.playback import Playback, ProgramPlayer
from research.run.program import QUIET_SECONDS, Program, command_label
from research.run.side_effects import ToolRule
from research.run.state import Run
from research.teams.status import TeamStatus
from research.text import secrets
from tui.screens import frame_timer
from tui.screens.dashboard import DashboardScreen
from tui.widgets.program import ProgramBar, ProgramPane, ProgramRuns
from tui.widgets.question_box import Prompt, QuestionBox
from tui.widgets.row_list import RowList


class WatchScreen(DashboardScreen):
    player: ProgramPlayer

    def __init__(self, program: Program) -> None:
        team = TeamStatus(command_label(program.command), ev.TeamShape(), watched=True)
        super().__init__(team, ProgramPlayer(team.shape), ProgramPane(program), ProgramBar(program))
        self._program = program
        self._runs = ProgramRuns()
        self.view.chosen = False
        self._awaits_run = True
        self._restarting = self._has_ended = False

    def on_mount(self) -> None:
        self._program.follow(self._add_run, self._program_changed)

    def _lists(self) -> list[Widget]:
        return [self._runs, *super()._lists()]

    @property
    def _running_program(self) -> bool:
        return self._program.exit_code is None

    @property
    def _moving(self) -> bool:
        prompt_is_due = time.monotonic() < self._program.output.changed + 2 * QUIET_SECONDS
        return prompt_is_due or self.player.playing or any(each.live for each in self.player.playbacks)

    def _availability(self) -> dict[str, bool]:
        running, mode = self._running_program, self.pause_mode
        return super()._availability() | {
            "open_tab_Output": True,
            "restart": not running and not self._restarting,
            "reload": not self._restarting,
            "end_input": running and not self.question_box.text,
            "pause_next": running and mode == "never" and not self.player.playback.state.paused,
            "pause_each": mode != "each",
            "runs": True,
            **dict.fromkeys(("new_conversation", "teams", "providers", "models", "doctor"), False),
        }

    def _prompt(self) -> Prompt:
        output = self._program.output
        if not self._running_program:
            return Prompt("", "The program has ended. ctrl+t runs it again, and ctrl+q quits")
        asks = output.is_quiet and not self.player.playback.state.paused
        return Prompt(output.prompt if asks else "", "Enter sends a line to the program", output.hidden)

    def _draw_panes(self) -> None:
        super()._draw_panes()
        self._runs.show(self.player)
        in_lists = self.subject or self.focused in self._lists()
        self._body.set_class(self.results.tab == "Output" and not in_lists, "-output")

    def _add_run(self, source: EventSource) -> None:
        # Whoever is inspecting a handoff, or editing one, has picked its run.
        if self.subject or self.player.playback.state.paused or self.player.replaying:
            self.player.picked = True
        self._follow(self.player.add(source))
        # The news of a crash may have overtaken that of the run.
        if self._awaits_run and self.results.tab == "Output" and not self._program.exit_code:
            self.results.action_open_tab("Answer")
        self._awaits_run = False
        self.frames.request(frame_timer.STEADY)

    @work
    async def _follow(self, playback: Playback) -> None:
        async for event in playback.source:
            with self.app.contained():
                if isinstance(event, ev.Paused) and not self.app.in_dialog:
                    self.player.show(playback)
                playback.seek_end()
                if playback is self.player.playback:
                    self._react_to(event)
                elif isinstance(event, ev.Paused):
                    self._end_single_pause()
        playback.seek_end()
        self.frames.request(frame_timer.STEADY)

    def _program_changed(self) -> None:
        had_ended, self._has_ended = self._has_ended, not self._running_program
        if self._has_ended and not had_ended and (self._program.exit_code or self._program.problem):
            self.action_open_tab("Output")
            self.results.document.action_scroll_end()
        self.frames.request(frame_timer.STEADY)

    @on(QuestionBox.Answered)
    def _answer(self, event: QuestionBox.Answered) -> None:
        if self._running_program:
            self._program.type(f"{event.text}\n")
        else:
            self.question_box.restore(event.text)

    @on(RowList.Highlighted, "#program-runs")
    def _pick(self) -> None:
        if playback := self._runs.selected:
            self.player.show(playback)
            self.player.picked = True
            self.draw()

    def open(self, sources: list[EventSource]) -> None:
        self.player.show(self.player.add(sources[-1]))
        self.player.picked = self.player.replaying = True
        self.view.chosen = False
        self.action_open_tab("Answer")
        self.set_focus(self.handoffs)

    def action_change_run(self, step: int) -> None:
        self.player.picked = True
        super().action_change_run(step)

    def action_back(self) -> None:
        if not (self.subject or self.maximized or self._active_pane().finder):
            self.player.follow_newest()
        super().action_back()

    def action_pause(self, mode: PauseMode) -> None:
        self.pause_mode = mode
        self._program.pause(mode)
        self.draw()

    def action_end_input(self) -> None:
        self._program.type("\x04")

    def _interrupt_idle(self) -> None:
        self._program.type("\x03") if self._running_program else super()._interrupt_idle()

    def _why_not_again(self, run: Run) -> str:
        if run.started.command == tuple(map(secrets.redact, self._program.command)):
            return ""
        return "This run is not one of this program's. Press Esc to go back to those."

    async def _may_load(self, run: Run) -> bool:
        return True

    def _runs_behind(self, source: EventSource) -> list[Run]:
        """The program starts again, so its other runs are repeated too, and this one may build on them."""
        others = (each.source for each in self.player.playbacks[::-1])
        return [run for each in (source, *others) if (run := each.so_far)]

    def _fork(self, source: EventSource, number: int | None, edit: Edit | None, tools: ToolRule) -> None:
        self._start_again(partial(self._program.repeat, self._runs_behind(source), number, edit, tools))

    def _reload(self, source: EventSource, tools: ToolRule) -> None:
        self._fork(source, None, None, tools) if source.so_far else self._start_again(self._program.restart)

    @work
    async def action_restart(self) -> None:
        if await self._consent.allows_a_restart(self._tools_behind(self.player.playback.source)):
            self._start_again(self._program.restart)

    @work
    async def _start_again(self, start: Callable[[], None]) -> None:
        if self._restarting:
            return
        self._restarting = True
        try:
            await asyncio.to_thread(start)
        except UsageError as error:
            self.notify(str(error), severity="error")
        else:
            self._awaits_run, self._has_ended = True, False
            self.player.follow_newest()
            self.action_open_tab("Output")
            self.action_deselect()
        finally:
            self._restarting = False
