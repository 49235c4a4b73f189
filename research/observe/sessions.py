"""Decides whether a session manager may store a run's turn, and what a turn that is repeated starts from."""

from typing import TYPE_CHECKING, Any

from research.probe import facts
from research.run import events as ev
from research.run.journal import Journal
from research.run.state import RunState
from research.text import secrets

if TYPE_CHECKING:
    from research.observe.reuse_plan import ReusePlan

_RUNS_REMEMBERED = 100
_MEMORIES: dict[str, dict[int, facts.Memory]] = {}
"""By run id and `seq`, what the agent or team of each `session_used` began with, for the latest runs.

It is not written to the run's file, since an agent's state may hold what no model was ever meant to see.
"""


def record_use(journal: Journal, agent: str, fact: facts.Session) -> None:
    memory = fact["memory"]
    messages = _as_requested(memory["messages"])
    is_in_request = fact["is_in_request"] and secrets.redact_data(messages) == messages
    count = len(messages) if is_in_request else None
    journal.emit(ev.SessionUsed(agent, fact["manager"], fact["key"], count, fact["stored"], fact["repeats"]))
    assert journal.state.started
    _MEMORIES.setdefault(journal.state.started.run_id, {})[journal.state.sessions[-1].seq] = memory
    for run_id in list(_MEMORIES)[:-_RUNS_REMEMBERED]:
        _MEMORIES.pop(run_id, None)


class SessionGuard:
    """One run's decisions. Each is made when the run first uses a session, and holds for the rest of it."""

    def __init__(self, plan: "ReusePlan", journal: Journal) -> None:
        self._plan = plan
        self._journal = journal
        self._unstored: dict[str, facts.Unstored] = {}

    async def answer(self, step: facts.Session, agent: str) -> facts.Unstored | None:
        """None lets the manager store the turn."""
        plan, key = self._plan, step["key"]
        runs_again = plan.rule and step["manager"] in plan.rule.run_again
        if runs_again or not (plan.rule or plan.tools) or key in plan.sessions_written:
            return None
        if earlier := self._unstored.get(key):
            return {**earlier, "memory": None, "goes_on": True}
        assert self._journal.state.started
        repeated = plan.repeated_by(self._journal.state.started)
        turn = _turn(repeated, key) if repeated else None
        if repeated and turn and self._is_in_order(key, turn):
            answer = self._repeat(step, agent, repeated, turn)
        elif await self._is_new_turn(step, agent, is_another_session=bool(repeated and not turn)):
            answer = None
        else:
            answer = _unstored()
            self._tell(f"This turn is not stored by {agent}'s {step['manager']}.")
        if answer:
            self._unstored[key] = answer
        else:
            plan.sessions_written.add(key)
        return answer

    def _repeat(
        self, step: facts.Session, agent: str, repeated: RunState, turn: str
    ) -> facts.Unstored | None:
        # A fork that is resumed has inherited some uses, and a direct tool call may come before the question.
        made = sum(use.key == step["key"] for use in self._journal.state.sessions)
        uses = [use for use in repeated.sessions if use.key == step["key"]]
        memory = _memory_at(repeated, uses[min(made, len(uses) - 1)])
        held = _as_requested(step["memory"]["messages"])
        if memory is not None and step["shows_turns"] and _as_requested(memory["messages"]) == held:
            return None  # The session lacks the turn, as when the program empties its store as it starts.
        self._plan.last_repeated[step["key"]] = turn
        told = f"{agent}'s {step['manager']} has this turn already, and does not store it twice."
        if memory is None:
            self._tell(
                f"{told} What {agent} first began with is not known, so it is given what is stored.", True
            )
        else:
            self._tell(f"{told} The next question goes on from what is stored.")
        broke_off = not repeated.finished or repeated.finished.status != "completed"
        return {**_unstored(), "memory": memory, "repeats": turn, "broke_off": broke_off}

    def _is_in_order(self, key: str, turn: str) -> bool:
        """Whether the session's turns are coming round as they did. Otherwise only the words are the same.

        Up to the run that the user asked for, turns may be left out, since a server is sent only that one.
        """
        plan = self._plan
        last = plan.last_repeated.get(key, "")
        passed = max(last, _turn(plan.states[0], key) or plan.runs[0].started.run_id)
        turns = filter(None, (_turn(state, key) for state in plan.states))
        return last < turn and not any(passed < other < turn for other in turns)

    async def _is_new_turn(self, step: facts.Session, agent: str, is_another_session: bool) -> bool:
        """The user is asked where no record can tell, as at a direct tool call before the run's question."""
        plan, key = self._plan, step["key"]
        if not plan.rule:
            return not (step["direct"] and any(_turn(state, key) for state in plan.states))
        if is_another_session or step["direct"] or not plan.has_reached_its_run:
            return await plan.consents_to(ev.SessionUsed(agent, step["manager"], key))
        return True

    def _tell(self, text: str, warning: bool = False) -> None:
        self._journal.emit(ev.Notice(text, warning))


def _unstored() -> facts.Unstored:
    return {"kind": "unstored", "memory": None, "goes_on": False, "repeats": None, "broke_off": False}


def _turn(state: RunState, key: str) -> str | None:
    """The id of the run that stored this run's turn in the session, if any did. Ids sort by time."""
    assert state.started
    uses = (use for use in state.sessions if use.key == key and (use.stored or use.repeats))
    return next((use.repeats or state.started.run_id for use in uses), None)


def _memory_at(state: RunState, use: ev.SessionUsed) -> facts.Memory | None:
    """Of a run that another process saw, only the messages are known, from the agent's next request."""
    assert state.started
    if (memory := _MEMORIES.get(state.started.run_id, {}).get(use.seq)) is not None:
        return memory
    if not use.messages:
        return None if use.messages is None else {"messages": []}
    calls = (call for visit in state.visits if visit.agent == use.agent for call in visit.calls)
    request = state.request(
        next((call for call in calls if call.started and call.started.seq > use.seq), None)
    )
    # A request with no more messages than that has lost some to the conversation manager.
    return (
        {"messages": request.messages[: use.messages]}
        if request and len(request.messages) > use.messages
        else None
    )


def _as_requested(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{"role": each["role"], "content": each["content"]} for each in messages]
