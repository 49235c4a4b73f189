"""Puts an answer into the form that is forwarded: its label, its text, its sources and what was checked."""

from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote

from research.run.events import FindingKind
from research.run.headline import answer_language, compose, headline
from research.run.records import Source
from research.run.state import RunState
from research.text.labels import Label, Language, Reason, joined, label
from research.text.markdown import escaped, quoted_reason, with_fence_closed

_DIGEST_SOURCES = 20
_UNFINISHED_PAGES = 10


class AnswerParts(NamedTuple):
    """Joined with nothing between them, they are the answer."""

    labels: str
    written: str
    ending: str


def open_gaps(state: RunState) -> tuple[str, ...]:
    """The questions that the checker found unanswered, and the gaps that the last review named."""
    unanswered = state.claims.unanswered if state.claims else ()
    return tuple(dict.fromkeys([*unanswered, *(state.reviews[-1].gaps if state.reviews else ())]))


def listed_gaps(state: RunState, language: Language) -> str:
    listed = "\n".join(f"- {escaped(gap)}" for gap in open_gaps(state))
    return f"{label('heading_gaps').text(language)}\n\n{listed}" if listed else ""


def ending(state: RunState, cited: Sequence[int], notes: Sequence[Label], language: Language) -> str:
    """The list of sources, those that were unavailable, and a line with the date and the `notes`."""
    parts = []
    if listed := "\n".join(_entry(state.sources[number], language) for number in cited):
        parts += [f"## {label('heading_sources').text(language)}", listed]
    others = [each for each in state.sources.values() if each.found_by and each.id not in cited]
    if unfinished := [_named(each) for each in unfinished_pages(state, cited)]:
        parts.append(f"{label('heading_read_in_part').text(language)} {', '.join(unfinished)}")
    if count := sum(each.shortened for each in others):
        notes = [*notes, label("others_shown_in_part", count=count)]
    for finding in state.findings:
        if finding.kind == FindingKind.SOURCE_UNAVAILABLE:
            parts.append(f"{label('heading_unavailable').text(language)} {quoted_reason(finding.detail)}")
    today = [label("as_of", date=state.started.today)] if state.started else []
    return "\n\n".join([*parts, f"*{joined([*today, *notes], language)}*"])


def unfinished_pages(state: RunState, cited: Sequence[int]) -> list[Source]:
    """What an answer says was not found may be in the rest of a page that it does not cite."""
    found = (each for each in state.sources.values() if each.found_by and each.id not in cited)
    return [each for each in found if each.is_read_in_part][:_UNFINISHED_PAGES]


def digest(state: RunState, language: Language) -> str:
    """What was found, for a run that ended before an answer was written."""
    found = list(state.sources.values())[-_DIGEST_SOURCES:]
    if not found:
        return ""
    entries = (f"{_entry(source, language)}\n\n  > {escaped(source.text, 400)}" for source in found)
    more = f" ({len(found)}/{len(state.sources)})" if len(found) < len(state.sources) else ""
    return "\n\n".join([f"## {label('heading_found').text(language)}{more}", *entries])


def as_markdown(state: RunState, status: str) -> str:
    """The answer of a run that is over, or else why it has none and whatever had been written and found."""
    if state.finished and state.finished.answer:
        return state.finished.answer
    draft = state.draft
    language = answer_language(state, draft)
    above = [headline(status, reasons_of(state), language)]
    if draft.strip():
        above.append(label("draft_unchecked").text(language))
    return compose(above, draft, digest(state, language))


def in_parts(state: RunState, status: str) -> AnswerParts:
    """`as_markdown`, cut around what the writer wrote. With nothing written, all of it is the ending."""
    answer = as_markdown(state, status)
    written = state.finished.written if state.finished and state.finished.answer else state.draft
    written = with_fence_closed(written.strip("\n"))
    start = f"\n\n{answer}".find(f"\n\n{written}")
    if not written or start < 0:
        return AnswerParts("", "", answer)
    return AnswerParts(answer[:start], written, answer[start + len(written) :])


def reasons_of(state: RunState) -> Sequence[Reason]:
    """Why the run ended, or nothing if it has not."""
    if state.finished is None:
        return ()
    return state.finished.reasons or [state.finished.reason]


def quoted_address(url: str) -> str:
    """The address with no character that would end it early, in Markdown or in a mail."""
    return quote(url, safe="%/:?#[]@!$&()*+,;=~")


def caveats(source: Source, language: Language) -> str:
    """What the reader should know of how much of a source was used. Usually it is nothing."""
    facts = {"read_in_part": source.is_read_in_part, "shown_in_part": source.shortened}
    return joined([label(name) for name, is_so in facts.items() if is_so], language)


def _entry(source: Source, language: Language) -> str:
    caveat = caveats(source, language)
    return f"- [{source.id}] {_named(source)}{f' *{caveat}*' if caveat else ''}"


def _named(source: Source) -> str:
    date = f" ({escaped(source.published)})" if source.published else ""
    link = f" <{quoted_address(source.url)}>" if source.url else ""
    return f"{escaped(source.title)}{date}{link}"
