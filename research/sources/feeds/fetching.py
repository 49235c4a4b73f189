"""Fetches one configured feed, with a deadline, a size cap and a short cache, and parses its entries."""

import asyncio
import io
import logging
import re
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from typing import Any
from urllib.parse import urljoin

from research.config import limits
from research.config.addresses import shown
from research.probe.plain import encodable
from research.sources.masking import masked
from research.sources.mcp.locations import web_url
from research.sources.outages import SourceError, explain, refusal
from research.sources.passages import Health, HealthState
from research.text import secrets
from research.text.display import counted, one_line

log = logging.getLogger(__name__)

CACHE_SECONDS = 300.0
_HEADERS = {
    "User-Agent": "research-tui",
    "Accept": "application/rss+xml, application/atom+xml, application/xml;q=0.9, */*;q=0.8",
}


@dataclass(frozen=True)
class FeedEntry:
    title: str
    url: str | None
    text: str
    published: date | None
    categories: str = ""
    shares_url: bool = False


class Feed:
    def __init__(self, url: str, seconds: float, on_change: Callable[[], None]) -> None:
        secrets.remember_inside(url)
        self.name = shown(url)
        self.health: Health | None = None
        """None until it is first fetched."""
        self._url = url
        self._seconds = seconds
        self._on_change = on_change
        self._entries: list[FeedEntry] = []
        self._fetched_at: float | None = None
        self._fetching = asyncio.Lock()
        self._failures = 0

    def is_called(self, address: str) -> bool:
        """Whether a model means this feed. Its arguments arrive masked, so both sides are compared masked."""
        return masked(address).rstrip("/") in (masked(each).rstrip("/") for each in (self.name, self._url))

    async def read(self, fresh: bool = False) -> list[FeedEntry] | Health:
        """Its entries, newest first. A failure is not cached, but those who waited for it share it."""
        failures = self._failures
        async with self._fetching:
            if self._failures > failures and self.health and self.health.state == "down":
                return self.health
            if not fresh and self._fetched_at and time.time() - self._fetched_at < CACHE_SECONDS:
                return self._entries
            try:
                self._entries = await asyncio.to_thread(parse_feed, *await self._download())
            except Exception as error:
                detail = explain(error)
                log.warning("Feed %s is down. %s", self.name, detail)
                self._fetched_at = None
                self._failures += 1
                return self._report("down", detail)
            # This uses the wall clock, because the monotonic one stands still while a laptop sleeps.
            self._fetched_at = time.time()
            self._report("up", f"{coverage(self._entries)}.")
            return self._entries

    async def _download(self) -> tuple[bytes, str, str]:
        """The body, the address that it came from after redirects, and its content type."""
        import httpx2

        from research.sources.transport import ProxyTransport

        try:
            async with (
                asyncio.timeout(self._seconds),
                httpx2.AsyncClient(
                    headers=_HEADERS, timeout=None, follow_redirects=True, transport=ProxyTransport()
                ) as client,
                client.stream("GET", self._url) as response,
            ):
                if not response.is_success:
                    raise refusal(response)
                body = bytearray()
                async for chunk in response.aiter_bytes():
                    body += chunk
                    if len(body) > limits.FEED_BYTES:
                        size = limits.FEED_BYTES // limits.MEGABYTE
                        raise SourceError(f"It is larger than the limit of {size} MB. Check the address.")
        except TimeoutError as error:
            raise SourceError(
                f"It did not arrive within {self._seconds:g} s. Try again, or raise sources.feed_seconds."
            ) from error
        # Relative links are joined to this address, and must not inherit its credentials.
        base = response.url.copy_with(userinfo=b"", query=None)
        return bytes(body), str(base), response.headers.get("content-type", "")

    def _report(self, state: HealthState, detail: str) -> Health:
        self.health = Health(self.name, "feeds", state, detail)
        self._on_change()
        return self.health


def coverage(items: list[FeedEntry]) -> str:
    dates = [item.published for item in items if item.published]
    span = f", from {min(dates)} to {max(dates)}" if dates else ", undated" if items else ""
    return counted(len(items), "item") + span


def parse_feed(body: bytes, url: str, content_type: str = "") -> list[FeedEntry]:
    """The feed's entries, newest first. Blocks, so call it in a thread."""
    import feedparser

    # Given bytes, feedparser would first try them as a file name.
    parsed = feedparser.parse(
        io.BytesIO(body),
        response_headers={"content-type": content_type or "application/xml"},
        sanitize_html=False,
        resolve_relative_uris=False,
    )
    # `bozo` alone means little: feedparser sets it on many a usable feed.
    if not parsed.entries and not parsed.get("version"):
        raise SourceError(
            "It returned something other than RSS or Atom, such as a login page. "
            "Check the address, or sign in to your network."
        )
    if not parsed.entries and not re.search(rb"</(?:rss|feed|\w+:RDF)>|/>\s*\Z", body[-1000:]):
        raise SourceError("The feed is cut short or damaged. Try again later.")
    by_id: dict[object, FeedEntry] = {}
    for item in parsed.entries:
        # Python's HTML parser raises AssertionError for some markup.
        with suppress(ValueError, AssertionError):
            entry = _entry(item, url)
            by_id.setdefault((entry.url, entry.title, item.get("id") or entry.text), entry)
    sharing: Counter[str | None] = Counter(entry.url for entry in by_id.values() if entry.url)
    entries = [replace(entry, shares_url=sharing[entry.url] > 1) for entry in by_id.values()]
    return sorted(entries, key=lambda entry: entry.published or date.min, reverse=True)


def _plain_text(markup: str) -> str:
    from html2text import HTML2Text

    # A new converter each time: a tag that one entry leaves open would swallow the next ones.
    converter = HTML2Text(bodywidth=0)
    # A link inside a passage is not a retrieved source, so a model should not be led to cite it.
    converter.ignore_links = converter.ignore_images = converter.ignore_emphasis = True
    converter.unicode_snob = True
    text = re.sub(r"\\([-+.\\])", r"\1", converter.handle(markup)).replace("\xa0", " ")
    return re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in text.splitlines())).strip()


def _entry(item: Any, feed_url: str) -> FeedEntry:
    title = item.get("title", "")
    if "html" in item.get("title_detail", {}).get("type", ""):
        title = _plain_text(title)
    title = one_line(" ".join(title.split()), 400) or "Untitled"
    content = item.get("content") or [{}]
    text = _plain_text(content[0].get("value", "")) or _plain_text(item.get("summary", ""))
    # `dict.get` avoids feedparser's own `get`, which warns when this key is missing.
    when = item.get("published_parsed") or dict.get(item, "updated_parsed")
    categories = " ".join(tag["term"] for tag in item.get("tags", ()) if tag.get("term"))
    url = _absolute(item.get("link", ""), feed_url)
    published = date(*when[:3]) if when else None
    return FeedEntry(title, url, encodable(text) or title, published, categories)


def _absolute(link: str, feed_url: str) -> str | None:
    try:
        return web_url(urljoin(feed_url, link.strip())) if link.strip() else None
    except ValueError:
        return None
