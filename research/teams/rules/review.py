"""The reviewer gives a score. This reads it, however it is written, and decides what follows from it."""

import json
import re
import unicodedata
from contextlib import suppress
from typing import Any, Literal

from msgspec import UNSET, UnsetType
from strands import Agent, tool
from strands.hooks import AfterInvocationEvent, AfterToolsEvent, BeforeToolCallEvent

from research.run.events import REVIEW_TOOL, Notice, Rating, Review
from research.run.journal import Journal
from research.teams.definition import TeamDefinition
from research.teams.rules import ratings
from research.text.display import as_json
from research.text.labels import Label, label
from research.text.thinking import without_thinking
from research.text.word_lists import word_lists

_REMINDER = f"You gave no score. Call {REVIEW_TOOL} now, with a score from 0 to 100 and the gaps."
_REMINDER_IN_WORDS = f"You gave no verdict. Call {REVIEW_TOOL} now, with {ratings.CHOICES} and the gaps."

_SCORE = re.compile(
    r"(?<![\w.,-])(?P<number>\d{1,3}(?:[.,]\d{1,9})?)(?!\d)"
    r"(?:\s*(?P<percent>%)|\s*(?:points?\s*|点\s*)?(?:/|out of|of)\s*(?P<scale>\d{1,3})\b)?",
    re.A | re.I,
)
_IN_WORDS = {
    "review_failed": "review_failed_in_words",
    "review_found_nothing_new": "review_found_nothing_new_in_words",
    "review_out_of_rounds": "review_out_of_rounds_in_words",
}
_MOST_CHARACTERS = 20_000
_LEAD_IN_CHARACTERS = 50


class ReviewLoop:
    """Records the reviewer's score, and says whether the work passes, goes back or has to stop."""

    def __init__(
        self, team: TeamDefinition, threshold: int, most_rounds: int, journal: Journal, in_words: bool
    ) -> None:
        self._in_words = in_words
        self._reviewer = team.reviewer or ""
        self._threshold = threshold
        self._most_rounds = most_rounds
        self._searches = team.searches
        self._journal = journal
        self._state = journal.state
        self._reminded_in = 0
        """The `seq` of the last visit in which the reviewer was reminded to give a score."""

    def attach(self, agent: Agent) -> None:
        @tool(name=REVIEW_TOOL)
        async def submit_review(score: int, gaps: list[str] | None = None) -> str:
            """Give your verdict on the sources. This ends your turn.

            Args:
                score: How completely the sources answer the question, from 0 to 100.
                gaps: The facts that are still missing, one per item.
            """
            self._record(score, gaps or [])
            return "Recorded."

        @tool(name=REVIEW_TOOL, description=ratings.DESCRIPTION, inputSchema=ratings.SCHEMA)
        async def submit_rating(answered: Rating, gaps: list[str]) -> str:
            self._record(ratings.SCORES[answered], gaps, answered)
            return "Recorded."

        if self._in_words:
            agent.system_prompt = f"{agent.system_prompt or ''}\n\n{ratings.INSTRUCTION}".lstrip()
        agent.tool_registry.register_tool(submit_rating if self._in_words else submit_review)
        agent.add_hook(self._repair, BeforeToolCallEvent)
        agent.add_hook(self._end_visit, AfterToolsEvent)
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
        """Why the work has not passed review, or None if it has."""
        review = self.latest
        if self._reviewer not in self._state.latest:
            return label("review_not_reached", reviewer=self._reviewer)
        if review is None:
            return label("review_gave_no_score", reviewer=self._reviewer)
        if review.passed:
            return None
        return self._why_no_more_rounds(review) or _failure("review_failed", review)

    def verdict(self) -> str:
        """The review in words, for the agent that acts on it."""
        review = self.latest
        if review is None:
            return "No score was given."
        gaps = "".join(f"\n- {gap}" for gap in review.gaps)
        side = "at or over" if review.passed else "under"
        said = f"Scored {review.score}, {side} {review.threshold}."
        if review.answered:
            said = f"The question is {review.answered} answered."
        return f"{said} Gaps:{gaps}" if gaps else said

    def _why_no_more_rounds(self, failed: Review) -> Label | None:
        state = self._state
        own = [review for review in state.reviews if not state.is_inherited(review.seq)]
        if len(own) >= self._most_rounds:
            return _failure("review_out_of_rounds", failed, count=self._most_rounds)
        if self._searches and state.found_nothing_new(own):
            return _failure("review_found_nothing_new", failed)
        return None

    def _end_visit(self, event: AfterToolsEvent) -> None:
        if self.latest:
            event.end_turn = self.verdict()
        elif self._reminded_in == self._state.latest[self._reviewer].seq:
            event.end_turn = True

    def _record(self, score: int, gaps: list[str], answered: Rating | UnsetType = UNSET) -> None:
        if self.latest is None:
            passed = score >= self._threshold
            self._journal.emit(Review(score, tuple(gaps), self._reviewer, self._threshold, passed, answered))

    def _remind(self, event: AfterInvocationEvent) -> None:
        """Takes a score from the reviewer's prose, or else asks once more.

        A reviewer whose call of the tool was refused has had its second chance already.
        """
        visit = self._state.latest[self._reviewer]
        if not event.result or visit.review or not visit.calls:
            return
        score = None if self._in_words else score_in_prose(without_thinking(visit.calls[-1].text))
        if score is not None:
            self._record(score, [])
        elif self._reminded_in != visit.seq and all(call.succeeded for call in visit.tools):
            self._reminded_in = visit.seq
            self._journal.emit(Notice(f"{self._reviewer} gave no score and was reminded."))
            event.resume = _REMINDER_IN_WORDS if self._in_words else _REMINDER

    def _repair(self, event: BeforeToolCallEvent) -> None:
        """Puts the arguments into the form that the tool's schema wants, which small models often miss."""
        given = event.tool_use["input"]
        if event.tool_use["name"] != REVIEW_TOOL or not isinstance(given, dict):
            return
        name, value, wanted = (
            ("answered", ratings.read_rating(given), f"`answered` must be {ratings.CHOICES}.")
            if self._in_words
            else ("score", read_score(given), "The score must be a number from 0 to 100.")
        )
        if value is None:
            event.cancel_tool = wanted
            return
        gaps = decoded(given.get("gaps")) or []
        listed = gaps if isinstance(gaps, list) else [gaps]
        texts = [gap if isinstance(gap, str) else as_json(gap) for gap in listed]
        event.tool_use = {**event.tool_use, "input": {name: value, "gaps": [t for t in texts if t.strip()]}}


def _failure(label_id: str, review: Review, **values: int) -> Label:
    if review.answered:
        return label(_IN_WORDS[label_id], **values)
    return label(label_id, score=review.score, threshold=review.threshold, **values)


def decoded(argument: Any) -> Any:
    """A small model may send a list or an object as a string of JSON."""
    with suppress(TypeError, ValueError, RecursionError):
        return json.loads(argument)
    return argument


def read_score(given: Any) -> int | None:
    """A score from 0 to 100, read from a tool's argument such as 77.5, 0.85, "8.5/10" or {"total": 85}."""
    if isinstance(given, dict):
        scores = (read_score(value) for key, value in given.items() if _is_score_key(key))
        return next((score for score in scores if score is not None), None)
    if isinstance(given, list) and len(given) == 1:
        given = given[0]
    if not isinstance(given, str | int | float):
        return None
    text = unicodedata.normalize("NFKC", str(given)[:_MOST_CHARACTERS])
    if totals := _scores_named("total", text):
        return totals.pop() if len(totals) == 1 else None
    first = _SCORE.search(text)
    return _out_of_100(first) if first else None


def score_in_prose(text: str) -> int | None:
    """The figure that the text calls its total, or else its score. None if it gives several or none."""
    text = unicodedata.normalize("NFKC", text[-_MOST_CHARACTERS:])
    scores = _scores_named("total", text) or _scores_named("score", text)
    return scores.pop() if len(scores) == 1 else None


def _is_score_key(key: str) -> bool:
    words = word_lists(__file__)
    letters = "".join(filter(str.isalnum, key.casefold()))
    rests = {letters.removeprefix(total) for total in words["total"]}
    return bool(letters) and (letters == "value" or not rests.isdisjoint(["", *words["score"]]))


def _scores_named(name: Literal["total", "score"], text: str) -> set[int]:
    scores = set()
    for match in _SCORE.finditer(text):
        lead_in = text[max(0, match.start() - _LEAD_IN_CHARACTERS) : match.start()]
        score = _out_of_100(match)
        if score is not None and _name_at_end(lead_in) == name:
            scores.add(score)
    return scores


def _name_at_end(lead_in: str) -> Literal["total", "score"] | None:
    """What the words before a figure call it."""
    lists = word_lists(__file__)
    totals = tuple(lists["total"])
    lead_in = lead_in.casefold()
    words = "".join(each if each.isalnum() else " " for each in lead_in).replace("は", " ").split()
    while words and words[-1] in lists["linking"]:
        words.pop()
    letters = "".join(words)
    for score in lists["score"]:
        if words and words[-1].endswith(score):
            return "total" if letters.removesuffix(score).endswith(totals) else "score"
    # "Total: 85" gives a score, but "a total of 10 messages" does not.
    if letters.endswith(totals) and {":", "="} & set(lead_in.rpartition(words[-1])[2]):
        return "total"
    return None


def _out_of_100(match: re.Match[str]) -> int | None:
    number = float(match["number"].replace(",", "."))
    is_fraction = 0 < number < 1 and not match["percent"]
    scale = int(match["scale"] or (1 if is_fraction else 100))
    if not scale or number > scale:
        return None
    # It is rounded down, so that 69.5 does not pass at 70.
    return int(round(100 * number / scale, 6))
