"""One pass of a team file's swarm or graph, from its entry or from a fork's handoff."""

import math
import sys

from strands.multiagent import Swarm
from strands.multiagent.graph import Graph

from research.engine.observing.observer import node_failure
from research.engine.steering.crew import Crew
from research.engine.steering.graphing import build_graph
from research.engine.steering.routing import Router
from research.events import Handoff


async def research(crew: Crew, entry: str, fork: Handoff | None) -> None:
    """Whatever ends it early is noted among the crew's stops."""
    await crew.connect()
    task = crew.attachments.query
    team: Swarm | Graph
    try:
        if crew.team.kind == "graph":
            team = build_graph(crew)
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
        crew.stop_for(error)
    else:
        if failure := node_failure(team):
            name, cause = failure
            crew.stop_for(cause, name)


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
