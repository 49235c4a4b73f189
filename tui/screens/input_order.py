"""Keys, pastes and clicks take effect in the order given, however fast they come.

Textual types a character at once, but runs a binding only when its key has bubbled back to the application,
and routes a key without waiting for the dialog that the one before it opens. So the next input is held here.
"""

import asyncio
import time
from collections import deque
from typing import Any

from textual import events
from textual.errors import NoWidget
from textual.screen import Screen
from textual.widgets import Input, TextArea

from tui.screens.containment import ContainingApp

_LONGEST_HOLD_SECONDS = 1.0
"""A widget that is stuck must not take the keyboard with it. A busy machine does not use this time up."""
_QUIET_TURNS = 3
"""Of the event loop. A worker that a key starts takes two to begin."""


class OrderedInputApp(ContainingApp):
    def __init__(self) -> None:
        super().__init__()
        self._held: deque[events.Event] = deque()
        self._holding: asyncio.Task[None] | None = None

    async def on_event(self, event: events.Event) -> None:
        if event.is_forwarded or not isinstance(event, events.InputEvent | events.Paste):
            await super().on_event(event)
        else:
            self._held.append(event)
            if not self._holding:
                await self._release()

    async def route(self, event: events.Event) -> None:
        """Called for each input when its turn has come."""
        if not (isinstance(event, events.MouseEvent) and self._is_on_removed_widget(event)):
            await super().on_event(event)

    async def _release(self) -> None:
        # A dialog that is closed before it is mounted breaks its widgets.
        settled, screens, event = self.screen.is_mounted, self.screen_stack, None
        while settled and self._held:
            event = self._held.popleft()
            with self.contained():
                await self.route(event)
            # Characters for one box keep their order in its queue, and a drag is a flood of moves.
            typing = self._held and self._types(event) and self._types(self._held[0])
            settled = bool(typing) or isinstance(event, events.MouseMove)
        self._holding = None if settled else asyncio.create_task(self._hold(event, screens))

    async def _hold(self, last: events.Event | None, screens: list[Screen[Any]]) -> None:
        quiet, deadline = 0, time.thread_time() + _LONGEST_HOLD_SECONDS
        while quiet < _QUIET_TURNS and time.thread_time() < deadline:
            await asyncio.sleep(0)
            quiet = 0 if any(node.message_queue_size for node in (self, *self._registry)) else quiet + 1
        # A doubled key must not answer, unseen, the dialog that it opens.
        if isinstance(last, events.Key) and not {*self.screen_stack} <= {*screens}:
            while self._held and getattr(self._held[0], "key", None) == last.key:
                self._held.popleft()
        self.call_later(self._release)

    def _types(self, event: events.Event) -> bool:
        is_character = isinstance(event, events.Key) and event.is_printable
        return is_character and isinstance(self.focused, Input | TextArea)

    def _is_on_removed_widget(self, event: events.MouseEvent) -> bool:
        """Until the next frame Textual still finds it there, and fails on its missing parent."""
        try:
            return not self.get_widget_at(event.x, event.y)[0].is_attached
        except NoWidget:
            return False
