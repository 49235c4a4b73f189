"""Whatever comes through the channel, each run ends, no step waits for ever, and later runs are followed."""

import subprocess
from contextlib import closing

from hypothesis import given, settings
from hypothesis import strategies as st

from research.observe.watching.launch import Launch
from research.observe.watching.listener import Listener
from research.probe.channel import Channel, receive_facts
from research.run import events as ev
from tests.support.programs import until

PROGRAM = """
    @tool
    def look() -> str:
        "Look."
        return "Found."
    Swarm([agent("a", calls("look"), hands("b"), "Sent.", tools=[look]), agent("b", "Done.")])("First?")
    echo("c")(input())
"""
ABSENT = object()
VALUES = st.sampled_from(
    [ABSENT, None, True, -1, 1, 1e300, "", "began", "held", "\ud800", [], [[]], {}, {"a": 1}]
)


def facts_of(command):
    with closing(Launch(command)) as launch:
        subprocess.run(command, env=launch.environment, input=b"Second?\n", check=True, capture_output=True)
        with launch.server.accept()[0] as connection:
            return list(receive_facts(connection))


def heard(facts):
    """The events of each run that the listener makes of them."""
    runs = []

    def follow(run):
        runs.append(events := [])
        run.deliver = events.append

    with closing(Launch(["sh"])) as launch, closing(Channel(launch.folder)) as writer:
        listener = Listener(launch, follow, None)
        listener.store = False
        with closing(listener):
            listener.start()
            for fact in [*facts, {"fact": "held", "ticket": "last", "step": {"id": -5}}]:
                assert writer.send(fact)
            until(lambda: any(each["ticket"] == "last" for each in writer.commands()) or not writer.open)
            assert writer.open
    assert not listener.open_runs
    return runs


def test_a_fact_of_any_shape_costs_at_most_its_own_run(project):
    facts = facts_of(project.warm_script(PROGRAM))
    second = max(at for at, fact in enumerate(facts) if "position" in fact)
    places = [(at, key) for at, fact in enumerate(facts[:second]) for key in fact]
    assert [events[-1].status for events in heard(facts)] == ["completed", "completed"]

    @settings(max_examples=40)
    @given(st.dictionaries(st.sampled_from(places), VALUES, min_size=1, max_size=3))
    def check(changes):
        changed = [
            {key: new for key, old in fact.items() if (new := changes.get((at, key), old)) is not ABSENT}
            for at, fact in enumerate(facts)
        ]
        runs = heard(changed)

        for events in runs:
            assert isinstance(events[0], ev.RunStarted)
            assert isinstance(events[-1], ev.RunFinished | None)
        assert (runs[-1][0].question, runs[-1][-1].status) == ("Second?", "completed")

    check()
