"""Finds the numbers of payment cards.

One in forty ids of 16 digits has an issuer's first digits and a right check digit by chance. So a number
must also be grouped as it is on a card, follow a word such as "card", or be followed by an expiry date.
"""

import re
from collections.abc import Iterator
from functools import cache

from research.text.word_lists import phrase_pattern, word_lists
from research.text.words import name_words

_NAME_REACH = 60
_OBJECT_REACH = 240
_NUMBER_AND_EXPIRY = 44
_OUTLINE = bytes.maketrans(b"123456789-", b"000000000 ")
# It begins with a plain set of characters, which `re` finds many times faster than a look behind.
_NUMBER = re.compile(
    r"""
    (?P<number>
        [2-6] (?<![\w/+-].) (?<!\d\..) \d{3}                # It is no part of an id, a path or a decimal,
        (?: \d{10,15}
          | (?<!\d{4}\ \d{4}\ \d{4}) (?P<gap>[ -])          # nor of a longer row of figures.
            (?: \d{6}(?P=gap)\d{4,5} | \d{4}(?P=gap)\d{4}(?P=gap)\d{4}(?P<more>(?P=gap)\d{3})? )
            (?!\ \d{4}\ \d{4})
        )
    )
    (?!\w|-\w|\.\d)
    (?=(?P<expiry>[ ,;|"'\\]{1,5}(?i:exp[a-z]{0,7}\W{1,3})?(?:0[1-9]|1[0-2])/(?:20)?\d\d(?![\d/]))?)
    """,
    re.X | re.A,
)


def find(text: str, plain: bytes) -> Iterator[tuple[int, int, int]]:
    """The start and end of each, and the start of what gave it away. `plain` has spaces for escapes."""
    outline = plain.translate(_OUTLINE)
    if b"0000 0000" not in outline and b"0" * 14 not in outline:  # This is far quicker than the pattern.
        return
    for match in _NUMBER.finditer(plain.decode()):
        start, end = match.span("number")
        if match["more"] and not is_card_number(match["number"]):
            end = match.start("more")  # Those three digits may be the security code.
        if not is_card_number(text[start:end]):
            continue
        if match["gap"] or match["expiry"]:
            yield start, end, start
        elif (name := _name_before(text, start)) is not None:
            last_words = name_words(match.string[name:start])[-1:]
            if not set(last_words) & set(word_lists(__file__)["other_numbers"]):
                yield start, end, name


def is_card_number(written: str) -> bool:
    digits = written.replace(" ", "").replace("-", "")
    if not (digits.isascii() and digits.isdecimal() and _has_an_issuer(digits)):
        return False
    # Luhn's check doubles every second digit from the right, and adds up the digits of the results.
    values = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
    return sum(value // 10 + value % 10 for value in values) % 10 == 0


def is_card_name(name: str) -> bool:
    return bool(_names().search(name))


def start_of_unfinished(text: str, word: int) -> int:
    """Where a card's number or its name begins, if the word that starts at `word` may belong to it."""
    starts = [word]
    if word and (name := _name_before(text, word)) is not None:
        starts.append(name)
    if not text[-1:].isascii():
        # Japanese has no spaces, so a chunk may end inside the word for a card.
        names = word_lists(__file__)["names"]
        starts += (len(text) - size for size in (1, 2) if any(name[:size] == text[-size:] for name in names))
    before = text[max(0, word - _NUMBER_AND_EXPIRY) : word]
    if b"0000" not in before.encode("ascii", "replace").translate(_OUTLINE):
        return min(starts)
    groups = before[len(before.rstrip("0123456789 ")) :].lstrip()
    if len(groups.partition(" ")[0]) >= 4:
        starts.append(word - len(groups))
    for match in _NUMBER.finditer(text, word - len(before), word):
        if is_card_number(match["number"]) and "\n" not in text[match.end() : word]:
            starts.append(match.start())
    return min(starts)


def _has_an_issuer(digits: str) -> bool:
    return any(
        len(digits) in issuer["lengths"] and first <= digits[: len(first)] <= last
        for issuer in word_lists(__file__)["issuers"].values()
        for first, last in issuer["starts"]
    )


def _name_before(text: str, end: int) -> int | None:
    """Where the nearest word for a card begins, unless its sentence or its line has ended since."""
    # Other fields of an object named "card" may stand before its number.
    brace = text.rfind("{", max(0, end - _OBJECT_REACH), end)
    if brace != -1 and "}" not in text[brace:end]:
        for name in _names().finditer(text, max(0, brace - 24), brace):
            if text[name.end() : brace].strip("\\\"' ") == ":":
                return name.start()
    names = list(_names().finditer(text, max(0, end - _NAME_REACH), end))
    if not names:
        return None
    between = text[names[-1].end() : end]
    *lines, _ = between.split("\n")
    # A label, a question or a field of JSON may have its value on the next line.
    goes_on = all(line.rstrip().endswith(tuple(":：?？,{")) for line in lines)
    has_ended = "。" in between or ". " in between.lower().replace("no. ", "")
    return names[-1].start() if goes_on and not has_ended else None


@cache
def _names() -> re.Pattern[str]:
    return phrase_pattern(word_lists(__file__)["names"])
