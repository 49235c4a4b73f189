"""One pass of a team file's swarm or graph, from its entry or from a fork's handoff."""

import math
import sys

from strands.multiagent import Swarm
from strands.multiagent.graph import Graph

from research.engine.rules.context import RuleContext
from research.engine.rules.graph_builder import build_graph
from research.engine.rules.routing import Router
from research.run.events import Handoff


async def research(rules: RuleContext, entry: str, fork: Handoff | None) -> None:
    """Whatever ends it early is noted among the rules's stops."""
    await rules.connect()
    task = rules.attachments.query
    team: Swarm | Graph
    try:
        if rules.team.kind == "graph":
            team = build_graph(rules)
        else:
            team = _build_swarm(rules, entry)
            router = Router(rules, team)
            task = await router.resume(fork) if fork else task
        await rules.budget.within_visit_time(_drain(team, task), rules.team.members)
    except Exception as error:
        rules.observation.probe.hang_up()
        for visit in rules.journal.state.running:
            rules.journal.end_visit(visit, "stopped")
        rules.stop_for(error)
    else:
        for name, node in team.state.results.items():
            if isinstance(node.result, Exception):
                rules.stop_for(node.result, name)


def _build_swarm(rules: RuleContext, entry: str) -> Swarm:
    agents = {name: rules.agent(name) for name in rules.team.members}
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
