"""Finds each edge a way between the boxes, by an A* search over cells. An edge that has a way keeps it.

The rules keep every edge traceable by eye. Two edges cross only at right angles, where neither turns. They
share cells only in a bundle, whose edges all fork from one sender or all merge towards one receiver.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

from rich.cells import cell_len

from tui.rendering.graph_canvas import Cell
from tui.rendering.graph_layout import Layout, Node
from tui.rendering.graph_model import Edge

Path = list[Cell]
"""From a cell of the sender's border to a cell of the receiver's."""
NORTH, EAST, SOUTH, WEST = range(4)
SIDES = "nesw"
_STEPS = ((0, -1), (1, 0), (0, 1), (-1, 0))
_MARK_CELLS = 4
"""So many cells at the left of a box's top border are kept for the mark of a finding."""

# A cell is about twice as high as it is wide.
_STEP_COSTS = (4, 2, 4, 2)
_BEND = 7
_CROSSING = 34
_CROWDING = 6
_FORK = 1
_FORK_IN_A_LINE = 90
"""Where edges run both ways between the boxes, a shared stretch does not show which of them are joined."""
_NEIGHBOURS_GAP = 60
_UNUSUAL_SIDE = 8
_MOST_CROSSINGS = 3
"""An edge that would cross more could not be followed, and would spoil the others. Tight rows allow fewer."""
_OWN_CELLS = 2
"""A fork leaves each edge so many cells of its own for its number."""
_NUMBER_CELLS = 9
"""So many are enough for any number, with its arrowhead."""
_SEARCH_LIMIT = 10_000
_TOTAL_LIMIT = 60_000
"""Limits on the cells searched, for one edge and for all, which bound the time that a huge run takes."""
_LANES_BELOW = 5
_MOST_INNER_LANES = 2

_State = tuple[int, int, int]
"""A cell, and the direction in which it was entered."""


@dataclass
class _Bundle:
    edges: list[Edge]

    def shares(self, end: int, name: str) -> bool:
        return all(edge[end] == name and edge[0] != edge[1] for edge in self.edges)


class _Start(NamedTuple):
    """A port, or else cell `at` of the path `trunk` of a bundle."""

    cost: int
    trunk: Sequence[Cell] = ()
    at: int = 0
    bundle: _Bundle | None = None


class _Route(NamedTuple):
    cost: int
    path: Path
    bundle: _Bundle | None


def direction(here: Cell, there: Cell) -> int:
    return _STEPS.index((there[0] - here[0], there[1] - here[1]))


def opposite(way: int) -> int:
    return (way + 2) % 4


def sides_of(path: Path) -> Iterator[tuple[Cell, str]]:
    """Each cell between the two boxes, with the sides at which the line enters and leaves it."""
    ways = [direction(*pair) for pair in pairwise(path)]
    for cell, (entered, left) in zip(path[1:], pairwise(ways), strict=False):
        yield cell, "".join(sorted(SIDES[opposite(entered)] + SIDES[left]))


class Router:
    def __init__(self, layout: Layout, width: int, height: int) -> None:
        self.paths: dict[Edge, Path | None] = {}
        """None for an edge that has no readable way."""
        self._layout, self.width = layout, width
        self._height = min(max(height, layout.height + 1), layout.height + _LANES_BELOW)
        self._searched = 0
        self._most_crossings = min(_MOST_CROSSINGS, layout.gutter + layout.is_boxed)
        self._bundles: list[_Bundle] = []
        self._users: set[Cell] = set()
        self._crossings: set[Cell] = set()
        self._walls: set[Cell] = set()
        self._crossable: dict[Cell, int] = {}
        """Cells that a straight line passes, with 0 for one that is upright and 1 for one that is level."""
        self._crowded: set[Cell] = set()
        """The cells in which an upright line would run close along another."""
        for node in layout.nodes.values():
            x, y, cells, rows = node.region
            self._walls.update((x + dx, y + dy) for dx in range(cells) for dy in range(rows))
            self._crowded.update((side, y + dy) for side in (x - 1, x + cells) for dy in range(rows))
        for frame in layout.frames:
            self._add_frame(frame)

    def route(self, edge: Edge) -> Path | None:
        if edge not in self.paths:
            self.paths[edge] = self._add(edge) if self._searched < _TOTAL_LIMIT else None
        return self.paths[edge]

    def alone(self, edge: Edge) -> Path | None:
        """The way that an edge would take if there were no others."""
        found = Router(self._layout, self.width, self._height)._best(edge, _TOTAL_LIMIT)
        return found.path if found else None

    def _add(self, edge: Edge) -> Path | None:
        found = self._best(edge, _SEARCH_LIMIT)
        if found is None:
            return None
        self._occupy(found.path, self._cells_of(found.bundle))
        if found.bundle:
            found.bundle.edges.append(edge)
        else:
            self._bundles.append(_Bundle([edge]))
        return found.path

    def _add_frame(self, frame: Node) -> None:
        left, top, right, bottom = frame.region.corners
        right, bottom = right - 1, bottom - 1
        self._crossable |= {(x, y): 1 for x in range(left, right) for y in (top, bottom)}
        self._crossable |= {(x, y): 0 for x in (left, right) for y in range(top, bottom)}
        self._walls.update((x, y) for x in (left, right) for y in (top, bottom))
        self._walls.update((left + x, top) for x in range(cell_len(frame.label) + 4))
        self._crowded.update((x + dx, y) for x in (left, right) for dx in (-1, 1) for y in range(top, bottom))

    def _occupy(self, path: Path, bundled: set[Cell]) -> None:
        """`bundled` holds the cells of the edges that this one forks from."""
        self._users.update(path)
        for at in range(1, len(path) - 1):
            x, y = cell = path[at]
            entered, left = direction(path[at - 1], cell), direction(cell, path[at + 1])
            if cell in self._crossable and cell not in bundled:
                self._crossings.add(cell)
            axis = self._crossable.setdefault(cell, left % 2)
            # Nothing may cross at a bend, a fork, a crossing or an arrowhead.
            if entered != left or axis != left % 2 or at in (1, len(path) - 2):
                self._walls.add(cell)
            if entered % 2 == 0 or left % 2 == 0:
                self._crowded.update(((x - 1, y), (x + 1, y)))

    def _cells_of(self, bundle: _Bundle | None) -> set[Cell]:
        return {cell for edge in (bundle.edges if bundle else ()) for cell in self.paths[edge] or ()}

    def _ports(self, name: str) -> dict[_State, int]:
        """Each free cell of a box's border with the direction out of it, and what it costs to use."""
        node = self._layout.nodes[name]
        left, top, right, bottom = node.region.corners
        middle, centre = (top + bottom - 1) // 2, (left + right) // 2
        ports = {(left, middle, WEST): 0, (right - 1, middle, EAST): 0}
        for x in range(left + 2, right - 2):
            for y, way in ((top, NORTH), (bottom - 1, SOUTH)):
                if way == SOUTH or not self._layout.is_boxed or x >= left + _MARK_CELLS:
                    # It costs a little more to go further from the centre than that saves in length.
                    ports[x, y, way] = 2 + abs(x - centre) * 9 // 4
        return {
            (x, y, way): cost
            for (x, y, way), cost in ports.items()
            if not any(self._is_port(x + dx, y, way) for dx in ((0,) if way % 2 else (-1, 0, 1)))
        }

    def _sparing(self, ports: dict[_State, int], edge: Edge, name: str) -> dict[_State, int]:
        """Any box of a line may come to hand to any other, so an edge leaves room for those after it.

        The gap between two neighbours is kept for their own edge. Within a row, the others pass above if they
        lead to the right and below if they lead to the left, so that the two kinds need not cross.
        """
        nodes = self._layout.nodes
        sender, receiver, own = (nodes[each].region for each in (*edge, name))
        row = sorted(
            (each for each in nodes if nodes[each].region.y == own.y), key=lambda each: nodes[each].region.x
        )
        place = row.index(name)
        extra = {
            way: _NEIGHBOURS_GAP * any(other not in edge for other in neighbours)
            for way, neighbours in ((WEST, row[:place][-1:]), (EAST, row[place + 1 :][:1]))
        }
        if sender.y == receiver.y:
            extra[SOUTH if sender.x < receiver.x else NORTH] = _UNUSUAL_SIDE
        return {port: cost + extra.get(port[2], 0) for port, cost in ports.items()}

    def _inner_lanes(self, edge: Edge) -> range:
        """An edge that passes under boxes leaves a row for each, so that shorter edges can nest inside it."""
        left, right = sorted((self._layout.nodes[name].region for name in edge), key=attrgetter("x"))
        others = (node.region for node in self._layout.nodes.values())
        passed = sum(left.y == each.y == right.y and left.x < each.x < right.x for each in others)
        return range(left.bottom, left.bottom + min(passed, _MOST_INNER_LANES))

    def _is_port(self, x: int, y: int, way: int) -> bool:
        return (x, y) in self._users and (x + _STEPS[way][0], y + _STEPS[way][1]) in self._users

    def _forks(self, name: str, end: int) -> dict[_State, _Start]:
        """Where a new edge may leave those that have this agent at the same end."""
        forks = {}
        least = _FORK_IN_A_LINE if self._layout.is_a_line else _FORK
        for bundle in (bundle for bundle in self._bundles if bundle.shares(end, name)):
            for edge in bundle.edges:
                path = (self.paths[edge] or [])[:: -1 if end else 1]
                ways = [direction(*pair) for pair in pairwise(path)]
                turns = [at for at in range(1, len(ways)) if ways[at] != ways[at - 1]]
                # A fork in the last stretch should come early, to leave room for a number after it.
                early = max(turns[-1] if turns else 2, len(ways) - 1 - _NUMBER_CELLS)
                for at in range(1, len(ways) - _OWN_CELLS):
                    # The first cell is kept for an arrowhead, unless that goes into a box's border.
                    is_first = at == 1 and (ways[0] % 2 or not self._layout.is_boxed)
                    if not is_first and path[at] not in self._crossings:
                        cost = least + at // 4 + 3 * max(at - early - end, 0) + _BEND * bisect_left(turns, at)
                        for way in {NORTH, EAST, SOUTH, WEST} - {ways[at], opposite(ways[at - 1])}:
                            forks[*path[at], way] = _Start(
                                cost + _BEND * (way != ways[at - 1]), path, at, bundle
                            )
        return forks

    def _options(self, edge: Edge, limit: int) -> Iterator[_Route | None]:
        sender, receiver = edge
        exits, entries = self._ports(sender), self._ports(receiver)
        if sender == receiver:
            # A loop needs its two ends apart, so the border is split between them.
            left, _, right, _ = self._layout.nodes[sender].region.corners
            for split in dict.fromkeys(((left + right) // 2, right - 4, left + 3)):
                starts = {port: _Start(cost) for port, cost in exits.items() if port[0] > split + 1}
                goals = {port: cost for port, cost in entries.items() if port[0] < split - 1}
                yield self._search(starts, goals, receiver, limit // 10)
            return
        spared = range(0)
        if self._layout.is_a_line:
            exits, entries = self._sparing(exits, edge, sender), self._sparing(entries, edge, receiver)
            spared = self._inner_lanes(edge)
        starts = {port: _Start(cost) for port, cost in exits.items()}
        yield self._search(starts | self._forks(sender, 0), entries, receiver, limit, spared)
        if merged := self._search(self._forks(receiver, 1), exits, sender, limit, spared):
            yield merged._replace(path=merged.path[::-1])

    def _best(self, edge: Edge, limit: int) -> _Route | None:
        return min(filter(None, self._options(edge, limit)), key=attrgetter("cost"), default=None)

    def _search(
        self,
        starts: dict[_State, _Start],
        ports: dict[_State, int],
        name: str,
        limit: int,
        spared: range = range(0),
    ) -> _Route | None:
        """The cheapest route from any of the starts to one of these ports. It avoids the `spared` rows."""
        goals = {(x, y, opposite(way)): cost for (x, y, way), cost in ports.items()}
        walls, users, crossable, crowded = self._walls, self._users, self._crossable, self._crowded
        width, height = self.width, self._height
        left, top, right, bottom = self._layout.nodes[name].region.corners
        middle, approach = (top + bottom - 1) // 2, min(self._layout.gap - 3, _NUMBER_CELLS - 1)
        heap: list[tuple[int, int, _State, _State, bool]] = []
        came: dict[_State, tuple[_State, bool]] = {}
        """For each state that was reached, the one before it, and whether that one is a start."""

        def step(state: _State, way: int, cost: int, is_first: bool = False) -> None:
            x, y = cell = state[0] + _STEPS[way][0], state[1] + _STEPS[way][1]
            ahead = x, y, way
            cost += _STEP_COSTS[way] + (way % 2 and y in spared)
            # The cell next to a box may hold an arrowhead, so no other edge may pass it.
            if ahead in goals:
                if state[:2] not in users:
                    # An arrowhead at a box's side reads badly if the line comes to it from above or below.
                    cost += goals[ahead] + _BEND * (way != state[2]) * (2 if way % 2 else 1)
                    heappush(heap, (cost, -cost, ahead, state, is_first))
                return
            if cell in walls or ahead in came or not (0 <= x < width and 0 <= y < height):
                return
            if cell in crossable:
                if crossable[cell] == way % 2 or (is_first and cell in users and state[:2] not in crossable):
                    return
                cost += _CROSSING
            elif way % 2 == 0 and cell in crowded:
                cost += _CROWDING
            if way % 2 and y == middle and (way != state[2] or (is_first and state[:2] in crossable)):
                # The last bend should leave room for a number between it and the box.
                cost += 3 * max(approach - max(left - x, x - right + 1), 0)
            across, down = max(left - x, x - right + 1, 0), max(top - y, y - bottom + 1, 0)
            estimate = 2 * across + 4 * down + (_BEND if across and down else 0)
            heappush(heap, (cost + estimate, -cost, ahead, state, is_first))

        for state, start in starts.items() if goals else ():
            step(state, state[2], start.cost, is_first=True)
        while heap and len(came) < limit:
            _, negated_cost, state, before, is_first = heappop(heap)
            if state in came:
                continue
            came[state] = before, is_first
            self._searched += 1
            if state in goals:
                return self._traced(state, came, starts, -negated_cost)
            step(state, state[2], -negated_cost)
            if state[:2] not in crossable:
                step(state, (state[2] + 1) % 4, _BEND - negated_cost)
                step(state, (state[2] - 1) % 4, _BEND - negated_cost)
        return None

    def _traced(
        self, state: _State, came: dict[_State, tuple[_State, bool]], starts: dict[_State, _Start], cost: int
    ) -> _Route | None:
        own, is_first = [], False
        while not is_first:
            own.append(state[:2])
            state, is_first = came[state]
        start = starts[state]
        path = [*start.trunk[: start.at], state[:2], *reversed(own)]
        # A bundle that crossed itself would seem to fork there.
        bundled = self._cells_of(start.bundle)
        crossings = sum(cell in self._users for cell in own)
        # Squeezing along a box or another line is as hard to follow as a crossing.
        crossings += any(a[0] == b[0] and a in self._crowded and b in self._crowded for a, b in pairwise(own))
        bends = sum(a != b for a, b in pairwise(direction(*pair) for pair in pairwise(own)))
        is_tangled = crossings > self._most_crossings or bends > self._most_crossings + 3
        if (is_tangled and self._users) or bundled.intersection(own):
            return None
        return _Route(cost, path, start.bundle) if len(set(path)) == len(path) else None
