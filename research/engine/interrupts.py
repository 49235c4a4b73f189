"""Asks the user to answer the interrupts at which a Python team has stopped."""

import asyncio
import sys
from collections.abc import Iterable
from typing import Any

from research.engine.team_input import TeamInput
from research.probe.plain import plain_data
from research.run.invocations import interrupt_text
from research.run.text import one_line

_PROMPT_CHARACTERS = 2000


async def responses_to(interrupts: Iterable[Any]) -> list[Any]:
    """Empty if there is nobody to ask."""
    responses = []
    for each in interrupts if isinstance(sys.stdin, TeamInput) or sys.stdin.isatty() else ():
        print(one_line(interrupt_text(each.name, plain_data(each.reason)), _PROMPT_CHARACTERS))
        if not (line := await asyncio.to_thread(sys.stdin.readline)):
            return []
        responses.append({"interruptResponse": {"interruptId": each.id, "response": line.rstrip("\r\n")}})
    return responses
