"""Connects the probe to one run."""

from collections.abc import Callable
from typing import Any

from research.models.prices import cost
from research.observe.pausing import PauseControl
from research.observe.reuse import Reuse
from research.observe.reuse_plan import ReusePlan
from research.observe.translator import Translator
from research.probe import facts
from research.probe.scope import Probe, current_scope
from research.run.events import VisitEvent
from research.run.journal import Journal
from research.run.records import Visit

OWN_PROVIDER = "own"
"""Shown and stored as the provider of a team that brings its own models. Code goes by the run's `origin`."""


class ObservedRun:
    """What a run needs to take the probe's facts and answer it, whichever process the probe is in."""

    def __init__(self, journal: Journal, pauses: PauseControl, plan: ReusePlan | None = None) -> None:
        self.journal = journal
        self.pauses = pauses
        self.translator = Translator(journal, cost)
        self.reuse = Reuse(plan, journal, self.translator) if plan else None

    async def answer(
        self, step: facts.Step, may_pause: Callable[[], bool] = lambda: True
    ) -> facts.Answer | None:
        """Answers a step that the probe is holding. The user is asked only if reuse has no answer."""
        answer = await self.reuse.answer(step) if self.reuse else None
        if answer or step["fact"] != "handoff" or not may_pause():
            return answer
        return await self.pauses.edit_of(step, self.translator, self.journal)


class Observation(ObservedRun):
    """A run of a team file, which is in this process."""

    def __init__(self, journal: Journal, pauses: PauseControl, plan: ReusePlan | None = None) -> None:
        super().__init__(journal, pauses, plan)
        self.probe = Probe(self.translator, shares_loop=True)
        self.probe.hold = self._hold
        self.probe.reusing = plan is not None

    def own_visit(self, agent: str) -> Visit:
        """The visit in which the calling hook runs. An agent that is called twice at once has two going."""
        scope = current_scope()
        record = self.translator.invocations.get(scope.invocation.id) if scope and scope.invocation else None
        visit = record.last_visit if record else None
        return visit if visit and visit.agent == agent else self.journal.state.latest[agent]

    def emit_in_own_visit(self, event: VisitEvent) -> None:
        self.journal.emit(event, self.own_visit(event.agent_name))

    async def _hold(self, step: facts.Step) -> facts.Answer | None:
        if step["fact"] == "handoff":
            return None  # A team file's rules make their own handoffs, and pause there.
        return await self.answer(step)


async def stream(team: Any, task: Any) -> Any:
    """Runs an Agent, a Swarm or a Graph to its result. The probe reports what happens on the way."""
    return [event["result"] async for event in team.stream_async(task) if "result" in event][-1]
