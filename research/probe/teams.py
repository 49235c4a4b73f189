"""Reports a Swarm's handoffs, the edges that a Graph took, and the state in which either ended."""

import time
from collections.abc import Awaitable
from typing import Any

from .exceptions import describe_error
from .lifecycle import begin, end, is_cancelling
from .scope import SCOPE, Fact, Invocation, Scope, guarded
from .subjects import kind_of

_LIMITS = (
    "max_handoffs",
    "max_iterations",
    "max_node_executions",
    "execution_timeout",
    "node_timeout",
    "repetitive_handoff_detection_window",
    "repetitive_handoff_min_unique_agents",
)


def is_going(swarm: Any) -> bool:
    """Strands calls the hook after a node when it failed or was cancelled, too."""
    return bool(swarm.state.completion_status.value == "executing" and not is_cancelling())


def resume_swarm(swarm: Any, saved: Fact) -> None:
    """Readies it to go on from this state, with its whole budget."""
    swarm.deserialize_state(saved)
    # Strands measures both budgets by the length of the history.
    swarm.max_handoffs += len(saved["node_history"])
    swarm.max_iterations += len(saved["node_history"])


class _TeamInvocation(Invocation):
    cancelled: Fact | None = None
    """The node that a hook cancelled, and the hook's reason."""

    def admit(self, member: Any, task: Any) -> str | None:
        return next((key for key, node in self.subject.nodes.items() if node.executor is member), None)

    @guarded
    def after_hooks(self, name: str, event: Any) -> Awaitable[None] | None:
        if name == "BeforeNodeCallEvent":
            if reason := getattr(event, "cancel_node", False):
                self.cancelled = {"node": event.node_id, "reason": reason}
            self._before_node(event.node_id)
        return self._after_node(event.node_id) if name == "AfterNodeCallEvent" else None

    def closing(self, result: Any) -> Fact:
        team, state = self.subject, self.subject.state
        results = {node: each.result for node, each in state.results.items()}
        return {
            "errors": {node: describe_error(r) for node, r in results.items() if isinstance(r, Exception)},
            "cancelled": self.cancelled,
            "seconds": time.time() - state.start_time,
            "limits": {name: getattr(team, name, None) for name in _LIMITS},
        }

    def _before_node(self, node: str) -> None: ...

    def _after_node(self, node: str) -> Awaitable[None] | None: ...


class SwarmInvocation(_TeamInvocation):
    _shared_before: Fact = {}

    def opening(self) -> Fact:
        resumed = getattr(self.subject, "_resume_from_session", False)
        return {"shared": self.subject.shared_context.context, "resumed": resumed}

    def closing(self, result: Any) -> Fact:
        state = self.subject.state
        return super().closing(result) | {
            "status": state.completion_status.value,
            "history": [node.node_id for node in state.node_history],
            "current": state.current_node and state.current_node.node_id,
        }

    def _before_node(self, node: str) -> None:
        self._shared_before = dict(self.subject.shared_context.context.get(node, {}))

    def _after_node(self, node: str) -> Awaitable[None] | None:
        """A handoff is real once the sender's turn has ended well. Until then another may replace it."""
        state, before = self.subject.state, self._shared_before
        if not is_going(self.subject) or state.handoff_node is None:
            return None
        shared = self.subject.shared_context.context.get(node, {})
        written = {key: value for key, value in shared.items() if (key, value) not in before.items()}
        route = {"source": node, "target": state.handoff_node.node_id}
        return self._hand_over(route | {"message": state.handoff_message or "", "written": written})

    async def _hand_over(self, handoff: Fact) -> None:
        swarm, reached, edit = self.subject, time.time(), None
        if hold := self.probe.hold:
            edit = await hold(self.fact("handoff", **handoff))
            swarm.state.start_time += time.time() - reached  # Else a pause counts against execution_timeout.
        if edit:
            swarm.state.handoff_node = swarm.nodes[edit["target"]]
            swarm.state.handoff_message = edit["message"]
            shared, source = swarm.shared_context.context, handoff["source"]
            kept = dict(item for item in shared.get(source, {}).items() if item[0] not in edit["replaces"])
            shared[source] = self._shared_before | kept | edit["context"]
            if not shared[source]:
                del shared[source]  # Strands would put an empty heading into the receiver's input.
        self._handed_over(handoff | {"edit": edit})

    @guarded
    def _handed_over(self, handoff: Fact) -> None:
        self.report("handoff", **handoff)


class GraphInvocation(_TeamInvocation):
    """Strands' own handoff event lists batches of nodes, not edges."""

    loses_cancels = True

    def __init__(self, scope: Scope, subject: Any) -> None:
        super().__init__(scope, subject)
        self._crossed: dict[tuple[str, str], object] = {}
        self._custom: dict[str, Invocation] = {}

    def admit(self, member: Any, task: Any) -> str | None:
        node = super().admit(member, task)
        if node is None:
            return None
        sources = [edge.from_node.node_id for edge in self.subject.edges if edge.to_node.node_id == node]
        # Asking an edge's condition again could change a count that it keeps, so this reads the input.
        texts = [block.get("text") for block in task or ()]
        for source in (each for each in self.subject.nodes if each in sources):
            result = self.subject.state.results.get(source)
            given = task is None or f"\nFrom {source}:" in texts
            if given and result and self._crossed.get((source, node)) is not result:
                self._crossed[source, node] = result
                self.report("edge", source=source, target=node, text=self._output(source))
        return node

    def closing(self, result: Any) -> Fact:
        state = self.subject.state
        stuck = state.failed_nodes or getattr(state, "interrupted_nodes", ())
        return super().closing(result) | {
            "status": state.status.value,
            "history": [node.node_id for node in state.execution_order],
            "stuck": sorted(node.node_id for node in stuck),
        }

    def _before_node(self, node: str) -> None:
        """A remote agent or a custom node has no class that we wrap. Each node has a task of its own."""
        executor = self.subject.nodes[node].executor
        if kind_of(executor) == "other":
            custom = self._custom[node] = Invocation(Scope(self.probe, self), executor)
            SCOPE.set(Scope(self.probe, custom))
            begin(custom, None)

    def _after_node(self, node: str) -> None:
        if custom := self._custom.pop(node, None):
            done = self.subject.nodes[node].execution_status.value == "completed"
            end(custom, self._output(node) if done else None, None)

    def _output(self, node: str) -> str:
        return "\n".join(str(each).strip() for each in self.subject.state.results[node].get_agent_results())
