"""An agent's context on the screen: a bar for each call, a chart of them all, and one call in full."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise
from math import ceil

from rich.text import Text

from research.analysis.context.account import CallContext, Departure
from research.analysis.context.brief import change, item_name, losses
from research.analysis.context.items import PARTS, Item, Part
from research.run.events import Finding
from research.text.display import counted, one_line
from tui.rendering import wording
from tui.rendering.blocks import GAP, Block, Clipped, Paragraph, StyledText, heading, paragraphs, styled
from tui.rendering.theme import finding_mark

# Each part has a shade as well as a colour, so that they can be told apart without colour.
_SHADES: dict[Part, StyledText] = {
    "system": ("▓", "citation"),
    "tools": ("░", "citation"),
    "history": ("▒", "name"),
    "results": ("█", "good"),
}
_EIGHTHS = "▁▂▃▄▅▆▇█"
_AXIS_CELLS = 8
_WIDEST_COLUMN = 10
_KEPT_SHOWN = 60
"""How many characters of a text that stayed are shown on each side of what was cut from it."""
_PREVIEW_CHARACTERS, _PREVIEW_ROWS = 1000, 2


def call_headings(width: int) -> Text:
    size = "size".ljust(_bar_cells(width))
    return Text(f"{'call':>6} {size}{'chars':>8}{'tokens':>8}  change", "muted")


def call_row(context: CallContext, largest: int, width: int) -> Text:
    """Its bar is to the scale of the `largest` request."""
    (glyph, role), cells = _mark(context), _bar_cells(width)
    row = Text.assemble(
        (glyph, role), f"{context.number:>5} ", *_bar(context, cells * context.size / largest)
    )
    row.truncate(7 + cells, pad=True)
    tokens = f"{'' if context.counted_tokens else '≈'}{wording.amount(context.tokens)}"
    row.append(f"{wording.amount(context.size):>8}{tokens:>8}")
    return row.append(f"  {change(context)}", role or "muted")


def _bar_cells(width: int) -> int:
    return max((width - 25) * 2 // 5, 4)


def _mark(context: CallContext) -> StyledText:
    if losses(context):
        return "▼", "warn"
    if context.outcome == "refused":
        return "✗", "bad"
    return ("▽", "none") if any(each.fate != "edited" for each in context.departures) else (" ", "")


def _bar(context: CallContext, cells: float, rounded: Callable[[float], int] = round) -> list[StyledText]:
    """One glyph for each cell, in the shade of the part that fills the most of it."""
    if not context.size:
        return []
    ends = list(accumulate((context.sizes[part] * cells / context.size for part in PARTS), initial=0.0))
    glyphs = []
    for cell in range(max(rounded(cells), 1)):
        filled = [min(end, cell + 1) - max(start, cell) for start, end in pairwise(ends)]
        glyph, role = _SHADES[PARTS[filled.index(max(filled))]]
        glyphs.append((glyph, "bad" if context.outcome == "refused" else role))
    return glyphs


def _column(context: CallContext, cells: float) -> list[StyledText]:
    """Like `_bar`, with a top that is true to an eighth of a cell, since a chart has few rows."""
    column = _bar(context, cells, ceil)
    if column:
        column[-1] = _EIGHTHS[max(ceil((cells - len(column) + 1) * 8), 1) - 1], column[-1][1]
    return column


class Chart:
    """The size of every call at a glance. Where there are more calls than columns, they share columns."""

    def __init__(self, calls: Sequence[CallContext], width: int, height: int) -> None:
        room = max(width - _AXIS_CELLS, 1)
        self._count = len(calls)
        self._columns = min(len(calls), room)
        self._cells = min(room // max(self._columns, 1), _WIDEST_COLUMN)
        self._drawn = max(self._cells - 1, 1)
        groups = [calls[self._first_of(at) : self._first_of(at + 1)] for at in range(self._columns)]
        tallest = [max(group, key=lambda context: context.size) for group in groups]
        largest = max((context.size for context in tallest), default=0)
        rows = max(height - 2, 1)
        columns = [_column(context, rows * context.size / (largest or 1)) for context in tallest]
        # In a sliding window something leaves at every call, so that mark would hide the others here.
        notable = ([mark for mark in map(_mark, group) if mark[0] in "▼✗"] for group in groups)
        marks = [min(each, default=(" ", "")) for each in notable]
        self._lines = []
        for row in range(rows, -1, -1):
            label = {rows - 1: f"{wording.amount(largest)} ┤", 0: "0 ┤"}.get(row, "│" if row < rows else "")
            line = Text.assemble((label.rjust(_AXIS_CELLS), "muted"))
            for column, (mark, mark_role) in zip(columns, marks, strict=True):
                glyph, role = column[row] if row < len(column) else (" ", "")
                cell = (
                    (mark.center(self._drawn), mark_role)
                    if row == len(column)
                    else (glyph * self._drawn, role)
                )
                line.append(cell[0].ljust(self._cells), cell[1] or None)
            self._lines.append(line)

    def lines(self, selected: int) -> list[Text]:
        column = ((selected + 1) * self._columns - 1) // max(self._count, 1)
        pointer = " " * (_AXIS_CELLS + column * self._cells) + "▲".center(self._drawn)
        return [*(line.copy() for line in self._lines), Text(pointer, "active")]

    def call_at(self, x: int) -> int:
        """The place, among the calls, of the first in the column at this cell."""
        return self._first_of(max(0, min((x - _AXIS_CELLS) // max(self._cells, 1), self._columns - 1)))

    def _first_of(self, column: int) -> int:
        return column * self._count // max(self._columns, 1)


def what_changed(context: CallContext) -> Iterator[Block]:
    """What was lost comes first. What only left comes last, since it may be long and seldom matters."""
    yield from _sizes(context)
    findings = [each for each in context.visit.findings if each.call == context.number]
    yield from (line for finding in findings for line in (GAP, _finding(finding)))
    if context.outcome == "refused":
        yield from (GAP, styled(("✗ This request was refused, so it gave the model nothing.", "bad")))
    lost, previous = losses(context), context.previous
    quoted = [line for finding in findings for line in finding.evidence]
    yield from (line for each in lost for line in (GAP, *_departure(context, each, True, quoted)))
    yield from (
        line for each in findings if each.advice for line in (GAP, styled((wording.advice(each), "good")))
    )
    yield from (GAP, heading("Came", "" if context.came else "nothing"))
    stand_ins = {item for departure in context.departures for item in departure.stand_ins}
    for item in context.came:
        note = " · in place of what went" if item in stand_ins else ""
        yield styled(("+ ", "good"), *_title(context, item), (note, "muted"))
        if item in stand_ins and item.part == "history":
            yield from paragraphs(item.text, indent=2)
        elif preview := one_line(item.prose, _PREVIEW_CHARACTERS):
            yield Clipped(styled((preview, "muted"), indent=2), _PREVIEW_ROWS)
    shown = {each.item for each in lost}
    if previous and (left := [each for each in context.departures if each.item not in shown]):
        since = f"call {previous.number}" if previous.account is context.account else "the turn before"
        yield from (GAP, heading("Also went" if lost else "Went", f"since {since}"))
        yield from (line for each in left for line in _departure(context, each, False))


def whole_request(context: CallContext) -> Iterator[Block]:
    yield from _sizes(context)
    new = set(context.came)
    # The tools, being long and seldom changed, come last.
    for item in sorted(context.items, key=lambda item: item.kind == "tool"):
        glyph, role = _SHADES[item.part]
        is_new = context.previous and item in new
        yield from (
            GAP,
            styled((f"{glyph} ", role), *_title(context, item), (" · new" if is_new else "", "good")),
        )
        yield from paragraphs(item.text, indent=2)


def _sizes(context: CallContext) -> Iterator[Paragraph]:
    """A provider counts only the whole request, so a part's tokens are its share of the characters."""
    names = (
        each
        for part, shade in _SHADES.items()
        for each in (" " * (9 - len(part)), shade, (f" {part}", "muted"))
    )
    yield styled(" " * 10, *names, (f"{'all':>9}", "muted"))
    sizes = [context.sizes[part] for part in PARTS]
    characters = "".join(f"{size:>11,}" for size in sizes)
    yield styled(
        ("characters", "muted"), characters, (f"{context.size:>9,}", "strong"), (" counted", "muted")
    )
    shares = "".join(f"≈{round(context.tokens * size / (context.size or 1)):,}".rjust(11) for size in sizes)
    total, how = (
        (f"{context.tokens:,}", " counted")
        if context.counted_tokens
        else (f"≈{context.tokens:,}", " estimated")
    )
    yield styled((f"{'tokens':10}", "muted"), (shares, "muted"), (total.rjust(9), "strong"), (how, "muted"))


def _finding(finding: Finding) -> Paragraph:
    glyph, role = finding_mark(finding)
    return styled((f"{glyph} {one_line(finding.title)} ", role), one_line(finding.detail, 2000))


def _title(context: CallContext, item: Item) -> tuple[StyledText, StyledText]:
    name = item_name(context, item)
    return (name[0].upper() + name[1:], "strong"), (f"  {counted(item.size, 'character')}", "muted")


def _departure(
    context: CallContext, departure: Departure, is_loss: bool, quoted: Sequence[str] = ()
) -> Iterator[Paragraph]:
    """If a summary has kept only some of it, the parts that a finding has `quoted` are marked."""
    item, role = departure.item, "warn" if is_loss else "muted"
    missing = sum(end - start for start, end in departure.missing)
    notes = [f"{missing:,} cut" if departure.fate == "cut" else departure.fate]
    if departure.unread and departure.fate != "edited":
        notes.append("never read")
    if not is_loss and item in context.invocation.calls[0].task and context.task:
        notes.append("its words are still there")
    mark = "▼ " if is_loss else "~ " if departure.fate == "edited" else "▽ "
    yield styled((mark, role), *_title(context, item), (f" · {' · '.join(notes)}", role))
    if missing == item.size:
        text = item.text
        marked = [(at, at + len(each), "lost") for each in quoted if (at := text.find(each)) >= 0]
        yield from paragraphs(text, "", 2, marked if departure.fate == "summarised" else ())
    elif missing:
        text, spans = _around(item.text, departure.missing)
        yield from paragraphs(text, "muted", 2, [(*span, "lost") for span in spans])


def _around(text: str, spans: list[tuple[int, int]]) -> tuple[str, list[tuple[int, int]]]:
    """The text with its long stretches between the spans left out, and where the spans then are."""
    parts, moved, length, at = [], [], 0, 0
    for start, end in (*spans, (len(text), len(text))):
        head = text[at : at + _KEPT_SHOWN] if at else ""
        tail = text[max(start - _KEPT_SHOWN, 0) : start] if start < len(text) else ""
        tail = tail.partition(" ")[2] or tail  # It is not to begin inside a word.
        kept = text[at:start] if start - at <= _KEPT_SHOWN * (1 + bool(at)) else f"{head}…{tail}"
        parts += [kept, text[start:end]]
        moved.append((length + len(kept), length := length + len(kept) + end - start))
        at = end
    return "".join(parts), moved[:-1]
