"""Gives the writer of an answer one chance to mend what the checks found."""

import logging
import re

from strands.types.content import Messages

from research.answers.attribution import attributed
from research.answers.checking import CheckedAnswer, check_answer
from research.models.catalog import provider_info
from research.observe.observation import stream
from research.run.events import Notice
from research.sources import prompt_blocks
from research.teams.rules.context import RuleContext
from research.teams.rules.replies import conversation, in_one_call
from research.text.display import counted
from research.text.thinking import without_thinking

_log = logging.getLogger(__name__)
# Words about the correction. "Sorry, the sources give no price" is about the answer, and stays.
_APOLOGY = re.compile(
    r"(?i)\A\s*(?:(?![^\n]*(?:\b(?:no|not|none|cannot|unable)\b|n't|(?<!申し訳あり)(?<!申し訳ござい)ません))"
    r"(?=[^\n]*(?:apolog|sorry|you(?:'re| are) right|(?:corrected|revised) (?:answer|version)"
    r"|申し訳|失礼しました|(?:修正|訂正)(?:しました|した回答|版)))[^\n\[#]{1,300}\n+)+(?:---\n+)?"
)
_MEND = (
    "A check of your answer against the sources found these faults. Correct or drop what the sources do not "
    "support, and keep the rest. Call no tool, and do not mention the check. Write the answer now, in full."
)


async def checked_and_mended(
    rules: RuleContext, writer: str, written: str, researched: bool
) -> CheckedAnswer:
    """The second try if it has fewer faults. Whatever goes wrong with it, the first stands."""
    journal, state = rules.journal, rules.journal.state
    if researched and rules.local.distrusts(writer):
        return _held_to_its_sources(rules, written)
    first = check_answer(written, state, rules.team.searches, researched)
    if not first.faults or rules.stops or provider_info(rules.started.provider).quotes_only:
        return first
    journal.emit(
        Notice(f"The answer had {counted(len(first.faults), 'fault')}, so {writer} writes it again.")
    )
    messages: Messages = conversation(rules)
    messages[-1]["content"] += [{"text": sources}] if (sources := rules.attachments.sources()) else []
    faults = "\n".join(f"- {prompt_blocks.inert(fault)}" for fault in first.faults)
    messages.append({"role": "assistant", "content": [{"text": written}]})
    messages.append({"role": "user", "content": [{"text": f"{_MEND}\n\n{faults}"}]})
    rules.observation.translator.names.release(writer)
    try:
        again = rules.budget.within_visit_time(
            stream(in_one_call(rules.bare_agent(writer)), messages), [writer]
        )
        result = await rules.budget.within_run_time(again)
    except Exception:
        _log.exception("The answer could not be mended")
        return first
    rewritten = without_thinking(state.last_call[writer].text) if result.stop_reason == "end_turn" else ""
    second = check_answer(_APOLOGY.sub("", rewritten), state, rules.team.searches, researched)
    # A reply that drops its citations has nothing left to fault.
    is_better = (
        second.text.strip() and (second.cited or not first.cited) and len(second.faults) < len(first.faults)
    )
    return second if is_better else first


def _held_to_its_sources(rules: RuleContext, written: str) -> CheckedAnswer:
    """A model that cannot judge a passage mends nothing, and may misstate one with the right figures."""
    state = rules.journal.state
    given = rules.local.best_passages() if rules.team.orchestrator else state.sources
    text, strays = attributed(written, given, rules.started.question)
    answer = check_answer(text, state, has_sources=True, researched=True)
    if strays and answer.text:
        answer.shortfalls.append(
            f"A small model put {counted(strays, 'sentence')} in its own words; compare the sources."
        )
    return answer
