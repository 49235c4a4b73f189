"""What the graph and the sequence both draw with: a grid of cells that knows what a click on each means."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from operator import itemgetter

from rich.cells import cell_len
from rich.text import Text

from research.run.events import Finding
from research.run.records import HandoffRecord, has_fault
from research.run.state import RunState
from tui.rendering.blocks import StyledText
from tui.rendering.theme import finding_mark, visit_mark
from tui.rendering.trail import HAS, LACKS

Cell = tuple[int, int]
Target = str | Sequence[HandoffRecord]
"""An agent, or the handoffs that went along a line."""
SPINNER = "●"
"""Stands for the spinner, which turns in every frame while the rest of a drawing stays as it is."""
NEVER_RAN_MARK = "○"
_BLANK = " ", ""


@dataclass(frozen=True)
class Emphasis:
    """What stands out. Handoffs are given by number."""

    lit: frozenset[int] = frozenset()
    chosen: str | int | None = None
    """The agent or the handoff that the user has selected."""
    cut: frozenset[int] = frozenset()
    """The handoffs at which a followed fact was left behind."""
    holders: frozenset[str] | None = None
    """The agents that had that fact. None unless one is being followed."""
    over: bool = False
    """The run has ended, so an agent that has not run never will."""


@dataclass
class Canvas:
    rows: dict[int, dict[int, StyledText]] = field(default_factory=lambda: defaultdict(dict))
    targets: dict[Cell, Target] = field(default_factory=dict)
    height: int = 0
    shaded: set[Cell] = field(default_factory=set)

    def is_free(self, x: int, y: int) -> bool:
        return x not in self.rows.get(y, ())

    def write(self, x: int, y: int, parts: Iterable[StyledText], target: Target | None = None) -> int:
        """Returns where the text ends."""
        row, self.height = self.rows[y], max(self.height, y + 1)
        for text, role in parts:
            cells = _cells(text, role)
            row.update(enumerate(cells, x))
            if target:
                self.targets.update(((at, y), target) for at in range(x, x + len(cells)))
            x += len(cells)
        return x

    def line(self, y: int, spinner: str = SPINNER) -> Text:
        row = self.rows.get(y, {})
        line = Text()
        cells = ((*row.get(x, _BLANK), (x, y) in self.shaded) for x in range(max(row, default=-1) + 1))
        for (role, is_shaded), run in groupby(cells, key=itemgetter(1, 2)):
            text, start = "".join(cell[0] for cell in run), len(line)
            line.append(*((spinner, "active") if role == "spinner" else (text, role)))
            if is_shaded:
                line.stylize_before("shaded", start)
        return line


@lru_cache(maxsize=4096)
def _cells(text: str, role: str) -> tuple[StyledText, ...]:
    """Text with wide or combining characters goes whole into its first cell, so that it keeps its width."""
    if all(cell_len(letter) == 1 for letter in text) and cell_len(text) == len(text):
        return tuple((letter, role) for letter in text)
    return tuple(("" if at else text, role) for at in range(cell_len(text)))


def cells_of(parts: Iterable[StyledText]) -> int:
    return sum(cell_len(text) for text, _ in parts)


def mark_of(findings: Sequence[Finding]) -> StyledText | None:
    return finding_mark(*findings) if findings else None


def agent_mark(state: RunState, name: str, emphasis: Emphasis) -> StyledText:
    if emphasis.holders is not None:
        return (HAS, "active") if name in emphasis.holders else (LACKS, "muted")
    if any(visit.agent == name for visit in state.running):
        return ("↻", "active") if name in state.retries else (SPINNER, "spinner")
    if visit := state.latest.get(name):
        return visit_mark(visit)
    return NEVER_RAN_MARK if emphasis.over else "·", "muted"


def most_notable(handoffs: Sequence[HandoffRecord]) -> HandoffRecord:
    """The first with a fault, or else the first with a hint, or else the latest."""
    flagged = [handoff for handoff in handoffs if handoff.findings]
    faulty = (handoff for handoff in flagged if has_fault(handoff.findings))
    return next(faulty, flagged[0] if flagged else handoffs[-1])
