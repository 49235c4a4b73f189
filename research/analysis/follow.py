"""Follows a phrase through a run: where it first appeared, who was given it, and where it stopped."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

from research.analysis.messages import answered_use, blocks_of, role_of, text_of
from research.run.events import Packed
from research.run.pieces import unpack
from research.run.records import HandoffRecord, ModelCall, ToolCall, Visit
from research.run.state import RunState
from research.text.display import as_json

if TYPE_CHECKING:
    from research.analysis.text_search import Excerpt, Phrase

Place = Literal[
    "question", "system", "tools", "input", "reply", "tool_input", "tool_result", "handoff", "answer"
]
_GIVEN = ("system", "tools", "input")


@dataclass(frozen=True)
class Sighting:
    seq: int
    place: Place
    excerpt: "Excerpt"
    visit: Visit | None = None
    handoff: HandoffRecord | None = None
    tool: str = ""


@dataclass(eq=False)
class Trail:
    text: str
    sightings: list[Sighting] = field(default_factory=list)
    """In order. A visit has at most one for each place and tool."""
    crossed: list[HandoffRecord] = field(default_factory=list)
    """The handoffs whose sender had the text and whose receiver got it."""
    dropped: list[HandoffRecord] = field(default_factory=list)
    """Those whose sender had it and whose receiver did not get it."""
    in_words: bool = False
    """It was found only as a part of longer words."""

    @property
    def given(self) -> list[str]:
        """The agents whose models were given it. An agent's own words do not count."""
        seen = (each.visit for each in self.sightings if each.place in _GIVEN)
        return list(dict.fromkeys(visit.agent for visit in seen if visit))

    @property
    def holders(self) -> set[str]:
        visits = [*(each.visit for each in self.sightings), *(handoff.receiver for handoff in self.crossed)]
        return {visit.agent for visit in visits if visit}

    @property
    def stop(self) -> HandoffRecord | None:
        """The first handoff that dropped it, to an agent that was not given it later either."""
        last = {each.visit.agent: each.seq for each in self.sightings if each.visit and each.place in _GIVEN}
        return next(
            (handoff for handoff in self.dropped if last.get(handoff.event.target, 0) < handoff.event.seq),
            None,
        )


def follow(state: RunState, text: str) -> Trail:
    """Looks for whole words first. A selection may end inside a word, so parts of words are tried next."""
    from research.analysis.text_search import Phrase

    whole, part = Phrase(text), Phrase(text, in_words=True)
    trail = trail_of(state, whole)
    if not trail.sightings and part.pattern != whole.pattern:
        trail = trail_of(state, part)
        trail.in_words = bool(trail.sightings)
    return trail


def trail_of(state: RunState, phrase: "Phrase") -> Trail:
    search = _Search(state, phrase)
    first: dict[object, Sighting] = {}
    for each in sorted(search.sightings(), key=lambda each: each.seq):
        place = "input" if each.place in _GIVEN else each.place
        first.setdefault(
            (place, each.visit and each.visit.id, each.handoff and each.handoff.number, each.tool), each
        )
    trail = Trail(phrase.text, list(first.values()))
    since = {each.visit.id: each.seq for each in reversed(trail.sightings) if each.visit}
    carrying = {each.handoff.number for each in trail.sightings if each.handoff}
    for handoff in list(state.handoffs):
        sender, receiver, seq = handoff.sender, handoff.receiver, handoff.event.seq
        carries = handoff.number in carrying
        had = sender and (since.get(sender.id, seq) < seq or search.is_in_request(sender.last_call))
        if receiver is None or not (carries or had):
            continue
        if handoff.first_call and handoff.first_call.started:
            arrived = search.is_in_request(handoff.first_call)
        elif receiver.ended is not None:
            arrived = carries  # A node with no model has only what the handoff holds.
        else:
            continue
        (trail.crossed if arrived else trail.dropped).append(handoff)
        if arrived:
            since[receiver.id] = seq
    return trail


class _Search:
    """Requests repeat their messages, so each is searched once."""

    def __init__(self, state: RunState, phrase: "Phrase") -> None:
        self._state, self._find = state, phrase.find
        self._in_message, self._in_value = cache(self._search_message), cache(self._search_value)
        self._handoff_tool_uses = {
            (
                handoff.event.target if handoff.event.kind == "return" else handoff.event.source,
                handoff.event.tool_use_id,
            )
            for handoff in state.handoffs
        }
        self._receipts = {
            (call.started.agent, call.started.tool_use_id) for call in state.tool_calls if call.is_handoff
        }
        self._first_calls: dict[str, ModelCall] = {}

    def sightings(self) -> Iterator[Sighting]:
        state, find = self._state, self._find
        if state.started and (found := find(state.started.question)):
            yield Sighting(state.started.seq, "question", found)
        for visit in state.visits:
            for step in visit.steps:
                yield from (
                    self._in_call(visit, step) if isinstance(step, ModelCall) else self._in_tool(visit, step)
                )
        for handoff in state.handoffs:
            shared = (as_json(each) for each in (handoff.event.context, handoff.event.also_shared) if each)
            if found := find("\n".join([handoff.event.message, *shared])):
                yield Sighting(handoff.event.seq, "handoff", found, handoff.sender, handoff)
        if state.finished and (found := find(state.finished.written or state.finished.answer)):
            yield Sighting(state.finished.seq, "answer", found)

    def is_in_request(self, call: ModelCall | None) -> bool:
        if call is None or call.started is None:
            return False
        fixed = call.started.system, call.started.tools
        return any(map(self._in_value, fixed)) or any(map(self._in_message, call.messages))

    def _in_call(self, visit: Visit, call: ModelCall) -> Iterator[Sighting]:
        if started := call.started:
            # An agent's own earlier replies count as input only in its first call, where they come from
            # an earlier conversation.
            is_first = self._first_calls.setdefault(visit.agent, call) is call
            if found := self._in_value(started.system):
                yield Sighting(started.seq, "system", found, visit)
            for role, use, found in (hit for message in call.messages for hit in self._in_message(message)):
                # Strands answers a handoff by repeating its message to the sender.
                if is_first or (role != "assistant" and (visit.agent, use) not in self._receipts):
                    yield Sighting(started.seq, "input", found, visit)
                    break
            if found := self._in_value(started.tools):
                yield Sighting(started.seq, "tools", found, visit)
        if found := self._find(call.text):
            yield Sighting((call.finished or started or visit).seq, "reply", found, visit)

    def _in_tool(self, visit: Visit, call: ToolCall) -> Iterator[Sighting]:
        started, finished = call.started, call.finished
        if (visit.agent, started.tool_use_id) in self._handoff_tool_uses:
            return
        if found := self._find(as_json(started.input)):
            yield Sighting(started.seq, "tool_input", found, visit, tool=started.tool)
        if finished:
            passages = (source.text for source in map(self._state.sources.get, finished.sources) if source)
            if found := self._find("\n".join([finished.result, *passages])):
                yield Sighting(finished.seq, "tool_result", found, visit, tool=started.tool)

    def _search_message(self, packed: Packed) -> list[tuple[str, str | None, "Excerpt"]]:
        """The role, the tool use that it answers and the excerpt, for each block that holds the phrase."""
        message = unpack(packed, self._state.pieces)
        hits = ((block, self._find(text_of(block))) for block in blocks_of(message))
        return [(role_of(message), answered_use(block), found) for block, found in hits if found]

    def _search_value(self, packed: Packed) -> "Excerpt | None":
        value = unpack(packed, self._state.pieces)
        return self._find(text_of([_wording(each) for each in value] if isinstance(value, list) else value))


def _wording(block: Any) -> Any:
    """A tool is searched only in its description, since the words of JSON schemas would match too much."""
    return block.get("description", "") if isinstance(block, dict) and "inputSchema" in block else block
