"""Compares what a sender had with what the receiver's model got."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from research.analysis.findings import losses
from research.analysis.findings.terms import Term, terms_of
from research.analysis.findings.verbatim import Copies, joined, strings_in
from research.run.events import MATCH_TOOL, REVIEW_TOOL
from research.run.records import HandoffRecord, ModelCall, ToolCall, Visit
from research.run.state import RunState
from research.text.sentences import Span


@dataclass
class SenderText:
    """A piece of the sender's prose, one of its tool results, or a text that it was handed."""

    label: str
    text: str
    lost: tuple[Span, ...] = ()
    """The spans of the text that the receiver did not get, and that count as a loss."""
    passed_over: tuple[Span, ...] = ()
    """The spans that it did not get and that are no loss, such as a remark or an unused search hit."""
    sources: tuple[int, ...] = ()
    """Held as these numbered sources, which the reviewer and the writer get whoever comes next."""
    origin: ToolCall | HandoffRecord | None = None
    """The call that returned it, or the handoff that brought it. None for prose."""

    @property
    def lost_texts(self) -> list[str]:
        return [self.text[start:end].strip() for start, end in self.lost]


def sender_had(state: RunState, handoff: HandoffRecord) -> list[SenderText]:
    """The sender's texts, each with the parts of it that did not reach the receiver.

    Nothing counts as lost until the receiver's model has been called. What the sender was handed is listed
    only if it was lost here.
    """
    visits = _visits_answered_for(state, handoff)
    # A call's input was written before any result that came after the model was last asked.
    call = handoff.sender.last_call if handoff.sender and handoff.event.kind == "call" else None
    until = (call.started if call and call.started else handoff.event).seq
    had = [item for visit in visits for item in _contents(visit, until)]
    # The rules of a team file pass on whatever was said earlier.
    handed = _handed(visits[0], handoff) if visits and state.origin != "team_file" else []
    items = [item for item in (*handed, *had) if not item.sources]
    if (
        items
        and handoff.first_call
        and handoff.first_call.started
        and (received := _input(state, handoff.first_call))
    ):
        _Comparison(state, handoff, visits, items, received).find_losses()
    return [*(item for item in handed if item.lost), *had]


class _Comparison:
    """Sets `lost` and `passed_over` on a sender's texts.

    Terms are slow to work out, so they are left until some text has not arrived word for word.
    """

    def __init__(
        self,
        state: RunState,
        handoff: HandoffRecord,
        visits: list[Visit],
        items: list[SenderText],
        received: str,
    ) -> None:
        self._state = state
        self._handoff = handoff.event
        self._visits = visits
        self._items = items
        self._received = received
        self._copies = Copies(received, (item.text for item in items))
        self._passed = "\n".join([handoff.event.message, *strings_in(list(handoff.event.context.values()))])

    def find_losses(self) -> None:
        for item in self._items:
            item.passed_over = joined(self._absent(item))
            if item.passed_over and item.origin is None:
                self._lose(item, self._lost_prose(item))
            elif item.passed_over and isinstance(item.origin, HandoffRecord):
                self._lose(item, self._lost_handed(item))
        results = [(item, item.origin) for item in self._items if isinstance(item.origin, ToolCall)]
        if any(item.passed_over for item, _ in results):
            self._find_lost_results(results)

    def _lost_prose(self, item: SenderText) -> list[losses.Sentence]:
        handoff = self._handoff
        lost = losses.lost_prose(self._sentences(item, self._given), handoff.message, handoff.target)
        if not lost or losses.is_sign_off(item.text, lost, handoff.target, self._got - self._given):
            return []
        return lost if self._is_wanted(item.text) else []

    def _lost_handed(self, item: SenderText) -> list[losses.Sentence]:
        handoff, started = self._handoff, self._state.started
        sentences = self._sentences(item, terms_of(started.question if started else ""))
        if not (lost := losses.lost_of_handed_text(sentences)):
            return []
        if handoff.kind == "call":
            return lost if self._is_wanted("") and not losses.has_arrived(sentences) else []
        # The message of an edge is the sender's reply, or a script's own wording.
        message = self._passed if handoff.kind == "swarm" else ""
        output = "\n".join([*(visit.prose for visit in self._visits), message])
        calls = [(each.origin, each.text) for each in self._items if isinstance(each.origin, ToolCall)]
        acted = any(losses.is_more_than_a_check(call.started.tool, text) for call, text in calls)
        return [] if losses.replaces(output, sentences, self._given, handoff.source, acted) else lost

    def _find_lost_results(self, items: list[tuple[SenderText, ToolCall]]) -> None:
        results = []
        for item, call in items:
            asked = terms_of(" ".join(strings_in(list(call.arguments.values()))))
            sentences = self._sentences(item, self._given, asked)
            results.append(losses.Result(call.started.tool, asked, item.text, sentences))
        for at in losses.lost_results(results, self._passed, self._given):
            item, call = items[at]
            if self._repeats_task or self._is_wanted(f"{call.started.tool} {call.started.input} {item.text}"):
                self._lose(item, [each for each in results[at].sentences if each.missing])

    def _is_wanted(self, about: str) -> bool:
        """A caller keeps its own texts, so the agent that it calls misses only what the call mentions."""
        return self._handoff.kind != "call" or self._points_back or bool(terms_of(about) & self._topic)

    def _lose(self, item: SenderText, sentences: list[losses.Sentence]) -> None:
        if spans := [each.span for each in sentences]:
            item.lost = joined(self._copies.without_copied_words(item.text, spans))
            item.passed_over = joined(sorted(set(self._absent(item)).difference(spans)))

    def _absent(self, item: SenderText) -> list[Span]:
        return [span for span, copied in self._copies.sentences(item.text) if not copied]

    def _sentences(self, item: SenderText, *known: set[Term]) -> list[losses.Sentence]:
        return losses.compared(item.text, self._copies.sentences(item.text), self._got, *known)

    @cached_property
    def _points_back(self) -> bool:
        return losses.refers_to_earlier_text(self._passed)

    @cached_property
    def _repeats_task(self) -> bool:
        """If the message restates the sender's task, the receiver needs all that was looked up for it."""
        return len(self._topic & self._given) * 2 >= len(self._topic)

    @cached_property
    def _topic(self) -> set[Term]:
        return terms_of(self._passed)

    @cached_property
    def _got(self) -> set[Term]:
        return terms_of(self._received)

    @cached_property
    def _given(self) -> set[Term]:
        """What the sender started from. It is not the sender's work, and proves nothing by arriving."""
        return terms_of(_input(self._state, next(iter(self._visits[0].calls), None)))


def _input(state: RunState, call: ModelCall | None) -> str:
    request = state.request(call)
    return "\n".join(strings_in([request.system, request.messages])) if request else ""


def _visits_answered_for(state: RunState, handoff: HandoffRecord) -> list[Visit]:
    """The sender's visits whose work this handoff should carry, in order.

    Each return from an agent that the sender called begins a new visit, so there may be several. A handoff
    that is itself a call carries only the latest visit.
    """
    visits = [handoff.sender] if handoff.sender else []
    while visits and handoff.event.kind != "call":
        callees = (each.sender for each in visits[-1].arrivals if each.event.kind == "return")
        caller = next((each.parent_id for each in callees if each and each.parent_id), 0)
        if not 0 < caller < visits[-1].id:
            break
        visits.append(state.visits[caller - 1])
    return visits[::-1]


def _handed(visit: Visit, onward: HandoffRecord) -> list[SenderText]:
    """The messages that began the visit. A swarm's context is left out, since every later agent gets it."""
    # A caller does not expect its own request back, nor what its tool added to that.
    is_return = onward.event.kind == "return"
    handoffs = (
        handoff
        for handoff in visit.arrivals
        if not (is_return and (handoff.event.kind == "call" or handoff.event.found_in))
    )
    texts = {handoff.event.message.strip(): handoff for handoff in handoffs}
    return [
        SenderText(f"Received from {handoff.event.source}", text, origin=handoff)
        for text, handoff in texts.items()
    ]


def _contents(visit: Visit, until: int) -> Iterator[SenderText]:
    for step in visit.steps:
        if isinstance(step, ModelCall):
            if text := step.text.strip():
                yield SenderText("Prose", text)
        elif step.finished and step.finished.seq < until and step.succeeded and not step.is_handoff:
            if (visit.review or visit.matched) and step.started.tool in (REVIEW_TOOL, MATCH_TOOL):
                continue  # Its result is only a receipt.
            if step.started.direct:
                continue  # The result went to the code that made the call, and not to the model.
            result = step.finished
            yield SenderText(f"Result of {result.tool}", result.result, sources=result.sources, origin=step)
