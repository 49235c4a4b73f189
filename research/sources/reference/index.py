"""Searches the index and reads its pages."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from research.config.errors import UsageError
from research.sources.reference.chunking import DuplicateFilter
from research.sources.reference.index_cache import BOTOCORE_VERSION, open_index
from research.sources.reference.query import read_query
from research.sources.reference.ranking import Ranker

_SITE = "https://docs.aws.amazon.com/goto/WebAPI"
_PAGE_URL = re.compile(r"/goto/WebAPI/([\w.-]+)/?(\w*)", re.I | re.A)
_CHARACTERS_PER_HIT = 580


@dataclass(frozen=True)
class Hit:
    title: str
    url: str
    context: str


class ReferenceIndex:
    def __init__(self, path: Path) -> None:
        self._index = open_index(path)
        self._ranker = Ranker(self._index)

    def close(self) -> None:
        self._index.close()

    def search(self, phrase: str, limit: int) -> list[Hit]:
        """Up to `limit` pages, best first. The better a page matches, the more of its passages come."""
        pages: dict[tuple[str, str], list[str]] = {}
        seen = DuplicateFilter()
        left = limit * _CHARACTERS_PER_HIT
        for candidate in self._ranker.rank(read_query(phrase)):
            page = (candidate.service, candidate.operation.name)
            if (page in pages or len(pages) < limit) and seen.add(text := candidate.passage.labelled):
                pages.setdefault(page, []).append(text)
                left -= len(text)
                if left <= 0:
                    break
        return [Hit(*self._heading(*page), "\n\n".join(passages)) for page, passages in pages.items()]

    def read(self, url: str) -> str:
        found = _PAGE_URL.search(url)
        sql = (
            "SELECT service, operations.name, page FROM services JOIN operations ON service = services.name "
            "WHERE uid = ? COLLATE NOCASE AND operations.name = ? COLLATE NOCASE"
        )
        row = self._index.execute(sql, found.groups()).fetchone() if found else None
        if not row:
            raise UsageError(
                "The built-in API reference has no such page. Give a URL that search_documentation returned."
            )
        service, operation, page = row
        paragraphs = [f"# {self._heading(service, operation)[0]}"]
        for part, passages in json.loads(page).items():
            paragraphs += [f"## {part}", *(self._ranker.passage(number).labelled for number in passages)]
        return "\n\n".join(paragraphs)

    def _heading(self, service: str, operation: str) -> tuple[str, str]:
        sql = "SELECT title, uid FROM services WHERE name = ?"
        title, uid = self._index.execute(sql, (service,)).fetchone()
        url = f"{_SITE}/{uid}/{operation}".removesuffix("/")
        return f"{title} API: {operation or 'overview'} (botocore {BOTOCORE_VERSION})", url
