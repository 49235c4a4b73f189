"""Runs a team file for one question."""

from research.engine.observation import Observation
from research.engine.outcome import Outcome
from research.engine.rules.context import RuleContext, TeamResources
from research.engine.rules.multiagent import research
from research.engine.rules.orchestrator import Orchestrator
from research.engine.rules.replies import conversation, last_word, reply
from research.engine.stop_reasons import inner_shortfalls
from research.run import events as ev


class TeamRun:
    def __init__(self, resources: TeamResources, observation: Observation) -> None:
        self._rules = RuleContext(resources, observation)
        self._team = resources.team
        self._state = observation.journal.state

    async def run(self, fork: ev.Handoff | None) -> Outcome:
        rules, team = self._rules, self._team
        written = ""
        try:
            written = await rules.budget.within_run_time(self._work(fork))
        except Exception as error:
            rules.stop_for(error)
        invocations = rules.observation.translator.invocations.values()
        by_tools = (each for each in list(invocations) if each.last_name not in team.agents)
        broken = any(stop.broken for stop in rules.stops)
        if team.kind != "agent" and not team.orchestrator:
            written = last_word(team, self._state, broken)
        outcome = Outcome(
            written=written,
            ended="It ran to its end.",
            shortfalls=[*(stop.reason for stop in rules.stops), *inner_shortfalls(by_tools)],
            broken=broken,
            checked=team.searches,
            researched=self._researched(),
        )
        if team.orchestrator and not outcome.researched:
            outcome.ended = "No research was needed."
        # A stop already says why there is no score.
        elif (rounds := rules.rounds) and (rounds.latest or not rules.stops):
            if shortfall := rounds.shortfall():
                outcome.shortfalls.append(shortfall)
            else:
                outcome.ended = f"Passed review with {self._state.score}."
        return outcome

    async def _work(self, fork: ev.Handoff | None) -> str:
        """Returns what the orchestrator or the lone agent wrote."""
        rules, team = self._rules, self._team
        if team.orchestrator:
            lead = Orchestrator(rules, team.orchestrator)
            return await (lead.go_on_from(fork) if fork else lead.answer())
        if team.kind == "agent":
            await rules.connect()
            return await reply(rules, rules.agent(team.first), conversation(rules))
        await research(rules, team.first, fork)
        return ""

    def _researched(self) -> bool:
        """Whether the answer ought to rest on sources. With no reviewer, agents may do without."""
        state = self._state
        if self._team.orchestrator:
            return bool(state.hops)
        searched = any(not call.is_handoff for visit in state.visits for call in visit.tools)
        barred = any(finding.kind == "source_unavailable" for finding in state.findings)
        return bool(self._team.reviewer) or searched or barred
