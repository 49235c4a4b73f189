"""Searches the index and reads its pages."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from research.errors import UsageError
from research.sources.reference.building import BOTOCORE_VERSION, open_index
from research.sources.reference.query import read_query
from research.sources.reference.ranking import Ranker

_SITE = "https://docs.aws.amazon.com/goto/WebAPI"
_PAGE_URL = re.compile(r"/goto/WebAPI/([^/]+)/(\w+)", re.I | re.A)
_PASSAGES_PER_HIT = 2.5
_MOST_PASSAGES_OF_A_PAGE = 5


@dataclass(frozen=True)
class Hit:
    title: str
    url: str
    context: str


class Library:
    def __init__(self, path: Path) -> None:
        self._index = open_index(path)
        self._ranker = Ranker(self._index)

    def close(self) -> None:
        self._index.close()

    def search(self, phrase: str, limit: int) -> list[Hit]:
        """Up to `limit` pages, best first. The better a page matches, the more of its passages come."""
        pages: dict[tuple[str, str], list[str]] = {}
        seen: set[str] = set()
        for match in self._ranker.rank(read_query(phrase)):
            if len(seen) >= limit * _PASSAGES_PER_HIT:
                break
            page = (match.service, match.operation)
            if page not in pages and len(pages) == limit:
                continue
            label, text = self._passage(match.passage)
            if text not in seen and len(pages.get(page, ())) < _MOST_PASSAGES_OF_A_PAGE:
                seen.add(text)
                pages.setdefault(page, []).append(label + text)
        return [Hit(*self._heading(*page), "\n\n".join(passages)) for page, passages in pages.items()]

    def read(self, url: str) -> str:
        found = _PAGE_URL.search(url)
        row = (
            found
            and self._index.execute(
                "SELECT service, operations.name, page FROM operations JOIN services ON service = services.name "
                "WHERE uid = ? COLLATE NOCASE AND operations.name = ? COLLATE NOCASE",
                found.groups(),
            ).fetchone()
        )
        if not row:
            raise UsageError(
                "The built-in API reference has no such page. Give a URL that search_documentation returned."
            )
        service, operation, page = row
        paragraphs = [f"# {self._heading(service, operation)[0]}"]
        for part, passages in json.loads(page).items():
            paragraphs += [f"## {part}", *("".join(self._passage(passage)) for passage in passages)]
        return "\n\n".join(paragraphs)

    def _heading(self, service: str, operation: str) -> tuple[str, str]:
        title, uid = self._index.execute(
            "SELECT title, uid FROM services WHERE name = ?", (service,)
        ).fetchone()
        return f"{title} API: {operation} (botocore {BOTOCORE_VERSION})", f"{_SITE}/{uid}/{operation}"

    def _passage(self, passage: int) -> tuple[str, str]:
        """The field that it documents, as a label, and its text."""
        name, text = self._index.execute(
            "SELECT name, text FROM passages WHERE id = ?", (passage,)
        ).fetchone()
        return name and f"{name}: ", text
