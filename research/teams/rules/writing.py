"""Gets the text of a team file's answer from its writer."""

from collections.abc import Coroutine
from typing import Any

from strands import Agent
from strands.hooks import AfterToolsEvent
from strands.types.content import Messages
from strands.types.exceptions import MaxTokensReachedException

from research.answers.citations import check_citations
from research.probe.driver.memory import as_messages
from research.run.records import Visit
from research.run.state import RunState
from research.sources import prompt_blocks
from research.teams.definition import TeamDefinition
from research.teams.rules.context import RuleContext, Stop
from research.text.thinking import without_thinking

WRITE = "Write the answer now, from these sources."
_RESEARCHED = "That is the research for this question."


def conversation(rules: RuleContext, found: str | None = None) -> Messages:
    """The earlier turns, then the question, then whatever research has `found` for it."""
    asked = rules.attachments.question
    texts = [asked(rules.started.question)]
    if found is not None:
        texts.append(f"{prompt_blocks.group('research', [found])}\n\n{_RESEARCHED} {WRITE}")
    earlier = as_messages((asked(turn.question), turn.answer) for turn in rules.started.history)
    return [*earlier, {"role": "user", "content": [{"text": text} for text in texts]}]


async def reply(rules: RuleContext, name: str, replying: Coroutine[Any, Any, Any]) -> str:
    """Waits for an agent's reply. One that was cut short is kept, and noted in `rules.stops`."""
    try:
        result = await rules.budget.within_visit_time(replying, [name])
    except MaxTokensReachedException as error:
        rules.stop_for(error, name)
    else:
        if (reason := result.stop_reason) not in ("end_turn", "stop_sequence"):
            text = f"{name}'s reply was stopped by the provider ({reason}). Reword the question."
            rules.stops.append(Stop(text, broken=True))
            return ""
    return without_thinking(rules.journal.state.last_call[name].text)


def in_one_call(agent: Agent) -> Agent:
    """Holds a writer with no tools to one model call, since a small model may call tools again and again."""

    def end_turn(event: AfterToolsEvent) -> None:
        event.end_turn = not agent.tool_names

    agent.add_hook(end_turn, AfterToolsEvent)
    return agent


def last_written(team: TeamDefinition, state: RunState, broken: bool) -> tuple[str, str]:
    """The writer and the text of the answer, in a team with no orchestrator.

    It is the last reply. If the team file names a `draft` agent, it is that agent's draft, unless the last
    reply is a new version of it.
    """
    writers = team.agents.keys() - {team.reviewer}
    done = [visit for visit in state.visits if visit.outcome == "done" and visit.agent in writers]
    if team.draft is None:
        if broken:
            return "", ""  # The last reply would be some agent's working note.
        replies = ((visit.agent, _last_reply(visit)) for visit in reversed(done))
        return next(((agent, text) for agent, text in replies if text), ("", ""))
    drafts = (_draft(visit, state) for visit in reversed(done) if visit.agent == team.draft)
    draft = next(filter(None, drafts), "")
    if not draft:
        return "", ""
    final = done[-1]
    ended_it = final.agent == team.last and not any(handoff.sender is final for handoff in state.handoffs)
    closing = _last_reply(final)
    if ended_it and _is_a_new_version(closing, draft, state):
        return final.agent, closing
    return team.draft, draft


def _is_a_new_version(closing: str, draft: str, state: RunState) -> bool:
    """A reply that is much shorter than the draft, or has none of its citations, only comments on it."""
    if len(closing) * 2 < len(draft):
        return False
    cited = set(check_citations(draft, state.sources).cited)
    return not cited or not cited.isdisjoint(check_citations(closing, state.sources).cited)


def _last_reply(visit: Visit) -> str:
    """The visit's last text, without the remarks that came before its tool calls."""
    return next((text for call in reversed(visit.calls) if (text := without_thinking(call.text).strip())), "")


def _draft(visit: Visit, state: RunState) -> str:
    """The visit's longest text. A model may put its draft into its handoff, whatever it is told."""
    texts = [without_thinking(call.text).strip() for call in visit.calls]
    for handoff in state.handoffs:
        if handoff.sender is visit and handoff.event.made_by != "rule":
            texts += [
                handoff.event.message,
                *(v for v in handoff.event.context.values() if isinstance(v, str)),
            ]
    return max(texts, key=len, default="")
