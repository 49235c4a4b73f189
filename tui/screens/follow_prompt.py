"""Asks which text to follow."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input

from research.analysis.text_search import LONGEST
from tui.widgets.search_box import SearchBox


class FollowPrompt(ModalScreen[str]):
    BINDINGS = [Binding("escape", "dismiss('')", "Cancel")]

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = "Follow a fact", "enter follow · esc cancel"
            yield SearchBox(
                placeholder="A word, a number or a phrase from this run", max_length=LONGEST, compact=True
            )

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value)
