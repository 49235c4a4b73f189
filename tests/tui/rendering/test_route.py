"""The one-line route, and the figures beside it."""

from itertools import pairwise

from research.run import events as ev
from research.run.state import RunState
from research.store.upgrade import upgrade
from tui.rendering import inspection, wording
from tui.rendering.route import route


def through(*names, score=85):
    events = []
    for at, (before, name) in enumerate(pairwise((None, *names))):
        number = names[: at + 1].count(name)
        events += [ev.Handoff(before, name, "", cycle="c-1")] if before else []
        events += [ev.AgentStarted(name, number)]
        events += [ev.Review(score, (), name, passed=score >= 70)] if name == "Review" else []
        events += [ev.AgentFinished(name, number)]
    return RunState.of(upgrade([ev.RunStarted(1, "id", "Why?", "aws"), *events]))


def test_a_route_gives_up_counts_then_agents_but_never_a_score():
    state = through("Plan", "Search", "Review", "Search", "Review", "Writer", "Editor", "Printer", score=40)
    assert [route(state, 0, width).plain for width in (80, 69, 45)] == [
        "Plan ✓ ► Search ✓ ×2 ► Review ✗ 40 ×2 ► Writer ✓ ► Editor ✓ ► Printer ✓",
        "Plan ✓ ► Search ✓ ► Review ✗ 40 ► Writer ✓ ► Editor ✓ ► Printer ✓",
        "Plan ✓ ► Search ✓ ► Review ✗ 40 … ► Printer ✓",
    ]


def test_agents_with_one_sender_stand_side_by_side():
    assert route(through("a", "b", "a", "c", "Review"), 0, 80).plain == "a ✓ ×2 ► b ✓ + c ✓ ► Review 85"


def test_agents_that_only_follow_each_other_have_no_arrow():
    visits = [event for name in "ab" for event in (ev.AgentStarted(name, 1), ev.AgentFinished(name, 1))]
    state = RunState.of(upgrade([ev.RunStarted(1, "id", "Why?", "aws"), *visits]))

    assert route(state, 0, 80).plain == "a ✓ · b ✓"


def test_ids_wait_to_be_asked_for_and_no_cost_is_no_figure():
    [handoff] = through("a", "b").handoffs
    told = ["".join(each.plain for each in inspection.sent(handoff, False, ids)) for ids in (False, True)]
    assert ["c-1" in each for each in told] == [False, True]
    assert [wording.spent(ev.Usage(5, 0, cost)) for cost in (0, 0.0001)] == ["5 tokens", "5 tokens · <$0.001"]
