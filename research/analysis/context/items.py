"""The items of a request: its system prompt, each tool and each block of each message."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from typing import Any, Literal

from research.analysis.messages import blocks_of, role_of, text_of
from research.probe.wording import shortening_marked
from research.run.events import Packed
from research.run.pieces import unpack
from research.run.records import ModelCall, ToolCall
from research.text.escapes import unescaped
from research.text.words import terms

Kind = Literal["system", "tool", "user", "reply", "tool_use", "result"]
Part = Literal["system", "tools", "history", "results"]
PARTS: tuple[Part, ...] = ("system", "tools", "history", "results")
_PART_OF: dict[Kind, Part] = {"system": "system", "tool": "tools", "result": "results"}
_VALUES_KEPT_UNPACKED = 4


@dataclass(frozen=True, slots=True)
class Item:
    """Two are equal if they say the same, wherever they stand and in whichever run.

    It does not hold its text, since a run stores only once what many of its messages have in common.
    """

    kind: Kind
    use: str
    """The id of the tool use, for a use and for its result."""
    digest: int
    size: int = field(compare=False)
    """In characters."""
    tool: str = field(compare=False)
    """For a tool and for a use of one."""
    _block: Callable[[], Any] = field(compare=False, repr=False)

    @classmethod
    def of(cls, kind: Kind, get_block: Callable[[], Any]) -> "Item":
        use = tool = ""
        match block := get_block():
            case {"name": name} if kind == "tool":
                tool = str(name)
            case {"toolUse": {"toolUseId": use_id, "name": name}}:
                kind, use, tool = "tool_use", str(use_id), str(name)
            case {"toolResult": {"toolUseId": use_id}}:
                kind, use = "result", str(use_id)
        text = text_of(block)
        return cls(kind, use, hash(text), len(text), tool, get_block)

    @property
    def part(self) -> Part:
        return _PART_OF.get(self.kind, "history")

    @property
    def text(self) -> str:
        return text_of(self._block())

    @property
    def prose(self) -> str:
        """Its text, but of a tool only the description. The words of a JSON schema would match too much."""
        block = self._block()
        return str(block.get("description", "")) if self.kind == "tool" and self.tool else text_of(block)


def result_item(call: ToolCall) -> Item:
    """What a tool gave the agent. If Strands' offloader put a preview in its place, it is the original."""
    assert call.finished
    text, returned = call.finished.result, call.finished.returned
    if isinstance(returned, dict) and shortening_marked(whole := text_of(returned.get("content")), text):
        text = whole
    block = {"toolResult": {"toolUseId": call.started.tool_use_id, "content": text}}
    return Item.of("result", lambda: block)


class ItemReader:
    """Requests repeat their messages, so each message of a run is taken apart once."""

    def __init__(self, pieces: list[str]) -> None:
        self._unpacked = lru_cache(_VALUES_KEPT_UNPACKED)(partial(unpack, pieces=pieces))
        self._items = cache(self._read)

    def preamble(self, call: ModelCall) -> tuple[Item, ...]:
        """The system prompt and the tools."""
        assert call.started
        return self._items(call.started.system, "system") + self._items(call.started.tools, "tool")

    def messages(self, messages: Iterable[Packed]) -> Iterator[Item]:
        for message in messages:
            yield from self._items(message, None)

    def reply(self, call: ModelCall) -> tuple[Item, ...]:
        return self._items(call.finished.reply, "reply") if call.finished else ()

    def _read(self, packed: Packed, kind: Kind | None) -> tuple[Item, ...]:
        """Cache points say nothing to the model, so they are no items, and moving one changes nothing."""
        kind = kind or ("reply" if role_of(self._unpacked(packed)) == "assistant" else "user")
        places = range(len(self._blocks(packed)))
        items = (Item.of(kind, partial(self._block, packed, place)) for place in places)
        return tuple(item for item in items if item.size or item.use)

    def _blocks(self, packed: Packed) -> list[Any]:
        return blocks_of(self._unpacked(packed))

    def _block(self, packed: Packed, place: int) -> Any:
        return self._blocks(packed)[place]


def words_of(text: str) -> str:
    """One such string is in another if its text is, whatever the case, punctuation and escaping."""
    return f" {' '.join(terms(unescaped(text)))} "
