"""Decides which of a program's calls make one run, as a person would count them.

A call belongs with the calls whose outputs it was given. One that was given none goes on with the work of the
call before it, unless it asks a new question, as a call from the same place in a loop does.

What a question was for may come out only later, when a call merges the answers to several. So the facts of a
batch are kept until it ends, and runs that turn out to be one are withdrawn and made again from those facts.
"""

import marshal
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import TYPE_CHECKING, Protocol

from research.observe.data_flow import DataFlow
from research.probe import facts
from research.run.events import InputPart
from research.text.provenance import Strength

if TYPE_CHECKING:
    from research.observe.watching.watched_run import WatchedRun

_MOST_KEPT_BYTES = 64_000_000
"""Beyond this, the oldest runs of a batch are final."""
_LONG_RUN_CALLS = 20
"""A longer run is not made again each time that it takes in another, which would take quadratic time."""
_NEAR_CALLS = 8


class Store(Protocol):
    """Where a batch's runs go. Its methods raise nothing."""

    def begin(self, began: facts.Began, instead_of: "WatchedRun | None") -> "WatchedRun": ...

    def give(self, run: "WatchedRun", fact: facts.InvocationFact) -> None: ...

    def end(self, run: "WatchedRun", error: list[facts.Error] | None) -> None: ...

    def withdraw(self, run: "WatchedRun") -> None: ...

    def keep(self, run: "WatchedRun") -> None:
        """It has ended, and will not be withdrawn."""


@dataclass(eq=False)
class Part:
    """What is known of the code that made some calls. `research.probe.runs` says which calls those are."""

    batch: "Batch"
    calls: list["Call"] = field(default_factory=list)
    awaited: bool = False
    failures: list[tuple[str, int | None]] = field(default_factory=list)
    """Each with the call that it concerns, or None for all."""
    error: list[facts.Error] | None = None
    is_over: bool = False


@dataclass(eq=False)
class Call:
    """One that the program made by itself, with all that ran inside it."""

    id: int
    order: int
    task: str
    direct: bool
    prompt_hash: int | None
    position: facts.Position
    part: Part
    run: "_Run" = field(init=False)
    senders: list["Call"] = field(default_factory=list)
    invocations: list[int] = field(default_factory=list)
    writers: list[int] = field(default_factory=list)
    """The ids of its invocation and of its members, whose outputs the program gets."""
    kept: list[tuple[int, bytes]] = field(default_factory=list)
    """Its facts, each with its place in the batch."""
    ended: int | None = None
    """The tick."""
    has_failed: bool = False
    is_followed: bool = False
    """A later call was given its output, or asked its question again after it had failed."""

    @property
    def place(self) -> int:
        return self.position["place"]

    def common_caller(self, other: "Call") -> facts.Caller | None:
        """The nearest function call that led to both, unless that is a library's."""
        theirs = {each["number"] for each in other.position["callers"]}
        shared = next((each for each in self.position["callers"] if each["number"] in theirs), None)
        return shared if shared and shared["groups"] else None


@dataclass(eq=False)
class _Run:
    watched: "WatchedRun"
    calls: list[Call] = field(default_factory=list)
    asked: dict[int, Call] = field(default_factory=dict)
    """By place, the last of its calls that was given no output, and so could have been a question."""
    question: Call | None = None
    """Its first call that is not a direct tool call."""
    open_parts: set[Part] = field(default_factory=set)
    loop: frozenset[int] = frozenset()
    """If it is one of a loop's questions, the numbers of the callers that it shares with the others."""
    before: Call | None = None
    """The call that led up to its loop, which belongs with it if the loop turns out to be a fan-out."""
    size: int = 0
    is_final: bool = False
    """Its facts are no longer kept."""
    waits_for_batch: bool = False
    has_ended: bool = False

    @property
    def can_grow(self) -> bool:
        return not (self.is_final and self.has_ended)

    def add(self, call: Call) -> None:
        call.run = self
        self.calls.append(call)
        if not (call.senders or (call.direct and self.question)):
            self.asked[call.place] = call
        if not (self.question or call.direct):
            self.question = call
        if not call.part.is_over:
            self.open_parts.add(call.part)
        self.size += sum(len(fact) for _, fact in call.kept)


class Batch:
    """The calls of one process that have a caller in common, and so may pass work to each other."""

    def __init__(self, store: Store, calls: dict[int, Call]) -> None:
        """It lists its calls in `calls`, by the id of each invocation that they hold."""
        self._store = store
        self._calls = calls
        self._flow = DataFlow()
        self._runs: dict[_Run, None] = {}
        self._unsettled: dict[_Run, None] = {}
        """Those that are not final, oldest first."""
        self._by_writer: dict[int, Call] = {}
        self._last_under: dict[int, Call] = {}
        """By the number of a caller."""
        self._calls_at: Counter[int] = Counter()
        self._unfed: set[int] = set()
        """The places whose last call was given no output."""
        self._questions_at: dict[int, dict[_Run, None]] = defaultdict(dict)
        """The runs that each place has begun, less those that have been merged."""
        self._unanswered: dict[tuple[int, str], Call] = {}
        """The calls that failed or were stopped, by place and task."""
        self._order = count()
        self._size = 0

    def begin_call(self, fact: facts.Began, part: Part) -> Call:
        subject, position = fact["subject"], fact["position"]
        prompt_hash = None if "nodes" in subject else subject["prompt_hash"]
        call = Call(fact["id"], next(self._order), fact["task"], fact["direct"], prompt_hash, position, part)
        call.writers.append(call.id)
        self._run_for(call, fact).add(call)
        part.calls.append(call)
        part.awaited = position["awaited"]
        self._by_writer[call.id] = call
        self._last_under |= dict.fromkeys((each["number"] for each in position["callers"]), call)
        self._calls_at[call.place] += 1
        (self._unfed.discard if call.senders else self._unfed.add)(call.place)
        self.take(call, fact)
        return call

    def take(self, call: Call, fact: facts.InvocationFact) -> None:
        """Takes a fact of this call, or of anything that runs inside it."""
        run = call.run
        if not run.is_final:
            # The translator changes the names in a fact, so this copy is made first.
            call.kept.append((next(self._order), copy := marshal.dumps(fact)))  # type: ignore[arg-type]
            run.size += len(copy)
            self._size += len(copy)
        if fact["fact"] == "began":
            self._calls[fact["id"]] = call
            call.invocations.append(fact["id"])
        self._store.give(run.watched, fact)
        if fact["fact"] == "began" and "node" in fact and self._by_writer.get(fact["parent"]) is call:
            self._by_writer[fact["id"]] = call
            call.writers.append(fact["id"])
            self._flow.member_began(fact)
        elif fact["fact"] == "ended":
            self._flow.ended(fact)
            if fact["id"] == call.id:
                call.ended, call.has_failed = fact["tick"], fact["outcome"] != "done"
                if call.has_failed:
                    self._unanswered[call.place, call.task] = call
        while self._size > _MOST_KEPT_BYTES:
            self._make_final(next(iter(self._unsettled)))

    def end_part(self, part: Part) -> None:
        part.is_over = True
        for run in dict.fromkeys(call.run for call in part.calls):
            run.open_parts.discard(part)
            if not (run.open_parts or run.waits_for_batch):
                self._end(run)

    def end(self) -> list["WatchedRun"]:
        """No call will follow. Returns the runs that still have an open part, which the caller must end."""
        unfinished = []
        for run in list(self._runs):
            if run.open_parts:
                self._sum_up(run)
                unfinished.append(run.watched)
                for invocation in (invocation for call in run.calls for invocation in call.invocations):
                    self._calls.pop(invocation, None)
            else:
                self._end(run)
                self._make_final(run)
        return unfinished

    # Placing a call.

    def _run_for(self, call: Call, fact: facts.Began) -> _Run:
        numbers = (each["number"] for each in call.position["callers"])
        previous = next(filter(None, map(self._last_under.get, numbers)), None)
        last = previous.run if previous and previous.run.can_grow else None
        shared = call.common_caller(previous) if previous else None
        goes_on = bool(previous and last and shared and not self._is_new_question(call, previous, shared))
        home = last if goes_on else None
        if not call.direct:
            fact["received"] = self._received(call, fact, home, last)
            call.senders = [*dict.fromkeys(self._by_writer[each["sender"]] for each in fact["received"])]
        failed = self._unanswered.pop((call.place, call.task), None)
        retried = [failed] if failed and failed.run.can_grow and call.common_caller(failed) else []
        for earlier in (*call.senders, *retried):
            earlier.is_followed = True
        runs = [*dict.fromkeys(earlier.run for earlier in (*call.senders, *retried))]
        if len(runs) > 1:
            runs += self._rest_of_fan_out(call, runs)
        if home and (not home.question or all(call.common_caller(each) != shared for each in call.senders)):
            runs.append(home)
        elif last and not runs and last.watched.expects(call.task):
            runs.append(last)
        if runs:
            return self._merged([*dict.fromkeys(runs)])
        run = self._new_run(self._store.begin(fact, None))
        if previous and last:
            self._separate(run, call, previous)
        self._questions_at[call.place][run] = None
        return run

    def _is_new_question(self, call: Call, previous: Call, shared: facts.Caller) -> bool:
        """For a call that turns out to have been given no output."""
        run = previous.run
        if call.position["continues"] or not run.question:
            return False
        if earlier := run.asked.get(call.place):
            # Agents that have no name are told apart by their prompts, if they are asked the same.
            return earlier.task != call.task or earlier.prompt_hash == call.prompt_hash
        if self._calls_at[call.place]:
            return call.place in self._questions_at
        # It comes after a loop, unless it is a step that only this question needed.
        is_for_question = call.direct or previous.has_failed or run.question.task.strip() in call.task
        return shared["number"] in run.loop and not is_for_question

    def _received(
        self, call: Call, fact: facts.Began, home: _Run | None, last: _Run | None
    ) -> list[facts.Received]:
        """It takes more to join two runs than to draw an edge within one."""

        def accepts(writer: int, found_in: InputPart, strength: Strength) -> bool:
            sender = self._by_writer.get(writer)
            if not (sender and call.common_caller(sender)):
                return False
            if sender.run is home:
                return True
            if found_in == "messages":  # In a loop, they are the earlier turns of a conversation.
                return not self._calls_at[call.place]
            if strength == "clear" or call.place not in self._unfed:
                return True
            # Among a loop's many short answers, some are bound to turn up in its later questions.
            return strength == "set_off" and sender.run is last and sender.place != call.place

        return self._flow.began(fact, _near_writers(call, last.calls) if last else (), accepts)

    def _rest_of_fan_out(self, call: Call, merged: list[_Run]) -> list[_Run]:
        """If most of a loop's answers are merged, the others were left out by the same piece of work."""
        rest = []
        for place, number in Counter(run.calls[0].place for run in merged).items():
            if 2 * number > len(siblings := self._questions_at.get(place, {})):
                rest += [run for run in siblings if call.common_caller(run.calls[0])]
        rest += [run.before.run for run in (*merged, *rest) if run.before]
        return [run for run in rest if run.can_grow]

    def _separate(self, run: _Run, call: Call, previous: Call) -> None:
        """`run` begins with this new question. It may show that an earlier call was the first of a loop."""
        last, theirs = previous.run, {each["number"] for each in previous.position["callers"]}
        run.loop = frozenset(each["number"] for each in call.position["callers"]) & theirs
        if not (first := last.asked.get(call.place)):
            run.before = previous if self._calls_at[call.place] else None
        elif first is last.question:
            last.loop = last.loop or run.loop
        elif self._calls_at[call.place] == 1 and not (last.is_final or first.direct):
            self._split(last, last.calls.index(first), run.loop)

    def _split(self, whole: _Run, at: int, loop: frozenset[int]) -> None:
        """The calls from this one on become a run of their own, unless they build on the earlier ones."""
        head, tail = whole.calls[:at], whole.calls[at:]
        if not {sender for call in tail for sender in call.senders}.isdisjoint(head):
            return
        was_listed = whole in self._questions_at.get(head[0].place, ())
        self._withdraw(whole)
        opening = self._made_again(head, whole.watched, [whole.watched])
        question = self._made_again(tail, None, [whole.watched])
        opening.loop, opening.before = whole.loop, whole.before
        question.loop, question.before = loop, head[-1]
        for run in (opening, question):
            if was_listed or run is question:
                self._questions_at[run.calls[0].place][run] = None
            if not run.open_parts:
                self._end(run)

    # Making runs again.

    def _merged(self, runs: list[_Run]) -> _Run:
        """One open run with all the calls of these."""
        largest = max(runs, key=lambda run: (run.is_final, not run.has_ended, len(run.calls)))
        others = [run for run in runs if run is not largest]
        if not (others or largest.has_ended):
            return largest
        if finals := [run for run in others if run.is_final]:
            for run in finals:
                run.watched.fall_short(
                    "Its output went into another run, with which it was too long to be joined."
                )
            others = [run for run in others if not run.is_final]
        calls = [call for run in others for call in run.calls]
        earlier = [run.watched for run in others]
        for run in others:
            self._withdraw(run)
        is_long = len(largest.calls) > max(_LONG_RUN_CALLS, len(calls))
        if largest.is_final or (is_long and not largest.has_ended):
            self._fill(largest, calls, earlier)
            return largest
        first = min([largest, *others], key=lambda run: run.calls[0].order)
        was_question = not others and largest in self._questions_at.get(largest.calls[0].place, ())
        self._withdraw(largest)
        run = self._made_again([*largest.calls, *calls], first.watched, [largest.watched, *earlier])
        run.loop, run.before = first.loop, None if others else first.before
        run.waits_for_batch = len(run.calls) > _LONG_RUN_CALLS
        if was_question:
            self._questions_at[run.calls[0].place][run] = None
        return run

    def _made_again(
        self, calls: list[Call], instead_of: "WatchedRun | None", earlier: list["WatchedRun"]
    ) -> _Run:
        _, began = min(call.kept[0] for call in calls)
        run = self._new_run(self._store.begin(marshal.loads(began), instead_of))
        self._fill(run, calls, earlier)
        return run

    def _fill(self, run: _Run, calls: list[Call], earlier: Iterable["WatchedRun"]) -> None:
        size = run.size
        for call in sorted(calls, key=lambda call: call.order):
            run.add(call)
        self._size += run.size - size
        for _, fact in sorted(fact for call in calls for fact in call.kept):
            self._store.give(run.watched, marshal.loads(fact))
        for each in earlier:
            run.watched.carry_on_from(each)
        if run.is_final:
            self._drop_facts(run, calls)

    def _new_run(self, watched: "WatchedRun") -> _Run:
        run = _Run(watched)
        self._runs[run] = self._unsettled[run] = None
        return run

    def _withdraw(self, run: _Run) -> None:
        del self._runs[run], self._unsettled[run]
        self._questions_at.get(run.calls[0].place, {}).pop(run, None)
        self._size -= run.size
        self._store.withdraw(run.watched)

    # Ending runs.

    def _end(self, run: _Run) -> None:
        if not run.has_ended:
            run.has_ended = True
            self._sum_up(run)
            self._store.end(run.watched, next(filter(None, (call.part.error for call in run.calls)), None))
            self._let_go_if_over(run)

    def _sum_up(self, run: _Run) -> None:
        """Tells the run what the program made of its calls."""
        ids = {call.id for call in run.calls}
        for part in dict.fromkeys(call.part for call in run.calls):
            for reason, concerned in part.failures:
                if concerned is None or concerned in ids:
                    run.watched.fall_short(reason)
        run.watched.awaits_caller = any(part.awaited for part in run.open_parts)
        run.watched.followed = _followed(run.calls)

    def _make_final(self, run: _Run) -> None:
        if not run.is_final:
            run.is_final = True
            del self._unsettled[run]
            self._questions_at.get(run.calls[0].place, {}).pop(run, None)
            self._drop_facts(run, run.calls)
            self._let_go_if_over(run)

    def _drop_facts(self, run: _Run, calls: list[Call]) -> None:
        self._size -= run.size
        run.size = 0
        for call in calls:
            call.kept = []

    def _let_go_if_over(self, run: _Run) -> None:
        if run.can_grow:
            return
        del self._runs[run]
        run.before = None
        for call in run.calls:
            self._unanswered.pop((call.place, call.task), None)
            for writer in call.writers:
                self._by_writer.pop(writer, None)
            for invocation in call.invocations:
                self._calls.pop(invocation, None)
            for number in (each["number"] for each in call.position["callers"]):
                if self._last_under.get(number) is call:
                    del self._last_under[number]
        self._store.keep(run.watched)


def _near_writers(call: Call, earlier: list[Call]) -> list[int]:
    """Of equal outputs, a call is most likely given the latest in its run that its place has not had yet."""
    had = set(earlier[-1].senders if earlier[-1].place == call.place else ())
    near = (each for each in earlier[-_NEAR_CALLS:] if each.place != call.place and each not in had)
    return [writer for each in near for writer in each.writers][::-1]


def _followed(calls: list[Call]) -> set[int]:
    """Those that the program went on from, and that therefore give no part of the run's answer.

    A call that was started beside another does not follow it, even if it had to wait its turn in a pool.
    """
    latest: dict[int, int] = defaultdict(int)
    for caller in (caller for call in calls if not call.direct for caller in call.position["callers"]):
        latest[caller["number"]] = max(latest[caller["number"]], caller["tick"])

    def is_overtaken(call: Call) -> bool:
        ticks = (latest[caller["number"]] for caller in call.position["callers"] if caller["groups"])
        return call.ended is not None and max(ticks, default=0) > call.ended

    return {call.id for call in calls if not call.direct and (call.is_followed or is_overtaken(call))}
