"""The current theme as Rich styles, by role, for widgets that draw their own lines."""

from dataclasses import dataclass
from typing import Any

from rich.console import Console, RenderableType
from rich.style import Style
from rich.text import Text
from rich.theme import Theme
from textual.app import App
from textual.color import Color
from textual.strip import Strip

from research.run.events import Finding, Verdict
from research.run.records import Visit, has_fault

_STATUS_MARKS = {
    "completed": ("✓", "good"),
    "done": ("✓", "good"),
    "partial": ("◐", "warn"),
    "failed": ("✗", "bad"),
    "cancelled": ("■", "muted"),
    "stopped": ("■", "muted"),
    "interrupted": ("↯", "warn"),
    "damaged": ("↯", "bad"),
    "running": ("●", "active"),
}
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"

VERDICTS: dict[Verdict | None, tuple[str, str]] = {
    "supported": ("✓ Supported.", "good"),
    "inferred": ("∴ Inferred.", "active"),
    "contradicted": ("✗ Contradicted.", "bad"),
    "not_stated": ("⚠ Not in the sources.", "warn"),
    None: ("⚠ Not checked.", "warn"),
}
"""What the checker said of a claim, and the role of that."""
COLOURS = {"good": "$text-success", "warn": "$text-warning", "bad": "$text-error", "active": "$text-primary"}
"""The roles for which Textual's own text, such as a border's title, needs a colour."""


def status_mark(status: str) -> tuple[str, str]:
    """The glyph and the role for a run's status or a visit's outcome."""
    return _STATUS_MARKS.get(status, ("?", "muted"))


def visit_mark(visit: Visit) -> tuple[str, str]:
    """A reviewer or a checker that finds fault did its work, but must not look like a pass."""
    if visit.matched and visit.outcome == "done":
        # With no language model nothing was judged, so there is no tick to give.
        return "≈", "warn" if visit.matched.gaps else ""
    if visit.claims and visit.outcome == "done" and not all(claim.stands for claim in visit.claims.claims):
        return "⚠", "warn"
    fails = visit.outcome == "done" and visit.review and not visit.review.passed
    return ("✗", "warn") if fails else status_mark(visit.outcome)


def finding_mark(*findings: Finding) -> tuple[str, str]:
    """A hint has a glyph of its own, so that it differs from a fault without colour too."""
    return ("⚠", "warn") if has_fault(findings) else ("?", "muted")


def spinner(now: float) -> str:
    return _SPINNER[int(now * 10 % len(_SPINNER))]


@dataclass(frozen=True)
class RichTheme:
    console: Console
    dark: bool

    def style(self, role: str) -> Style:
        return self.console.get_style(role or "none")

    def lines(self, renderable: RenderableType, width: int) -> list[Strip]:
        options = self.console.options.update(width=max(width, 1))
        return [Strip(line) for line in self.console.render_lines(renderable, options, pad=False)]

    def line(self, text: Text, width: int) -> Strip:
        """Cut or padded to the width."""
        text.truncate(width, overflow="ellipsis", pad=True)
        return Strip(text.render(self.console))


_THEMES: dict[str, RichTheme] = {}


def rich_theme(app: App[Any]) -> RichTheme:
    if app.theme not in _THEMES:
        _THEMES[app.theme] = _build_theme(app.get_css_variables(), app.current_theme.dark)
    return _THEMES[app.theme]


def _build_theme(variables: dict[str, str], dark: bool) -> RichTheme:
    def coloured(name: str) -> Style:
        return Style(color=Color.parse(variables[name]).rich_color)

    primary, accent, warning = (coloured(f"text-{name}") for name in ("primary", "accent", "warning"))
    strong, muted = Style(bold=True), Style(dim=True)
    roles = {
        "strong": strong,
        "muted": muted,
        "frame": primary + muted,
        "shaded": Style(bgcolor=Color.parse(variables["surface"]).rich_color),
        "name": primary + strong,
        "active": accent + strong,
        "good": coloured("text-success"),
        "warn": warning,
        "bad": coloured("text-error"),
        "link": primary + Style(underline=True),
        "citation": accent,
        # Underlined or reversed as well as coloured, so that they show without colour.
        "lost": warning + Style(underline=True),
        "found": accent + strong + Style(underline=True),
        "removed": coloured("text-error"),
        "added": coloured("text-success"),
        "match": accent + Style(reverse=True),
        "selected": accent + strong + Style(reverse=True),
        "surface": coloured("surface"),
        "markdown.h1": primary + strong + Style(underline=True),
        "markdown.h2": primary + strong,
        **{f"markdown.h{level}": strong for level in (3, 4, 5, 6)},
        "markdown.code": coloured("text-secondary") + strong,
        "markdown.block_quote": Style(),
        "markdown.link_url": Style(),
        "markdown.list": Style(),
        "markdown.item.bullet": primary,
        "markdown.item.number": primary,
        "markdown.hr": muted,
        "markdown.table.border": muted,
        "markdown.table.header": strong,
    }
    console = Console(theme=Theme(roles), markup=False, emoji=False, highlight=False, legacy_windows=False)
    return RichTheme(console, dark)
