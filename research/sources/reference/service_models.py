"""Reads botocore's service models as pages of short passages."""

import gzip
import html
import json
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
from botocore.loaders import Loader

from research.sources.chunking import PASSAGE_CHARACTERS, chunks

Part = Literal["Description", "Request", "Response", "Errors"]
Shapes = dict[str, dict[str, Any]]

MAX_DEPTH = 5
_SUMMARY_CHARACTERS = 240
VALID_VALUES = "Valid values: "
"""Begins a complete list, so a value that is not in it is not accepted."""
MOST_ITEMS = "Maximum items: "
"""Begins the sentence on a list's length, which is added at the end of a field's first passage."""
DEFINITION = re.compile(r"([A-Za-z][a-z0-9]+(?:[A-Z_][a-z]\w*)*)(?:\.[\w.]+)? ?[-–—] ")
"""Opens the text on a setting that is a key in a map, as in `idle_timeout.timeout_seconds - The idle…`."""
_SHORT_LIST = 12
_LONGEST_LIST_CHARACTERS = 800
_NO_REAL_BOUND = 2**31 - 1
_PARAGRAPH_END = re.compile(r"</(?:p|li|dt|dd|h\d)>|<br\s*/?>")
_OPENING_NOTES = re.compile(r"(?:\s*<(note|important|fullname)>.*?</\1>)+", re.S)
HTML_TAG = re.compile(r"</?[a-zA-Z][^<>]*>")
_GAP_BEFORE_PUNCTUATION = re.compile(r" (?=[.,;](?: |$))")
_POINTER = re.compile(
    r"(?:^|(?<=[.)] ))(?:For (?:more |additional )?(?:information|details)|To learn more)\b"
    r"[^.]{0,200}?\bsee\b[^.]{0,200}(?:\.(?: |$)|$)"
)


class DocItem(NamedTuple):
    """The passages that document an operation, one of its fields or one of its errors."""

    part: Part
    depth: int
    parent: str
    name: str
    passages: tuple[str, ...]
    type: str = ""
    """A field's type as botocore names it, or "enum". It is empty for anything but a field."""


class ServiceModel:
    def __init__(self, folder: Path) -> None:
        model = newest_model(folder)
        metadata = model["metadata"]
        self.name = folder.name
        self.title: str = metadata["serviceId"]
        self.uid: str = metadata.get("uid", f"{self.name}-{metadata['apiVersion']}")
        self._overview: str = model.get("documentation", "")
        self._operations: Shapes = model["operations"]
        self._shapes: Shapes = model["shapes"]
        self._fields: dict[str, list[tuple[str, tuple[str, ...], str, str | None]]] = {}
        examples = _newest(folder) / "examples-1.json"
        self.with_examples = set(json.loads(examples.read_bytes())["examples"] if examples.exists() else ())

    def pages(self) -> Iterator[tuple[str, list[DocItem]]]:
        """Each operation's page, after the service's own, whose name is empty."""
        yield "", [_description(self._overview)]
        for name, operation in self._operations.items():
            items = [_description(operation.get("documentation", ""))]
            seen: set[str] = set()
            items += self._walk("Request", operation.get("input"), seen)
            items += self._walk("Response", operation.get("output"), seen)
            for error in operation.get("errors", ()):
                text = self._shapes[error["shape"]].get("documentation", "")
                items.append(DocItem("Errors", 1, "", error["shape"], _passages(text)))
            yield name, items

    def _walk(self, part: Part, root: dict[str, str] | None, seen: set[str]) -> Iterator[DocItem]:
        """Breadth first, so that a structure used twice is listed where it is nearest the top."""
        level = [("", root["shape"])] if root else []
        for depth in range(1, MAX_DEPTH + 1):
            below = []
            for parent, structure in level:
                for name, passages, kind, inner in self._fields_of(structure):
                    yield DocItem(part, depth, parent, name, passages, kind)
                    if inner and inner not in seen:
                        seen.add(inner)
                        below.append((name, inner))
            level = below

    def _fields_of(self, structure: str) -> list[tuple[str, tuple[str, ...], str, str | None]]:
        if structure not in self._fields:
            self._fields[structure] = [
                (name, *self._describe(member), self._structure_in(member["shape"]))
                for name, member in self._shapes[structure].get("members", {}).items()
            ]
        return self._fields[structure]

    def _describe(self, member: dict[str, Any]) -> tuple[tuple[str, ...], str]:
        """A field's passages and its type."""
        shape = self._shapes[member["shape"]]
        text = member.get("documentation") or shape.get("documentation", "")
        passages = _passages(text)
        values = (self._shapes[shape["member"]["shape"]] if "member" in shape else shape).get("enum", ())
        if not values:
            bound = _bound(shape, text) if passages else ""
            return (f"{passages[0]} {bound}", *passages[1:]) if bound else passages, shape["type"]
        listed = f"{VALID_VALUES}{', '.join(values)}."
        in_prose = all(value in text for value in values)
        is_short = len(values) <= _SHORT_LIST and not in_prose
        if passages and (constraint := listed if is_short else _bound(shape, text)):
            passages = f"{passages[0]} {constraint}", *passages[1:]
        if len(values) > 1 and not is_short and len(listed) <= _LONGEST_LIST_CHARACTERS:
            passages = *passages, listed
        return passages, "enum"

    def _structure_in(self, name: str) -> str | None:
        shape = self._shapes[name]
        if inner := shape.get("member") or shape.get("value"):
            return self._structure_in(inner["shape"])
        return name if shape["type"] == "structure" else None


def newest_model(folder: Path) -> Any:
    """Avoids botocore's Loader, which parses slowly and keeps every model that it has read."""
    path = min(_newest(folder).glob("service-2.json*"))
    data = path.read_bytes()
    return msgspec.json.decode(gzip.decompress(data) if path.suffix == ".gz" else data)


def _newest(folder: Path) -> Path:
    return max(folder.glob("*/service-2.json*")).parent


def service_folders() -> list[Path]:
    """Only the models that botocore ships count, since the index is named for its version."""
    models = Path(Loader.BUILTIN_DATA_PATH).glob("*/*/service-2.json*")
    return sorted({model.parent.parent for model in models})


@lru_cache(maxsize=5_000)
def _passages(markup: str) -> tuple[str, ...]:
    """In a long text, each setting that it defines begins a passage, as a field of its own would."""
    found = list(paragraphs(markup))
    if sum(map(len, found)) <= 2 * PASSAGE_CHARACTERS:
        return tuple(chunks(found))
    starts = [place for place, text in enumerate(found) if not place or DEFINITION.match(text)]
    return tuple(text for start, end in pairwise([*starts, len(found)]) for text in chunks(found[start:end]))


def _description(markup: str) -> DocItem:
    """Its first passage is a short summary, so notes that come before the summary go after the rest."""
    notes = _OPENING_NOTES.match(markup)
    cut = notes.end() if notes else 0
    first, *rest = [*paragraphs(markup[cut:]), *paragraphs(markup[:cut])] or [""]
    summary, *more = [*chunks([first], _SUMMARY_CHARACTERS)] or [""]
    return DocItem("Description", 0, "", "", (summary, *chunks([*more, *rest])) if summary else ())


def paragraphs(markup: str) -> Iterator[str]:
    """Plain paragraphs, less the "For more information, see…" sentences, whose links are lost."""
    for piece in _PARAGRAPH_END.split(markup):
        if not piece or piece.isspace():
            continue
        text = " ".join(html.unescape(HTML_TAG.sub("", piece)).split())
        # The plain tests come first because they are far quicker than the patterns, and seldom pass.
        if " see " in text:
            text = _POINTER.sub("", text).strip()
        if " ." in text or " ," in text or " ;" in text:
            text = _GAP_BEFORE_PUNCTUATION.sub("", text)
        if text:
            yield text


def _bound(shape: dict[str, Any], text: str) -> str:
    """The maximum that the model declares, if its prose leaves it out."""
    most = shape.get("max", _NO_REAL_BOUND)
    if most >= _NO_REAL_BOUND or str(most) in text.replace(",", ""):
        return ""
    if shape["type"] in ("list", "map"):
        return f"{MOST_ITEMS}{most}."
    return f"Maximum {'length' if shape['type'] in ('string', 'blob') else 'value'}: {most}."
