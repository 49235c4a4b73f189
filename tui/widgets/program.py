"""What the dashboard adds for a watched program: its state, its output and the list of its runs."""

import shlex
import signal
from collections.abc import Iterator
from datetime import datetime

from rich.text import Text

from research.run.playback import Playback, Player, ProgramPlayer
from research.run.program import Program
from research.teams.status import TeamStatus
from research.text import secrets
from research.text.display import one_line
from tui.rendering.blocks import GAP, Block, StyledText, paragraphs, styled
from tui.rendering.theme import spinner, status_mark
from tui.widgets.bars import StatusBar
from tui.widgets.document import Document
from tui.widgets.results_pane import ResultsPane
from tui.widgets.row_list import RowList


def _state(program: Program) -> StyledText:
    if (code := program.exit_code) is None:
        return "● running", "good"
    if code < 0:
        names = {each.value: each.name for each in signal.Signals}
        return f"✗ ended by {names.get(-code, f'signal {-code}')}", "bad"
    return (f"✗ exit code {code}", "bad") if code else ("■ exit code 0", "")


class ProgramBar(StatusBar):
    def __init__(self, program: Program) -> None:
        super().__init__()
        self._program = program

    def _describe(self, team: TeamStatus) -> Iterator[StyledText]:
        """The state comes first, since a long command is cut."""
        yield from (_state(self._program), (" · ", "muted"), (one_line(team.name, 60), "strong"))


class ProgramPane(ResultsPane):
    TABS = (*ResultsPane.TABS, "Output")

    def __init__(self, program: Program) -> None:
        self._output = Document("output")
        super().__init__(self._output)
        self.tab, self._output.following = "Output", True
        self._program = program
        self._drawn: object = None

    def show(self, player: Player, team: TeamStatus, reading: bool) -> None:
        super().show(player, team, reading)
        program = self._program
        if self.tab == "Output":
            drawn = program.output.changed, program.exit_code, (problem := program.problem)
            if drawn != self._drawn:
                self._drawn = drawn
                self._output.update(list(_output(program, problem)))


def _output(program: Program, problem: str) -> Iterator[Block]:
    command = shlex.join(map(secrets.redact, program.command))
    yield styled(("$ ", "active"), (one_line(command, 500), "strong"))
    yield from paragraphs(program.output.text)
    if program.exit_code is not None:
        yield from (GAP, styled(_state(program)))
    if problem:
        yield from (GAP, *paragraphs(problem, "warn"))


class ProgramRuns(RowList[Playback]):
    def __init__(self) -> None:
        super().__init__(id="program-runs")
        self._shown: object = None

    def show(self, player: ProgramPlayer) -> None:
        self.set_class(len(player.playbacks) > 1, "-several")
        if self.has_class("-several"):
            going = sum(playback.live for playback in player.playbacks)
            self.border_title = f"Runs ({player.added}" + (f", {going} going)" if going else ")")
            self.border_subtitle = "esc follows the newest" if player.picked else ""
            self.set_items(list(player.playbacks))
            # Only on a change, or a frame could undo a click before the screen has heard of it.
            if self._shown != (shown := (player.index, player.playback)):
                self._shown = shown
                self.select(player.index)

    def row(self, item: Playback, width: int) -> Text:
        state = item.state
        glyph, role = status_mark(item.status)
        if item.live:
            glyph, role = ("‖", "warn") if state.paused else (spinner(item.now), "active")
        row = Text.assemble((f"{glyph} ", role))
        if state.started and width >= 40:
            row.append(f"{datetime.fromtimestamp(state.started.time):%H:%M:%S} ", "muted")
        if state.findings:
            row.append(f"⚠ {len(state.findings)} ", "warn")
        return row.append(one_line(item.question, 200))
