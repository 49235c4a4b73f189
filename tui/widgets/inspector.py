"""Shows the selected handoff in three views, or the selected agent."""

import asyncio
from collections.abc import Callable, Iterable

from textual import work
from textual.app import ComposeResult
from textual.content import Content

from research.run.events import Finding
from research.run.playback import Playback
from research.run.records import Hop
from research.run.state import RunState
from tui.rendering import inspection
from tui.rendering.blocks import Words, words
from tui.widgets.context_tree import ContextTree
from tui.widgets.document import Document
from tui.widgets.pane import Pane, button

Subject = Hop | Finding | str | None
_HINT = (
    "Click a handoff to see what was passed, what the receiver got, and what the sender had. "
    "Click an agent for its model, tools and cost."
)


class Inspector(Pane):
    TABS = ("Passed", "Received", "Sender had")

    def __init__(self) -> None:
        super().__init__(id="inspector")
        self._document = Document(id="inspected")
        self._tree = ContextTree()
        self._tree.display = False
        self._subject: Subject = None
        self._view: object = None
        self._version: object = None

    def compose(self) -> ComposeResult:
        yield from (self._document, self._tree)

    @property
    def document(self) -> Document:
        return self._document

    @property
    def copied(self) -> str:
        if isinstance(self._subject, Hop) and self.tab == "Passed":
            return "\n".join(block.plain for block in inspection.passed(self._subject, with_context=True))
        return self._document.plain

    def show(self, playback: Playback, subject: Subject, closable: bool) -> None:
        hop = subject if isinstance(subject, Hop) else None
        title = Content("Agent" if isinstance(subject, str) else "Inspector")
        if hop:
            title = Content(f"Handoff {hop.number} ") + self.tab_title({tab: tab for tab in self.TABS})
        self.entitle(title, button("✕ close", "screen.inspect_nothing") if closable else Content())

        view = (self.tab, self.finder is None)
        version = (
            (len(hop.findings), hop.first_call is None)
            if hop
            else playback.now
            if isinstance(subject, str)
            else None
        )
        if subject is self._subject and view == self._view:
            if version != self._version:
                self._fill(playback, subject, self._document.update)
        else:
            with_tree = bool(hop and hop.handoff.context and view == ("Passed", True))
            if self._tree.has_focus and not with_tree:
                self._document.focus()
            self._tree.display = with_tree
            self.set_class(with_tree, "-with-tree")
            if hop and with_tree:
                self._tree.show(hop.handoff.context, self.size.width or self.app.size.width - 4)
            self._fill(playback, subject, self._document.start)
        self._subject, self._view, self._version = subject, view, version

    def _fill(self, playback: Playback, subject: Subject, put: Callable[[list[Words]], None]) -> None:
        self.workers.cancel_node(self)
        if isinstance(subject, Hop) and self.tab == "Sender had":
            put([words(("Comparing…", "muted"))])
            self._compare(playback.state, subject)
        else:
            put(list(self._blocks(playback, subject)))

    @work
    async def _compare(self, state: RunState, hop: Hop) -> None:
        """On a thread, since a megabyte on each side takes half a second."""
        self._document.update(await asyncio.to_thread(list, inspection.had(state, hop)))

    def _blocks(self, playback: Playback, subject: Subject) -> Iterable[Words]:
        match subject, self.tab:
            case Hop() as hop, "Passed":
                return inspection.passed(hop, with_context=self.finder is not None)
            case Hop() as hop, _:
                return inspection.received(playback.state, hop)
            case Finding() as finding, _:
                return inspection.about_finding(finding)
            case str(name), _:
                return inspection.about_agent(playback.state, name, playback.now)
        return [words((_HINT, "muted"))]
