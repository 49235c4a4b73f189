"""The pane that holds Answer, Activity, Sources and Timeline. Only the tab in view is kept up to date."""

from textual.app import ComposeResult
from textual.content import Content
from textual.widget import Widget

from research.engine.readiness import Readiness
from research.run.playback import Playback
from tui.rendering.theme import STATUS_MARKS, UNKNOWN_MARK
from tui.widgets.activity import Activity
from tui.widgets.answer import Answer
from tui.widgets.document import Document
from tui.widgets.pane import Pane, button
from tui.widgets.sources import Sources
from tui.widgets.timeline import Timeline

_COLOURS = {"good": "$text-success", "warn": "$text-warning", "bad": "$text-error"}


class Reader(Pane):
    TABS = ("Answer", "Activity", "Sources", "Timeline")

    def __init__(self) -> None:
        super().__init__(id="reader")
        self.answer, self.activity, self.sources, self.timeline = Answer(), Activity(), Sources(), Timeline()
        self._views = dict(
            zip(self.TABS, (self.answer, self.activity, self.sources, self.timeline), strict=True)
        )
        for view in self._views.values():
            view.display = view is self.answer

    def compose(self) -> ComposeResult:
        yield from self._views.values()

    @property
    def document(self) -> Document:
        return {"Activity": self.activity, "Sources": self.sources.document}.get(self.tab, self.answer)

    @property
    def copied(self) -> str:
        if self.tab == "Timeline":
            return "\n".join(self.timeline.row(item, 80).plain for item in self.timeline.items)
        return self.document.plain

    @property
    def focal(self) -> Widget:
        return self.sources.list if self.tab == "Sources" else self._views[self.tab]

    def show(
        self, playback: Playback, readiness: Readiness, examples: tuple[str, ...], turn: tuple[int, int]
    ) -> None:
        """`turn` is which answer of the conversation this is, and of how many."""
        state = playback.state
        labels = {tab: tab for tab in self.TABS}
        labels["Sources"] += f" ({len(state.sources)})" if state.sources else ""
        self.entitle(self.tab_title(labels), _standing(playback, turn, self.app.size.height < 32))
        if not self._views[self.tab].display:
            focused = self.has_focus_within
            for tab, view in self._views.items():
                view.display = tab == self.tab
            if focused:
                self.focal.focus()
        match self.tab:
            case "Answer":
                self.answer.show(playback, readiness, examples)
            case "Activity":
                self.activity.show(state)
            case "Sources":
                self.sources.show(state)
            case _:
                self.timeline.show(playback)


def _standing(playback: Playback, turn: tuple[int, int], cramped: bool) -> Content:
    parts = [button("^o zoom", "screen.zoom")] if cramped and playback.question else []
    if turn[1] > 1:
        earlier, later = button("◄ ", "screen.turn_page(-1)"), button(" ►", "screen.turn_page(1)")
        parts.append(earlier + f"run {turn[0]} of {turn[1]}" + later)
    if playback.state.started and playback.state.started.parent:
        parts.append(button(f"⑂ fork at {playback.state.started.parent.handoff}", "app.compare"))
    if playback.over:
        glyph, role = STATUS_MARKS.get(playback.status, UNKNOWN_MARK)
        score = "" if playback.state.score is None else f", review {playback.state.score}"
        parts.append(Content.styled(f"{glyph} {playback.status}{score}", _COLOURS.get(role, "")))
    return Content(" · ").join(parts)
