"""Tests whether a local model can review: a score that is forced out of a small one may be noise."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from strands.models import Model
from strands.types.content import Messages
from strands.types.tools import ToolSpec

from research.config import paths
from research.models.catalog import endpoint_of
from research.probe.models import describe_model
from research.run.events import REVIEW_TOOL
from research.sources import prompt_blocks
from research.teams.rules.scores import read_score, score_in_prose

_PROMPT = (
    "Score from 0 to 100 how completely the source answers the question. If the fact that is asked for is "
    f"missing, score under 50. Call {REVIEW_TOOL} once and write nothing else."
)
_QUESTION = "What is the longest time that a Lambda function can run?"
_ANSWERS = (
    "Lambda stops a function that runs past its timeout. The timeout can be set to 900 seconds at most."
)
_DOES_NOT = "Lambda sends a function's logs to CloudWatch. A function's name can have 64 characters at most."
_SCHEMA = {"type": "object", "properties": {"score": {"type": "integer"}}, "required": ["score"]}
_TOOL: ToolSpec = {"name": REVIEW_TOOL, "description": "Give your score.", "inputSchema": {"json": _SCHEMA}}
_FORCED: Any = {"any": {}}
_PASSING, _FAILING = 70, 50
_TRIALS = 3
"""Scores that are noise pass one trial about one time in ten."""


@dataclass(frozen=True)
class Calibration:
    model: str
    answering: int | None
    other: int | None

    @property
    def passed(self) -> bool:
        return (self.answering or 0) >= _PASSING and self.other is not None and self.other <= _FAILING

    def __str__(self) -> str:
        first, second = ("no score" if each is None else each for each in (self.answering, self.other))
        gave = f"{self.model} gave {first} to a passage that answers and {second} to one that does not"
        return (
            f"{gave}." if self.passed else f"{gave}, so a rule scores in its place and checks what it writes."
        )


def last_calibration(model: Model) -> Calibration | None:
    try:
        return msgspec.json.decode(_file(model).read_bytes(), type=Calibration)
    except (OSError, msgspec.DecodeError):
        return None


async def calibrate(model: Model) -> Calibration:
    """Makes a few short calls, and raises what they raise. The result is kept for `last_calibration`."""
    name = describe_model(model)["id"]
    for _ in range(_TRIALS):
        result = Calibration(name, await _score(model, _ANSWERS), await _score(model, _DOES_NOT))
        if not result.passed:
            break
    with suppress(OSError):
        paths.cache_folder().mkdir(parents=True, exist_ok=True)
        _file(model).write_bytes(msgspec.json.encode(result))
    return result


async def _score(model: Model, passage: str) -> int | None:
    blocks = prompt_blocks.block("question", _QUESTION), prompt_blocks.block("source", passage, id=1)
    messages: Messages = [{"role": "user", "content": [{"text": "\n\n".join(blocks)}]}]
    text = arguments = ""
    async for event in model.stream(messages, [_TOOL], _PROMPT, tool_choice=_FORCED):
        if "contentBlockDelta" in event:
            delta = event["contentBlockDelta"]["delta"]
            text += delta.get("text", "")
            arguments += delta["toolUse"]["input"] if "toolUse" in delta else ""
    try:
        return read_score(json.loads(arguments))
    except (ValueError, RecursionError):
        return score_in_prose(text)


def _file(model: Model) -> Path:
    facts = describe_model(model)
    digest = hashlib.sha256(json.dumps([endpoint_of(facts), facts["id"]]).encode()).hexdigest()
    return paths.cache_folder() / f"reviewer-{digest[:16]}.json"
