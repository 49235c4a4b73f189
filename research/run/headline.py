"""The line above an answer that says why its run did not complete."""

from collections.abc import Sequence

from research.run.state import RunState
from research.text import labels
from research.text.labels import Voice
from research.text.markdown import quoted_reason, with_fence_closed
from research.text.words import is_japanese

_HEADLINES = {
    "partial": "**Partial answer.**",
    "failed": "**Failed.**",
    "cancelled": "**Stopped.**",
    "interrupted": "**Interrupted.** The program ended before this run did.",
    "running": "**Still running** in another process.",
}


def voice_of(state: RunState, written: str) -> Voice:
    """Quotations stay in their own language, so the question counts as well as the answer."""
    return labels.voice(is_japanese(state.started.question if state.started else "") or is_japanese(written))


def headline(status: str, reason: str, say: Voice) -> str:
    return f"{say(_HEADLINES.get(status, ''))} {quoted_reason(say(reason))}".strip()


def compose(above: Sequence[str], body: str, *below: str) -> str:
    quoted = [f"> {label}" for label in above]
    return "\n\n".join(part for part in (*quoted, with_fence_closed(body.strip("\n")), *below) if part)
