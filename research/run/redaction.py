"""Takes the secrets out of a run's events as they leave the engine. Models and rules get them whole."""

from functools import cache

from msgspec import structs

from research.run import events as ev
from research.run import secrets
from research.run.jsonl import scrubbed
from research.run.personal import keys_in
from research.run.pieces import Packer, fits, unpack


class Redactor:
    def __init__(self, shared: dict[str, str]) -> None:
        self.changed = False
        """Some event had a secret in it."""
        self._pieces: list[str] = []
        self._packer = Packer(self._redact, shared)
        self._new: list[str] = []
        self._repack = cache(self._repacked)

    def __call__(self, event: ev.Event) -> ev.Event:
        if isinstance(event, ev.RunStarted):
            for key in keys_in(event.question):
                if "EXAMPLE" not in key:  # Those of AWS's documentation are in the sources too.
                    secrets.remember(key)
        if isinstance(event, ev.ToolFinished | ev.Printed | ev.ModelStarted):
            secrets.remember_environment()
        if not isinstance(event, ev.ModelStarted | ev.ModelFinished):
            redacted = scrubbed(event, self._redact)
            return event if redacted == event else redacted
        # A secret may lie across two pieces, so each value is put together and cut again.
        self._pieces += event.pieces
        new, repack = self._new, self._repack
        if isinstance(event, ev.ModelFinished):
            event = structs.replace(event, reply=repack(event.reply))
        else:
            messages, model = tuple(map(repack, event.messages)), self._redact(event.model)
            system, tools = repack(event.system), repack(event.tools)
            event = structs.replace(event, model=model, system=system, tools=tools, messages=messages)
        self._new = []
        return structs.replace(event, pieces=tuple(new))

    def _repacked(self, packed: ev.Packed) -> ev.Packed:
        if fits(packed, self._pieces):
            pieces = [self._pieces[number] for number in packed]
            if not secrets.may_be_in_json("".join(pieces)):
                return self._packer.number(pieces, self._new)
        return self._packer.pack(unpack(packed, self._pieces), self._new)

    def _redact(self, text: str) -> str:
        redacted = secrets.redact(text)
        self.changed |= redacted != text
        return redacted
