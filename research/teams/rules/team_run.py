"""Runs a team file for one question, decides the run's status, and labels its answer with what fell short."""

from dataclasses import dataclass
from typing import get_args

from strands import Agent
from strands.hooks import BeforeInvocationEvent

from research.answers import layout
from research.answers.checking import CheckedAnswer
from research.models.catalog import provider_info
from research.observe.observation import stream
from research.observe.outcome import Outcome, distinct, finish
from research.observe.stop_reasons import inner_shortfalls
from research.run import events as ev
from research.run.events import Handoff, Notice
from research.run.headline import answer_language, compose, headline
from research.run.journal import Journal
from research.run.state import RunState, early_searches
from research.teams.rules.checker import Checker
from research.teams.rules.context import RuleContext
from research.teams.rules.mending import checked_and_mended
from research.teams.rules.orchestrator import Orchestrator
from research.teams.rules.routing import research
from research.teams.rules.search_results import search_outcome
from research.teams.rules.shortening import record_shortened
from research.teams.rules.writing import conversation, in_one_call, last_written, reply
from research.text.labels import Label, Language, Reason, label
from research.text.thinking import without_thinking

_CANNOT_SEARCH = "No server has a tool that searches for a phrase alone. Choose a team whose agents have mcp."


@dataclass
class ResearchOutcome(Outcome):
    """What a team file's run came to, with the labels and the list of sources around its answer."""

    has_sources: bool = False
    """The team has sources, so its citations can be held against them."""
    researched: bool = False
    """The answer ought to rest on sources."""
    cited: tuple[int, ...] = ()
    claims: ev.ClaimsChecked | None = None
    findings: tuple[ev.Finding, ...] = ()
    refused: bool = False
    """What was written was no answer, and a shortfall says so."""

    def conclude(self, journal: Journal) -> None:
        state = journal.state
        written = without_thinking(self.written)
        if not written.strip():
            written = ""
        shortfalls = distinct(self.shortfalls)
        if not (written or self.refused) and (self.broken or not state.found_sources):
            self.fail(journal)
            return

        if self.claims:
            journal.emit(self.claims)
        for finding in self.findings:
            journal.emit(finding)
        if self.has_sources and self.researched and not self.cited:
            searches = [call for call in state.tool_calls if call.started.tool not in ev.NOT_SEARCHES]
            if not any(call.succeeded for call in searches):
                shortfalls.insert(0, label("sources_not_searched"))
            elif not state.found_sources:
                shortfalls.insert(0, label("no_source_found"))
            elif written and not shortfalls:
                shortfalls.append(label("nothing_cited"))
        if not (written or self.refused):
            shortfalls.append(label("no_answer_written"))
        answer = self._labelled(state, written, shortfalls)
        if shortfalls:
            finish(journal, "partial", *shortfalls, answer=answer, written=written)
        else:
            finish(journal, "completed", self.ended, answer=answer, written=written)

    def _labelled(self, state: RunState, written: str, shortfalls: list[Reason]) -> str:
        """Only what must be known before reading the answer stands above it."""
        language = answer_language(state, written)
        above = [headline("partial", shortfalls, language)] if shortfalls else []
        notes = [_tally("what_was_checked", self.claims)] if self.claims and self.claims.checked else []
        if state.shape.is_quick:
            above.append(label("not_reviewed").text(language))
        if self.has_sources and not self.researched:
            above.append(label("no_research").text(language))
        ending = layout.ending(state, self.cited, notes, language) if self.has_sources else ""
        body = written or layout.digest(state, language)
        return compose(above, body, layout.listed_gaps(state, language), ending)


def _tally(label_id: str, claims: ev.ClaimsChecked) -> Label:
    return label(label_id, checked=claims.checked, count=len(claims.claims))


async def run_team(rules: RuleContext, fork: Handoff | None) -> Outcome:
    name = rules.started.shape.checker
    checker = Checker(rules, name) if name else None
    try:
        return await _run_and_check(rules, checker, fork)
    finally:
        if checker:
            await checker.stop()


async def _run_and_check(rules: RuleContext, checker: Checker | None, fork: Handoff | None) -> Outcome:
    team = rules.team
    written = ""
    try:
        work = rules.budget.within_run_time(_work(rules, fork))
        written = await (checker.beside(work) if checker else work)
    except Exception as error:
        rules.stop_for(error)
    invocations = rules.observation.translator.invocations.values()
    run_by_tools = [each for each in invocations if each.last_name not in rules.started.shape.names]
    outcome = ResearchOutcome(
        shortfalls=[*(stop.reason for stop in rules.stops), *inner_shortfalls(run_by_tools)],
        broken=any(stop.broken for stop in rules.stops),
        has_sources=team.searches,
        researched=_researched(rules),
    )
    if provider_info(rules.started.provider).quotes_only:
        return await search_outcome(rules, written, outcome)
    writer = team.orchestrator or team.first
    if team.kind != "agent" and not team.orchestrator:
        writer, written = last_written(team, rules.journal.state, outcome.broken)

    # With no reviewer, the writer's own word is all that tells a weak answer from a good one.
    admissions = _admissions_in(written) if rules.started.shape.is_quick else []
    if admissions:
        outcome.shortfalls.append(label("not_settled"))
    must_cite = outcome.researched and not written.lstrip().startswith(tuple(admissions))
    answer = CheckedAnswer("")
    if written.strip():
        answer = await checked_and_mended(rules, checker, writer, written, must_cite)
        outcome.refused = not answer.text
        record_shortened(rules.journal, writer)
    _add_review(outcome, rules)
    outcome.written = answer.text
    outcome.cited = answer.cited
    outcome.findings = tuple(answer.findings)
    outcome.claims = answer.claims
    if answer.claims:
        outcome.ended = _tally("claims_checked", answer.claims)
    outcome.shortfalls += answer.shortfalls
    return outcome


def _add_review(outcome: ResearchOutcome, rules: RuleContext) -> None:
    """Says in the outcome that the answer passed review, fell short of it or needed none."""
    review_loop = rules.review_loop
    outcome.ended = "It ran to its end."
    if rules.team.orchestrator and not outcome.researched:
        outcome.ended = "No research was needed."
    elif rules.started.shape.is_quick:
        outcome.ended = label("not_reviewed")
    elif rules.local_models.reviewer_fault:
        outcome.shortfalls.append(rules.local_models.reviewer_fault)
    # After a stop with no score, the stop's own reason is enough.
    elif review_loop and (review_loop.latest or not rules.stops):
        if shortfall := review_loop.shortfall():
            outcome.shortfalls.append(shortfall)
        else:
            score = rules.journal.state.score
            outcome.ended = "Passed review." if score is None else f"Passed review with {score}."


def _admissions_in(written: str) -> list[str]:
    """A quick team's writer has no tool, so a set sentence is its only way to say that it has no answer."""
    texts = (label("unanswered").text(language) for language in get_args(Language))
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
    searched = any(call.started.tool not in ev.NOT_SEARCHES for call in state.tool_calls)
    was_down = any(finding.kind == ev.FindingKind.SOURCE_UNAVAILABLE for finding in state.findings)
    return bool(rules.team.reviewer) or searched or was_down
