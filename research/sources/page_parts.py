"""Pages that were read only in part: how a block says so to a model, and how that is read back."""

from collections.abc import Iterable

from research.run.events import Span
from research.run.records import Source

ABOUT_PARTIAL = (
    "A source that is marked partial is a page of which only the characters under `read` were read. What it "
    "lacks may be in the rest, so never say that the documentation does not cover it: say that it is not in "
    "the part that was read. In a review, make reading the rest a gap if the answer may be there."
)


def written(spans: Iterable[Span]) -> str | None:
    """As in "0-5000, 9000-end"."""
    return ", ".join(f"{start}-{'end' if end is None else end}" for start, end in spans) or None


def spans_in(text: str) -> tuple[Span, ...]:
    """The reverse of `written`."""
    pairs = (each.partition("-")[::2] for each in text.split(", "))
    return tuple(
        (int(start), int(end) if end.isdecimal() else None) for start, end in pairs if start.isdecimal()
    )


def how_to_read_on(source: Source) -> str:
    """For a searcher's list of known sources. It is empty unless the page was read in part."""
    if source.unread_from is None:
        return ""
    return f"(read only in part: for more, read it with start_index={source.unread_from})"
