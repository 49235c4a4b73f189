"""The main screen, with the actions that follow, steer, replay and keep a run.

Each dialog is imported as it opens, since the first frame needs none of them.
"""

import asyncio
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from typing import TYPE_CHECKING

from textual import work
from textual.binding import Binding
from textual.message import Message
from textual.widgets import TextArea

from research.config.errors import UsageError
from research.run import events as ev
from research.run.controls import Edit, PauseMode, can_resume, fork_targets, retry_point, why_no_fork
from research.run.event_source import EventSource
from research.run.playback import Playback, Player
from research.run.records import HandoffRecord
from research.run.side_effects import ToolRule, tools_with_effects
from research.run.state import Run
from research.store import history
from research.teams.loading import named_teams
from research.teams.status import TeamStatus
from research.text.display import one_line
from tui.screens import keys
from tui.screens.dashboard_view import DashboardView
from tui.widgets.bars import StatusBar
from tui.widgets.results_pane import ResultsPane

if TYPE_CHECKING:
    from tui.screens.editor import PauseEditor
    from tui.screens.tool_consent import ToolConsent

_QUESTIONS_RECALLED = 100


class DashboardScreen(DashboardView):
    # A key that is bound here loses Textual's binding, and tab is to move the focus when nothing is cited.
    BINDINGS = [
        *(binding for binding in keys.ACTIONS if binding.key),
        Binding("tab", "app.focus_next", show=False),
        Binding("shift+tab", "app.focus_previous", show=False),
    ]

    @dataclass
    class Reload(Message):
        run: Run | None
        tools: ToolRule

    class NewConversation(Message):
        pass

    @dataclass
    class AskFullTeam(Message):
        run: Run

    def __init__(
        self,
        team: TeamStatus,
        player: Player | None = None,
        results: ResultsPane | None = None,
        status_bar: StatusBar | None = None,
    ) -> None:
        super().__init__(
            team, player or Player(team.shape), results or ResultsPane(), status_bar or StatusBar()
        )
        self._launch_team = team.name
        self._editor: PauseEditor | None = None

    @property
    def known_teams(self) -> list[str]:
        return list(dict.fromkeys([self._launch_team, *named_teams()]))

    def open(self, sources: list[EventSource]) -> None:
        """Shows a stored conversation, unless a run is going."""
        if not self.live:
            self.player.open(sources)
            self.view.chosen = None
            self.draw()
            self.set_focus(self.results.focus_target if self.reading else self.handoffs)

    def start(self, question: str, begin: Callable[[], EventSource]) -> None:
        """Follows the run that `begin` starts. If it cannot start, the question goes back in the box."""
        if self.live:
            return
        try:
            self._follow(self.player.add(begin()))
        except UsageError as error:
            self.notify(str(error), severity="error")
            self.question_box.restore(question)
            return
        self.question_box.remember(question)
        if self.view.chosen:  # While agents work, the panes have the room.
            self.view.chosen = None
        self.action_open_tab("Answer" if self.results.tab == "Sources" else self.results.tab)
        self.set_focus(self.question_box)

    @work
    async def _follow(self, playback: Playback) -> None:
        try:
            async for event in playback.source:
                with self.app.contained():
                    playback.seek_end()
                    self._react_to(event)
        except UsageError as error:
            self.player.remove(playback)
            self.notify(str(error), severity="error")
        self._end_single_pause()
        if playback.status in ("", "failed"):
            self.question_box.offer_again(playback.question)
        self.draw()

    def _react_to(self, event: ev.Event) -> None:
        if isinstance(event, ev.AgentStarted):
            self.frames.hurry()
        elif isinstance(event, ev.Paused):
            self._end_single_pause()
            # The editor would catch the rest of a question that is being typed.
            if not self.question_box.text:
                self.action_edit_paused()
        elif isinstance(event, ev.Notice) and event.warning:
            self.notify(event.text, severity="warning")

    def _end_single_pause(self) -> None:
        if self.pause_mode == "next":
            self.pause_mode = "never"

    @work
    async def recall_questions(self) -> None:
        recent = await asyncio.to_thread(list, islice(history.summaries(), _QUESTIONS_RECALLED))
        self.question_box.add_older([run.question for run in recent if run.question])

    def action_new_conversation(self) -> None:
        self.clear_conversation()
        self.post_message(self.NewConversation())

    def clear_conversation(self) -> None:
        self.player.open([])
        self.view.chosen = None
        self.action_open_tab("Answer")
        self.set_focus(self.question_box)

    def action_stop(self) -> None:
        if not self.close_overlay():
            self.player.latest.source.cancel()

    def action_interrupt(self) -> None:
        source, box = self.player.latest.source, self.question_box
        typed = self.focused.selected_text if isinstance(self.focused, TextArea) else ""
        if selected := self.get_selected_text() or typed:
            self.copy(selected, "the selection")
            self.clear_selection()
            box.move_cursor(box.cursor_location)
        elif source.supports("cancel"):
            source.cancel()
        elif box.text:
            box.clear()
        else:
            self._interrupt_idle()

    def _interrupt_idle(self) -> None:
        self.app.exit()

    def action_pause(self, mode: PauseMode) -> None:
        self.pause_mode = mode
        if (source := self.player.latest.source).supports("pause"):
            source.pause(mode)
        self.draw()

    @work
    async def action_edit_paused(self) -> None:
        from tui.screens.editor import PauseEditor

        source, paused = self.player.latest.source, self.player.latest.state.paused
        if self.app.in_dialog or not (paused and source.supports("resume")):
            return
        editor = self._editor = PauseEditor(paused, self.pause_mode, self._editor, source.supports("cancel"))
        edit = await self.app.dialog(editor)
        self.action_pause(editor.mode)
        if edit:
            source.resume(edit)
        elif editor.declined and source.supports("cancel"):
            source.cancel()

    @work
    async def action_fork(self) -> None:
        from tui.screens.editor import HandoffEditor

        playback, handoff = self.player.playback, self.handoffs.selected
        run, state = playback.source.so_far, playback.state
        if not (run and isinstance(handoff, HandoffRecord)):
            return
        if reason := self._why_not_again(run) or why_no_fork(state, handoff):
            self.notify(reason, severity="warning")
        elif await self._may_load(run):
            # A fork that repeats the run can change the context only where a Swarm shares it.
            editor, has_context = None, can_resume(state, handoff) or handoff.event.kind == "swarm"
            while edit := await self.app.dialog(
                editor := HandoffEditor(handoff.event, fork_targets(state, handoff), editor, has_context)
            ):
                if tools := await self._tool_rule(playback.source):
                    self._fork(playback.source, handoff.number, edit, tools)
                    return

    def _runs_behind(self, source: EventSource) -> list[Run]:
        """Those whose tools a repeat of this one may call. An earlier try may have got further."""
        others = (each.source for each in self.player.playbacks if each.question == source.question)
        return [run for each in (source, *others) if (run := each.so_far)]

    def _tools_behind(self, source: EventSource) -> list[str]:
        return tools_with_effects((run.state() for run in self._runs_behind(source)), self.team.admits_tools)

    @cached_property
    def _consent(self) -> "ToolConsent":
        from tui.screens.tool_consent import ToolConsent

        return ToolConsent(self.app)

    async def _tool_rule(self, source: EventSource) -> ToolRule | None:
        """None if the user cancels."""
        return await self._consent.rule_for(self._tools_behind(source))

    def _why_not_again(self, run: Run) -> str:
        if run.started.command:
            command = one_line(shlex.join(run.started.command), 200)
            return f"Only its program can run this again. Open it under `research-tui watch -- {command}`."
        return "A run is going. Stop it with Esc, or let it end." if self.live else ""

    def _fork(self, source: EventSource, number: int, edit: Edit, tools: ToolRule) -> None:
        self.view.chosen = False
        self.start(source.question, partial(source.fork, number, edit, self.pause_mode, tools))

    @work
    async def action_reload(self) -> None:
        source = self.player.playback.source
        if reason := (run := source.so_far) and self._why_not_again(run):
            self.notify(reason, severity="warning")
        elif (run is None or await self._may_load(run)) and (tools := await self._tool_rule(source)):
            self._reload(source, tools)

    def _reload(self, source: EventSource, tools: ToolRule) -> None:
        self.post_message(self.Reload(source.run, tools))

    @work
    async def action_retry(self) -> None:
        source = self.player.playback.source
        if (run := source.run) and await self._may_load(run) and (tools := await self._tool_rule(source)):
            number = handoff.number if (handoff := retry_point(run.state())) else None
            self.start(source.question, partial(source.fork, number, None, self.pause_mode, tools))

    @work
    async def action_full_team(self) -> None:
        if (run := self.player.playback.source.run) and await self._may_load(run):
            self.post_message(self.AskFullTeam(run))

    async def _may_load(self, run: Run) -> bool:
        """A run file may come from anyone, and a team that it names may run code or start a server."""
        from tui.screens.prompts import ConfirmScreen

        team = run.started.team
        if team in (self.team.name, *self.known_teams):
            return True
        question = f"Load this run's team? That runs any code it holds or names.\n\n{one_line(team, 1000)}"
        return bool(await self.app.dialog(ConfirmScreen(question, "Load")))

    @work
    async def action_help(self) -> None:
        from tui.screens.reports import HelpScreen

        await self.app.dialog(HelpScreen(self.team.watched))
