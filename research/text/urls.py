"""Finds the web addresses in a text, and tells which page and host an address leads to."""

import re
from collections.abc import Iterator
from functools import cache
from threading import Lock
from typing import Any, NamedTuple
from urllib.parse import unquote

# linkify-it expects a space on each side of an address, but Japanese, a citation, a JSON string's quote or a
# table's bar may touch one. So it is given the runs of characters between those. A host may be in any script.
# The runs are kept short, since linkify-it can take quadratic time.
_RUN = re.compile(r"(?:(?<=://)[^\x00-\x7f\s][^\s<>\[\]]{0,200}+|(?!\*\*)[!#-;=?-Z^_a-z~]){1,4000}+")
# Without a scheme, other endings are more often those of files, as in setup.py/setup.cfg.
_COMMON_DOMAINS = ("com", "org", "net", "io", "dev", "aws", "jp", "cn")
_LONGEST = 4000
_FINDER_IN_USE = Lock()


class Url(NamedTuple):
    start: int
    end: int
    text: str


def urls_in(text: str, *, mail: bool = False) -> Iterator[Url]:
    """The web addresses in a text, in order. With `mail`, also the mail addresses.

    A host without a scheme counts only if it begins with www or a path follows it. Alone, a host such as
    lambda.amazonaws.com is more often a name than a link.
    """
    signs = ("://", "www.", *(f".{domain}/" for domain in _COMMON_DOMAINS), *(["@"] if mail else []))
    if not _has_any(text, signs):
        return
    for run in _RUN.finditer(text):
        # Most runs are plain words, and the first test rules them out quickly.
        if not (("." in run[0] or "/" in run[0]) and _has_any(run[0], signs)):
            continue
        for match in _matches(run[0]):
            found = run[0][match.index : match.last_index].rstrip(".,;:!?*_~")
            is_wanted = mail if match.schema == "mailto:" else _is_web_address(match.schema, found)
            if is_wanted:
                start = run.start() + match.index
                yield Url(start, start + len(found), found)


def url_limit(text: str, at: int) -> int:
    """Where an address that includes the offset `at` ends at the latest."""
    run = _RUN.match(text, at)
    return run.end() if run else at


def may_become_a_link(word: str) -> bool:
    """Whether a Markdown viewer might make a link of it. That includes a host alone and a mail address."""
    return any(sign in word for sign in (".", ":", "//")) and bool(_matches(word))


def page_of(url: str) -> str:
    """An address without the parts that do not change which page it is."""
    scheme, separator, rest = url.partition("://")
    if separator and scheme.lower() in ("http", "https"):
        url = rest
    host, slash, path = url.partition("#")[0].partition("/")
    return (host.lower() + slash + unquote(path)).rstrip("/")


def host_of(url: str) -> str:
    """In lower case, without a user or a port. As in a browser, a backslash ends the host."""
    authority = page_of(url)
    for separator in "/?\\":
        authority = authority.partition(separator)[0]
    authority = authority.rpartition("@")[2]
    host, colon, port = authority.rpartition(":")
    return (host if colon and (port.isdecimal() or port == "port") else authority).strip("[]")


def _has_any(text: str, signs: tuple[str, ...]) -> bool:
    text = text.lower()
    return any(sign in text for sign in signs)


def _is_web_address(scheme: str, address: str) -> bool:
    if scheme:
        return scheme in ("http:", "https:")
    host, _, path = address.lower().partition("/")
    return host.startswith("www.") or (bool(path) and host.rpartition(".")[2] in _COMMON_DOMAINS)


def _matches(text: str) -> list[Any]:
    # linkify-it finds no host that has an underscore, though browsers open those.
    # An underscore at either end of the text is emphasis.
    text = text[:_LONGEST].rstrip("_")
    text = text.lstrip("_").replace("_", "-").rjust(len(text))
    with _FINDER_IN_USE:  # It keeps the state of a search in itself.
        found = _finder().match(text)
        # Nor does it find an address that a letter or a symbol touches, as in url=https://example.com.
        if not found and (start := text.find("http")) > 0:
            found = _finder().match(text[start:].rjust(len(text)))
    return found or []


@cache
def _finder() -> Any:
    from linkify_it import LinkifyIt

    return LinkifyIt().tlds(list(_COMMON_DOMAINS), True)
