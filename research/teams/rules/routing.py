"""The rules of a swarm: which handoffs stand, in which order they run, and what happens without one."""

from collections import Counter
from collections.abc import Iterable
from functools import partial
from typing import Any

from msgspec import structs
from strands.hooks import AfterNodeCallEvent, AfterToolsEvent, BeforeToolCallEvent
from strands.middleware import InvokeModelContext, InvokeModelStage
from strands.multiagent import Swarm

from research.observe import swarm_state
from research.probe.teams import is_going
from research.run.events import HANDOFF_TOOL, REVIEW_TOOL, Handoff
from research.teams.rules.budget import LimitReached
from research.teams.rules.context import RuleContext
from research.teams.rules.review import decoded


class Router:
    def __init__(self, rules: RuleContext, swarm: Swarm) -> None:
        self._rules = rules
        self._team = rules.team
        self._swarm = swarm
        self._state = rules.journal.state
        self._waiting: list[Handoff] = []
        swarm.add_hook(self._after_node, AfterNodeCallEvent)
        for name, node in swarm.nodes.items():
            node.executor.add_middleware(InvokeModelStage.Input, partial(self._offer_targets, name))
            node.executor.hooks.add_callback(BeforeToolCallEvent, partial(self._vet, name))
            node.executor.hooks.add_callback(AfterToolsEvent, partial(self._end_turn, name))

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
        targets, offered = self._targets(name), []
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

    def _vet(self, name: str, event: BeforeToolCallEvent) -> None:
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

    def _end_turn(self, name: str, event: AfterToolsEvent) -> None:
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
        swarm_state.steer(self._swarm, self._state, due)

    def _by_rule(self, name: str) -> list[Handoff]:
        rounds, cycle = self._rules.rounds, self._state.latest[name].cycle
        if rounds and name == self._team.reviewer:
            review, back = rounds.latest, [*self._team.targets(name), self._team.first][0]
            if review is None or not rounds.sends_back:
                return []
            return [Handoff(name, back, rounds.verdict(), review.context, "rule", cycle)]
        if name == self._team.last or not self._targets(name):
            return []
        message = f"{name} stopped without handing off. What it said and found is attached."
        return [Handoff(name, self._least_taken(name), message, {}, "rule", cycle)]

    def _least_taken(self, name: str) -> str:
        """Its first edge, unless the rule has tried that in this round. Else two agents could loop."""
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
            journal, pauses = self._rules.journal, self._rules.observation.pauses
            journal.emit(await pauses.pause_if_asked(handoff, self._team.members, journal))
        return self._arriving()

    def _is_due(self, handoff: Handoff) -> bool:
        """Handoffs to one agent from different senders share a visit. The reviewer waits for everyone."""
        arriving = self._arriving()
        if not arriving or arriving[0].target == self._team.reviewer:
            return True
        return handoff.target == arriving[0].target and handoff.source not in {a.source for a in arriving}

    def _arriving(self) -> list[Handoff]:
        """Read from the events, which hold the user's edits and whatever a fork's parent had sent."""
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
