"""Decides a run's status from what happened, and ends its event stream."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from msgspec import UNSET

from research.observe.invocations import InvocationRecord, shape_of
from research.observe.stop_reasons import failure, is_refusal, node_shortfalls, stop_reason, stopped_early
from research.run import events as ev
from research.run.headline import answer_language, compose, headline
from research.run.journal import Journal
from research.run.state import RunState
from research.text.labels import Label, Reason, joined
from research.text.thinking import without_thinking


@dataclass
class Outcome:
    written: str = ""
    ended: Reason = ""
    """Why the run ended, for when nothing fell short."""
    shortfalls: list[Reason] = field(default_factory=list)
    """Each reason why the run cannot be called completed."""
    broken: bool = False
    """Something failed, as opposed to running into a limit."""

    def conclude(self, journal: Journal) -> None:
        written = without_thinking(self.written)
        shortfalls = distinct(self.shortfalls)
        if not written.strip():
            self.fail(journal)
        elif shortfalls:
            above = headline("partial", shortfalls, answer_language(journal.state, written))
            finish(journal, "partial", *shortfalls, answer=compose([above], written), written=written)
        else:
            finish(journal, "completed", self.ended, answer=compose([], written), written=written)

    def fail(self, journal: Journal) -> None:
        reasons = distinct(self.shortfalls) or distinct([self.ended, "It wrote no answer. Ask again."])
        finish(journal, "failed", *reasons)


def distinct(reasons: Iterable[Reason]) -> list[Reason]:
    """In their order, without repeats or empty ones."""
    return list({str(reason): reason for reason in reasons if reason}.values())


def finish(
    journal: Journal, status: ev.Status, *reasons: Reason, answer: str = "", written: str = ""
) -> None:
    state = journal.state
    for visit in state.running:
        journal.end_visit(visit, "stopped")
    sources = tuple(
        ev.SourceEntry(s.id, s.title, s.url, s.published, s.is_read_in_part or UNSET, s.shortened or UNSET)
        for s in state.sources.values()
    )
    has_label = any(isinstance(reason, Label) for reason in reasons)
    journal.emit(
        ev.RunFinished(
            status,
            joined(reasons, "en"),
            answer,
            sources,
            state.usage,
            state.score,
            written,
            reasons=reasons if has_label else UNSET,
        )
    )


def agent_outcome(agent: InvocationRecord) -> Outcome:
    if error := agent.error:
        return Outcome(shortfalls=[failure(error, agent)], broken=True)
    if agent.is_interrupted:
        return Outcome(shortfalls=[*stopped_early(agent)], broken=True)
    written = "" if agent.was_resumed else agent.result or _parting_words(agent)
    return Outcome(written, f"{agent.last_name} ended its turn.", [*stopped_early(agent)])


def _parting_words(agent: InvocationRecord) -> str:
    """The `stop` tool of strands_tools ends the loop on the reply that called it, which may have no text."""
    tools = agent.visits[-1].tools if agent.stop_reason == "tool_use" else []
    return next((call.finished.result for call in reversed(tools) if call.finished), "")


def team_outcome(team: InvocationRecord, state: RunState, inherited: int) -> Outcome:
    reason = stop_reason(team, inherited)
    if not team.completed:
        names = shape_of(team.subject).names
        visits = (each for each in reversed(state.visits) if each.agent in names and each.outcome != "failed")
        said = next(filter(None, (visit.prose for visit in visits)), "")
        # Whatever was paid for before a limit on cost is kept, as it is at any other limit.
        has_failed = not all(map(is_refusal, team.node_errors.values()))
        return Outcome("" if has_failed else said, shortfalls=[reason], broken=True)
    ends = list(_last_agents(team, {handoff.sender.id for handoff in state.handoffs if handoff.sender}))
    written = "\n\n".join(agent.result or agent.prose for agent in ends if not agent.error)
    early = (each for agent in ends for each in stopped_early(agent))
    return Outcome(written, reason, [*node_shortfalls(team), *early])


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
