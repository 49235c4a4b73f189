"""Decides what each member of the team does next, from what it has been told and has done so far.

A member's tools say whether it is the orchestrator, the planner, a searcher or the reviewer.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import cycle
from typing import Any

from strands.types.content import Messages
from strands.types.tools import ToolSpec

from research.answers.extractive import messages
from research.answers.extractive.kinds import kind_of
from research.answers.extractive.questions import MOST_SEARCHED, Question, in_conversation, questions_of
from research.answers.extractive.relevance import Matches, matches_for
from research.answers.extractive.results import best_few, written_results
from research.answers.mail import questions_in
from research.run.events import HANDOFF_TOOL, MATCH_TOOL, RESEARCH_TOOL
from research.sources import prompt_blocks
from research.sources.phrase_search import as_phrase, phrase_arguments, searching
from research.sources.reference.query import read_query
from research.text.display import one_line

# Strands writes these labels before and after a handoff's message. A test fails if their wording changes.
_BEFORE_MESSAGE = "\nHandoff Message: "
_AFTER_MESSAGE = "\n\nUser Request: "


@dataclass(frozen=True)
class ToolOutput:
    tool: str
    text: str
    failed: bool


@dataclass(frozen=True)
class Transcript:
    """What an agent has been told, and what it has done since."""

    prompt: str
    earlier_questions: tuple[str, ...]
    results: tuple[ToolOutput, ...]
    """In the order of their calls."""

    @property
    def question(self) -> str:
        return _question_in(self.prompt)

    @property
    def query(self) -> str:
        queries = prompt_blocks.read("query", self.prompt)
        return queries[0].text if queries else self.question

    @property
    def today(self) -> date:
        return prompt_blocks.date_in(self.prompt) or date.today()

    def called(self, tool: str) -> bool:
        return any(result.tool == tool for result in self.results)


def read_transcript(messages: Messages) -> Transcript:
    """The transcript starts at the last question. A later message with none, such as a reminder, is in it."""
    said = ((place, _joined(m["content"])) for place, m in enumerate(messages) if m["role"] == "user")
    prompts = [(place, text) for place, text in said if text]
    asked = [(place, text) for place, text in prompts if prompt_blocks.read("question", text)] or prompts
    start, prompt = asked[-1] if asked else (0, "")
    blocks = [block for message in messages[start:] for block in message["content"]]
    tools = {use["toolUseId"]: use["name"] for block in blocks if (use := block.get("toolUse"))}
    done = {result["toolUseId"]: result for block in blocks if (result := block.get("toolResult"))}
    results = [
        ToolOutput(tool, _joined(result["content"], "\n"), result["status"] == "error")
        for use_id, tool in tools.items()
        if (result := done.get(use_id))
    ]
    return Transcript(prompt, tuple(_question_in(text) for _, text in asked[:-1]), tuple(results))


def _joined(blocks: Sequence[Any], separator: str = "\n\n") -> str:
    return separator.join(block["text"] for block in blocks if "text" in block)


def _question_in(text: str) -> str:
    """Takes the last question, because a run that was stopped leaves its own in the same message."""
    questions = prompt_blocks.read("question", text)
    return questions[-1].text if questions else text


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: list[tuple[str, dict[str, Any]]] = field(default_factory=list)


def reply_to(said: Messages, tools: Sequence[ToolSpec]) -> Reply:
    transcript = read_transcript(said)
    by_name = {tool["name"]: tool for tool in tools}
    handoff = by_name.pop(HANDOFF_TOOL, None)
    targets = handoff["inputSchema"]["json"]["properties"]["agent_name"].get("enum", []) if handoff else []
    researched = next((each.text for each in prompt_blocks.read("research", transcript.prompt)), None)
    if RESEARCH_TOOL in by_name or researched is not None:
        return _orchestrate(transcript, researched)
    if transcript.called(HANDOFF_TOOL) or transcript.called(MATCH_TOOL):
        return Reply("Done.")
    if MATCH_TOOL in by_name:
        return _review(transcript)
    return _search(transcript, list(by_name.values()), targets[:1]) if by_name else _plan(transcript, targets)


def _orchestrate(transcript: Transcript, researched: str | None) -> Reply:
    query = in_conversation(transcript.question, transcript.earlier_questions)
    if transcript.called(RESEARCH_TOOL):
        researched = transcript.results[-1].text
    if researched is None:
        return Reply(calls=[(RESEARCH_TOOL, {"query": query})])
    return Reply(results_from(transcript.question, questions_of(query), researched, transcript.today))


def results_from(asked: str, questions: Sequence[Question], found: str, today: date) -> str:
    """The search results for what was `asked`, from the notes and the sources that a writer is given."""
    return written_results(asked, _matched(questions, found, today))


def _plan(transcript: Transcript, targets: Sequence[str]) -> Reply:
    phrases = _phrases(transcript)
    concepts = [concept for phrase in phrases.values() for concept in read_query(phrase).concepts]
    context = {
        "search_phrases": list(phrases.values()),
        "services": list(dict.fromkeys(concept.written for concept in concepts if concept.services)),
        "key_terms": list(dict.fromkeys(concept.written for concept in concepts if not concept.services)),
    }
    return _hand_off(targets, messages.plan(phrases, len(_questions(transcript)) > 1), context)


def _search(transcript: Transcript, tools: Sequence[ToolSpec], targets: Sequence[str]) -> Reply:
    planned = messages.searches_planned(_earlier_messages(transcript.prompt))
    searches = planned or list(_phrases(transcript).items())
    phrases = list(dict.fromkeys(phrase for _, phrase in searches))
    results = transcript.results
    if not results and (calls := search_calls(tools, phrases)):
        return Reply(calls=calls)
    numbered = len(_questions(transcript)) > 1
    reports = (
        messages.written_report(messages.report_on(each.text), number, numbered)
        for each, searched in zip(results, cycle(phrases))
        for number, phrase in searches
        if phrase == searched
    )
    message = "\n".join(filter(None, reports))
    if not results:
        message = "None of my tools searches by a phrase alone, so nothing was searched."
    elif not message:
        failures = [one_line(result.text) for result in results if result.failed]
        message = f"The search failed: {failures[0]}" if failures else "The search found nothing."
    sources = [source.attributes for result in results for source in messages.sources_in(result.text)]
    titles = list(dict.fromkeys(f"{source['id']}: {source.get('title', '')}" for source in sources))
    # What a tool says in place of results, such as the dates that a feed covers, matters to the reviewer.
    remarks = [one_line(result.text, 1000) for result in results if not messages.sources_in(result.text)]
    context = {"searched": phrases, "found": titles} | ({"remarks": remarks} if remarks else {})
    return _hand_off(targets, message, context)


def _review(transcript: Transcript) -> Reply:
    """There is only one other way to word a search, so the work goes back once at most."""
    matched = _matched(_questions(transcript), transcript.prompt, transcript.today)
    shown = (best_few(matches, len(matched) > 1) for _, matches in matched if matches.is_close)
    sources = dict.fromkeys(int(quote.source.attributes["id"]) for quotes in shown for quote in quotes)
    unmatched = [question for question, matches in matched if not matches.is_close]
    is_first_round = not prompt_blocks.read("gap", transcript.prompt)
    again = is_first_round and any(map(_has_other_words, unmatched))
    report = {"sources": list(sources), "gaps": list(map(_gap, unmatched)), "search_again": again}
    return Reply(calls=[(MATCH_TOOL, report)])


def _gap(question: Question) -> str:
    return one_line(question.asked.text if question.asked else question.text)


def _has_other_words(question: Question) -> bool:
    return search_phrase(question.text, again=True) != search_phrase(question.text, again=False)


def _hand_off(targets: Sequence[str], message: str, context: dict[str, list[str]]) -> Reply:
    calls = [(HANDOFF_TOOL, {"agent_name": name, "message": message, "context": context}) for name in targets]
    return Reply(calls=calls) if calls else Reply(message)


def _questions(transcript: Transcript) -> list[Question]:
    """In a team with no orchestrator, the query has a mail's questions without the mail around them."""
    return questions_of(transcript.question if questions_in(transcript.question) else transcript.query)


def _phrases(transcript: Transcript) -> dict[int, str]:
    """What to search for, by the number of its question. After a review, only what has not been tried."""
    gaps = "\n".join(gap.text for gap in prompt_blocks.read("gap", transcript.prompt))
    questions = dict(enumerate(_questions(transcript), 1))
    still_open = {
        number: question
        for number, question in questions.items()
        if gaps and prompt_blocks.inert(_gap(question)) in gaps and _has_other_words(question)
    }
    return {
        number: search_phrase(question.text, again=bool(gaps))
        for number, question in (still_open or questions).items()
    }


def _matched(questions: Sequence[Question], text: str, today: date) -> list[tuple[Question, Matches]]:
    """Matches each question against the sources in `text`, with the help of every search's report."""
    sources = messages.sources_in(text)
    # A rule searches with each tool for each question in order, before any member does.
    by_rule = [messages.report_on(search.text) for search in prompt_blocks.read("search", text)]
    by_members = messages.reports_in(_earlier_messages(text))
    searched = min(len(questions), MOST_SEARCHED)
    matched = []
    for place, question in enumerate(questions):
        own = by_rule[place::searched] if place < searched else []
        reports = [report for report in own if report.best_first]
        reports += by_members.get(place + 1, [])
        matched.append((question, matches_for(question.text, sources, reports, today)))
    return matched


def _earlier_messages(text: str) -> list[str]:
    """What other members have said, oldest first.

    Strands' own text, at the end, has the latest message. It has one from each sender if several handed off.
    """
    from_strands = text.rpartition("</notes>")[2].rpartition("</sources>")[2]
    handed = from_strands.partition(_BEFORE_MESSAGE)[2].partition(_AFTER_MESSAGE)[0]
    return [*(note.text for note in prompt_blocks.read("note", text)), handed]


def search_phrase(question: str, again: bool) -> str:
    """First the question as it stands, and the second time its subject in the documentation's words.

    No rewording finds a price or a piece of news where the question itself found none.
    """
    if not again or kind_of(question):
        return as_phrase(question)
    concepts = read_query(question).concepts
    names = [concept.own[0] for concept in concepts if concept.services]
    words = [(*concept.others, concept.own[0])[0] for concept in concepts if not concept.services]
    return as_phrase(" ".join(dict.fromkeys([*names, *words])) or question)


def search_calls(tools: Sequence[ToolSpec], phrases: Sequence[str]) -> list[tuple[str, dict[str, Any]]]:
    """Each phrase, put to every tool that searches."""
    schemas = {tool["name"]: tool["inputSchema"]["json"] for tool in tools}
    chosen = searching([(tool["name"], tool["description"], schemas[tool["name"]]) for tool in tools])
    return [(name, _arguments(name, schemas[name], phrase)) for name in chosen for phrase in phrases]


def _arguments(tool: str, schema: dict[str, Any], phrase: str) -> dict[str, Any]:
    """The Knowledge server searches its announcements only when it is asked to."""
    has_news = tool.startswith("aws___") and "topics" in schema.get("properties", {})
    topics = {"topics": ["current_awareness"]} if has_news and kind_of(phrase) == "news" else {}
    return phrase_arguments(tool, schema, phrase) | topics
