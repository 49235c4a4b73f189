"""Says why an agent or a team ended. Strands reports only COMPLETED or FAILED."""

from collections.abc import Iterator, Sequence

from research.config import paths
from research.models.failures import explain
from research.observe.invocations import InvocationRecord, error_text
from research.probe import facts
from research.text.display import one_line

_ORDINARY_ENDS = (None, "end_turn", "stop_sequence", "tool_use")
_INTERRUPT = "raised an interrupt that was not answered. Use --team in a terminal to answer it."


def failure(error: list[facts.Error], record: InvocationRecord | None, ours: bool = False) -> str:
    """`record` is where the error arose, if that is known. With `ours`, our settings chose its model."""
    if record and record.model:
        return explain(error, record.last_name, record.model, ours)
    return f"{record.last_name} failed: {error_text(error)}" if record else error_text(error)


def stopped_early(agent: InvocationRecord) -> list[str]:
    reason = agent.stop_reason
    if reason == "interrupt":
        return [f"{agent.last_name} {_INTERRUPT}"]
    return [] if reason in _ORDINARY_ENDS else [f"{agent.last_name} stopped early: {reason}."]


def inner_shortfalls(records: Sequence[InvocationRecord]) -> Iterator[str]:
    """What fell short among the invocations that a tool or a hook ran."""
    for record in records:
        caller, error = record.caller, record.error
        if record.node is not None or not caller or record.outcome in (None, "stopped"):
            continue
        if record.is_team:
            if not record.completed:
                yield stop_reason(record)
        elif error and not any(_replaces(other, record) for other in records):
            place = f"{caller.last_name}'s tool" if record.tool else caller.last_name
            cause = one_line(error_text(error))
            yield f"{record.last_name} failed inside {place}: {cause}"
        else:
            yield from stopped_early(record)


def _replaces(other: InvocationRecord, failed: InvocationRecord) -> bool:
    """Whether the same tool ran it after the failure, as a retry or a fallback."""
    same_call = (other.parent, other.tool) == (failed.parent, failed.tool)
    later = [visit for visit in other.visits if visit.id > failed.visits[-1].id]
    return same_call and any(visit.started >= (failed.visits[-1].ended or 0) for visit in later)


def stop_reason(team: InvocationRecord, inherited: int = 0) -> str:
    """`inherited` is how many visits of a fork's history were added to its budgets."""
    ended = team.team_end
    assert ended
    if cancelled := ended["cancelled"]:
        reason = f": {cancelled['reason']}" if cancelled["reason"] else "."
        return f"A hook cancelled {cancelled['node']} before it ran{reason}"
    for node, error in ended["errors"].items():
        if ended["kind"] == "graph" and node in ended["timed_out"]:
            return f"{team.name_of(node)} ran past the graph's node_timeout of {ended['node_timeout']:g} s."
        member = team.nodes.get(node)
        if not (member and member.is_team):
            return failure(error, member)
    for node, member in team.nodes.items():
        if member.is_team and member.ended and not member.completed:
            return f"In the node {node}: {stop_reason(member)}"
    if team.error:
        return failure(team.error, None)
    if ended["kind"] == "swarm":
        return _why_a_swarm_ended(team, ended, inherited)
    return _why_a_graph_ended(team, ended)


def _why_a_swarm_ended(swarm: InvocationRecord, ended: facts.SwarmEnd, inherited: int) -> str:
    history = ended["history"]
    name, last = swarm.name_of(ended["current"]), swarm.nodes.get(ended["current"])
    if swarm.completed:
        tried = last and any(call.is_handoff for call in last.visits[-1].tools)
        return f"{name} ended its turn {'after its handoff was refused' if tried else 'without handing off'}."
    if ended["status"] == "interrupted":
        return f"{name} {_INTERRUPT}"
    if last and last.outcome != "done":
        return f"{name} ran past the swarm's node_timeout of {ended['node_timeout']:g} s."
    # Strands' `should_continue` cannot be asked for the reason: after the run it counts the time twice.
    window, timeout = ended["repetitive_handoff_detection_window"], float(ended["execution_timeout"])
    repeats = len(set(history[-window:])) < ended["repetitive_handoff_min_unique_agents"]
    for setting, value, reached in (
        ("max_handoffs", ended["max_handoffs"] - inherited, len(history) >= ended["max_handoffs"]),
        ("max_iterations", ended["max_iterations"] - inherited, len(history) >= ended["max_iterations"]),
        ("execution_timeout", f"{timeout:g} s", ended["seconds"] > timeout),
        ("repetitive_handoff_detection_window", window, 0 < window <= len(history) and repeats),
    ):
        if reached:
            return f"The swarm's {setting} of {value} stopped it before {name} ran."
    where = f"a watched program's own log, or else in {paths.log_file()}"
    return f"One of the swarm's hooks failed at {name}. The error is in {where}."


def _why_a_graph_ended(graph: InvocationRecord, ended: facts.GraphEnd) -> str:
    history = ended["history"]
    if graph.completed:
        reason = f"The graph ended at {history[-1]}, with no edge left to take."
        skipped = [node for node in graph.members if node not in history]
        return f"{reason} It never ran {', '.join(skipped)}." if skipped else reason
    if stuck := ", ".join(ended["stuck"]):
        return f"{stuck} {_INTERRUPT}" if ended["status"] == "interrupted" else f"The node {stuck} failed."
    if ended["max_node_executions"] and len(history) >= ended["max_node_executions"]:
        return f"The graph's max_node_executions of {ended['max_node_executions']} stopped it."
    return f"The graph ran past its execution_timeout of {ended['execution_timeout']} s."
