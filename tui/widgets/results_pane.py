"""The pane that holds Answer, Activity, Sources, Timeline and a watched program's Output.

Only the tab that is in view is kept up to date.
"""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from textual.app import ComposeResult
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from research.run.playback import Player
from research.run.program import Program
from research.teams.status import TeamStatus
from research.text import secrets
from research.text.display import one_line
from tui.rendering.blocks import GAP, Block, paragraphs, styled
from tui.rendering.theme import COLOURS, status_mark
from tui.rendering.wording import claims_checked, program_state
from tui.widgets.activity import Activity
from tui.widgets.answer import Answer
from tui.widgets.document import Document
from tui.widgets.source_browser import SourceBrowser
from tui.widgets.tabbed_pane import TabbedPane, ViewChanged, button
from tui.widgets.timeline import Timeline


class ResultsPane(TabbedPane):
    class Requested(Message):
        """The user asked for one of the tabs, which the inspector may be covering."""

    @dataclass
    class ReplyCopied(Message):
        reply: str

    def __init__(self, player: Player, program: Program | None) -> None:
        self.answer = Answer(takes_questions=player.is_conversation)
        self.activity = Activity()
        self.sources = SourceBrowser()
        self.timeline = Timeline()
        self._output = OutputView(program) if program else None
        self._views: dict[str, Widget] = {
            "Answer": self.answer,
            "Activity": self.activity,
            "Sources": self.sources,
            "Timeline": self.timeline,
        }
        if self._output:
            self._views["Output"] = self._output
        super().__init__(id="results", tabs=tuple(self._views))
        self.tab = "Output" if program else "Answer"
        self._player = player
        self._reading = False
        self._show_tab()

    def compose(self) -> ComposeResult:
        yield from self._views.values()

    @property
    def plain(self) -> str:
        if self.tab == "Timeline":
            return "\n".join(self.timeline.row(item, 80).plain for item in self.timeline.items)
        return self.document.plain

    @property
    def focus_target(self) -> Widget:
        return self.sources.list if self.tab == "Sources" else self._views[self.tab]

    def _show_tab(self) -> None:
        shown = self.sources.passage if self.tab == "Sources" else self._views[self.tab]
        self.document = shown if isinstance(shown, Document) else self.answer
        for tab, view in self._views.items():
            view.display = tab == self.tab

    def show(self, team: TeamStatus, reading: bool) -> None:
        playback, state = self._player.playback, self._player.playback.state
        self._reading = reading
        labels = {tab: tab for tab in self.tabs}
        labels["Sources"] += f" ({len(state.sources)})" if state.sources else ""
        short = self.app.size.height < 32
        self.set_titles(self.tab_title(labels), _subtitle(self._player, short, reading))
        if not self._views[self.tab].display:
            focused = self.has_focus_within
            self._show_tab()
            if focused:
                self.focus_target.focus()
        match self.tab:
            case "Answer":
                self.answer.show(playback, team, question_rows=3 if not short else 2 if reading else 1)
            case "Activity":
                self.activity.show(state)
            case "Sources":
                self._update_sources()
            case "Timeline":
                self.timeline.show(playback)
            case "Output" if self._output:
                self._output.show()

    def _update_sources(self) -> None:
        """The sources are numbered in the order in which the answer cites them."""
        self.answer.text.read(self._player.playback)
        self.sources.show(self._player.playback.state, self.answer.text.order)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        match action, parameters:
            case "show_tab", ("Answer",):
                return self.tab != "Answer"
            case "show_tab", (tab,):
                return tab in self.tabs
            case "cite", _:
                return self.tab == "Answer" and self._reading and bool(self.answer.text.cited)
            case "copy_reply", _:
                return self._player.playback.over and self._output is None  # Output has the same key.
            case "change_run", _:
                return len(self._player.playbacks) > 1
        return True

    def action_show_tab(self, tab: str) -> None:
        self.action_open_tab(tab)
        self.post_message(self.Requested())

    def action_cite(self, step: int) -> None:
        self.answer.move_citation(step)

    def action_change_run(self, step: int) -> None:
        self._player.change_run(step)
        self.post_message(ViewChanged())

    def action_copy_reply(self) -> None:
        from research.answers.reply import as_reply

        playback = self._player.playback
        self.post_message(self.ReplyCopied(as_reply(playback.state, playback.status)))

    def on_document_link_clicked(self, event: Document.LinkClicked) -> None:
        if event.link.kind == "source":
            event.stop()
            self.action_show_tab("Sources")
            self._update_sources()
            self.sources.select(int(event.link.target))


class OutputView(Document):
    """What a watched program has printed."""

    def __init__(self, program: Program) -> None:
        super().__init__(id="output")
        self.following = True
        self._program = program
        self._version: object = None

    def show(self) -> None:
        problem = self._program.problem
        version = self._program.output.changed, self._program.exit_code, problem
        if version != self._version:
            self._version = version
            self.update(list(self._blocks(problem)))

    def _blocks(self, problem: str) -> Iterator[Block]:
        program = self._program
        command = shlex.join(map(secrets.redact, program.command))
        yield styled(("$ ", "active"), (one_line(command, 500), "strong"))
        yield from paragraphs(program.output.text)
        if program.exit_code is not None:
            yield from (GAP, styled(program_state(program.exit_code)))
        if problem:
            yield from (GAP, *paragraphs(problem, "warn"))


def _subtitle(player: Player, short: bool, reading: bool) -> Content:
    playback, runs = player.playback, len(player.playbacks)
    parts = [button("^o zoom", "screen.zoom")] if short and playback.question and not reading else []
    if runs > 1 and player.is_conversation:  # The runs of a feed have a list of their own.
        earlier, later = button("◄ ", "change_run(-1)"), button(" ►", "change_run(1)")
        parts.append(earlier + f"run {player.index + 1} of {runs}" + later)
    if playback.state.started and playback.state.started.parent:
        parts.append(button(f"⑂ fork at {playback.state.started.parent.handoff}", "app.compare"))
    elif playback.over and playback.state.started and playback.state.started.reuses:
        parts.append(button("± diff", "app.compare"))
    if playback.over and not reading:  # In the reading view, the status bar and the route bar say this.
        glyph, role = status_mark(playback.status)
        parts.append(Content.styled(f"{glyph} {playback.status}", COLOURS.get(role, "")))
        if claims := playback.state.claims:
            said, role = claims_checked(claims)
            parts.append(Content.styled(said, COLOURS.get(role, "")))
        for review in playback.state.reviews[-1:]:
            said = f"review {review.score}" + ("" if review.passed else f", under {review.threshold}")
            if review.answered:
                said = f"review: {review.answered} answered"
            if not (review.passed and playback.state.claims):
                parts.append(Content(said) if review.passed else Content.styled(said, COLOURS["warn"]))
    return Content(" · ").join(parts)
