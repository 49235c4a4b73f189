"""What the members tell each other, and how they read it back.

A model can pass on nothing but text, and the user can edit it at a handoff, which changes what is searched
for or shown. A fork reads the messages of a stored run, so each released wording must stay readable.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from research.answers.extractive.passages import passages_of
from research.sources import prompt_blocks
from research.sources.closeness import Closeness, closeness_in
from research.sources.prompt_blocks import PromptBlock
from research.text.display import counted, one_line

_OPENING_CHARACTERS = 60
# A page's second passage is about as likely to answer as the first of the next page.
_LATER_PAGE = 1.1
# When several members hand off to one, each message begins with the name of its sender.
_QUESTION = r"^(?:From [^\n:]+: )?(?:Question (\d{1,3})\. )?"
_SEARCH = re.compile(rf"{_QUESTION}Search for: (.+)", re.M)
_REPORT = re.compile(
    rf"{_QUESTION}Found \d+ sources?(?:, (\w+)(?: match|% sure))?\. Best first:((?:\n\[.*)*)", re.M
)

Search = tuple[int, str]
"""A question's number, and a phrase."""


@dataclass
class Report:
    """What one search found."""

    best_first: list[tuple[str, str]] = field(default_factory=list)
    """The id of a source, and how a passage of it opens. A source may hold other searches' passages too."""
    closeness: Closeness | None = None
    """From a search that ranks passages and rates their match."""


def plan(phrases: Mapping[int, str], numbered: bool) -> str:
    return "\n".join(f"{_about(number, numbered)}Search for: {phrase}" for number, phrase in phrases.items())


def searches_planned(messages: Sequence[str]) -> list[Search]:
    """The searches of the latest message that asks for any."""
    for message in reversed(messages):
        if searches := _SEARCH.findall(message):
            return [(int(number or 1), phrase.strip()) for number, phrase in searches]
    return []


def report_on(result: str) -> Report:
    """Lists every passage of a search that ranks them, and only each source's first passage otherwise."""
    closeness = closeness_in(result.partition("<sources>")[0])
    places = []
    for rank, source in enumerate(sources_in(result)):
        passages = passages_of(source) or [""]
        for place, passage in enumerate(passages[:1] if closeness is None else passages):
            opening = one_line(passage, _OPENING_CHARACTERS).removesuffix("…")
            places.append((_LATER_PAGE * rank + place, source.attributes["id"], opening))
    return Report([(number, opening) for _, number, opening in sorted(places)], closeness)


def written_report(report: Report, number: int, numbered: bool) -> str:
    """It is empty when the search found nothing."""
    if not report.best_first:
        return ""
    found = counted(len({source for source, _ in report.best_first}), "source")
    rating = "" if report.closeness is None else f", {report.closeness} match"
    passages = (f"[{source}] {opening}…" for source, opening in report.best_first)
    return "\n".join([f"{_about(number, numbered)}Found {found}{rating}. Best first:", *passages])


def reports_in(messages: Sequence[str]) -> dict[int, list[Report]]:
    """The reports for each question's number, oldest first."""
    reports: dict[int, list[Report]] = defaultdict(list)
    for number, rating, lines in _REPORT.findall("\n\n".join(messages)):
        passages = (line.removeprefix("[").partition("]") for line in lines.split("\n")[1:])
        best_first = [(source, opening.strip().removesuffix("…")) for source, _, opening in passages]
        reports[int(number or 1)].append(Report(best_first, Closeness.read(rating)))
    return dict(reports)


def sources_in(text: str) -> list[PromptBlock]:
    return [each for each in prompt_blocks.read("source", text) if each.attributes.get("id", "").isdecimal()]


def _about(number: int, numbered: bool) -> str:
    """Only the questions of a mail are numbered."""
    return f"Question {number}. " if numbered else ""
