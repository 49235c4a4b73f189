"""Checks a whole answer: that it is one, that it cites, and that it leaves out no question of a mail."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from string import ascii_letters, digits

from research.answers.citations import check_citations
from research.answers.citing import citations_in, cited_numbers
from research.answers.mail import Asked, heading, questions_in
from research.run.events import HANDOFF_TOOL, Finding
from research.run.headline import answer_language
from research.run.state import RunState
from research.text.labels import Language, Reason, label
from research.text.markdown import with_fence_closed, without_code
from research.text.word_lists import word_lists
from research.text.words import terms

_UNCITED = (
    "It cites no source. Keep only what a source says, and end each such sentence with its id, like [1]."
)
_CALL_OPENING_CHARACTERS = 420

_HEADING = re.compile(r"^(?:#{1,6} .*|(?:\d\d?\. )?\*\*[^*\n]{1,300}\*\*:? *)$", re.M)
_HEADING_NUMBER = re.compile(r"(?i)[#* ]*(?:Q|Question ?|ご?質問 ?)?(\d\d?)(?!\d|,\d|\.\d)[.):：．\s]")
_BOLD_LEVEL = 7
"""A line in bold counts as a heading below Markdown's six."""
_SHARED_WORDS = 0.5
"""The share of its words that a heading must have in common with a question to be taken for it."""


@dataclass
class CheckedAnswer:
    text: str
    """As it is to be shown. Empty when the reply was no answer."""
    cited: tuple[int, ...] = ()
    findings: tuple[Finding, ...] = ()
    shortfalls: list[Reason] = field(default_factory=list)
    """Why a run with this answer is not completed, in words for the reader."""
    faults: list[str] = field(default_factory=list)
    """What its writer could mend, in words for that model."""


def check_answer(written: str, state: RunState, has_sources: bool, researched: bool) -> CheckedAnswer:
    """Checks a team file's answer.

    Citations and figures are checked only if the team `has_sources`. If the answer was `researched` too, it
    must cite something, and must answer each question of a mail.
    """
    assert state.started
    question = state.started.question
    language = answer_language(state, written)
    asked = "\n".join([*(turn.question for turn in state.started.history), question])
    call = _printed_call(written, state, asked, has_sources)
    if call is not None:
        written = re.sub(r"\s*(?:```\w*\s*)?\Z", "", written[: written.rfind("\n", 0, call) + 1])
    answer = CheckedAnswer(written)
    if has_sources:
        checked = check_citations(written, state.sources, asked, state.started.today, language)
        answer = CheckedAnswer(checked.text, checked.cited, checked.findings)
        answer.faults += dict.fromkeys(f"{it.detail} It is in: {it.evidence[0]}" for it in checked.findings)
        if checked.unverified:
            answer.shortfalls.append(label("unverified_citations", count=checked.unverified))
        if checked.unsupported:
            answer.shortfalls.append(label("unsupported_figures", count=checked.unsupported))
    if call is not None:
        answer = answer if answer.cited else CheckedAnswer("")
        answer.shortfalls.append(label("printed_tool_call"))
        answer.faults.append("You printed a tool call. No tool will run: reply with the answer itself.")
    if has_sources and researched and answer.text:
        # If this run found nothing, a writer that is told to cite would use the sources of earlier questions.
        if not answer.cited and state.found_sources:
            answer.faults.append(_UNCITED)
        if questions := questions_in(question):
            answer.text, missing, left_open = under_headings(answer.text, questions, state.sources, language)
            answer.faults += [f"Question {n} has no heading and answer of its own." for n in missing]
            if left_open:
                answer.shortfalls.append(label("questions_left_open", numbers=", ".join(map(str, left_open))))
    return answer


def _printed_call(written: str, state: RunState, asked: str, has_sources: bool) -> int | None:
    """Where the model began to print a tool call in place of making one, if it did.

    An answer may show a call as an example, so tools and markup that the question names do not count, nor
    does markup in code. A team with no sources may have been asked to write nothing but a call.
    """
    if has_sources and _is_only_a_call(written):
        return 0
    starts = [_call_of_our_tool(written, state, asked)]
    if _first_call_markup(asked) is None:
        starts.append(_first_call_markup(without_code(written)))
    return min((start for start in starts if start is not None), default=None)


def _call_of_our_tool(written: str, state: RunState, asked: str) -> int | None:
    tools = {HANDOFF_TOOL, *(call.started.tool for call in state.tool_calls)}
    # A name with no underscore, such as "editor", is an ordinary word too.
    tools.update(tool for member in state.shape.agents for tool in member.tools if "_" in tool)
    names = "|".join(re.escape(tool) for tool in tools if tool not in asked)
    if not names:
        return None
    # The title of a call's whole result looks like a call, and the answer may quote it, partly as code.
    for credit in {source.tool for source in state.sources.values() if source.tool}:
        server, _, tool = credit.rpartition(" ")
        for quoted in (credit, f"{server} `{tool}"):
            written = written.replace(quoted, " " * len(quoted))
    call = re.search(
        rf"""(?:(?:\{{\s*"\w+)?": ?"|name=["']|Action: ?)(?:{names})\b|\b(?:{names})\s?[({{]""", written
    )
    return call.start() if call else None


def _first_call_markup(text: str) -> int | None:
    # İ is the one letter that grows in lower case, which would move the offsets after it.
    text = text.replace("İ", "I").lower()
    return min(
        (text.index(markup) for markup in word_lists(__file__)["call_markup"] if markup in text), default=None
    )


def _is_only_a_call(written: str) -> bool:
    """Whether the whole text, fenced or not, looks like JSON that names a tool and gives its arguments."""
    text = written.strip()
    if text.startswith(("```tool_code", "```tool_call")):
        return True
    if text.startswith("```"):
        text = text.removeprefix("```").lstrip(ascii_letters + digits)
    text = text.removesuffix("```").strip()
    if not (text.startswith(("[", "{")) and text.endswith(("]", "}"))):
        return False
    opening = "".join(text[:_CALL_OPENING_CHARACTERS].split())
    lists = word_lists(__file__)
    return all(any(f'"{key}":' in opening for key in lists[keys]) for keys in ("tool_keys", "argument_keys"))


def under_headings(
    answer: str, questions: Sequence[Asked], ids: Collection[int], language: Language
) -> tuple[str, list[int], list[int]]:
    """Gives each question of a mail a heading, and under it a cited answer or a note that it is open.

    Returns the answer, the numbers of the questions that had no heading, and those of all that are open.
    """
    answer = with_fence_closed(answer)
    starts = _section_starts(answer, questions)
    if not starts and len(questions) == 1:
        answer = f"{heading(questions[0], 1)}\n\n{answer}"
        starts = {1: 0}
    bounds = [*sorted(starts.values()), len(answer)]
    sections = [answer[: bounds[0]].rstrip()]
    left_open = []
    note = label("question_open").text(language)
    for number, asked in enumerate(questions, 1):
        section = heading(asked, number)
        if number in starts:
            section = answer[starts[number] : bounds[bounds.index(starts[number]) + 1]].rstrip()
        cited = (
            each for match in citations_in(without_code(section), ids) for each in cited_numbers(match[1])
        )
        # The writer was told to put this note under a question that it cannot answer.
        if note in section:
            left_open.append(number)
        elif not any(each in ids for each in cited):
            left_open.append(number)
            section += f"\n\n{note}"
        sections.append(section)
    missing = [number for number in range(1, len(questions) + 1) if number not in starts]
    return "\n\n".join(filter(None, sections)), missing, left_open


def _section_starts(answer: str, questions: Sequence[Asked]) -> dict[int, int]:
    """Where each question's section begins. A heading is known by its number, its words or its place."""
    matches = _HEADING.finditer(without_code(answer))
    headings = {match.start(): answer[match.start() : match.end()] for match in matches}
    by_number: dict[int, int] = {}
    for start, line in headings.items():
        number = _HEADING_NUMBER.match(line)
        if number and 0 < int(number[1]) <= len(questions):
            by_number.setdefault(int(number[1]), start)

    starts = dict(by_number)
    question_words = [set(terms(asked.text)) for asked in questions]
    for start, line in headings.items():
        words = set(terms(line))
        shares = [len(words & each) / (min(len(words), len(each)) or 1) for each in question_words]
        if start not in by_number.values() and max(shares) >= _SHARED_WORDS:
            starts.setdefault(shares.index(max(shares)) + 1, start)
    if len(starts) == len(questions):
        return starts

    # Headings in other words are taken in their order, if there is exactly one for each question.
    levels = {start: line.count("#", 0, 6) or _BOLD_LEVEL for start, line in headings.items()}
    top = min(levels.values(), default=0)
    outer = [start for start in headings if levels[start] == top]
    inner = [start for start in headings if levels[start] != top]
    for places in (outer, inner, list(headings)):
        if len(places) == len(questions):
            return dict(enumerate(places, 1))
    return starts
