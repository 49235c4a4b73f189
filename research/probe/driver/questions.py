"""Builds the team and puts questions to it, as the listener commands."""

import asyncio
import inspect
import json
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from queue import SimpleQueue
from typing import Any

from .. import facts
from ..plain import plain_data
from ..reporter import Reporter
from ..scope import SCOPE, Probe
from ..sessions import RESUMED_FORKS
from ..subjects import describe, kind_of
from ..teams import resume_swarm
from . import memory
from .importing import TeamError, explain, import_team, own_code, own_modules, use_code

_PROMPT_CHARACTERS = 2000
# Each Bedrock call holds a thread, and a stopped one keeps it until its next chunk or its timeout.
_THREADS = 100


class Driver(Reporter):
    def __init__(self, folder: str, name: str, has_user: bool) -> None:
        """With `has_user`, someone can be asked to answer an interrupt."""
        self._probe: Probe | None = None
        super().__init__(folder)
        self.guards_tools = True  # Tools are asked about only under reuse.
        self._name = name
        self._has_user = has_user
        self._pool = _Pool()
        self._commands: SimpleQueue[facts.Build | facts.Ask | facts.Leave] = SimpleQueue()
        self._question: asyncio.Task[facts.Asked] | None = None
        self.stopped = False
        """The last question was stopped."""
        self._team_or_factory: Any = None
        self._team: Any = None
        self._last_team: Any = None

    def serve(self) -> None:
        """Returns when it is told to leave. The team is built outside the loop, as in a script."""
        self.send({"fact": "ready"})
        command = self._commands.get()
        while command["do"] != "leave":
            with self._observing(command["reusing"]) as probe:
                done: facts.Built | facts.NotBuilt | facts.Asked
                if command["do"] == "build":
                    done = self._build(command["code"])
                else:
                    done = self._loop.run_until_complete(self._ask(command, probe))
            self.send(done)
            # The loop keeps running meanwhile, for the tasks that the team has left going.
            command = self._loop.run_until_complete(self._loop.run_in_executor(None, self._commands.get))
        self._close_loop()
        # Our handlers for forks keep this object alive until it is too late for the team's files to close.
        self._team_or_factory = self._team = self._last_team = None
        # Python empties a module that outlives its exit, even if a traceback still leads to its variables.
        self._modules = own_modules()

    def start_afresh(self) -> None:
        """A forked child must not report as its parent."""
        if self._probe:
            self._probe.sink = self._probe.hold = None
        super().start_afresh()

    def on_command(self, command: facts.Command) -> None:
        if command["do"] in ("build", "ask"):
            self.stopped = False
        elif command["do"] == "stop" or self._probe:
            self.stopped = True  # A question that is still in the queue reads this when it starts.
            if probe := self._probe:
                probe.stop()
            if question := self._question:
                question.get_loop().call_soon_threadsafe(self._cancel, question)
        if command["do"] == "build" or command["do"] == "ask" or command["do"] == "leave":
            self._commands.put(command)

    def on_disconnect(self) -> None:
        self.on_command({"do": "leave"})

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        """Made after the import, in which the team may close descriptors or choose another kind of loop."""
        asyncio.set_event_loop(loop := asyncio.new_event_loop())
        loop.set_default_executor(self._pool)
        return loop

    def _cancel(self, question: "asyncio.Task[facts.Asked]") -> None:
        if question is self._question:
            self._question = None  # A second cancel would interrupt its clean-up.
            question.cancel()

    @contextmanager
    def _observing(self, reusing: bool) -> Iterator[Probe]:
        probe = self._probe = Probe(self.send, shares_loop=True)
        probe.hold = self.hold
        probe.reusing = reusing
        probe.limit = self.limit
        try:
            with probe.listening(everywhere=True):  # A user's code may run an agent on any thread.
                yield probe
        finally:
            self._probe = None

    def _build(self, code: dict[str, str]) -> facts.Built | facts.NotBuilt:
        try:
            if is_first_build := self._team_or_factory is None:
                if code:
                    use_code(code)
                self._team_or_factory = import_team(self._name)
            self._team = (
                self._team_or_factory if kind_of(self._team_or_factory) != "other" else self._call_factory()
            )
        except TeamError as error:
            return {"fact": "not_built", "problem": str(error)}
        except asyncio.CancelledError:
            return {"fact": "not_built", "problem": f"{self._name} was stopped while it loaded."}
        subject = plain_data(describe(self._team))
        return {"fact": "built", "subject": subject, "code": own_code() if is_first_build else {}}

    def _call_factory(self) -> Any:
        try:
            team = self._team_or_factory() if callable(self._team_or_factory) else self._team_or_factory
            if inspect.isawaitable(team):
                team = self._loop.run_until_complete(team)
        except (Exception, SystemExit) as error:
            raise TeamError(f"{self._name} failed to build its team. {explain(error)}") from error
        if kind_of(team) == "other":
            raise TeamError(
                f"{self._name} gives a {type(team).__name__}. "
                "Name a Swarm, a Graph, an Agent, or a function that returns one."
            )
        return team

    async def _ask(self, command: facts.Ask, probe: Probe) -> facts.Asked:
        team = self._team
        task = self._recall(command)
        raised = None
        went_well = False
        before = memory.messages_of(team)
        self._question = asyncio.current_task()
        try:
            if self.stopped:
                raise asyncio.CancelledError
            with _resumed(team, command["resume"]):
                result = await _result_of(team, task)
                while getattr(result, "interrupts", None) and (responses := await self._responses(result)):
                    result = await _result_of(team, responses)
            went_well = kind_of(team) == "agent" or result.status.value != "failed"
        except asyncio.CancelledError:
            pass
        except Exception as error:
            raised = explain(error)
        self._question = None
        if went_well:
            probe.hang_up()
        else:
            probe.stop()
            # An unanswered question would leave two user messages in a row, which models refuse.
            memory.set_messages(team, before)
        while self.stopped and self._pool.tool_jobs:  # The listener ends this process if that takes long.
            await asyncio.sleep(0.01)
        return {
            "fact": "asked",
            "raised": raised,
            "interrupted": _is_interrupted(team),
            "forgotten": not went_well,
        }

    def _recall(self, command: facts.Ask) -> str:
        """Makes sure that the team knows the conversation so far, and returns its task."""
        team, last = self._team, self._last_team
        self._last_team = team
        if last is None and command["memory"]:
            memory.restore(team, command["memory"])
        elif team is not last:
            history = [] if memory.remembers(team, command["history"]) else command["history"]
            return memory.give_history(team, history, command["question"])
        self.send({"fact": "carries", "memory": memory.saved(team)})
        return memory.give_history(team, command["forgotten"], command["question"])

    async def _responses(self, result: Any) -> list[Any]:
        """Asks the user about each interrupt that stopped the team. Empty if there is nobody to ask."""
        responses = []
        for each in result.interrupts if self._has_user else ():
            reason = plain_data(each.reason)
            text = reason if isinstance(reason, str) else json.dumps(reason, ensure_ascii=False)
            asked = each.name if reason is None else f"{each.name}: {text}"
            print(" ".join(asked.split())[:_PROMPT_CHARACTERS])
            if not (line := await asyncio.to_thread(sys.stdin.readline)):
                return []
            responses.append({"interruptResponse": {"interruptId": each.id, "response": line.rstrip("\r\n")}})
        return responses

    def _close_loop(self) -> None:
        """As `asyncio.run` does, so that the clean-up of the team's own tasks runs."""
        if left := asyncio.all_tasks(self._loop):
            for task in left:
                task.cancel()
            self._loop.run_until_complete(asyncio.wait(left))
        self._loop.run_until_complete(self._loop.shutdown_asyncgens())
        self._loop.close()


class _Pool(ThreadPoolExecutor):
    """The loop's threads. A synchronous tool runs on one, and does not feel its task being cancelled."""

    def __init__(self) -> None:
        super().__init__(_THREADS, "asyncio")
        self.tool_jobs: set[Future[Any]] = set()

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        job = super().submit(function, *args, **kwargs)
        if (scope := SCOPE.get()) and scope.tool:
            self.tool_jobs.add(job)
            job.add_done_callback(self.tool_jobs.discard)
        return job


@contextmanager
def _resumed(swarm: Any, state: facts.SavedSwarm | None) -> Iterator[None]:
    if state is None:
        yield
        return
    budgets = swarm.max_handoffs, swarm.max_iterations
    RESUMED_FORKS.append(swarm)
    try:
        resume_swarm(swarm, state)
        yield
    finally:
        RESUMED_FORKS.remove(swarm)
        swarm.max_handoffs, swarm.max_iterations = budgets


async def _result_of(team: Any, task: Any) -> Any:
    """An agent that makes checkpoints is resumed from each, as its own program would have to do."""
    while True:
        result = [event["result"] async for event in team.stream_async(task) if "result" in event][-1]
        if getattr(result, "stop_reason", None) != "checkpoint":
            return result
        task = {"checkpointResume": {"checkpoint": result.checkpoint.to_dict()}}


def _is_interrupted(team: Any) -> bool:
    """Whether a resume that failed got past the interrupt is known only to Strands, and is not public."""
    states = (getattr(each, "_interrupt_state", None) for _, each in memory.members(team))
    return any(state and state.activated for state in states)
