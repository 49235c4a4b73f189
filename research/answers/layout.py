"""Puts an answer into the form that is forwarded: its label, its text, its sources and what was checked."""

from collections.abc import Iterable, Sequence
from urllib.parse import quote

from research.run.headline import compose, headline, voice_of
from research.run.records import Source
from research.run.state import RunState
from research.text import labels
from research.text.labels import Voice
from research.text.markdown import escaped, quoted_reason

_DIGEST_SOURCES = 20


def open_gaps(state: RunState, written: str, say: Voice) -> tuple[str, ...]:
    """The answer to a mail says itself which questions are open."""
    review = state.reviews[-1] if state.reviews else None
    return review.gaps if review and not review.passed and say(labels.OPEN) not in written else ()


def listed_gaps(state: RunState, written: str, say: Voice) -> str:
    listed = "\n".join(f"- {escaped(gap)}" for gap in open_gaps(state, written, say))
    return listed and f"{say('Open gaps:')}\n\n{listed}"


def ending(state: RunState, cited: Iterable[int], notes: Sequence[str], say: Voice) -> str:
    listed = [state.sources[number] for number in cited]
    parts = [f"## {say('Sources')}", "\n".join(map(_entry, listed))] if listed else []
    for finding in state.findings:
        if finding.kind == "source_unavailable":
            parts.append(f"{say('**Unavailable:**')} {quoted_reason(finding.detail)}")
    today = [f"As of {state.started.today}."] if state.started else []
    return "\n\n".join([*parts, f"*{say(' '.join([*today, *notes]))}*"])


def digest(state: RunState, say: Voice) -> str:
    """What was found, for a run that ended before an answer was written."""
    found = list(state.sources.values())[-_DIGEST_SOURCES:]
    entries = (f"{_entry(source)}\n\n  > {escaped(source.text, 400)}" for source in found)
    more = f" ({len(found)}/{len(state.sources)})" if len(found) < len(state.sources) else ""
    return "\n\n".join([f"## {say('What was found')}{more}", *entries]) if found else ""


def as_markdown(state: RunState, status: str, with_digest: bool = True) -> str:
    """The answer of a run that is over, or else why it has none and whatever had been written and found."""
    if state.finished and state.finished.answer:
        return state.finished.answer
    say = voice_of(state, draft := state.draft)
    above = [headline(status, state.finished.reason if state.finished else "", say)]
    above += [say(labels.UNCHECKED)] if draft.strip() else []
    return compose(above, draft, digest(state, say) if with_digest else "")


def _entry(source: Source) -> str:
    date = f" ({escaped(source.published)})" if source.published else ""
    link = f" <{quote(source.url, safe='%/:?#[]@!$&()*+,;=~')}>" if source.url else ""
    return f"- [{source.id}] {escaped(source.title)}{date}{link}"
