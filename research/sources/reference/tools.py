"""The reference's two tools. Their signatures and docstrings are what a model is shown."""

from dataclasses import asdict
from functools import cached_property
from typing import Annotated

from pydantic import Field

from research.config.errors import UsageError
from research.sources.reference.index import ReferenceIndex
from research.sources.reference.index_cache import index_file
from research.text.display import as_json

MOST_HITS = 20


class ReferenceTools:
    """Call them from one thread, once the index is built. They block, and raise UsageError."""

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
