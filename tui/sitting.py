"""What the dashboard has open: the conversation's runs, which of them is shown, and how it plays."""

from research.runs.files import Run
from research.session import Session
from tui.tape import Tape

_SPEEDS = (0.25, 0.5, 1, 2, 4, 8, 16)


class Sitting:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.launch_team = session.team.name
        self.tapes: list[Tape] = []
        self.index = 0
        self.replaying = False
        self.playing = False
        self.speed = 1.0
        self._blank = Tape(session.readiness.shape)

    @property
    def tape(self) -> Tape:
        if not self.tapes and self._blank.state.shape is not self.session.readiness.shape:
            self._blank = Tape(self.session.readiness.shape)
        return self.tapes[self.index] if self.tapes else self._blank

    @property
    def live(self) -> Tape | None:
        return self.tapes[-1] if self.tapes and self.tapes[-1].live else None

    @property
    def last_run(self) -> Run | None:
        """What the next question follows."""
        return self.tapes[-1].run if self.tapes else None

    def open(self, runs: list[Run]) -> None:
        """A stored conversation, or with no runs a new one."""
        self.tapes = [Tape.of(run) for run in runs]
        self.index, self.replaying, self.playing = len(runs) - 1, bool(runs), False

    def begin(self, question: str) -> Tape:
        self.leave_replay()
        self.tapes.append(Tape(self.session.readiness.shape, question))
        self.index = len(self.tapes) - 1
        return self.tapes[-1]

    def abandon(self, tape: Tape) -> None:
        """For a run that could not start."""
        self.tapes.remove(tape)
        self.index = len(self.tapes) - 1

    def turn_page(self, step: int) -> None:
        self._wind_to_end()
        self.index = max(0, min(self.index + step, len(self.tapes) - 1))

    def leave_replay(self) -> None:
        self._wind_to_end()
        self.replaying = False

    def play(self) -> None:
        """Plays or pauses. From the end, it starts again."""
        self.replaying, self.playing = True, not self.playing
        if self.playing and self.tape.over:
            self.tape.seek(1)

    def step(self, forwards: bool) -> None:
        self.replaying, self.playing = True, False
        self.tape.step(forwards)

    def change_speed(self, step: int, wrap: bool) -> None:
        at = _SPEEDS.index(self.speed) + step
        self.speed = _SPEEDS[at % len(_SPEEDS) if wrap else max(0, min(at, len(_SPEEDS) - 1))]

    def advance(self, seconds: float) -> None:
        self.tape.play(seconds * self.speed)
        self.playing = not self.tape.over

    def _wind_to_end(self) -> None:
        self.playing = False
        if self.tape.status:
            self.tape.seek(len(self.tape.events))
