"""Builds a Strands Graph whose joins run once and whose reviewer can send work back."""

import math
from functools import partial
from graphlib import TopologicalSorter

from strands.hooks import BeforeNodeCallEvent
from strands.multiagent.graph import Graph, GraphBuilder, GraphState

from research.engine.rules.context import RuleContext


def build_graph(rules: RuleContext) -> Graph:
    team, rounds = rules.team, rules.rounds
    feeding = team.feeding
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

    def spend_handoffs(event: BeforeNodeCallEvent) -> None:
        if rules.journal.state.latest.keys() & team.members:
            rules.budget.spend_handoffs(len(feeding[event.node_id]) or 1)

    builder = GraphBuilder()
    for name in team.members:
        builder.add_node(rules.agent(name), name)
    for source, target in team.edges or ():
        builder.add_edge(source, target, partial(may_cross, source, target))
    builder.set_entry_point(team.first).reset_on_revisit()
    graph = builder.set_execution_timeout(math.inf).build()
    graph.hooks.add_callback(BeforeNodeCallEvent, spend_handoffs)
    return graph
