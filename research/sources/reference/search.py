"""Searches the index and reads its pages, and offers both as tools."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import Field

from research.config.errors import UsageError
from research.probe.plain import encodable
from research.sources.chunking import DuplicateFilter
from research.sources.reference.glossary import entries
from research.sources.reference.index_cache import BOTOCORE_VERSION, index_file, open_index
from research.sources.reference.query import Query, read_query
from research.sources.reference.ranking import Candidate, Ranking, confidence
from research.sources.reference.store import Store
from research.sources.reference.valid_values import asks_for_support, verdict
from research.text.display import as_json

MOST_HITS = 20
_SITE = "https://docs.aws.amazon.com/goto/WebAPI"
_CHARACTERS_PER_HIT = 580
# The confidence of a search that a list of valid values settles.
_SETTLED = 0.9
# A passage whose score is this far behind the best one's almost never answers.
_FAR_BEHIND = 5.2


@dataclass(frozen=True)
class Hit:
    title: str
    url: str
    context: str


@dataclass(frozen=True)
class Results:
    hits: list[Hit]
    confidence: float
    """The chance that the first few passages hold the answer."""


class ReferenceIndex:
    def __init__(self, path: Path) -> None:
        self._index = open_index(path)
        self._store = Store(self._index)
        entries()  # Loaded now, so that the first search does not wait for the glossary.

    def close(self) -> None:
        self._index.close()

    def search(self, phrase: str, limit: int) -> Results:
        """Up to `limit` pages, best first. The better a page matches, the more of its passages come."""
        query = read_query(phrase)
        ranked = Ranking(self._store, query).candidates()
        listed, settled = self._valid_values(phrase, ranked)
        rivals = [each for each in ranked if not settled and each.score > ranked[0].score - _FAR_BEHIND]
        pages: dict[tuple[str, str], list[str]] = {}
        seen = DuplicateFilter()
        left = limit * _CHARACTERS_PER_HIT
        named = _named(query, ranked)
        # An error's own text leads when it is all that was asked. It is too general to answer a story.
        errors = [each for each in named if each.passage.part == "Errors" and query.is_brief]
        for candidate in (*listed, *errors[:1], *rivals[:1], *named, *rivals):
            page = (candidate.service, candidate.operation)
            if (page in pages or len(pages) < limit) and seen.add(text := candidate.passage.labelled):
                pages.setdefault(page, []).append(text)
                left -= len(text)
                if left <= 0:
                    break
        hits = [Hit(*self._heading(*page), "\n\n".join(passages)) for page, passages in pages.items()]
        return Results(hits, _SETTLED if settled else confidence(query, ranked))

    def read(self, url: str) -> str:
        uid, name = _page_in(url)
        sql = "SELECT name FROM services WHERE uid = ? COLLATE NOCASE"
        for (service,) in self._index.execute(sql, [uid]).fetchall():
            operation, page = self._store.page(service, name)
            if page:
                paragraphs = [f"# {self._heading(service, operation)[0]}"]
                for part, numbers in page.items():
                    paragraphs += [f"## {part}", *(each.labelled for each in self._store.passages(numbers))]
                return "\n\n".join(paragraphs)
        raise UsageError(
            "The built-in API reference has no such page. Give a URL that search_documentation returned."
        )

    def _valid_values(self, phrase: str, ranked: list[Candidate]) -> tuple[list[Candidate], bool]:
        """The list that bears on a question of support, and whether it settles it."""
        for each in ranked if asks_for_support(phrase) else ():
            passage = each.passage
            judged = each.service == ranked[0].service and verdict(phrase, each.operation, passage.labelled)
            if judged and judged.settles:
                # What the field says of its list, such as that some are deprecated, comes before the list.
                before = self._store.passages(range(passage.id - min(passage.position, 2), passage.id))
                return [each, *(replace(each, passage=p) for p in before if p.field == passage.field)], True
            if judged:
                return [each], False
        return [], False

    def _heading(self, service: str, operation: str) -> tuple[str, str]:
        sql = "SELECT title, uid FROM services WHERE name = ?"
        title, uid = self._index.execute(sql, (service,)).fetchone()
        url = f"{_SITE}/{uid}/{operation}".removesuffix("/")
        return f"{title} API: {operation or 'overview'} (botocore {BOTOCORE_VERSION})", url


def _page_in(url: str) -> tuple[str, str]:
    """The service's id and the operation in a page's address, in lower case. Either may be empty."""
    try:
        path = urlsplit(encodable(url).strip()).path
    except ValueError:
        return "", ""
    uid, _, rest = path.lower().partition("/goto/webapi/")[2].partition("/")
    return uid, rest.partition("/")[0].removesuffix(".html")


def _named(query: Query, ranked: list[Candidate]) -> list[Candidate]:
    """The error that the query names, on the page of the operation that it names, or else each on its own."""
    errors = [
        each for each in ranked if each.passage.part == "Errors" and query.names_error(each.passage.field)
    ]
    on_page = [each for each in errors + ranked if each.features.get("operation_named")]
    if on_page and on_page[0] in errors:
        return on_page[:1]
    return on_page[:1] + errors[:1]


class ReferenceTools:
    """The reference's two tools. Their signatures and docstrings are what a model is shown.

    Call them from one thread, once the index is built. They block, and raise UsageError.
    """

    def __init__(self) -> None:
        self.all = (self.search_documentation, self.read_documentation)

    @cached_property
    def index(self) -> ReferenceIndex:
        return ReferenceIndex(index_file())

    def search_documentation(
        self,
        search_phrase: Annotated[str, Field(description="The service's name and what you want to know")],
        limit: Annotated[int, Field(description=f"How many pages to return, from 1 to {MOST_HITS}")] = 5,
    ) -> str:
        """Search the AWS API reference, in English: operations, parameters, limits, defaults and errors.
        It has no guides, prices or announcements. Each hit holds its page's best passages."""
        found = self.index.search(search_phrase, min(max(limit, 1), MOST_HITS))
        hits = [asdict(hit) for hit in found.hits]
        return as_json(
            {"search_results": hits} | ({"confidence": round(found.confidence, 2)} if hits else {})
        )

    def read_documentation(
        self,
        url: Annotated[str, Field(description="A URL that search_documentation returned")],
        max_length: Annotated[int, Field(description="The most characters to return", gt=0)] = 5000,
        start_index: Annotated[int, Field(description="The character to start from", ge=0)] = 0,
    ) -> str:
        """Read one operation's page of the AWS API reference, as plain text."""
        page = self.index.read(url)
        if start_index >= len(page):
            raise UsageError(f"The page has only {len(page)} characters. Give a smaller start_index.")
        end = start_index + max_length
        more = f"\n\n[The page goes on. Call again with start_index={end}.]" if end < len(page) else ""
        return page[start_index:end] + more
