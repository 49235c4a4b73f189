"""Rules for dialogs and toasts that hold however fast the keys come, as they do over a slow link."""

from functools import partial
from typing import Any, TypeVar

from textual.await_complete import AwaitComplete
from textual.screen import Screen
from textual.selection import Selection
from textual.widget import Widget

from research.text.display import printable
from tui.screens.input_order import OrderedInputApp

T = TypeVar("T")


class DialogApp(OrderedInputApp):
    @property
    def in_dialog(self) -> bool:
        return len(self.screen_stack) > 1

    async def dialog(self, screen: Screen[T]) -> T | None:
        """Waits for its result. A doubled key opens no second dialog, and gets None."""
        return None if self.in_dialog else await self.push_screen_wait(screen)

    def push_screen(self, screen: Any, *args: Any, **kwargs: Any) -> Any:
        """Textual's `dismiss` pops whichever screen is on top, and its palette calls it for each Enter."""
        dismiss = screen.dismiss

        def dismiss_if_on_top(result: Any = None) -> Any:
            return dismiss(result) if self.screen is screen else AwaitComplete()

        screen.dismiss = dismiss_if_on_top
        return super().push_screen(screen, *args, **kwargs)

    def notify(self, message: str, **options: Any) -> None:
        """A toast is always plain text."""
        options["markup"] = False
        super().notify(printable(message[:1000]), **options)

    def _register_child(self, parent: Any, child: Widget, *args: Any, **kwargs: Any) -> None:
        if type(child).get_selection is Widget.get_selection:
            vars(child)["get_selection"] = partial(_selected_in, child)
        super()._register_child(parent, child, *args, **kwargs)


def _selected_in(widget: Widget, selection: Selection) -> tuple[str, str] | None:
    """In the margin of a toast or a label Textual counts wrapped rows, and may then look past the text."""
    try:
        return Widget.get_selection(widget, selection)
    except IndexError:
        return None
