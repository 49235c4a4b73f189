"""Parses RSS and Atom into entries."""

import io
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from typing import Any
from urllib.parse import urljoin

from research.probe.plain import encodable
from research.sources.mcp.locations import web_url
from research.sources.outages import SourceError
from research.text.display import one_line


@dataclass(frozen=True)
class FeedEntry:
    title: str
    url: str | None
    text: str
    published: date | None
    categories: str = ""
    shares_url: bool = False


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
    # Past feedparser's own `get`, which warns when this key is missing.
    when = item.get("published_parsed") or dict.get(item, "updated_parsed")
    categories = " ".join(tag["term"] for tag in item.get("tags", ()) if tag.get("term"))
    url, published = _absolute(item.get("link", ""), feed_url), date(*when[:3]) if when else None
    return FeedEntry(title, url, encodable(text) or title, published, categories)


def _absolute(link: str, feed_url: str) -> str | None:
    try:
        return web_url(urljoin(feed_url, link.strip())) if link.strip() else None
    except ValueError:
        return None
