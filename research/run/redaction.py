"""Takes the secrets out of a run's events, as they leave the engine and as they are read from a file.

Models and rules still get the secrets, since they read the run from before it is redacted.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import count
from typing import Any, TypeVar, cast

import msgspec
from msgspec import Struct, structs

from research.run import events as ev
from research.run.pieces import Packer, fits, unpack
from research.text import secrets

_AnyEvent = TypeVar("_AnyEvent", bound=ev.Event)


class Redactor:
    """Every string of an event is redacted, unless its field is marked with an `events.Redaction`."""

    def __init__(self, shared: dict[str, str]) -> None:
        self.changed = False
        """Some event had a secret in it."""
        self._pieces: list[str] = []
        self._packer = Packer(shared)
        self._new: list[str] = []
        self._repack = cache(self._repacked)
        self._altered: set[ev.Packed] = set()
        """The values, as they were packed before, that had a secret in them."""
        self._names: dict[str, str] = {}
        self._leads: dict[object, str] = {}
        """For `secrets.redact_rows`, by the id of the visit that is streaming. Printed text has none."""

    def __call__(self, event: ev.Event) -> ev.Event:
        if isinstance(event, ev.RunStarted):
            from research.text.personal import keys_in  # Its patterns would delay the first frame.

            for key in keys_in(event.question):
                # Those of AWS's documentation are in the sources too, and a word may stand anywhere.
                if "EXAMPLE" not in key and not key.replace(" ", "").isalpha():
                    secrets.remember(key)
        if isinstance(event, ev.RunStarted | ev.ToolFinished | ev.Printed | ev.ModelStarted):
            secrets.remember_environment()
        if isinstance(event, ev.Text | ev.Printed):
            event = self._with_rows_redacted(event)
        elif isinstance(event, ev.ModelStarted | ev.ModelFinished) and not event.side_call:
            self._leads.pop(event.visit_id, None)
        if self._redacted(event) != event:
            # Again, since a later field may have given away a secret that stands alone in an earlier one.
            original, event = event, self._redacted(event)
            self.changed = True
            if isinstance(original, ev.ToolFinished) and _returned(original) != _returned(event):
                event = structs.replace(event, altered=True)
        if not isinstance(event, ev.ModelStarted | ev.ModelFinished):
            return event
        # A secret may lie across two pieces, so each value is put together and cut again.
        self._pieces += event.pieces
        new, repack = self._new, self._repack
        if isinstance(event, ev.ModelFinished):
            reply = repack(event.reply)
            event = structs.replace(event, reply=reply, altered=event.reply in self._altered or event.altered)
        else:
            messages = tuple(map(repack, event.messages))
            event = structs.replace(
                event, system=repack(event.system), tools=repack(event.tools), messages=messages
            )
        self._new = []
        return structs.replace(event, pieces=tuple(new))

    def _with_rows_redacted(self, event: ev.Text | ev.Printed) -> ev.Event:
        stream, gap = (event.visit_id, "") if isinstance(event, ev.Text) else (None, "\n")
        text, self._leads[stream] = secrets.redact_rows(self._leads.get(stream, ""), event.text + gap)
        self.changed |= text != event.text + gap
        return structs.replace(event, text=text.removesuffix(gap))

    def _repacked(self, packed: ev.Packed) -> ev.Packed:
        if fits(packed, self._pieces):
            pieces = [self._pieces[number] for number in packed]
            if not secrets.may_be_in_json("".join(pieces)):
                return self._packer.number(pieces, self._new)
        value = unpack(packed, self._pieces)
        redacted = secrets.redact_data(value)
        if redacted != value:
            self.changed = True
            self._altered.add(packed)
        return self._packer.pack(redacted, self._new)

    def _redacted(self, value: Any, is_name: bool = False) -> Any:
        if isinstance(value, str):
            return self._name(value) if is_name else secrets.redact(value)
        if isinstance(value, tuple):
            return tuple([self._redacted(item, is_name) for item in value])
        if isinstance(value, Struct):
            changes = {
                field: self._redacted(getattr(value, field), holds_names)
                for field, holds_names in _fields_to_redact(type(value))
            }
            return structs.replace(value, **changes)
        return secrets.redact_data(value) if isinstance(value, dict | list) else value

    def _name(self, name: str) -> str:
        if name not in self._names:
            shown = secrets.redact(name)
            if shown != name:
                taken = set(self._names.values())
                numbered = (f"{shown} ({number})" if number > 1 else shown for number in count(1))
                shown = next(each for each in numbered if each not in taken)
            self._names[name] = shown
        return self._names[name]


@cache
def _fields_to_redact(kind: type[Struct]) -> list[tuple[str, bool]]:
    """Each with whether it holds names."""
    fields = ev.redaction_of(kind).items()
    return [(field, how is not None) for field, how in fields if how in (None, ev.Redaction.AS_NAME)]


def redacted_alone(event: _AnyEvent) -> _AnyEvent:
    """For an event that is shown apart from its run, as when the user is asked whether a tool may run."""
    return cast(_AnyEvent, Redactor({})(event))


def _returned(event: Any) -> Any:
    """What reuse would give in the place of a tool's result."""
    return event.result if event.returned is msgspec.UNSET else event.returned


def redacted_run(events: list[ev.Event]) -> list[ev.Event]:
    """A stored run may hold secrets that were not known as such when it was recorded. Most hold none."""
    secrets.remember_environment()
    streams = _streams(events)
    # All of it is searched first, so that a secret which a late event gives away is hidden in the early ones.
    in_streams = [secrets.spans(_joined(stream, gap)) for stream in streams for gap in _gaps(stream)]
    if not any([*in_streams, *map(secrets.may_be_in_json, _as_json(events))]):
        return events
    chunks: _Stream = {}
    for stream in streams:
        for gap in _gaps(stream):
            stream.update(list(_redacted_chunks(stream, gap)))
        chunks |= stream
    redactor = Redactor({})
    return [redactor(chunks.get(place, event)) for place, event in enumerate(events)]


_Stream = dict[int, ev.Text | ev.Printed]
"""The chunks of one text, by their places in the run."""


def _streams(events: list[ev.Event]) -> list[_Stream]:
    streams: dict[object, _Stream] = defaultdict(dict)
    calls: dict[object, int] = {}
    for place, event in enumerate(events):
        if isinstance(event, ev.ModelStarted) and not event.side_call:
            calls[event.agent, event.visit_id] = place
        elif isinstance(event, ev.Text):
            streams[event.agent, event.visit_id, calls.get((event.agent, event.visit_id))][place] = event
        elif isinstance(event, ev.Printed):
            streams[None][place] = event
    return list(streams.values())


def _gaps(stream: _Stream) -> tuple[str, ...]:
    """What may have stood between its chunks. Printed text is stored without its last line break."""
    return ("\n", "") if isinstance(next(iter(stream.values())), ev.Printed) else ("",)


def _joined(stream: _Stream, gap: str) -> str:
    return gap.join(event.text for event in stream.values())


def _redacted_chunks(stream: _Stream, gap: str) -> Iterator[tuple[int, ev.Text | ev.Printed]]:
    """Each secret is redacted in the chunk where it begins, and taken out of the chunks after it."""
    text = _joined(stream, gap)
    waiting = secrets.spans(text)[::-1]
    done = end = 0
    for place, event in stream.items():
        end += len(event.text)
        parts = []
        while waiting and waiting[-1][0] < end:
            start, after = waiting.pop()
            parts += [text[done:start], secrets.REDACTED]
            done = after
        yield place, structs.replace(event, text="".join(parts) + text[done:end])
        end += len(gap)
        done = max(done, end)


def _as_json(events: list[ev.Event]) -> Iterator[str]:
    """All that is not streamed, with each piece once however many calls were given it."""
    pieces: list[str] = []
    others: list[ev.Event] = []
    for event in events:
        if isinstance(event, ev.ModelStarted | ev.ModelFinished):
            pieces += event.pieces
            others.append(structs.replace(event, pieces=()))
        else:
            others.append(
                structs.replace(event, text="") if isinstance(event, ev.Text | ev.Printed) else event
            )
    yield "".join(pieces)
    yield msgspec.json.encode(others).decode()
