"""Findings about handoffs. They depend on the events alone; no model is asked."""

from collections.abc import Iterator
from typing import Any

from research.checks import advice
from research.checks.verbatim import strings_in
from research.run import events as ev
from research.run.records import Hop, Visit
from research.run.state import RunState
from research.run.text import as_json, counted, one_line, terms

_EVIDENCE_SHOWN = 5
_LONG_TEXT = 200


class HandoffChecks:
    """Give it each event once the state holds it. It remembers enough to stay linear in the run."""

    def __init__(self, state: RunState) -> None:
        self._state = state
        self._shared: dict[str, dict[str, Any]] = {}
        self._seen: set[str | int] = set()
        self._last_taken: dict[tuple[str, str], int] = {}
        self._last_progress = 0
        self._last_stall = 0

    def __call__(self, event: ev.Event) -> list[ev.Finding]:
        state = self._state
        match event:
            case ev.SwarmStarted():
                self._shared = {agent: dict(keys) for agent, keys in event.shared.items()}
            case ev.ModelStarted() if (visit := state.visit_of(event)) and len(visit.steps) == 1:
                return list(_not_forwarded(state, visit))
            case ev.ToolFinished(tool=ev.HANDOFF_TOOL, ok=False) if visit := state.visit_of(event):
                return list(_unknown_target(state, visit, event))
            case ev.Handoff() if state.shape.steered:
                # The rules of a team file run every handoff and keep every context.
                return list(self._no_progress(state.hops[-1]))
            case ev.Handoff():
                hop = state.hops[-1]
                return [*_superseded(hop), *self._overwritten(hop), *self._no_progress(hop)]
        return []

    def _overwritten(self, hop: Hop) -> Iterator[ev.Finding]:
        handoff = hop.handoff
        if handoff.kind != "swarm":
            return
        for key, new in {**handoff.also_shared, **handoff.context}.items():
            shared = self._shared.setdefault(handoff.source, {})
            old, shared[key] = shared.get(key, new), new
            if not _still_holds(new, old):
                detail = f"{handoff.source} wrote the context key {key!r} again. Its earlier value is gone."
                values = [f"was: {as_json(old)}", f"now: {as_json(new)}"]
                yield _finding(
                    "overwritten_key", hop, detail, values, advice.for_overwritten_key(handoff.source)
                )

    def _no_progress(self, hop: Hop) -> Iterator[ev.Finding]:
        handoff, state = hop.handoff, self._state
        if state.reviews:
            yield from _fruitless_round(state, hop)
            return
        if self._adds_something(hop):
            self._last_progress = hop.number
        edge = (handoff.source, handoff.target)
        before, self._last_taken[edge] = self._last_taken.get(edge, 0), hop.number
        if before >= max(self._last_progress, self._last_stall, 1) and _follows(hop, state.hops[before - 1]):
            self._last_stall = hop.number
            lap = state.hops[before:]
            route = " → ".join([handoff.target, *(each.handoff.target for each in lap)])
            detail = f"The cycle {route} added no new words, tool results or sources."
            messages = [each.handoff.message for each in lap]
            yield _finding("no_progress", hop, detail, messages, advice.for_no_progress(state, hop))

    def _adds_something(self, hop: Hop) -> bool:
        said = [hop.handoff.message, *strings_in(hop.handoff.context), hop.sender.prose if hop.sender else ""]
        tools = hop.sender.tools if hop.sender else []
        results = [call.finished.result for call in tools if call.finished and not call.is_handoff]
        # A counter that goes up is not progress. A long text that was only cut or reordered is.
        marks: set[str | int] = {term for text in said for term in terms(text) if not term.isdigit()}
        marks |= {hash(text) for text in (*results, *(text for text in said if len(text) > _LONG_TEXT))}
        added = not marks <= self._seen
        self._seen |= marks
        return added


def _follows(hop: Hop, earlier: Hop) -> bool:
    """Calls that were made side by side are no cycle, and neither are their returns."""
    return bool(hop.sender and earlier.receiver and hop.sender.id >= earlier.receiver.id)


def _fruitless_round(state: RunState, hop: Hop) -> Iterator[ev.Finding]:
    review = hop.sender.review if hop.sender else None
    if review and not review.passed and state.sources and state.found_nothing_new(state.reviews):
        detail = f"Round {len(state.reviews)} found no new source text."
        yield _finding("no_progress", hop, detail, list(review.gaps), advice.for_no_progress(state, hop))


def _not_forwarded(state: RunState, receiver: Visit) -> Iterator[ev.Finding]:
    # Branches that meet here may each have dropped the same text.
    reported: set[str] = set()
    for hop in receiver.arrivals:
        # Its patterns are slow to compile, and no command should wait for them to start.
        from research.checks.forwarding import sender_had

        items = [item for item in sender_had(state, hop) if not reported.issuperset(item.lost_texts)]
        if lost := [text for item in items for text in item.lost_texts]:
            reported.update(lost)
            source, target = hop.handoff.source, hop.handoff.target
            largest = max(items, key=lambda item: sum(map(len, item.lost_texts)))
            amount = counted(sum(map(len, lost)), "character")
            detail = f"Not forwarded to {target}: {amount} that {source} had."
            longest = sorted(dict.fromkeys(lost), key=len, reverse=True)[:3]
            yield _finding("not_forwarded", hop, detail, longest, advice.for_loss(state, hop, largest))


def _superseded(hop: Hop) -> Iterator[ev.Finding]:
    handoff = hop.handoff
    for call in hop.sender.tools if hop.sender and handoff.kind == "swarm" else ():
        if call.is_handoff and call.succeeded and call.started.tool_use_id != handoff.tool_use_id:
            dropped = call.arguments.get("agent_name")
            detail = f"{handoff.source} also handed off to {dropped} in this turn. That handoff never ran."
            message, mend = (
                str(call.arguments.get("message", "")),
                advice.for_superseded_handoff(handoff.source),
            )
            yield _finding("superseded_handoff", hop, detail, [message], mend)


def _unknown_target(state: RunState, visit: Visit, event: ev.ToolFinished) -> Iterator[ev.Finding]:
    calls = (call for call in reversed(visit.tools) if call.finished is event)
    given = next((call.arguments for call in calls), {})
    name = given.get("agent_name")
    # An agent of the outer team is unknown to a nested swarm too. Only Strands' reply says so.
    if name is not None and (name not in state.shape.names or "not found in swarm" in event.result):
        agents = ", ".join(each for each in state.shape.names if each != name)
        detail = f"{event.agent} tried to hand off to {one_line(str(name), 80)!r}. The agents are: {agents}."
        evidence = one_line(str(given.get("message", ""))), one_line(event.result)
        mend = advice.for_unknown_target(state, event.agent)
        yield ev.Finding("unknown_target", detail, event.agent, evidence=evidence, advice=mend)


def _still_holds(new: Any, old: Any) -> bool:
    if isinstance(new, str) and isinstance(old, str):
        return old in new
    if isinstance(new, list) and isinstance(old, list):
        return new[: len(old)] == old
    if isinstance(new, dict) and isinstance(old, dict):
        return all(key in new and _still_holds(new[key], value) for key, value in old.items())
    return bool(new == old)


def _finding(kind: str, hop: Hop, detail: str, evidence: list[str], mend: str) -> ev.Finding:
    shown = tuple(one_line(text) for text in evidence[:_EVIDENCE_SHOWN])
    return ev.Finding(kind, detail, hop.handoff.source, hop.number, shown, mend)
