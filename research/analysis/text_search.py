"""Finds a phrase in a run's text, whatever has happened to its case, spacing, escaping or Unicode form."""

import re
import unicodedata
from dataclasses import dataclass
from itertools import pairwise

from research.analysis.findings.verbatim import unescaped
from research.config.errors import UsageError

LONGEST = 10_000
_AROUND = 40
# Markdown's emphasis is not drawn, so text that was selected on the screen lacks it.
_GAP = r"[\s*`]"
_LETTER = r"[^\W\d_\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]"
"""One of a script in which a word ends at a space."""
_TOKEN = re.compile(rf"(\d{{1,3}}(?:,\d{{3}})+(?!\d)|\d+)((?:\.\d+)*)|{_LETTER}+|[^\s*`]")
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufe0f\ufeff]")
_ALIKE = str.maketrans('"‘’“”‐–—−', "'''''----")


@dataclass(frozen=True)
class Excerpt:
    before: str
    found: str
    after: str


class Phrase:
    """A number matches only whole, so 64.9 is not in 649 or 164.95. So does a word, unless `in_words`."""

    def __init__(self, text: str, in_words: bool = False) -> None:
        if len(text) > LONGEST:
            raise UsageError(f"The text to look for is longer than {LONGEST:,} characters. Use a part of it.")
        self.text = text
        tokens = list(_TOKEN.finditer(_folded(_readable(unescaped(text)))))
        if not tokens:
            raise UsageError("There is no text to look for. Give a word, a number or a phrase.")
        first, last = tokens[0], tokens[-1]
        parts = [_pattern(first)]
        for before, token in pairwise(tokens):
            parts += [_GAP, "++" if before[1] and token[1] else "*+", _pattern(token)]
        if first[1]:
            parts.insert(0, r"(?<!\d)(?<!\d\.)(?!(?<=\d,)\d{3}(?!\d))")
        elif not in_words and re.match(_LETTER, first[0]):
            parts.insert(0, f"(?<!{_LETTER})")
        if last[1]:
            parts.append(r"(?!\.?\d)" + ("" if last[2] else r"(?!,\d{3}(?!\d))"))
        elif not in_words and re.match(_LETTER, last[0]):
            parts.append(f"(?!{_LETTER})")
        self.pattern = re.compile("".join(parts))
        # A pattern that begins by looking behind is slow, so a plain search rules most texts out first.
        self._needed = max((token[1][-3:] + token[2] if token[1] else token[0] for token in tokens), key=len)

    def find(self, text: str) -> Excerpt | None:
        # A backslash may be no escape at all, as in C:\temp.
        for readable in map(_readable, dict.fromkeys((unescaped(text), text))):
            folded = _folded(readable)
            if self._needed in folded and (match := self.pattern.search(folded)):
                shown = readable if len(readable) == len(folded) else folded
                return _excerpt(shown, *match.span())
        return None


def _excerpt(text: str, start: int, end: int) -> Excerpt:
    before, after = text[max(0, start - _AROUND) : start], text[end : end + _AROUND]
    if start > _AROUND:
        before = "…" + re.sub(r"^\S{0,15}\s", "", before)
    if len(text) > end + _AROUND:
        after = re.sub(r"\s\S{0,15}$", "", after) + "…"
    return Excerpt(before, text[start:end], after)


def _readable(text: str) -> str:
    return text if text.isascii() else _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))


def _folded(text: str) -> str:
    """JSON and repr quote differently, and a model may retype a quotation mark or a dash."""
    return text.casefold().translate(_ALIKE)


def _pattern(token: re.Match[str]) -> str:
    if not token[1]:
        return re.escape(token[0])
    digits = token[1].replace(",", "")
    thousands = [digits[max(0, end - 3) : end] for end in range(len(digits), 0, -3)]
    return ",?".join(reversed(thousands)) + re.escape(token[2])
