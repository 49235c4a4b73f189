"""Recognises the hits, pages, errors and empty results in the JSON that MCP tools answer with."""

import json
import re
from datetime import date
from typing import Any
from urllib.parse import urlsplit

from research.probe.plain import NESTING, TOO_DEEP, plain_data
from research.sources.mcp.locations import PATH_KEYS, URL_KEYS, fields_of, folded, is_file, path_of, url_of
from research.text.display import as_json
from research.text.word_lists import has_phrase, starts_with, word_lists

# Keys are compared in lower case and without `_`, and listed with the best first.
_TITLE = ("title", "name", "heading")
_PASSAGE = ("context", "content", "pagecontent", "text", "chunk", "snippet", "excerpt", "passage", "body")
_TEXT = (*_PASSAGE, "ex", "markdown", "preview", "summary", "description")
_DATE = ("published", "publishedat", "publisheddate", "date", "updated", "updatedat")
_RANK = ("rankorder", "rank", "score", "id")
_KNOWN = {*URL_KEYS, *PATH_KEYS, *_TITLE, *_DATE, *_RANK, "status"}
_PARTS_OF_A_HIT = {"metadata", "source", "document", "payload", "chunk", "content"}
_PARTS_OF_A_HIT |= {"location", "s3location", "weblocation"}
_WRAPPERS = ("content", "result", "data", "response")
_LISTS = ("result", "results", "searchresults", "hits", "items", "matches", "documents", "data")
_STARTS = ("startindex", "offset", "start")
_ENDS = ("endindex", "nextstartindex", "nextoffset")
_CUT = ("truncated", "istruncated", "hasmore")
_PAGING = ("nexttoken", "nextcursor", "nextpagetoken", "nextpage")
_ERROR_KEYS = {"status", "statuscode", "errorcode", "message", "reason", "detail", "body", "content", "url"}
_ABOUT_THE_CALL = ("query", "queryid", "searchphrase", "status", "success", "ok", "count", "total", "facets")
_NEVER_PATHS = {*_KNOWN, *_TEXT, *_ABOUT_THE_CALL}

# A page may well begin with "Error handling" or "No more than", so only a short, single paragraph
# in one of these forms is taken for a message.
_LONGEST_MESSAGE = 600
_ERROR = re.compile(
    r"(?:\w*error|\w*exception)\s*:|error (?!handling)\w+ing\b|an? (?:\w+ )?error (?:has )?occurred"
    r"|(?:the )?(?:\w+ ){1,2}(?:failed|error|timed out)(?:\s*[:(]| with (?:status|code|error)| after \d|\.?$)"
    r"|(?:http )?[45]\d\d:? (?:bad |service unav|gateway|internal|unauth|forbid|too many)|service unavailable"
    r"|(?:failed|unable) to \w+|could not \w+|invalid url\b|(?:internal server error|too many requests"
    r"|rate limit exceeded|unauthorized|forbidden|access denied|(?:404 |page )?not found)\s*(?:[.:!]|$)",
    re.I,
)


def unwrapped(value: Any) -> Any:
    """The value inside JSON text and inside envelopes like `{"content": {"result": …}}`.

    Raises RecursionError past the limit on nesting.
    """
    for _ in range(NESTING):
        if isinstance(value, dict) and len(value) == 1 and (inner := fields_of(value)).keys() & {*_WRAPPERS}:
            (value,) = inner.values()
        elif isinstance(value, str) and value.lstrip().startswith(("{", "[", '"', "null")):
            try:
                value = json.loads(value)
            except ValueError:
                return value
            # Structured content has been cut at the limit already, so look for the mark of a cut.
            if json.dumps(TOO_DEEP) in json.dumps(plain_data(value, str)):
                break
        else:
            return value
    raise RecursionError


def hits_in(value: Any, is_search: bool) -> list[dict[str, Any]]:
    """The search hits or pages in the value, with or without URLs. It is empty for any other shape."""
    if isinstance(value, list):
        items = [_flat(item, is_search) for item in value if isinstance(item, dict)]
        return items if any(_is_hit(item, is_search) for item in items) else []
    if not isinstance(value, dict):
        return []
    hit = _flat(value, is_search)
    fields = fields_of(value)
    is_located = url_of(hit) or is_file(path_of(hit) or "")
    if is_located and _first(hit, _TEXT) and not fields.keys() & {*_LISTS}:
        return [hit]
    # A list of links beside other facts is part of those facts, unless this is a search.
    takes_any = is_search or sum(map(bool, fields.values())) == 1
    return [
        hit
        for key, item in fields.items()
        if key in (*_LISTS, *_WRAPPERS) or takes_any
        for hit in hits_in(item, is_search)
    ]


def error_in(value: Any) -> str | None:
    """The reason, if the value is an error that was sent as a success."""
    if isinstance(value, list):
        errors = [error_in(item) for item in value]
        return errors[0] if errors and all(errors) else None
    if not isinstance(value, dict):
        return None
    fields = fields_of(value)
    status = str(fields.get("status", fields.get("statuscode", ""))).lower()
    stated = fields.get("errormessage") or fields.get("error")
    flagged = fields.get("success") is False or fields.get("ok") is False or fields.get("iserror") is True
    # A record with a failed status, such as a deployment's, is a fact and not an error.
    bare = fields.keys() <= _ERROR_KEYS or {"url", "content"} <= fields.keys()
    coded = fields.get("errorcode") or re.fullmatch(r"error|fail(?:ed|ure)|[45]\d\d", status)
    if stated or flagged or (bare and coded):
        reasons = (fields.get(key) for key in ("errormessage", "error", "message", "content", "errorcode"))
        reason = next((text for text in reasons if text and isinstance(text, str)), None)
        return reason or as_json(value)
    message = message_in(value)
    return message if says_error(message) else None


def message_in(value: Any) -> str:
    """The text of a value such as `{"status": 200, "message": "…"}`, which holds nothing else."""
    fields = fields_of(value) if isinstance(value, dict) else {}
    message = fields.get("message")
    return message if isinstance(message, str) and fields.keys() <= _ERROR_KEYS else ""


def is_empty(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(is_empty, value))
    if isinstance(value, dict):
        fields = fields_of(value)
        lists = [fields[key] for key in _LISTS if isinstance(fields.get(key), list)]
        if lists and not any(lists):
            return True
        if any(isinstance(item, list | dict) for item in fields.values()):
            fields = {key: item for key, item in fields.items() if key not in _ABOUT_THE_CALL}
        return all(map(is_empty, fields.values()))
    return value is None or (isinstance(value, str) and (not value.strip() or says_nothing_found(value)))


def without_paging(value: Any) -> tuple[Any, list[tuple[str, Any]]]:
    """The value without its paging tokens, and those of them that are set."""
    if not isinstance(value, dict):
        return value, []
    tokens = [(key, token) for key, token in value.items() if folded(key) in _PAGING and token]
    return {key: item for key, item in value.items() if folded(key) not in _PAGING}, tokens


def is_message(text: str) -> bool:
    return len(text) <= _LONGEST_MESSAGE and "\n\n" not in text


def says_error(text: str) -> bool:
    if not is_message(text):
        return False
    return bool(_ERROR.match(text)) or has_phrase(text, word_lists(__file__)["japanese_errors"])


def says_nothing_found(text: str) -> bool:
    return is_message(text) and starts_with(text, word_lists(__file__)["nothing_found"])


def requests_in(arguments: dict[str, Any]) -> list[dict[str, Any]]:
    """The requests for pages in a call, which are flat or in the Knowledge server's `requests`."""
    requests = arguments.get("requests")
    asked = requests if isinstance(requests, list) else [arguments]
    return [request for request in asked if isinstance(request, dict) and url_of(request)]


def start_of(record: dict[str, Any]) -> int | None:
    """Where in its page a request, or a hit, begins."""
    return _place(record, _STARTS)


def end_of(hit: dict[str, Any]) -> int | None:
    return _place(hit, _ENDS)


def is_cut(hit: dict[str, Any]) -> bool:
    fields = fields_of(hit)
    return any(fields.get(key) is True for key in _CUT)


def _place(record: dict[str, Any], keys: tuple[str, ...]) -> int | None:
    places = map(str, map(fields_of(record).get, keys))
    return next((int(place) for place in places if place.isdecimal() and len(place) < 15), None)


def title_of(hit: dict[str, Any]) -> str:
    return _first(hit, _TITLE)


def text_of(hit: dict[str, Any]) -> str:
    """Its text. A hit that has none under a usual key gives its other fields."""
    if text := _first(hit, _TEXT):
        return text
    if any(isinstance(value, str | None) for key, value in fields_of(hit).items() if key in _TEXT):
        return ""
    others = {key: item for key, item in hit.items() if folded(key) not in _KNOWN and not is_empty(item)}
    return as_json(others) if others else ""


def date_of(hit: dict[str, Any]) -> str | None:
    """An announcement from the Knowledge server has no date, but its address has the year and month."""
    try:
        return date.fromisoformat(_first(hit, _DATE)[:10]).isoformat()
    except ValueError:
        return _month_announced(url_of(hit) or "")


def _month_announced(url: str) -> str | None:
    """As YYYY-MM, if this is an address of What's New with AWS, in any language."""
    address = urlsplit(url)
    if address.hostname != "aws.amazon.com":
        return None
    year_and_month = "-".join(address.path.partition("/about-aws/whats-new/")[2].split("/")[:2])
    try:
        return f"{date.fromisoformat(f'{year_and_month}-01'):%Y-%m}"
    except ValueError:
        return None


def confidence_of(value: Any) -> float | None:
    given = value.get("confidence") if isinstance(value, dict) else None
    return given if isinstance(given, float) and 0 <= given <= 1 else None


def _flat(item: dict[str, Any], is_search: bool) -> dict[str, Any]:
    """The item, with the fields that search engines and vector stores nest inside it brought to the top."""
    flat = dict(item)
    for key, inner in item.items():
        if isinstance(inner, dict) and folded(key) in _PARTS_OF_A_HIT:
            del flat[key]
            flat = _flat(inner, False) | flat
    if is_search and not fields_of(flat).keys() & {*PATH_KEYS}:
        # Some servers shorten their keys to save tokens, so a path is also recognised by its value.
        unknown = (it for key, it in flat.items() if isinstance(it, str) and folded(key) not in _NEVER_PATHS)
        if path := next((text for text in unknown if "://" not in text and is_file(text)), None):
            flat["path"] = path
    return flat


def _is_hit(item: dict[str, Any], is_search: bool) -> bool:
    keys = fields_of(item).keys()
    has_title = bool(keys & {*_TITLE})
    has_text = bool(keys & {*_TEXT})
    if url_of(item):
        return has_title or has_text or is_search
    if (path := path_of(item)) and (is_search or (has_text and is_file(path))):
        return bool(text_of(item))
    if keys & {"url", "link"} and (has_title or has_text):
        return True
    titled = "skillname" in keys or ("title" in keys and has_text)
    return "rankorder" in keys or (is_search and titled)


def _first(hit: dict[str, Any], keys: tuple[str, ...]) -> str:
    fields = fields_of(hit)
    texts = (fields.get(key) for key in keys)
    return next((text.strip() for text in texts if isinstance(text, str) and text.strip()), "")
