"""One run of a watched program: its facts go in, and its events are stored and delivered."""

import asyncio
import logging
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from pathlib import Path

from research.analysis.findings.checks import AllChecks
from research.analysis.messages import blocks_of, text_of
from research.config import limits, paths
from research.observe.invocations import InvocationRecord, error_text, shape_of
from research.observe.observation import OWN_PROVIDER, ObservedRun
from research.observe.outcome import Outcome, agent_outcome, finish, team_outcome
from research.observe.pausing import PauseControl
from research.observe.reuse_plan import ReusePlan
from research.observe.stop_reasons import inner_shortfalls, is_refusal
from research.probe import facts
from research.run import events as ev
from research.run.journal import Journal
from research.run.program import command_label
from research.run.state import RunState
from research.store.files import SUFFIX, Recorder, new_run_id
from research.store.recordings import Stored
from research.text import secrets
from research.text.display import one_line

_log = logging.getLogger(__name__)
Deliver = Callable[[ev.Event | None], object]
"""Takes each event. None means that the run was interrupted, and has no last one."""
_MOST_EARLY_FACTS = 1000
_DROPPED = "research-tui fell too far behind the program, so some steps of this run were dropped."


class WatchedRun(ObservedRun):
    """A run that opens with direct tool calls is neither stored nor shown until it has a question."""

    def __init__(
        self,
        command: tuple[str, ...],
        recording: str,
        recorder: Callable[[], Recorder] | None,
        began: facts.Began,
        plan: ReusePlan | None,
        instead_of: "WatchedRun | None" = None,
    ) -> None:
        """It takes the id and the question of the run that it comes `instead_of`, which was withdrawn."""
        self.on_withdrawal: Callable[[], object] = lambda: None
        self.deliver: Deliver = lambda event: None
        self.review: Deliver = lambda event: None
        """Is given all the events at once, when the run has ended and can no longer be withdrawn."""
        self.pauses = PauseControl()
        self.awaits_caller = False
        """The script, test, request or job that made its last call has yet to succeed."""
        self.followed: set[int] = set()
        """The calls that the program went on from, and that therefore give no part of the answer."""
        self._command = command
        self._recording = recording
        self._recorder = recorder
        self._plan = plan
        self._on_question: Callable[[WatchedRun], None] = lambda run: None
        self._shortfalls: list[str] = []
        self._earlier = instead_of if instead_of and instead_of._early_facts is None else None
        self._expected: Counter[str] = Counter()
        """The tasks of the stored run that it repeats, less those that have come again."""
        self._first = began
        self._early_facts: list[facts.InvocationFact] | None = [] if began["direct"] else None
        """The facts so far, until the question is known. They also go to a journal that only serves reuse."""
        self._begin(began)

    def when_question_is_known(self, tell: Callable[["WatchedRun"], None]) -> None:
        self._on_question = tell
        if self._early_facts is None:
            tell(self)

    def _begin(self, asked: facts.Began) -> None:
        """Starts a journal, with the question and the team of this call."""
        is_final = self._early_facts is None
        recorder = self._recorder() if self._recorder and is_final else None
        journal = Journal(lambda event: self.deliver(event), recorder, AllChecks)
        super().__init__(journal, self.pauses, self._plan)
        self._time: float = self._first["time"]
        started = ev.RunStarted(
            ev.FORMAT,
            new_run_id(self._time),
            secrets.redact(asked["task"].strip())[: limits.QUESTION_CHARACTERS] or "(no text)",
            command_label(self._command),
            shape_of(self.translator.names.assign(asked["subject"])),
            OWN_PROVIDER,
            date.today().isoformat(),
            command=secrets.redact_command(self._command),
            recording=self._recording,
            origin="watched",
        )
        if earlier := self._earlier:
            self.started: ev.RunStarted = earlier.started
            self._opening: list[ev.Event] = earlier._opening
            self._earlier = None if is_final else earlier
        # If no agent was ever asked, the question is still the first direct call, and so is the opening.
        elif not (is_final and asked["direct"]):
            self.started = started
            self._opening = self._plan.opening(started) if self._plan else [started]
        if self._plan and isinstance(opened := self._opening[0], ev.RunStarted):
            self._expected = _tasks_of(self._plan.repeated_by(opened))

    def _settle_question(self, asked: facts.Began | None = None) -> None:
        """Begins the real run, and gives it the early facts.

        If no agent was `asked`, the first direct call stands for the question.
        """
        if self._early_facts is None:
            return
        early_facts, self._early_facts = self._early_facts, None
        earlier = self.reuse
        self._begin(asked or self._first)
        self._on_question(self)
        if self.reuse and earlier:
            self.reuse.carry_on_from(earlier)
        for fact in early_facts:
            self._translate(fact)

    def expects(self, task: str) -> bool:
        """Whether the stored run that it repeats went on to this task, which is then no new question."""
        return bool(self._expected) and self._expected[secrets.redact(task)] > 0

    def carry_on_from(self, earlier: "WatchedRun") -> None:
        """It has been given the calls of that run."""
        if self.reuse and earlier.reuse:
            self.reuse.carry_on_from(earlier.reuse)

    def withdraw(self) -> None:
        """Its calls have turned out to belong to another run, so nothing is left of this one."""
        self.journal.abandon()
        self.on_withdrawal()
        self.deliver = lambda event: None
        self.pauses.release(None)
        if self._recorder:
            with suppress(OSError):
                self._path.unlink()

    def keep(self) -> None:
        for event in (*self.journal.events, *([] if self.journal.state.finished else [None])):
            self.review(event)

    @property
    def _path(self) -> Path:
        return paths.runs_folder() / f"{self.started.run_id}{SUFFIX}"

    @property
    def unstored(self) -> str:
        """Why its file is missing or cut, if it is."""
        return self.journal.why_not_recorded

    def as_stored(self) -> Stored:
        run_id = self.started.run_id
        with suppress(OSError):
            return Stored(run_id, self._path.stat().st_size)
        return Stored(run_id)

    def fall_short(self, reason: str) -> None:
        """However well its agents do, the run will not be `completed`."""
        sentence = one_line(secrets.redact(reason), 400)  # It may end with the text of an exception.
        self._shortfalls.append(sentence if sentence.endswith(tuple(".!?…。")) else f"{sentence}.")

    def tell_of_dropped_steps(self) -> None:
        """Earlier calls of its part of the program are in a run that was ended short."""
        self.journal.emit(ev.Notice(_DROPPED, warning=True, incomplete=True))
        self.fall_short(_DROPPED)

    def take(self, fact: facts.InvocationFact) -> None:
        if fact["fact"] == "unobserved":
            self.fall_short("A step of this run could not be observed.")
        elif fact["fact"] == "unfollowed":
            self.fall_short(fact["reason"])
        if fact["fact"] == "began" and "subject" in fact and not fact["direct"]:
            self._settle_question(fact)
            if self._expected:
                self._expected[secrets.redact(fact["task"])] -= 1
        elif self._early_facts is not None and len(self._early_facts) < _MOST_EARLY_FACTS:
            self._early_facts.append(fact)
        else:
            self._settle_question()
        self._translate(fact)

    def _translate(self, fact: facts.InvocationFact) -> None:
        self._time = max(self._time, float(fact["time"]))
        with self.journal.at(self._time):
            if not self.journal.state.started:
                self.journal.open(self._opening)
            self.translator(fact)

    def hold(
        self,
        step: facts.Step,
        should_pause: Callable[[], bool],
        release: Callable[[facts.Answer | None], None],
        fallback: facts.Answer | None,
    ) -> None:
        """Answers on a thread of its own, since the process's other agents go on."""

        def may_pause() -> bool:
            if pausing := should_pause():
                self.pauses.mode = "next"
            return pausing

        def wait() -> None:
            answer = fallback
            try:
                answer = asyncio.run(self.answer(step, may_pause))
            except Exception:
                _log.exception("A step that the program waits at could not be answered")
            release(answer)

        threading.Thread(target=wait, daemon=True).start()

    def end(self, error: list[facts.Error] | None = None) -> None:
        """The program has done with this run. `error` is what its script then died of."""
        self._settle_question()
        records = dict(self.translator.invocations)
        calls = {key: record for key, record in records.items() if not record.parent}
        calls = {key: record for key, record in calls.items() if not record.direct} or calls
        last = [record for key, record in calls.items() if key not in self.followed] or [*calls.values()][-1:]
        overtaken = calls.keys() - {call.id for call in last}
        was_ctrl_c = bool(error and error[0]["type"] == "KeyboardInterrupt")
        with self.journal.at(self._time):
            if was_ctrl_c or all(call.outcome == "stopped" for call in last):
                finish(self.journal, "cancelled", "The program stopped this run before it had finished.")
                return
            # The program went on from an interrupt, an error or a timeout that another call followed.
            outcomes = {
                call: self._outcome(call)
                for key, call in calls.items()
                if not (key in overtaken and (call.is_interrupted or call.error or call.outcome == "stopped"))
            }
            shortfalls = [text for outcome in outcomes.values() for text in outcome.shortfalls]
            shortfalls += inner_shortfalls(list(records.values()))
            shortfalls += self.reuse.shortfalls if self.reuse else []
            if error and not (is_refusal(error) or any(call.error for call in last)):
                self.fall_short(f"The program then failed with {error_text(error)}")
            shortfalls += self._shortfalls
            ends = [outcomes[call] for call in last]
            written = "\n\n".join(filter(None, (outcome.written for outcome in ends)))
            Outcome(written, ends[-1].ended, shortfalls, ends[-1].broken).conclude(self.journal)

    def end_with_process(self, quit_by_user: bool) -> None:
        """Its process has gone, and may not have had the time to say that the run was over."""
        self._settle_question()
        agents_ended = all(record.ended for record in self.translator.invocations.values())
        if agents_ended and not self.awaits_caller:
            self.end()
        elif quit_by_user:
            finish(self.journal, "cancelled", "You quit, which stopped the program.")
        else:
            tools = [
                call for visit in self.journal.state.running for call in visit.tools if not call.finished
            ]
            where = f"inside the tool {tools[-1].started.tool}" if tools else "in the middle of this run"
            self.journal.emit(ev.Notice(f"The program's process ended {where}.", warning=True))
            self.journal.abandon()
            self.deliver(None)
        self.pauses.release(None)

    def end_short(self, reason: str = _DROPPED) -> None:
        """The rest of the run cannot be followed."""
        self._settle_question()
        with self.journal.at(self._time):
            self.journal.emit(ev.Notice(reason, warning=True, incomplete=True))
            finish(self.journal, "partial", reason)
        self.pauses.release(None)

    def _outcome(self, call: InvocationRecord) -> Outcome:
        if call.direct and not call.visits[0].tools:
            return Outcome(call.result or "…", "The program called a model, and no agent.")
        if call.direct:
            results = (each.finished.result for each in call.visits[0].tools[:1] if each.finished)
            return Outcome(next(results, "").strip() or "…", "The program called a tool, and no agent.")
        if call.outcome == "stopped":
            return Outcome(shortfalls=[f"The program stopped {call.last_name} before it had finished."])
        if call.is_interrupted:
            return Outcome(call.prose or "…", shortfalls=[f"{call.last_name} stopped at an interrupt."])
        return team_outcome(call, self.journal.state, 0) if call.is_team else agent_outcome(call)


def _tasks_of(state: RunState | None) -> Counter[str]:
    """What the program asked each agent that it called by itself."""
    if not state:
        return Counter()
    calls = (visit.calls[0] for visit in state.visits if visit.calls and visit.parent_id is None)
    requests = (state.request(call, skip=len(call.messages) - 1) for call in calls if call.messages)
    return Counter(text_of(blocks_of(request.messages[-1])) for request in requests if request)
