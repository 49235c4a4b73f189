"""Compares what a sender had with what the receiver's model got."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from research.checks.citations import page_of
from research.run.events import REVIEW_TOOL
from research.run.records import Hop, ModelCall, Visit
from research.run.state import RunState

# Text is compared by its letters and digits alone, in runs of this many.
_PROBE = 12
_FEW = 150
# In UTF-8 bytes of letters and digits: about 45 English words or 70 Japanese characters.
SUBSTANTIAL = 200
PROSE = "Prose"

_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})|x([0-9a-fA-F]{2})|([bfnrt])|([/'\"]))")
_NOT_LETTERS = re.compile(r"[\W_]+")
_SENTENCE_END = re.compile(r"[.!?](?=\s)|[。！？\n]|\\n|[\"'], ")
_URL = re.compile(r"https?://[!#-&*-;=?-Z^_a-z~]+")


@dataclass
class SenderText:
    """A piece of the sender's prose, or one of its tool results."""

    label: str
    text: str
    lost: tuple[tuple[int, int], ...] = ()
    """The spans of the text that the receiver did not get, and that count as a loss."""
    passed_over: tuple[tuple[int, int], ...] = ()
    """The spans that it did not get and that are no loss, such as a remark or an unused search hit."""
    lost_urls: tuple[str, ...] = ()
    sources: tuple[int, ...] = ()
    """Held as these numbered sources, which the reviewer and the writer get whoever comes next."""

    @property
    def lost_texts(self) -> list[str]:
        return [self.text[start:end].strip() for start, end in self.lost]


def sender_had(state: RunState, hop: Hop) -> list[SenderText]:
    """Nothing counts as lost until the receiver's model has been called."""
    had = list(_contents(hop.sender, hop.handoff.seq)) if hop.sender else []
    request = state.request(hop.first_call)
    if request is None or not had:
        return had
    received = _unescaped("\n".join(strings_in([request.system, request.messages])))
    sentences = [list(_sentences(item.text)) for item in had]
    wanted = {probe for each in sentences for _, _, probes in each for probe in probes}
    stream = letters(received)
    present = _found(wanted, stream)
    pages = set(map(page_of, _urls(received)))

    def arrived(probes: list[str]) -> bool:
        if len(probes[0]) < _PROBE:
            return probes[0] in stream
        return sum(probe in present for probe in probes) >= 0.8 * len(probes)

    for item, each in zip(had, sentences, strict=True):
        item.lost = _joined([(start, end) for start, end, probes in each if not arrived(probes)])
        urls = dict.fromkeys(_urls(_unescaped(item.text)))
        item.lost_urls = tuple(url for url in urls if page_of(url) not in pages)
    return had


def letters(text: str) -> str:
    return _NOT_LETTERS.sub("", _unescaped(text)).casefold()


def strings_in(value: Any) -> Iterator[str]:
    """Every key and value, as text."""
    if isinstance(value, dict):
        value = [part for pair in value.items() for part in pair]
    if isinstance(value, list):
        for item in value:
            yield from strings_in(item)
    else:
        yield str(value)


def _contents(visit: Visit, until: int) -> Iterator[SenderText]:
    for step in visit.steps:
        if isinstance(step, ModelCall):
            if text := step.text.strip():
                yield SenderText(PROSE, text)
        elif step.finished and step.finished.seq < until and step.succeeded and not step.is_handoff:
            if visit.review and step.started.tool == REVIEW_TOOL:
                continue  # Its result is only a receipt.
            result = step.finished
            yield SenderText(f"Result of {result.tool}", result.result, sources=result.sources)


def _sentences(text: str) -> Iterator[tuple[int, int, list[str]]]:
    """Spans with their probes. A span too short to probe is joined to the next."""
    start, cut, found = 0, 0, ""
    for end in (*(match.end() for match in _SENTENCE_END.finditer(text)), len(text)):
        found += letters(text[cut:end])
        cut = end
        if len(found) >= _PROBE or (found and end == len(text)):
            offsets = (*range(0, len(found) - _PROBE, _PROBE), max(0, len(found) - _PROBE))
            yield start, end, [found[offset : offset + _PROBE] for offset in offsets]
            start, found = end, ""


def _found(probes: set[str], stream: str) -> set[str]:
    """A search for each probe is quickest when they are few, and would be quadratic when they are many."""
    if len(probes) <= _FEW:
        return {probe for probe in probes if probe in stream}
    return probes.intersection(stream[start : start + _PROBE] for start in range(len(stream)))


def _joined(spans: list[tuple[int, int]]) -> tuple[tuple[int, int], ...]:
    joined: list[tuple[int, int]] = []
    for start, end in spans:
        if joined and joined[-1][1] == start:
            start = joined.pop()[0]
        joined.append((start, end))
    return tuple(joined)


def _urls(text: str) -> list[str]:
    return [url.rstrip(".,;:!?*_") for url in _URL.findall(text)]


def _unescaped(text: str) -> str:
    """Undoes JSON and repr escaping, however many times it was applied."""

    def character(match: re.Match[str]) -> str:
        if code := match[1] or match[2] or match[3]:
            return chr(min(int(code, 16), 0x10FFFF))
        return match[5] or " "

    if "\\" not in text:
        return text
    text = _ESCAPE.sub(character, re.sub(r"\\{2,}", r"\\", text))
    # JSON writes a rare kanji as two surrogates.
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
