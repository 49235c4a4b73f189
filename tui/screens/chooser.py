"""Textual's palette as a list to choose from. Its own lists read names as markup, and take nothing new."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from textual import events, on
from textual.command import CommandList, CommandPalette, Hit, Hits, SimpleProvider
from textual.content import Content
from textual.errors import NoWidget
from textual.screen import Screen
from textual.widgets import Input
from textual.worker import WorkerCancelled

from research.text import secrets
from research.text.display import one_line

Choices = Mapping[str, tuple[str, str]]
"""Each value that can be chosen, with its name and a line about it."""


class Palette(CommandPalette):
    @on(Input.Submitted)
    async def _let_the_list_catch_up(self) -> None:
        """An Enter close behind the last letter would choose from the list for the letters before it."""
        for worker in [each for each in self.workers if each.node is self and not each.is_cancelled]:
            with suppress(WorkerCancelled):
                await worker.wait()

    def on_click(self, event: events.Click) -> None:
        """Textual fails on a click that the terminal has since shrunk away from."""
        try:
            self.get_widget_at(*event.screen_offset)
        except NoWidget:
            event.prevent_default()

    def _action_command_list(self, action: str) -> None:
        """Textual fails to page through a list that has no room yet, or none at all."""
        if not action.startswith("page") or self.query_one(CommandList).scrollable_content_region:
            super()._action_command_list(action)


class Chooser(Palette):
    def __init__(
        self,
        screen: Screen[Any],
        prompt: str,
        choices: Choices,
        choose: Callable[[str], object],
        typed: str = "",
    ) -> None:
        """With `typed`, which describes it, whatever is typed can be chosen too."""
        provider: Any = _Matching(screen, choices, choose, typed)  # Textual takes one, but declares a class.
        super().__init__([provider], placeholder=one_line(prompt))


class _Matching(SimpleProvider):
    def __init__(
        self, screen: Screen[Any], choices: Choices, choose: Callable[[str], object], typed: str
    ) -> None:
        super().__init__(screen, [])
        self._choices, self._choose, self._typed = choices, choose, typed

    def discover(self) -> Hits:
        return self.search("")

    async def search(self, query: str) -> Hits:
        # Not fuzzy, or Enter on a new id would choose a known one that merely has its letters.
        for value, (name, about) in self._choices.items():
            if all(word in name.casefold() for word in query.casefold().split()):
                yield self._hit(3 if query.casefold() == name.casefold() else 2, value, name, about)
        if self._typed and query and query not in self._choices:
            yield self._hit(1, query, query, self._typed)

    def _hit(self, score: int, value: str, name: str, about: str) -> Hit:
        name, about = (one_line(secrets.redact(text), 300) for text in (name, about))
        line: Any = Content(about)  # Declared as a string, which would be markup.
        return Hit(score, Content(name), partial(self._choose, value), name, line)
