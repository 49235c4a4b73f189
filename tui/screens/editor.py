"""Edits a handoff: the one that a fork starts from, or one that is paused."""

import json
from collections.abc import Sequence

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Button, Label, Select

from research.run.controls import Edit, PauseMode
from research.run.events import Handoff, Paused
from research.text.display import as_json, one_line, printable
from tui.workarounds import SafeTextArea


class HandoffEditor(ModalScreen[Edit | None]):
    AUTO_FOCUS = "#message"
    BINDINGS = [Binding("ctrl+g", "go", "Go on"), Binding("escape,ctrl+c", "decline", "Stop")]
    HEADING = "Fork from this handoff"

    def __init__(
        self,
        handoff: Handoff,
        targets: Sequence[str],
        earlier: "HandoffEditor | None" = None,
        context: bool = True,
    ) -> None:
        """It starts from the edits of an `earlier` one for the same handoff. The `context` may be hidden."""
        super().__init__()
        self.handoff = handoff
        self.declined = False
        names = dict.fromkeys([*targets, handoff.target])
        self._targets = [(Content(one_line(name)), name) for name in names]
        as_text = as_json(handoff.context, indent=2)
        self._make_fields(handoff.target, printable(handoff.message), printable(as_text))
        self._unedited = self._message.text, self._json.text
        if earlier and earlier.handoff is handoff:
            self._make_fields(str(earlier._target.value), earlier._message.text, earlier._json.text)
        self._json.display = context
        self._problem = Label(id="problem", markup=False)

    def _make_fields(self, target: str, message: str, context: str) -> None:
        self._target = Select(self._targets, value=target, allow_blank=False, compact=True, id="target")
        self._message = SafeTextArea(message, id="message", highlight_cursor_line=False)
        self._json = SafeTextArea(context, id="context-json", highlight_cursor_line=False)
        self._message.border_title, self._json.border_title = "Message", "Context (JSON)"

    def _buttons(self) -> dict[str, str]:
        """The label of each button, by its action."""
        return {"go": "^g Run", "decline": "esc Cancel"}

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = self.HEADING
            with Horizontal(id="route"):
                yield Label(f"{one_line(self.handoff.source, 30)} → ", markup=False)
                yield self._target
            yield from (self._message, self._json, self._problem)
            with Horizontal(classes="buttons"):
                for action, label in self._buttons().items():
                    yield Button(label, "primary" if action == "go" else "default", id=action, compact=True)

    async def on_button_pressed(self, event: Button.Pressed) -> None:
        await self.run_action(str(event.button.id))

    def action_decline(self) -> None:
        self.declined = True
        self.dismiss(None)

    def action_go(self) -> None:
        # A field that was not edited is sent as it was, and not as it was made printable for the screen.
        message, context = self.handoff.message, self.handoff.context
        if self._message.text != self._unedited[0]:
            message = self._message.text
        try:
            if self._json.text != self._unedited[1]:
                context = json.loads(self._json.text.rstrip() or "{}")
        except json.JSONDecodeError as error:
            self._json.move_cursor((error.lineno - 1, error.colno - 1))
            where = f"line {error.lineno}, column {error.colno}"
            self._refuse(f"The context is not valid JSON: {error.msg}, {where}.")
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


class PauseEditor(HandoffEditor):
    """It can be put aside to look at the dashboard, and the next one then starts from its edits."""

    BINDINGS = [Binding("f8", "dismiss(None)", "Look around")]
    HEADING = "Paused before a handoff"

    def __init__(self, paused: Paused, mode: PauseMode, earlier: "PauseEditor | None", stops: bool) -> None:
        super().__init__(paused.handoff, paused.targets, earlier)
        self.mode, self._stops = mode, stops

    def _buttons(self) -> dict[str, str]:
        again = f"Pause again: {'no' if self.mode == 'never' else 'yes'}"
        stop = {"decline": "esc Stop the run"} if self._stops else {}
        return {"go": "^g Go on", **stop, "dismiss": "f8 Look around", "again": again}

    def action_again(self) -> None:
        self.mode = "each" if self.mode == "never" else "never"
        self.query_one("#again", Button).label = self._buttons()["again"]
