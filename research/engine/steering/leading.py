"""The orchestrator's part: it calls for research once, and writes the answer once."""

import json
from collections.abc import Awaitable, Callable
from typing import Any

from strands import Agent, ToolContext, tool
from strands.hooks import AfterToolsEvent

from research import events as ev
from research.engine.steering.crew import Crew
from research.engine.steering.research import Stop
from research.pieces import unpack
from research.teams.definition import RESEARCH_TOOL
from research.text import counted

_WRITE = "Write the answer now, from these sources."
_ONCE = "Research was already done for this question. Write the answer now, from the sources you were given."
_REPEATS_ALLOWED = 1


class Lead:
    def __init__(
        self, crew: Crew, name: str, research: Callable[[str, ev.Handoff | None], Awaitable[Stop | None]]
    ):
        self.stop: Stop | None = None
        self.researched = False
        self.silenced = False
        """It was not asked to write, so whatever it said is no answer."""
        self._crew = crew
        self._name = name
        self._research = research
        self._journal = crew.journal
        self._repeats = 0
        self.agent = self._build()

    async def resumed_messages(self, fork: ev.Handoff) -> list[Any] | None:
        """Finishes the research that a fork starts in. Returns the orchestrator's messages from there."""
        state = self._journal.state
        visit = next(visit for visit in state.visits if visit.agent == self._name and visit.tools)
        call, use = visit.calls[-1], visit.tools[-1].started
        request = state.request(call)
        assert request and call.finished
        reply = unpack(call.finished.reply, state.pieces)
        result = await self._delegate(fork, fork=True)
        self._journal.emit(ev.ToolFinished(self._name, use.tool, result, use.tool_use_id))
        if self.silenced:
            return None
        ids = [block["toolUse"]["toolUseId"] for block in reply if "toolUse" in block]
        texts = {each: result if each == use.tool_use_id else _ONCE for each in ids}
        results = [
            {"toolResult": {"toolUseId": each, "status": "success", "content": [{"text": text}]}}
            for each, text in texts.items()
        ]
        return [
            *request.messages,
            {"role": "assistant", "content": reply},
            {"role": "user", "content": results},
        ]

    def _build(self) -> Agent:
        @tool(name=RESEARCH_TOOL, context=True)
        async def execute_swarm_search(query: str, tool_context: ToolContext) -> str:
            """Have the research team search, review what it finds, and return numbered sources.

            Args:
                query: The question, complete enough to be understood without the conversation.
            """
            if self.researched:
                self._repeats += 1
                self.silenced = self._repeats > _REPEATS_ALLOWED
                return _ONCE
            seat = self._crew.observer.watch_agent(agent)
            seat.leave("done")
            query, use_id = query.strip() or self._crew.attachments.query, tool_context.tool_use["toolUseId"]
            entry = self._crew.team.first
            return await self._delegate(
                ev.Handoff(self._name, entry, query, {}, "model", seat.cycle, use_id, "call")
            )

        agent = self._crew.agent(self._name)
        agent.tool_registry.register_tool(execute_swarm_search)
        agent.add_hook(self._end_turn, AfterToolsEvent)
        return agent

    def _end_turn(self, event: AfterToolsEvent) -> None:
        event.end_turn = self.silenced

    async def _delegate(self, handoff: ev.Handoff, fork: bool = False) -> str:
        """Runs from this handoff to the team's return. A fork's own handoff has had its edit already."""
        crew, state = self._crew, self._journal.state
        self.researched = True
        if handoff.kind == "call":
            handoff = await self._send(handoff, fork)
        call = next(hop.handoff for hop in reversed(state.hops) if hop.handoff.kind == "call")
        crew.attachments.query = _with_context(call)
        if handoff.kind != "return":
            self.stop = await self._research(call.target, handoff if handoff.kind == "swarm" else None)
            if self.stop and not (self.stop.leaves_room and state.sources):
                self.silenced = True
                return self.stop.reason
            handoff, fork = self._return(call), False
        elif stopped := handoff.context.get("stopped"):
            self.stop = Stop(str(stopped))
        handoff = await self._send(handoff, fork)
        return f"{crew.attachments.for_orchestrator()}\n\n{_with_context(handoff)}\n\n{_WRITE}"

    def _return(self, call: ev.Handoff) -> ev.Handoff:
        state, rounds = self._journal.state, self._crew.rounds
        last = next(
            (visit.agent for visit in reversed(state.visits) if visit.agent != self._name), call.target
        )
        said = self.stop.reason if self.stop else rounds.verdict() if rounds else "Research is done."
        context: dict[str, Any] = {"sources": list(state.sources)}
        if rounds and rounds.latest:
            context |= {"score": rounds.latest.score, "gaps": list(rounds.latest.gaps)}
        if self.stop:
            context["stopped"] = self.stop.reason
        message = f"{counted(len(state.sources), 'source')}. {said}"
        return ev.Handoff(last, self._name, message, context, "rule", call.cycle, call.tool_use_id, "return")

    async def _send(self, handoff: ev.Handoff, edited: bool) -> ev.Handoff:
        if not edited:
            targets = self._journal.state.shape.targets_for(handoff)
            handoff = await self._crew.observer.gate.let_through(handoff, targets, self._journal)
        self._journal.emit(handoff)
        return handoff


def _with_context(handoff: ev.Handoff) -> str:
    context = json.dumps(handoff.context, ensure_ascii=False)
    return f"{handoff.message}\nContext: {context}" if handoff.context else handoff.message or "(no message)"
