"""Edits a handoff: one that is paused, or the one that a fork starts from."""

import json
from collections.abc import Sequence

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Button, Checkbox, Label, Select

from research.engine.pausing import Edit, Gate
from research.events import Handoff
from research.text import one_line, printable
from tui.widgets.ask import SafeTextArea


class HandoffEditor(ModalScreen[Edit | None]):
    """With a gate the run is paused, and leaving with no edit stops it."""

    AUTO_FOCUS = "#message"
    BINDINGS = [
        Binding("ctrl+g,f8", "go", "Go on"),
        Binding("escape", "dismiss(None)", "Stop"),
    ]

    def __init__(self, handoff: Handoff, targets: Sequence[str], gate: Gate | None = None) -> None:
        super().__init__()
        self._handoff = handoff
        self._gate = gate
        context = printable(json.dumps(handoff.context, ensure_ascii=False, indent=2))
        options = [(Content(one_line(name)), name) for name in dict.fromkeys([*targets, handoff.target])]
        self._target = Select(options, value=handoff.target, allow_blank=False, compact=True, id="target")
        self._message = SafeTextArea(printable(handoff.message), id="message", highlight_cursor_line=False)
        self._json = SafeTextArea(context, id="context-json", highlight_cursor_line=False)
        self._unedited = self._message.text, self._json.text
        self._problem = Label(id="problem", markup=False)

    def compose(self) -> ComposeResult:
        self._message.border_title, self._json.border_title = "Message", "Context (JSON)"
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = "Paused before a handoff" if self._gate else "Fork from this handoff"
            with Horizontal(id="route"):
                yield Label(f"{one_line(self._handoff.source, 30)} → ", markup=False)
                yield self._target
            yield from (self._message, self._json, self._problem)
            with Horizontal(classes="buttons"):
                if self._gate:
                    yield Checkbox("Pause again", self._gate.mode != "never", compact=True)
                yield Button("Stop the run (esc)" if self._gate else "Cancel (esc)", id="leave", compact=True)
                yield Button(f"{'Go on' if self._gate else 'Run'} (ctrl+g)", "primary", id="go", compact=True)

    @on(Checkbox.Changed)
    def _keep_pausing(self, event: Checkbox.Changed) -> None:
        if self._gate:
            self._gate.mode = "each" if event.value else "never"

    @on(Button.Pressed)
    def _press(self, event: Button.Pressed) -> None:
        self.action_go() if event.button.id == "go" else self.dismiss(None)

    def action_go(self) -> None:
        # What was only made printable for the screen goes on as it was.
        message, context = self._handoff.message, self._handoff.context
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
