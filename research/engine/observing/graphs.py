"""Reports the edges that a Graph really took. Strands' own event lists only batches of nodes."""

from typing import Any

from strands import Agent
from strands.multiagent import Swarm
from strands.multiagent.base import Status
from strands.multiagent.graph import Graph

from research.engine.observing.agents import refusal_by_hook, start_visit
from research.run import events as ev
from research.run.journal import Journal


class Crossings:
    """One Graph's place in one run."""

    def __init__(self, graph: Graph, journal: Journal, names: dict[str, list[str]]) -> None:
        """`names` holds the agents of each node, its first agent first."""
        self.graph = graph
        self.refusal = ""
        self._journal = journal
        self._names = names
        self._crossed: dict[tuple[str, str], object] = {}

    def arrive(self, node: str, given: Any) -> None:
        """Asking an edge's condition again could change a count that it keeps, so this reads the input."""
        texts = [block.get("text") for block in given] if isinstance(given, list) else []
        self._cross(node, [source for source in self.graph.nodes if f"\nFrom {source}:" in texts])

    def before_node(self, node: str, cancel: bool | str) -> None:
        if cancel:
            self.refusal = refusal_by_hook(node, cancel)
        if self._is_opaque(node):
            self._cross(
                node, [edge.from_node.node_id for edge in self.graph.edges if edge.to_node.node_id == node]
            )
            start_visit(self._journal, self._names[node][0])

    async def after_node(self, node: str) -> None:
        if self._is_opaque(node):
            done = self.graph.nodes[node].execution_status == Status.COMPLETED
            [name] = self._names[node]
            if done:
                self._journal.text(name, self._output(node))
                self._journal.model_finished(name, "end_turn", ev.Usage(cost_usd=None))
            if visit := self._journal.state.latest.get(name):
                self._journal.emit(ev.AgentFinished(name, visit.number, "done" if done else "failed"))

    def stop_reason(self) -> str:
        graph, state = self.graph, self.graph.state
        if state.status == Status.COMPLETED:
            ended = f"The graph ended at {state.execution_order[-1].node_id}, with no edge left to take."
            skipped = [node for node in graph.nodes if node not in state.results]
            return f"{ended} It never ran {', '.join(skipped)}." if skipped else ended
        if state.status == Status.INTERRUPTED:
            names = ", ".join(sorted(node.node_id for node in state.interrupted_nodes))
            return f"{names} raised an interrupt, which research-tui cannot answer."
        if state.failed_nodes:
            return f"The node {', '.join(sorted(node.node_id for node in state.failed_nodes))} failed."
        if graph.max_node_executions and len(state.execution_order) >= graph.max_node_executions:
            return f"The graph's max_node_executions of {graph.max_node_executions} stopped it."
        return f"The graph ran past its execution_timeout of {graph.execution_timeout} s."

    def _is_opaque(self, node: str) -> bool:
        """A remote agent or a custom node, whose calls cannot be watched."""
        return not isinstance(self.graph.nodes[node].executor, Agent | Swarm | Graph)

    def _cross(self, node: str, sources: list[str]) -> None:
        for source in sources:
            result = self.graph.state.results.get(source)
            if result is None or self._crossed.get((source, node)) is result:
                continue
            self._crossed[source, node] = result
            sender = self._journal.state.last_visit_of(self._names[source])
            review = sender.review if sender else None
            self._journal.emit(
                ev.Handoff(
                    sender.agent if sender else source,
                    self._names[node][0],
                    self._output(source),
                    {"score": review.score, "gaps": list(review.gaps)} if review else {},
                    made_by="rule",
                    kind="edge",
                )
            )

    def _output(self, node: str) -> str:
        return "\n".join(str(result).strip() for result in self.graph.state.results[node].get_agent_results())
