"""Any team can be drawn, and its nodes never move."""

import re

from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from research.run import events as ev
from research.run.state import RunState
from research.teams.loading import load_team, named_teams
from tui.rendering.graph_drawing import Emphasis, draw
from tui.rendering.graph_layout import lay_out


@st.composite
def shapes(draw):
    stems = draw(
        st.lists(st.sampled_from(["a", "writer", "編集者", "مدقق", "é" * 5]), min_size=1, max_size=20)
    )
    names = [f"{stem}{number}_" for number, stem in enumerate(stems)]
    extra = draw(st.lists(st.tuples(st.sampled_from(names), st.sampled_from(names)), max_size=3))
    tree = [(draw(st.sampled_from(names[max(0, at - 2) : at])), name) for at, name in enumerate(names) if at]
    edges = draw(st.sampled_from([None, tuple(dict.fromkeys(tree + extra))]))
    return ev.TeamShape(
        "swarm",
        tuple(ev.Member(f"{name}x") for name in names),
        edges and tuple((f"{a}x", f"{b}x") for a, b in edges),
    )


def places(lines):
    return {
        m[0]: (cell_len(line.plain[: m.start()]), y)
        for y, line in enumerate(lines)
        for m in re.finditer(r"\d+_x", line.plain)
    }


@given(shapes(), st.sampled_from([36, 76, 156]), st.booleans(), st.data())
def test_every_agent_shows_within_the_width_and_stays_put(shape, width, compact, data):
    layout, state = lay_out(shape, width, compact), RunState(shape)
    idle = draw(layout, state, 0, Emphasis(set()))
    handoff = data.draw(st.tuples(st.sampled_from(shape.names), st.sampled_from(shape.names)))
    state.apply(ev.AgentStarted(handoff[1], data.draw(st.sampled_from([1, 2, 2000]))))
    busy = draw(layout, state, 0, Emphasis({handoff}))
    assert len(places(idle)) == len(shape.agents)
    assert places(busy) == places(idle)
    assert {line.cell_len for line in busy} == {layout.width} and layout.width <= width
    assert [line.plain for line in busy] != [line.plain for line in idle]


def test_the_built_in_teams_get_arrows_at_80_columns():
    for name in named_teams():
        shape = load_team(name).shape
        assert set(lay_out(shape, 76, True).paths) == set(shape.edges)
