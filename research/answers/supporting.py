"""Finds the sentence of a passage that a claim most likely rests on. It only compares words."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator

from research.answers.citing import CITATION, MARK
from research.text.words import terms

Span = tuple[int, int]

_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)[.!?][\"”')]?\s+(?![a-z\s])|[。！？]|\n(?![a-z])")
_PIECE = re.compile(r"\S.{0,500}(?:(?<=\S)(?=\s)|\Z)|\S{1,500}", re.S)
_CITATIONS = re.compile(rf"(?:{CITATION.pattern}[ ,、]{{0,2}})+")
_QUOTATION = re.compile(r'(?:“[^“”]*”|「[^「」]*」|"[^"]*")[.。]?\s*$')
_LABEL = re.compile(r"^\S+: ")
# The digits in S3 and t3.micro are parts of names.
_FIGURE = re.compile(r"(?<![A-Za-z\d])(\d{1,3}(?:,\d{3}){1,5}(?!\d)|\d{1,18})(\.\d+)?([万億]?)")
_CAMEL_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z])")
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ies|ing|e[ds]|[ey]|(?<!s)s)$")
_COMMON = re.compile(
    "a|an|and|any|are|as|at|be|but|by|can|do|does|each|for|from|has|have|if|in|is|it|its|may|must|of|on|or|per"
    "|see|source|than|that|the|then|there|this|to|up|was|when|which|will|with|you|your|aws|amazon|[ぁ-ゖ]+"
)
_IN_ENGLISH = {
    "秒": "second",
    "分": "minute",
    "時間": "hour",
    "日": "day",
    "バイト": "byte",
    "最大": "maximum",
    "最長": "maximum",
    "最小": "minimum",
    "デフォルト": "default",
    "既定": "default",
}
_TRANSLATED = re.compile("|".join(rf"(?<=\d) ?{word}" if len(word) < 2 else word for word in _IN_ENGLISH))
_FIGURE_WEIGHT = 3
_CONTEXT_SENTENCES, _CONTEXT_WEIGHT = 3, 0.5
_ENOUGH = 0.4
"""The share of a claim's words, by rarity, that makes a match without a figure."""


def claim_around(text: str, at: int) -> str:
    """The part of a paragraph that the citation at `at` vouches for: a sentence, clause or quotation."""
    groups = [match.span() for match in _CITATIONS.finditer(text)]
    start, end = next((span for span in groups if span[0] <= at < span[1]), (at, at))
    since = max((stop for _, stop in groups if stop <= start), default=0)
    before = text[since:start]
    sentence = next(
        (before[a:] for a, b in sentences(before)[::-1] if len(content_terms(before[a:])) > 1), before
    )
    if quotation := _QUOTATION.search(before[-2000:]):
        sentence = max(sentence, quotation[0], key=len)
    after = _SENTENCE_END.split(text[end:], 1)[0]
    if re.search(r"[.!?。！？][\"”')]?\s*$", before) or CITATION.search(after):
        after = ""
    return f"{sentence.strip()} {after}".strip()


def supporting_span(claim: str, passage: str) -> Span | None:
    """Figures and rare words count most. A claim that quotes several sentences gets all of them."""
    claim = MARK.sub(" ", CITATION.sub(" ", claim))
    spans = sentences(passage)
    held = [content_terms(passage[start:end]) for start, end in spans]
    counts = Counter(term for each in held for term in each)
    wanted = content_terms(claim)
    if all(map(str.isascii, counts)):  # Japanese words say nothing about an English passage.
        wanted = set(filter(str.isascii, wanted))
    rarity = {term: math.log(1 + len(spans) / (counts[term] or 1)) for term in wanted}

    def weight(found: set[str]) -> float:
        return math.fsum(rarity[term] * (_FIGURE_WEIGHT if is_figure(term) else 1) for term in found)

    def score(index: int) -> tuple[float, int]:
        """A sentence such as "Default: 30" leaves its subject to those before it in its paragraph."""
        near = range(max(index - _CONTEXT_SENTENCES, 0), index)
        earlier = (held[at] for at in near if "\n" not in passage[spans[at][1] : spans[index][0]])
        context = wanted & set[str]().union(*earlier) - held[index]
        return weight(held[index] & wanted) + _CONTEXT_WEIGHT * weight(context), -len(held[index])

    matches = (index for index, each in enumerate(held) if _is_enough(each & wanted, rarity))
    if (best := max(matches, key=score, default=None)) is None:
        return None
    quoted = " ".join(terms(claim))

    def is_quoted(index: int) -> bool:
        sentence = passage[slice(*spans[index])] if 0 <= index < len(spans) else ""
        words = " ".join(terms(_LABEL.sub("", sentence)))
        return " " in words and words in quoted

    first = last = best
    while is_quoted(first - 1):
        first -= 1
    while is_quoted(last + 1):
        last += 1
    return spans[first][0], spans[last][1]


def _is_enough(found: set[str], rarity: dict[str, float]) -> bool:
    if len(found) < 2:  # Alone, only a long figure or a long name tells anything.
        return any(len(term) > 2 if is_figure(term) else len(term) > 11 or len(rarity) < 2 for term in found)
    share = math.fsum(rarity[term] for term in found) / math.fsum(rarity.values())
    return any(map(is_figure, found)) or share >= _ENOUGH


def is_figure(term: str) -> bool:
    return term[0].isdigit()


def sentences(text: str) -> list[Span]:
    return [piece.span() for start, end in _cuts(text) for piece in _PIECE.finditer(text, start, end)]


def _cuts(text: str) -> Iterator[Span]:
    start = 0
    for end in (*(match.end() for match in _SENTENCE_END.finditer(text)), len(text)):
        yield start, start + len(text[start:end].rstrip())
        start = end


def content_terms(text: str) -> set[str]:
    text = unicodedata.normalize("NFKC", text)
    figures = {
        f"{float(whole.replace(',', '') + fraction) * {'万': 1e4, '億': 1e8}.get(unit, 1):.15g}"
        for whole, fraction, unit in _FIGURE.findall(text)
    }
    english = [_IN_ENGLISH[word.strip()] for word in _TRANSLATED.findall(text)] if not text.isascii() else []
    text = _FIGURE.sub(" ", text)
    words = {*terms(text), *terms(_CAMEL_JOINT.sub(" ", text)), *english}
    return figures | {_ENDING.sub("", word) for word in words if not _COMMON.fullmatch(word)}
