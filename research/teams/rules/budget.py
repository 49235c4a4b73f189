"""The limits of a run. Paused time and whatever a fork inherited do not count."""

import asyncio
import time
from collections.abc import AsyncGenerator, Collection, Coroutine
from typing import Any, TypeVar

from strands.middleware import InvokeModelContext, TypedEvent

from research.config.errors import UsageError
from research.config.settings import Limits
from research.models.prices import cost
from research.probe import facts
from research.run.events import Notice, Usage
from research.run.journal import Journal
from research.run.state import is_early_draft
from research.text.display import counted
from research.text.labels import label

T = TypeVar("T")
_TICK = 0.05


class LimitReached(Exception):
    def __init__(self, limit: str, setting: str, leaves_room: bool = False) -> None:
        self.reason = label("limit_reached", limit=limit, setting=setting)
        super().__init__(self.reason.english)
        self.leaves_room = leaves_room
        """The orchestrator may still write an answer from what was found."""


class Budget:
    def __init__(self, limits: Limits, journal: Journal) -> None:
        self._limits = limits
        self._journal = journal
        self._state = journal.state
        self._calls = 0
        self._handoffs = 0
        self._warned = False
        self._stopping: set[asyncio.Task[Any]] = set()

    def spend_call(self, agent: str, model: facts.Model) -> None:
        limits = self._limits
        usage = self._state.usage
        if limits.tokens and usage.tokens >= limits.tokens:
            raise LimitReached(f"{limits.tokens:,} tokens", "tokens")
        if limits.dollars and (usage.cost_usd or 0) >= limits.dollars:
            raise LimitReached(f"${limits.dollars:g}", "dollars")
        if limits.dollars and (usage.cost_usd is None or cost(model, Usage()) is None):
            self._do_without_a_price(model["id"] if usage.cost_usd is not None else "an earlier call")
        # The team's members must leave the last call to the orchestrator, for the answer.
        shape = self._state.shape
        keeps_one = shape.orchestrator not in (None, agent) and agent != shape.checker
        if not self.has_calls(2 if keeps_one else 1):
            raise LimitReached(
                counted(limits.model_calls, "model call"), "model_calls", leaves_room=keeps_one
            )
        self._calls += 1

    def _do_without_a_price(self, unpriced: str) -> None:
        """Whoever set a cap on spending must not get a run with none."""
        cause = f"The price of {unpriced} is unknown, so limits.dollars cannot stop this run."
        if not self._limits.tokens:
            raise UsageError(f"{cause} Set limits.tokens too, or remove limits.dollars, in the config file.")
        if not self._warned:
            self._warned = True
            self._journal.emit(Notice(f"{cause} Only limits.tokens can.", warning=True))

    def has_calls(self, count: int) -> bool:
        return self._calls + count <= self._limits.model_calls

    def spend_handoffs(self, count: int = 1) -> None:
        """Only handoffs between members count, and not an orchestrator's call or its return."""
        if self._handoffs + count > self._limits.handoffs:
            raise LimitReached(counted(self._limits.handoffs, "handoff"), "handoffs", leaves_room=True)
        self._handoffs += count

    async def within_run_time(self, work: Coroutine[Any, Any, T]) -> T:
        return await self._race(work, self._run_overrun())

    async def within_visit_time(self, work: Coroutine[Any, Any, T], agents: Collection[str]) -> T:
        return await self._race(work, self._visit_overrun(agents))

    async def _run_overrun(self) -> LimitReached:
        while (left := self._limits.run_seconds - self._state.seconds(time.time())) > 0:
            await asyncio.sleep(max(left, _TICK))
        return LimitReached(f"{self._limits.run_seconds:g} s for a run", "run_seconds")

    async def _visit_overrun(self, agents: Collection[str]) -> LimitReached:
        allowed = self._limits.visit_seconds
        state = self._state
        while True:
            # An early draft waits for the reviewer, so it is not timed until it is kept.
            timed = (each for each in state.running if each.arrivals or not is_early_draft(state, each))
            spent = {each.agent: each.seconds(time.time()) for each in timed if each.agent in agents}
            for agent, seconds in spent.items():
                if seconds >= allowed:
                    leaves_room = agent != state.shape.orchestrator
                    return LimitReached(f"{allowed:g} s for a visit to {agent}", "visit_seconds", leaves_room)
            await asyncio.sleep(max(allowed - max(spent.values(), default=0), _TICK))

    async def heed_stops(self, context: InvokeModelContext, proceed: Any) -> AsyncGenerator[TypedEvent, None]:
        """Lets a limit stop a model call while its reply streams.

        Strands works through a backlog of chunks without yielding to the loop, and a Graph then swallows
        every cancellation. So this yields now and then, and raises the cancellation itself.
        """
        yielded_at = time.monotonic()
        async for event in proceed(context):
            if self._stopping:
                raise asyncio.CancelledError
            yield event
            if time.monotonic() - yielded_at > _TICK:
                await asyncio.sleep(0)
                yielded_at = time.monotonic()

    async def _race(self, work: Coroutine[Any, Any, T], overrun: Coroutine[Any, Any, LimitReached]) -> T:
        working = asyncio.create_task(work)
        watching = asyncio.create_task(overrun)
        try:
            await asyncio.wait((working, watching), return_when=asyncio.FIRST_COMPLETED)
            if not working.done():
                raise watching.result()
            return working.result()
        finally:
            if not working.done():
                self._stopping.add(working)
                working.add_done_callback(self._stopping.discard)
                _insist_on_cancelling(working)
            watching.cancel()
            await asyncio.gather(working, watching, return_exceptions=True)


def _insist_on_cancelling(task: asyncio.Task[Any]) -> None:
    """A Graph reads its nodes through wait_for, which on Python 3.11 can swallow a cancel."""
    if task.cancel():
        task.get_loop().call_later(_TICK, _insist_on_cancelling, task)
