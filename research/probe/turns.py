"""Notices when a program begins to wait for its user, which ends a turn of a conversation."""

import builtins
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from .disguise import disguised
from .patches import AfterImport

_READERS = {
    "prompt_toolkit.shortcuts.prompt": ("PromptSession", "prompt", "prompt_async"),
    "starlette.websockets": ("WebSocket", "receive"),
}


def follow_turns(end_turn: Callable[[], None], after_import: AfterImport) -> None:
    def after_turn(read: Any) -> Any:
        def reading(*args: Any, **kwargs: Any) -> Any:
            end_turn()
            return read(*args, **kwargs)

        async def awaiting(*args: Any, **kwargs: Any) -> Any:
            return await reading(*args, **kwargs)

        return disguised(read, awaiting if inspect.iscoroutinefunction(read) else reading)

    def patch(owner: Any, *names: str) -> None:
        for name in names:
            setattr(owner, name, after_turn(getattr(owner, name)))

    def patch_class(kind: str, names: list[str], module: Any) -> None:
        patch(getattr(module, kind), *names)

    patch(builtins, "input")
    with suppress(AttributeError):  # It may be closed, or some other kind of stream.
        patch(sys.stdin, "readline")
        patch(sys.stdin.buffer, "read1")  # A loop over its lines calls this, when it has to wait.
    for module, (kind, *names) in _READERS.items():
        after_import(module, partial(patch_class, kind, names))
