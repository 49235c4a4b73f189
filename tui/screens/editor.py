"""Edits a handoff: one that is paused, or the one that a fork starts from."""

import json
from collections.abc import Sequence
from typing import Literal

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Button, Label, Select

from research.engine.pausing import Edit, PauseControl
from research.run.events import Handoff
from research.run.text import one_line, printable
from tui.widgets.ask import SafeTextArea


class HandoffEditor(ModalScreen[Edit | None]):
    """With a pauses the run is paused, and the editor can be put aside to look at the dashboard."""

    AUTO_FOCUS = "#message"
    BINDINGS = [
        Binding("ctrl+g", "go", "Go on"),
        Binding("f8", "put_aside", "Look around"),
        Binding("escape,ctrl+c", "decline", "Stop"),
    ]

    def __init__(self, handoff: Handoff, targets: Sequence[str], pauses: PauseControl | None = None) -> None:
        super().__init__()
        self.handoff = handoff
        self.put_aside = self.declined = False
        self._pauses = pauses
        context = printable(json.dumps(handoff.context, ensure_ascii=False, indent=2))
        self._targets = dict.fromkeys([*targets, handoff.target])
        self._target = self._targets_with(handoff.target)
        self._message = _text_area(printable(handoff.message), "message")
        self._json = _text_area(context, "context-json")
        self._unedited = self._message.text, self._json.text
        self._problem = Label(id="problem", markup=False)

    def take_over(self, earlier: "HandoffEditor") -> None:
        """Starts from the edits of one that was put aside."""
        self._message = _text_area(earlier._message.text, "message")
        self._json = _text_area(earlier._json.text, "context-json")
        self._target = self._targets_with(str(earlier._target.value))

    def _targets_with(self, chosen: str) -> Select[str]:
        options = [(Content(one_line(name)), name) for name in self._targets]
        return Select(options, value=chosen, allow_blank=False, compact=True, id="target")

    def compose(self) -> ComposeResult:
        self._message.border_title, self._json.border_title = "Message", "Context (JSON)"
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = "Paused before a handoff" if self._pauses else "Fork from this handoff"
            with Horizontal(id="route"):
                yield Label(f"{one_line(self.handoff.source, 30)} → ", markup=False)
                yield self._target
            yield from (self._message, self._json, self._problem)
            with Horizontal(classes="buttons"):
                yield _button(f"^g {'Go on' if self._pauses else 'Run'}", "go", "primary")
                yield _button("esc Stop the run" if self._pauses else "esc Cancel", "decline")
                if self._pauses:
                    yield _button("f8 Look around", "put_aside")
                    yield _button(_again(self._pauses), "again")

    async def on_button_pressed(self, event: Button.Pressed) -> None:
        await self.run_action(str(event.button.id))

    def action_again(self) -> None:
        if self._pauses:
            self._pauses.mode = "each" if self._pauses.mode == "never" else "never"
            self.query_one("#again", Button).label = _again(self._pauses)

    def action_put_aside(self) -> None:
        if self._pauses:
            self.put_aside = True
            self.dismiss(None)

    def action_decline(self) -> None:
        self.declined = True
        self.dismiss(None)

    def action_go(self) -> None:
        # What was only made printable for the screen goes on as it was.
        message, context = self.handoff.message, self.handoff.context
        if self._message.text != self._unedited[0]:
            message = self._message.text
        try:
            if self._json.text != self._unedited[1]:
                context = json.loads(self._json.text.rstrip() or "{}")
        except json.JSONDecodeError as error:
            self._json.move_cursor((error.lineno - 1, error.colno - 1))
            self._refuse(
                f"The context is not valid JSON: {error.msg}, line {error.lineno}, column {error.colno}."
            )
        except (ValueError, RecursionError):
            self._refuse("The context is nested too deeply, or holds a number that is too long.")
        else:
            if isinstance(context, dict) and all(key.strip() for key in context):
                self.dismiss(Edit(str(self._target.value), message, context))
            else:
                self._refuse('The context must be a JSON object with named keys, like {"key": "value"}.')

    def _refuse(self, problem: str) -> None:
        self._problem.update(problem)
        self._problem.display = True
        self._json.focus()


def _text_area(text: str, id: str) -> SafeTextArea:
    return SafeTextArea(text, id=id, highlight_cursor_line=False)


def _button(label: str, action: str, variant: Literal["default", "primary"] = "default") -> Button:
    return Button(label, variant, id=action, compact=True)


def _again(pauses: PauseControl) -> str:
    return f"Pause again: {'no' if pauses.mode == 'never' else 'yes'}"
