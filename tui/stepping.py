"""Stepping into a run: editing a paused handoff, forking, retrying and comparing."""

from functools import partial
from typing import TYPE_CHECKING

from research.engine.forking import Fork, retry_point
from research.run import history
from research.run.files import Run
from research.run.records import Hop
from research.run.text import one_line
from research.teams.loading import named_teams
from tui.screens.compare import CompareScreen
from tui.screens.confirm import Confirm
from tui.screens.editor import HandoffEditor

if TYPE_CHECKING:
    from tui.app import ResearchApp


class Stepping:
    def __init__(self, app: "ResearchApp") -> None:
        self._app = app
        self._runs = app.runs
        self._session = app.session
        self._put_aside: HandoffEditor | None = None

    async def edit_paused(self) -> None:
        live = self._runs.live
        if not (live and (paused := live.state.paused)):
            return
        editor = HandoffEditor(paused.handoff, paused.targets, self._session.pauses)
        if self._put_aside and self._put_aside.handoff is paused.handoff:
            editor.take_over(self._put_aside)
        if edit := await self._app.dialog(editor):
            self._session.pauses.release(edit)
        elif editor.put_aside:
            self._put_aside = editor
        elif editor.declined:
            self._app.stop_run()

    async def fork(self, hop: Hop) -> None:
        playback = self._runs.playback
        run, editor = playback.run, HandoffEditor(hop.handoff, playback.state.shape.targets_for(hop.handoff))
        if run and await self._may_load(run) and (edit := await self._app.dialog(editor)):
            started = run.started
            self._app.start(
                started.question, started.team, lambda: self._session.fork(Fork.of(run, hop.number, edit))
            )

    async def retry(self) -> None:
        run = self._runs.playback.run
        if run and await self._may_load(run):
            question, team = run.started.question, run.started.team
            if hop := retry_point(run.state()):
                self._app.start(question, team, lambda: self._session.fork(Fork.of(run, hop.number)))
            else:
                self._app.start(question, team, partial(self._session.ask, question, run.state()))

    async def compare(self) -> None:
        run = self._runs.playback.run
        if run and (link := run.started.parent):
            here = {
                playback.run.started.run_id: playback.run for playback in self._runs.playbacks if playback.run
            }
            if parent := here.get(link.run_id) or history.stored_run(link.run_id):
                await self._app.dialog(CompareScreen(parent, run))
            else:
                self._app.notify(f"Its parent, {link.run_id}, is not stored here.", severity="warning")

    async def _may_load(self, run: Run) -> bool:
        """A run file may come from anyone, and a team that it names may run code or start a server."""
        team = run.started.team
        if team in (self._session.team.name, self._runs.launch_team, *named_teams()):
            return True
        question = f"Load this run's team? That runs any code it holds or names.\n\n{one_line(team, 1000)}"
        return bool(await self._app.dialog(Confirm(question, "Load")))
