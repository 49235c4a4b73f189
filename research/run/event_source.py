"""All that the dashboard and `ask` know of a run: its events, and the controls that it supports."""

from collections.abc import AsyncIterator, Callable

from research.run import events as ev
from research.run.controls import Control, Edit, PauseMode
from research.run.side_effects import ToolRule
from research.run.state import Run

Rerun = Callable[[Run, int | None, Edit | None, PauseMode, ToolRule | None], "EventSource"]


class EventSource:
    """A subclass implements `receive`, and each control that it `supports`. Controls may raise UsageError."""

    def __init__(self, question: str, shape: ev.TeamShape, rerun: Rerun | None = None) -> None:
        """`shape` is the team as it is known before the first event. With `rerun`, the run can be forked."""
        self.question = question
        self.shape = shape
        self.events: list[ev.Event] = []
        self.status = ""
        """Empty until the run is over."""
        self._rerun = rerun

    @property
    def run(self) -> Run | None:
        """The whole run, once it is over."""
        return Run(self.events, self.status) if self.status else None

    @property
    def so_far(self) -> Run | None:
        return self.run or (Run(self.events[:], "running") if self.events else None)

    async def __aiter__(self) -> AsyncIterator[ev.Event]:
        """Yields each event as it joins `events`. Raises UsageError if the run could not start."""
        while not self.status:
            if event := await self.receive():
                self.append(event)
                yield event
            else:
                self.status = "interrupted"

    def append(self, event: ev.Event) -> None:
        self.events.append(event)
        if isinstance(event, ev.RunFinished):
            self.status = event.status

    async def receive(self) -> ev.Event | None:
        """None if the run was cut off before its last event."""
        raise NotImplementedError

    def supports(self, control: Control) -> bool:
        """Whether the method of that name may be called now."""
        return control == "fork" and bool(self.status and self._rerun)

    def cancel(self) -> None:
        raise NotImplementedError

    def pause(self, mode: PauseMode) -> None:
        raise NotImplementedError

    def resume(self, edit: Edit | None) -> None:
        raise NotImplementedError

    def fork(
        self, number: int | None, edit: Edit | None, pause_mode: PauseMode, tools: ToolRule | None = None
    ) -> "EventSource":
        """Starts a new run from the handoff with that number, or with None from the question."""
        assert self._rerun and self.run
        return self._rerun(self.run, number, edit, pause_mode, tools)


class StoredRun(EventSource):
    def __init__(self, run: Run, rerun: Rerun | None = None) -> None:
        # Only the program itself could run a watched program's agents again.
        super().__init__(
            run.started.question, run.started.shape, None if run.started.origin == "watched" else rerun
        )
        self.events, self.status = run.events, run.status
