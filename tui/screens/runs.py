"""The stored runs, with search."""

import asyncio
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from rich.text import Text
from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Footer, Input

from research.analysis.findings.checks import rechecked
from research.config import paths
from research.config.errors import UsageError
from research.run.state import Run
from research.store import history
from research.store.files import SUFFIX, read_run
from research.store.history import Summary
from research.store.search import SearchedRun, absent, searched_runs, spans, words_of
from research.text.display import counted, one_line
from tui.rendering import wording
from tui.rendering.theme import status_mark
from tui.screens.prompts import ConfirmScreen
from tui.screens.reports import DiffScreen
from tui.widgets.bars import Bar
from tui.widgets.row_list import RowList
from tui.widgets.tabbed_pane import SearchBox

_FIRST_BATCH, _BATCH = 100, 1000
_CELLS_FOR_ALL_COLUMNS = 100
_excerpt = lru_cache(maxsize=128)(SearchedRun.excerpt)  # Each move of the cursor draws every row again.


def _row(question: Text, status: Text, when: str, figures: wording.RunFigures, width: int) -> Text:
    """A narrow list leaves columns out, so that enough of the question shows to tell the runs apart."""
    columns = (f"{when:12}", *figures) if width >= _CELLS_FOR_ALL_COLUMNS else (figures.team, figures.cost)
    right = Text.assemble(" ", status, " ", "  ".join(columns))
    question.truncate(max(width - right.cell_len, 10), overflow="ellipsis", pad=True)
    return question + right


class _Line(NamedTuple):
    run: SearchedRun
    is_excerpt: bool


class RunList(RowList[_Line], can_focus=False):
    """During a search each run has a second line, which shows why it matched."""

    EMPTY = "No runs."
    marked: Summary | None = None
    """The first of two runs to compare."""
    words: Sequence[str] = ()

    @property
    def summary(self) -> Summary | None:
        return self.selected.run.summary if self.selected else None

    def show(self, runs: Sequence[SearchedRun], words: Sequence[str]) -> int:
        """Returns how many of the runs match."""
        cursor = (self.cursor or 0) if words == self.words else 0
        found = [run for run in runs if run.is_indexed and run.holds(words)] if words else runs
        self.words = words
        kinds = (False, True) if words else (False,)
        self.set_items([_Line(run, is_excerpt) for run in found for is_excerpt in kinds])
        if cursor != self.cursor or cursor >= len(self.items):
            self.select(max(0, min(cursor, len(self.items) - 1)))
        return len(found)

    def select(self, index: int | None) -> None:
        if index is not None and self.words:
            index -= index % 2
            self.reveal(index + 1)
        super().select(index)

    def action_move(self, rows: int) -> None:
        super().action_move(rows * 2 if self.words else rows)

    def row(self, item: _Line, width: int) -> Text:
        run = item.run.summary
        glyph, role = status_mark(run.status)
        status = Text.assemble((f"{glyph} {one_line(run.status, 11):11}", role))
        question = Text(wording.run_question(run) or one_line(run.run_id))
        if run is self.marked:
            question = Text.assemble(("± ", "active"), question)
        line = _row(question, status, wording.day_and_time(run.started), wording.run_figures(run), width)
        if item.is_excerpt:
            words = absent(self.words, line.plain) or self.words
            line = Text.assemble((f"  ↳ {_excerpt(item.run, tuple(words), width - 4)}", "muted"))
        for start, end in spans(line.plain, self.words):
            line.stylize("not dim", start, end)
            line.stylize("found", start, end)
        return line


class RunsScreen(ModalScreen[Run | None]):
    BINDINGS = [
        Binding("enter", "open", "Open", priority=True),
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
        self._all: list[SearchedRun] = []
        self._search = SearchBox(
            placeholder="Search questions and answers, or by team, status or id", max_length=200
        )
        self._headings = Bar("run-headings")
        self._frame = Vertical(id="runs")

    def compose(self) -> ComposeResult:
        with self._frame:
            yield from (self._search, self._headings, self.list)
        yield Footer(show_command_palette=False)

    def on_resize(self) -> None:
        # The frame, the scrollbar and the cursor's column take four cells from a row.
        width = self.size.width - 4
        row = _row(Text("Question"), Text(f"{'Status':13}"), "When", wording.FIGURE_HEADINGS, width)
        headings = Text.assemble(" ", row)
        headings.stylize("muted")
        self._headings.set_ends(headings, Text())

    def on_mount(self) -> None:
        self.set_focus(self._search)
        self._load()

    @work
    async def _load(self) -> None:
        """The newest come first, so the screen is of use before the rest are read."""
        stored, size = searched_runs(), _FIRST_BATCH
        while batch := await asyncio.to_thread(list, islice(stored, size)):
            self._all += batch
            self._filter()
            if self.list.words or size == _FIRST_BATCH:
                await self._index()
            size = _BATCH
        self._filter()
        await self._index()

    async def _index(self) -> None:
        while waiting := [run for run in self._all if not run.is_indexed][:_BATCH]:
            await asyncio.to_thread(list, map(SearchedRun.index, waiting))
            if self.list.words:
                self._filter()

    @on(Input.Changed)
    def _catch_up(self) -> None:
        """Searches for what the box holds now, so a burst of keys costs only one search."""
        if words_of(self._search.value) != self.list.words:
            self._filter()

    def _filter(self) -> None:
        found = self.list.show(self._all, words_of(self._search.value))
        shown = f"{found:,} of " if self.list.words else ""
        so_far = ", searching…" if self.list.words and self._all and not self._all[-1].is_indexed else ""
        self._frame.border_title = shown + counted(len(self._all), "run") + so_far

    def action_move(self, rows: int) -> None:
        self._catch_up()
        self.list.action_move(rows)

    @on(RowList.Selected)
    @work(exclusive=True, group="open")
    async def action_open(self) -> None:
        self._catch_up()
        if self.list.marked:
            self.action_compare()
        elif self.list.summary and (run := await self._read(self.list.summary)):
            self.dismiss(run)

    def action_back(self) -> None:
        if self.list.marked:
            self._mark(None)
        else:
            self.dismiss(None)

    def action_compare(self) -> None:
        """The first press marks a run, and the second compares it with the one that is then selected."""
        marked, selected = self.list.marked, self.list.summary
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
        path = paths.runs_folder() / f"{summary.run_id}{SUFFIX}"
        try:
            return await asyncio.to_thread(lambda: rechecked(read_run(path)))
        except UsageError as error:
            self.notify(str(error), severity="error")
            return None

    @work
    async def action_delete(self) -> None:
        summary = self.list.summary
        if summary is None or self.app.screen is not self:
            return
        if summary.status == "running":
            self.notify("That run is still going in another process.", severity="warning")
            return
        question = f"Delete this run for good?\n\n{one_line(summary.question or summary.run_id)}"
        if await self.app.push_screen_wait(ConfirmScreen(question, "Delete")):
            try:
                history.delete_run(summary.run_id)
                self._all = [run for run in self._all if run.summary is not summary]
            except UsageError as error:
                self.notify(str(error), severity="error")
            self._filter()
