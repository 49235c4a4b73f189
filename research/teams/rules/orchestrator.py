"""The orchestrator's part: research is called for once, and the answer is written once."""

import copy
import re
from typing import Any

from msgspec import UNSET
from strands import Agent, ToolContext, tool
from strands.hooks import AfterInvocationEvent, AfterToolsEvent, BeforeInvocationEvent
from strands.types.content import Messages

from research.config.errors import UsageError
from research.observe.observation import stream
from research.probe.plain import SEALED, sealed_bytes
from research.run import events as ev
from research.run.events import RESEARCH_TOOL
from research.run.state import early_searches
from research.teams.rules.attachments import with_context
from research.teams.rules.context import RuleContext, Stop
from research.teams.rules.early_draft import EarlyDraft
from research.teams.rules.multiagent import research
from research.teams.rules.replies import WRITE, conversation, in_one_call, reply
from research.teams.rules.search_tools import tool_result
from research.teams.rules.small_talk import is_from_memory, plainly_needs_research
from research.text.display import counted
from research.text.thinking import without_thinking

_ONCE = "Research was already done for this question. Write the answer now, from the sources you were given."
# A small model may copy the tag in place of what is inside it.
_NO_QUERY = re.compile(r"\s*(?:</?question>\s*)*")
# The reviewer's call, the draft's, and the one that is kept for the answer if the draft is dropped.
_CALLS_FOR_A_DRAFT = 3


class Orchestrator:
    def __init__(self, rules: RuleContext, name: str) -> None:
        self._rules = rules
        self._name = name
        self._journal = rules.journal
        self._state = rules.journal.state
        self._asked: Messages = []
        """Its messages, up to its call for research. Empty when a rule made that call."""
        self._found: str | None = None
        """What it is to write from. None while there is no research, and when a stop leaves no room."""
        self._draft: EarlyDraft | None = None
        self._drafted_from = ""
        self._turns_while_writing = 0
        self._from_memory = False
        if rules.drafts_early:
            rules.reviewer_hooks = {
                BeforeInvocationEvent: self._begin_draft,
                AfterInvocationEvent: self._judged,
            }

    async def answer(self, fork: ev.Handoff | None) -> str:
        rules, started = self._rules, self._rules.started
        try:
            if fork:
                self._recall(fork)
                await self._go_on_from(fork)
            elif rules.starts_by_rule and not started.history and plainly_needs_research(started.question):
                self._journal.emit(ev.AgentStarted(self._name, 1, 1, None, ()))
                await self._go_on_from(await self._call("", None))
            else:
                said = await self._decide()
                if self._from_memory:
                    rules.stops.clear()  # The void reply may have been cut short too.
                    await self._go_on_from(await self._call("", None))
                elif not self._state.handoffs:
                    return said
            return await self._write()
        finally:
            await self._drop_draft()

    @property
    def _call_made(self) -> ev.Handoff:
        return self._state.handoffs[0].event

    def _agent(self) -> Agent:
        """One that can call for research."""

        @tool(name=RESEARCH_TOOL, context=True)
        async def execute_swarm_search(query: str, tool_context: ToolContext) -> str:
            """Have the research team search, review what it finds, and return numbered sources.

            Args:
                query: The question, complete enough to be understood without the conversation.
            """
            if self._state.handoffs:
                return _ONCE
            self._asked = copy.deepcopy(tool_context.agent.messages)
            return await self._delegate(await self._call(query, tool_context.tool_use["toolUseId"]))

        return self._rules.bare_agent(self._name, [execute_swarm_search])

    async def _decide(self) -> str:
        """Its first turn, which ends with the research if it calls for any."""
        agent = self._agent()
        agent.add_hook(self._end_turn, AfterToolsEvent)
        agent.add_hook(self._void_reply_from_memory, AfterInvocationEvent)
        return await reply(self._rules, self._name, stream(agent, conversation(self._rules)))

    def _writer(self, found: str) -> tuple[Agent, Messages]:
        """It is offered its tool only where its messages use it, since Bedrock then insists."""
        if self._rules.local.distrusts(self._name) and self._state.sources:
            return self._rules.local.plain_request(in_one_call(self._rules.bare_agent(self._name)))
        agent = self._agent() if self._asked else self._rules.bare_agent(self._name)
        agent.add_hook(self._stop_insisting, AfterToolsEvent)
        if not self._asked:
            return agent, conversation(self._rules, found)
        ids = [block["toolUse"]["toolUseId"] for block in self._asked[-1]["content"] if "toolUse" in block]
        texts = dict.fromkeys(ids, _ONCE) | {self._call_made.tool_use_id or "": f"{found}\n\n{WRITE}"}
        results: Any = [{"toolResult": tool_result(use, texts[use])} for use in ids]
        return agent, [*copy.deepcopy(self._asked), {"role": "user", "content": results}]

    async def _write(self) -> str:
        if self._found is None:
            return ""
        self._rules.observation.translator.names.release(self._name)
        writing = self._draft.keep() if self._draft else stream(*self._writer(self._found))
        written = await reply(self._rules, self._name, writing)
        return "" if self._turns_while_writing > 1 else written

    async def _call(self, query: str, use_id: str | None) -> ev.Handoff:
        self._journal.end_visit(visit := self._state.latest[self._name], "done")
        message = self._rules.attachments.query if _NO_QUERY.fullmatch(query) else query.strip()
        route = self._name, self._rules.team.first
        call = ev.Handoff(*route, message, {}, "model" if use_id else "rule", visit.cycle, use_id, "call")
        return await self._pause_if_asked(call)

    def _recall(self, fork: ev.Handoff) -> None:
        """Takes up the parent run's messages. A draft that the parent had begun does not go on here."""
        state = self._state
        for visit in state.running:
            self._journal.end_visit(visit, "stopped")
        if (self._call_made if state.handoffs else fork).tool_use_id:
            call = state.visits[0].last_call
            request, said = state.request(call), call and state.reply(call)
            if not (request and said and all(request.messages)):
                raise UsageError("The stored run lacks the orchestrator's messages. Ask the question again.")
            self._asked = [*request.messages, {"role": "assistant", "content": _as_sent(said)}]

    async def _go_on_from(self, handoff: ev.Handoff) -> None:
        """For research that is not inside a live tool call: a fork's, or one that a rule began."""
        result = await self._delegate(handoff)
        if use_id := self._call_made.tool_use_id:
            done = ev.ToolFinished(self._name, RESEARCH_TOOL, result, use_id)
            self._journal.emit(done, self._state.visits[0])

    async def _delegate(self, handoff: ev.Handoff) -> str:
        """Runs from a handoff that is past its pause. Returns the result of the call for research."""
        rules = self._rules
        if handoff.kind == "call":
            self._journal.emit(handoff)
        rules.attachments.query = _with_context(self._call_made)
        if handoff.kind != "return":
            await research(rules, self._call_made.target, handoff if handoff.kind == "swarm" else None)
            if not self._draft_stands():
                await self._drop_draft()
            if rules.stops and not (rules.stops[-1].leaves_room and self._has_sources()):
                return str(rules.stops[-1].reason)
            handoff = self._return() if self._draft else await self._pause_if_asked(self._return())
        elif handoff.stopped:
            rules.stops.append(Stop(handoff.stopped))
        self._journal.emit(handoff)
        if self._draft:
            self._found = self._drafted_from
        else:
            self._found = f"{rules.attachments.for_orchestrator()}\n\n{_with_context(handoff)}"
        return f"{self._found}\n\n{WRITE}"

    def _has_sources(self) -> bool:
        """Whether an early search has ended by the time that the first agent fails is a matter of chance."""
        state = self._state
        return state.found_sources and (len(state.handoffs) > 1 or not early_searches(state))

    def _return(self) -> ev.Handoff:
        state, rounds, call = self._state, self._rules.rounds, self._call_made
        said = rounds.verdict() if rounds else "Research is done."
        review = rounds.latest.context if rounds and rounds.latest else {}
        context = {"sources": list(state.sources), **review}
        stopped = self._rules.stops[-1].reason if self._rules.stops else UNSET
        if stopped:
            said = context["stopped"] = str(stopped)
        members = self._rules.team.members
        last = next((visit.agent for visit in state.visits[::-1] if visit.agent in members), call.target)
        message = f"{counted(len(state.sources), 'source')}. {said}"
        return ev.Handoff(
            last,
            self._name,
            message,
            context,
            "rule",
            call.cycle,
            call.tool_use_id,
            "return",
            stopped=stopped,
        )

    async def _pause_if_asked(self, handoff: ev.Handoff) -> ev.Handoff:
        targets = self._rules.started.shape.targets_for(handoff)
        return await self._rules.observation.pauses.pause_if_asked(handoff, targets, self._journal)

    def _begin_draft(self, event: BeforeInvocationEvent) -> None:
        rules = self._rules
        is_reminder = bool(event.agent.messages)
        may_begin = self._state.found_sources and rules.budget.has_calls(_CALLS_FOR_A_DRAFT)
        may_begin = may_begin and not rules.local.distrusts(self._name)
        if may_begin and not is_reminder and rules.observation.pauses.mode == "never":
            self._drafted_from = rules.attachments.for_orchestrator(reviewed=False)
            self._draft = EarlyDraft(rules.observation, *self._writer(self._drafted_from))

    async def _judged(self, _: AfterInvocationEvent) -> None:
        if (rounds := self._rules.rounds) and rounds.latest and not rounds.latest.passed:
            await self._drop_draft()

    def _draft_stands(self) -> bool:
        """A pause drops it too, since the user may edit what the orchestrator is told."""
        rules = self._rules
        passed = bool(rules.rounds and rules.rounds.latest and rules.rounds.latest.passed)
        return passed and not rules.stops and rules.observation.pauses.mode == "never"

    async def _drop_draft(self) -> None:
        draft, self._draft = self._draft, None
        if draft:
            await draft.drop()

    def _end_turn(self, event: AfterToolsEvent) -> None:
        event.end_turn = bool(self._state.handoffs)

    def _stop_insisting(self, event: AfterToolsEvent) -> None:
        """If it calls for research again, it is told once to write. The next time, it is stopped."""
        self._turns_while_writing += 1
        event.end_turn = self._turns_while_writing > 1

    def _void_reply_from_memory(self, event: AfterInvocationEvent) -> None:
        rules, call = self._rules, self._state.last_call.get(self._name)
        replied = call and call.finished and call.finished.stop_reason in ("end_turn", "max_tokens")
        if not (call and replied and rules.team.searches) or self._state.handoffs:
            return
        if is_from_memory(without_thinking(call.text), rules.started.question, self._state):
            self._from_memory = True
            self._journal.emit(ev.Retrying(self._name, "replied without research"))
            self._journal.end_visit(self._state.latest[self._name], "done")


def _as_sent(stored: list[Any]) -> list[Any]:
    """An older run kept only a note of encrypted reasoning, which the provider would refuse."""
    blocks = []
    for block in stored:
        if SEALED not in block.get("reasoningContent", ()):
            blocks.append(block)
        elif sealed := sealed_bytes(block["reasoningContent"][SEALED]):
            blocks.append({"reasoningContent": {SEALED: sealed}})
    return blocks


def _with_context(handoff: ev.Handoff) -> str:
    return with_context(handoff.message, handoff.context) or "(no message)"
