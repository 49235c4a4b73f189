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
from research.models.extractive.turn import Turn, read_turn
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
_HANDED = re.compile(r"^Handoff Message: (.*?)(?:\n\n|\Z)", re.M | re.S)
_BEST_FIRST = re.compile(r"best first: ([\d, ]+)")
_NOT_MENTIONED = re.compile(r"No passage mentions “(.+)”")


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: list[tuple[str, dict[str, Any]]] = field(default_factory=list)


def reply_to(messages: Messages, tools: Sequence[ToolSpec]) -> Reply:
    turn = read_turn(messages)
    by_name = {tool["name"]: tool for tool in tools}
    handoff = by_name.pop(HANDOFF, None)
    targets = handoff["inputSchema"]["json"]["properties"]["agent_name"].get("enum", []) if handoff else []
    if SWARM in by_name:
        return _orchestrate(turn)
    if turn.called(HANDOFF) or turn.called(REVIEW):
        return Reply("Done.")
    if REVIEW in by_name:
        return _review(turn)
    return _search(turn, list(by_name.values()), targets[:1]) if by_name else _plan(turn, targets)


def _orchestrate(turn: Turn) -> Reply:
    query = standalone(turn.question, turn.earlier_questions)
    if not turn.called(SWARM):
        return Reply(calls=[(SWARM, {"query": query})])
    return Reply(written_answer(assess(query, _ranked_sources(turn.results[-1].text))))


def _plan(turn: Turn, targets: Sequence[str]) -> Reply:
    missing = _missing(turn)
    phrases = search_phrases(turn.query, missing)
    query = read_query(turn.query)
    context = {
        "search_phrases": phrases,
        "services": [idea.written for idea in query.ideas if idea.services],
        "key_terms": [idea.written for idea in query.ideas if not idea.services],
    }
    message = "\n".join(f"Search for: {phrase}" for phrase in phrases)
    return _hand_on(targets, message, context | ({"missing_terms": missing} if missing else {}))


def _search(turn: Turn, tools: Sequence[ToolSpec], targets: Sequence[str]) -> Reply:
    phrases = _phrases_asked_for(turn)
    if not turn.results and (calls := search_calls(tools, phrases)):
        return Reply(calls=calls)
    found = {
        int(source.attributes["id"]): source.attributes.get("title", "")
        for result in turn.results
        for source in _sources(result.text)
    }
    failures = [one_line(result.text) for result in turn.results if result.failed]
    if found:
        message = f"Found {counted(len(found), 'source')}, best first: {', '.join(map(str, found))}."
    elif not turn.results:
        message = "None of my tools searches by a phrase alone, so nothing was searched."
    else:
        message = f"The search failed: {failures[0]}" if failures else "The search found nothing."
    titles = [f"{number}: {title}" for number, title in found.items()]
    # What a tool says in place of results, such as the dates that a feed covers, matters to the reviewer.
    remarks = [one_line(result.text, 1000) for result in turn.results if not _sources(result.text)]
    context = {"searched": phrases, "found": titles} | ({"remarks": remarks} if remarks else {})
    return _hand_on(targets, message, context)


def _review(turn: Turn) -> Reply:
    assessment = assess(turn.query, _ranked_sources(turn.brief))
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


def _hand_on(targets: Sequence[str], message: str, context: dict[str, list[str]]) -> Reply:
    calls = [(HANDOFF, {"agent_name": target, "message": message, "context": context}) for target in targets]
    return Reply(calls=calls) if calls else Reply(message)


def _missing(turn: Turn) -> list[str]:
    """The terms that the last review missed; when it names none, the query's own."""
    gaps = [gap.text for gap in prompt_blocks.read("gap", turn.brief)]
    named = [term for gap in gaps for term in _NOT_MENTIONED.findall(gap)]
    return named or [idea.written for idea in read_query(turn.query).ideas if gaps and idea.kind == "word"]


def _told(text: str) -> list[str]:
    """What other members have said, oldest first. Strands' own text, at the end, has the latest message."""
    handed = _HANDED.findall(text.rpartition("</notes>")[2].rpartition("</sources>")[2])
    return [note.text for note in prompt_blocks.read("note", text)] + handed[:1]


def _phrases_asked_for(turn: Turn) -> list[str]:
    for text in reversed(_told(turn.brief)):
        if phrases := _SEARCH_FOR.findall(text):
            return phrases
    return search_phrases(turn.query, _missing(turn))


def _sources(text: str) -> list[PromptBlock]:
    return [
        source for source in prompt_blocks.read("source", text) if source.attributes.get("id", "").isdecimal()
    ]


def _ranked_sources(text: str) -> list[PromptBlock]:
    """In the order that the searchers reported them. Ids only say which came first in the conversation."""
    reports = [ids for said in _told(text) for ids in _BEST_FIRST.findall(said)]
    order = re.findall(r"\d+", " ".join(reports))
    sources = _sources(text)
    order += [source.attributes["id"] for source in sources]
    return sorted(sources, key=lambda source: order.index(source.attributes["id"]))
