"""Enforces the checks of a whole answer: what code can decide exactly, and the checker's verdicts."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import get_args

from research.answers import marks
from research.answers.citations import Citations, check_citations
from research.answers.claims import Claim, claims_in
from research.answers.commands import Doubt, doubts
from research.answers.marks import Mark
from research.answers.printed_calls import before_printed_call
from research.answers.supporting import quoted_sentence
from research.answers.verdicts import Judgement, Reply
from research.run.events import ClaimsChecked, Finding, FindingKind, JudgedClaim
from research.run.headline import answer_language
from research.run.records import Source
from research.run.state import RunState
from research.text import secrets
from research.text.display import one_line
from research.text.labels import Language, Reason, label
from research.text.markdown import with_fence_closed
from research.text.plain_text import without_emphasis

_UNCITED = (
    "It cites no source. Keep only what a source says, and end each such sentence with its id, like [1]."
)
_ADVICE = "Compare the claim with its passage, and correct it or drop it before you forward the answer."
_COMMAND_ADVICE = "Look the command up in AWS's documentation before anyone runs it."
_MARKS = {
    "contradicted": "mark_contradicted",
    "not_stated": "mark_not_stated",
    None: "mark_not_checked",
    "unknown_api": "mark_unknown_api",
    "foreign_download": "mark_foreign_download",
}
_MOST_FINDINGS_OF_A_KIND = 50
_SHOWN_CHARACTERS = 1000


@dataclass(frozen=True)
class Draft:
    """What a writer wrote, read but not yet judged."""

    citations: Citations
    shown: str
    """The text with its secrets hidden, since redaction could miss them in a row cut from its table."""
    claims: Sequence[Claim]
    language: Language
    asked: str
    """All that the asker wrote in this conversation."""
    printed_a_call: bool
    sources: Sequence[Source] = ()

    @classmethod
    def of(cls, written: str, state: RunState, has_sources: bool) -> "Draft":
        assert state.started
        language = answer_language(state, written)
        asked = "\n".join([*(turn.question for turn in state.started.history), state.started.question])
        before = before_printed_call(written, state, asked, has_sources)
        text = written if before is None else before
        if not has_sources:
            return cls(Citations(text, (), (), ()), text, (), language, asked, before is not None)
        citations = check_citations(with_fence_closed(text), state.sources, asked, language)
        if before is not None and not citations.cited:
            citations = Citations("", (), (), ())
        shown = _with_secrets_hidden(citations.text)
        return cls(
            citations,
            shown,
            claims_in(shown, state.sources),
            language,
            asked,
            before is not None,
            [*state.sources.values()],
        )

    @cached_property
    def doubts(self) -> list[Doubt]:
        """Its faulty commands. Finding them reads botocore's files, which the first time takes seconds."""
        given = "\n".join([self.asked, *(f"{source.title}\n{source.text}" for source in self.sources)])
        # A team with no sources has no claims, and may write what it likes.
        return doubts(self.shown, given) if self.claims else []


@dataclass
class CheckedAnswer:
    text: str
    """As it is to be shown. Empty when the reply was no answer."""
    cited: tuple[int, ...] = ()
    claims: ClaimsChecked | None = None
    findings: list[Finding] = field(default_factory=list)
    shortfalls: list[Reason] = field(default_factory=list)
    """Why a run with this answer is not completed, in words for the reader."""
    faults: list[str] = field(default_factory=list)
    """What its writer could mend, in words for that model."""
    questions_unchecked: bool = False
    """The checker did not say whether it leaves a question unanswered."""

    @property
    def unchecked(self) -> int:
        return len(self.claims.claims) - self.claims.checked if self.claims else 0


def check_answer(draft: Draft, state: RunState, must_cite: bool, judged: Reply | None) -> CheckedAnswer:
    """`judged` is None for an answer that no checker is meant to see, such as small talk."""
    citations = draft.citations
    answer = CheckedAnswer("", citations.cited, findings=[*citations.findings[:_MOST_FINDINGS_OF_A_KIND]])
    answer.faults += [f"{each.detail} It is in: {each.evidence[0]}" for each in answer.findings]
    if citations.findings:
        answer.shortfalls.append(label("unverified_citations", count=len(citations.findings)))
    placed = [*citations.marks, *_enforce_commands(answer, draft)]
    if judged:
        placed += _enforce_verdicts(answer, draft, judged, state.sources)
        _enforce_questions(answer, draft, judged.unanswered or (), state)
        answer.questions_unchecked = judged.unanswered is None
        if answer.questions_unchecked and not answer.unchecked:
            answer.shortfalls.append(label("questions_not_checked"))
    if draft.printed_a_call:
        answer.shortfalls.append(label("printed_tool_call"))
        answer.faults.append("You printed a tool call. No tool will run: reply with the answer itself.")
    # If this run found nothing, a writer that is told to cite would use the sources of earlier questions.
    states_facts = (answer.claims and answer.claims.claims) if judged else draft.claims
    if must_cite and states_facts and not answer.cited and state.found_sources:
        answer.faults.append(_UNCITED)
    answer.text = marks.with_marks(citations.text, placed)
    return answer


def _enforce_commands(answer: CheckedAnswer, draft: Draft) -> list[Mark]:
    starts = [claim.start for claim in draft.claims]
    findings: dict[str, Finding] = {}
    placed = []
    for doubt in draft.doubts:
        claim = draft.claims[max(bisect_right(starts, doubt.start) - 1, 0)]
        if not claim.start <= doubt.start < claim.end:
            claim = _line_at(draft.shown, doubt.start)
        what = label(_MARKS[doubt.kind])
        placed.append(
            marks.after(claim, marks.warning(what, doubt.label.text(draft.language), draft.language))
        )
        evidence = one_line(_line_at(draft.shown, doubt.start).text, _SHOWN_CHARACTERS)
        detail = f"{doubt.label.english[0].upper()}{doubt.label.english[1:]}."
        findings.setdefault(detail, Finding(doubt.kind, detail, evidence=(evidence,), advice=_COMMAND_ADVICE))
    if findings:
        answer.shortfalls.append(label("doubted_commands", count=len(findings)))
    reported = [*findings.values()][:_MOST_FINDINGS_OF_A_KIND]
    answer.findings += reported
    answer.faults += [f"{each.detail} It is in: {each.evidence[0]}" for each in reported]
    return placed


def _line_at(text: str, at: int) -> Claim:
    start = text.rfind("\n", 0, at) + 1
    end = text.find("\n", at)
    return Claim(start, text[start : end if end >= 0 else None].rstrip())


def _enforce_verdicts(
    answer: CheckedAnswer, draft: Draft, judged: Reply, sources: Mapping[int, Source]
) -> list[Mark]:
    claims = {
        claim: _recorded(claim, judgement, sources)
        for claim in draft.claims
        if (judgement.is_fact if (judgement := judged.judgements.get(claim)) else not claim.is_title)
    }
    checked = ClaimsChecked((*claims.values(),), judged.unanswered or ())
    answer.claims = checked if claims or judged.unanswered else None
    if answer.cited and not claims:
        answer.shortfalls.append(label("no_answer_written"))  # It has nothing but citations.
    faulted = [claim for claim in checked.claims if claim.verdict and not claim.stands]
    answer.findings += map(_finding, faulted[:_MOST_FINDINGS_OF_A_KIND])
    answer.faults += map(_fault, faulted)
    if faulted:
        answer.shortfalls.append(label("unsupported_claims", count=len(faulted)))
    if answer.unchecked:
        answer.shortfalls.append(label("claims_not_checked", unchecked=answer.unchecked, count=len(claims)))
    placed = []
    for claim, each in claims.items():
        if each.verdict == "inferred":
            placed.append(marks.after(claim, marks.inference(each.reason, draft.language)))
        # When nothing was checked the headline says so, and a mark on every claim would add nothing.
        elif not each.stands and checked.checked:
            what = label(_MARKS[each.verdict])
            placed.append(marks.after(claim, marks.warning(what, each.reason, draft.language)))
    return placed


def _enforce_questions(
    answer: CheckedAnswer, draft: Draft, unanswered: Sequence[str], state: RunState
) -> None:
    """The writer's own note counts too, since the checker need not say which questions are open."""
    notes = (label("question_open").text(language) for language in get_args(Language))
    admitted = sum(map(draft.shown.count, notes))
    if count := max(len(unanswered), admitted):
        answer.shortfalls.append(label("questions_unanswered", count=count))
    # A writer that has admitted as much, or whose sources failed their review, has nothing to add.
    lacks_sources = not answer.cited or any(not review.passed for review in state.reviews[-1:])
    if len(unanswered) > admitted and not lacks_sources:
        answer.faults += [
            f"It leaves this unanswered. Answer it from the sources, or say that they do not: {question}"
            for question in unanswered
        ]


def _recorded(claim: Claim, judgement: Judgement | None, sources: Mapping[int, Source]) -> JudgedClaim:
    if judgement is None:
        return JudgedClaim(claim.text, None, claim.sources, claim.first_citation)
    likely = (sources[number] for number in dict.fromkeys([*claim.sources, *sources]))
    source, sentence = _first_quoting(likely, judgement.quote, claim.text)
    reason = (
        "" if judgement.verdict == "supported" else without_emphasis(judgement.reason[:_SHOWN_CHARACTERS])
    )
    return JudgedClaim(
        claim.text, judgement.verdict, claim.sources, claim.first_citation, reason, source, sentence
    )


def _first_quoting(sources: Iterable[Source], quote: str, claim: str) -> tuple[int | None, str]:
    for source in sources if quote else ():
        if sentence := quoted_sentence(quote, claim, source.text):
            return source.id, sentence
    return None, ""


def _finding(claim: JudgedClaim) -> Finding:
    how = "is contradicted by its source" if claim.verdict == "contradicted" else "is not in the sources"
    detail = f"The checker judged that a claim {how}{f': {one_line(claim.reason)}' if claim.reason else '.'}"
    evidence = [claim.text, f"The source says: {claim.sentence}" if claim.sentence else ""]
    shown = tuple(one_line(text, _SHOWN_CHARACTERS) for text in evidence if text)
    return Finding(FindingKind.UNSUPPORTED_CLAIM, detail, evidence=shown, advice=_ADVICE)


def _fault(claim: JudgedClaim) -> str:
    how = "Contradicted by the sources" if claim.verdict == "contradicted" else "Not stated in the sources"
    said = f"Source {claim.source} says: {claim.sentence}" if claim.sentence else ""
    return " ".join(filter(None, [f"{how}: “{one_line(claim.text, _SHOWN_CHARACTERS)}”", claim.reason, said]))


def _with_secrets_hidden(text: str) -> str:
    letters = list(text)
    for start, end in secrets.spans(text):
        letters[start:end] = [each if each.isspace() else "•" for each in text[start:end]]
    return "".join(letters)
