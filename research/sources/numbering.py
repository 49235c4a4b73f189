"""Numbers the passages that were found, and chooses those that fit into a model's input."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from msgspec import UNSET

from research.run.events import Event, Evidence, EvidenceExtended
from research.run.records import Source, joined_spans
from research.sources.full_text import bm25
from research.sources.mcp.json_hits import is_message
from research.sources.passages import Passage
from research.text.words import terms

_CHUNK = re.compile(r"\S.{0,799}(?:\n\n|\Z)|\S.{0,799}(?:\s|\Z)|\S.{0,799}", re.S)


def enter(
    passage: Passage, agent: str, sources: Mapping[int, Source], emit: Callable[[Event], object]
) -> int:
    """Records the passage and returns its source's number. A page keeps one number when found again."""
    read = passage.read or UNSET
    for source in sources.values():
        if _is_from(passage, source):
            reads_more = joined_spans([*source.read, *passage.read]) != source.read
            if reads_more or not any(passage.text in known for known in source.passages):
                emit(EvidenceExtended(source.id, passage.text, read))
            return source.id
    number = len(sources) + 1
    tool = passage.tool or UNSET
    emit(Evidence(number, passage.title, passage.url, passage.published, passage.text, agent, tool, read))
    return number


def cannot_be_the_page(passage: Passage, sources: Mapping[int, Source]) -> bool:
    """Whether a short reply that stands for a whole page must be a message about it, in whatever language.

    A page is not shorter than what a search has quoted from it, and two pages are not the same few words.
    """
    if passage.read != ((0, None),) or not passage.url or not is_message(passage.text):
        return False
    return any(
        len(passage.text) < len(known) and passage.text not in known
        if source.url == passage.url
        else passage.text == known and source.read == [(0, None)]
        for source in sources.values()
        for known in source.passages
    )


def _is_from(passage: Passage, source: Source) -> bool:
    if source.url != passage.url:
        return False
    if passage.shares_url:
        is_alike = (source.title, source.published) == (passage.title, passage.published)
        return is_alike and passage.text in source.text
    return bool(passage.url) or source.title == passage.title


def within_budget(sources: Sequence[Source], topic: str, budget: int) -> tuple[list[Source], str]:
    """As much of the sources as fits, the most relevant parts first, and a sentence on what did not."""
    if sum(len(source.text) for source in sources) <= budget:
        return list(sources), ""
    chunks = [(source, text.strip()) for source in sources for text in _CHUNK.findall(source.text)]
    scores = bm25([(source.title, text) for source, text in chunks], set(terms(topic)))

    def precedence(index: int) -> tuple[float, bool]:
        """When scores tie, what this run found comes before what was carried over from an earlier one."""
        return -sum(scores[index].values()), chunks[index][0].found_by is None

    chosen = []
    cut = set()
    room = budget
    for index in sorted(range(len(chunks)), key=precedence):
        source, text = chunks[index]
        if (size := len(text) + len("\n\n")) <= room:
            chosen.append(index)
            room -= size
        else:
            cut.add(source.id)
    kept: dict[int, list[str]] = {}
    for source, text in (chunks[index] for index in sorted(chosen)):
        kept.setdefault(source.id, []).append(text)
    parts = {
        "all of": [source.id for source in sources if source.id not in kept],
        "part of": [number for number in kept if number in cut],
    }
    left_out = "; ".join(f"{how} source {', '.join(map(str, ids))}" for how, ids in parts.items() if ids)
    fitting = [replace(source, passages=kept[source.id]) for source in sources if source.id in kept]
    if not left_out:
        return fitting, ""
    return fitting, f"Left out to fit {budget:,} characters, least relevant first: {left_out}."
