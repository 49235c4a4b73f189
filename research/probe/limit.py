"""The probe's half of `--max-cost`: it asks before each model call, and tells what each one used.

The listener knows the prices and hears from all of the program's processes, so it keeps the sum and decides.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress

from . import facts

_NO_LISTENER = "No model is called, since research-tui is not there to hold this program to its --max-cost."


class CostLimitError(RuntimeError):
    """A model call was refused. Trying it again costs nothing, and is refused again."""


class Limit:
    """Each question has an awaitable form for Strands, and a blocking one for clients that block."""

    def __init__(self, ask: Callable[[facts.CostFact], Future[facts.Answer | None]]) -> None:
        self._ask = ask

    async def refusal(self, model: facts.Model | None) -> str:
        """Why the call may not start. Empty if it may."""
        try:
            return _reason(await asyncio.wrap_future(self._may_call(model)))
        except ConnectionError:
            return _NO_LISTENER

    def refusal_blocking(self, model: facts.Model | None) -> str:
        try:
            return _reason(self._may_call(model).result())
        except ConnectionError:
            return _NO_LISTENER

    def charge(self, model: facts.Model, usage: facts.Usage) -> Future[facts.Answer | None]:
        """Wait for the result, or another process could be asked to go on before the listener has this."""
        return self._ask({"fact": "spent", "ticket": 0, "model": model, "usage": usage})

    def _may_call(self, model: facts.Model | None) -> Future[facts.Answer | None]:
        return self._ask({"fact": "may_call", "ticket": 0, "model": model})


async def until_charged(charges: list[Future[facts.Answer | None]]) -> None:
    while charges:
        with suppress(ConnectionError):
            await asyncio.wrap_future(charges.pop())


def _reason(answer: facts.Answer | None) -> str:
    return answer["reason"] if answer and answer["kind"] == "refusal" else ""
