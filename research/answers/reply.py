"""An answer as the plain text of a reply to whoever asked: its warnings and links, and nothing about us."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from research.answers.citing import MARK, in_reading_order
from research.answers.layout import open_gaps
from research.run.headline import voice_of
from research.run.state import RunState
from research.text import labels
from research.text.display import one_line, printable
from research.text.plain_text import plain_text


def as_reply(state: RunState, status: str) -> str:
    finished = state.finished
    written = finished.written if finished and finished.answer else state.draft
    say = voice_of(state, written)
    text, ids = in_reading_order(written, state.sources)
    warnings = say(" ".join(_warnings(state, status, written)))
    # A run of an earlier release has its doubtful figures only in its findings.
    doubts = (said for each in state.findings if each.kind == "unsupported_figure" for said in each.evidence)
    unmarked = [] if MARK.search(written) else [plain_text(re.sub(r" ?\[\d+\]", "", each)) for each in doubts]
    links = []
    for number, source in enumerate((state.sources[each] for each in ids), 1):
        date = f" ({one_line(source.published)})" if source.published else ""
        link = f"\n    {quote(source.url, safe='%/:?#[]@!$&()*+,;=~')}" if source.url else ""
        links.append(f"[{number}] {one_line(source.title, 300)}{date}{link}")
    parts = [
        warnings if written.strip() else say(labels.REPLY_NOTHING),
        plain_text(text),
        _listed(say("Not confirmed:"), [f"- {each}" for each in dict.fromkeys(unmarked)]),
        _listed(say("Open gaps:"), [f"- {one_line(gap, 300)}" for gap in open_gaps(state, written, say)]),
        _listed(say("Sources"), links),
    ]
    return printable("\n\n".join(filter(None, parts)) + "\n")


def _warnings(state: RunState, status: str, written: str) -> Iterator[str]:
    if status != "completed":
        yield labels.REPLY_PARTIAL
    if MARK.search(written):
        yield labels.REPLY_MARKS
    if any(finding.kind == "source_unavailable" for finding in state.findings):
        yield labels.REPLY_UNAVAILABLE
    if state.shape.is_quick:
        yield labels.NOT_REVIEWED
    if state.origin == "team_file" and not state.sources and status == "completed":
        yield labels.REPLY_NO_RESEARCH


def _listed(title: str, lines: list[str]) -> str:
    return "\n".join([title, *lines]) if lines else ""
