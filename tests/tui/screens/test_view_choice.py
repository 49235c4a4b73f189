"""When the answer gets the room, and when the panes keep it."""

import pytest

from research.run import events as ev
from research.run.playback import Playback
from tests.support.screen import FakeSource
from tui.screens.view_choice import ViewChoice

MEMBERS = ev.Member("lead"), ev.Member("b")
OURS, THEIRS = (
    ev.TeamShape("swarm", MEMBERS, None, "lead", from_team_file=True),
    ev.TeamShape("swarm", MEMBERS),
)
BEGINS, WRITES, HANDS = ev.AgentStarted("lead", 1), ev.Text("lead", "Well."), ev.Handoff("b", "lead", "")
ENDS, FAILS = ev.RunFinished("completed", "", "Well."), ev.RunFinished("failed", "Why.", "")


def views(events, shape=OURS, busy=False, chosen=None, origin=None):
    """After each event: R for reading, and p for the panes."""
    choice, playback, seen = ViewChoice(), Playback(FakeSource("Why?")), ""
    choice.chosen, origin = chosen, origin or ("team_file" if shape is OURS else "python_team")
    for event in (ev.RunStarted(1, "id", "Why?", "aws", shape, origin=origin), BEGINS, *events):
        playback.source.append(event)
        playback.seek_end()
        seen += "pR"[choice.is_reading(playback, busy)]
    return seen[2:]


@pytest.mark.parametrize(
    ("events", "circumstances", "expected"),
    [
        ([WRITES, HANDS, WRITES, ev.Retrying("lead", "slow"), WRITES, ENDS], {}, "pRRRRR"),
        ([HANDS, WRITES, ENDS], {"busy": True}, "ppp"),
        ([HANDS, WRITES, ENDS], {"chosen": False}, "ppp"),
        ([HANDS, WRITES, ENDS], {"chosen": True}, "RRR"),
        ([HANDS, WRITES, ENDS], {"shape": THEIRS}, "ppR"),
        ([HANDS, WRITES, ENDS], {"shape": THEIRS, "origin": "watched"}, "ppp"),
        ([HANDS, ev.Finding("not_forwarded", "", handoff=1), WRITES, ENDS], {}, "pppp"),
        ([HANDS, ev.Finding("no_progress", "", handoff=1), WRITES, ENDS], {}, "ppRR"),
        ([FAILS], {}, "R"),
        ([FAILS], {"shape": THEIRS}, "p"),
    ],
)
def test_what_has_the_room(events, circumstances, expected):
    assert views(events, **circumstances) == expected
