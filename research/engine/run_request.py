"""What a run starts from: a question, the run before it, a fork or a plan of reuse."""

from dataclasses import dataclass

from msgspec import structs

from research.engine.conversation import follow_up
from research.observe.forking import Fork
from research.observe.reuse_plan import ReusePlan
from research.run import events as ev
from research.run.state import RunState


@dataclass(frozen=True)
class RunRequest:
    question: str
    previous: RunState | None = None
    fork: Fork | None = None
    plan: ReusePlan | None = None
    repeats: bool = False
    """It is the plan's first run over again, on a team that is loaded afresh."""

    @property
    def follows(self) -> str | None:
        """The id of the run whose conversation this question continues."""
        return self.previous.started.run_id if self.previous and self.previous.started else None

    def opening(self, started: ev.RunStarted, searches: bool) -> list[ev.Event]:
        if self.fork:
            return self.fork.opening(started)
        carried: list[ev.Evidence]
        if self.plan and self.repeats:
            run = self.plan.runs[0]
            started = structs.replace(started, history=run.started.history, follows=run.started.follows)
            carried = [event for event in run.events if isinstance(event, ev.Evidence) and not event.agent]
        else:
            started, carried = follow_up(started, self.previous, searches)
        return [*(self.plan.opening(started) if self.plan and self.plan.replies else [started]), *carried]
