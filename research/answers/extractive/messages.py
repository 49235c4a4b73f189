"""What the members tell each other, as lines of `Field: value`.

A model can pass on nothing but text, and the user can edit it at a handoff. So the fields are in the message,
where an edit changes what is searched for or quoted. A line that is not one of these fields is ignored.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from research.answers.extractive.passages import passages_of
from research.sources import prompt_blocks
from research.sources.mcp.results import confidence_in
from research.sources.prompt_blocks import PromptBlock
from research.text.display import one_line

_OPENING_CHARACTERS = 60
# A page's second passage is about as likely to answer as the first of the next page.
_LATER_PAGE = 1.1
_MOST_DIGITS = 3


class _Field(StrEnum):
    QUESTION = "Question"
    """The number of the mail's question that the lines after it are about. It is 1 if none is given."""
    SEARCH = "Search for"
    FOUND = "Sources found"
    """Begins the report of one search."""
    CONFIDENCE = "Confidence"
    PASSAGE = "Passage"
    """A source's id in brackets, and how one of its passages opens. The best comes first."""


_FIELDS = {each.value: each for each in _Field}

Search = tuple[int, str]
"""A question's number, and a phrase."""


@dataclass
class Report:
    """What one search found."""

    best_first: list[tuple[str, str]] = field(default_factory=list)
    """The id of a source, and how a passage of it opens. A source may hold other searches' passages too."""
    confidence: int | None = None
    """In percent, from a search that ranks passages and says how sure it is."""


def plan(phrases: Mapping[int, str], numbered: bool) -> str:
    lines = []
    for number, phrase in phrases.items():
        if numbered:
            lines.append(_line(_Field.QUESTION, number))
        lines.append(_line(_Field.SEARCH, phrase))
    return "\n".join(lines)


def searches_planned(messages: Sequence[str]) -> list[Search]:
    """The searches of the latest message that asks for any."""
    for message in reversed(messages):
        if searches := [(number, value) for number, name, value in _read(message) if name is _Field.SEARCH]:
            return searches
    return []


def report_on(result: str) -> Report:
    """Lists every passage of a search that ranks them, and only each source's first passage otherwise."""
    confidence = confidence_in(result.partition("<sources>")[0])
    places = []
    for rank, source in enumerate(sources_in(result)):
        passages = passages_of(source) or [""]
        for place, passage in enumerate(passages[:1] if confidence is None else passages):
            opening = one_line(passage, _OPENING_CHARACTERS).removesuffix("…")
            places.append((_LATER_PAGE * rank + place, source.attributes["id"], opening))
    return Report([(number, opening) for _, number, opening in sorted(places)], confidence)


def written_report(report: Report, number: int, numbered: bool) -> str:
    """It is empty when the search found nothing."""
    if not report.best_first:
        return ""
    lines = [_line(_Field.QUESTION, number)] if numbered else []
    lines.append(_line(_Field.FOUND, len({source for source, _ in report.best_first})))
    if report.confidence is not None:
        lines.append(_line(_Field.CONFIDENCE, f"{report.confidence}%"))
    lines += [_line(_Field.PASSAGE, f"[{source}] {opening}…") for source, opening in report.best_first]
    return "\n".join(lines)


def reports_in(messages: Sequence[str]) -> dict[int, list[Report]]:
    """The reports for each question's number, oldest first."""
    reports: dict[int, list[Report]] = defaultdict(list)
    for message in messages:
        report = None
        for number, name, value in _read(message):
            if name is _Field.FOUND:
                report = Report()
                reports[number].append(report)
            elif report and name is _Field.CONFIDENCE:
                report.confidence = _number(value.removesuffix("%"))
            elif report and name is _Field.PASSAGE:
                source, _, opening = value.removeprefix("[").partition("]")
                report.best_first.append((source, opening.strip().removesuffix("…")))
    return dict(reports)


def sources_in(text: str) -> list[PromptBlock]:
    return [each for each in prompt_blocks.read("source", text) if each.attributes.get("id", "").isdecimal()]


def _line(name: _Field, value: object) -> str:
    return f"{name}: {value}"


def _read(message: str) -> Iterator[tuple[int, _Field, str]]:
    """Each field and its value, with the number of the question that it is about."""
    number = 1
    for line in message.split("\n"):
        written, _, value = line.partition(":")
        name = _FIELDS.get(written)
        if name is _Field.QUESTION:
            number = _number(value.strip()) or number
        elif name and value.strip():
            yield number, name, value.strip()


def _number(written: str) -> int | None:
    return int(written) if written.isdecimal() and len(written) <= _MOST_DIGITS else None
