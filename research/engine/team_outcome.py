"""Finds the answer of a team that was only observed, and what fell short."""

from collections.abc import Iterator

from research.engine.outcome import Outcome
from research.engine.stop_reasons import failure, stop_reason, stopped_early
from research.run.invocations import InvocationRecord
from research.run.shapes import shape_of
from research.run.state import RunState


def agent_outcome(agent: InvocationRecord) -> Outcome:
    if error := agent.ended["error"]:
        return Outcome(shortfalls=[failure(error, agent)], broken=True)
    if agent.ended["stop_reason"] == "interrupt":
        return Outcome(shortfalls=stopped_early(agent), broken=True)
    return Outcome(agent.ended["text"], f"{agent.last_name} ended its turn.", stopped_early(agent))


def team_outcome(team: InvocationRecord, state: RunState, inherited: int) -> Outcome:
    reason = stop_reason(team, inherited)
    if not team.completed:
        names = shape_of(team.subject).names
        said = next(filter(None, (v.prose for v in reversed(state.visits) if v.agent in names)), "")
        return Outcome("" if team.ended["errors"] else said, shortfalls=[reason], broken=True)
    ends = list(_last_agents(team, {hop.sender.id for hop in state.hops if hop.sender}))
    written = "\n\n".join(agent.ended["text"] or agent.prose for agent in ends)
    return Outcome(written, reason, [early for agent in ends for early in stopped_early(agent)])


def _last_agents(record: InvocationRecord, senders: set[int]) -> Iterator[InvocationRecord]:
    """A swarm's answer is that of its last agent. A graph's is that of every node that nothing followed."""
    if not record.is_team:
        yield record
        return
    members = [member for member in record.nodes.values() if member.visits]
    last = [max(members, key=lambda member: member.visits[-1].id)]
    if record.subject["kind"] == "graph":
        last = [member for member in members if member.visits[-1].id not in senders] or last
    for member in last:
        yield from _last_agents(member, senders)
