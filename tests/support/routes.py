"""Runs of any team that take a given route, for the tests of the graph."""

import random

from msgspec import structs

from research.run import events as ev
from research.run.state import RunState
from tests.support.screen import FakeSource


def team(names, edges=None, **fields):
    return ev.TeamShape("swarm", tuple(map(ev.Member, names)), edges and tuple(edges), **fields)


class Story(FakeSource):
    """A run that a test tells step by step. Its first agent is at work when it begins."""

    def __init__(self, shape):
        super().__init__("What happened?", shape)
        self.state = RunState()
        self.emit(ev.RunStarted(ev.FORMAT, "id", self.question, "team", shape, origin="python_team"))
        self.start(shape.names[0])

    def emit(self, event):
        event = structs.replace(event, seq=len(self.events) + 1, time=len(self.events) / 10)
        self.state.apply(event)
        self.append(event)
        return self

    def start(self, name):
        state = self.state
        waiting = tuple(each.number for each in state.undelivered if each.event.target == name)
        number = state.latest[name].number + 1 if name in state.latest else 1
        return self.emit(ev.AgentStarted(name, number, len(state.visits) + 1, None, waiting))

    def stop(self, name):
        return self.emit(ev.AgentFinished(name, 1))

    def join(self, name, *senders):
        """As a script or a tool brings in an agent that the run did not know."""
        shape = self.state.shape
        edges = (*(shape.edges or ()), *((sender, name) for sender in senders))
        agents = shape.agents if name in shape.names else (*shape.agents, ev.Member(name))
        return self.emit(ev.TeamChanged(structs.replace(shape, agents=agents, edges=edges)))

    def hand(self, sender, receiver, kind="swarm"):
        self.stop(sender).emit(ev.Handoff(sender, receiver, f"Over to you, {receiver}.", kind=kind))
        return self.stop(receiver).start(receiver)

    def go(self, *names):
        for at in range(len(names) - 1):
            self.hand(names[at], names[at + 1])
        return self

    def call(self, caller, callee):
        self.emit(ev.TeamChanged(structs.replace(self.state.shape, orchestrator=self.state.shape.names[0])))
        return self.join(callee, caller).hand(caller, callee, "call").hand(callee, caller, "return")

    def find(self, level="fault", agent=None):
        """A finding inside this agent, or else at the last handoff."""
        kind, handoff = ("tool_failed", None) if agent else ("not_forwarded", len(self.state.handoffs))
        return self.emit(ev.Finding(kind, "Something went missing.", agent, handoff, level=level))

    def end(self):
        for visit in self.state.running:
            self.stop(visit.agent)
        return self.emit(ev.RunFinished("completed", "", "Done."))


def long_story():
    """A thousand handoffs among fifty agents."""
    names = [f"agent{number}" for number in range(50)]
    return Story(team(names)).go(names[0], *random.Random(0).choices(names, k=1000))
