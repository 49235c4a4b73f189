"""Lets the user stop a handoff on its way, change it, and send it on."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress

from research.run.controls import Edit, PauseMode
from research.run.events import Handoff, Paused, Resumed
from research.run.journal import Journal


class PauseControl:
    """`mode` and `release` are for the screen's thread."""

    def __init__(self) -> None:
        self.mode: PauseMode = "never"
        self._decision: Future[Edit | None] = Future()
        self._targets: Sequence[str] = ()

    async def pause_if_asked(self, handoff: Handoff, targets: Sequence[str], journal: Journal) -> Handoff:
        if self.mode == "never" or journal.state.paused:
            return handoff
        if self.mode == "next":
            self.mode = "never"
        self._decision, self._targets = Future(), targets
        journal.emit(Paused(handoff, tuple(targets)))
        shown = journal.state.paused
        edit = await asyncio.wrap_future(self._decision)
        journal.emit(Resumed())
        # The user saw the handoff with its secrets redacted, and leaving those alone is no edit.
        if edit is None or (shown and edit.applied_to(shown.handoff) is shown.handoff):
            return handoff
        return edit.applied_to(handoff)

    def release(self, edit: Edit | None) -> None:
        """Raises UsageError, and stays paused, if the edit names a target that was not offered."""
        if edit and not self._decision.done() and self._targets:
            edit.check_target(self._targets)
        with suppress(InvalidStateError):
            self._decision.set_result(edit)
