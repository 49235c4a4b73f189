"""What each member of the team does next. Its tools say which member it is."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from strands.types.content import Messages
from strands.types.tools import ToolSpec

from research.models.extractive.invocation import Invocation, read_invocation
from research.models.extractive.quoting import NO_NEWS, NOTHING_RELEVANT, written_answer
from research.models.extractive.relevance import assess
from research.models.extractive.searching import search_calls, search_phrases, standalone
from research.run.text import counted, one_line
from research.sources import prompt_blocks
from research.sources.prompt_blocks import PromptBlock
from research.sources.reference.query import read_query

SWARM = "execute_swarm_search"
REVIEW = "submit_review"
HANDOFF = "handoff_to_agent"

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
    invocation = read_invocation(messages)
    by_name = {tool["name"]: tool for tool in tools}
    handoff = by_name.pop(HANDOFF, None)
    targets = handoff["inputSchema"]["json"]["properties"]["agent_name"].get("enum", []) if handoff else []
    if SWARM in by_name:
        return _orchestrate(invocation)
    if invocation.called(HANDOFF) or invocation.called(REVIEW):
        return Reply("Done.")
    if REVIEW in by_name:
        return _review(invocation)
    return _search(invocation, list(by_name.values()), targets[:1]) if by_name else _plan(invocation, targets)


def _orchestrate(invocation: Invocation) -> Reply:
    query = standalone(invocation.question, invocation.earlier_questions)
    if not invocation.called(SWARM):
        return Reply(calls=[(SWARM, {"query": query})])
    return Reply(written_answer(assess(query, _ranked_sources(invocation.results[-1].text))))


def _plan(invocation: Invocation, targets: Sequence[str]) -> Reply:
    missing = _missing(invocation)
    phrases = search_phrases(invocation.query, missing)
    query = read_query(invocation.query)
    context = {
        "search_phrases": phrases,
        "services": [concept.written for concept in query.concepts if concept.services],
        "key_terms": [concept.written for concept in query.concepts if not concept.services],
    }
    message = "\n".join(f"Search for: {phrase}" for phrase in phrases)
    return _hand_off(targets, message, context | ({"missing_terms": missing} if missing else {}))


def _search(invocation: Invocation, tools: Sequence[ToolSpec], targets: Sequence[str]) -> Reply:
    phrases = _phrases_asked_for(invocation)
    if not invocation.results and (calls := search_calls(tools, phrases)):
        return Reply(calls=calls)
    found = {
        int(source.attributes["id"]): source.attributes.get("title", "")
        for result in invocation.results
        for source in _sources(result.text)
    }
    failures = [one_line(result.text) for result in invocation.results if result.failed]
    if found:
        message = f"Found {counted(len(found), 'source')}, best first: {', '.join(map(str, found))}."
    elif not invocation.results:
        message = "None of my tools searches by a phrase alone, so nothing was searched."
    else:
        message = f"The search failed: {failures[0]}" if failures else "The search found nothing."
    titles = [f"{number}: {title}" for number, title in found.items()]
    # What a tool says in place of results, such as the dates that a feed covers, matters to the reviewer.
    remarks = [one_line(result.text, 1000) for result in invocation.results if not _sources(result.text)]
    context = {"searched": phrases, "found": titles} | ({"remarks": remarks} if remarks else {})
    return _hand_off(targets, message, context)


def _review(invocation: Invocation) -> Reply:
    assessment = assess(invocation.query, _ranked_sources(invocation.prompt))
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
    return Reply(text, [(REVIEW, {"score": assessment.score, "gaps": gaps})])


def _hand_off(targets: Sequence[str], message: str, context: dict[str, list[str]]) -> Reply:
    calls = [(HANDOFF, {"agent_name": target, "message": message, "context": context}) for target in targets]
    return Reply(calls=calls) if calls else Reply(message)


def _missing(invocation: Invocation) -> list[str]:
    """The terms that the last review missed; when it names none, the query's own."""
    gaps = [gap.text for gap in prompt_blocks.read("gap", invocation.prompt)]
    named = [term for gap in gaps for term in _NOT_MENTIONED.findall(gap)]
    words = [concept.written for concept in read_query(invocation.query).of_kind("word")] if gaps else []
    return named or words


def _earlier_messages(text: str) -> list[str]:
    """What other members have said, oldest first. Strands' own text, at the end, has the latest message."""
    handed = _HANDOFF_MESSAGE.findall(text.rpartition("</notes>")[2].rpartition("</sources>")[2])
    return [note.text for note in prompt_blocks.read("note", text)] + handed[:1]


def _phrases_asked_for(invocation: Invocation) -> list[str]:
    for text in reversed(_earlier_messages(invocation.prompt)):
        if phrases := _SEARCH_FOR.findall(text):
            return phrases
    return search_phrases(invocation.query, _missing(invocation))


def _sources(text: str) -> list[PromptBlock]:
    return [
        source for source in prompt_blocks.read("source", text) if source.attributes.get("id", "").isdecimal()
    ]


def _ranked_sources(text: str) -> list[PromptBlock]:
    """In the order that the searchers reported them. Ids only say which came first in the conversation."""
    reports = [ids for said in _earlier_messages(text) for ids in _BEST_FIRST.findall(said)]
    order = re.findall(r"\d+", " ".join(reports))
    sources = _sources(text)
    order += [source.attributes["id"] for source in sources]
    return sorted(sources, key=lambda source: order.index(source.attributes["id"]))
