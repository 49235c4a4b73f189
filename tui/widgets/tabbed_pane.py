"""A bordered pane whose tabs sit in its border, where they cost no row. Its text can be searched."""

from dataclasses import dataclass

from textual import on
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.message import Message
from textual.style import Style
from textual.widget import Widget
from textual.widgets import Input

from research.text.display import printable
from tui.widgets.document import Document


class SearchBox(Input, inherit_bindings=False):
    """A one-line input that holds nothing that a terminal would act on."""

    BINDINGS = Input.BINDINGS  # Without those for scrolling, which would hide the screen's own.

    def validate_value(self, value: str) -> str:
        # Cleaning it later, on Input.Changed, would write over whatever had been typed in between.
        return printable(value)


@dataclass
class ViewChanged(Message):
    """A pane has changed what is to be shown. The screen draws again, and then moves any `focus`."""

    focus: Widget | None = None


def button(label: str, action: str, style: str = "") -> Content:
    """Clickable text. Textual underlines only actions given as markup, and these stay plain."""
    return Content.styled(label, style).stylize(Style.from_meta({"@click": action}))


def set_titles(pane: Widget, title: Content, subtitle: Content) -> None:
    """Setting a title repaints the whole pane, so it is done only for a change."""
    for name, content in (("border_title", title), ("border_subtitle", subtitle)):
        if (getattr(pane, name) or "") != content.markup:
            setattr(pane, name, content)


class TabbedPane(Vertical):
    ALLOW_MAXIMIZE = True
    BINDINGS = [
        Binding("left", "cycle_tab(-1)", "Previous tab", show=False),
        Binding("right", "cycle_tab(1)", "Next tab", show=False),
    ]
    document: Document
    """The text of the current tab."""

    def __init__(self, id: str, tabs: tuple[str, ...]) -> None:
        super().__init__(id=id)
        self.auto_links = False
        self.tabs = tabs
        self.tab = tabs[0]
        self.finder: Input | None = None

    def tab_title(self, labels: dict[str, str]) -> Content:
        return Content.styled(" ─ ", "dim").join(
            button(label, f"open_tab({tab!r})", "bold reverse" if tab == self.tab else "not bold")
            for tab, label in labels.items()
        )

    def set_titles(self, title: Content, subtitle: Content) -> None:
        set_titles(self, title, subtitle)

    def action_open_tab(self, tab: str) -> None:
        self.close_finder()
        self.tab = tab
        self.post_message(ViewChanged())

    def action_cycle_tab(self, step: int) -> None:
        self.action_open_tab(self.tabs[(self.tabs.index(self.tab) + step) % len(self.tabs)])

    async def open_finder(self) -> None:
        if self.finder is None:
            self.finder = SearchBox(
                placeholder="Find. Enter: next, f10: follow, Esc: close", classes="finder", max_length=200
            )
            await self.mount(self.finder)
            self.post_message(ViewChanged())
        self.screen.set_focus(self.finder)

    def close_finder(self) -> None:
        if self.finder:
            self.document.find("")
            if self.finder.has_focus:
                self.screen.set_focus(self.document)
            self.finder.remove()
            self.finder = None
            self.post_message(ViewChanged())

    @on(Input.Changed, ".finder")
    @on(Input.Submitted, ".finder")
    def _find(self, event: Input.Changed | Input.Submitted) -> None:
        number, total = self.document.find(event.value, again=isinstance(event, Input.Submitted))
        event.input.border_title = f"{number} of {total:,}" if total else "No match" if event.value else ""
