"""Finds the links in an answer, and tells a reference from an address that is only part of the subject."""

import ipaddress
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from research.run.records import Source
from research.text.urls import page_of

_TARGET = r"(?:[^\s()]|\([^\s()]{0,200}\)){1,2000}"
_ADDRESS = r"(?:[!#-&*-;=?-Z^_a-z~]|\([!-'*-~]{1,200}\))"
# With no scheme, a host is a link only if a path follows. Alone, it is more often a service principal.
_BARE_HOST = r"(?:[a-z0-9-]{1,63}\.){1,8}(?:com|org|net|io|dev|aws|jp|cn)"
LINK = re.compile(
    rf"(?<!\\)\]\( *(?:<([^<>\n]{{1,2000}})>|({_TARGET}))(?: +[\"'][^\n]{{0,300}}?[\"'])? *\)"
    rf"|<([a-z][a-z0-9+.-]{{1,30}}:[^\s<>]{{1,2000}})>"
    rf"|(?<![a-z0-9])((?:https?://|www\.)(?:{_ADDRESS}+|[^\x00-\x7f\s][^\s<>\[\]]*)(?<![.,;:!?*_~]))"
    rf"|(?<![\w.@-])({_BARE_HOST}/{_ADDRESS}+(?<![.,;:!?*_~]))"
    rf"|^ {{0,3}}\[[^\]\n]{{1,200}}\]: *((?:[a-z][a-z0-9+.-]*:|/)[^\s<>]+) *$",
    re.I | re.M,
)
_LOCAL = re.compile(r"(?:^|\.)(?:localhost|local|internal|lan|home\.arpa)$")
_EXAMPLE = re.compile(
    r"(?:^|\.)(?:example(?:\.(?:com|org|net|co\.jp|jp))?|test|invalid)$"
    r"|^(?:[\w-]+\.)?(?:my|your)[-_]?(?:domain|site|app|company|api|bucket|host|server)[\w-]*\.\w+$"
)
_ENDPOINT = re.compile(r"\.(?:amazonaws\.com|cloudfront\.net|amazoncognito\.com|on\.aws)$")
_PLACEHOLDER = re.compile(
    r"123456789012|111122223333|example|abc\d*(?:def|123)|xxx|amzn-s3-demo|\b(?:my|your)|^bucket|-id\b"
)


@dataclass(frozen=True)
class Link:
    url: str
    start: int
    end: int
    source: int | None
    has_text: bool
    """It shows other words than its address, so a reader takes it for a reference."""


def links_in(prose: str, sources: Mapping[int, Source]) -> Iterator[Link]:
    """In text whose code is blanked out. A link with text starts at its closing bracket."""
    by_page = {page_of(source.url): source.id for source in sources.values() if source.url}
    by_url = {source.url: source.id for source in sources.values()}
    for match in LINK.finditer(prose):
        url = next(group for group in match.groups() if group)
        hides = bool(match[6] or (match[0][0] == "]" and not prose.endswith(url, 0, match.start())))
        page = page_of(url)
        source = by_url.get(url) or by_page.get(page) or by_page.get(page.partition("?")[0].rstrip("/"))
        yield Link(url, *match.span(), source, hides)


def is_only_an_address(link: Link, prose: str, source_hosts: set[str]) -> bool:
    """A local address, an example, or a pattern with a part to fill in."""
    host = host_of(link.url)
    if link.url.startswith("#") or _is_local(host):
        return True
    if link.has_text or host in source_hosts:
        return False
    to_fill_in = re.match(r"[.\-_]?[<{\[](?!\^?\d)", prose[link.end : link.end + 4]) or "$" in host
    endpoint = _ENDPOINT.search(host) and _PLACEHOLDER.search(page_of(link.url).lower())
    return bool(to_fill_in or endpoint or _EXAMPLE.search(host) or link.url.startswith(("s3:", "arn:")))


def host_of(url: str) -> str:
    authority = re.split(r"[/?\\]", page_of(url))[0].rpartition("@")[2]
    return re.sub(r":(?:\d+|port)$", "", authority).strip("[]")


def _is_local(host: str) -> bool:
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return bool(_LOCAL.search(host))
