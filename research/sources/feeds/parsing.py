"""Parses RSS and Atom into entries. The one place that imports strands-agents-tools' rss module."""

import importlib.util
import io
import os
import re
import tempfile
import threading
from dataclasses import dataclass
from datetime import date
from functools import cache
from types import ModuleType
from typing import Any
from urllib.parse import urljoin

from research.probe.plain import encodable
from research.run.text import one_line
from research.sources.mcp.result_formats import web_url
from research.sources.outages import SourceError

_STORAGE_VARIABLE = "STRANDS_RSS_STORAGE_PATH"
_NO_CONTENT = "No content available"
_loading = threading.Lock()


@dataclass(frozen=True)
class Entry:
    title: str
    url: str | None
    text: str
    published: date | None
    categories: str = ""


def parse_feed(body: bytes, url: str, content_type: str = "") -> list[Entry]:
    """The feed's entries, newest first. Blocks, so call it in a thread."""
    with _loading:
        rss = _rss_module()
    # Given bytes, feedparser would first try them as a file name.
    parsed = rss.feedparser.parse(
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
    entries = [_entry(rss, item, url) for item in parsed.entries]
    return sorted(entries, key=lambda entry: entry.published or date.min, reverse=True)


@cache
def _rss_module() -> ModuleType:
    """A copy of the module for us alone.

    Importing it creates a folder for subscriptions, unless a variable names one that exists. A copy
    leaves the stock `rss` tool as it is, for a team that asks for it.
    """
    spec = importlib.util.find_spec("strands_tools.rss")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    chosen = os.environ.get(_STORAGE_VARIABLE)
    os.environ[_STORAGE_VARIABLE] = tempfile.gettempdir()
    try:
        spec.loader.exec_module(module)
    finally:
        if chosen is None:
            del os.environ[_STORAGE_VARIABLE]
        else:
            os.environ[_STORAGE_VARIABLE] = chosen
    module.rss_manager.clean_html = lambda markup: _plain_text(module, markup)
    return module


def _plain_text(rss: ModuleType, markup: str) -> str:
    """The module shares one converter, so a tag that one entry leaves open would swallow the next ones."""
    converter = rss.html2text.HTML2Text(bodywidth=0)
    # A link inside a passage is not a retrieved source, so a model should not be led to cite it.
    converter.ignore_links = converter.ignore_images = converter.ignore_emphasis = True
    converter.unicode_snob = True
    text = re.sub(r"\\([-+.\\])", r"\1", converter.handle(markup)).replace("\xa0", " ")
    return re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in text.splitlines())).strip()


def _entry(rss: ModuleType, item: Any, feed_url: str) -> Entry:
    # `format_entry` asks for this key, and feedparser warns when it has to make one up.
    item.setdefault("updated", "")
    formatted = rss.rss_manager.format_entry(item, include_content=True)
    title = formatted["title"]
    if "html" in item.get("title_detail", {}).get("type", ""):
        title = _plain_text(rss, title)
    title = one_line(" ".join(title.split()), 400) or "Untitled"
    text = title if formatted["content"] == _NO_CONTENT else encodable(formatted["content"])
    when = item.get("published_parsed") or dict.get(item, "updated_parsed")
    return Entry(
        title,
        _absolute(formatted["link"], feed_url),
        text,
        date(*when[:3]) if when else None,
        " ".join(filter(None, formatted.get("categories", ()))),
    )


def _absolute(link: str, feed_url: str) -> str | None:
    try:
        return web_url(urljoin(feed_url, link.strip())) if link.strip() else None
    except ValueError:
        return None
