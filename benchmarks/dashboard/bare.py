"""The yardstick: a Textual app of stock widgets and nothing else. ctrl+g streams a file into its Markdown."""

import asyncio
import sys
import time
from pathlib import Path

from textual.app import App
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.widgets import Footer, Markdown, OptionList, Static, TextArea, Tree

CHARACTERS_A_SECOND = 2000
# Writing every chunk as it comes is much slower, so this is the stock widget at its best.
SECONDS_A_WRITE = 0.25


class Bare(App):
    AUTO_FOCUS = "TextArea"
    BINDINGS = [("ctrl+g", "stream", "Stream")]
    CSS = "TextArea { height: 3; }"

    def compose(self):
        yield Static("Agents")
        with Horizontal():
            yield Vertical(OptionList(), Tree("context"))
            yield VerticalScroll(Markdown())
        yield from (TextArea(placeholder="Type a question"), Footer())

    def action_stream(self):
        self.run_worker(self.stream(Path(sys.argv[1]).read_text()))

    async def stream(self, text):
        self.query_one(VerticalScroll).anchor()
        stream, began, at = Markdown.get_stream(self.query_one(Markdown)), time.monotonic(), 0
        while at < len(text):
            await asyncio.sleep(SECONDS_A_WRITE)
            due = int((time.monotonic() - began) * CHARACTERS_A_SECOND)
            await stream.write(text[at:due])
            at = due


Bare().run()
