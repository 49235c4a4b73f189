"""The lines above an answer that say why its run did not complete, in the language of the answer."""

from collections.abc import Sequence

from research.run.state import RunState
from research.text.labels import Language, Reason, joined, label, language_of
from research.text.markdown import quoted_reason, with_fence_closed

_HEADLINES = {
    "partial": "headline_partial",
    "failed": "headline_failed",
    "cancelled": "headline_cancelled",
    "interrupted": "headline_interrupted",
    "damaged": "headline_damaged",
    "running": "headline_running",
}


def answer_language(state: RunState, written: str) -> Language:
    """The question counts as well as the answer, because an answer may be made of English quotations."""
    return language_of(state.started.question if state.started else "", written)


def headline(status: str, reasons: Sequence[Reason], language: Language) -> str:
    opening = label(_HEADLINES[status]).text(language) if status in _HEADLINES else ""
    return f"{opening} {quoted_reason(joined(reasons, language))}".strip()


def compose(above: Sequence[str], body: str, *below: str) -> str:
    """One Markdown text, in which each line of `above` is a block quotation. Empty parts are left out."""
    quoted = [f"> {line}" for line in above]
    return "\n\n".join(part for part in (*quoted, with_fence_closed(body.strip("\n")), *below) if part)
