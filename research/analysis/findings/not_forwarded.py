"""Finds work that a sender had and that its receiver's model was not given."""

from collections.abc import Iterator

from research.analysis.findings import advice
from research.analysis.findings.base import Check
from research.run import events as ev
from research.run.records import Visit
from research.text.display import counted

_TEXTS_SHOWN = 3


class NotForwarded(Check):
    kind = ev.FindingKind.NOT_FORWARDED

    def after(self, event: ev.Event) -> Iterator[ev.Finding]:
        """What arrived is known at the receiver's first model call."""
        if not isinstance(event, ev.ModelStarted) or event.side_call:
            return
        receiver = self.state.visit_of(event)
        if receiver and receiver.arrivals and len(receiver.steps) == 1:
            yield from self._losses_on_the_way_to(receiver)

    def _losses_on_the_way_to(self, receiver: Visit) -> Iterator[ev.Finding]:
        # Its patterns are slow to compile, and no command should wait for them to start.
        from research.analysis.findings.forwarding import sender_had

        # Branches that meet here may each have dropped the same text.
        reported: set[str] = set()
        for handoff in receiver.arrivals:
            had = sender_had(self.state, handoff)
            items = [item for item in had if not reported.issuperset(item.lost_texts)]
            # A fault is quoted and counted without the hints beside it.
            items = [item for item in items if item.level == "fault"] or items
            if lost := [text for item in items for text in item.lost_texts]:
                reported.update(lost)
                largest = max(items, key=lambda item: sum(map(len, item.lost_texts)))
                level = largest.level or "hint"
                what = "Not forwarded" if level == "fault" else "Perhaps needed, but not forwarded"
                amount = counted(sum(map(len, lost)), "character")
                detail = f"{what} to {handoff.event.target}: {amount} that {handoff.event.source} had."
                longest = sorted(dict.fromkeys(lost), key=len, reverse=True)[:_TEXTS_SHOWN]
                mend = advice.for_loss(self.state, handoff, largest)
                yield self.finding_at(handoff, detail, longest, mend, level)
