"""An error on the screen's thread is logged and shown, and the application and its run go on.

Textual reports errors to `_handle_exception`, which would exit. By then the widget has left its message loop,
or the frame is lost for every widget. So errors are caught where a widget takes a message or is drawn, too.
"""

import asyncio
import logging
import math
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from rich.text import Text
from textual.app import App
from textual.css.query import NoMatches
from textual.geometry import Region
from textual.message import Message
from textual.message_pump import MessagePump
from textual.strip import Strip
from textual.widget import Widget
from textual.worker import WorkerFailed

from research.config import paths

_log = logging.getLogger(__name__)
_QUIET_SECONDS = 30
"""A fault in drawing comes again with every frame."""


def _blank(crop: Region) -> list[Strip]:
    return [Strip.blank(crop.width)] * crop.height


_FALLBACKS: dict[str, Callable[..., object]] = {
    "render_lines": _blank,
    "get_content_width": lambda *_: 1,
    "get_content_height": lambda *_: 1,
}


class ContainingApp(App[None]):
    def __init__(self) -> None:
        super().__init__()
        self._logged: dict[object, float] = {}
        self._shown = -math.inf
        self._contain(self)

    @contextmanager
    def contained(self) -> Iterator[None]:
        """For a step whose failure must not cost the steps after it."""
        try:
            yield
        except Exception as error:
            self._report(error)

    def on_load(self) -> None:
        asyncio.get_running_loop().set_exception_handler(self._handle_stray)

    def _handle_stray(self, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        """From a task or a callback that Textual does not know of."""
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
        if isinstance(error, NoMatches) and (self._exit or not self._running):
            return  # A widget that is mounted as the application closes is given no children.
        cause = error.error if isinstance(error, WorkerFailed) else error
        self._exception = self._exception or error  # `run_test` raises it, so a test still fails.
        now, path = time.monotonic(), traceback.walk_tb(cause.__traceback__)
        fault = type(cause), *((frame.f_code, line) for frame, line in path)
        if now > self._logged.get(fault, -math.inf) + _QUIET_SECONDS:
            self._logged[fault] = now
            _log.error("The dashboard met an error", exc_info=cause)
        if now > self._shown + _QUIET_SECONDS:
            self._shown = now
            news = f"Something went wrong ({type(cause).__name__}). The details are in {paths.log_file()}"
            self.notify(news, severity="error", timeout=15)

    def _register_child(self, parent: Any, child: Widget, *args: Any, **kwargs: Any) -> None:
        self._contain(child)
        super()._register_child(parent, child, *args, **kwargs)

    def _start_widget(self, parent: Widget, widget: Widget) -> None:
        """Scrollbars come this way."""
        self._contain(widget)
        super()._start_widget(parent, widget)

    def _contain(self, node: MessagePump) -> None:
        """On the instance, since many widgets are Textual's own, and a subclass may replace these methods."""
        vars(node)["_dispatch_message"] = partial(self._dispatch_to, node)
        if isinstance(node, Widget):
            vars(node).update({name: partial(self._draw_with, node, name) for name in _FALLBACKS})

    async def _dispatch_to(self, node: MessagePump, message: Message) -> None:
        with self.contained():
            await type(node)._dispatch_message(node, message)

    def _draw_with(self, widget: Widget, method: str, *args: Any) -> object:
        with self.contained():
            return getattr(type(widget), method)(widget, *args)
        return _FALLBACKS[method](*args)
