"""Runs a team file for one question."""

from typing import get_args

from strands import Agent
from strands.hooks import BeforeInvocationEvent

from research.answers.checking import CheckedAnswer
from research.observe.observation import stream
from research.observe.stop_reasons import inner_shortfalls
from research.run.events import Handoff, Notice
from research.run.state import early_searches
from research.teams.rules.context import RuleContext
from research.teams.rules.mending import checked_and_mended
from research.teams.rules.multiagent import research
from research.teams.rules.orchestrator import Orchestrator
from research.teams.rules.outcome import ResearchOutcome
from research.teams.rules.replies import conversation, in_one_call, last_word, reply
from research.text.labels import Language, Reason, label

_CANNOT_SEARCH = "No server has a tool that searches for a phrase alone. Choose a team whose agents have mcp."


async def run_team(rules: RuleContext, fork: Handoff | None) -> ResearchOutcome:
    team, state, written = rules.team, rules.journal.state, ""
    try:
        written = await rules.budget.within_run_time(_work(rules, fork))
    except Exception as error:
        rules.stop_for(error)
    invocations = list(rules.observation.translator.invocations.values())
    by_tools = [each for each in invocations if each.last_name not in team.agents]
    shortfalls = [*(stop.reason for stop in rules.stops), *inner_shortfalls(by_tools)]
    broken = any(stop.broken for stop in rules.stops)
    researched = _researched(rules)
    ended: Reason = "It ran to its end."
    writer = team.orchestrator or team.first
    if team.kind != "agent" and not team.orchestrator:
        writer, written = last_word(team, state, broken)
    # With no reviewer, the writer's own word is all that tells a weak answer from a good one.
    unsure = _admissions_in(written) if state.shape.is_quick else []
    if unsure:
        shortfalls.append(label("not_settled"))
    must_cite = researched and not written.lstrip().startswith(tuple(unsure))
    answer = (
        await checked_and_mended(rules, writer, written, must_cite) if written.strip() else CheckedAnswer("")
    )
    if team.orchestrator and not researched:
        ended = "No research was needed."
    elif state.shape.is_quick:
        ended = label("not_reviewed")
    # A stop already says why there is no score.
    elif (rounds := rules.rounds) and (rounds.latest or not rules.stops):
        if shortfall := rounds.shortfall():
            shortfalls.append(shortfall)
        else:
            ended = f"Passed review with {state.score}."
    return ResearchOutcome(
        answer.text,
        ended,
        [*shortfalls, *answer.shortfalls],
        broken,
        checked=team.searches,
        researched=researched,
        cited=answer.cited,
        findings=answer.findings,
        refused=bool(written.strip() and not answer.text),
    )


def _admissions_in(written: str) -> list[str]:
    """A quick team's writer has no tool, so a set sentence is its only way to say that it has no answer."""
    admissions = [label("unanswered"), label("may_help")]
    texts = (each.text(language) for each in admissions for language in get_args(Language))
    return [text for text in texts if text in written]


async def _work(rules: RuleContext, fork: Handoff | None) -> str:
    """Returns what the orchestrator or the lone agent wrote."""
    if name := rules.team.orchestrator:
        return await Orchestrator(rules, name).answer(fork)
    if rules.team.kind == "agent":
        await rules.connect()
        return await reply(rules, rules.team.first, stream(_lone_agent(rules), conversation(rules)))
    await research(rules, rules.team.first, fork)
    return ""


def _lone_agent(rules: RuleContext) -> Agent:
    async def search_first(event: BeforeInvocationEvent) -> None:
        await rules.search_early(rules.team.first)
        if not early_searches(rules.journal.state) and not rules.journal.state.findings:
            rules.journal.emit(Notice(_CANNOT_SEARCH, warning=True))
        event.messages = conversation(rules, rules.attachments.for_lone_agent())

    agent = in_one_call(rules.agent(rules.team.first))
    if rules.started.shape.is_quick:
        agent.add_hook(search_first, BeforeInvocationEvent)
    return agent


def _researched(rules: RuleContext) -> bool:
    """Whether the answer ought to rest on sources. With no reviewer, agents may do without."""
    state = rules.journal.state
    if rules.team.orchestrator:
        return bool(state.handoffs)
    searched = any(not call.is_handoff for call in state.tool_calls)
    barred = any(finding.kind == "source_unavailable" for finding in state.findings)
    return bool(rules.team.reviewer) or searched or barred
