"""Answers a run's calls from stored runs. A fork that cannot be resumed reaches its handoff this way."""

import asyncio
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from msgspec import structs

from research.engine.pausing import edit_for_probe
from research.probe.scope import Fact
from research.run import events as ev
from research.run.controls import Edit
from research.run.files import Run, read_run
from research.run.history import find_runs
from research.run.invocations import InvocationRecord
from research.run.journal import Journal
from research.run.records import Hop, ModelCall, ToolCall, Visit
from research.run.shapes import first_name
from research.run.state import RunState
from research.run.stored_answers import Lookup, StoredAnswers
from research.run.translator import Translator

_RUNS_REUSED = 100
_TICK, _ORDER_SECONDS = 0.005, 2.0


@dataclass(frozen=True)
class ReusePlan:
    runs: Sequence[Run]
    """The first is the one that is repeated or forked."""
    tools: bool = False
    fork: int | None = None
    """The number of a handoff of the first run."""
    edit: Edit | None = None
    _asked: Counter[str] = field(default_factory=Counter, init=False)

    @classmethod
    def named(cls, name: str, tools: bool) -> "ReusePlan":
        """Raises UsageError."""
        return cls([read_run(path) for path in find_runs(name)], tools)

    @cached_property
    def states(self) -> list[RunState]:
        return [run.state() for run in self.runs]

    @cached_property
    def answers(self) -> StoredAnswers:
        return StoredAnswers(self.states, self.tools or bool(self.fork))

    def opening(self, started: ev.RunStarted) -> list[ev.Event]:
        """Call it once for each new run. The same question keeps its date, which is part of our requests."""
        earlier = self._counterpart(started.question)
        name = (earlier or self.runs[0].started).run_id
        parent = ev.Parent(name, self.fork, 0) if self.fork and earlier is self.runs[0].started else None
        tools = "So are equal tool calls." if self.tools else "Tools run again."
        if self.fork:
            tools = "So are equal tool calls, up to the fork."
        told = f"Model requests equal to those of run {name} are answered from it. {tools}"
        if self.answers.changed:
            told += f" Not reused, as redaction or a size limit changed them: {self.answers.changed}."
        today = (earlier or started).today
        return [structs.replace(started, today=today, reuses=name, parent=parent), ev.Notice(told)]

    def _counterpart(self, question: str) -> ev.RunStarted | None:
        """A program may be asked one question twice, and its second run then repeats the second."""
        same = [run.started for run in self.runs if run.started.question == question]
        if same and same[0].recording:
            same = sorted(
                (each for each in same if each.recording == same[0].recording), key=lambda s: s.run_id
            )
            self._asked[question] += 1
            return same[self._asked[question] - 1] if self._asked[question] <= len(same) else None
        return next(iter(same), None)


class Reuse:
    """One run's use of a plan. It answers the steps at which the probe waits."""

    def __init__(self, plan: ReusePlan, journal: Journal, translator: Translator) -> None:
        self.plan = plan
        self._journal, self._state, self._translator = journal, journal.state, translator
        self._lookup = Lookup(journal.state)
        self._given: list[ModelCall | ToolCall] = []
        self._in_order = True
        """So far it has gone as the stored run did."""
        self._forked_at: int | None = None
        self._unsent: ev.Handoff | None = None
        """An edited handoff that is in the run, but that the probe has yet to hear of."""
        translator.edit = self._edit_when_reported

    @property
    def shortfalls(self) -> list[str]:
        if self._forked_at or not (hop := self._wanted):
            return []
        route = f"{hop.handoff.source} → {hop.handoff.target}"
        return [f"This run never reached the handoff {route}, so the fork changed nothing."]

    async def answer(self, step: Fact) -> Fact | None:
        with self._journal.lock:
            if not (record := self._translator.invocations.get(step["id"])) or self._state.finished:
                return None
            if step["fact"] == "handoff":
                asked = self._translator.asked_handoff(step)
                return edit_for_probe(record, asked, self._edited(asked, record))
            if step["fact"] in ("began", "tool_result"):
                return self._take_unsent(step, record)
            call = self._reusable_call(step, record.visits[-1])
            stored = call and self.plan.answers.to(call, self._lookup)
        if not (call and stored):
            self._in_order &= step["fact"] != "request"
            return None
        await self._wait_for(stored.earlier)
        self._given.append(call)
        return stored.value

    def _reusable_call(self, step: Fact, visit: Visit) -> ModelCall | ToolCall | None:
        if step["fact"] == "tool_call":
            return visit.awaiting(step["use"]) if self.plan.tools or not self._forked_at else None
        return None if any(hop.number == self._forked_at for hop in visit.arrivals) else visit.last_call

    async def _wait_for(self, earlier: int) -> None:
        """Parallel agents must start and finish as they did before, or later requests could differ."""
        deadline = time.monotonic() + _ORDER_SECONDS
        await asyncio.sleep(_TICK)
        while self._in_order and sum(bool(call.finished) for call in self._given) < earlier:
            self._in_order = time.monotonic() < deadline
            await asyncio.sleep(_TICK)

    @cached_property
    def _wanted(self) -> Hop | None:
        parent = self._state.started and self._state.started.parent
        return self.plan.states[0].hops[parent.handoff - 1] if parent and self.plan.fork else None

    def _edited(self, handoff: ev.Handoff, swarm: InvocationRecord | None = None) -> ev.Handoff:
        """The fork's handoff is the one that takes the same route for the same time."""
        wanted = self._wanted
        if self._forked_at or not wanted or _route(handoff) != _route(wanted.handoff):
            return handoff
        before = self.plan.states[0].hops[: wanted.number - 1], self._state.hops
        then, now = (sum(_route(hop.handoff) == _route(handoff) for hop in hops) for hops in before)
        if now < then:
            return handoff
        self._forked_at, edit = len(self._state.hops) + 1, self.plan.edit
        if edit and swarm and edit.target not in map(swarm.name_of, swarm.subject["nodes"]):
            self._journal.emit(ev.Notice(f"{edit.target} is not in this swarm, so the target stays.", True))
            edit = Edit(handoff.target, edit.message, edit.context)
        return edit.applied_to(handoff) if edit else handoff

    def _edit_when_reported(self, handoff: ev.Handoff) -> ev.Handoff:
        if (edited := self._edited(handoff)) is not handoff:
            self._unsent = edited
        return edited

    def _take_unsent(self, step: Fact, record: InvocationRecord) -> Fact | None:
        if not (handoff := self._unsent):
            return None
        if handoff.kind == "return":
            is_for_it = step.get("use") == handoff.tool_use_id
        else:
            is_for_it = step["fact"] == "began" and first_name(record.subject) == handoff.target
        if not is_for_it:
            return None
        self._unsent = None
        nodes = record.parent.nodes.items() if handoff.kind == "edge" and record.parent else ()
        source = next((node for node, each in nodes if each.last_name == handoff.source), None)
        return {"message": handoff.message, "source": source}


def latest_first(latest: Sequence[Run], earlier: Sequence[Run]) -> list[Run]:
    """Earlier runs count too, since the latest may have broken off early."""
    runs = {run.started.run_id: run for run in (*latest, *earlier)}
    return [*runs.values()][:_RUNS_REUSED]


def _route(handoff: ev.Handoff) -> tuple[str, str, str]:
    return handoff.kind, handoff.source, handoff.target
