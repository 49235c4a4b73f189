"""The main screen's actions for reading an answer: the view that it gets, its citations, and keeping it."""

from pathlib import Path

from textual import on
from textual.widget import Widget

from research.answers import export
from research.config.errors import UsageError
from research.run.records import HandoffRecord
from research.text.display import printable
from tui.screens.dashboard_analysis import DashboardAnalysis
from tui.widgets.answer import Answer
from tui.widgets.graph import AgentGraph
from tui.widgets.question_box import QuestionBox


class DashboardReading(DashboardAnalysis):
    _before_passage: Widget | None = None

    @on(QuestionBox.Submitted)
    def _forget_choice(self) -> None:
        if not self.live:
            self.view.chosen = None

    def action_read(self) -> None:
        self.view.chosen = True
        self.clear_subject()
        self.minimize()
        self.draw()

    def action_panes(self) -> None:
        self.view.chosen = False
        self.action_close_passage()
        self.minimize()

    def action_cite(self, step: int) -> None:
        self.results.answer.move_citation(step)
        self._open_passage()

    @on(Answer.CitationClicked)
    def _open_passage(self) -> None:
        if not self.passage.has_focus_within:
            self._before_passage = self.focused
        self.clear_subject()
        self.draw()
        if self.passage.display:
            self.set_focus(self.passage.document)

    def action_close_passage(self) -> None:
        if self.passage.has_focus_within:
            self.set_focus(self._before_passage or self.question_box)
        self.results.answer.close_citation()
        self.draw()

    def action_inspect(self, number: int) -> None:
        for row, item in enumerate(self.handoffs.items):
            if isinstance(item, HandoffRecord) and item.number == number:
                self.graph.selected = None
                self.handoffs.select(row)
                if self.reading:
                    self.draw()
                    self.set_focus(self.handoffs)
        self.draw()

    def action_inspect_agent(self, visit: int) -> None:
        for each in self.player.playback.state.visits[visit - 1 : visit]:
            self.post_message(AgentGraph.Selected(each.agent))

    def action_copy_reply(self) -> None:
        from research.answers.reply import as_reply

        playback = self.player.playback
        self.copy(
            as_reply(playback.state, playback.status),
            "the reply",
            "run research-tui export last --format reply",
        )

    def action_save(self, form: str) -> None:
        if run := self.player.playback.source.run:
            try:
                self.notify(f"Saved {export.save(run, form, Path.cwd())}")
            except UsageError as error:
                self.notify(str(error), severity="error")
            except FileNotFoundError:
                gone = "The current folder was removed. Use `research-tui export` in another."
                self.notify(gone, severity="error")

    def copy(self, text: str, what: str, otherwise: str = "save with ctrl+s") -> None:
        self.app.copy_to_clipboard(printable(text))
        self.notify(f"Copied {what}. If your terminal blocks copying (OSC 52), {otherwise}.")
