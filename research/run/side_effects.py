"""Which tools of a run may have side effects, and what the user has decided about running them again."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass

from research.run import events as ev
from research.run.state import RunState

_ONLY_READ = {"mcp", "rss", "current_time", ev.FEED_TOOL, ev.SEARCH_FIRST, *ev.NOT_SEARCHES}


@dataclass(frozen=True)
class ToolRule:
    """For a run that repeats an earlier one, wholly or in part."""

    run_again: frozenset[str]
    guarded: frozenset[str]
    """A call of one of these gets the result that it had before. If it has none, it needs `consent`."""
    consent: Callable[[ev.ToolStarted | ev.SessionUsed], Awaitable[bool]]


def tools_with_effects(states: Iterable[RunState], admits_tools: bool) -> list[str]:
    """The names of those that were called. `admits_tools` says that `sources.allow_tools` names any.

    Nothing is known about a user's own tools, so all of them count, and so do session managers. The tools
    of a team file only read, unless the file or the config names others.
    """
    names: set[str] = set()
    for state in states:
        called = {call.started.tool for call in state.tool_calls}
        if state.origin != "team_file":
            names |= (called - {ev.HANDOFF_TOOL}) | {use.manager for use in state.sessions}
        elif admits_tools or any(not _ONLY_READ.issuperset(member.tools) for member in state.shape.agents):
            names |= called - _ONLY_READ
    return sorted(names)
