"""One pass of a team file's swarm or graph, from its entry or from a fork's handoff."""

import sys
from functools import partial
from graphlib import TopologicalSorter
from typing import Any

from strands.hooks import BeforeNodeCallEvent
from strands.multiagent import Swarm
from strands.multiagent.graph import Graph, GraphBuilder, GraphState

from research.observe.observation import stream
from research.run.events import Handoff
from research.teams.rules.context import RuleContext
from research.teams.rules.routing import Router


async def research(rules: RuleContext, entry: str, fork: Handoff | None) -> None:
    """Whatever ends it early is noted in `rules.stops`."""
    if fork or rules.team.agents[entry].uses_servers:
        await rules.connect()
    task = rules.attachments.query
    team: Swarm | Graph
    try:
        if rules.team.kind == "graph":
            team = _build_graph(rules)
        else:
            team = _build_swarm(rules, entry)
            router = Router(rules, team)
            task = await router.resume(fork) if fork else task
        await rules.budget.within_visit_time(stream(team, task), rules.team.members)
    except Exception as error:
        rules.observation.probe.hang_up()
        for visit in rules.journal.state.running:
            rules.journal.end_visit(visit, "stopped")
        rules.stop_for(error)
    else:
        for name, node in team.state.results.items():
            if isinstance(node.result, Exception):
                rules.stop_for(node.result, name)
    finally:
        await rules.stop_working_ahead()


def _build_swarm(rules: RuleContext, entry: str) -> Swarm:
    agents = {name: rules.agent(name) for name in rules.team.members}
    # Budget holds the limits: it knows about pauses and forks, and says which one was reached.
    limits = ("max_handoffs", "max_iterations", "execution_timeout", "node_timeout")
    lifted: Any = dict.fromkeys(limits, sys.maxsize)
    return Swarm(list(agents.values()), entry_point=agents[entry], **lifted)


def _build_graph(rules: RuleContext) -> Graph:
    """Its joins run once, and its reviewer can send work back."""
    team, rounds, feeding = rules.team, rules.rounds, rules.team.feeding
    in_order = list(TopologicalSorter(feeding).static_order())

    def settled(state: GraphState) -> set[str]:
        """The nodes that have run since everything that feeds them did."""
        ran = {node.node_id: position for position, node in enumerate(state.execution_order)}
        done: set[str] = set()
        for name in in_order:
            if name in ran and all(before in done and ran[before] < ran[name] for before in feeding[name]):
                done.add(name)
        return done

    def may_cross(source: str, target: str, state: GraphState) -> bool:
        sent_back = bool(rounds and source == team.reviewer and rounds.sends_back)
        if source not in feeding[target]:
            return sent_back
        # Strands starts a node as soon as any one edge into it is taken.
        return not sent_back and settled(state).issuperset(feeding[target])

    async def hand_over(event: BeforeNodeCallEvent) -> None:
        if rules.journal.state.latest.keys() & team.members:
            await rules.catch_up()
            rules.budget.spend_handoffs(len(feeding[event.node_id]) or 1)

    builder = GraphBuilder()
    for name in team.members:
        builder.add_node(rules.agent(name), name)
    for source, target in team.edges or ():
        builder.add_edge(source, target, partial(may_cross, source, target))
    builder.set_entry_point(team.first).reset_on_revisit()
    graph = builder.set_execution_timeout(sys.maxsize).build()
    graph.hooks.add_callback(BeforeNodeCallEvent, hand_over)
    return graph
