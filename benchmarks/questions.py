"""Asks questions through the whole no-account pipeline: python -m benchmarks.questions [SET…] [--misses]

An answer is good when it holds the question's fact, word for word. Exits 1 when a target is missed.
The held-out sets were drawn at random, and are never read while tuning.
"""

import argparse
import asyncio
import html
import json
import re
import statistics
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from botocore.loaders import Loader

from research.config.settings import Settings
from research.engine.session import Session
from research.models.extractive.quoting import NOTHING_RELEVANT
from research.run.events import RunFinished

FOLDER = Path(__file__).with_suffix("")
# The least share of good answers. Only the held-out sets were never tuned on.
TARGETS = {
    "first": 0.75,
    "development": 0.65,
    "held-out": 0.65,
    "off-topic-development": 0.8,
    "off-topic-held-out": 0.8,
}
MEDIAN_CHARACTERS = 4_500


@dataclass(frozen=True)
class Question:
    question: str
    service: str = ""
    operations: tuple[str, ...] = ()
    fact: str = ""
    """Empty when the question is not about AWS."""

    def answered_by(self, run: RunFinished) -> bool:
        if self.fact:
            return self.fact in run.answer
        return run.status == "partial" and run.written.startswith(NOTHING_RELEVANT)

    def is_answerable(self) -> bool:
        """Read from botocore itself, so that a fault in our index cannot excuse a miss."""
        if not self.fact:
            return True
        model = _model(self.service)
        operations = [model["operations"].get(name, {}) for name in self.operations]
        markup = " ".join(_documentation(operations, model["shapes"], set())).replace("</p>", " ")
        return self.fact in " ".join(html.unescape(re.sub("<[^>]+>", "", markup)).split())


@lru_cache(maxsize=8)
def _model(service: str) -> Any:
    return Loader().load_service_model(service, "service-2")


def _documentation(node: Any, shapes: dict[str, Any], seen: set[str]) -> Iterator[str]:
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        if isinstance(value, dict | list):
            yield from _documentation(value, shapes, seen)
        elif key == "documentation":
            yield value
        elif key == "shape" and value not in seen:
            seen.add(value)
            yield from _documentation(shapes[value], shapes, seen)


def load(name: str) -> list[Question]:
    lines = (FOLDER / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    return [Question(**json.loads(line)) for line in lines]


async def ask(session: Session, question: str) -> RunFinished:
    *_, last = [event async for event in session.ask(question)]
    assert isinstance(last, RunFinished)
    return last


async def measure(session: Session, name: str, show_misses: bool) -> bool:
    questions = load(name)
    for question in questions:
        if not question.is_answerable():
            print(f"This botocore no longer says {question.fact!r}: {question.question}", file=sys.stderr)
    runs = [await ask(session, question.question) for question in questions]
    good = [run for question, run in zip(questions, runs, strict=True) if question.answered_by(run)]
    missed = [
        (question, run)
        for question, run in zip(questions, runs, strict=True)
        if not question.answered_by(run)
    ]
    median = statistics.median(len(run.answer) for run in runs)
    completed = sum(run.status == "completed" for run in good)
    wrongly = sum(run.status == "completed" for _, run in missed)
    print(
        f"| {name} | {len(good)}/{len(runs)} ({len(good) / len(runs):.0%}) | {completed}/{len(good)} "
        f"| {wrongly}/{len(missed)} | {median:,.0f} |"
    )
    for question, run in missed if show_misses else ():
        print(f"{run.status}: {question.question} {question.fact!r}", file=sys.stderr)
    return len(good) >= TARGETS[name] * len(runs) and median < MEDIAN_CHARACTERS


async def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", metavar="SET", help=f"any of {', '.join(TARGETS)}; all by default")
    parser.add_argument("--misses", action="store_true", help="list the questions that were missed")
    arguments = parser.parse_args()
    if unknown := set(arguments.sets) - TARGETS.keys():
        parser.error(f"no set is named {', '.join(unknown)}")
    print("| Set | Good answers | Good, `completed` | Missed, `completed` | Median characters |")
    print("|---|---|---|---|---|")
    session = Session(Settings(offline=True, record=False))
    try:
        met = [await measure(session, name, arguments.misses) for name in arguments.sets or TARGETS]
    finally:
        session.close()
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
