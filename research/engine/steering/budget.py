"""The limits of a run. Paused time and whatever a fork inherited do not count."""

import asyncio
import time
from collections.abc import Collection, Coroutine
from typing import Any, TypeVar

from research.settings import Limits
from research.state import RunState

T = TypeVar("T")
_TICK = 0.05


class LimitReached(Exception):
    def __init__(self, limit: str, setting: str, leaves_room: bool = False) -> None:
        super().__init__(f"Stopped at the limit of {limit} (limits.{setting}).")
        self.leaves_room = leaves_room
        """The orchestrator may still write an answer from what was found."""


class Budget:
    def __init__(self, limits: Limits, state: RunState) -> None:
        self._limits = limits
        self._state = state
        self._calls = 0

    def spend_call(self, agent: str) -> None:
        limits, usage = self._limits, self._state.usage
        if limits.tokens and usage.tokens >= limits.tokens:
            raise LimitReached(f"{limits.tokens:,} tokens", "tokens")
        if limits.dollars and (usage.cost_usd or 0) >= limits.dollars:
            raise LimitReached(f"${limits.dollars:g}", "dollars")
        # The last call is kept for the answer.
        kept = self._state.shape.orchestrator not in (None, agent)
        if self._calls + kept >= limits.model_calls:
            raise LimitReached(f"{limits.model_calls} model calls", "model_calls", leaves_room=kept)
        self._calls += 1

    def check_handoff(self) -> None:
        state = self._state
        made = sum(
            hop.handoff.kind in ("swarm", "edge") and not state.is_inherited(hop.handoff.seq)
            for hop in state.hops
        )
        if made >= self._limits.handoffs:
            raise LimitReached(f"{self._limits.handoffs} handoffs", "handoffs", leaves_room=True)

    async def within_run_time(self, work: Coroutine[Any, Any, T]) -> T:
        return await _race(work, self._run_overrun())

    async def within_visit_time(self, work: Coroutine[Any, Any, T], agents: Collection[str]) -> T:
        return await _race(work, self._visit_overrun(agents))

    async def _run_overrun(self) -> LimitReached:
        while (left := self._limits.run_seconds - self._state.seconds(time.time())) > 0:
            await asyncio.sleep(max(left, _TICK))
        return LimitReached(f"{self._limits.run_seconds:g} s for a run", "run_seconds")

    async def _visit_overrun(self, agents: Collection[str]) -> LimitReached:
        allowed, state = self._limits.visit_seconds, self._state
        while True:
            spent = {
                visit.agent: visit.seconds(time.time()) for visit in state.running if visit.agent in agents
            }
            for agent, seconds in spent.items():
                if seconds >= allowed:
                    leaves_room = agent != state.shape.orchestrator
                    return LimitReached(f"{allowed:g} s for a visit to {agent}", "visit_seconds", leaves_room)
            await asyncio.sleep(max(allowed - max(spent.values(), default=0), _TICK))


async def _race(work: Coroutine[Any, Any, T], overrun: Coroutine[Any, Any, LimitReached]) -> T:
    working, watching = asyncio.create_task(work), asyncio.create_task(overrun)
    try:
        await asyncio.wait((working, watching), return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise watching.result()
        return working.result()
    finally:
        working.cancel()
        watching.cancel()
        await asyncio.gather(working, watching, return_exceptions=True)
