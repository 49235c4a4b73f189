"""Runs a team file for one question."""

from research import events as ev
from research.engine.observing.observer import Observer
from research.engine.outcome import Outcome
from research.engine.steering.crew import Crew, Equipment
from research.engine.steering.leading import Lead
from research.engine.steering.replying import conversation, last_word, reply
from research.engine.steering.research import research


class TeamRun:
    def __init__(self, equipment: Equipment, observer: Observer) -> None:
        self._crew = Crew(equipment, observer)
        self._team = equipment.team
        self._state = observer.journal.state

    async def run(self, fork: ev.Handoff | None) -> Outcome:
        crew, team = self._crew, self._team
        written = ""
        try:
            written = await crew.budget.within_run_time(self._work(fork))
        except Exception as error:
            crew.stop_for(error)
        broken = any(stop.broken for stop in crew.stops)
        if team.kind != "agent" and not team.orchestrator:
            written = last_word(team, self._state, broken)
        outcome = Outcome(
            written=written,
            ended="It ran to its end.",
            shortfalls=[stop.reason for stop in crew.stops],
            broken=broken,
            checked=team.searches,
            researched=self._researched(),
        )
        if team.orchestrator and not outcome.researched:
            outcome.ended = "No research was needed."
        # A stop already says why there is no score.
        elif (rounds := crew.rounds) and (rounds.latest or not crew.stops):
            if shortfall := rounds.shortfall():
                outcome.shortfalls.append(shortfall)
            else:
                outcome.ended = f"Passed review with {self._state.score}."
        return outcome

    async def _work(self, fork: ev.Handoff | None) -> str:
        """Returns what the orchestrator or the lone agent wrote."""
        crew, team = self._crew, self._team
        if team.orchestrator:
            lead = Lead(crew, team.orchestrator)
            return await (lead.go_on_from(fork) if fork else lead.answer())
        if team.kind == "agent":
            await crew.connect()
            return await reply(crew, crew.agent(team.first), conversation(crew))
        await research(crew, team.first, fork)
        return ""

    def _researched(self) -> bool:
        """Whether the answer ought to rest on sources. With no reviewer, agents may do without."""
        state = self._state
        if self._team.orchestrator:
            return bool(state.hops)
        searched = any(not call.is_handoff for visit in state.visits for call in visit.tools)
        barred = any(finding.kind == "source_unavailable" for finding in state.findings)
        return bool(self._team.reviewer) or searched or barred
