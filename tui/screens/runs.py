"""The stored runs, with search."""

import asyncio
from itertools import islice

from rich.text import Text
from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Footer, Input

from research.config import paths
from research.config.errors import UsageError
from research.run import history
from research.run.files import SUFFIX, Run, read_run
from research.run.history import Summary
from research.run.text import counted, one_line, printable
from tui.rendering import wording
from tui.rendering.theme import status_mark
from tui.screens.confirm import ConfirmScreen
from tui.screens.diff import DiffScreen
from tui.widgets.bar import Bar
from tui.widgets.row_list import RowList

_FIRST_BATCH, _BATCH = 100, 1000
_ROOMY = 100


def _row(question: Text, status: Text, when: str, figures: str, width: int) -> Text:
    right = Text.assemble(" ", status, f" {when:12} " if width >= _ROOMY else " ", figures)
    question.truncate(max(width - right.cell_len, 10), overflow="ellipsis", pad=True)
    return question + right


class RunList(RowList[Summary], can_focus=False):
    EMPTY = "No runs."
    marked: Summary | None = None
    """The first of two runs to compare."""

    def row(self, item: Summary, width: int) -> Text:
        glyph, role = status_mark(item.status)
        status = Text.assemble((f"{glyph} {one_line(item.status, 11):11}", role))
        question = Text(wording.run_question(item) or one_line(item.run_id))
        if item is self.marked:
            question = Text.assemble(("± ", "active"), question)
        return _row(question, status, wording.day_and_time(item.started), wording.run_figures(item), width)


class RunsScreen(ModalScreen[Run | None]):
    BINDINGS = [
        Binding("enter", "open", "Open"),
        Binding("ctrl+t", "compare", "Diff two runs"),
        Binding("ctrl+d", "delete", "Delete", priority=True),
        Binding("escape,ctrl+r", "back", "Back"),
        Binding("up", "move(-1)", "Previous run", show=False),
        Binding("down", "move(1)", "Next run", show=False),
        Binding("pageup", "move(-10)", "Ten up", show=False),
        Binding("pagedown", "move(10)", "Ten down", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.list = RunList(id="run-list")
        self._all: list[Summary] = []
        self._search = Input(placeholder="Search by question, team, status or id", max_length=200)
        self._headings = Bar("run-headings")
        self._frame = Vertical(id="runs")

    def compose(self) -> ComposeResult:
        with self._frame:
            yield from (self._search, self._headings, self.list)
        yield Footer(show_command_palette=False)

    def on_resize(self) -> None:
        figures = f"{'Team':14}  Score     Time     Cost"
        headings = _row(Text(" Question"), Text(f"{'Status':13}"), "When", figures, self.size.width - 3)
        headings.stylize("muted")
        self._headings.set_ends(headings, Text())

    @work
    async def on_mount(self) -> None:
        """The newest come first, so the screen is of use before the rest are read."""
        stored, size = history.summaries(), _FIRST_BATCH
        while batch := await asyncio.to_thread(list, islice(stored, size)):
            self._all += batch
            size = _BATCH
            self._filter()
        self._filter()

    @on(Input.Changed)
    def _search_again(self, event: Input.Changed) -> None:
        self._search.value = printable(event.value)
        self.list.select(0)
        self._filter()

    def _filter(self) -> None:
        search = self._search.value
        self.list.set_items([run for run in self._all if run.matches(search)] if search else self._all)
        self.list.cursor = min(self.list.cursor or 0, max(len(self.list.items) - 1, 0))
        shown = f"{len(self.list.items):,} of " if search else ""
        self._frame.border_title = shown + counted(len(self._all), "run")

    def action_move(self, rows: int) -> None:
        self.list.action_move(rows)

    @on(RowList.Selected)
    @on(Input.Submitted)
    @work(exclusive=True, group="open")
    async def action_open(self) -> None:
        if self.list.marked:
            self.action_compare()
        elif self.list.selected and (run := await self._read(self.list.selected)):
            self.dismiss(run)

    def action_back(self) -> None:
        self._mark(None) if self.list.marked else self.dismiss(None)

    def action_compare(self) -> None:
        """The first press marks a run, and the second compares it with the one that is then selected."""
        marked, selected = self.list.marked, self.list.selected
        self._mark(None if marked else selected)
        if marked and selected and marked is not selected:
            self._show_diff(*sorted((marked, selected), key=lambda summary: summary.started))

    def _mark(self, summary: Summary | None) -> None:
        self.list.marked = summary
        self.list.refresh()
        hint = "± Choose the run to compare it with, and press enter" if summary else ""
        self._frame.border_subtitle = Content(hint)

    @work(exclusive=True, group="diff")
    async def _show_diff(self, older: Summary, newer: Summary) -> None:
        if (old := await self._read(older)) and (new := await self._read(newer)) and self.app.screen is self:
            self.app.push_screen(DiffScreen(old, new))

    async def _read(self, summary: Summary) -> Run | None:
        try:
            return await asyncio.to_thread(read_run, paths.runs_folder() / f"{summary.run_id}{SUFFIX}")
        except UsageError as error:
            self.notify(str(error), severity="error")
            return None

    @work
    async def action_delete(self) -> None:
        summary = self.list.selected
        if summary is None or self.app.screen is not self:
            return
        if summary.status == "running":
            self.notify("That run is still going in another process.", severity="warning")
            return
        question = f"Delete this run for good?\n\n{one_line(summary.question or summary.run_id)}"
        if await self.app.push_screen_wait(ConfirmScreen(question, "Delete")):
            try:
                history.delete_run(summary.run_id)
                self._all.remove(summary)
            except UsageError as error:
                self.notify(str(error), severity="error")
            self._filter()
