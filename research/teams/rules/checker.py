"""Runs the checker, the agent whose model judges the claims of an answer, beside the writer if it can."""

import asyncio
import time
from collections.abc import Coroutine, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from strands import Agent
from strands.hooks import AfterToolsEvent
from strands.tools.tools import PythonAgentTool
from strands.types.tools import ToolResult, ToolSpec, ToolUse

from research.answers import verdicts
from research.answers.checking import Draft
from research.answers.claims import Claim
from research.answers.verdicts import Batch, Judgement, Reply
from research.models.catalog import provider_info
from research.observe.observation import stream
from research.run.events import CHECK_TOOL
from research.teams.definition import AgentDefinition
from research.teams.rules.context import RuleContext
from research.teams.rules.search_tools import tool_result
from research.text.labels import Reason

_CALLS_AT_ONCE = 4
_LOOK_SECONDS = 0.05


class Checker:
    def __init__(self, rules: RuleContext, name: str) -> None:
        self.problems: list[Reason] = []
        """Why calls failed or could not be made."""
        self._rules = rules
        self._name = name
        self._state = rules.journal.state
        self._instructions = verdicts.instructions(rules.is_local)
        self._definition = AgentDefinition(self._instructions.prompt, tier=rules.team.checker_tier)
        self._takes_two_calls = provider_info(rules.started.provider).takes_two_calls
        self._slots = asyncio.Semaphore(_CALLS_AT_ONCE if self._takes_two_calls else 1)
        self._trial = asyncio.Lock()
        self._is_fit: bool | None = None
        self._calls: dict[tuple[str, Batch], asyncio.Task[Reply]] = {}
        """By their requests and claims."""
        self._known: dict[tuple[str, ...], Judgement] = {}
        """A claim that a second draft keeps as it was keeps its verdict, so that luck cannot clear it."""

    async def beside(self, writing: Coroutine[Any, Any, str]) -> str:
        """Waits for the work, and meanwhile has the finished paragraphs of its answer judged."""
        team = self._rules.team
        # In any other team, the text that streams may be a working note and not the answer.
        has_one_writer = team.orchestrator or team.kind == "agent"
        # Claims that are judged apart are put in another order, which needs the whole answer.
        if self._instructions.apart or not (has_one_writer and team.work_ahead and self._takes_two_calls):
            return await writing
        following = asyncio.create_task(self._follow())
        try:
            return await writing
        finally:
            following.cancel()

    async def judge(self, draft: Draft) -> Reply:
        """Claims that it could not get a verdict on have no judgement."""
        keys = _keys(draft.claims)
        judgements = {claim: self._known[key] for claim, key in keys.items() if key in self._known}
        # Even if every claim is known, one call must say which questions this draft leaves unanswered.
        new = [claim for claim in draft.claims if claim not in judgements] or draft.claims[-1:]
        calls = [self._call(draft, batch) for batch in verdicts.batches(new, self._instructions)]
        # A call on text that was then withdrawn is awaited too, so that its cost is counted.
        await asyncio.gather(*self._calls.values())
        for call in calls:
            judgements = call.result().judgements | judgements
        # Of two claims that read alike, the verdict of one that was faulted is kept.
        ranked = sorted(judgements.items(), key=lambda each: each[1].verdict in verdicts.FAULTING)
        self._known |= {keys[claim]: judgement for claim, judgement in ranked}
        return Reply(judgements, calls[-1].result().unanswered if calls else ())

    async def stop(self) -> None:
        for call in self._calls.values():
            call.cancel()
        await asyncio.gather(*self._calls.values(), return_exceptions=True)

    async def _follow(self) -> None:
        seen = ""
        while True:
            began = time.monotonic()
            finished_lines = self._state.draft.rpartition("\n")[0]
            if finished_lines != seen and self._state.sources:
                seen = finished_lines
                self._send_ahead(Draft.of(finished_lines, self._state, has_sources=True))
            # A very long answer is read less often, so that reading it takes a tenth of the time at most.
            await asyncio.sleep(max(_LOOK_SECONDS, 10 * (time.monotonic() - began)))

    def _send_ahead(self, draft: Draft) -> None:
        for batch in verdicts.batches(draft.claims, self._instructions):
            if draft.citations.cited and not batch.is_last:
                self._call(draft, batch)

    def _call(self, draft: Draft, batch: Batch) -> asyncio.Task[Reply]:
        request = self._request(draft, batch)
        if (request, batch) not in self._calls:
            self._calls[request, batch] = asyncio.create_task(self._judge_batch(draft, batch, request))
        return self._calls[request, batch]

    def _request(self, draft: Draft, batch: Batch) -> str:
        material = self._rules.attachments.for_checker(batch.claims, draft.claims)
        return verdicts.request(material, draft.shown, batch)

    async def _judge_batch(self, draft: Draft, batch: Batch, request: str) -> Reply:
        """The claims that a reply leaves out are asked about once more."""
        reply = Reply({})
        try:
            if not await self._rules.budget.within_run_time(self._may_check()):
                return reply
            reply = await self._ask(request, batch)
            if missed := tuple(c for c in batch.claims if c not in reply.judgements and not c.is_title):
                rest = replace(batch, claims=missed)
                again = await self._ask(f"{self._request(draft, rest)}\n\n{verdicts.REMINDER}", rest)
                unanswered = reply.unanswered if again.unanswered is None else again.unanswered
                reply = Reply(reply.judgements | again.judgements, reply.unanswered or unanswered)
        except Exception as error:
            self.problems.append(self._rules.stop_of(error, self._name).reason)
        return reply

    async def _may_check(self) -> bool:
        """A local model must first pass a trial, which calls that start together share."""
        async with self._trial:
            if self._is_fit is None:
                fault = await self._rules.local_models.checker_fault(self._definition.tier)
                self._is_fit = fault is None
                self.problems += [fault] if fault else []
        return self._is_fit

    async def _ask(self, request: str, batch: Batch) -> Reply:
        async with self._slots:
            agent = self._agent()
            budget = self._rules.budget
            await budget.within_run_time(budget.within_visit_time(self._visit(agent, request), [self._name]))
        uses = (block.get("toolUse") for message in agent.messages for block in message["content"])
        return verdicts.read([use["input"] for use in uses if use and use["name"] == CHECK_TOOL], batch)

    async def _visit(self, agent: Agent, request: str) -> None:
        self._rules.observation.translator.names.release(self._name)
        await stream(agent, request)

    def _agent(self) -> Agent:
        """Each call has an agent of its own, since a Strands agent does one thing at a time."""
        spec: ToolSpec = {
            "name": CHECK_TOOL,
            "description": verdicts.DESCRIPTION,
            "inputSchema": {"json": self._instructions.schema},
        }
        tool = PythonAgentTool(CHECK_TOOL, spec, _acknowledge)
        agent = self._rules.bare_agent(self._name, [tool], definition=self._definition)
        agent.add_hook(_end_turn, AfterToolsEvent)
        self._rules.local_models.attach(agent)
        return agent


async def _acknowledge(use: ToolUse, /, *_: Any, **__: Any) -> ToolResult:
    """The verdicts are read from the model's reply, which is there even when the call is not carried out."""
    return tool_result(use["toolUseId"], "Recorded.")


def _end_turn(event: AfterToolsEvent) -> None:
    event.end_turn = True


def _keys(claims: Sequence[Claim]) -> dict[Claim, tuple[str, ...]]:
    """What a claim means depends on what it stands under, and in prose on the sentence before it."""
    keys: dict[Claim, tuple[str, ...]] = {}
    for before, claim in pairwise([Claim(0, ""), *claims]):
        follows_on = claim.form != "row" and claim.start - before.end <= 1
        keys[claim] = (claim.under, before.text if follows_on else "", claim.text)
    return keys
