"""Checks a whole answer: that it is one, that it cites, and that it leaves out no question of a mail."""

import re
from dataclasses import dataclass, field

from research.answers.citations import check_citations
from research.answers.mail import questions_in
from research.answers.mail_sections import under_headings
from research.run.events import HANDOFF_TOOL, Finding
from research.run.headline import answer_language
from research.run.state import RunState
from research.text.labels import Reason, label
from research.text.markdown import without_code

_UNCITED = (
    "It cites no source. Keep only what a source says, and end each such sentence with its id, like [1]."
)
_CALL_MARKUP = re.compile(
    r"(?i)</?(?:tool_calls?|tool_use|function_calls?|toolcall)>|<function=|<invoke name=|\[TOOL_CALLS\]"
    r"|<\|python_tag\|>|<｜tool▁call|\bto=functions\."
)
_ONLY_A_CALL = re.compile(
    r'(?s)\s*(?:```\w*\s*)?(?=[\[{])(?=.{0,200}"(?:name|tool|function|action|tool_name)"\s*:)'
    r'(?=.{0,400}"(?:parameters|arguments|args|input|action_input)"\s*:).*[\]}]\s*(?:```\s*)?|\s*```tool_(?:code|call).*'
)


@dataclass
class CheckedAnswer:
    text: str
    """As it is to be shown. Empty when the reply was no answer."""
    cited: tuple[int, ...] = ()
    findings: tuple[Finding, ...] = ()
    shortfalls: list[Reason] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """What its writer could mend."""


def check_answer(written: str, state: RunState, has_sources: bool, researched: bool) -> CheckedAnswer:
    """For a team file's answer. Only that of a team which `has_sources` can be held against them."""
    assert state.started
    question, history = state.started.question, state.started.history
    language = answer_language(state, written)
    asked = "\n".join([*(turn.question for turn in history), question])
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
        # Asked to cite, a writer would reach for those of earlier questions.
        if not answer.cited and state.found_sources:
            answer.faults.append(_UNCITED)
        if questions := questions_in(question):
            answer.text, missing, left_open = under_headings(answer.text, questions, state.sources, language)
            answer.faults += [f"Question {n} has no heading and answer of its own." for n in missing]
            if left_open:
                answer.shortfalls.append(label("questions_left_open", numbers=", ".join(map(str, left_open))))
    return answer


def _printed_call(written: str, state: RunState, asked: str, has_sources: bool) -> int | None:
    """Where it begins. An answer may show a call as an example, or be asked to write one."""
    tools = {HANDOFF_TOOL, *(call.started.tool for call in state.tool_calls)}
    tools.update(tool for member in state.shape.agents for tool in member.tools if "_" in tool)
    # A source that is no page is titled by the call that found it.
    for credit in {source.title.partition("(")[0] for source in state.sources.values() if not source.url}:
        if ": " in credit:
            pattern = ": `?".join(map(re.escape, credit.split(": ")))
            written = re.sub(pattern, lambda found: " " * len(found[0]), written)
    ours = "|".join(re.escape(tool) for tool in tools if tool not in asked) or "(?!)"
    found = (
        re.search(
            rf"""(?:(?:\{{\s*"\w+)?": ?"|name=["']|Action: ?)(?:{ours})\b|\b(?:{ours})\s?[({{]""", written
        ),
        None if _CALL_MARKUP.search(asked) else _CALL_MARKUP.search(without_code(written)),
        _ONLY_A_CALL.fullmatch(written) if has_sources else None,
    )
    return min((match.start() for match in found if match), default=None)
