"""Which stored runs are reused, and for a fork that cannot be resumed, which handoff is edited."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from msgspec import structs

from research.observe.stored_replies import StoredAnswers
from research.run import events as ev
from research.run.controls import Edit
from research.run.side_effects import ToolRule, tools_with_effects
from research.run.state import Run, RunState
from research.store.files import read_run
from research.store.history import find_runs

_RUNS_REUSED = 100


@dataclass(frozen=True)
class ReusePlan:
    runs: Sequence[Run]
    """The first is the one that is repeated or forked."""
    tools: bool = False
    fork: int | None = None
    """The number of a handoff of the first run."""
    edit: Edit | None = None
    rule: ToolRule | None = None
    """What the user decided about the tools that have side effects."""
    replies: bool = True
    """False for a fork that is resumed and for a retry, whose models are all asked afresh."""
    admits_tools: bool = False
    """The config lets a team file use MCP tools that are not known to be read-only."""
    new_questions: set[str] = field(default_factory=set, init=False)
    """The ids of the runs that repeat none of the stored ones."""
    _asked: Counter[str] = field(default_factory=Counter, init=False)

    @classmethod
    def named(cls, name: str, tools: bool) -> "ReusePlan":
        """Raises UsageError."""
        return cls([read_run(path) for path in find_runs(name)], tools)

    @cached_property
    def states(self) -> list[RunState]:
        return [run.state() for run in self.runs]

    @cached_property
    def answers(self) -> StoredAnswers:
        return StoredAnswers(self.states, self.replies, self._reuses_result)

    @cached_property
    def with_effects(self) -> list[str]:
        return tools_with_effects(self.states, self.admits_tools)

    @property
    def holds_tools_back(self) -> bool:
        return self.tools or bool(self.rule and self.rule.guarded)

    def reuses_tool(self, name: str) -> bool:
        """Whether a call of this tool is answered from the stored runs, if they hold an equal one."""
        if self.rule and name in self.rule.guarded | self.rule.run_again:
            return name in self.rule.guarded
        # A team file's searches are reused on the way to a fork, or it might never reach its handoff.
        return self.tools or bool(self.fork and self.runs[0].started.origin == "team_file")

    def guards(self, name: str) -> bool:
        return bool(self.rule and name in self.rule.guarded)

    def for_loading(self) -> "ReusePlan":
        """For the calls that a Python team makes while it is imported and built, before any handoff."""
        return replace(self, fork=None, edit=None)

    def _reuses_result(self, result: ev.ToolFinished) -> bool:
        """A call that failed may be the very thing that the user has mended, so they are asked about it."""
        return self.reuses_tool(result.tool) and (result.ok or not self.guards(result.tool))

    def opening(self, started: ev.RunStarted) -> list[ev.Event]:
        """Call it once for each new run. The same question keeps its date, which is part of our requests."""
        earlier = self._counterpart(started.question)
        name = (earlier or self.runs[0].started).run_id
        parent = ev.Parent(name, self.fork, 0) if self.fork and earlier is self.runs[0].started else None
        if not earlier:
            self.new_questions.add(started.run_id)
        told = f"Model requests equal to those of run {name} are answered from it. {self._about_tools()}"
        if self.answers.changed:
            told += f" Not reused, as redaction or a size limit changed them: {self.answers.changed}."
        if not self.fork and any(handoff.event.made_by == "user" for handoff in self.states[0].handoffs):
            told += " Your edits to its handoffs are not made again."
        today = (earlier or started).today
        return [structs.replace(started, today=today, reuses=name, parent=parent), ev.Notice(told)]

    def _about_tools(self) -> str:
        if self.rule and self.rule.guarded:
            return f"So are equal calls of {', '.join(sorted(self.rule.guarded))}."
        if self.tools and not (self.rule and self.rule.run_again):
            return "So are equal tool calls."
        return "So are equal searches, up to the fork." if self.reuses_tool("") else "Tools run again."

    def _counterpart(self, question: str) -> ev.RunStarted | None:
        """A program may be asked one question twice, and its second run then repeats the second."""
        same = [run.started for run in self.runs if run.started.question == question]
        if same and same[0].recording:
            same = sorted(
                (each for each in same if each.recording == same[0].recording), key=lambda s: s.run_id
            )
            self._asked[question] += 1
            return same[self._asked[question] - 1] if self._asked[question] <= len(same) else None
        return next(iter(same), None)


def latest_first(latest: Sequence[Run], earlier: Sequence[Run]) -> list[Run]:
    """Earlier runs count too, since the latest may have broken off early."""
    runs = {run.started.run_id: run for run in (*latest, *earlier)}
    return [*runs.values()][:_RUNS_REUSED]
