"""Findings about handoffs. They depend on the events alone; no model is asked."""

from collections.abc import Iterator
from typing import Any

from research.analysis.findings import advice
from research.analysis.findings.verbatim import strings_in
from research.run import events as ev
from research.run.records import HandoffRecord, Visit
from research.run.state import RunState
from research.text.display import as_json, counted, one_line
from research.text.words import terms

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
            case ev.Handoff() if state.origin == "team_file":
                # The rules of a team file run every handoff and keep every context.
                return list(self._no_progress(state.handoffs[-1]))
            case ev.Handoff():
                handoff = state.handoffs[-1]
                return [*_superseded(handoff), *self._overwritten(handoff), *self._no_progress(handoff)]
        return []

    def _overwritten(self, handoff: HandoffRecord) -> Iterator[ev.Finding]:
        event = handoff.event
        if event.kind != "swarm":
            return
        for key, new in {**event.also_shared, **event.context}.items():
            shared = self._shared.setdefault(event.source, {})
            old, shared[key] = shared.get(key, new), new
            if not _still_holds(new, old):
                detail = f"{event.source} wrote the context key {key!r} again. Its earlier value is gone."
                values = [f"was: {as_json(old)}", f"now: {as_json(new)}"]
                yield _finding(
                    "overwritten_key", handoff, detail, values, advice.for_overwritten_key(event.source)
                )

    def _no_progress(self, handoff: HandoffRecord) -> Iterator[ev.Finding]:
        event, state = handoff.event, self._state
        if state.reviews:
            yield from _fruitless_round(state, handoff)
            return
        if self._adds_something(handoff):
            self._last_progress = handoff.number
        edge = (event.source, event.target)
        before, self._last_taken[edge] = self._last_taken.get(edge, 0), handoff.number
        if before >= max(self._last_progress, self._last_stall, 1) and _follows(
            handoff, state.handoffs[before - 1]
        ):
            self._last_stall = handoff.number
            lap = state.handoffs[before:]
            route = " → ".join([event.target, *(each.event.target for each in lap)])
            detail = f"The cycle {route} added no new words, tool results or sources."
            messages = [each.event.message for each in lap]
            yield _finding("no_progress", handoff, detail, messages, advice.for_no_progress(state, handoff))

    def _adds_something(self, handoff: HandoffRecord) -> bool:
        said = [
            handoff.event.message,
            *strings_in(handoff.event.context),
            handoff.sender.prose if handoff.sender else "",
        ]
        tools = handoff.sender.tools if handoff.sender else []
        results = [call.finished.result for call in tools if call.finished and not call.is_handoff]
        # A counter that goes up is not progress. A long text that was only cut or reordered is.
        marks: set[str | int] = {term for text in said for term in terms(text) if not term.isdigit()}
        marks |= {hash(text) for text in (*results, *(text for text in said if len(text) > _LONG_TEXT))}
        added = not marks <= self._seen
        self._seen |= marks
        return added


def _follows(handoff: HandoffRecord, earlier: HandoffRecord) -> bool:
    """Calls that were made side by side are no cycle, and neither are their returns."""
    return bool(handoff.sender and earlier.receiver and handoff.sender.id >= earlier.receiver.id)


def _fruitless_round(state: RunState, handoff: HandoffRecord) -> Iterator[ev.Finding]:
    review = handoff.sender.review if handoff.sender else None
    if review and not review.passed and state.sources and state.found_nothing_new(state.reviews):
        detail = f"Round {len(state.reviews)} found no new source text."
        yield _finding(
            "no_progress", handoff, detail, list(review.gaps), advice.for_no_progress(state, handoff)
        )


def _not_forwarded(state: RunState, receiver: Visit) -> Iterator[ev.Finding]:
    # Branches that meet here may each have dropped the same text.
    reported: set[str] = set()
    for handoff in receiver.arrivals:
        # Its patterns are slow to compile, and no command should wait for them to start.
        from research.analysis.findings.forwarding import sender_had

        items = [item for item in sender_had(state, handoff) if not reported.issuperset(item.lost_texts)]
        if lost := [text for item in items for text in item.lost_texts]:
            reported.update(lost)
            source, target = handoff.event.source, handoff.event.target
            largest = max(items, key=lambda item: sum(map(len, item.lost_texts)))
            amount = counted(sum(map(len, lost)), "character")
            detail = f"Not forwarded to {target}: {amount} that {source} had."
            longest = sorted(dict.fromkeys(lost), key=len, reverse=True)[:3]
            yield _finding(
                "not_forwarded", handoff, detail, longest, advice.for_loss(state, handoff, largest)
            )


def _superseded(handoff: HandoffRecord) -> Iterator[ev.Finding]:
    event = handoff.event
    for call in handoff.sender.tools if handoff.sender and event.kind == "swarm" else ():
        if call.is_handoff and call.succeeded and call.started.tool_use_id != event.tool_use_id:
            dropped = call.arguments.get("agent_name")
            detail = f"{event.source} also handed off to {dropped} in this turn. That handoff never ran."
            message, mend = (
                str(call.arguments.get("message", "")),
                advice.for_superseded_handoff(event.source),
            )
            yield _finding("superseded_handoff", handoff, detail, [message], mend)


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


def _finding(kind: str, handoff: HandoffRecord, detail: str, evidence: list[str], mend: str) -> ev.Finding:
    shown = tuple(one_line(text) for text in evidence[:_EVIDENCE_SHOWN])
    return ev.Finding(kind, detail, handoff.event.source, handoff.number, shown, mend)
