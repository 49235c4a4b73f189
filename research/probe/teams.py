"""Reports a Swarm's handoffs, the edges that a Graph took, and how either and its other nodes ended."""

import asyncio
import time
from collections.abc import Awaitable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from . import facts
from .exceptions import describe_error
from .lifecycle import begin, end, is_cancelling
from .limit import CostLimitError
from .models import member_at
from .scope import SCOPE, Invocation, Scope, guarded
from .subjects import is_remote, kind_of
from .timeouts import timeouts_stopped
from .wording import input_heading, is_node_timeout

_FAILED_TASKS = ("failed", "rejected", "canceled")


def is_going(swarm: Any) -> bool:
    """For the hook after a node, which Strands also calls when the node has failed or was cancelled."""
    return bool(swarm.state.completion_status.value == "executing" and not is_cancelling())


def resume_swarm(swarm: Any, saved: facts.SavedSwarm) -> None:
    """Readies it to go on from this state, with its whole budget."""
    swarm.deserialize_state(saved)
    # Strands measures both budgets by the length of the history.
    swarm.max_handoffs += len(saved["node_history"])
    swarm.max_iterations += len(saved["node_history"])


class _TeamInvocation(Invocation):
    is_team = True
    cancelled: facts.CancelledNode | None = None
    _loop: asyncio.AbstractEventLoop | None = None
    """Known once it has come to its first node. None of its timeouts runs before that."""

    def waiting(self) -> AbstractContextManager[None]:
        return timeouts_stopped(self, self._loop) if self._loop and self.subject else nullcontext()

    def admit(self, member: Any, task: Any) -> str | None:
        return next((key for key, node in self.subject.nodes.items() if node.executor is member), None)

    @guarded
    def after_hooks(self, name: str, event: Any) -> Awaitable[None] | None:
        if name == "BeforeNodeCallEvent":
            self._loop = asyncio.get_running_loop()
            if reason := getattr(event, "cancel_node", False):
                self.cancelled = {
                    "node": event.node_id,
                    "reason": reason if isinstance(reason, str) else None,
                }
            self._before_node(event.node_id)
        return self._after_node(event.node_id) if name == "AfterNodeCallEvent" else None

    def _team_end(self, status: Any, history: list[Any]) -> facts.TeamEnd:
        state = self.subject.state
        results = {node: each.result for node, each in state.results.items()}
        return {
            "status": status.value,
            "history": [node.node_id for node in history],
            "errors": {node: describe_error(r) for node, r in results.items() if isinstance(r, Exception)},
            "cancelled": self.cancelled,
            "seconds": time.time() - state.start_time,
        }

    def _before_node(self, node: str) -> None: ...

    def _after_node(self, node: str) -> Awaitable[None] | None: ...


class SwarmInvocation(_TeamInvocation):
    _shared_before: dict[str, Any] = {}
    """The current node's part of the shared context, as it was before the node ran."""

    def add_to_beginning(self, began: facts.Began | facts.NodeBegan) -> None:
        began["shared"] = self.subject.shared_context.context
        began["resumed"] = getattr(self.subject, "_resume_from_session", False)

    def add_to_ending(self, ended: facts.Ended, result: Any) -> None:
        swarm, state = self.subject, self.subject.state
        ended["team"] = {
            **self._team_end(state.completion_status, state.node_history),
            "kind": "swarm",
            "current": state.current_node and state.current_node.node_id,
            "max_handoffs": swarm.max_handoffs,
            "max_iterations": swarm.max_iterations,
            "execution_timeout": swarm.execution_timeout,
            "node_timeout": swarm.node_timeout,
            "repetitive_handoff_detection_window": swarm.repetitive_handoff_detection_window,
            "repetitive_handoff_min_unique_agents": swarm.repetitive_handoff_min_unique_agents,
        }

    def _before_node(self, node: str) -> None:
        self._shared_before = dict(self.subject.shared_context.context.get(node, {}))

    def _after_node(self, node: str) -> Awaitable[None] | None:
        """A handoff is real once the sender's visit has ended well. Until then another may replace it."""
        state, before = self.subject.state, self._shared_before
        if not is_going(self.subject) or state.handoff_node is None:
            return None
        shared = self.subject.shared_context.context.get(node, {})
        written = {key: value for key, value in shared.items() if (key, value) not in before.items()}
        return self._hand_over(
            {
                "fact": "handoff",
                "id": self.id,
                "sender": node,
                "receiver": state.handoff_node.node_id,
                "message": state.handoff_message or "",
                "written": written,
                "edit": None,
            }
        )

    async def _hand_over(self, handoff: facts.Handoff) -> None:
        answer = await self.answer_to(handoff)
        if answer and answer["kind"] == "handoff_edit":
            self._apply(answer, handoff["sender"])
            handoff["edit"] = answer
        self._handed_over(handoff)

    def _apply(self, edit: facts.HandoffEdit, sender: str) -> None:
        swarm = self.subject
        swarm.state.handoff_node = swarm.nodes[edit["receiver"]]
        swarm.state.handoff_message = edit["message"]
        shared = swarm.shared_context.context
        kept = {key: value for key, value in shared.get(sender, {}).items() if key not in edit["replaces"]}
        shared[sender] = self._shared_before | kept | edit["context"]
        if not shared[sender]:
            del shared[sender]  # Strands would put an empty heading into the receiver's input.

    @guarded
    def _handed_over(self, handoff: facts.Handoff) -> None:
        self.report(handoff)


class GraphInvocation(_TeamInvocation):
    """It works out the edges from each node's input, since Strands' own handoff event lists only batches."""

    loses_cancels = True

    def __init__(self, scope: Scope, subject: Any) -> None:
        super().__init__(scope, subject)
        self._crossed: dict[tuple[str, str], object] = {}
        """The result that was last reported for each edge, so that a loop does not report it again."""
        self._custom: dict[str, _CustomNode] = {}

    def admit(self, member: Any, task: Any) -> str | None:
        node = super().admit(member, task)
        if node is None:
            return None
        senders = [edge.from_node.node_id for edge in self.subject.edges if edge.to_node.node_id == node]
        # Asking an edge's condition again could change a count that it keeps, so this reads the input.
        texts = [block.get("text") for block in task or ()]
        for sender in (each for each in self.subject.nodes if each in senders):
            result = self.subject.state.results.get(sender)
            given = task is None or input_heading(sender) in texts
            if given and result and self._crossed.get((sender, node)) is not result:
                self._crossed[sender, node] = result
                text = _output_of(result)
                self.report({"fact": "edge", "id": self.id, "sender": sender, "receiver": node, "text": text})
        return node

    def add_to_ending(self, ended: facts.Ended, result: Any) -> None:
        graph, state = self.subject, self.subject.state
        common = self._team_end(state.status, state.execution_order)
        stuck = state.failed_nodes or getattr(state, "interrupted_nodes", ())
        ended["team"] = {
            **common,
            "kind": "graph",
            "stuck": sorted(node.node_id for node in stuck),
            "timed_out": [
                node
                for node, error in common["errors"].items()
                if is_node_timeout(error[0]["text"], graph.node_timeout)
            ],
            "max_node_executions": graph.max_node_executions,
            "execution_timeout": graph.execution_timeout,
            "node_timeout": graph.node_timeout,
        }

    def _before_node(self, node: str) -> None:
        """A custom node has no class that we wrap, so its invocation begins here.

        The scope need not be reset afterwards, since each node runs in a task of its own.
        """
        executor = self.subject.nodes[node].executor
        if kind_of(executor) == "other" and not is_remote(executor):
            custom = self._custom[node] = _CustomNode(Scope(self.probe, self), executor)
            SCOPE.set(Scope(self.probe, custom))
            begin(custom, None)

    def _after_node(self, node: str) -> None:
        if custom := self._custom.pop(node, None):
            # After a timeout or a cancel, the state has no result yet, or still that of an earlier visit.
            is_over = self.subject.nodes[node].execution_status.value != "executing"
            end(custom, self.subject.state.results.get(node) if is_over else None, None)


class _CustomNode(Invocation):
    def add_to_ending(self, ended: facts.Ended, result: Any) -> None:
        """`result` is the Graph's `NodeResult`."""
        if result is None:
            return
        ended["text"], ended["usage"] = _output_of(result), result.accumulated_usage
        # An older Strands calls the node completed whatever status it has returned.
        if "failed" not in (result.status.value, member_at(result, "result.status.value")):
            return
        if error := _error_in(result):
            ended["outcome"], ended["error"] = "failed", describe_error(error)
        else:
            _fail(ended, "Status.FAILED")


class RemoteInvocation(Invocation):
    """A call of an `A2AAgent`, in a Graph or anywhere else."""

    async def ask_limit(self) -> None:
        if self.probe.limit and (reason := await self.probe.limit.refusal(None)):
            self.report({"fact": "refused", "id": self.id, "reason": reason})
            raise CostLimitError(reason)

    def add_to_ending(self, ended: facts.Ended, result: Any) -> None:
        super().add_to_ending(ended, result)
        ended["remote"] = True
        ended["stop_reason"] = getattr(result, "stop_reason", None)
        # Strands takes a task that failed for a finished turn, and passes its message on as the answer.
        if (state := member_at(result, "state.a2a_task_state")) in _FAILED_TASKS:
            _fail(ended, f"A2A task {state}")


def _fail(ended: facts.Ended, status: str) -> None:
    """For a failure that is only a status. Whatever text came with it is the nearest thing to a cause."""
    ended["outcome"] = "failed"
    ended["error"] = [{"type": status, "text": ended["text"] or "it gave no cause", "classes": []}]


def _error_in(node_result: Any) -> BaseException | None:
    """What the node raised, or else what a part of its result holds."""
    held = node_result.result
    parts = [held, *(each.result for each in getattr(held, "results", {}).values())]
    return next((part for part in parts if isinstance(part, BaseException)), None)


def _output_of(node_result: Any) -> str:
    return "\n".join(str(each).strip() for each in node_result.get_agent_results())
