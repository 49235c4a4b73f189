"""Reads hits that are written as text into the records that JSON would give.

They may be labelled lines, a list, sections under headings, a Markdown table or XML elements. In the first
three, hits are found by their shape: each begins with a line that looks like the first hit's first line.
"""

import html
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import islice, pairwise, takewhile
from typing import TYPE_CHECKING, Any

from research.sources.mcp.locations import PATH_KEYS, URL_KEYS, folded, location_in

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_MOST_LEAD_IN_LINES = 5
_OPENING_LINES = 40
_LONGEST_FOOTER = 200
_MOST_DAMAGED_RECORDS = 20
_LEAD_IN = re.compile(
    r"^\W*(?:found|showing|query\W*:|search(?:ed|ing)? for)|(?:results|matches) for\b"
    r"|^\W*(?:search |top )?(?:results|matches|sources)\W*$"
    r"|\b\d+ (?:\S+ )?(?:results?|match(?:es|ed)?|hits?|found)\b|検索結果|\d ?件",
    re.I,
)
_MARKER = re.compile(
    r"\s*(?:[-=]{2,}+ )?(?P<heading>#{1,6} +)?(?P<bullet>[-*+•] +)?(?:\*\*)?"
    r"(?:(?:(?:result|hit|match|document|source) #?(?=\d{1,4}\b)|\[(?=\d{1,4}\])|(?=\d{1,4}[.)][ *]))"
    r"(?P<number>\d+)[].):]*(?:\*\*)? *)?",
    re.I,
)
_LABEL = re.compile(r"\**([A-Za-z][A-Za-z _]{0,20}?)\**:(?:\*\*)?(?:\s+|$)")
_LABELS = {
    **dict.fromkeys((*URL_KEYS, *PATH_KEYS), "url"),
    **dict.fromkeys(("title", "name"), "title"),
    **dict.fromkeys(("published", "publisheddate", "date", "updated"), "date"),
    **dict.fromkeys(("content", "text", "snippet", "excerpt", "summary", "description"), "text"),
    **dict.fromkeys(("score", "rank", "relevance", "id"), "score"),
}
_JSON_START = re.compile(r"^[ \t]*(?=\{|\[\s*\{)", re.M)
_LONGEST_CAPTION = 120
_ELEMENT = re.compile(r"<((?:\w+_)?(?:result|hit|item|doc|document|match|entry|source|passage))[\s>]", re.I)
_CHILD = re.compile(r"\s*<(\w+)[^<>]*>")
_MOST_FIELDS = 30
_OPENING_CHARACTERS = 2000
_SINGULAR = {"documents": "text", "metadatas": "metadata"}


@dataclass
class _Line:
    text: str
    shape: tuple[object, ...] | None = None
    """Its indent, marker and label, to compare with other lines. None for a blank line, a rule or code."""
    marker: str = ""
    number: int | None = None
    label: str = ""
    fields: dict[str, str] = field(default_factory=dict)
    """What it says if it belongs to a hit's head: `url`, `title`, `date` or `text`."""

    @property
    def is_address(self) -> bool:
        return "url" in self.fields and (self.label == "url" or self.fields.keys() == {"url"})


def is_lead_in(text: str) -> bool:
    """Whether it only announces hits, as "Found 3 results:" does. A page has more to say before its links."""
    lines = [line.strip() for line in text.split("\n") if _has_words(line)]
    if len(lines) == 1 and lines[0].endswith(":"):
        lines = []
    announces = (len(line) < 300 and _LEAD_IN.search(line) for line in lines)
    return len(lines) <= _MOST_LEAD_IN_LINES and all(announces)


def _has_words(line: str) -> bool:
    return bool(line.strip()) and not (_is_rule(line) or _is_fence(line))


def _is_rule(line: str) -> bool:
    marks = line.strip()
    return len(marks) >= 3 and marks[0] in "-=*_─" and not marks.strip(marks[0])


def _is_fence(line: str) -> bool:
    return line.lstrip().startswith(("```", "~~~"))


def _is_caption(text: str) -> bool:
    """One short line, such as a wiki's name. A page would open with a title or a sentence instead."""
    is_short_line = len(text) <= _LONGEST_CAPTION and "\n" not in text
    return is_short_line and not text.startswith("# ") and not text.endswith((".", "。"))


def json_records(text: str) -> tuple[list[Any], str]:
    """The JSON values that follow each other in the text, and the words around them."""
    start = _JSON_START.search(text)
    if not start or not is_lead_in(text[: start.end()]):
        return [], text
    values = []
    others = [text[: start.end()]]
    position = start.end()
    decoder = json.JSONDecoder()
    while position < len(text) and len(others) <= _MOST_DAMAGED_RECORDS:
        try:
            value, end = decoder.raw_decode(text, position)
            values += value if isinstance(value, list) else [value]
        except ValueError:
            following = _JSON_START.search(text, position + 1)
            end = following.end() if following else len(text)
            others.append(text[position:end])
        position = end
        while position < len(text) and (text[position].isspace() or text[position] == ","):
            position += 1
    return values, " ".join([*others, text[position:]]).replace("```json", "").replace("```", "").strip()


def text_records(text: str, is_search: bool) -> tuple[list[dict[str, Any]], str]:
    """The hits in labelled lines, a list or under headings, and the words before them."""
    # Most texts are pages. Their first lines show that, so the rest is parsed only for a list of hits.
    rest = _lines(text)
    lines = list(islice(rest, _OPENING_LINES))
    for first in (index for index, line in enumerate(lines) if line.shape):
        lead_in = "\n".join(line.text for line in lines[:first]).strip()
        if not (is_lead_in(lead_in) or (is_search and _is_caption(lead_in))):
            break
        line = lines[first]
        announces = is_lead_in(line.text) and not line.label and line.marker in ("", "heading")
        if "url" in line.fields or (_has_address(lines, first) and not announces):
            lines += rest
            starts = [*_starts(lines, first), len(lines)]
            records = [_record(lines[start:end]) for start, end in pairwise(starts)]
            return (records, lead_in) if _are_hits(records, is_search) else ([], text)
    return [], text


def _are_hits(records: list[dict[str, Any]], is_search: bool) -> bool:
    """Rules out a page that opens with a menu, whose last link would get all the text, and bare paths."""
    *others, last = (record["text"] for record in records)
    if any(others) or (last and not others and is_search):
        return True
    is_footer = len(last) < _LONGEST_FOOTER and "\n" not in last
    return is_search and is_footer and all("title" in record for record in records)


def _lines(text: str) -> Iterator[_Line]:
    is_code = False
    for line in text.replace("\r\n", "\n").split("\n"):
        if _is_fence(line):
            is_code = not is_code
        yield _parsed(line) if _has_words(line) and not is_code else _Line(line)


def _parsed(text: str) -> _Line:
    found = _MARKER.match(text)
    assert found
    marker = next((name for name in ("number", "bullet", "heading") if found[name]), "")
    rest = text[found.end() :].strip()
    named = _LABEL.match(text, found.end())
    label = _LABELS.get(folded(named[1]), "") if named else ""
    if named and label:
        value = text[named.end() :].strip()
        fields = location_in(value, is_labelled=True) if label == "url" else {label: value}
        if not fields:
            label = "text"
            fields = {"text": rest}
    else:
        fields = location_in(rest, is_marked=bool(marker)) or {"title": rest.strip(" *-=")}
    indent = len(text) - len(text.lstrip())
    # With no marker, only where its address stands tells a hit's first line from prose.
    kind = (marker, found["heading"]) if marker else "url" in fields and "title" not in fields
    number = int(found["number"]) if found["number"] else None
    return _Line(
        text,
        (indent, kind, named[1] if named and label and not number else ""),
        marker,
        number,
        label,
        fields,
    )


def _has_address(lines: list[_Line], start: int) -> bool:
    """Whether an address is on that line, on the next one, or among the labelled lines that follow."""
    if "url" in lines[start].fields:
        return True
    for line in lines[start + 1 : start + 10]:
        if not line.shape:
            if lines[start].marker or lines[start].label:
                continue
            return False
        is_peer = line.shape == lines[start].shape or (line.marker and not line.label)
        if line.is_address and (not is_peer or line.text[0].isspace()):
            return True
        if is_peer or not (line.label or line.text[0].isspace() or lines[start].label):
            return False
    return False


def _starts(lines: list[_Line], first: int) -> Iterator[int]:
    """The first line of each hit. One with no address counts, or its text would go to the hit before."""
    template = lines[first]
    peers = [index for index in range(first, len(lines)) if lines[index].shape == template.shape]
    last_with = {lines[index].number: index for index in peers}
    expected = template.number or 0
    is_inside = False
    for index in peers:
        number = lines[index].number or 0
        has_address = _has_address(lines, index)
        if len(last_with) > 1:
            # A passage may hold a numbered list of its own, even of links.
            goes_on = is_inside and bool(lines[index - 1].shape) and last_with.get(expected, 0) > index
            is_next = (
                number >= expected and not goes_on if has_address else number == expected and not is_inside
            )
            is_inside = not is_next
            expected = expected if is_inside else number + 1
        else:
            is_inside = not (has_address or template.label or template.marker in ("number", "bullet"))
        if not is_inside:
            yield index


def _record(lines: list[_Line]) -> dict[str, Any]:
    record: dict[str, Any] = dict(lines[0].fields)
    if lines[0].marker == "heading" and "title" not in record and "text" in record:
        record["title"] = record.pop("text")
    if not (lines[0].label or "url" in record) and any(line.label == "title" for line in lines[1:3]):
        record = {"text": record.get("title", "")}
    body = [record.pop("text", "")]
    for line in lines[1:]:
        is_field = line.label not in ("", "text") or (line.is_address and "url" not in record)
        if is_field and (line.label or "url") not in record:
            record = line.fields | record
        else:
            body.append(line.fields["text"] if line.label == "text" else line.text)
    while body and (not body[-1].strip() or _is_rule(body[-1])):
        body.pop()
    indent = min((len(line) - len(line.lstrip()) for line in body[1:] if line.strip()), default=0)
    text = "\n".join([*body[:1], *(line[indent:] for line in body[1:])])
    return record | {"text": _unquoted(text.strip())}


def _unquoted(text: str) -> str:
    """Takes the marks off a block quote that opens the text."""
    lines = text.split("\n")
    quoted = [line[1:].removeprefix(" ") for line in takewhile(lambda line: line.startswith(">"), lines)]
    return "\n".join([*quoted, "", *lines[len(quoted) :]]).strip()


def tabular_records(text: str) -> list[dict[str, Any]]:
    """The hits in XML elements or a Markdown table."""
    opening = text[:_OPENING_CHARACTERS]
    if (first := _ELEMENT.search(opening)) and is_lead_in(_outside_tags(opening[: first.start()])):
        pieces = re.split(rf"<{first[1]}(\s[^<>]*)?>", text)[1:]
        bodies = (piece.partition(f"</{first[1]}>")[0] for piece in pieces[1::2])
        return [_element(given or "", body) for given, body in zip(pieces[::2], bodies, strict=True)]
    return _table_records(text) if "\n|" in opening else []


def _outside_tags(text: str) -> str:
    before, *after_each = text.split("<")
    return before + "".join(piece.split(">", 1)[-1] for piece in after_each)


def _table_records(text: str) -> list[dict[str, Any]]:
    """A record for each row, if the text is one Markdown table and at most a lead-in."""
    lines = text.split("\n")
    start = next(number for number, line in enumerate(lines) if line.startswith("|"))
    table = [line for line in lines[start:] if line.strip()]
    if not (is_lead_in("\n".join(lines[:start])) and all(line.startswith("|") for line in table)):
        return []
    rows: list[list[str]] = []
    for token in _table_parser().parse("\n".join(table)):
        if token.type == "tr_open":
            rows.append([])
        elif token.type == "inline" and rows:
            rows[-1].append(token.content.strip(" *"))
    return [_row(rows[0], cells) for cells in rows[1:]]


@cache
def _table_parser() -> "MarkdownIt":
    """It leaves each cell as it is written. Few results are tables, so the import waits for one."""
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable("table").disable("inline")


def zipped_records(value: Any) -> list[dict[str, Any]]:
    """The hits in parallel lists. Chroma gives a list for each field, and inside it one for each query."""
    columns = {}
    for key, column in value.items() if isinstance(value, dict) else ():
        if isinstance(column, list) and column and key != "included":
            nested = len(column) == 1 and isinstance(column[0], list)
            columns[_SINGULAR.get(key, key.removesuffix("s"))] = column[0] if nested else column
    if len(columns) < 2 or len(set(map(len, columns.values()))) > 1:
        return []
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _element(attributes: str, body: str) -> dict[str, Any]:
    """An XML parser would refuse most of these, since text that is meant for a model is seldom escaped."""
    record = dict(re.findall(r'\b(\w{1,40})="([^"]*)"', attributes))
    for _ in range(_MOST_FIELDS):
        if not (child := _CHILD.match(body)):
            break
        name = child[1].removeprefix("document_")
        record[name], _, body = body[child.end() :].partition(f"</{child[1]}>")
    record |= {"text": body} if body.strip() else {}
    return {
        name: html.unescape(text.strip().removeprefix("<![CDATA[").removesuffix("]]>"))
        for name, text in record.items()
    }


def _row(names: list[str], cells: list[str]) -> dict[str, Any]:
    """A cell that is one link gives both the title and the address."""
    links = (location_in(cell) for cell in cells if cell.startswith("[") and cell.endswith(")"))
    return {name.lower(): cell for name, cell in zip(names, cells, strict=False)} | next(links, {})
