"""Any team can be drawn, with every edge that it took, and its boxes keep their places."""

import random
from itertools import combinations, pairwise

import pytest
from rich.cells import cell_len
from textual.geometry import Size

from research.run import events as ev
from research.run.state import RunState
from research.teams.loading import load_team, named_teams
from tests.support.routes import Story, long_story, team
from tui.rendering.graph_canvas import Emphasis
from tui.rendering.graph_drawing import Diagram
from tui.rendering.graph_model import links_of
from tui.rendering.graph_routing import sides_of

SMALL, WIDE = Size(76, 8), Size(156, 18)
ROOMS = [Size(20, 5), Size(36, 8), SMALL, Size(76, 21), Size(116, 13), WIDE]
STEMS = ["a", "writer", "編集者", "法務レビュー担当エージェント", "مدقق", "e\u0301" * 5, "[bold]"]
LINES = set("─│╭╮╰╯├┤┬┴┼┄┆▲►▼◄↕")


def drawn(story, room=SMALL, **emphasis):
    diagram = Diagram()
    diagram.draw(story.state, Emphasis(over=story.state.finished is not None, **emphasis), room)
    return diagram


def picture(diagram):
    return "\n".join(diagram.canvas.line(y).plain for y in range(diagram.canvas.height))


def role_of(diagram, glyph):
    [role] = {role for row in diagram.canvas.rows.values() for text, role in row.values() if text == glyph}
    return role


def random_story(chance):
    """Yields the story after each handoff."""
    names = [f"{chance.choice(STEMS)}{number}" for number in range(chance.choice([1, 2, 3, 5, 8, 15]))]
    tree = [(chance.choice(names[max(0, at - 3) : at]), name) for at, name in enumerate(names) if at]
    extra = [(chance.choice(names), chance.choice(names)) for _ in range(chance.randrange(3))]
    edges = chance.choice([None, list(dict.fromkeys(tree + extra))])
    start = chance.randrange(len(names))
    inner = [ev.InnerTeam("desk", "swarm", tuple(names[start : start + size])) for size in (5, 2)]
    story = Story(team(names, edges, teams=tuple(inner[: chance.choice([0, 0, 1, 2])])))
    for _ in range(chance.randrange(1, 14)):
        is_declared = edges and chance.random() < 0.7
        sender, receiver = chance.choice(edges) if is_declared else chance.choices(names, k=2)
        if chance.random() < 0.2:
            story.hand(sender, receiver, "call").hand(receiver, sender, "return")
        else:
            story.hand(sender, receiver)
        if chance.random() < 0.2:
            story.find(chance.choice(["fault", "hint"]), chance.choice([None, sender]))
        yield story


@pytest.mark.parametrize("seed", range(36))
def test_every_edge_of_any_run_can_be_traced_and_clicked(seed):
    chance, room, live = random.Random(seed), ROOMS[seed % len(ROOMS)], Diagram()
    boxes, routes = None, {}
    for story in random_story(chance):
        live.draw(story.state, Emphasis(), room)
        boxes = boxes or live.layout.nodes
        assert boxes == live.layout.nodes
        assert routes.items() <= live.router.paths.items()
        routes = dict(live.router.paths)
    canvas, state = live.canvas, story.state
    assert picture(live) == picture(drawn(story, room)), "A replay draws what the live run drew."

    for a, b in combinations(boxes.values(), 2):
        assert not a.region.overlaps(b.region)
    for name, box in boxes.items():
        assert box.label in canvas.line(int(box.region.center[1])).plain
        assert canvas.targets[box.region.x + 1, int(box.region.center[1])] == name
    for frame, inner in zip(live.layout.frames[:1], state.shape.teams, strict=False):
        assert {name for name, box in boxes.items() if frame.region.overlaps(box.region)} <= set(inner.agents)
    assert all(f" {frame.label} " in canvas.line(frame.region.y).plain for frame in live.layout.frames)

    paths = {edge: path for edge, path in routes.items() if path}
    for link in links_of(state):
        clickable = [
            handoff
            for (x, y), target in canvas.targets.items()
            if canvas.rows[y][x][0].isdigit()
            for handoff in target
        ]
        assert not link.handoffs or link in live.listed or any(each in link.handoffs for each in clickable)
        if path := paths.get(link.edge):
            sender, receiver = (boxes[name].region for name in link.edge)
            assert sender.contains(*path[0]) and receiver.contains(*path[-1])
            assert all(abs(a[0] - b[0]) + abs(a[1] - b[1]) == 1 for a, b in pairwise(path))
            assert any(canvas.rows[y][x][0] in "▲►▼◄↕" for x, y in path[-2:])
            for x, y in path[1:-1]:
                assert not any(box.region.contains(x, y) for box in boxes.values())
                is_own_label = all(handoff in link.handoffs for handoff in canvas.targets.get((x, y), [None]))
                assert canvas.rows[y][x][0] in LINES or is_own_label
    for (one, first), (other, second) in combinations(paths.items(), 2):
        sides = dict(sides_of(first))
        shared = [{sides[cell], each} for cell, each in sides_of(second) if cell in sides]
        assert one[0] == other[0] or one[1] == other[1] or all(each == {"ew", "ns"} for each in shared)
    reachable = {
        handoff.number for each in canvas.targets.values() if not isinstance(each, str) for handoff in each
    }
    assert len(reachable) == len(state.handoffs) or room.width < SMALL.width

    for handoff in chance.choices(state.handoffs, k=3):
        live.draw(state, Emphasis(frozenset([handoff.number]), over=True), room)
        lit = [text for row in live.canvas.rows.values() for text, role in row.values() if role == "active"]
        assert set(lit) & set("▲►▼◄↕")
        assert max(map(cell_len, picture(live).splitlines())) <= room.width


def test_a_swarm_with_no_declared_edges_shows_those_that_it_took():
    story = Story(team(["researcher", "writer", "editor", "legal"])).go("researcher", "writer", "editor")
    story.find().go("editor", "writer")
    assert "never ran" not in picture(drawn(story))
    assert picture(drawn(story.end())).splitlines() == [
        "",
        "╭──────────────╮  1   ╭────────×2─╮  2⚠  ╭───────────╮      ╭───────────╮",
        "│ ✓ researcher ├─────►│ ✓ writer  ├─────►│ ✓ editor  │      │ ○ legal   │",
        "╰──────────────╯      ╰─────▲─────╯      ╰──┬────────╯      ╰ never ran ╯",
        "                            ╰────── 3 ──────╯",
    ]


def test_a_swarm_that_works_out_of_its_listed_order_gives_each_edge_a_line_of_its_own():
    story = Story(team(["researcher", "coder", "reviewer", "architect"]))
    story.go("researcher", "architect", "coder", "reviewer", "coder", "reviewer")
    assert picture(drawn(story.end())).splitlines() == [
        "           ╭─────────────────────── 1 ────────────────────────╮",
        "╭──────────┴───╮     ╭────────×2─╮ 3,5 ╭─────────×2─╮     ╭───▼─────────╮",
        "│ ✓ researcher │     │ ✓ coder   ├────►│ ✓ reviewer │     │ ✓ architect │",
        "╰──────────────╯     ╰─────▲─▲───╯     ╰───┬────────╯     ╰───┬─────────╯",
        "                           │ ╰───── 4 ─────╯                  │",
        "                           ╰─────────────── 2 ────────────────╯",
    ]


def test_the_default_team_has_six_boxes_in_a_small_terminal():
    shape = load_team("aws").definition.shape_with_checker
    lead, plan, retrieval, _, review, checker = shape.names
    story = Story(shape).hand(lead, plan, "call").go(plan, retrieval, review).hand(review, lead, "return")
    assert picture(drawn(story.start(checker).end())).splitlines() == [
        "╭─────────────×2─╮  1  ╭─────────╮   2 ╭─────────────╮ 3   ╭──────────────╮",
        "│ ✓ Orchestrator ├────►│ ✓ Plan  ├─┬──►│ ✓ Retrieval ├──┬─►│ ✓ Review     │",
        "╰─────┬─────▲────╯     ╰────▲────╯ ┆   ╰────▲─┬──────╯  ┆  ╰────┬─────────╯",
        "   checks   │               ┆      ┆        ┆ ┆         ┆       │",
        "╭─────┴───╮ │               ┆      ┆   ╭────┴─▼──────╮  ┆       │",
        "│ ✓ Check │ │               ┆      ╰┄┄►│ ○ WhatsNew  ├┄┄╯       │",
        "╰─────────╯ │               ┆          ╰─ never ran ─╯          │",
        "            ╰────── 4 ──────┴───────────────────────────────────╯",
    ]


@pytest.mark.parametrize("room", [SMALL, WIDE])
def test_the_built_in_teams_have_all_their_edges_and_their_checker_in_view(room):
    for name in named_teams():
        shape = load_team(name).definition.shape_with_checker
        diagram = drawn(Story(shape), room)
        assert all(diagram.router.paths[edge] for edge in shape.edges)
        assert diagram.layout.is_boxed and diagram.canvas.height <= room.height
        assert ("checks" in picture(diagram)) == bool(shape.checker)


def test_the_checkers_link_lights_once_it_has_a_visit():
    members = ev.Member("writer"), ev.Member("CheckAgent", tools=(ev.CHECK_TOOL,))
    story = Story(ev.TeamShape("agent", members, from_team_file=True))
    assert "┄┄" in picture(drawn(story))
    assert "━━┫ ● Check" in picture(drawn(story.start("CheckAgent")))
    assert "──┤ ✓ Check" in picture(drawn(story.end()))


def test_a_hint_is_dimmed_and_never_looks_like_a_fault():
    story = Story(team(["a", "b"])).go("a", "b").find("hint").find("hint", agent="a").end()
    diagram = drawn(story)
    assert "1?" in picture(diagram) and "╭ ? " in picture(diagram) and "⚠" not in picture(diagram)
    assert (role_of(diagram, "?"), role_of(diagram, "►")) == ("muted", "")

    diagram = drawn(story.find().find(agent="a"))
    assert "1⚠" in picture(diagram) and "╭ ⚠ " in picture(diagram) and "?" not in picture(diagram)
    assert role_of(diagram, "►") == "warn"


def test_an_edge_that_was_taken_often_shows_its_count_and_keeps_its_fault():
    story = Story(team(["a", "b"])).go("a", "b", "a", "b").find().go(*"ba" * 20)
    assert "3⚠ ×21" in picture(drawn(story))
    assert "3⚠" in picture(drawn(story, lit=frozenset([41])))


def test_a_call_and_its_return_share_a_line():
    story = Story(team(["lead"], ())).call("lead", "search")
    assert "◄─── 1,2 ───►" in picture(drawn(story))


@pytest.mark.parametrize("room", [SMALL, WIDE])
def test_a_scripts_later_calls_move_no_box(room):
    story = Story(team(["outline"], ())).join("facts").start("facts")
    before = drawn(story, room).layout.nodes
    assert not set(picture(drawn(story.stop("outline").stop("facts"), room))) & set("►◄▲▼")
    for sender, receiver in [("facts", "outline"), ("outline", "facts"), ("facts", "draft")]:
        story.join(receiver, sender).hand(sender, receiver, "edge")
        assert before.items() <= drawn(story, room).layout.nodes.items()


def test_an_inner_team_has_a_frame_around_just_its_agents():
    inner = ev.InnerTeam("desk", "swarm", ("writer", "editor"))
    layout = drawn(Story(team(["planner", "writer", "editor", "print"], teams=(inner,))), WIDE).layout
    [frame] = layout.frames
    inside = [name for name, box in layout.nodes.items() if frame.region.contains_region(box.region)]
    assert (frame.label, inside) == ("desk · swarm", ["writer", "editor"])


def test_an_edge_into_a_team_leaves_room_for_the_edges_inside_it():
    names = ["計画", "価格", "ニュース", "執筆者", "編集長", "法務", "公開"]
    plan, prices, news, writer, editor, _, publish = names
    edges = (plan, prices), (plan, news), (prices, writer), (news, writer), (writer, publish)
    story = Story(team(names, teams=(ev.InnerTeam("編集部", "swarm", tuple(names[3:6])),), node_edges=edges))
    diagram = drawn(story.go(plan, prices, writer).go(plan, news, writer, editor, publish))
    assert not diagram.listed and len(diagram.router.paths[writer, editor]) == 7


def test_names_that_would_be_shortened_alike_stay_apart():
    text = picture(drawn(Story(team(["PlanAgent", "Plan", "a_very_long_name_of_an_agent (2)"]))))
    assert "PlanAgent" in text and "…(2)" in text


def test_a_run_with_no_agents_draws_nothing():
    diagram = Diagram()
    diagram.draw(RunState(), Emphasis(), SMALL)
    assert picture(diagram) == ""


def test_the_search_for_routes_stops_growing_in_a_huge_run(monkeypatch):
    searches, search = [], Diagram().router._search.__func__
    monkeypatch.setattr(
        "tui.rendering.graph_routing.Router._search", lambda *a: searches.append(1) or search(*a)
    )
    story = long_story()
    diagram = drawn(story, WIDE)
    assert len(searches) < len(links_of(story.state)) / 2
    searches.clear()
    diagram.draw(story.go(*story.state.shape.names[:2]).state, Emphasis(), WIDE)
    assert not searches
