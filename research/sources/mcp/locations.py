"""Finds where a hit comes from: its web address, or the path of its file."""

import re
from typing import Any
from urllib.parse import unquote, urlsplit

from research.config.settings import is_web_url

# Keys are compared in lower case and without `_`, and listed with the best first.
URL_KEYS = (
    "url",
    "link",
    "href",
    "htmlurl",
    "weburl",
    "sourceurl",
    "contenturl",
    "permalink",
    "uri",
    "source",
)
PATH_KEYS = ("path", "filepath", "relativepath", "file", "filename")

_LONGEST_HEAD = 2000
_URI = r"[a-z][a-z\d]{1,9}://(?:[^\s<>()\[\]`*|\"]|\([^\s()]*+\))++"
_EXTENSION = (
    r"\.(?:md|mdx|markdown|txt|rst|adoc|org|html?|pdf|docx?|pptx?|xlsx?|csv|json|ya?ml|toml|ipynb|py)"
)
# Where a name has no folder, only a known extension tells it from "example.com" or "Node.js".
_PATH = rf"(?:[A-Z]:)?(?:[\w.~@%+-]*+[/\\])++[\w.@%+-]+\.[A-Za-z]\w{{0,4}}|[\w.@%+-]+{_EXTENSION}"
# Between brackets or backticks, a path may also hold spaces and dashes.
_PATH = rf"(?<=[(`])[\w.~-]*+/[^()`:]{{1,300}}?{_EXTENSION}(?=[)`])|{_PATH}"
_LOCATION = re.compile(
    rf"(?<![\w./\\~@%+-])(?:(?P<uri>{_URI})|(?P<path>{_PATH})(?![\w/])(?:#\S+|:\d+(?:-\d+)?)?)"
)
_SPACED_PATH = re.compile(
    rf"(?P<path>(?:[A-Z]:)?[^:\s(\[`*<][^:(\[`*]{{0,300}}?{_EXTENSION})(?::\d+)?(?=:|$)"
)
_FIELD_START = re.compile(r"(?:.*(?:[(\[`*<|\t]|[-–—=:\] ] ))?")
_FIELD_ENDS = (*":)]`*>|\t", *(f" {mark}" for mark in "-–—=|([ "))
_LINK = re.compile(r"(?<!!)\[(?P<title>[^\[\]]{1,400})\]\((?!#)<?(?P<target>(?:[^()<>]|\([^()]*+\))++)>?\)")
_SCORE = re.compile(r"[(\[](?:score|relevance|similarity)\b[^()\[\]]*[)\]]", re.I)
_AROUND = " \t*`<>|:–—-="


def web_url(value: Any) -> str | None:
    url = value.strip().replace(" ", "%20") if isinstance(value, str) else ""
    return url if is_web_url(url) else None


def url_of(hit: dict[str, Any]) -> str | None:
    fields = fields_of(hit)
    return next((url for key in URL_KEYS if (url := web_url(fields.get(key)))), None)


def path_of(hit: dict[str, Any]) -> str | None:
    """The path or other identifier of a hit that is not on the web."""
    texts = {key: value.strip() for key, value in fields_of(hit).items() if isinstance(value, str)}
    named = [texts.get(key, "") for key in PATH_KEYS]
    named += [text for key in URL_KEYS if "/" in (text := texts.get(key, "")) or is_file(text)]
    path = next(filter(None, named), "")
    return unquote(path.removeprefix("file://")) if path.startswith("file://") else path or None


def page_name(url: str) -> str:
    """The last part of the path. It stays when a guide moves, and changes when a missing page redirects."""
    return urlsplit(url).path.rstrip("/").rpartition("/")[2].casefold().removesuffix(".html")


def is_file(text: str) -> bool:
    return len(text) < _LONGEST_HEAD and bool(_LOCATION.fullmatch(text) or _SPACED_PATH.fullmatch(text))


def location_in(line: str, is_marked: bool = False, is_labelled: bool = False) -> dict[str, str]:
    """The `url` or path in a line that could be a hit's first, with any `title` before it and `text` after.

    It is empty for a sentence that only mentions one. `is_marked` says that the line had a bullet, a number
    or a heading's mark, and `is_labelled` that it had a label such as "URL:".
    """
    head = line[:_LONGEST_HEAD]
    found = _LINK.search(head)
    if found and "://" not in head[: found.start()]:
        url = found["target"].partition(' "')[0]
        start = found.start()
        title = None if head[:start].strip(_AROUND) else found["title"]
    else:
        spaced = _SPACED_PATH.match(head)
        if spaced and not (is_labelled or "/" in head.split()[0] or head[spaced.end() :].startswith(":")):
            spaced = None
        if not (found := spaced or _LOCATION.search(head)):
            return {"url": head} if is_labelled and "/" in head and " " not in head else {}
        start = _start_of(found, is_marked)
        title = None
        url = head[start : found.end("path")] if found["path"] else found["uri"].rstrip(".,:;")
    before, after = head[:start], line[found.end() :]
    if before.rstrip(" `").endswith(("(", "[")):
        before, after = before.rstrip(" `")[:-1], after.lstrip("`").removeprefix(")").removeprefix("]")
    elif before.rstrip()[-1:].isalnum() and not (is_marked and found[0][-1] != "." and not after.strip()):
        return {}
    if _is_tag(before):
        before = ""
    after = _SCORE.sub("", after)
    if not (is_marked or is_labelled) and re.match(r"[.,]| +\w", after):
        return {}
    fields = {"url": url, "title": (title or before).strip(_AROUND), "text": after.strip().lstrip(_AROUND)}
    return {key: value for key, value in fields.items() if value}


def _is_tag(text: str) -> bool:
    """Whether the text is only a tag in brackets, such as `[notes]`, which is no title."""
    return text.startswith("[") and text.rstrip().endswith("]") and text.count("[") == 1


def _start_of(found: re.Match[str], is_marked: bool) -> int:
    """Where a path begins, which is before the match if it holds spaces, as `Team notes/rota.md` does.

    The words before the match belong to the path if together they fill a field and do not read as prose.
    """
    field = _FIELD_START.match(found.string, 0, found.start())
    is_relative = re.match(r"\w(?!:)", found["path"] or "")
    ends_field = found.end() == len(found.string) or found.string.startswith(_FIELD_ENDS, found.end())
    if not (field and is_relative and ends_field):
        return found.start()
    words = found.string[field.end() : found.start()]
    is_name = "/" in words or ((is_marked or field.end()) and not words[:1].islower())
    return field.end() if is_name and "://" not in words else found.start()


def fields_of(table: dict[str, Any]) -> dict[str, Any]:
    return {folded(key): value for key, value in table.items()}


def folded(key: str) -> str:
    return key.lower().replace("_", "").replace(" ", "")
