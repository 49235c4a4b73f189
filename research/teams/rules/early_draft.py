"""An answer that is begun while the reviewer scores. None of it joins the run unless it is kept."""

import asyncio
from collections.abc import AsyncGenerator
from typing import Any

from strands import Agent
from strands.middleware import InvokeModelContext, InvokeModelStage, ModelStopReason, TypedEvent
from strands.types.content import Messages

from research.observe.observation import Observation, stream
from research.probe import facts
from research.probe.scope import Probe
from research.run.events import Notice
from research.text.display import as_json

_BYTES_A_TOKEN = 4


class EarlyDraft:
    """It has a probe of its own, so that its text can be held back and its model hung up on."""

    def __init__(self, observation: Observation, agent: Agent, messages: Messages) -> None:
        self._observation = observation
        self._name = agent.name
        self._kept = asyncio.Event()
        self._held: list[facts.Text] = []
        self._is_asking = False
        self._usage: facts.Usage | None = {} if observation.reuse else None
        """What the call was billed for, once that is known."""
        self._probe = Probe(self._hear, shares_loop=True)
        self._probe.hold, self._probe.reusing = self._reuse, observation.probe.reusing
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

    def _hear(self, fact: facts.InvocationFact) -> None:
        if not self._kept.is_set():
            if fact["fact"] == "text":
                self._held.append(fact)
                return
            if fact["fact"] == "ended" and self._is_asking:
                self._report_dropped(fact["id"])
            self._is_asking |= fact["fact"] == "request"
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
        counted = " Its tokens are an estimate." if self._usage is None else ""
        text = f"The answer that {self._name} began during the review was dropped.{counted}"
        self._observation.journal.emit(Notice(text))

    def _estimate(self) -> facts.Usage:
        """A provider counts the tokens only at the end of a reply."""
        state = self._observation.journal.state
        request = state.request(state.last_call[self._name])
        given = as_json([request.system, request.tools, request.messages]) if request else ""
        written = "".join(fact["text"] for fact in self._held)
        return {"inputTokens": _tokens_in(given), "outputTokens": _tokens_in(written)}


def _tokens_in(text: str) -> int:
    return len(text.encode(errors="replace")) // _BYTES_A_TOKEN
