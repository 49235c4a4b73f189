"""The dialogs that ask for one thing: a yes or a no, a text to follow, or a choice from a list."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from textual.app import ComposeResult
from textual.binding import Binding
from textual.command import Hit, Hits, SimpleProvider
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.screen import ModalScreen, Screen
from textual.widgets import Button, Input, Label

from research.analysis.text_search import LONGEST
from research.text import secrets
from research.text.display import one_line
from tui.widgets.tabbed_pane import SearchBox
from tui.workarounds import Palette


class ConfirmScreen(ModalScreen[bool]):
    """No is the default."""

    AUTO_FOCUS = "#no"
    BINDINGS = [
        Binding("escape,n", "dismiss(False)", "Cancel"),
        Binding("y", "dismiss(True)", "Yes"),
        Binding("left,right", "app.focus_next", "Other button", show=False),
    ]

    def __init__(self, question: str, verb: str) -> None:
        super().__init__()
        self._question = question
        self._verb = verb

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            yield Label(self._question, markup=False)
            with Horizontal(classes="buttons"):
                yield Button("Cancel (n)", id="no", compact=True)
                yield Button(f"{self._verb} (y)", "error", id="yes", compact=True)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.dismiss(event.button.id == "yes")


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


Choices = Mapping[str, tuple[str, str]]
"""Each value that can be chosen, with its name and a line about it."""


class Chooser(Palette):
    """Textual's own lists of choices read names as markup, and take nothing that is not in the list."""

    def __init__(
        self,
        screen: Screen[Any],
        prompt: str,
        choices: Choices,
        choose: Callable[[str], object],
        about_typed: str = "",
    ) -> None:
        """With `about_typed`, whatever is typed can be chosen too, and that text describes it."""
        # Textual accepts an instance of a provider, although it declares a class.
        provider: Any = _Matching(screen, choices, choose, about_typed)
        super().__init__([provider], placeholder=one_line(prompt))


class _Matching(SimpleProvider):
    def __init__(
        self, screen: Screen[Any], choices: Choices, choose: Callable[[str], object], about_typed: str
    ) -> None:
        super().__init__(screen, [])
        self._choices, self._choose, self._about_typed = choices, choose, about_typed

    def discover(self) -> Hits:
        return self.search("")

    async def search(self, query: str) -> Hits:
        # Not fuzzy, or Enter on a new id would choose a known one that merely has its letters.
        for value, (name, about) in self._choices.items():
            if all(word in name.casefold() for word in query.casefold().split()):
                yield self._hit(3 if query.casefold() == name.casefold() else 2, value, name, about)
        if self._about_typed and query and query not in self._choices:
            yield self._hit(1, query, query, self._about_typed)

    def _hit(self, score: int, value: str, name: str, about: str) -> Hit:
        name, about = (one_line(secrets.redact(text), 300) for text in (name, about))
        line: Any = Content(about)  # Textual declares a string here, but would read one as markup.
        return Hit(score, Content(name), partial(self._choose, value), name, line)
