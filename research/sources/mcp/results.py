"""Turns an MCP tool's result into passages, and into a remark on whatever is not a source."""

import re
import zlib
from dataclasses import dataclass, field
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from research.config import limits
from research.probe.plain import NESTING, encodable, plain_data
from research.run.events import Span
from research.sources.closeness import Closeness, remark_on
from research.sources.mcp import json_hits
from research.sources.mcp.locations import fields_of, is_file, page_name, path_of, url_of, web_url
from research.sources.mcp.text_hits import (
    is_lead_in,
    json_records,
    tabular_records,
    text_records,
    zipped_records,
)
from research.sources.outages import TOO_LARGE
from research.sources.passages import Found, Passage
from research.text.display import as_json, one_line
from research.text.stems import stems
from research.text.words import terms

if TYPE_CHECKING:
    from mcp import types

_NOTHING = "Nothing was found."
_MOST_REMARKS = 20
_REMARK_CHARACTERS = 600
_MOST_PASSAGES = 100
_WORDS_OF_A_LONG_SEARCH = 4
_OPENING_QUOTES = "\"'`“‘„«「『"
# The awslabs documentation server, the `fetch` server and our own reference wrap a page in notes.
_PREAMBLE = re.compile(
    r"\s*(?:<e>[^<]*</e>\s*|Content type [^\n]*\n)?"
    r"(?:AWS Documentation from (\S+):[ \t]*\n\n?|Contents of (\S+):[ \t]*\n)"
)
_NOTE = re.compile(
    r"(?:<(?:e|error)>([^<]*)</(?:e|error)>"
    r"|\[(The page goes on[^][]*|(?i:[\w. ]{0,20}truncated[^][]{0,200}))\])\s*\Z"
)


@dataclass(frozen=True)
class McpCall:
    server: str
    tool: str
    arguments: dict[str, Any]

    @property
    def name(self) -> str:
        return one_line(encodable(f"{self.server}: {self.tool}"), 300)

    @property
    def title(self) -> str:
        """A title for a result that is not a page."""
        given = ", ".join(f"{name}={_json(value)}" for name, value in sorted(self.arguments.items()))
        whole = encodable(f"{self.name}({given})")
        title = one_line(whole, 300)
        # Numbering tells such results apart by their titles, which must differ when cut short too.
        return title if title == whole else f"{title} #{zlib.crc32(whole.encode()):08x}"

    @property
    def page(self) -> str | None:
        """The one page that the call asked for, if it did."""
        requests = json_hits.requests_in(self.arguments)
        return url_of(requests[0]) if len(requests) == 1 else None

    @property
    def file(self) -> str | None:
        """The one file that the call read, if it did."""
        path = path_of(self.arguments)
        return path if path and is_file(path) and not (self.page or self.is_search) else None

    @property
    def is_search(self) -> bool:
        has_query = fields_of(self.arguments).keys() & {"query", "q", "question", "keywords"}
        return bool(has_query) or "search" in self.tool.lower()


def read_result(result: "types.CallToolResult", call: McpCall) -> Found:
    texts = [text for block in result.content if (text := _text_of(block))]
    structured = "" if result.structured_content is None else _json(result.structured_content)
    parser = _ResultParser(call)
    unread = [block for block in result.content if block.type != "text" and not _text_of(block)]
    for link in (block for block in unread if block.type == "resource_link"):
        parser.note(
            f"Not a source until it is read, as it is only a link: {link.title or link.name} {link.uri}"
        )
    if any(block.type != "resource_link" for block in unread):
        parser.note("Images, audio and files in the result were left out.")
    return _read(texts, structured, parser, result.is_error)


def read_text(text: str, call: McpCall, is_error: bool = False) -> Found:
    return _read([text], "", _ResultParser(call), is_error)


def _read(texts: list[str], structured: str, parser: "_ResultParser", is_error: bool) -> Found:
    if max(sum(map(len, texts)), len(structured)) > limits.TOOL_RESULT_CHARACTERS:
        return Found(remark=TOO_LARGE, failed=True)
    if is_error:
        parser.fail(" ".join(texts) or structured or "The server gave no reason.")
        return parser.found()
    try:
        values = [json_hits.unwrapped(text) for text in texts]
        parser.read_all(values, json_hits.unwrapped(structured))
    except RecursionError:
        reason = f"The result is nested deeper than the limit of {NESTING} levels."
        return Found(remark=reason, failed=True, error=reason)
    return parser.found()


def failure(reason: str) -> Found:
    """The result of a call that the server refused or could not carry out."""
    return Found(remark=f"The call failed: {reason}", failed=True, error=reason)


@dataclass
class _ResultParser:
    call: McpCall
    passages: list[Passage] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    _waiting: list[dict[str, Any]] = field(init=False)
    """The call's requests for pages that no hit has answered yet."""

    def __post_init__(self) -> None:
        self._waiting = [] if self.call.is_search else json_hits.requests_in(self.call.arguments)

    def found(self) -> Found:
        remarks = self.remarks[:_MOST_REMARKS]
        if len(self.remarks) > _MOST_REMARKS:
            remarks.append(f"{len(self.remarks) - _MOST_REMARKS} more notes were left out.")
        if len(self.passages) > _MOST_PASSAGES:
            remarks.append(f"Only the first {_MOST_PASSAGES} of {len(self.passages):,} results were kept.")
        remark = encodable("\n".join(remarks)) or ("" if self.passages else _NOTHING)
        passages = tuple(self.passages[:_MOST_PASSAGES])
        if self.errors and not passages:
            return Found(remark=remark, failed=True, error=encodable(" ".join(self.errors[:_MOST_REMARKS])))
        return Found(passages, remark=remark)

    def fail(self, reason: str) -> None:
        failed = failure(one_line(reason, _REMARK_CHARACTERS))
        self.errors.append(failed.error)
        self.remarks.append(failed.remark)

    def read_all(self, values: list[Any], structured: Any) -> None:
        """Structured content repeats the text, so only the more useful of the two is read."""
        if not any(values) or any(map(json_hits.text_of, self._hits(structured))):
            values = [structured]
        if all(isinstance(value, str) for value in values):
            values = ["\n\n".join(values)]
        # Servers that are built on the SDK send each item of a list as a block of its own.
        records = [value for value in values if isinstance(value, dict)]
        if len(records) > 1 and (len(records) == len(values) or self._hits(records)):
            is_list = self._hits(records) or not any(map(self._hits, records))
            values = [
                *(it for it in values if not isinstance(it, dict)),
                *([records] if is_list else records),
            ]
        has_hits = any(map(self._hits, values))
        for value in values:
            if isinstance(value, str) and has_hits and is_lead_in(value):
                self.note(value)
            elif isinstance(value, str):
                self._read_text(value)
            else:
                self._read_json(value)

    def _hits(self, value: Any) -> list[dict[str, Any]]:
        return json_hits.hits_in(value, self.call.is_search)

    def note(self, text: str) -> None:
        if remark := one_line(text, _REMARK_CHARACTERS):
            self.remarks.append(remark)

    def _read_json(self, value: Any) -> None:
        value, paging = json_hits.without_paging(value)
        if hits := self._hits(value) or (self.call.is_search and self._hits(zipped_records(value))):
            for hit in hits:
                self._read_hit(hit)
            if (confidence := json_hits.confidence_of(value)) is not None:
                self.remarks.append(remark_on(Closeness.of(100 * confidence)))
        elif reason := json_hits.error_in(value):
            self.fail(reason)
        elif self.call.file and isinstance(value, dict) and isinstance(value.get("content"), str):
            self._read_hit(value | {"path": self.call.file})
        elif not (json_hits.is_empty(value) or self._read_listing(_joined(value))):
            self._add_whole(_json(value), json_hits.message_in(value))
        # These remarks are never shortened, since a token that is cut short is of no use.
        self.remarks += [f"There is more: call again with {name}={_json(token)}." for name, token in paging]

    def _read_text(self, written: str) -> None:
        url = self.call.page
        if preamble := _PREAMBLE.match(written):
            written = written[preamble.end() :]
            if url and not (url := self._served(url, preamble[1] or preamble[2])):
                return
        hit: dict[str, Any] = {}
        if note := _NOTE.search(written):
            written = written[: note.start()].removesuffix("\n\n")
            self.note(note[1] or note[2] or "")
            hit = _cut_in(note[0])
        hit["text"] = written
        text = written.strip()
        if json_hits.says_error(text) or (url and not (preamble or note) and _only_repeats(text, url)):
            self.fail(text)
        elif json_hits.says_nothing_found(text):
            self.note(text)
        elif self.call.file and text:
            self._read_hit(hit | {"path": self.call.file})
        elif text and not ((self.call.is_search or not url) and self._read_listing(text)):
            text = self._past_lead_in(text)
            if url:
                self._add(_page_title(text, url), url, text, hit, self._request_for(self.call.page))
            else:
                self._add_whole(text, text, _spans(hit, None))

    def _add_whole(self, text: str, message: str, read: tuple[Span, ...] = ()) -> None:
        """Makes one source of a result that holds no hits, unless it is only a `message` about a search."""
        if self.call.is_search and message and _is_about_the_search(message, self.call):
            self.note(f"Not a source, as it says nothing of what was searched for: {message}")
        else:
            self.passages.append(
                Passage(self.call.title, None, encodable(text), tool=self.call.name, read=read)
            )

    def _past_lead_in(self, text: str) -> str:
        """A line that announces hits may repeat the query, and would then seem to answer it best."""
        line, _, rest = text.partition("\n")
        stands_apart = line.endswith(":") or rest.startswith("\n")
        if not (self.call.is_search and rest and stands_apart and is_lead_in(line.rstrip(":"))):
            return text
        self.note(line)
        return rest.strip()

    def _read_listing(self, text: str) -> bool:
        """Reads the text as a list of hits, if it is one, and returns whether it was."""
        values, others = json_records(text)
        hits = self._hits(values) or [hit for value in values for hit in self._hits(value)]
        if not hits and self.call.is_search:
            hits = self._hits(tabular_records(text))
            others = ""
        if not hits:
            hits, others = text_records(text, self.call.is_search)
        if not hits:
            return False
        self.note(others)
        for hit in hits:
            self._read_hit(hit)
        return True

    def _read_hit(self, hit: dict[str, Any]) -> None:
        url = url_of(hit)
        title = json_hits.title_of(hit)
        if reason := json_hits.error_in(hit):
            self.fail(f"{url}: {reason}" if url else reason)
        elif url is None and json_hits.says_error(title):
            self.fail(title)
        elif url is None:
            self._read_local_hit(hit, title)
        elif served := self._served(url, hit.get("redirected_url")):
            if not (text := json_hits.text_of(hit) or title):
                self.remarks.append(f"{served} has no text.")
                return
            self._add(title or _page_title(text, served), served, text, hit, self._request_for(url))
            if json_hits.is_cut(hit):
                end = json_hits.end_of(hit)
                resume = "with a higher limit" if end is None else f"with start_index={end}"
                self.remarks.append(f"{served} goes on: read it again {resume}.")

    def _request_for(self, url: str | None) -> dict[str, Any] | None:
        """The request that this page answers. One call may ask for several parts of a page."""
        at = next((at for at, each in enumerate(self._waiting) if url_of(each) == url), None)
        return None if at is None else self._waiting.pop(at)

    def _read_local_hit(self, hit: dict[str, Any], title: str) -> None:
        """A hit that is not on the web is named by its path if it has one, so that a file gets one number."""
        name = path_of(hit) or title
        text = json_hits.text_of(hit)
        # The Knowledge server mixes in advertisements for its skills.
        if name and text and "skill_name" not in hit:
            heading = "" if title in name or title in text else f"{title}\n\n"
            request = self.call.arguments if self.call.file == name else None
            self._add(f"{self.call.server}: {name}", None, heading + text, hit, request)
        else:
            self.note(f"Not a source, as it has no address or no text: {_json(hit)}")

    def _served(self, asked: str, sent: Any) -> str | None:
        """The address of the page that came back, or None if the server says that it is another page."""
        served = web_url(sent) or asked
        if page_name(served) == page_name(asked):
            return served
        self.remarks.append(
            f"{asked} does not exist, or has moved: the server sent {served} in its place, so neither "
            "is a source. Search for the right page, or read that one by its own address."
        )
        return None

    def _add(
        self, title: str, url: str | None, text: str, hit: dict[str, Any], request: dict[str, Any] | None
    ) -> None:
        if read := _spans(hit, request):
            # Where a page was cut, its white space is kept, so that the parts can be joined again.
            [(start, end)] = read
            written = next((it for it in hit.values() if isinstance(it, str) and it.strip() == text), text)
            text = written if start else written.lstrip()
            text = text if end else text.rstrip()
        title, published = one_line(encodable(title), 400), json_hits.date_of(hit)
        self.passages.append(Passage(title, url and encodable(url), encodable(text), published, read=read))


def _spans(hit: dict[str, Any], request: dict[str, Any] | None) -> tuple[Span, ...]:
    """Which part of its page a hit is. Nothing is known of one that was neither asked for nor cut."""
    is_cut = json_hits.is_cut(hit)
    if request is None and not is_cut:
        return ()
    start = json_hits.start_of(request or hit) or 0
    end = json_hits.end_of(hit) or start + len(json_hits.text_of(hit))
    return ((start, max(end, start + 1) if is_cut else None),)


def _cut_in(note: str) -> dict[str, Any]:
    """A note such as "Content truncated. Call again with start_index=5000", as the fields of a hit."""
    before, resumes, rest = note.lower().partition("start_index")
    end = "".join(takewhile(str.isdecimal, rest.lstrip("=: of")))
    return {"truncated": bool(resumes) or "truncated" in before, "end_index": end}


def _only_repeats(text: str, url: str) -> bool:
    """In any language, one short line around the address that was asked for is a message and not the page."""
    return json_hits.is_message(text) and url in text and "\n" not in text and not text.startswith("#")


def _is_about_the_search(text: str, call: McpCall) -> bool:
    """Whether the text is a short message that has no word of the search, except where it repeats the search.

    In any language, that is how a server reports an error or an empty result without marking it as one.
    """
    if not json_hits.is_message(text):
        return False
    values = (value if isinstance(value, list) else [value] for value in call.arguments.values())
    phrases = [each for listed in values for each in listed if isinstance(each, str)]
    for phrase in phrases:
        # An answer may well hold a short phrase as it stands, so that counts as repeated only in quotes.
        is_long = len(terms(phrase)) >= _WORDS_OF_A_LONG_SEARCH
        for repeated in [phrase] if is_long else [quote + phrase for quote in _OPENING_QUOTES]:
            text = text.replace(repeated, " ")
    wanted = set(filter(_is_telling, stems(" ".join(phrases))))
    return bool(wanted) and wanted.isdisjoint(stems(text))


def _is_telling(word: str) -> bool:
    """Words of one or two letters occur in any text, and so does hiragana, which mostly spells grammar."""
    if word.isascii():
        return len(word) > 2 or not word.isalpha()
    return not any("ぁ" <= character <= "ゖ" for character in word)


def _text_of(block: "types.ContentBlock") -> str:
    from mcp import types

    match block:
        case types.TextContent():
            return block.text
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            hit = {"url": str(resource.uri), "text": resource.text}
            return _json(hit) if is_file(hit["url"]) else resource.text
        case types.ResourceLink() if (block.description or "").strip():
            return _json({"url": block.uri, "title": block.title or block.name, "text": block.description})
    return ""


def _page_title(text: str, url: str) -> str:
    """The page's first large heading, or else its address."""
    for line in text[:2000].split("\n"):
        marks, _, heading = line.partition(" ")
        if marks in ("#", "##", "###") and heading.strip():
            return heading.strip()
    return url


def _joined(value: Any) -> str:
    """A list of texts as one text."""
    return "\n\n".join(value) if isinstance(value, list) and all(isinstance(it, str) for it in value) else ""


def _json(value: Any) -> str:
    return as_json(plain_data(value, str))
