"""Events as lines of JSON."""

import json
import re
from collections.abc import Callable
from typing import Any

import msgspec

from research.probe.plain import encodable, plain_data
from research.run.events import EVENT_TYPES, Event

# JSON leaves these raw, but a terminal acts on them or a reader takes them for the end of a line.
_UNSAFE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# Fields that the program reads back. Redacting them, because a password happens to be `completed` or
# `postgres`, would spoil the file or part an agent from its events.
_AGENT_NAMES = ("agent", "name", "source", "target", "targets", "edges", "orchestrator")
_NAMES = {"status", "outcome", "run_id", *_AGENT_NAMES}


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


def scrubbed(value: Any, each_text: Callable[[str], str] = encodable) -> Any:
    """A copy of an event that holds plain data only, with `each_text` applied to its strings."""
    if isinstance(value, msgspec.Struct):
        fields = msgspec.structs.asdict(value).items()
        return type(value)(**{k: scrubbed(v, encodable if k in _NAMES else each_text) for k, v in fields})
    if isinstance(value, tuple):
        return tuple(scrubbed(item, each_text) for item in value)
    return value if value is msgspec.UNSET else plain_data(value, each_text)
