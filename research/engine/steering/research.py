"""One pass of a team file's swarm or graph, from its entry or from a fork's handoff."""

import math
import sys
from dataclasses import dataclass

from strands.hooks import BeforeNodeCallEvent
from strands.multiagent import Swarm
from strands.multiagent.graph import Graph
from strands.types.exceptions import EventLoopException

from research.engine.observing.observer import node_failure
from research.engine.steering.budget import LimitReached
from research.engine.steering.crew import Crew
from research.engine.steering.graphing import build_graph
from research.engine.steering.routing import Router
from research.events import Handoff


@dataclass(frozen=True)
class Stop:
    """Why work ended early."""

    reason: str
    broken: bool = False
    leaves_room: bool = True

    @classmethod
    def by(cls, error: BaseException, crew: Crew, agent: str | None = None) -> "Stop":
        while isinstance(error, EventLoopException):
            error = error.original_exception
        if isinstance(error, LimitReached):
            return cls(str(error), leaves_room=error.leaves_room)
        return cls(crew.observer.explain(error, agent), broken=True)


async def research(crew: Crew, entry: str, fork: Handoff | None) -> Stop | None:
    task, router = crew.attachments.query, None
    team: Swarm | Graph
    try:
        if crew.team.kind == "graph":
            team = build_graph(crew)
            team.hooks.add_callback(BeforeNodeCallEvent, lambda _: crew.budget.check_handoff())
            crew.observer.watch_graph(team)
        else:
            team = _build_swarm(crew, entry)
            router = Router(crew, crew.observer.watch_swarm(team))
            task = await router.resume(fork) if fork else task
        await crew.budget.within_visit_time(_drain(team, task), crew.team.members)
    except Exception as error:
        crew.observer.end_streams()
        for seat in crew.observer.seats.values():
            seat.leave("stopped")
        return Stop.by(error, crew)
    if failure := node_failure(team):
        return Stop.by(failure[1], crew, failure[0])
    return Stop.by(router.limit, crew) if router and router.limit else None


def _build_swarm(crew: Crew, entry: str) -> Swarm:
    agents = {name: crew.agent(name) for name in crew.team.members}
    # Budget holds the limits: it knows about pauses and forks, and says which one was reached.
    return Swarm(
        list(agents.values()),
        entry_point=agents[entry],
        max_handoffs=sys.maxsize,
        max_iterations=sys.maxsize,
        execution_timeout=math.inf,
        node_timeout=math.inf,
    )


async def _drain(team: Swarm | Graph, task: str) -> None:
    async for _ in team.stream_async(task):
        pass
