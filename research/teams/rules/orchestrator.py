"""The orchestrator calls for research if the question needs it, and writes the answer, early if it can."""

import asyncio
import copy
import re
from collections.abc import AsyncGenerator
from typing import Any

from msgspec import UNSET
from strands import Agent, ToolContext, tool
from strands.hooks import AfterInvocationEvent, AfterToolsEvent, BeforeInvocationEvent
from strands.middleware import InvokeModelContext, InvokeModelStage, ModelStopReason, TypedEvent
from strands.types.content import Messages

from research.answers.citations import check_citations
from research.answers.claims import claims_in
from research.answers.mail import has_a_question, questions_in, speaks_to_a_person
from research.config.errors import UsageError
from research.observe.observation import Observation, stream
from research.observe.usage import estimated_usage
from research.probe import facts
from research.probe.plain import SEALED, sealed_bytes
from research.probe.scope import Probe
from research.run import events as ev
from research.run.events import RESEARCH_TOOL, Notice
from research.run.state import RunState, early_searches
from research.sources.reference.query import read_query
from research.teams.rules.attachments import with_context
from research.teams.rules.context import RuleContext, Stop
from research.teams.rules.routing import research
from research.teams.rules.search_tools import tool_result
from research.teams.rules.writing import WRITE, conversation, reply
from research.text.display import counted
from research.text.figures import figures_in
from research.text.thinking import without_thinking

_ONCE = "Research was already done for this question. Write the answer now, from the sources you were given."
# The reviewer's call, the draft's, and the one that is kept for the answer if the draft is dropped.
_CALLS_FOR_A_DRAFT = 3


_SMALL_TALK_BYTES = 400
# A product's name is known by its capitals, as in S3, SQS, DynamoDB and "in Lambda".
_PRODUCT_NAME = re.compile("[A-Za-z][A-Z0-9]|[a-z] [A-Z][a-z]")


class Orchestrator:
    """Holds the orchestrator to its part: it calls for research once, and writes the answer once."""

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
        self._tool_replies_while_writing = 0
        self._from_memory = False
        if rules.drafts_early:
            rules.reviewer_hooks = {
                BeforeInvocationEvent: self._begin_draft,
                AfterInvocationEvent: self._drop_draft_if_failed,
            }

    async def answer(self, fork: ev.Handoff | None) -> str:
        rules = self._rules
        started = rules.started
        try:
            if fork:
                self._restore_messages(fork)
                await self._go_on_from(fork)
            elif rules.starts_by_rule and not started.history and plainly_needs_research(started.question):
                self._journal.emit(ev.AgentStarted(self._name, 1, 1, None, ()))
                await self._go_on_from(await self._call_for_research("", None))
            else:
                said = await self._decide()
                if self._from_memory:
                    rules.stops.clear()  # The void reply may have been cut short too.
                    await self._go_on_from(await self._call_for_research("", None))
                elif not self._state.handoffs:
                    return said
            return await self._write()
        finally:
            await self._drop_draft()

    @property
    def _research_call(self) -> ev.Handoff:
        return self._state.handoffs[0].event

    @property
    def _review(self) -> ev.Review | None:
        return self._rules.review_loop.latest if self._rules.review_loop else None

    def _agent_with_tool(self) -> Agent:
        @tool(name=RESEARCH_TOOL, context=True)
        async def execute_swarm_search(query: str, tool_context: ToolContext) -> str:
            """Have the research team search, review what it finds, and return numbered sources.

            Args:
                query: The question, complete enough to be understood without the conversation.
            """
            if self._state.handoffs:
                return _ONCE
            self._asked = copy.deepcopy(tool_context.agent.messages)
            return await self._delegate(
                await self._call_for_research(query, tool_context.tool_use["toolUseId"])
            )

        return self._rules.bare_agent(self._name, [execute_swarm_search])

    async def _decide(self) -> str:
        """Lets its model reply or call for research. That research is done by the time this returns."""
        agent = self._agent_with_tool()
        agent.add_hook(self._end_after_research, AfterToolsEvent)
        agent.add_hook(self._void_reply_from_memory, AfterInvocationEvent)
        return await reply(self._rules, self._name, stream(agent, conversation(self._rules)))

    def _writer(self, found: str) -> tuple[Agent, Messages]:
        """The agent that writes the answer, and its input.

        It is offered the research tool only if its messages use that tool, which Bedrock then requires.
        """
        agent = self._agent_with_tool() if self._asked else self._rules.bare_agent(self._name)
        agent.add_hook(self._stop_insisting, AfterToolsEvent)
        if not self._asked:
            return agent, conversation(self._rules, found)
        ids = [block["toolUse"]["toolUseId"] for block in self._asked[-1]["content"] if "toolUse" in block]
        texts = dict.fromkeys(ids, _ONCE) | {self._research_call.tool_use_id or "": f"{found}\n\n{WRITE}"}
        results: Any = [{"toolResult": tool_result(use, texts[use])} for use in ids]
        return agent, [*copy.deepcopy(self._asked), {"role": "user", "content": results}]

    async def _write(self) -> str:
        if self._found is None:
            return ""
        self._rules.observation.translator.names.release(self._name)
        writing = self._draft.keep() if self._draft else stream(*self._writer(self._found))
        written = await reply(self._rules, self._name, writing)
        return "" if self._tool_replies_while_writing > 1 else written

    async def _call_for_research(self, query: str, use_id: str | None) -> ev.Handoff:
        """Ends its visit and makes the handoff that calls for research. With no `use_id`, a rule calls."""
        visit = self._state.latest[self._name]
        self._journal.end_visit(visit, "done")
        # A small model may copy the tags around the question in place of what is inside them.
        is_blank = not query.replace("<question>", "").replace("</question>", "").strip()
        message = self._rules.attachments.query if is_blank else query.strip()
        call = ev.Handoff(
            self._name,
            self._rules.team.first,
            message,
            made_by="model" if use_id else "rule",
            cycle=visit.cycle,
            tool_use_id=use_id,
            kind="call",
        )
        return await self._pause_if_asked(call)

    def _restore_messages(self, fork: ev.Handoff) -> None:
        """Takes up the parent run's messages. A draft that the parent had begun does not go on here."""
        state = self._state
        for visit in state.running:
            self._journal.end_visit(visit, "stopped")
        if (self._research_call if state.handoffs else fork).tool_use_id:
            call = state.visits[0].last_call
            request = state.request(call)
            said = call and state.reply(call)
            if not (request and said and all(request.messages)):
                raise UsageError("The stored run lacks the orchestrator's messages. Ask the question again.")
            self._asked = [*request.messages, {"role": "assistant", "content": _as_sent(said)}]

    async def _go_on_from(self, handoff: ev.Handoff) -> None:
        """Does research that is not inside a live tool call, because a fork or a rule began it."""
        result = await self._delegate(handoff)
        if use_id := self._research_call.tool_use_id:
            done = ev.ToolFinished(self._name, RESEARCH_TOOL, result, use_id)
            self._journal.emit(done, self._state.visits[0])

    async def _delegate(self, handoff: ev.Handoff) -> str:
        """Runs from a handoff that is past its pause. Returns the result of the call for research."""
        rules = self._rules
        if handoff.kind == "call":
            self._journal.emit(handoff)
        rules.attachments.query = _with_context(self._research_call)
        if handoff.kind != "return":
            await research(rules, self._research_call.target, handoff if handoff.kind == "swarm" else None)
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
        """Whether there is anything to write from after a stop.

        If the first agent failed, an early search does not count, since it is chance whether it had ended.
        """
        state = self._state
        return state.found_sources and (len(state.handoffs) > 1 or not early_searches(state))

    def _return(self) -> ev.Handoff:
        state = self._state
        call = self._research_call
        review_loop = self._rules.review_loop
        said = review_loop.verdict() if review_loop else "Research is done."
        review = self._review.context if self._review else {}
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
        # After a failed review the next is likely to fail too, and a dropped draft is paid for.
        is_first_round = not self._state.reviews
        may_begin = (
            is_first_round and self._state.found_sources and rules.budget.has_calls(_CALLS_FOR_A_DRAFT)
        )
        # A cancelled reviewer is a local model that may not review, so no draft could be kept.
        if may_begin and not (is_reminder or event.cancel) and rules.observation.pauses.mode == "never":
            self._drafted_from = rules.attachments.for_orchestrator(reviewed=False)
            self._draft = EarlyDraft(rules.observation, *self._writer(self._drafted_from))

    async def _drop_draft_if_failed(self, _: AfterInvocationEvent) -> None:
        if self._review and not self._review.passed:
            await self._drop_draft()

    def _draft_stands(self) -> bool:
        """Whether the early draft can be kept. At a pause, the user may edit what it was written from."""
        rules = self._rules
        passed = bool(self._review and self._review.passed)
        return passed and not rules.stops and rules.observation.pauses.mode == "never"

    async def _drop_draft(self) -> None:
        draft, self._draft = self._draft, None
        if draft:
            await draft.drop()

    def _end_after_research(self, event: AfterToolsEvent) -> None:
        event.end_turn = bool(self._state.handoffs)

    def _stop_insisting(self, event: AfterToolsEvent) -> None:
        """If it calls for research again, it is told once to write. The next time, it is stopped."""
        self._tool_replies_while_writing += 1
        event.end_turn = self._tool_replies_while_writing > 1

    def _void_reply_from_memory(self, event: AfterInvocationEvent) -> None:
        rules = self._rules
        call = self._state.last_call.get(self._name)
        replied = call and call.finished and call.finished.stop_reason in ("end_turn", "max_tokens")
        if not (call and replied and rules.team.searches) or self._state.handoffs:
            return
        if _is_from_memory(without_thinking(call.text), rules.started.question, self._state):
            self._from_memory = True
            self._journal.emit(ev.Retrying(self._name, "replied without research"))
            self._journal.end_visit(self._state.latest[self._name], "done")


def _as_sent(stored: list[Any]) -> list[Any]:
    """A stored reply as the provider sent it.

    Encrypted reasoning that cannot be turned back into bytes is left out, as the provider would refuse it.
    """
    blocks = []
    for block in stored:
        if SEALED not in block.get("reasoningContent", ()):
            blocks.append(block)
        elif sealed := sealed_bytes(block["reasoningContent"][SEALED]):
            blocks.append({"reasoningContent": {SEALED: sealed}})
    return blocks


def _with_context(handoff: ev.Handoff) -> str:
    return with_context(handoff.message, handoff.context) or "(no message)"


class EarlyDraft:
    """An answer that is begun while the reviewer scores. None of its text joins the run unless it is kept.

    It has a probe of its own, so that its text can be held back and its model hung up on.
    """

    def __init__(self, observation: Observation, agent: Agent, messages: Messages) -> None:
        self._observation = observation
        self._name = agent.name
        self._kept = asyncio.Event()
        self._held: list[facts.Text] = []
        self._has_called_model = False
        self._usage: facts.Usage | None = {} if observation.reuse else None
        """What the call was billed for, once that is known."""
        self._probe = Probe(self._take_fact, shares_loop=True)
        self._probe.hold = self._reuse
        self._probe.reusing = observation.probe.reusing
        agent.add_middleware(InvokeModelStage, self._hold_the_end)
        self._writing = asyncio.create_task(self._write(agent, messages))

    async def keep(self) -> Any:
        """Shows what has been written, and waits for the agent's result."""
        self._kept.set()
        for fact in self._held:
            self._observation.translator(fact)
        return await self._writing

    async def drop(self) -> None:
        self._writing.cancel()
        await asyncio.gather(self._writing, return_exceptions=True)

    async def _write(self, agent: Agent, messages: Messages) -> Any:
        self._observation.translator.names.release(self._name)
        try:
            with self._probe.listening():
                return await stream(agent, messages)
        finally:
            self._probe.hang_up()

    async def _hold_the_end(
        self, context: InvokeModelContext, proceed: Any
    ) -> AsyncGenerator[TypedEvent, None]:
        """Whatever follows the first reply or its failure, such as a retry, waits until the draft is kept."""
        try:
            async for event in proceed(context):
                self._usage = event.get("event", {}).get("metadata", {}).get("usage", self._usage)
                if isinstance(event, ModelStopReason):
                    await self._kept.wait()
                yield event
        except Exception:
            self._usage = self._usage if self._held else {}
            await self._kept.wait()
            raise

    async def _reuse(self, step: facts.Step) -> facts.Answer | None:
        """A run that reuses replies pays for no draft that it may drop."""
        stored = await self._observation.answer(step)
        if step["fact"] == "request" and not stored:
            await self._kept.wait()
        return stored

    def _take_fact(self, fact: facts.InvocationFact) -> None:
        if not self._kept.is_set():
            if fact["fact"] == "text":
                self._held.append(fact)
                return
            if fact["fact"] == "ended" and self._has_called_model:
                self._report_dropped(fact["id"])
            self._has_called_model |= fact["fact"] == "request"
        self._observation.translator(fact)

    def _report_dropped(self, invocation: int) -> None:
        usage = self._estimate() if self._usage is None else self._usage
        self._observation.translator(
            {
                "fact": "reply",
                "id": invocation,
                "stop_reason": "cancelled",
                "usage": usage,
                "content": None,
                "reused": False,
            }
        )
        caveat = " Its tokens are an estimate." if self._usage is None else ""
        text = f"The answer that {self._name} began during the review was dropped.{caveat}"
        self._observation.journal.emit(Notice(text))

    def _estimate(self) -> facts.Usage:
        """The usage of a call that was hung up on, since a provider counts only at the end of a reply."""
        state = self._observation.journal.state
        request = state.request(state.last_call[self._name])
        return estimated_usage(request, "".join(fact["text"] for fact in self._held))


def plainly_needs_research(question: str) -> bool:
    """A guess from the question's words. Where it is False, the orchestrator's model decides.

    It holds for a question about a product and not about "you", a mail with questions, and a text that
    names an AWS service.
    """
    about_a_product = _asks_about_a_product(question) and not speaks_to_a_person(question)
    return bool(about_a_product or questions_in(question) or read_query(question).named)


def _is_from_memory(reply: str, question: str, state: RunState) -> bool:
    """Whether a reply that came without research states facts, and so must not stand.

    It is False for small talk, and for a reply that cites the conversation's sources. This is a guess, which
    errs towards research: a long greeting is researched, and so is any question that is not about "you".
    """
    checked = check_citations(reply, state.sources)
    claims = claims_in(checked.text, state.sources)
    return not checked.cited and bool(
        not 0 < len(reply.strip().encode()) <= _SMALL_TALK_BYTES
        or checked.findings
        or any(not figure.in_name for claim in claims for figure in figures_in(claim.text))
        or RESEARCH_TOOL in reply
        or questions_in(question)
        or _asks_about_a_product(question)
        or (has_a_question(question) and not speaks_to_a_person(question))
    )


def _asks_about_a_product(question: str) -> bool:
    return ("?" in question or "？" in question) and bool(_PRODUCT_NAME.search(question))
