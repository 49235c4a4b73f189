"""Runs a team file's swarm or graph, and holds it to the file's edges."""

import sys
from collections import Counter
from collections.abc import Iterable
from functools import partial
from graphlib import TopologicalSorter
from typing import Any

from msgspec import structs
from strands.hooks import AfterNodeCallEvent, AfterToolsEvent, BeforeNodeCallEvent, BeforeToolCallEvent
from strands.middleware import InvokeModelContext, InvokeModelStage
from strands.multiagent import Swarm
from strands.multiagent.graph import Graph, GraphBuilder, GraphState

from research.observe import swarm_state
from research.observe.observation import stream
from research.probe.teams import is_going
from research.run.events import HANDOFF_TOOL, REVIEW_TOOL, Handoff
from research.teams.rules.budget import LimitReached
from research.teams.rules.context import RuleContext
from research.teams.rules.review import decoded


async def research(rules: RuleContext, entry: str, fork: Handoff | None) -> None:
    """Runs the team from its entry or a fork's handoff. What ends it early goes to `rules.stops`."""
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
    """Unlike in a plain Graph, a node waits for all that feed it, and the reviewer can send work back."""
    team = rules.team
    review_loop = rules.review_loop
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

    def may_cross(sender: str, receiver: str, state: GraphState) -> bool:
        sent_back = bool(review_loop and sender == team.reviewer and review_loop.sends_back)
        if sender not in feeding[receiver]:
            return sent_back
        # Strands starts a node as soon as any one edge into it is taken.
        return not sent_back and settled(state).issuperset(feeding[receiver])

    async def hand_over(event: BeforeNodeCallEvent) -> None:
        if rules.journal.state.latest.keys() & team.members:
            await rules.catch_up()
            rules.budget.spend_handoffs(len(feeding[event.node_id]) or 1)

    builder = GraphBuilder()
    for name in team.members:
        builder.add_node(rules.agent(name), name)
    for sender, receiver in team.edges or ():
        builder.add_edge(sender, receiver, partial(may_cross, sender, receiver))
    builder.set_entry_point(team.first).reset_on_revisit()
    graph = builder.set_execution_timeout(sys.maxsize).build()
    graph.hooks.add_callback(BeforeNodeCallEvent, hand_over)
    return graph


class Router:
    """Decides which of a swarm's handoffs stand, in which order they run, and what happens without one."""

    def __init__(self, rules: RuleContext, swarm: Swarm) -> None:
        self._rules = rules
        self._team = rules.team
        self._swarm = swarm
        self._state = rules.journal.state
        self._waiting: list[Handoff] = []
        swarm.add_hook(self._after_node, AfterNodeCallEvent)
        for name, node in swarm.nodes.items():
            node.executor.add_middleware(InvokeModelStage.Input, partial(self._offer_targets, name))
            node.executor.hooks.add_callback(BeforeToolCallEvent, partial(self._check_handoff, name))
            node.executor.hooks.add_callback(AfterToolsEvent, partial(self._end_visit, name))

    async def resume(self, handoff: Handoff) -> str:
        """Goes on from a fork's handoff. Returns the swarm's task."""
        self._waiting = list(handoff.waiting)
        self._rules.budget.spend_handoffs()
        self._rules.journal.emit(handoff)
        return swarm_state.resume(self._swarm, self._state, await self._send_what_is_due())

    def _targets(self, name: str) -> list[str]:
        if name == self._team.reviewer:
            return []
        declared = self._team.targets(name)
        return [target for target in declared if not self._rules.is_idle(target)] or declared

    def _offer_targets(self, name: str, context: InvokeModelContext) -> InvokeModelContext:
        """Lists the allowed receivers in the handoff tool, and withholds the tool if there are none."""
        targets = self._targets(name)
        offered = []
        # A server's tools may have been added late, and their order must not depend on that.
        for spec in sorted(context.tool_specs, key=lambda spec: spec["name"] == HANDOFF_TOOL):
            if spec["name"] == HANDOFF_TOOL:
                if not targets:
                    continue
                described = (f"{each}: {self._team.agents[each].description}" for each in targets)
                choice = {"enum": targets, "description": " ".join(described)}
                spec["inputSchema"]["json"]["properties"]["agent_name"].update(choice)
            offered.append(spec)
        return context.replace(tool_specs=offered)

    def _check_handoff(self, name: str, event: BeforeToolCallEvent) -> None:
        if event.tool_use["name"] != HANDOFF_TOOL:
            return
        given = event.tool_use["input"] if isinstance(event.tool_use["input"], dict) else {}
        asked = str(given.get("agent_name", "")).strip()
        target = next((each for each in self._team.agents if each.casefold() == asked.casefold()), asked)
        message = str(given.get("message") or "")
        repaired = {"agent_name": target, "message": message, "context": _context(given)}
        event.tool_use = {**event.tool_use, "input": repaired}
        if target not in self._targets(name):
            event.cancel_tool = self._refusal(name, target)

    def _refusal(self, name: str, target: str) -> str:
        if name == self._team.reviewer:
            return f"Refused: you do not hand off. Call {REVIEW_TOOL}, and the work is routed by your score."
        if target == name:
            problem = "you cannot hand off to yourself"
        elif target in self._team.targets(name):
            problem = f"{target} has no source to search in this run"
        elif target in self._team.agents:
            problem = f"there is no edge from you to {target}"
        else:
            problem = f"there is no agent called {target!r}"
        allowed = " or ".join(self._targets(name))
        return f"Refused: {problem}. {f'Hand off to {allowed}.' if allowed else 'Give your reply instead.'}"

    def _end_visit(self, name: str, event: AfterToolsEvent) -> None:
        if self._state.latest[name].handoff_requests:
            event.end_turn = True

    async def _after_node(self, event: AfterNodeCallEvent) -> None:
        if not is_going(self._swarm):
            return
        self._waiting += self._state.latest[event.node_id].handoff_requests or self._by_rule(event.node_id)
        due = []
        try:
            due = await self._send_what_is_due()
        except LimitReached as limit:
            self._rules.stop_for(limit)
        swarm_state.set_next_step(self._swarm, self._state, due)

    def _by_rule(self, name: str) -> list[Handoff]:
        """The handoff to make, if any, for an agent that asked for none."""
        review_loop = self._rules.review_loop
        cycle = self._state.latest[name].cycle
        if review_loop and name == self._team.reviewer:
            if not review_loop.sends_back:
                return []
            context = review_loop.latest.context if review_loop.latest else {}
            back = next(iter(self._team.targets(name)), self._team.first)
            return [Handoff(name, back, review_loop.verdict(), context, "rule", cycle)]
        if name == self._team.last or not self._targets(name):
            return []
        message = f"{name} stopped without handing off. What it said and found is attached."
        return [Handoff(name, self._least_taken(name), message, {}, "rule", cycle)]

    def _least_taken(self, name: str) -> str:
        """The receiver that the rule has chosen least in this round, so that two agents cannot loop."""
        since = self._state.reviews[-1].seq if self._state.reviews else 0
        sent = (handoff.event for handoff in self._state.handoffs if handoff.event.seq > since)
        taken = Counter(each.target for each in sent if (each.source, each.made_by) == (name, "rule"))
        return min(self._targets(name), key=lambda target: taken[target])

    async def _send_what_is_due(self) -> list[Handoff]:
        """Returns the handoffs that lead to the next visit. With none, the swarm is done."""
        self._waiting = self._in_order(self._waiting)
        while handoff := next(filter(self._is_due, self._waiting), None):
            await self._rules.catch_up()
            self._rules.budget.spend_handoffs()
            self._waiting.remove(handoff)
            handoff = structs.replace(handoff, waiting=tuple(self._waiting))
            journal = self._rules.journal
            pauses = self._rules.observation.pauses
            journal.emit(await pauses.pause_if_asked(handoff, self._team.members, journal))
        return self._arriving()

    def _is_due(self, handoff: Handoff) -> bool:
        """Handoffs to one agent from different senders share a visit. The reviewer waits for everyone."""
        arriving = self._arriving()
        if not arriving or arriving[0].target == self._team.reviewer:
            return True
        return handoff.target == arriving[0].target and handoff.source not in {a.source for a in arriving}

    def _arriving(self) -> list[Handoff]:
        """The handoffs to the next agent, from the events, which hold edits and what a fork inherited."""
        sent = self._in_order(handoff.event for handoff in self._state.undelivered)
        return [event for event in sent if event.target == sent[0].target]

    def _in_order(self, handoffs: Iterable[Handoff]) -> list[Handoff]:
        """The reviewer goes last, so that it sees everything once."""
        return sorted(handoffs, key=lambda handoff: handoff.target == self._team.reviewer)


def _context(given: dict[str, Any]) -> dict[str, Any]:
    context = decoded(given.get("context"))
    if isinstance(context, dict):
        return {key if key.strip() else "context": value for key, value in context.items()}
    return {"context": context} if context else {}
