"""Connects the probe to one run in this process."""

from typing import Any

from research.engine.pausing import PauseControl
from research.models.prices import cost
from research.probe.scope import Probe
from research.run.journal import Journal
from research.run.translator import Translator


class Observation:
    def __init__(self, journal: Journal, pauses: PauseControl) -> None:
        self.journal = journal
        self.pauses = pauses
        self.translator = Translator(journal, cost)
        self.probe = Probe(self.translator, shares_loop=True)
        if not journal.state.shape.steered:  # A team file's rules make their own handoffs, and pause there.
            self.probe.hold = lambda fact: pauses.edit_of(fact, self.translator, journal)


async def stream(team: Any, task: Any) -> Any:
    """Runs an Agent, a Swarm or a Graph to its result. The probe reports what happens on the way."""
    return [event["result"] async for event in team.stream_async(task) if "result" in event][-1]
