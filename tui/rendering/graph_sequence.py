"""A run as a sequence diagram, drawn a row at a time: a lane for each agent, and a row for each handoff."""

from bisect import bisect_left
from collections import defaultdict

from rich.cells import cell_len

from research.run.events import Finding
from research.run.records import HandoffRecord, Visit, has_fault
from research.run.state import RunState
from research.text.display import one_line
from tui.rendering.blocks import StyledText
from tui.rendering.graph_canvas import (
    Canvas,
    Emphasis,
    Target,
    agent_mark,
    cells_of,
    mark_of,
)
from tui.rendering.graph_layout import labels_of, shortened
from tui.rendering.graph_model import agent_names, findings_inside
from tui.rendering.theme import finding_mark

Step = HandoffRecord | Finding | Visit
"""A handoff, a finding inside an agent, or a visit that no handoff led to."""
_NAME_CELLS = 16
_LEAST_NAME_CELLS = 6
_LEAST_NOTE_CELLS = 20
_HEADING_ROWS = 4


class Sequence:
    def __init__(self, state: RunState, emphasis: Emphasis, width: int, height: int) -> None:
        self._state, self._emphasis, self._width = state, emphasis, width
        self._labels = labels_of(agent_names(state))
        findings = [each for inside in findings_inside(state).values() for each in inside]
        self.steps: list[Step] = sorted(
            [
                *state.handoffs,
                *(finding for finding in findings if finding.agent in self._labels),
                *(visit for visit in state.visits if not visit.arrivals),
            ],
            key=_seq,
        )
        self._visits: dict[str, list[Visit]] = defaultdict(list)
        for visit in state.visits:
            self._visits[visit.agent].append(visit)
        self._digits = max(len(str(len(state.handoffs))), 2)
        self._lanes = self._place_lanes()
        self._notes = max(self._lanes.values(), default=0) + 4
        self.heading = self._draw_heading(min(_HEADING_ROWS, max((height + 1) // 3, 1)))

    @property
    def height(self) -> int:
        return self.heading.height + len(self.steps)

    def row_of(self, number: int) -> int:
        handoff = self._state.handoffs[number - 1]
        return next(row for row, step in enumerate(self.steps) if step is handoff)

    def target(self, row: int) -> Target | None:
        step = self.steps[row]
        return [step] if isinstance(step, HandoffRecord) else step.agent

    def draw(self, row: int) -> Canvas:
        """The step is in the canvas's row 0."""
        step, canvas = self.steps[row], Canvas()
        for name, x in self._lanes.items():
            canvas.write(x, 0, [("┃", "") if self._is_at_work(name, step) else ("│", "frame")])
        if isinstance(step, HandoffRecord):
            note = self._draw_handoff(canvas, step)
        elif isinstance(step, Finding):
            mark = finding_mark(step)
            canvas.write(self._digits + 1, 0, [mark])
            canvas.write(self._lanes[step.agent or ""], 0, [mark])
            name = self._labels[step.agent or ""]
            note = [(f"{one_line(step.title, 40)} in {name}  ", mark[1]), (one_line(step.detail), "muted")]
        else:
            canvas.write(self._lanes[step.agent], 0, [("┳", "")])
            verb = "checks" if step.agent == self._state.shape.checker else "starts"
            note = [(f"{self._labels[step.agent]} {verb}", "muted")]
        canvas.write(self._notes, 0, note)
        return canvas

    def _draw_handoff(self, canvas: Canvas, handoff: HandoffRecord) -> list[StyledText]:
        event, emphasis, mark = handoff.event, self._emphasis, mark_of(handoff.findings)
        lit, cut = handoff.number in emphasis.lit, handoff.number in emphasis.cut
        role = "active" if lit else "bad" if cut else "warn" if has_fault(handoff.findings) else ""
        number = "selected" if handoff.number == emphasis.chosen else role or "muted"
        canvas.write(self._digits - len(str(handoff.number)), 0, [(str(handoff.number), number), (" ", "")])
        canvas.write(self._digits + 1, 0, [mark] if mark else [])
        start, end = self._lanes[event.source], self._lanes[event.target]
        line = ("━" if lit else "┄" if event.kind == "return" else "─") * (abs(end - start) - 1)
        head = "✗" if cut else "↺" if start == end else "►" if start < end else "◄"
        if start == end:
            arrow = head
        elif start < end:
            arrow = ("┣" if lit else "┠") + line + head
        else:
            arrow = head + line + ("┫" if lit else "┨")
        canvas.write(min(start, end), 0, [(arrow, role)])
        room = max((self._width - self._notes - 4) // 2, 1)
        sender, receiver = (shortened(self._labels[name], room) for name in (event.source, event.target))
        route = [(f"{sender} → {receiver}  ", role or "strong")]
        kinds = dict.fromkeys(
            (f"{one_line(each.title, 40)}  ", "muted" if each.is_hint else "warn")
            for each in handoff.findings
        )
        # Where each lane has its name above it, the arrow says who is at its ends.
        return [*([] if self._names_fit else route), *kinds, (one_line(event.message), "muted")]

    def _is_at_work(self, name: str, step: Step) -> bool:
        visits = self._visits.get(name, [])
        at = bisect_left(visits, _seq(step), key=_seq)
        return at > 0 and ((ended := visits[at - 1].ended) is None or ended > _time(step))

    def _place_lanes(self) -> dict[str, int]:
        """Each lane is as wide as its name, if that leaves room for the notes. Otherwise they are alike."""
        left = self._digits + 4
        room = max(self._width - left - 4 - max(_LEAST_NOTE_CELLS, self._width // 4), 1)
        widths = [max(min(cell_len(label), _NAME_CELLS) + 4, 8) for label in self._labels.values()]
        self._names_fit = sum(widths[:-1]) <= room
        if self._names_fit:
            return {name: left + sum(widths[:at]) for at, name in enumerate(self._labels)}
        gaps = len(widths) - 1
        span = room // gaps * gaps or room
        return {name: left + at * span // gaps for at, name in enumerate(self._labels)}

    def _draw_heading(self, most_rows: int) -> Canvas:
        """Names that would overlap take turns in several rows. If even that fails, those in use are shown."""
        lanes, emphasis, canvas = self._lanes, self._emphasis, Canvas()
        names, rows, cells = list(lanes), 1, _NAME_CELLS
        if not self._names_fit:
            pitch = lanes[names[-1]] - lanes[names[-2]]
            widest = min(max(map(cell_len, self._labels.values())), _NAME_CELLS)
            rows = min(most_rows, -(-(widest + 2) // max(pitch, 1)))
            cells = min(rows * pitch - 2, _NAME_CELLS)
            if cells < min(widest, _LEAST_NAME_CELLS):
                lit = [self._state.handoffs[number - 1].event for number in sorted(emphasis.lit)]
                ends = (name for each in lit for name in (each.source, each.target))
                names = [name for name in dict.fromkeys((emphasis.chosen, *ends)) if isinstance(name, str)]
                rows, cells = min(most_rows, 2), _NAME_CELLS
        canvas.write(0, rows - 1, [(" ", "")])
        for at, name in enumerate(name for name in names if name in lanes):
            role = "match" if name == emphasis.chosen else "strong" if name in self._state.latest else "muted"
            label = shortened(self._labels[name], cells)
            parts = [agent_mark(self._state, name, emphasis), (" " * self._names_fit, ""), (label, role)]
            x, y = lanes[name], at % rows
            if all(canvas.is_free(each, y) for each in range(x - 1, x + cells_of(parts))):
                canvas.write(x, y, parts, name)
        return canvas


def _seq(step: Step) -> int:
    return step.event.seq if isinstance(step, HandoffRecord) else step.seq


def _time(step: Step) -> float:
    if isinstance(step, HandoffRecord):
        return step.event.time
    return step.started if isinstance(step, Visit) else step.time
