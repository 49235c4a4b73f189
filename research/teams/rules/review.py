"""The reviewer gives a score. This decides what follows from it."""

import json
from contextlib import suppress
from typing import Any

from strands import Agent, tool
from strands.hooks import AfterInvocationEvent, AfterToolsEvent, BeforeToolCallEvent

from research.run.events import REVIEW_TOOL, Notice, Review
from research.run.journal import Journal
from research.teams.definition import TeamDefinition
from research.teams.rules.scores import read_score, score_in_prose
from research.text.display import as_json
from research.text.labels import Label, label
from research.text.thinking import without_thinking

_REMINDER = f"You gave no score. Call {REVIEW_TOOL} now, with a score from 0 to 100 and the gaps."


class ReviewLoop:
    def __init__(self, team: TeamDefinition, threshold: int, most: int, journal: Journal) -> None:
        self._reviewer = team.reviewer or ""
        self._threshold = threshold
        self._most = most
        self._searches = team.searches
        self._journal = journal
        self._state = journal.state
        self._reminded_in = 0

    def join(self, agent: Agent) -> None:
        @tool(name=REVIEW_TOOL)
        async def submit_review(score: int, gaps: list[str] | None = None) -> str:
            """Give your verdict on the sources. This ends your turn.

            Args:
                score: How completely the sources answer the question, from 0 to 100.
                gaps: The facts that are still missing, one per item.
            """
            self._record(score, gaps or [])
            return "Recorded."

        agent.tool_registry.register_tool(submit_review)
        agent.add_hook(_repair, BeforeToolCallEvent)
        agent.add_hook(self._end_turn, AfterToolsEvent)
        agent.add_hook(self._remind, AfterInvocationEvent)

    @property
    def latest(self) -> Review | None:
        """The review of the reviewer's last visit."""
        visit = self._state.latest.get(self._reviewer)
        return visit.review if visit else None

    @property
    def sends_back(self) -> bool:
        return (
            self.latest is not None
            and not self.latest.passed
            and self._why_no_more_rounds(self.latest) is None
        )

    def shortfall(self) -> Label | None:
        review = self.latest
        if self._reviewer not in self._state.latest:
            return label("review_not_reached", reviewer=self._reviewer)
        if review is None:
            return label("review_gave_no_score", reviewer=self._reviewer)
        if review.passed:
            return None
        failed = label("review_failed", score=review.score, threshold=review.threshold)
        return self._why_no_more_rounds(review) or failed

    def verdict(self) -> str:
        review = self.latest
        if review is None:
            return "No score was given."
        gaps = "".join(f"\n- {gap}" for gap in review.gaps)
        side = "at or over" if review.passed else "under"
        return f"Scored {review.score}, {side} {review.threshold}.{f' Gaps:{gaps}' if gaps else ''}"

    def _why_no_more_rounds(self, failed: Review) -> Label | None:
        state = self._state
        own = [review for review in state.reviews if not state.is_inherited(review.seq)]
        if len(own) >= self._most:
            return label(
                "review_out_of_rounds", score=failed.score, threshold=failed.threshold, count=self._most
            )
        if self._searches and state.found_nothing_new(own):
            return label("review_found_nothing_new", score=failed.score, threshold=failed.threshold)
        return None

    def _end_turn(self, event: AfterToolsEvent) -> None:
        if self.latest:
            event.end_turn = self.verdict()
        elif self._reminded_in == self._state.latest[self._reviewer].seq:
            event.end_turn = True

    def _record(self, score: int, gaps: list[str]) -> None:
        if self.latest is None:
            self._journal.emit(
                Review(score, tuple(gaps), self._reviewer, self._threshold, score >= self._threshold)
            )

    def _remind(self, event: AfterInvocationEvent) -> None:
        """A score that it wrote out will do. It gets one more try in all, after a bad call or after none."""
        visit = self._state.latest[self._reviewer]
        if not event.result or visit.review:
            return
        if (score := score_in_prose(without_thinking(visit.calls[-1].text))) is not None:
            self._record(score, [])
        elif self._reminded_in != visit.seq and all(call.succeeded for call in visit.tools):
            self._reminded_in = visit.seq
            self._journal.emit(Notice(f"{self._reviewer} gave no score and was reminded."))
            event.resume = _REMINDER


def decoded(argument: Any) -> Any:
    """A small model may send a list or an object as a string of JSON."""
    with suppress(TypeError, ValueError, RecursionError):
        return json.loads(argument)
    return argument


def _repair(event: BeforeToolCallEvent) -> None:
    given = event.tool_use["input"]
    if event.tool_use["name"] != REVIEW_TOOL or not isinstance(given, dict):
        return
    if (score := read_score(given)) is None:
        event.cancel_tool = "The score must be a number from 0 to 100."
        return
    gaps = decoded(given.get("gaps")) or []
    listed = gaps if isinstance(gaps, list) else [gaps]
    texts = [gap if isinstance(gap, str) else as_json(gap) for gap in listed]
    event.tool_use = {**event.tool_use, "input": {"score": score, "gaps": [t for t in texts if t.strip()]}}
