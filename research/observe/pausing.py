"""Lets the user stop a handoff on its way, change it, and send it on."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress

from research.observe.invocations import InvocationRecord
from research.observe.translator import Translator
from research.probe import facts
from research.run.controls import Edit, PauseMode
from research.run.events import Handoff, Paused, Resumed
from research.run.journal import Journal


class PauseControl:
    """The screen's thread sets `mode` and calls `release`. The rest runs on the thread of the run."""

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
        edit = await asyncio.wrap_future(self._decision)
        journal.emit(Resumed())
        return edit.applied_to(handoff) if edit else handoff

    async def edit_of(
        self, fact: facts.Handoff, translator: Translator, journal: Journal
    ) -> facts.HandoffEdit | None:
        """Pauses at a handoff that the probe is holding. What it returns is for the probe."""
        swarm, asked = translator.invocations[fact["id"]], translator.asked_handoff(fact)
        targets = [*map(swarm.name_of, swarm.members)]
        return edit_for_probe(swarm, asked, await self.pause_if_asked(asked, targets, journal))

    def release(self, edit: Edit | None) -> None:
        """Raises UsageError, and stays paused, if the edit names a target that was not offered."""
        if edit and not self._decision.done() and self._targets:
            edit.check_target(self._targets)
        with suppress(InvalidStateError):
            self._decision.set_result(edit)


def edit_for_probe(swarm: InvocationRecord, asked: Handoff, sent: Handoff) -> facts.HandoffEdit | None:
    if sent is asked:
        return None
    node = next(node for node in swarm.members if swarm.name_of(node) == sent.target)
    return {
        "kind": "handoff_edit",
        "receiver": node,
        "message": sent.message,
        "context": sent.context,
        "replaces": list(asked.context),
    }
