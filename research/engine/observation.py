"""Connects the probe to one run in this process."""

from typing import Any

from research.engine.pausing import PauseControl
from research.engine.reuse import Reuse
from research.engine.reuse_plan import ReusePlan
from research.models.prices import cost
from research.probe.scope import Fact, Probe
from research.run.journal import Journal
from research.run.translator import Translator


class Observation:
    def __init__(self, journal: Journal, pauses: PauseControl, plan: ReusePlan | None = None) -> None:
        self.journal = journal
        self.pauses = pauses
        self.translator = Translator(journal, cost)
        self.reuse = Reuse(plan, journal, self.translator) if plan else None
        self.probe = Probe(self.translator, shares_loop=True)
        self.probe.hold, self.probe.reusing = self._hold, plan is not None

    async def _hold(self, step: Fact) -> Fact | None:
        is_handoff = step["fact"] == "handoff"
        if is_handoff and self.journal.state.shape.steered:
            return None  # A team file's rules make their own handoffs, and pause there.
        answer = await self.reuse.answer(step) if self.reuse else None
        if answer or not is_handoff:
            return answer
        return await self.pauses.edit_of(step, self.translator, self.journal)


async def stream(team: Any, task: Any) -> Any:
    """Runs an Agent, a Swarm or a Graph to its result. The probe reports what happens on the way."""
    return [event["result"] async for event in team.stream_async(task) if "result" in event][-1]
