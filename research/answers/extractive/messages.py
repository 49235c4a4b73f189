"""What the members tell each other, in words that they read back.

So a handoff that the user edits changes what is searched for, or what is quoted.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from research.answers.extractive.passages import passages_of
from research.sources import prompt_blocks
from research.sources.mcp.results import confidence_in
from research.sources.prompt_blocks import PromptBlock
from research.text.display import counted, one_line

_SEARCH_FOR = re.compile(r"^(?:Question (\d{1,3})\. )?Search for: (.+)", re.M)
_REPORT = re.compile(
    r"^(?:Question (\d{1,3})\. )?Found \d+ sources?(?:, (\d{1,3})% sure)?\. Best first:((?:\n\[.*)*)", re.M
)
_POINTER = re.compile(r"^\[(\d+)\] ?(.*?)…?$", re.M)
_OPENING_CHARACTERS = 60
# A page's second passage is about as likely to answer as the first of the next page.
_LATER_PAGE = 1.1

Search = tuple[int, str]
"""A question's number, and a phrase."""


@dataclass(frozen=True)
class Report:
    """What one search found."""

    best_first: tuple[tuple[str, str], ...]
    """The id of a source, and how a passage of it opens. A source may hold other searches' passages too."""
    confidence: int | None = None
    """In percent, from a search that ranks passages and says how sure it is."""


def plan(phrases: Mapping[int, str], numbered: bool) -> str:
    return "\n".join(f"{_about(number, numbered)}Search for: {phrase}" for number, phrase in phrases.items())


def searches_planned(said: Sequence[str]) -> list[Search]:
    for text in reversed(said):
        if found := _SEARCH_FOR.findall(text):
            return [(int(number or 1), phrase) for number, phrase in found]
    return []


def report(result: str, number: int, numbered: bool) -> str:
    """Empty when the search found nothing."""
    sources = sources_in(result)
    confidence = confidence_in(result.partition("<sources>")[0])
    places = [
        (_LATER_PAGE * rank + place, f"[{source.attributes['id']}] {one_line(passage, _OPENING_CHARACTERS)}")
        for rank, source in enumerate(sources)
        for place, passage in enumerate(passages_of(source)[: 1 if confidence is None else None] or [""])
    ]
    sure = "" if confidence is None else f", {confidence}% sure"
    opening = f"{_about(number, numbered)}Found {counted(len(sources), 'source')}{sure}. Best first:"
    return "\n".join([opening, *(line for _, line in sorted(places))]) if sources else ""


def reports_in(said: Sequence[str]) -> Mapping[int, Sequence[Report]]:
    """For each question's number, oldest first."""
    found = defaultdict(list)
    for number, sure, lines in _REPORT.findall("\n\n".join(said)):
        found[int(number or 1)].append(Report(tuple(_POINTER.findall(lines)), int(sure) if sure else None))
    return found


def sources_in(text: str) -> list[PromptBlock]:
    return [each for each in prompt_blocks.read("source", text) if each.attributes.get("id", "").isdecimal()]


def _about(number: int, numbered: bool) -> str:
    return f"Question {number}. " if numbered else ""
