"""Tells the work that a team file's rules do ahead of its turn from the rest of a run."""

from research.run.records import ToolCall, Visit
from research.run.state import RunState

BY_RULE = "rule-"
"""How the id of a tool use begins when no model asked for it."""
EARLY = f"{BY_RULE}early-"


def early_searches(state: RunState) -> list[ToolCall]:
    """They are recorded in the run's first visit, since their searcher's has not begun."""
    calls = state.visits[0].tools if state.visits else []
    return [call for call in calls if call.started.tool_use_id.startswith(EARLY)]


def is_early_draft(state: RunState, visit: Visit) -> bool:
    """A visit in which the orchestrator began to write before the research had returned to it."""
    if not state.shape.steered or visit.agent != state.shape.orchestrator or visit.id == 1:
        return False
    return not any(hop.handoff.kind == "return" and hop.handoff.seq < visit.seq for hop in state.hops)


def kept_visits(state: RunState) -> list[Visit]:
    """Without the early drafts that no return has reached."""
    return [visit for visit in state.visits if visit.arrivals or not is_early_draft(state, visit)]
