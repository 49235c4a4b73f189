"""Events as lines of JSON."""

import json
import re
from collections.abc import Callable
from typing import Any, TypeVar, cast

import msgspec

from research.probe.plain import encodable, plain_data
from research.run.events import EVENT_TYPES, Event

T = TypeVar("T")

# JSON leaves these raw, but a terminal acts on them or a reader takes them for the end of a line.
_UNSAFE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# Fields that the program reads back. Redacting them, because a password happens to be `completed` or
# `postgres`, would spoil the file or part an agent from its events.
_NAMES = {
    "status",
    "outcome",
    "run_id",
    "agent",
    "name",
    "source",
    "target",
    "targets",
    "edges",
    "orchestrator",
}


def to_line(event: Event) -> str:
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", msgspec.json.encode(event).decode())


def from_line(line: bytes) -> Event | None:
    """None for a type that this version does not know. Raises ValueError for anything but an event."""
    try:
        data = json.loads(line)
        kind = EVENT_TYPES.get(data["type"])
        return scrubbed(msgspec.convert(data, kind)) if kind else None
    except (KeyError, TypeError, RecursionError, msgspec.ValidationError) as error:
        raise ValueError(str(error)) from error


def scrubbed(value: T, each_text: Callable[[str], str] = encodable) -> T:
    """A copy of an event that holds plain data only, with `each_text` applied to its strings."""
    copy: Any
    if isinstance(value, msgspec.Struct):
        copy = type(value)(
            **{
                name: scrubbed(getattr(value, name), encodable if name in _NAMES else each_text)
                for name in value.__struct_fields__
            }
        )
    elif value is msgspec.UNSET:
        copy = value
    elif isinstance(value, tuple):
        copy = tuple(scrubbed(item, each_text) for item in value)
    else:
        copy = plain_data(value, each_text)
    return cast(T, copy)
