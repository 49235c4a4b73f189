"""A fork beside its parent: route, score, cost and answer."""

from collections.abc import Iterator

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Footer

from research.run.answers import as_markdown
from research.run.files import Run
from research.run.text import one_line
from tui.rendering import wording
from tui.rendering.blocks import GAP, Block, heading, styled
from tui.rendering.markdown_sections import SectionSplitter
from tui.rendering.theme import status_mark
from tui.widgets.document import Document


class CompareScreen(ModalScreen[None]):
    BINDINGS = [Binding("escape", "dismiss", "Back"), Binding("tab", "app.focus_next", "Other side")]

    def __init__(self, parent: Run, fork: Run) -> None:
        super().__init__()
        self._runs = {"Parent": parent, "Fork": fork}
        self._point = fork.started.parent.handoff if fork.started.parent else 0

    def compose(self) -> ComposeResult:
        with Horizontal():
            for name, run in self._runs.items():
                document = Document(name.lower(), list(_summary(run, self._point)))
                document.border_title = Content(f"{name} {one_line(run.started.run_id)}")
                yield document
        yield Footer(show_command_palette=False)


def _summary(run: Run, point: int) -> Iterator[Block]:
    state = run.state()
    glyph, role = status_mark(run.status)
    yield styled(("Status ", "muted"), (f"{glyph} {run.status}", role))
    yield styled(("Score  ", "muted"), " → ".join(str(review.score) for review in state.reviews) or "none")
    yield styled(("Time   ", "muted"), wording.duration(state.seconds(state.now)))
    yield styled(("Cost   ", "muted"), wording.spent(state.usage))
    yield from (GAP, heading("Route", f"forked at {point}"))
    for hop in state.hops:
        route = f"{hop.number} {wording.route(hop.handoff, wording.short_name)}"
        role = "muted" if hop.number < point else "active" if hop.number == point else ""
        yield styled((route, role), *((f" ⚠ {one_line(each.kind)}", "warn") for each in hop.findings))
        if hop.number == point:
            yield styled(one_line(hop.handoff.message, 300), indent=2)
    yield from (GAP, heading("Answer"))
    yield from SectionSplitter().of(as_markdown(state, run.status, with_digest=False))
