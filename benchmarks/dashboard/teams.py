"""Plain Strands swarms on a scripted model, for sizes that the aws team never reaches."""

import os

from strands.multiagent import Swarm

from tests.support.scripted import agent, hands


def rally():
    """Two agents that hand off HANDOFFS times."""
    turns = int(os.environ["HANDOFFS"]) // 2

    def replies(other):
        for turn in range(turns):
            yield from (hands(other, f"Item {turn} is with {other}{turn}.", {"item": turn}), "Sent.")

    players = [agent("ping", *replies("pong"), "The rally is over."), agent("pong", *replies("ping"))]
    return Swarm(players, max_handoffs=10**6, max_iterations=10**6)


def heavy():
    """Its first handoff has a context of 1 MB."""
    rows = [{"id": number, "text": f"Row {number} of a large result set. " * 3} for number in range(9000)]
    first = agent("a", hands("b", "Take this.", {"bulky": rows}), "Sent.")
    return Swarm([first, agent("b", hands("c", "And this.", {"slight": 1}), "Sent."), agent("c", "Done.")])
