"""Has an answer checked, and gives its writer one chance to mend what the checks found."""

import asyncio
import logging

from strands.types.content import Messages

from research.answers.checking import CheckedAnswer, Draft, check_answer
from research.observe.observation import stream
from research.run.events import Notice
from research.sources import prompt_blocks
from research.teams.rules.checker import Checker
from research.teams.rules.context import RuleContext
from research.teams.rules.writing import conversation, in_one_call
from research.text.display import counted
from research.text.labels import label
from research.text.thinking import without_thinking
from research.text.word_lists import word_lists
from research.text.words import terms

_log = logging.getLogger(__name__)
_APOLOGY_CHARACTERS = 300
_MEND = (
    "A check of your answer against the sources found these faults. Correct or drop what the sources do not "
    "support, and keep the rest word for word. Call no tool, and do not mention the check. Write the answer "
    "now, in full."
)
# One writes the answer again, and one checks it.
_CALLS_TO_MEND = 2


async def checked_and_mended(
    rules: RuleContext, checker: Checker | None, writer: str, written: str, must_cite: bool
) -> CheckedAnswer:
    """The second try is taken if it has fewer faults. Whatever goes wrong with it, the first stands."""
    first = await _checked(rules, checker, written, must_cite)
    if not first.faults or rules.stops or not rules.budget.has_calls(_CALLS_TO_MEND):
        return first
    rules.journal.emit(
        Notice(f"The answer had {counted(len(first.faults), 'fault')}, so {writer} writes it again.")
    )
    try:
        rewritten = await rules.budget.within_run_time(_written_again(rules, writer, written, first.faults))
    except Exception:
        _log.exception("The answer could not be mended")
        return first
    problems = checker.problems if checker else []
    before = len(problems)
    second = await _checked(rules, checker, rewritten, must_cite)
    if len(problems) == before and _is_better(second, first):
        return second
    rules.journal.emit(Notice(f"{writer}'s second try was no better, so its first answer stands."))
    return first


async def _checked(
    rules: RuleContext, checker: Checker | None, written: str, must_cite: bool
) -> CheckedAnswer:
    state = rules.journal.state
    draft = Draft.of(written, state, rules.team.searches)
    rests_on_sources = draft.citations.cited or (must_cite and state.found_sources)
    doubting = asyncio.create_task(asyncio.to_thread(lambda: draft.doubts))
    is_judged = rests_on_sources and draft.citations.text.strip()
    judged = await checker.judge(draft) if checker and is_judged else None
    await doubting
    answer = check_answer(draft, state, must_cite, judged)
    if checker and (answer.unchecked or answer.questions_unchecked):
        answer.shortfalls += checker.problems or [label("no_verdict_given")]
    return answer


def _is_better(second: CheckedAnswer, first: CheckedAnswer) -> bool:
    """A reply that drops its citations, or that escapes the checker, only has less that can be faulted."""
    escapes = second.unchecked > first.unchecked or second.questions_unchecked > first.questions_unchecked
    keeps_citing = second.cited or not first.cited
    return bool(second.text.strip() and keeps_citing and not escapes) and len(second.faults) < len(
        first.faults
    )


async def _written_again(rules: RuleContext, writer: str, written: str, faults: list[str]) -> str:
    messages: Messages = conversation(rules)
    if sources := rules.attachments.sources():
        messages[-1]["content"].append({"text": sources})
    listed = "\n".join(f"- {prompt_blocks.inert(fault)}" for fault in faults)
    messages.append({"role": "assistant", "content": [{"text": written}]})
    messages.append({"role": "user", "content": [{"text": f"{_MEND}\n\n{listed}"}]})
    rules.observation.translator.names.release(writer)
    agent = in_one_call(rules.bare_agent(writer))
    result = await rules.budget.within_visit_time(stream(agent, messages), [writer])
    text = rules.journal.state.last_call[writer].text if result.stop_reason == "end_turn" else ""
    return _without_apology(without_thinking(text))


def _without_apology(rewritten: str) -> str:
    """Drops the opening lines that speak of the correction, and a rule under them."""
    lines = rewritten.lstrip().splitlines(keepends=True)
    start = 0
    while start < len(lines) - 1 and (_is_apology(lines[start]) or (start and lines[start].strip() == "")):
        start += 1
    if start == 0:
        return rewritten
    return "".join(lines[start:]).removeprefix("---\n").lstrip("\n")


def _is_apology(line: str) -> bool:
    """A line such as "Sorry, the sources give no price" is about the answer, so a denial rules it out."""
    if len(line) > _APOLOGY_CHARACTERS or "[" in line or "#" in line:
        return False
    lists = word_lists(__file__)
    rest = line = line.casefold()
    for apology in lists["apologies"]:
        rest = rest.replace(apology, " ")
    denies = any(word in lists["denying_words"] for word in terms(rest))
    denies = denies or any(ending in rest for ending in lists["denying_endings"])
    return rest != line and not denies
