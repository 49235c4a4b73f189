"""Puts an answer into the form that is forwarded: its label, its text, its sources and what was checked."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from research.run.code_spans import without_code
from research.run.events import Finding
from research.run.records import Source
from research.run.state import RunState
from research.run.text import counted, one_line

QUOTATIONS = (
    "**These are quotations.** No language model was used: the passages were chosen by rule. "
    "For a written answer, set up AWS credentials for Bedrock or choose a `--provider`."
)
NO_RESEARCH = "No research was done for this reply."
_SCOPE = " Citations, links and figures were matched against the retrieved text. The claims were not checked."
_HEADLINES = {
    "failed": "**Failed.**",
    "cancelled": "**Stopped.**",
    "interrupted": "**Interrupted.** The program ended before this run did.",
    "running": "**Still running** in another process.",
}
_MARKUP = re.compile(r"[\\`*\[\]<>&|~]|(?<!\w)_|_(?!\w)|^[#+=-]")
_DIGEST_SOURCES = 20


def escaped(text: str, limit: int = 300) -> str:
    """One line of Markdown that shows the text as it is."""
    return _MARKUP.sub(r"\\\g<0>", one_line(text, limit))


def quoted_reason(reason: str) -> str:
    """Our own messages put commands in backticks. Anything else in them may be a server's text."""
    parts = re.split(r"(`[^`\n]+`)", one_line(reason, 3000))
    return "".join(part if index % 2 else _MARKUP.sub(r"\\\g<0>", part) for index, part in enumerate(parts))


def partial_label(reason: str, gaps: Iterable[str]) -> str:
    listed = "".join(f"\n- {escaped(gap)}" for gap in gaps)
    return f"**Partial answer.** {quoted_reason(reason)}" + (f"\n\nOpen gaps:\n{listed}" if listed else "")


def compose(labels: Sequence[str], body: str, ending: str) -> str:
    quoted = ["\n".join(f"> {line}".rstrip() for line in label.split("\n")) for label in labels]
    return "\n\n".join(part for part in (*quoted, _with_fence_closed(body.strip("\n")), ending) if part)


def ending(state: RunState, cited: Iterable[int], found: Sequence[Finding], written: bool) -> str:
    listed = [state.sources[number] for number in cited]
    parts = ["## Sources", "\n".join(map(_entry, listed))] if listed else []
    if written and state.sources and not listed:
        parts.append(f"This cites none of the {counted(len(state.sources), 'source')} retrieved.")
    for finding in state.findings:
        if finding.kind == "source_unavailable":
            parts.append(f"**Unavailable:** {quoted_reason(finding.detail)}")
    if doubts := [finding.detail for finding in found if finding.kind == "unsupported_figure"]:
        parts.append(f"**Check these figures:** {escaped(' '.join(doubts), 1000)}")
    today = f"As of {state.started.today}." if state.started else ""
    return "\n\n".join([*parts, f"*{today}{_SCOPE if listed or found else ''}*"])


def digest(state: RunState) -> str:
    """What was found, for a run that ended before an answer was written."""
    found = list(state.sources.values())[-_DIGEST_SOURCES:]
    entries = (f"{_entry(source)}\n\n  > {escaped(source.text, 400)}" for source in found)
    more = f" (the last {len(found)} of {len(state.sources)})" if len(found) < len(state.sources) else ""
    return "\n\n".join([f"## What was found{more}", *entries])


def as_markdown(state: RunState, status: str, with_digest: bool = True) -> str:
    """The answer of a run that is over, or else why it has none and whatever had been written and found."""
    if state.finished and state.finished.answer:
        return state.finished.answer
    reason = quoted_reason(state.finished.reason) if state.finished else ""
    labels = [f"{_HEADLINES.get(status, '')} {reason}".strip()]
    if state.draft.strip():
        labels.append("The text below is unfinished and was not checked.")
    return compose(labels, state.draft, digest(state) if with_digest and state.sources else "")


def _entry(source: Source) -> str:
    date = f" ({escaped(source.published)})" if source.published else ""
    link = f" <{quote(source.url, safe='%/:?#[]@!$&()*+,;=~')}>" if source.url else ""
    return f"- [{source.id}] {escaped(source.title)}{date}{link}"


def _with_fence_closed(body: str) -> str:
    """A reply cut off inside a code block would swallow the sources that follow it."""
    if not without_code(f"{body}\n\nend").endswith("end"):
        fences = re.findall(r"^ {0,3}(`{3,}|~{3,})", body, re.M)
        for fence in reversed(fences[-2:]):
            if without_code(f"{body}\n{fence}\n\nend").endswith("end"):
                return f"{body}\n{fence}"
    return body
