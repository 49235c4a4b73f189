"""One run of a watched program: its facts go in, and its events are stored and delivered."""

import asyncio
import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import date

from research.analysis.findings.checks import AllChecks
from research.config import limits, paths
from research.observe.invocations import InvocationRecord, error_text, shape_of
from research.observe.observation import OWN_PROVIDER, ObservedRun
from research.observe.outcome import Outcome, agent_outcome, finish, team_outcome
from research.observe.pausing import PauseControl
from research.observe.reuse_plan import ReusePlan
from research.observe.stop_reasons import inner_shortfalls
from research.probe import facts
from research.run import events as ev
from research.run.journal import Journal
from research.run.program import command_label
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
        store: bool,
        began: facts.Began,
        plan: ReusePlan | None,
    ) -> None:
        self.deliver: Deliver = lambda event: None
        self.pauses = PauseControl()
        self.awaits_caller = False
        """The script, test, request or job that made its last call has yet to succeed."""
        self._command = command
        self._recording = recording
        self._store = store
        self._plan = plan
        self._on_question: Callable[[WatchedRun], None] = lambda run: None
        self._shortfalls: list[str] = []
        self._followed: set[int] = set()
        """The invocations that another call came after, and that therefore give no part of the answer."""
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
        recorder = Recorder() if self._store and is_final else None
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
        # If no agent was ever asked, the question is still the first direct call, and so is the opening.
        if not (is_final and asked["direct"]):
            self.started = started
            self._opening: list[ev.Event] = self._plan.opening(started) if self._plan else [started]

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

    @property
    def unstored(self) -> str:
        """Why its file is missing or cut, if it is."""
        return self.journal.why_not_recorded

    def as_stored(self) -> Stored:
        run_id = self.started.run_id
        with suppress(OSError):
            return Stored(run_id, (paths.runs_folder() / f"{run_id}{SUFFIX}").stat().st_size)
        return Stored(run_id)

    def fall_short(self, reason: str) -> None:
        """However well its agents do, the run will not be `completed`."""
        sentence = one_line(secrets.redact(reason), 400)  # It may end with the text of an exception.
        self._shortfalls.append(sentence if sentence.endswith(tuple(".!?…。")) else f"{sentence}.")

    def take(self, fact: facts.InvocationFact) -> None:
        if fact["fact"] == "began" and "subject" in fact and "run" in fact:
            self.awaits_caller = bool(fact.get("awaited"))
        elif fact["fact"] == "unobserved":
            self.fall_short("A step of this run could not be observed.")
        if fact["fact"] == "began" and "subject" in fact and not fact["direct"]:
            self._settle_question(fact)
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
            after = fact.get("after", []) if fact["fact"] == "began" and "subject" in fact else []
            if not self.translator.invocations.keys() >= set(after):
                self.journal.emit(ev.Notice(_DROPPED, warning=True))
                self.fall_short(_DROPPED)
            self._followed.update(after)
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
        last = [record for key, record in calls.items() if key not in self._followed]
        was_ctrl_c = bool(error and error[0]["type"] == "KeyboardInterrupt")
        with self.journal.at(self._time):
            if was_ctrl_c or all(call.outcome == "stopped" for call in last):
                finish(self.journal, "cancelled", "The program stopped this run before it had finished.")
                return
            # The program went on from an interrupt, an error or a timeout that another call followed.
            outcomes = {
                call: self._outcome(call)
                for key, call in calls.items()
                if not (
                    key in self._followed and (call.is_interrupted or call.error or call.outcome == "stopped")
                )
            }
            shortfalls = [text for outcome in outcomes.values() for text in outcome.shortfalls]
            shortfalls += inner_shortfalls(list(records.values()))
            shortfalls += self.reuse.shortfalls if self.reuse else []
            if error and not any(call.error for call in last):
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
            self.journal.emit(ev.Notice(reason, warning=True))
            finish(self.journal, "partial", reason)
        self.pauses.release(None)

    def _outcome(self, call: InvocationRecord) -> Outcome:
        if call.direct:
            results = (each.finished.result for each in call.visits[0].tools[:1] if each.finished)
            return Outcome(next(results, "").strip() or "…", "The program called a tool, and no agent.")
        if call.outcome == "stopped":
            return Outcome(shortfalls=[f"The program stopped {call.last_name} before it had finished."])
        if call.is_interrupted:
            return Outcome(call.prose or "…", shortfalls=[f"{call.last_name} stopped at an interrupt."])
        return team_outcome(call, self.journal.state, 0) if call.is_team else agent_outcome(call)
