"""Runs a team file for one question."""

from typing import Any

from strands import Agent
from strands.types.exceptions import MaxTokensReachedException

from research import events as ev
from research.engine.observing.observer import Observer
from research.engine.outcome import Outcome
from research.engine.python_team import messages_of
from research.engine.steering.crew import Crew, Equipment
from research.engine.steering.leading import Lead
from research.engine.steering.research import Stop, research
from research.engine.steering.searching import report


class TeamRun:
    def __init__(self, equipment: Equipment, observer: Observer) -> None:
        assert observer.journal.state.started
        self._crew = Crew(equipment, observer)
        self._team = equipment.team
        self._library = equipment.library
        self._state = observer.journal.state
        self._started = observer.journal.state.started
        self._outcome = Outcome(checked=self._team.searches, researched=not self._team.orchestrator)
        self._lead: Lead | None = None

    async def run(self, fork: ev.Handoff | None) -> Outcome:
        crew, outcome = self._crew, self._outcome
        stop = None
        try:
            stop = await crew.budget.within_run_time(self._work(fork))
        except Exception as error:
            stop = Stop.by(error, crew)
        stops = [each for each in (self._lead and self._lead.stop, stop) if each]
        outcome.researched |= bool(self._lead and self._lead.researched)
        outcome.shortfalls += [each.reason for each in stops]
        outcome.broken = any(each.broken for each in stops)
        outcome.ended = "No research was needed." if not outcome.researched else "It ran to its end."
        if (
            crew.rounds
            and outcome.researched
            and not (self._lead and self._lead.stop)
            and (self._lead or not stop)
        ):
            self._judge(stop)
        if not self._lead and self._team.kind != "agent" and not outcome.broken:
            outcome.written = self._last_word()
        return outcome

    def _judge(self, stop: Stop | None) -> None:
        rounds = self._crew.rounds
        assert rounds
        if (shortfall := rounds.shortfall()) and (rounds.latest or not stop):
            self._outcome.shortfalls.append(shortfall)
        elif rounds.latest:
            self._outcome.ended = f"Passed review with {rounds.latest.score}."

    async def _work(self, fork: ev.Handoff | None) -> Stop | None:
        crew, team = self._crew, self._team
        if team.orchestrator:
            self._lead = Lead(crew, team.orchestrator, self._research)
            messages = await self._lead.resumed_messages(fork) if fork else self._conversation()
            return await self._reply(self._lead.agent, messages) if messages else None
        if team.kind == "agent":
            await self._connect()
            return await self._reply(crew.agent(team.first), self._conversation())
        if self._started.history:
            earlier = self._started.history[-1]
            crew.attachments.query += (
                f"\n\nThis follows up on: {earlier.question}\n\nAnswered with:\n{earlier.answer}"
            )
        return await self._research(team.first, fork)

    async def _research(self, entry: str, fork: ev.Handoff | None) -> Stop | None:
        await self._connect()
        return await research(self._crew, entry, fork)

    async def _connect(self) -> None:
        await self._library.connect()
        report(self._library.outages(), self._crew.journal)

    def _conversation(self) -> list[Any]:
        asked = self._crew.attachments.question
        history = tuple(ev.Turn(asked(turn.question), turn.answer) for turn in self._started.history)
        return [*messages_of(history), {"role": "user", "content": [{"text": asked(self._started.question)}]}]

    async def _reply(self, agent: Agent, messages: list[Any]) -> Stop | None:
        async def stream() -> str:
            reason = ""
            async for event in agent.stream_async(messages):
                reason = event["result"].stop_reason if "result" in event else reason
            return reason

        stop = None
        try:
            reason = await self._crew.budget.within_visit_time(stream(), [agent.name])
            if reason not in ("end_turn", "stop_sequence"):
                return Stop(
                    f"{agent.name}'s reply was stopped by the provider ({reason}). Reword the question.", True
                )
        except MaxTokensReachedException as error:
            stop = Stop.by(error, self._crew, agent.name)
        if not (self._lead and self._lead.silenced):
            self._outcome.written = self._state.last_call[agent.name].text
        return stop

    def _last_word(self) -> str:
        """The last thing written, or the draft when that is only an approval of it."""
        texts = [
            (visit.agent, visit.prose) for visit in self._state.visits if visit.agent != self._team.reviewer
        ]
        last = next((text for _, text in reversed(texts) if text), "")
        if self._team.draft is None:
            return last
        visit = self._state.latest.get(self._team.draft)
        if visit is None:
            return ""
        sent = [hop.handoff.message for hop in self._state.hops if hop.sender is visit]
        draft = max([visit.prose, *sent], key=len)
        final = self._state.visits[-1]
        finished = final.agent == self._team.last and not any(hop.sender is final for hop in self._state.hops)
        return last if finished and len(last) * 2 >= len(draft) else draft
