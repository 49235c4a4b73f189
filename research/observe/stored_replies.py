"""The model replies and tool results of stored runs, found by what was asked."""

import hashlib
import json
import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

from research.observe.invocations import plain_result
from research.probe.plain import TOO_DEEP
from research.probe.scope import Fact
from research.run import events as ev
from research.run.pieces import unpack
from research.run.records import ModelCall, ToolCall
from research.run.state import RunState
from research.text import secrets

_WHOLE_REPLIES = ("end_turn", "tool_use", "stop_sequence")
_KNOWN_BLOCKS = {"text", "toolUse", "reasoningContent", "citationsContent"}
_CHANGED = re.compile(
    rf"{re.escape(secrets.REDACTED)}|{re.escape(TOO_DEEP)}|\ufffd|\[\d+ bytes[\],]"
    r"|more characters are not recorded\]|Left out to fit [\d,]+ characters"
)
_USE_ID = re.compile(r'"toolUseId": "[^"]*"')
_STEERING_TOOLS = (ev.HANDOFF_TOOL, ev.REVIEW_TOOL, ev.RESEARCH_TOOL)


class Lookup:
    """What one run's calls asked, and how often each was answered from the store."""

    def __init__(self, state: RunState) -> None:
        self.taken: Counter[bytes] = Counter()
        self._digest = cache(lambda packed: _digest(unpack(packed, state.pieces)))

    def request(self, call: ModelCall) -> bytes:
        assert call.started
        parts = map(self._digest, (call.started.system, call.started.tools, *call.messages))
        settings = call.started.settings or ""  # Without them, an older run's requests equal no new one.
        return hashlib.sha256(b"".join([_digest([call.started.model, settings]), *parts])).digest()


class Answer(NamedTuple):
    value: Fact
    earlier: int
    """How many of its run's answers came before it."""


class StoredAnswers:
    def __init__(
        self, states: Iterable[RunState], with_replies: bool, with_result: Callable[[ev.ToolFinished], bool]
    ) -> None:
        """Of equal calls, those of the first state answer first."""
        self.changed = 0
        """How many replies and results were not stored as they came, and so are never given."""
        self._unusable: set[bytes] = set()
        self._answers: dict[bytes, deque[Answer]] = defaultdict(deque)
        for state in states:
            replies = _replies(state) if with_replies else ()
            found = sorted([*replies, *_results(state, with_result)], key=lambda it: it[0])
            whole = [each for each in found if not _CHANGED.search(json.dumps(each[2], ensure_ascii=False))]
            self.changed += len(found) - len(whole)
            self._unusable |= {key for _, key, _ in found} - {key for _, key, _ in whole}
            for earlier, (_, key, value) in enumerate(whole):
                self._answers[key].append(Answer(value, earlier))

    def to(self, call: ModelCall | ToolCall, lookup: Lookup) -> Answer | None:
        return self._take(_tool_key(call) if isinstance(call, ToolCall) else lookup.request(call), lookup)

    def was_changed(self, call: ToolCall) -> bool:
        """Whether an equal call was made, whose result was not stored as it came."""
        return _tool_key(call) in self._unusable

    def _take(self, key: bytes, lookup: Lookup) -> Answer | None:
        """Each answers once in a run. Otherwise code that asks until it likes the reply would never end."""
        answers = self._answers.get(key)
        if not answers or lookup.taken[key] >= len(answers):
            return None
        lookup.taken[key] += 1
        answers.rotate(-1)
        return answers[-1]


def _replies(state: RunState) -> Iterator[tuple[int, bytes, Fact]]:
    """Each with its `seq` and its key."""
    lookup = Lookup(state)
    for call in (call for visit in state.visits for call in visit.calls):
        if call.started and (end := call.finished) and end.stop_reason in _WHOLE_REPLIES:
            blocks = unpack(end.reply, state.pieces)
            if isinstance(blocks, list) and all(
                isinstance(b, dict) and {*b} <= _KNOWN_BLOCKS for b in blocks
            ):
                yield end.seq, lookup.request(call), {"content": blocks, "stop_reason": end.stop_reason}


def _results(state: RunState, wanted: Callable[[ev.ToolFinished], bool]) -> Iterator[tuple[int, bytes, Fact]]:
    """Not those of a tool that ran an agent or handed off, since its result is not all that it did."""
    ran_agents = {(h.event.source, h.event.tool_use_id) for h in state.handoffs if h.event.kind == "call"}
    # Strands makes up the id of a call such as `agent.tool.handoff_to_agent(…)`.
    direct = f"tooluse_{ev.HANDOFF_TOOL}_"
    for calls in (visit.tools for visit in state.visits):
        handoffs = [call.started.seq for call in calls if call.started.tool_use_id.startswith(direct)]
        for call in calls:
            start, end = call.started, call.finished
            acts = start.tool in _STEERING_TOOLS or (start.agent, start.tool_use_id) in ran_agents
            acts |= bool(end and end.ran_agent)
            if end and wanted(end) and not acts and not any(start.seq < seq < end.seq for seq in handoffs):
                is_stored = end.returned and isinstance(end.returned, dict)
                yield (
                    end.seq,
                    _tool_key(call),
                    end.returned if is_stored else plain_result(end.ok, end.result),
                )


def _tool_key(call: ToolCall) -> bytes:
    return _digest([call.started.agent, call.started.tool, call.started.input])


def _digest(value: Any) -> bytes:
    """Without the ids of tool uses, which are random."""
    return hashlib.sha256(_USE_ID.sub("", json.dumps(value, sort_keys=True)).encode()).digest()
