"""What each member of the team does next. Its tools say which member it is."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from strands.types.content import Messages
from strands.types.tools import ToolSpec

from research.models.extractive.quoting import NO_NEWS, NOTHING_RELEVANT, written_answer
from research.models.extractive.relevance import assess
from research.models.extractive.searching import search_calls, search_phrases, standalone
from research.models.extractive.transcript import Transcript, read_transcript
from research.run.events import HANDOFF_TOOL, RESEARCH_TOOL, REVIEW_TOOL
from research.run.text import counted, one_line
from research.sources import prompt_blocks
from research.sources.prompt_blocks import PromptBlock
from research.sources.reference.query import read_query

# Members tell each other things in these words, and read them back. So a handoff that the user edits
# changes what is searched for.
_SEARCH_FOR = re.compile(r"^Search for: (.+)", re.M)
_HANDOFF_MESSAGE = re.compile(r"^Handoff Message: (.*?)(?:\n\n|\Z)", re.M | re.S)
_BEST_FIRST = re.compile(r"best first: ([\d, ]+)")
_NOT_MENTIONED = re.compile(r"No passage mentions “(.+)”")


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: list[tuple[str, dict[str, Any]]] = field(default_factory=list)


def reply_to(messages: Messages, tools: Sequence[ToolSpec]) -> Reply:
    transcript = read_transcript(messages)
    by_name = {tool["name"]: tool for tool in tools}
    handoff = by_name.pop(HANDOFF_TOOL, None)
    targets = handoff["inputSchema"]["json"]["properties"]["agent_name"].get("enum", []) if handoff else []
    if RESEARCH_TOOL in by_name:
        return _orchestrate(transcript)
    if transcript.called(HANDOFF_TOOL) or transcript.called(REVIEW_TOOL):
        return Reply("Done.")
    if REVIEW_TOOL in by_name:
        return _review(transcript)
    return _search(transcript, list(by_name.values()), targets[:1]) if by_name else _plan(transcript, targets)


def _orchestrate(transcript: Transcript) -> Reply:
    query = standalone(transcript.question, transcript.earlier_questions)
    if not transcript.called(RESEARCH_TOOL):
        return Reply(calls=[(RESEARCH_TOOL, {"query": query})])
    return Reply(written_answer(assess(query, _ranked_sources(transcript.results[-1].text))))


def _plan(transcript: Transcript, targets: Sequence[str]) -> Reply:
    missing = _missing(transcript)
    phrases = search_phrases(transcript.query, missing)
    query = read_query(transcript.query)
    context = {
        "search_phrases": phrases,
        "services": [concept.written for concept in query.concepts if concept.services],
        "key_terms": [concept.written for concept in query.concepts if not concept.services],
    }
    message = "\n".join(f"Search for: {phrase}" for phrase in phrases)
    return _hand_off(targets, message, context | ({"missing_terms": missing} if missing else {}))


def _search(transcript: Transcript, tools: Sequence[ToolSpec], targets: Sequence[str]) -> Reply:
    phrases = _phrases_asked_for(transcript)
    if not transcript.results and (calls := search_calls(tools, phrases)):
        return Reply(calls=calls)
    found = {
        int(source.attributes["id"]): source.attributes.get("title", "")
        for result in transcript.results
        for source in _sources(result.text)
    }
    failures = [one_line(result.text) for result in transcript.results if result.failed]
    if found:
        message = f"Found {counted(len(found), 'source')}, best first: {', '.join(map(str, found))}."
    elif not transcript.results:
        message = "None of my tools searches by a phrase alone, so nothing was searched."
    else:
        message = f"The search failed: {failures[0]}" if failures else "The search found nothing."
    titles = [f"{number}: {title}" for number, title in found.items()]
    # What a tool says in place of results, such as the dates that a feed covers, matters to the reviewer.
    remarks = [one_line(result.text, 1000) for result in transcript.results if not _sources(result.text)]
    context = {"searched": phrases, "found": titles} | ({"remarks": remarks} if remarks else {})
    return _hand_off(targets, message, context)


def _review(transcript: Transcript) -> Reply:
    assessment = assess(transcript.query, _ranked_sources(transcript.prompt))
    gaps = [f"No passage mentions “{term}”." for term in assessment.missing]
    if assessment.quotes:
        text = f"The best passages cover {assessment.score}% of the question."
        if not gaps and all(quote.coverage < 1 for quote in assessment.quotes):
            gaps = ["No one passage covers the whole question."]
    else:
        text = NOTHING_RELEVANT
        gaps = [text]
    if assessment.lacks_news:
        gaps.append(NO_NEWS)
    return Reply(text, [(REVIEW_TOOL, {"score": assessment.score, "gaps": gaps})])


def _hand_off(targets: Sequence[str], message: str, context: dict[str, list[str]]) -> Reply:
    calls = [(HANDOFF_TOOL, {"agent_name": name, "message": message, "context": context}) for name in targets]
    return Reply(calls=calls) if calls else Reply(message)


def _missing(transcript: Transcript) -> list[str]:
    """The terms that the last review missed; when it names none, the query's own."""
    gaps = [gap.text for gap in prompt_blocks.read("gap", transcript.prompt)]
    named = [term for gap in gaps for term in _NOT_MENTIONED.findall(gap)]
    words = [concept.written for concept in read_query(transcript.query).of_kind("word")] if gaps else []
    return named or words


def _earlier_messages(text: str) -> list[str]:
    """What other members have said, oldest first. Strands' own text, at the end, has the latest message."""
    handed = _HANDOFF_MESSAGE.findall(text.rpartition("</notes>")[2].rpartition("</sources>")[2])
    return [note.text for note in prompt_blocks.read("note", text)] + handed[:1]


def _phrases_asked_for(transcript: Transcript) -> list[str]:
    for text in reversed(_earlier_messages(transcript.prompt)):
        if phrases := _SEARCH_FOR.findall(text):
            return phrases
    return search_phrases(transcript.query, _missing(transcript))


def _sources(text: str) -> list[PromptBlock]:
    return [each for each in prompt_blocks.read("source", text) if each.attributes.get("id", "").isdecimal()]


def _ranked_sources(text: str) -> list[PromptBlock]:
    """In the order that the searchers reported them. Ids only say which came first in the conversation."""
    reports = [ids for said in _earlier_messages(text) for ids in _BEST_FIRST.findall(said)]
    order = re.findall(r"\d+", " ".join(reports))
    sources = _sources(text)
    order += [source.attributes["id"] for source in sources]
    return sorted(sources, key=lambda source: order.index(source.attributes["id"]))
