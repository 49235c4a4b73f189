"""Moving about in a run."""

import copy

from hypothesis import given
from hypothesis import strategies as st

from research.run.event_source import EventSource, StoredRun
from research.run.playback import Playback
from tests.support.aws_team import QUESTION, AwsTeam


async def test_live_and_replay_reach_the_same_state_by_any_route(harness):
    watched = await harness.run(AwsTeam(scores=(50, 90), news=True))
    live, states = Playback(EventSource(QUESTION, watched.state.shape)), []
    for event in watched.events:
        live.source.append(event)
        live.seek_end()
        states.append(copy.deepcopy(live.state))
    moves = st.integers(-5, len(states) + 5) | st.booleans() | st.floats(0, 0.1)

    @given(st.lists(moves, max_size=12))
    def reaches_them(route):
        playback = Playback(StoredRun(watched.stored()))
        for move in route:
            {int: playback.seek, bool: playback.step, float: playback.play}[type(move)](move)
            assert playback.state == states[playback.position - 1]

    reaches_them()
