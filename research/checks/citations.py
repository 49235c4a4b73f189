"""Checks that an answer's citations and links lead to retrieved sources, and that its figures occur there.

It does not check that a claim is true.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from urllib.parse import unquote

from markdown_it import MarkdownIt

from research.events import Finding
from research.records import Source
from research.text import one_line

_NUMBERS = r"\d{1,6}(?: ?[,、;–-] ?\d{1,6}){0,50}"
CITATION = re.compile(rf"(?<!\\)[\[【［]\^?({_NUMBERS})[\]】］]")
_TARGET = r"(?:[^\s()]|\([^\s()]{0,200}\)){1,2000}"
_ADDRESS = r"(?:[!#-&*-;=?-Z^_a-z~]|\([!-'*-~]{1,200}\))"
_LINK = re.compile(
    rf"(?<!\\)\]\( *(?:<([^<>\n]{{1,2000}})>|({_TARGET}))(?: +[\"'][^\n]{{0,300}}?[\"'])? *\)"
    rf"|<([a-z][a-z0-9+.-]{{1,30}}:[^\s<>]{{1,2000}})>"
    rf"|(?<![a-z0-9])((?:https?://|www\.){_ADDRESS}+(?<![.,;:!?*_~]))"
    rf"|^ {{0,3}}\[[^\]\n]{{1,200}}\]: *((?:[a-z][a-z0-9+.-]*:|/)[^\s<>]+) *$",
    re.I | re.M,
)
_CODE_SPAN = re.compile(r"(?<![`\\])(`{1,8})(?!`)[^\n]{1,2000}?(?<!`)\1(?!`)")
_SENTENCE_END = re.compile(rf"(?:[.!?](?=[\s\[])|[。！？])(?: ?{CITATION.pattern})*|\n")
_LIST_MARK = re.compile(r"^[\s>#*]*\d+[.)](?=\s|$)")
_FIGURE = r"\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?"
# The digits in S3, IPv6 and t3.micro are parts of names.
_CLAIMED_FIGURE = re.compile(rf"(?<![A-Za-z\d_])(?<!\d[.,])(?:{_FIGURE})")
_BLOCKS = MarkdownIt("commonmark", {"html": False}).disable("inline")


@dataclass(frozen=True)
class Checked:
    text: str
    """The answer, with whatever did not resolve marked in place."""
    cited: tuple[int, ...]
    findings: tuple[Finding, ...]


def check_citations(answer: str, sources: Mapping[int, Source]) -> Checked:
    answer = re.sub(r"\r\n?", "\n", answer)
    prose = without_code(answer)
    by_url = {_page(source.url): source.id for source in sources.values() if source.url}
    cited: set[int] = set()
    marks: list[tuple[int, str]] = []
    unverified: dict[str, Finding] = {}

    def reject(name: str, at: int, mark: str) -> None:
        marks.append((at, mark))
        detail = f"{name} leads to no retrieved source."
        around = one_line(answer[max(0, at - 120) : at].rpartition("\n")[2])
        unverified.setdefault(name, Finding("unverified_citation", detail, evidence=(around,)))

    for match in _LINK.finditer(prose):
        url = next(group for group in match.groups() if group)
        if _page(url) in by_url:
            cited.add(by_url[_page(url)])
        elif not url.startswith("#"):
            reject(f"The link {one_line(url)}", match.end(), " (⚠ unverified link)")
    prose = _LINK.sub(lambda match: match[0][0].ljust(len(match[0])), prose)
    for match in CITATION.finditer(prose):
        numbers = cited_numbers(match[1])
        cited.update(number for number in numbers if number in sources)
        if missing := [str(number) for number in numbers if number not in sources]:
            which = f" {', '.join(missing[:5])}" if len(numbers) > 1 else ""
            reject(f"The citation [{', '.join(missing[:5])}]", match.end() - 1, f" ⚠ unverified{which}")

    pieces, start = [], 0
    for at, mark in sorted(marks):
        pieces += [answer[start:at], mark]
        start = at
    findings = (*unverified.values(), *_unsupported_figures(prose, answer, sources))
    return Checked("".join(pieces) + answer[start:], tuple(sorted(cited)), findings)


def cited_numbers(inside: str) -> list[int]:
    """`1, 3-5` is 1, 3, 4 and 5."""
    numbers: list[int] = []
    for part in re.split("[,、;]", inside):
        ends = [int(end) for end in re.split("[–-]", part)]
        numbers += range(ends[0], ends[-1] + 1) if 0 < ends[-1] - ends[0] < 100 else ends
    return numbers


def renumbered(answer: str, numbers: Mapping[int, int]) -> str:
    """The answer citing the same sources under new numbers. Citations of the others are dropped."""
    prose = without_code(answer)

    def rewrite(match: re.Match[str]) -> str:
        if prose[match.start()] == " ":
            return match[0]
        return "".join(f"[{numbers[old]}]" for old in cited_numbers(match[1]) if old in numbers)

    return CITATION.sub(rewrite, answer)


def without_code(markdown: str) -> str:
    """The same text at the same offsets, with code blanked out."""
    lines = markdown.split("\n")
    for token in _BLOCKS.parse(markdown):
        if token.type in ("fence", "code_block") and token.map:
            for number in range(token.map[0], min(token.map[1], len(lines))):
                lines[number] = " " * len(lines[number])
    return _CODE_SPAN.sub(lambda match: " " * len(match[0]), "\n".join(lines))


def _unsupported_figures(prose: str, answer: str, sources: Mapping[int, Source]) -> Iterator[Finding]:
    @cache
    def figures_of(number: int) -> set[str]:
        source = sources[number]
        text = unicodedata.normalize("NFKC", f"{source.title}\n{source.published}\n{source.text}")
        return {_value(figure) for figure in re.findall(_FIGURE, text)}

    start = 0
    for end in (*(match.end() for match in _SENTENCE_END.finditer(prose)), len(prose)):
        sentence, shown = prose[start:end], answer[start:end]
        start = end
        ids = sorted({n for inside in CITATION.findall(sentence) for n in cited_numbers(inside)} & {*sources})
        claim = unicodedata.normalize("NFKC", _LIST_MARK.sub("", CITATION.sub(" ", sentence)))
        for figure in dict.fromkeys(_CLAIMED_FIGURE.findall(claim)) if ids else ():
            if not any(_value(figure) in figures_of(number) for number in ids):
                detail = f"The figure {figure} is not in source {', '.join(map(str, ids))}."
                yield Finding("unsupported_figure", detail, evidence=(one_line(shown),))


def _value(figure: str) -> str:
    whole, _, fraction = figure.replace(",", "").partition(".")
    return f"{whole.lstrip('0')}.{fraction.rstrip('0')}"


def _page(url: str) -> str:
    """An address without the parts that do not change which page it is."""
    host, slash, path = re.sub(r"(?i)^https?://", "", url).partition("#")[0].partition("/")
    return (host.lower() + slash + unquote(path)).rstrip("/")
