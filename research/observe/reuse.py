"""Answers a run's calls from stored runs. A fork that cannot be resumed reaches its handoff this way."""

import asyncio
import time
from dataclasses import replace
from functools import cached_property

from research.observe.invocations import InvocationRecord, first_name
from research.observe.pausing import edit_for_probe
from research.observe.reuse_plan import Lookup, ReusePlan
from research.observe.sessions import SessionGuard
from research.observe.translator import Translator
from research.probe import facts
from research.run import events as ev
from research.run.controls import Edit
from research.run.journal import Journal
from research.run.records import HandoffRecord, ModelCall, ToolCall, Visit
from research.text import secrets

_POLL_SECONDS = 0.005
_ORDER_SECONDS = 2.0
"""How long a stored answer waits for those that came before it, until the order is given up."""


class Reuse:
    """One run's use of a plan. It answers the steps at which the probe waits."""

    def __init__(self, plan: ReusePlan, journal: Journal, translator: Translator) -> None:
        self.plan = plan
        self._journal = journal
        self._state = journal.state
        self._translator = translator
        self._lookup = Lookup(journal.state, plan.ignored)
        self._sessions = SessionGuard(plan, journal)
        self._given: list[ModelCall | ToolCall] = []
        self._in_order = True
        """So far it has gone as the stored run did."""
        self._forked_at: int | None = None
        """The number, in this run, of the handoff at which it is forked."""
        self._edits_made: set[int] = set()
        """The numbers of the stored handoffs that this run has reached."""
        self._unsent: dict[int, tuple[ev.Handoff, ev.Handoff]] = {}
        """Edited handoffs that are in the run, by number, but that the probe has yet to hear of.

        Each is there as it was asked for, and as it was edited.
        """
        self._refused: list[str] = []
        self._asked_afresh: set[str] = set()
        """The agents that have made a request which no stored one equals."""
        translator.edit = self._edit_when_reported

    @property
    def shortfalls(self) -> list[str]:
        missed = (handoff.event for handoff, _ in self._edits if handoff.number not in self._edits_made)
        return [
            *(
                f"This run never reached the handoff {h.source} → {h.target}, so it was not edited."
                for h in missed
            ),
            *self._refused,
        ]

    def carry_on_from(self, earlier: "Reuse") -> None:
        """For a run that has been begun again, and has already had these answers."""
        self._lookup.taken += earlier._lookup.taken
        self._given += earlier._given
        self._refused += earlier._refused
        self._edits_made |= earlier._edits_made
        self._unsent.clear()

    async def answer(self, step: facts.Step) -> facts.Answer | None:
        if step["fact"] == "session":
            user = self._translator.invocations.get(step["id"])
            return await self._sessions.answer(step, user.last_name) if user else None
        with self._journal.lock:
            if not (record := self._translator.invocations.get(step["id"])) or self._state.finished:
                return None
            if step["fact"] == "handoff":
                asked = self._translator.asked_handoff(step)
                return edit_for_probe(record, asked, self._edited(asked, record))
            use = None
            if "use" in step:
                use = step["use"]
            if step["fact"] in ("began", "tool_result"):
                return self._take_unsent(record, use)
            visit = record.visits[-1]
            call = self._reusable_request(visit) if use is None else self._reusable_tool_call(visit, use)
            if step["fact"] == "side_request":
                call = self._translator.meter.side_call(step)
        if stored := await self.stored_answer(call):
            return stored
        if use is None:
            self._in_order = False
        elif tool_call := record.visits[-1].awaiting(use):
            return await self._refusal(tool_call)
        return None

    async def stored_answer(
        self, call: ModelCall | ToolCall | None
    ) -> facts.StoredReply | facts.StoredResult | None:
        with self._journal.lock:
            stored = call and self.plan.answers.to(call, self._lookup)
            if isinstance(call, ModelCall) and not stored:
                self._offer_to_ignore_clocks(call)
        if not (call and stored):
            return None
        await self._wait_for_earlier_answers(stored.earlier)
        self._given.append(call)
        return stored.value

    def _offer_to_ignore_clocks(self, call: ModelCall) -> None:
        """Only an agent's first such request is looked at, since its later ones hold a new reply."""
        if not call.started or (agent := call.started.agent) in self._asked_afresh:
            return
        self._asked_afresh.add(agent)
        if clocks := self.plan.answers.clocks_in(call, self._lookup):
            if clocks not in self.plan.clocks:
                self.plan.clocks.append(clocks)
            text = (
                f"{agent} is asked afresh only because a time of day in its system prompt differs. "
                f"If that makes no difference to its reply, start research-tui with {clocks.options}"
            )
            self._journal.emit(ev.Notice(text, warning=True))

    def _reusable_request(self, visit: Visit) -> ModelCall | None:
        """The receiver of the forked handoff is always asked afresh."""
        is_receiver = any(handoff.number == self._forked_at for handoff in visit.arrivals)
        return None if is_receiver else visit.last_call

    def _reusable_tool_call(self, visit: Visit, use: str) -> ToolCall | None:
        call, started = visit.awaiting(use), self._state.started
        if call and started and self.plan.guards(call.started.tool):
            # For a new question, the result of an old payment would pass for a payment.
            return None if started.run_id in self.plan.new_questions else call
        return call if self.plan.tools or not self._forked_at else None

    async def _refusal(self, call: ToolCall) -> facts.Refusal | None:
        """For a call that has no stored result. None lets it run."""
        plan, tool = self.plan, call.started.tool
        if plan.guards(tool):
            if await plan.consents_to(call.started):
                return None
            self._refused.append(f"You did not let {tool} run.")
            return {"kind": "refusal", "reason": f"The user did not allow {tool} to run."}
        if plan.answers.was_changed(call) and tool in plan.with_effects:
            self._refused.append(
                f"{tool} was not run again, and its stored result cannot be reused, as it held a secret or "
                "bytes or was cut. To run it, leave out --reuse-tools."
            )
            return {"kind": "refusal", "reason": f"{tool} has already run, and its result is not available."}
        return None

    async def _wait_for_earlier_answers(self, earlier: int) -> None:
        """Parallel agents must start and finish as they did before, or later requests could differ."""
        deadline = time.monotonic() + _ORDER_SECONDS
        await asyncio.sleep(_POLL_SECONDS)
        while self._in_order and sum(bool(call.finished) for call in self._given) < earlier:
            self._in_order = time.monotonic() < deadline
            await asyncio.sleep(_POLL_SECONDS)

    @cached_property
    def _edits(self) -> list[tuple[HandoffRecord, Edit | None]]:
        """The edits that the user had made on the way to the forked handoff, and then the fork's own."""
        if not (self.plan.fork and self._state.started and self._state.started.parent):
            return []
        *before, last = self.plan.states[0].handoffs[: self.plan.fork]
        edited = [handoff for handoff in before if handoff.event.made_by == "user"]
        return [
            *((handoff, _as_edit(handoff)) for handoff in edited),
            (last, self.plan.edit or _as_edit(last)),
        ]

    def _edited(self, event: ev.Handoff, swarm: InvocationRecord | None = None) -> ev.Handoff:
        handoff, edit = next(
            ((handoff, edit) for handoff, edit in self._edits if self._is_now(handoff, event)), (None, None)
        )
        if not handoff:
            return event
        self._edits_made.add(handoff.number)
        if handoff.number == self.plan.fork:
            self._forked_at = len(self._state.handoffs) + 1
        if edit and swarm and edit.target not in map(swarm.name_of, swarm.members):
            self._journal.emit(ev.Notice(f"{edit.target} is not in this swarm, so the target stays.", True))
            edit = replace(edit, target=event.target)
        return edit.applied_to(event) if edit else event

    def _is_now(self, stored: HandoffRecord, event: ev.Handoff) -> bool:
        """Whether this event is that stored handoff: it is like it, and as many like it have come before."""
        if stored.number in self._edits_made or not _is_like(event, stored.event):
            return False
        before = self.plan.states[0].handoffs[: stored.number - 1], self._state.handoffs
        then, now = (
            sum(_is_like(handoff.event, stored.event) for handoff in handoffs) for handoffs in before
        )
        return now >= then

    def _edit_when_reported(self, handoff: ev.Handoff) -> ev.Handoff:
        if (edited := self._edited(handoff)) is not handoff:
            self._unsent[len(self._state.handoffs) + 1] = handoff, edited
        return edited

    def _take_unsent(self, record: InvocationRecord, returning_use: str | None) -> facts.TextEdits | None:
        """The edits of the result of this tool use or, with none, of the invocation's task."""
        due = [
            number
            for number, (_, handoff) in self._unsent.items()
            if _is_for(number, handoff, record, returning_use)
        ]
        nodes = record.parent.nodes if record.parent and record.node is not None else {}
        node_by_name = {each.last_name: node for node, each in nodes.items()}
        edits: list[facts.TextEdit] = []
        task = record.task
        for asked, sent in map(self._unsent.pop, due):
            # An edge that a program made may hold only its sender's share of the task.
            task = task.replace(asked.message, sent.message, 1) if sent.found_in else sent.message
            edits.append({"sender": node_by_name.get(sent.source), "text": task})
        return {"kind": "text_edits", "edits": edits} if edits else None


def _as_edit(handoff: HandoffRecord) -> Edit | None:
    event = handoff.event
    return Edit(event.target, event.message, event.context) if event.made_by == "user" else None


def _is_like(handoff: ev.Handoff, stored: ev.Handoff) -> bool:
    """Calls that run side by side come in any order. An edit hides what was asked, but not the tool use."""
    if (handoff.kind, handoff.source) != (stored.kind, stored.source):
        return False
    same_use, same_target = handoff.tool_use_id == stored.tool_use_id, handoff.target == stored.target
    if stored.made_by == "user":
        return same_use and (same_target or stored.kind == "swarm")
    same_text = stored.message in (handoff.message, secrets.redact(handoff.message))
    return same_target and {"call": same_text, "return": same_text or same_use}.get(stored.kind, True)


def _is_for(number: int, event: ev.Handoff, record: InvocationRecord, returning_use: str | None) -> bool:
    if returning_use is not None or event.kind == "return":
        return (event.kind, event.target, event.tool_use_id) == ("return", record.last_name, returning_use)
    if record.is_team:
        return (first_name(record.subject), record.tool) == (event.target, event.tool_use_id)
    return any(handoff.number == number for handoff in record.visits[0].arrivals)
