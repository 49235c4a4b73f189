"""Checks that an answer's citations and links lead to retrieved sources, and that its figures occur there.

It does not check that a claim is true.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import islice
from urllib.parse import unquote

from research.run.code_spans import without_code
from research.run.events import Finding
from research.run.records import Source
from research.run.text import one_line

_NUMBERS = r"\d{1,6}(?: ?[,、;–-] ?\d{1,6}){0,50}"
CITATION = re.compile(rf"(?<!\\)[\[【［]\^?({_NUMBERS})[\]】］]")
_TARGET = r"(?:[^\s()]|\([^\s()]{0,200}\)){1,2000}"
_ADDRESS = r"(?:[!#-&*-;=?-Z^_a-z~]|\([!-'*-~]{1,200}\))"
# With no scheme, a host is a link only if a path follows. Alone, it is more often a service principal.
_BARE_HOST = r"(?:[a-z0-9-]{1,63}\.){1,8}(?:com|org|net|io|dev|aws|jp|cn)"
_LINK = re.compile(
    rf"(?<!\\)\]\( *(?:<([^<>\n]{{1,2000}})>|({_TARGET}))(?: +[\"'][^\n]{{0,300}}?[\"'])? *\)"
    rf"|<([a-z][a-z0-9+.-]{{1,30}}:[^\s<>]{{1,2000}})>"
    rf"|(?<![a-z0-9])((?:https?://|www\.)(?:{_ADDRESS}+|[^\x00-\x7f\s][^\s<>\[\]]*)(?<![.,;:!?*_~]))"
    rf"|(?<![\w.@-])({_BARE_HOST}/{_ADDRESS}+(?<![.,;:!?*_~]))"
    rf"|^ {{0,3}}\[[^\]\n]{{1,200}}\]: *((?:[a-z][a-z0-9+.-]*:|/)[^\s<>]+) *$",
    re.I | re.M,
)
_SENTENCE_END = re.compile(rf"(?:[.!?](?=[\s\[])|[。！？])(?: ?{CITATION.pattern})*|\n")
_LIST_MARK = re.compile(r"^[\s>#*]*\d+[.)](?=\s|$)")
_FIGURE = r"\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?"
# The digits in S3, IPv6 and t3.micro are parts of names.
_CLAIMED_FIGURE = re.compile(r"(?<![A-Za-z\d_])(?<!\d[.,])\d+(?:[.,]\d+)*")
_DECIMAL_COMMA = re.compile(r"\d{1,3}(?:\.\d{3})+(?:,\d+)?|\d+,\d{1,2}")
_FINDINGS_A_KIND = 50


@dataclass(frozen=True)
class Checked:
    text: str
    """The answer, with whatever did not resolve marked in place."""
    cited: tuple[int, ...]
    findings: tuple[Finding, ...]
    unverified: int
    """How many different citations and links did not resolve. Only the first have a finding each."""


def check_citations(answer: str, sources: Mapping[int, Source]) -> Checked:
    answer = re.sub(r"\r\n?", "\n", answer)
    prose = without_code(answer)
    by_url = {page_of(source.url): source.id for source in sources.values() if source.url}
    cited: set[int] = set()
    marks: list[tuple[int, str]] = []
    unverified: dict[str, Finding] = {}

    def reject(name: str, at: int, mark: str) -> None:
        marks.append((at, mark))
        detail = f"{name} leads to no retrieved source."
        # From the start of a word, since the end of a secret alone would not be redacted.
        before = re.sub(r"^[!-~]*" * (at > 120), "", answer[max(0, at - 120) : at])
        around = one_line(before.rpartition("\n")[2])
        unverified.setdefault(name, Finding("unverified_citation", detail, evidence=(around,)))

    for match in _LINK.finditer(prose):
        url = next(group for group in match.groups() if group)
        if page_of(url) in by_url:
            cited.add(by_url[page_of(url)])
        elif not url.startswith("#"):
            # After a link's definition, a mark in parentheses alone would be its title, and never show.
            reject(f"The link {one_line(url)}", match.end(), " ⚠ (unverified link)")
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
    findings = (
        *islice(unverified.values(), _FINDINGS_A_KIND),
        *islice(_unsupported_figures(prose, answer, sources), _FINDINGS_A_KIND),
    )
    return Checked("".join(pieces) + answer[start:], tuple(sorted(cited)), findings, len(unverified))


def has_figure(text: str) -> bool:
    return any(_figures_claimed(line) for line in text.split("\n"))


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
        numbers = {number for inside in CITATION.findall(sentence) for number in cited_numbers(inside)}
        ids = sorted(number for number in numbers if number in sources)
        for figure in _figures_claimed(sentence) if ids else ():
            if not any(reading <= figures_of(number) for reading in _readings(figure) for number in ids):
                detail = f"The figure {one_line(figure, 40)} is not in source {', '.join(map(str, ids))}."
                yield Finding("unsupported_figure", detail, evidence=(one_line(shown),))


def _figures_claimed(sentence: str) -> list[str]:
    claim = unicodedata.normalize("NFKC", _LIST_MARK.sub("", CITATION.sub(" ", sentence)))
    return list(dict.fromkeys(_CLAIMED_FIGURE.findall(claim)))


def _readings(figure: str) -> Iterator[set[str]]:
    """As English writes figures, and as a German or French answer writes 3.000 and 1,5."""
    yield {_value(part) for part in re.findall(_FIGURE, figure)}
    if _DECIMAL_COMMA.fullmatch(figure):
        yield {_value(figure.replace(".", "").replace(",", "."))}


def _value(figure: str) -> str:
    whole, _, fraction = figure.replace(",", "").partition(".")
    return f"{whole.lstrip('0')}.{fraction.rstrip('0')}"


def page_of(url: str) -> str:
    """An address without the parts that do not change which page it is."""
    host, slash, path = re.sub(r"(?i)^https?://", "", url).partition("#")[0].partition("/")
    return (host.lower() + slash + unquote(path)).rstrip("/")
