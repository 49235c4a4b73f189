"""An agent's context on the screen: a bar for each call, a chart of them all, and one call in full."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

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
_CELLS_FOR_ALL_SIZES = 88
_AXIS_CELLS = 7
_WIDEST_COLUMN = 7
_KEPT_SHOWN = 60
"""How many characters of a text that stayed are shown on each side of what was cut from it."""
_PREVIEW_CHARACTERS, _PREVIEW_ROWS = 1000, 2


class CallRows:
    """Lays out the list of calls for one width. Bars are to the scale of the largest request."""

    def __init__(self, width: int, largest: int) -> None:
        self._largest = max(largest, 1)
        self._parts = PARTS if width >= _CELLS_FOR_ALL_SIZES else ()
        self._bar_cells = max((width - 17 - 8 * len(self._parts)) * (2 if self._parts else 3) // 7, 4)

    def headings(self) -> Text:
        sizes = "".join(f"{part:>8}" for part in self._parts)
        return Text(
            f"{'call':>6} {'size':{self._bar_cells}.{self._bar_cells}}{sizes}{'tokens':>8}  change", "muted"
        )

    def row(self, context: CallContext) -> Text:
        glyph, role = _mark(context)
        row = Text.assemble(
            (glyph, role), f"{context.number:>5} ", *_bar(context, self._largest, self._bar_cells)
        )
        row.truncate(7 + self._bar_cells, pad=True)
        row.append("".join(f"{wording.amount(context.sizes[part]):>8}" for part in self._parts), "muted")
        row.append(f"{'' if context.counted_tokens else '≈'}{wording.amount(context.tokens)}".rjust(8))
        return row.append(f"  {change(context)}", role or "muted")


def _mark(context: CallContext) -> StyledText:
    if losses(context):
        return "▼", "warn"
    if context.outcome == "refused":
        return "✗", "bad"
    return ("▽", "none") if any(each.fate != "edited" for each in context.departures) else (" ", "")


def _bar(context: CallContext, largest: int, cells: int) -> Iterator[StyledText]:
    """The ends of the parts are rounded and not their lengths, so that the whole stays to scale."""
    ends = [round(end * cells / largest) for end in accumulate(context.sizes[part] for part in PARTS)]
    if context.size and not ends[-1]:
        ends = [int(at >= PARTS.index(context.sizes.most_common(1)[0][0])) for at in range(len(PARTS))]
    for part, start, end in zip(PARTS, [0, *ends], ends, strict=False):
        glyph, role = _SHADES[part]
        yield glyph * (end - start), "bad" if context.outcome == "refused" else role


def legend() -> list[StyledText]:
    shades = [each for part, shade in _SHADES.items() for each in (shade, (f" {part}  ", "muted"))]
    marks = (("▼", "warn"), " lost  "), (("▽", ""), " left  "), (("✗", "bad"), " refused")
    return [*shades, *(each for mark, meaning in marks for each in (mark, (meaning, "muted")))]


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
        columns = [
            [(glyph, role) for glyphs, role in _bar(context, largest or 1, rows) for glyph in glyphs]
            for context in tallest
        ]
        marks = [min(map(_mark, group), key=lambda mark: "▼✗▽ ".index(mark[0])) for group in groups]
        self._lines = []
        for row in range(rows, -1, -1):
            label = {rows - 1: f"{wording.amount(largest)} ┤", 0: "0 ┤"}.get(row, "│" if row < rows else "")
            line = Text.assemble((label.rjust(_AXIS_CELLS + 1)[-_AXIS_CELLS:], "muted"))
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
    yield from _sizes(context)
    findings = [each for each in context.visit.findings if each.call == context.number]
    yield from (line for finding in findings for line in (GAP, _finding(finding)))
    if context.outcome == "refused":
        yield from (GAP, styled(("✗ This request was refused, so it gave the model nothing.", "bad")))
    if departures := context.departures:
        lost = losses(context)
        items = {each.item for each in lost}
        previous = context.previous
        is_earlier_turn = previous and previous.account is not context.account
        since = (
            "the turn before" if is_earlier_turn else f"call {previous.number}" if previous else "it began"
        )
        yield from (GAP, heading("Went", f"since {since}"))
        for departure in (*lost, *(each for each in departures if each.item not in items)):
            yield from _departure(context, departure, departure.item in items)
    yield from (GAP, heading("Came", "" if context.came else "nothing"))
    stand_ins = {item for departure in context.departures for item in departure.stand_ins}
    for item in context.came:
        note = " · in place of what went" if item in stand_ins else ""
        yield styled(("+ ", "good"), *_title(context, item), (note, "muted"))
        if item in stand_ins and not item.use:
            yield from paragraphs(item.text, indent=2)
        elif preview := one_line(item.prose, _PREVIEW_CHARACTERS):
            yield Clipped(styled((preview, "muted"), indent=2), _PREVIEW_ROWS)
    for finding in (each for each in findings if each.advice):
        yield from (GAP, styled((wording.advice(finding), "good")))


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
        for each in (" " * (8 - len(part)), shade, (f" {part}", "muted"))
    )
    yield styled(" " * 10, *names, (f"{'all':>9}", "muted"))
    sizes = [context.sizes[part] for part in PARTS]
    characters = "".join(f"{size:>10,}" for size in sizes)
    yield styled(
        ("characters", "muted"), characters, (f"{context.size:>9,}", "strong"), (" counted", "muted")
    )
    shares = "".join(f"≈{round(context.tokens * size / (context.size or 1)):,}".rjust(10) for size in sizes)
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


def _departure(context: CallContext, departure: Departure, is_loss: bool) -> Iterator[Paragraph]:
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
        yield from paragraphs(item.text, "warn" if is_loss else "", indent=2)
    elif missing:
        text, marked = _around(item.text, departure.missing)
        yield from paragraphs(text, "muted", 2, [(*span, "lost") for span in marked])


def _around(text: str, spans: list[tuple[int, int]]) -> tuple[str, list[tuple[int, int]]]:
    """The text with its long stretches between the spans left out, and where the spans then are."""
    parts, moved, length, at = [], [], 0, 0
    for start, end in (*spans, (len(text), len(text))):
        head = text[at : at + _KEPT_SHOWN] if at else ""
        tail = text[max(start - _KEPT_SHOWN, 0) : start] if start < len(text) else ""
        kept = text[at:start] if start - at <= len(head) + len(tail) else f"{head}…{tail}"
        parts += [kept, text[start:end]]
        moved.append((length + len(kept), length := length + len(kept) + end - start))
        at = end
    return "".join(parts), moved[:-1]
