"""Asks questions through the whole no-account pipeline: python -m benchmarks.questions [SET…] [--misses]

A result is good when its passages hold one of the question's facts, word for word. A missed target exits 1.
Each kind of question has one set for tuning, and one held-out set that is never read while tuning. A question
from a public post was reworded by a model, and `source_url` credits the post. All facts are model-labelled.
"""

import argparse
import asyncio
import html
import json
import os
import re
import statistics
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from botocore.loaders import Loader

from research.config.settings import Settings
from research.engine.session import Session
from research.run.events import RunFinished
from research.text.labels import catalogue

FOLDER = Path(__file__).with_suffix("")
# The least share of good results. Only the held-out sets were never tuned on.
TARGETS = {
    "short-tuning": 0.65,
    "short-held-out": 0.65,
    "posts-tuning": 0.6,
    "posts-held-out": 0.6,
    "off-topic-tuning": 0.8,
    "off-topic-held-out": 0.8,
}
GOOD_OF_COMPLETED = 0.75
MEDIAN_CHARACTERS = 2_500


@dataclass(frozen=True)
class Question:
    question: str
    service: str = ""
    operations: tuple[str, ...] = ()
    facts: tuple[str, ...] = ()
    """A result that holds any one of them is good. It is empty if the reference cannot answer."""
    kind: str = ""
    """What the post asks for, such as "how-to". It is empty unless the question comes from a post."""

    @property
    def is_off_topic(self) -> bool:
        return not (self.facts or self.kind)

    def held_by(self, text: str) -> bool:
        return any(fact in text for fact in self.facts)

    def is_met_by(self, run: RunFinished) -> bool:
        if self.is_off_topic:
            return run.status == "partial" and run.written.startswith(
                tuple(catalogue()["nothing_relevant"].values())
            )
        return self.held_by(run.written)

    def is_in_botocore(self) -> bool:
        """Read from botocore itself, so that a fault in our index cannot excuse a miss."""
        if not self.service:
            return True
        model = _model(self.service)
        operations = [model["operations"].get(name, {}) for name in self.operations]
        markup = " ".join(_documentation(operations, model["shapes"], set())).replace("</p>", " ")
        return self.held_by(" ".join(html.unescape(re.sub("<[^>]+>", "", markup)).split()))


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
    return [
        Question(
            row["question"],
            row.get("service", ""),
            tuple(row.get("operations", ())),
            (row["fact"],) if "fact" in row else tuple(row.get("facts", ())),
            row.get("kind", ""),
        )
        for row in map(json.loads, lines)
    ]


async def ask(session: Session, question: str) -> RunFinished:
    *_, last = [event async for event in session.ask(question)]
    assert isinstance(last, RunFinished)
    return last


async def measure(session: Session, name: str, show_misses: bool) -> bool:
    questions = load(name)
    for question in questions:
        if not question.is_in_botocore():
            print(f"This botocore no longer says {question.facts}: {question.question}", file=sys.stderr)
    runs = [(question, await ask(session, question.question)) for question in questions]
    answerable = sum(bool(question.facts) or question.is_off_topic for question in questions)
    good = [run for question, run in runs if question.is_met_by(run)]
    completed = sum(run.status == "completed" for _, run in runs)
    earned = sum(run.status == "completed" for run in good)
    median = statistics.median(len(run.answer) for _, run in runs)
    shares = _share(len(good), answerable), _share(earned, completed), _share(earned, len(good))
    print(f"| {name} | {' | '.join(shares)} | {median:,.0f} |")
    for question, run in runs if show_misses else ():
        if not question.is_met_by(run) and (
            question.facts or question.is_off_topic or run.status == "completed"
        ):
            print(f"{run.status}: {question.question} {question.facts}", file=sys.stderr)
    is_earned = earned >= GOOD_OF_COMPLETED * completed
    return len(good) >= TARGETS[name] * answerable and is_earned and median < MEDIAN_CHARACTERS


def _share(part: int, whole: int) -> str:
    return f"{part}/{whole} ({part / whole:.0%})" if whole else "none"


def reference_as_a_server(folder: Path) -> str:
    """Writes an MCP file that runs the reference as a server, so that it gets only what any server would."""
    home = {name: value for name, value in os.environ.items() if name == "RESEARCH_TUI_HOME"}
    entry = {"command": sys.executable, "args": ["-m", "research.sources.reference"], "env": home}
    (path := folder / "mcp.json").write_text(json.dumps({"mcpServers": {"reference": entry}}))
    return str(path)


async def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", metavar="SET", help=f"any of {', '.join(TARGETS)}; all by default")
    parser.add_argument("--misses", action="store_true", help="list the questions that were missed")
    parser.add_argument("--as-server", action="store_true", help="search with only what a server is sent")
    arguments = parser.parse_args()
    if unknown := set(arguments.sets) - set(TARGETS):
        parser.error(f"no set is named {', '.join(unknown)}")
    print("| Set | Good, of answerable | Good, of `completed` | `completed`, of good | Median characters |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        servers = reference_as_a_server(Path(folder)) if arguments.as_server else None
        with closing(Session(Settings(offline=True, record=False, mcp_config=servers))) as session:
            met = [await measure(session, name, arguments.misses) for name in arguments.sets or TARGETS]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
