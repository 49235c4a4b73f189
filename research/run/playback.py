"""A run's events and a position in them. A live run and a replay differ only in who moves the position."""

import time
from pathlib import Path

from research.run import events as ev
from research.run.files import Run
from research.run.records import Hop
from research.run.state import RunState

# What follows a handoff at once, and belongs to the same moment: the receiver's input and what it lacks.
_ARRIVAL = (ev.SwarmStarted, ev.AgentStarted, ev.ModelStarted, ev.Finding, ev.Notice, ev.ToolFinished)


class Playback:
    def __init__(self, shape: ev.TeamShape, question: str = "") -> None:
        """With a question, the playback is live until its `run_finished` arrives."""
        self.question = question
        self.events: list[ev.Event] = []
        self.position = 0
        self.state = RunState(shape)
        self.live = bool(question)
        self.status = ""
        self._path: Path | None = None
        self._since_event = 0.0

    @classmethod
    def of(cls, run: Run) -> "Playback":
        playback = cls(run.started.shape)
        playback.question, playback.status, playback._path = run.started.question, run.status, run.path
        playback.events = run.events
        playback.seek(len(run.events))
        return playback

    @property
    def run(self) -> Run | None:
        """The whole run, once it is over."""
        return Run(self.events, self.status, self._path) if self.status else None

    @property
    def over(self) -> bool:
        """The moment shown is the run's end."""
        return bool(self.status) and self.position == len(self.events)

    @property
    def first_flagged(self) -> Hop | ev.Finding | None:
        """Once a run is over, its first handoff with a finding is the one worth seeing."""
        flagged = (item for item in self.state.log if isinstance(item, ev.Finding) or item.findings)
        return next(flagged, None) if self.over else None

    @property
    def now(self) -> float:
        return time.time() if self.live else self.state.now + self._since_event

    def append(self, event: ev.Event) -> None:
        self.events.append(event)
        if isinstance(event, ev.RunFinished):
            self.live, self.status = False, event.status
        self.seek(len(self.events))

    def seek(self, position: int) -> None:
        position = max(1, min(position, len(self.events)))
        if position < self.position:
            self.state, self.position = RunState(), 0
        for event in self.events[self.position : position]:
            self.state.apply(event)
        self.position, self._since_event = position, 0.0
        if self.over:
            self.state.close_visits()

    def play(self, seconds: float) -> None:
        """Moves on by so much of the run's time. A pause is not played out."""
        moment, position = self.now + seconds, self.position + bool(self.state.paused)
        while position < len(self.events) and self.events[position].time <= moment:
            position += 1
        self.seek(position)
        if not self.over:
            self._since_event = max(moment - self.state.now, 0)

    def step(self, forwards: bool) -> None:
        """To the next or the previous handoff, or else to that end of the run."""
        stops = [1, *self._handoff_moments(), len(self.events)]
        if forwards:
            self.seek(next((stop for stop in stops if stop > self.position), self.position))
        else:
            self.seek(next((stop for stop in reversed(stops) if stop < self.position), 1))

    def _handoff_moments(self) -> list[int]:
        moments: list[int] = []
        for position, event in enumerate(self.events, 1):
            if isinstance(event, ev.Handoff):
                moments.append(position)
            elif moments and moments[-1] == position - 1 and isinstance(event, _ARRIVAL):
                moments[-1] = position
        return moments
