"""Finds the links in an answer, and tells a reference from an address that is only part of the subject."""

import ipaddress
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from research.run.records import Source
from research.text.urls import host_of, page_of, urls_in
from research.text.word_lists import word_lists

# markdown-it finds these too, but does not say where they are.
_MARKDOWN_LINK = re.compile(
    r"(?<!\\)\]\( *(?:<(?P<bracketed>[^<>\n]{1,2000})>|(?P<target>(?:[^\s()]|\([^\s()]{0,200}\)){1,2000}))"
    r"(?: +[\"'][^\n]{0,300}?[\"'])? *\)"
    r"|<(?P<autolink>[a-z][a-z0-9+.-]{1,30}:[^\s<>]{1,2000})>"
    r"|^ {0,3}\[[^\]\n]{1,200}\]: *(?P<definition>(?:[a-z][a-z0-9+.-]*:|/)[^\s<>]+) *$",
    re.I | re.M,
)


@dataclass(frozen=True)
class Link:
    url: str
    start: int
    end: int
    source: int | None
    """The number of the source that it leads to, if any."""
    has_text: bool
    """It shows other words than its address, so a reader takes it for a reference."""


def links_in(prose: str, sources: Mapping[int, Source]) -> Iterator[Link]:
    """The links in a text whose code is blanked out. A link with text starts at its closing bracket."""
    by_page = {page_of(source.url): source.id for source in sources.values() if source.url}
    by_url = {source.url: source.id for source in sources.values()}

    def link(url: str, start: int, end: int, has_text: bool) -> Link:
        page = page_of(url)
        source = by_url.get(url) or by_page.get(page) or by_page.get(page.partition("?")[0].rstrip("/"))
        return Link(url, start, end, source, has_text)

    def bare_links(start: int, end: int) -> Iterator[Link]:
        for url in urls_in(prose[start:end]):
            yield link(url.text, start + url.start, start + url.end, has_text=False)

    done = 0
    for match in _MARKDOWN_LINK.finditer(prose):
        yield from bare_links(done, match.start())
        url = next(group for group in match.groups() if group)
        shows_its_address = match["autolink"] or prose.endswith(url, 0, match.start())
        yield link(url, match.start(), match.end(), has_text=not shows_its_address)
        done = match.end()
    yield from bare_links(done, len(prose))


def without_links(prose: str) -> str:
    """The same text at the same offsets, with each address blanked out.

    Some punctuation stays in its place, so that `[1](…)` is still a link and a line that is one is not empty.
    """
    pieces = []
    done = 0
    for link in links_in(prose, {}):
        trace = "](" if prose[link.start] == "]" else "<"
        pieces += [prose[done : link.start], trace.ljust(link.end - link.start)]
        done = link.end
    return "".join(pieces) + prose[done:]


def is_only_an_address(link: Link, prose: str, source_hosts: set[str]) -> bool:
    """Whether it is a local address, an example or a pattern to fill in, none of which needs a source."""
    host = host_of(link.url)
    if link.url.startswith("#") or _is_local(host):
        return True
    if link.has_text or host in source_hosts:
        return False
    to_fill_in = re.match(r"[.\-_]?[<{\[](?!\^?\d)", prose[link.end : link.end + 4]) or "$" in host
    return bool(to_fill_in) or link.url.startswith(("s3:", "arn:")) or _is_an_example(host, link.url)


def _is_local(host: str) -> bool:
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return _is_under(host, "local_domains")


def _is_an_example(host: str, url: str) -> bool:
    words = word_lists(__file__)
    if _is_under(host, "endpoint_domains"):
        page = page_of(url).lower().replace("/", ".").replace("-", ".")
        return any(placeholder in f".{page}." for placeholder in words["placeholders"])
    name = host.rpartition(".")[0].rpartition(".")[2].replace("-", "").replace("_", "")
    made_up = tuple(owner + thing for owner in ("my", "your") for thing in words["things_to_name"])
    return _is_under(host, "example_domains") or name.startswith(made_up)


def _is_under(host: str, domains: str) -> bool:
    """Whether the host is in one of the domains that links.toml lists under this name."""
    return any(f".{host}".endswith(f".{domain}") for domain in word_lists(__file__)[domains])
