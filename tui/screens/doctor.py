"""The checks of `doctor`, as they arrive."""

from collections.abc import AsyncIterator

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import ModalScreen

from research.teams.status import Check
from research.text.display import counted, one_line, printable
from tui.rendering.blocks import GAP, Paragraph, labelled, styled
from tui.widgets.document import Document

_WAITING = styled(("Checking…", "muted"))


class DoctorScreen(ModalScreen[None]):
    BINDINGS = [Binding("escape,q", "dismiss", "Close"), Binding("ctrl+y", "copy", "Copy")]

    def __init__(self, checks: AsyncIterator[Check]) -> None:
        super().__init__()
        self._checks = checks
        self._document = Document("doctor", [_WAITING])
        self._document.border_title, self._document.border_subtitle = "Doctor", "ctrl+y copy · esc close"
        self._document.following = True

    def compose(self) -> ComposeResult:
        yield self._document

    @work
    async def on_mount(self) -> None:
        """Closing the screen cancels this, and with it the checks that are left."""
        lines: list[Paragraph] = []
        failed = 0
        async for check in self._checks:
            failed += not check.ok
            mark = ("✓ ", "good") if check.ok else ("✗ ", "bad")
            lines.append(labelled(mark, (f"{one_line(check.name)}: ", "strong"), check.detail))
            self._document.update([*lines, GAP, _WAITING])
        verdict = (f"{counted(failed, 'check')} failed.", "bad") if failed else ("All checks passed.", "good")
        self._document.update([*lines, GAP, styled(verdict)])

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(printable(self._document.plain))
        self.notify("Copied the checks.")
