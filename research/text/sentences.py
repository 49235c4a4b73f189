"""Splits text into sentences, in English and Japanese."""

import re
from collections.abc import Iterator

from research.text.word_lists import word_lists

Span = tuple[int, int]
"""The start and the end of a part of a text, as in a slice."""

# sentencex takes quadratic time over a long paragraph, so it is given this many characters at a time.
_WINDOW = 2000
_FIELD_END = re.compile(r"\\n|[\"'], |, (?=[\"'{])")
_JAPANESE_STOPS = "。！？"
_STOPS = ".!?" + _JAPANESE_STOPS
_CLOSERS = "\"'”’)）」』}*_"
_WIDE_SPACES = [0x85, 0xA0, 0x1680, *range(0x2000, 0x200B), 0x2028, 0x2029, 0x202F, 0x205F, 0x3000]
_PLAIN_SPACES = dict.fromkeys(_WIDE_SPACES, " ")
# An apostrophe becomes one that opens no quotation. As a space, it would make the t of "don't." an initial.
_WITHOUT_QUOTES = str.maketrans(dict.fromkeys('"“”‘()（）「」『』{}<>`*', " ") | {"'": "’"})


def sentences(text: str, *, wrapped: bool = False, in_quotes: bool = False) -> list[str]:
    """The text of each span that `sentence_spans` finds."""
    return [text[start:end] for start, end in sentence_spans(text, wrapped=wrapped, in_quotes=in_quotes)]


def sentence_spans(text: str, *, wrapped: bool = False, in_quotes: bool = False) -> list[Span]:
    """Where each sentence is, without the white space around it.

    The end of a line ends a sentence, as it does in a list or a table. With `wrapped`, a line that begins in
    lower case continues the line before. A quotation or a parenthesis stays whole, unless `in_quotes` is set.
    """
    spans = []
    for offset, line in _lines(text, wrapped):
        start = 0
        for end in [*_sentence_ends(line, in_quotes), len(line)]:
            sentence = line[start:end]
            if stripped := sentence.strip():
                first = offset + end - len(sentence.lstrip())
                spans.append((first, first + len(stripped)))
            start = end
    return spans


def piece_ends(text: str) -> list[int]:
    """Where each sentence ends, and each field of a record that is written as JSON or by `repr`.

    The last offset is the end of the text, so the pieces between them make up all of it.
    """
    ends = {end for _, end in sentence_spans(text, in_quotes=True)}
    ends.update(match.end() for match in _FIELD_END.finditer(text))
    return sorted(ends | {len(text)})


def _lines(text: str, wrapped: bool) -> Iterator[tuple[int, str]]:
    """Each line with its offset in the text."""
    start = end = 0
    while (end := text.find("\n", end) + 1) > 0:
        if not (wrapped and text[end : end + 1].islower()):
            yield start, text[start : end - 1].replace("\n", " ")
            start = end
    yield start, text[start:].replace("\n", " ")


def _sentence_ends(line: str, in_quotes: bool) -> Iterator[int]:
    """The ends that sentencex proposes, without those that are wrong for technical text."""
    searched = line.translate(_WITHOUT_QUOTES) if in_quotes else line
    start = 0
    for proposed in _proposed_ends(searched):
        end = proposed
        while end > start and searched[end - 1].isspace():
            end -= 1
        # The marks that close an emphasis or a quotation belong to the sentence that they close.
        while end < len(line) and line[end] in _CLOSERS:
            end += 1
        if end > start and _is_an_end(line, start, end):
            yield end
            start = end


def _is_an_end(line: str, start: int, end: int) -> bool:
    before = line[max(start, end - 40) : end]
    if before.rstrip(_CLOSERS).endswith(tuple(_JAPANESE_STOPS)):
        # A quotation that a particle follows is part of a longer sentence.
        return not (before[-1] in "」』）" and "ぁ" <= line[end : end + 1] <= "ゖ")
    after = line[end : end + 1]
    if after.isascii() and not after.isspace():
        return False  # The stop is inside a name, such as Records[1].Body.
    *earlier, last_word = before.split() or [""]
    is_list_number = last_word.strip("*.").isdecimal() and not "".join(earlier).strip("#>*-")
    return not is_list_number and last_word.lstrip("(*").lower() not in word_lists(__file__)["abbreviations"]


def _proposed_ends(line: str) -> Iterator[int]:
    if not any(stop in line[:-1] for stop in _STOPS):
        return
    from sentencex import get_sentence_boundaries

    if not line.isascii():
        line = _fit_for_sentencex(line)
    start = 0
    while start < len(line):
        # The English rules know the Japanese stops too, and Japanese answers are full of English.
        *whole, _ = get_sentence_boundaries("en", line[start : start + _WINDOW]) or [None]
        ends = [start + sentence["end_index"] for sentence in whole]
        yield from ends
        if start + _WINDOW >= len(line):
            return
        # The window's last sentence may be cut short, so the next window begins with it.
        start = max([start + _WINDOW // 2, *ends])


def _fit_for_sentencex(line: str) -> str:
    """Replaces the characters that sentencex gets wrong, each by one other so that the offsets hold."""
    # It refuses a lone surrogate, and crashes on an initial after a wide space.
    line = line.encode(errors="replace").decode().translate(_PLAIN_SPACES)
    # It ends no sentence at a Japanese stop that a digit or a small letter follows.
    for stop in _JAPANESE_STOPS:
        first, *others = line.split(stop)
        line = stop.join([first, *("あ" + part[1:] if part[:1].isalnum() else part for part in others)])
    return line
