"""What the dashboard has open: the conversation's runs, which of them is shown, and how it plays."""

from research.engine.session import Session
from research.run.files import Run
from research.run.playback import Playback

_SPEEDS = (0.25, 0.5, 1, 2, 4, 8, 16)


class OpenRuns:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.launch_team = session.team.name
        self.playbacks: list[Playback] = []
        self.index = 0
        self.replaying = False
        self.playing = False
        self.speed = 1.0
        self._blank = Playback(session.readiness.shape)

    @property
    def playback(self) -> Playback:
        if not self.playbacks and self._blank.state.shape is not self.session.readiness.shape:
            self._blank = Playback(self.session.readiness.shape)
        return self.playbacks[self.index] if self.playbacks else self._blank

    @property
    def live(self) -> Playback | None:
        return self.playbacks[-1] if self.playbacks and self.playbacks[-1].live else None

    @property
    def last_run(self) -> Run | None:
        """What the next question follows."""
        return self.playbacks[-1].run if self.playbacks else None

    def open(self, runs: list[Run]) -> None:
        """A stored conversation, or with no runs a new one."""
        self.playbacks = [Playback.of(run) for run in runs]
        self.index, self.replaying, self.playing = len(runs) - 1, bool(runs), False

    def begin(self, question: str) -> Playback:
        self.leave_replay()
        self.playbacks.append(Playback(self.session.readiness.shape, question))
        self.index = len(self.playbacks) - 1
        return self.playbacks[-1]

    def abandon(self, playback: Playback) -> None:
        """For a run that could not start."""
        self.playbacks.remove(playback)
        self.index = len(self.playbacks) - 1

    def turn_page(self, step: int) -> None:
        self._wind_to_end()
        self.index = max(0, min(self.index + step, len(self.playbacks) - 1))

    def leave_replay(self) -> None:
        self._wind_to_end()
        self.replaying = False

    def play(self) -> None:
        """Plays or pauses. From the end, it starts again."""
        self.replaying, self.playing = True, not self.playing
        if self.playing and self.playback.over:
            self.playback.seek(1)

    def step(self, forwards: bool) -> None:
        self.replaying, self.playing = True, False
        self.playback.step(forwards)

    def change_speed(self, step: int, wrap: bool) -> None:
        at = _SPEEDS.index(self.speed) + step
        self.speed = _SPEEDS[at % len(_SPEEDS) if wrap else max(0, min(at, len(_SPEEDS) - 1))]

    def advance(self, seconds: float) -> None:
        self.playback.play(seconds * self.speed)
        self.playing = not self.playback.over

    def _wind_to_end(self) -> None:
        self.playing = False
        if self.playback.status:
            self.playback.seek(len(self.playback.events))
