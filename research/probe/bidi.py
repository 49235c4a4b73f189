"""Says when a `BidiAgent` starts, since a conversation over an open stream has no model calls to report."""

from contextlib import suppress
from typing import Any

from .scope import current_scope
from .wrapping import AfterImport, wrap

_MODULES = ("strands.bidi.agent.agent", "strands.experimental.bidi.agent.agent")
_REASON = (
    "The program started a BidiAgent. research-tui cannot follow one, so its conversation, its tools and its "
    "cost are not recorded. Ordinary agents that its tools call are. To debug its prompt and tools here, "
    "give them to an ordinary Agent."
)


def follow_bidi_agents(after_import: AfterImport) -> None:
    for name in _MODULES:
        after_import(name, lambda module: wrap(module.BidiAgent, "start", _telling))


def _telling(original: Any) -> Any:
    async def start(self: Any, *args: Any, **kwargs: Any) -> Any:
        with suppress(Exception):
            if (scope := current_scope()) and (sink := scope.probe.sink):
                within = scope.invocation.id if scope.invocation else None
                sink({"fact": "unfollowed", "id": within, "reason": _REASON})
        return await original(self, *args, **kwargs)

    return start
