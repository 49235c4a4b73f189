"""Reads a search's hits from XML elements, a Markdown table or parallel lists, as the records of JSON."""

import html
import re
from typing import Any

from research.sources.mcp.locations import location_in
from research.sources.mcp.text_hits import is_lead_in

_ELEMENT = re.compile(r"<((?:\w+_)?(?:result|hit|item|doc|document|match|entry|source|passage))[\s>]", re.I)
_CHILD = re.compile(r"\s*<(\w+)[^<>]*>")
_TAG = re.compile(r"<[^<>]*>")
_MOST_FIELDS = 30
_OPENING_CHARACTERS = 2000
_TABLE_RULE = re.compile(r"^\|[ :]*-[ :|-]*\r?$", re.M)
_SINGULAR = {"documents": "text", "metadatas": "metadata"}


def tabular_records(text: str) -> list[dict[str, Any]]:
    opening = text[:_OPENING_CHARACTERS]
    if (first := _ELEMENT.search(opening)) and is_lead_in(_TAG.sub("", opening[: first.start()])):
        pieces = re.split(rf"<{first[1]}(\s[^<>]*)?>", text)[1:]
        bodies = (piece.partition(f"</{first[1]}>")[0] for piece in pieces[1::2])
        return [_element(given or "", body) for given, body in zip(pieces[::2], bodies, strict=True)]
    if rule := _TABLE_RULE.search(opening):
        lead_in, _, head = opening[: rule.start()].rstrip().rpartition("\n")
        rows = [line for line in text[rule.end() :].split("\n") if line.strip()]
        if is_lead_in(lead_in) and all(row.startswith("|") for row in rows):
            return [_row(_cells(head), _cells(row)) for row in rows]
    return []


def zipped_records(value: Any) -> list[dict[str, Any]]:
    """Chroma gives a list for each field, and inside it one for each query."""
    columns = {}
    for key, column in value.items() if isinstance(value, dict) else ():
        if isinstance(column, list) and column and key != "included":
            nested = len(column) == 1 and isinstance(column[0], list)
            columns[_SINGULAR.get(key, key.removesuffix("s"))] = column[0] if nested else column
    if len(columns) < 2 or len(set(map(len, columns.values()))) > 1:
        return []
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _element(attributes: str, body: str) -> dict[str, Any]:
    """Not with an XML parser, since text that is meant for a model is seldom escaped."""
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


def _cells(row: str) -> list[str]:
    return [cell.strip(" *").replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", row.strip().strip("|"))]


def _row(names: list[str], cells: list[str]) -> dict[str, Any]:
    """A cell that is one link gives both the title and the address."""
    links = (location_in(cell) for cell in cells if cell.startswith("[") and cell.endswith(")"))
    return {name.lower(): cell for name, cell in zip(names, cells, strict=False)} | next(links, {})
