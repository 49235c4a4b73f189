"""Finds a cycle of handoffs, or a round of research, that added nothing."""

from collections.abc import Iterator

from research.analysis.findings import advice
from research.analysis.findings.base import Check
from research.analysis.findings.verbatim import strings_in
from research.run import events as ev
from research.run.records import HandoffRecord
from research.run.state import RunState
from research.text.words import terms

_LONG_TEXT = 200


class NoProgress(Check):
    kind = ev.FindingKind.NO_PROGRESS

    def __init__(self, state: RunState) -> None:
        super().__init__(state)
        self._seen: set[str | int] = set()
        """The words that have been said, and the hashes of tool results and long texts."""
        self._last_taken: dict[tuple[str, str], int] = {}
        """For each edge, the number of the last handoff along it."""
        self._numbers: set[str] = set()
        self._last_new_number = 0
        """The last handoff that held a number which none before it did."""
        self._held: dict[frozenset[str], ev.Finding] = {}
        """For a caller and its callee. Asking again may be a retry or polling, which has yet to pay off."""
        self._cycles_count_from = 1
        """The last handoff that added something or was reported. A cycle that began before it is not idle."""

    def after(self, event: ev.Event) -> Iterator[ev.Finding]:
        if isinstance(event, ev.Handoff):
            handoff = self.state.handoffs[-1]
            yield from self._fruitless_round(handoff) if self.state.reviews else self._idle_cycle(handoff)
        elif isinstance(event, ev.RunFinished):
            yield from self._held.values()

    def _fruitless_round(self, handoff: HandoffRecord) -> Iterator[ev.Finding]:
        state = self.state
        review = handoff.sender.review if handoff.sender else None
        if review and not review.passed and state.sources and state.found_nothing_new(state.reviews):
            detail = f"Round {len(state.reviews)} found no new source text."
            yield self.finding_at(handoff, detail, review.gaps, advice.for_no_progress(state, handoff))

    def _idle_cycle(self, handoff: HandoffRecord) -> Iterator[ev.Finding]:
        state = self.state
        edge = handoff.event.source, handoff.event.target
        if self._adds_something(handoff):
            self._cycles_count_from = handoff.number
            if handoff.event.kind == "return":
                self._held.pop(frozenset(edge), None)
        before = self._last_taken.get(edge, 0)
        self._last_taken[edge] = handoff.number
        if before >= self._cycles_count_from and _follows(handoff, state.handoffs[before - 1]):
            self._cycles_count_from = handoff.number
            cycle = [each.event for each in state.handoffs[before:]]
            route = " → ".join([handoff.event.target, *(each.target for each in cycle)])
            detail = f"The cycle {route} added no new words, tool results or sources."
            messages = (each.message for each in cycle)
            # A number that changes may only count the rounds, or be an offer that is getting closer.
            level: ev.Level = "hint" if self._last_new_number > before else "fault"
            found = self.finding_at(handoff, detail, messages, advice.for_no_progress(state, handoff), level)
            if handoff.event.kind in ("call", "return"):
                self._held.setdefault(frozenset(edge), found)
            else:
                yield found

    def _adds_something(self, handoff: HandoffRecord) -> bool:
        sender = handoff.sender
        said = [handoff.event.message, *strings_in(handoff.event.context), sender.prose if sender else ""]
        calls = sender.tools if sender else []
        results = [call.finished.result for call in calls if call.finished and not call.is_handoff]
        words = {term for text in said for term in terms(text)}
        numbers = set(filter(str.isdigit, words))
        if not numbers <= self._numbers:
            self._numbers |= numbers
            self._last_new_number = handoff.number
        # A counter that goes up is not progress. A long text that was only cut or reordered is.
        content: set[str | int] = {*(words - numbers)}
        content |= {hash(text) for text in (*results, *(text for text in said if len(text) > _LONG_TEXT))}
        is_new = not content <= self._seen
        self._seen |= content
        return is_new


def _follows(handoff: HandoffRecord, earlier: HandoffRecord) -> bool:
    """Calls that were made side by side are no cycle, and neither are their returns."""
    return bool(handoff.sender and earlier.receiver and handoff.sender.id >= earlier.receiver.id)
