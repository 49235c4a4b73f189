"""Every place where we override Textual's behaviour or use something private to it.

Each workaround names the behaviour of Textual that it answers. tests/tui/test_workarounds.py shows that
behaviour on Textual's own classes, so when a test there fails after an upgrade, delete its workaround.
"""

import asyncio
import logging
import math
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

from rich.text import Text
from textual import events, on
from textual.app import App
from textual.await_complete import AwaitComplete
from textual.command import CommandList, CommandPalette
from textual.css.query import NoMatches
from textual.dom import NoScreen
from textual.errors import NoWidget
from textual.geometry import Offset, Region, Size
from textual.message import Message
from textual.message_pump import MessagePump
from textual.notifications import Notify
from textual.screen import Screen
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Footer, Input, TextArea
from textual.worker import WorkerCancelled, WorkerFailed

from research.config import limits, paths
from research.text.display import printable

T = TypeVar("T")

_log = logging.getLogger(__name__)
_REPORT_AGAIN_SECONDS = 30
"""An error in drawing comes again with every frame, so one error is reported no more often than this."""
_LONGEST_HOLD_SECONDS = 1.0
"""How long input waits for a stuck widget. It is CPU time, so that a busy machine does not use it up."""
_QUIET_PASSES = 3
"""Input has had its effect after so many idle passes of the event loop. A worker takes two to begin."""


def _blank_lines(crop: Region) -> list[Strip]:
    return [Strip.blank(crop.width)] * crop.height


_DRAWING_FALLBACKS: dict[str, Callable[..., object]] = {
    "render_lines": _blank_lines,
    "get_content_width": lambda *_: 1,
    "get_content_height": lambda *_: 1,
}


class PatchedApp(App[None]):
    """Textual's App with the workarounds that need an override. It knows nothing of the dashboard."""

    def __init__(self) -> None:
        super().__init__()
        self._last_logged: dict[object, float] = {}
        self._last_shown = -math.inf
        self._held_input: deque[events.Event] = deque()
        self._holding: asyncio.Task[None] | None = None
        self._parsed_variables: dict[str, str] = {}
        self._contain(self)

    # Containing errors.
    #
    # Textual exits at any error, which would end the run too. Overriding `_handle_exception` is not enough,
    # because by then the widget has left its message loop, or the frame is lost for every widget. So errors
    # are also caught where a widget takes a message and where it is drawn.

    @contextmanager
    def contained(self) -> Iterator[None]:
        """Logs and shows an error in the block, so that the steps after the block still run."""
        try:
            yield
        except Exception as error:
            self._report(error)

    def on_load(self) -> None:
        asyncio.get_running_loop().set_exception_handler(self._handle_loop_error)

    def _handle_loop_error(self, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        """Takes the errors of tasks and callbacks that Textual does not know of."""
        if isinstance(error := context.get("exception"), Exception):
            self._report(error)
        else:
            loop.default_exception_handler(context)

    def _handle_exception(self, error: Exception) -> None:
        self._report(error)
        if not self._dom_ready:
            # There is no screen to go on with. Textual's own report would print variables, secrets and all.
            self._return_code = 1
            self.panic(Text(f"The dashboard could not start. The details are in {paths.log_file()}"))

    def _report(self, error: Exception) -> None:
        if isinstance(error, NoMatches | NoScreen) and (self._exit or not self._running):
            # While the application closes, Textual gives no children to a widget that is mounted, and a
            # frame that was due may be drawn after the panes have been taken off their screen.
            return
        cause = error.error if isinstance(error, WorkerFailed) else error
        self._exception = self._exception or error  # `run_test` raises it, so a test still fails.
        now = time.monotonic()
        fault = type(cause), *((frame.f_code, line) for frame, line in traceback.walk_tb(cause.__traceback__))
        if now > self._last_logged.get(fault, -math.inf) + _REPORT_AGAIN_SECONDS:
            self._last_logged[fault] = now
            _log.error("The dashboard met an error", exc_info=cause)
        if now > self._last_shown + _REPORT_AGAIN_SECONDS:
            self._last_shown = now
            news = f"Something went wrong ({type(cause).__name__}). The details are in {paths.log_file()}"
            self.notify(news, severity="error", timeout=15, markup=False)

    def _register_child(self, parent: Any, child: Widget, *args: Any, **kwargs: Any) -> None:
        self._contain(child)
        if type(child).get_selection is Widget.get_selection:
            vars(child)["get_selection"] = partial(_selected_text, child)
        super()._register_child(parent, child, *args, **kwargs)

    def _start_widget(self, parent: Widget, widget: Widget) -> None:
        """Scrollbars are started here, and never pass through `_register_child`."""
        self._contain(widget)
        super()._start_widget(parent, widget)

    def _contain(self, node: MessagePump) -> None:
        """The methods are replaced on the instance, because many of the widgets are Textual's own."""
        vars(node)["_dispatch_message"] = partial(self._dispatch_contained, node)
        if isinstance(node, Widget):
            for method in _DRAWING_FALLBACKS:
                vars(node)[method] = partial(self._draw_contained, node, method)

    async def _dispatch_contained(self, node: MessagePump, message: Message) -> None:
        with self.contained():
            await type(node)._dispatch_message(node, message)

    def _draw_contained(self, widget: Widget, method: str, *args: Any) -> object:
        with self.contained():
            return getattr(type(widget), method)(widget, *args)
        return _DRAWING_FALLBACKS[method](*args)

    # Keeping input in order.
    #
    # Textual types a character at once, but runs a binding only when its key has bubbled back up to the
    # application. It also routes a key without waiting for the dialog that the key before it opens. Keys that
    # come in a burst, as from an IME or over a slow link, would be reordered. So each input is held until the
    # one before it has had its effect.

    async def on_event(self, event: events.Event) -> None:
        if event.is_forwarded or not isinstance(event, events.InputEvent | events.Paste):
            await super().on_event(event)
        else:
            self._held_input.append(event)
            if not self._holding:
                await self._release_input()

    def before_input(self, event: events.Event) -> None:
        """Called for each input once those before it have had their effect."""

    @property
    def is_holding_input(self) -> bool:
        return bool(self._held_input or self._holding)

    @property
    def _has_messages_waiting(self) -> bool:
        return any(node.message_queue_size for node in (self, *self._registry))

    async def _release_input(self) -> None:
        screens = self.screen_stack
        event = None
        may_go_on = self.screen.is_mounted  # Closing a dialog before it is mounted breaks its widgets.
        while may_go_on and self._held_input:
            event = self._held_input.popleft()
            with self.contained():
                self.before_input(event)
                if not self._is_on_removed_widget(event):
                    await super().on_event(event)
            # Characters for one box keep their order in its queue, as do a drag's moves, so neither waits.
            typing = (
                bool(self._held_input) and self._is_typing(event) and self._is_typing(self._held_input[0])
            )
            may_go_on = typing or isinstance(event, events.MouseMove)
        self._holding = None if may_go_on else asyncio.create_task(self._hold_input(event, screens))

    async def _hold_input(self, last: events.Event | None, screens_before: list[Screen[Any]]) -> None:
        deadline = time.thread_time() + _LONGEST_HOLD_SECONDS
        quiet_passes = 0
        while quiet_passes < _QUIET_PASSES and time.thread_time() < deadline:
            await asyncio.sleep(0)
            quiet_passes = 0 if self._has_messages_waiting else quiet_passes + 1
        # A key that was pressed twice must not answer the dialog that it opened before the user has seen it.
        opened_a_dialog = any(screen not in screens_before for screen in self.screen_stack)
        if isinstance(last, events.Key) and opened_a_dialog:
            while self._held_input and getattr(self._held_input[0], "key", None) == last.key:
                self._held_input.popleft()
        self.call_later(self._release_input)

    def _is_typing(self, event: events.Event) -> bool:
        is_character = isinstance(event, events.Key) and event.is_printable
        return is_character and isinstance(self.focused, Input | TextArea)

    def _is_on_removed_widget(self, event: events.Event) -> bool:
        """Until the next frame Textual finds a removed widget under the mouse, and fails on it."""
        if not isinstance(event, events.MouseEvent):
            return False
        try:
            return not self.get_widget_at(event.x, event.y)[0].is_attached
        except NoWidget:
            return False

    # Toasts and dialogs.

    def _on_notify(self, event: Notify) -> None:
        """Textual stacks toasts that say the same. Here the new one takes the place of the old."""
        for shown in list(self._notifications):
            if shown.message == event.notification.message:
                self._unnotify(shown, refresh=False)

    @property
    def in_dialog(self) -> bool:
        return len(self.screen_stack) > 1

    async def dialog(self, screen: Screen[T]) -> T | None:
        """Waits for the result. If a dialog is open this gives None, where Textual would stack another."""
        return None if self.in_dialog else await self.push_screen_wait(screen)

    def push_screen(self, screen: Any, *args: Any, **kwargs: Any) -> Any:
        """Textual's `dismiss` pops whichever screen is on top, so calling it twice closes the one beneath."""
        dismiss = screen.dismiss

        def dismiss_if_on_top(result: Any = None) -> Any:
            return dismiss(result) if self.screen is screen else AwaitComplete()

        screen.dismiss = dismiss_if_on_top
        return super().push_screen(screen, *args, **kwargs)

    # The first frame. Its target in benchmarks/dashboard is met with little to spare. Without this and
    # `skip_first_restyling`, getting there takes about 5% more instructions.

    def start_with_theme(self, name: str) -> None:
        """Textual parses every stylesheet again for a theme that is set before the application starts."""
        self.theme = name
        self._parsed_variables = self.get_css_variables()
        self.stylesheet.set_variables(self._parsed_variables)

    def refresh_css(self, animate: bool = True) -> None:
        variables = self.get_css_variables()
        if variables != self._parsed_variables:
            self._parsed_variables = variables
            super().refresh_css(animate)


def skip_first_restyling(screen: Screen[Any], event: events.ScreenResume) -> None:
    """Textual styles every widget again when a screen is first shown, which delays the first frame."""
    if screen.stack_updates == 0:
        event.refresh_styles = False


def _selected_text(widget: Widget, selection: Selection) -> tuple[str, str] | None:
    """In the margin of a toast or a label Textual counts wrapped rows, and may then look past the text."""
    try:
        return Widget.get_selection(widget, selection)
    except IndexError:
        return None


def set_virtual_size(view: ScrollView, width: int, lines: int) -> None:
    """Setting `virtual_size` lays out the whole screen, which would delay key echo while a text streams.

    That makes each frame cost a quarter more. A layout is needed only if the view's own size or its scrollbar
    is to change.
    """
    if view.styles.auto_dimensions or (lines > view.size.height) != view.show_vertical_scrollbar:
        view.virtual_size = Size(width, lines)
    else:
        view.set_reactive(ScrollView.virtual_size, Size(width, lines))
        if view.show_vertical_scrollbar:
            view.vertical_scrollbar.window_virtual_size = lines
        view.scroll_y = min(view.scroll_y, view.max_scroll_y)


def release_removed_keys(footer: Footer) -> None:
    """A footer's removed keys go on watching its `compact`, and stay in memory until that changes."""
    footer.mutate_reactive(Footer.compact)


def keep_toasts_above(screen: Screen[Any], rows: int) -> None:
    """Textual has no setting for where toasts go, and puts them over whatever is at the bottom."""
    for rack in screen.query_children("ToastRack"):
        rack.styles.margin = (0, 0, rows, 0)


class Palette(CommandPalette):
    @on(Input.Submitted)
    async def _wait_for_the_search(self) -> None:
        """At an Enter close behind the last letter, Textual chooses from an outdated list."""
        for worker in [each for each in self.workers if each.node is self and not each.is_cancelled]:
            with suppress(WorkerCancelled):
                await worker.wait()

    def on_click(self, event: events.Click) -> None:
        """Textual fails on a click that is off the screen, as it may be if the terminal has since shrunk."""
        try:
            self.get_widget_at(*event.screen_offset)
        except NoWidget:
            event.prevent_default()

    def _action_command_list(self, action: str) -> None:
        """Textual fails to page through a list that has no room on the screen."""
        if not action.startswith("page") or self.query_one(CommandList).scrollable_content_region:
            super()._action_command_list(action)


class SafeTextArea(TextArea):
    MAX_CHARACTERS = limits.TOOL_RESULT_CHARACTERS

    def scroll_cursor_visible(self, center: bool = False, animate: bool = False) -> Offset:
        """Textual fails at an undo that takes away the scrollbar, as the cursor is on a removed line."""
        if self.cursor_location[0] >= self.document.line_count:
            return Offset(0, 0)
        return super().scroll_cursor_visible(center, animate)

    def on_paste(self, event: events.Paste) -> None:
        """Textual keeps an escape code that is pasted, and passes it on to the terminal."""
        event.stop()
        event.prevent_default()
        self.paste(event.text)

    def paste(self, text: str) -> None:
        if len(self.text) + len(text) > self.MAX_CHARACTERS:
            problem = f"That paste is over the limit of {self.MAX_CHARACTERS:,} characters. Shorten it."
            self.notify(problem, severity="error")
        else:
            # Terminals send a pasted newline as a carriage return.
            lines = text.replace("\r\n", "\n").replace("\r", "\n")
            self.move_cursor(self.replace(printable(lines), *self.selection).end_location)
