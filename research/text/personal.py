"""Finds what in a pasted text must not reach a search server: account ids, keys, mail and phone."""

import re
import unicodedata

from research.text import secrets
from research.text.words import looks_random

# Beyond the secrets: the ids of AWS's users and roles, and whatever might be a key.
# A word that is wrongly masked costs a search little.
_KEY = re.compile(
    r"""
      (?<![A-Za-z0-9])(?:A[KS]IA|A(?:ID|RO|GP|NP|IP)A|ABIA|ACCA)[A-Z0-9]{16,17}(?![A-Za-z0-9])
    | (?<![\w+/.-])(?P<random>[A-Za-z0-9+/]{40,}={0,2})(?![\w+/-])
    | (?i:(?:secret|access|api)[ _-]?key|token|password|bearer|パスワード|(?:シークレット|アクセス|API)キー)
      ["']?\ {0,3}(?:[:=]|is\ |は|\ )\ {0,3}["']?(?=[!-~]{0,200}\d)(?=[!-~]{0,200}[A-Za-z])(?!arn:|http)
      (?P<named>[!#-&*-+\--:=-Z^-z~]{8,}(?<![.:]))
    """,
    re.X | re.A,
)
_EMAIL = re.compile(
    r"(?<![\w.+%'-])[\w.+%'-]{1,64}(?:@|%40)(?:[a-z0-9-]{1,63}\.){1,8}[a-z]{2,24}", re.I | re.A
)
_ACCOUNT = re.compile(
    r"(?<![0-9a-f])(?<!\d\.)(?<![0-9a-f]{4}-[0-9a-f]{4}-)(?:\d{12}|\d{4}([- ])\d{4}\1\d{4})"
    r"(?![0-9A-Za-z]|-\d{4}| bytes)|(?<=[Ii]d)\d{12}\b"
)
_PHONE = re.compile(
    r"""
    (?<![\w.:/-])(?:
        \+\d(?:[ .()-]{0,2}\d){7,14}
      | (?:1[ .-])?(?:\(\d{3}\)\ ?|\d{3}[.-])\d{3}[.-]\d{4} | [2-9]\d\d\ \d{3}\ \d{4} | [6-9]\d{4}\ \d{5}
      | \(?0\d(?:[ .()/-]{0,2}\d){7,11}
    )(?![\w:]|[.-]\d)
    | (?i:\b(?:tel|(?:tele)?phone|mobile|mob|cell|fax|direct|[tmp](?=:)
        |(?:call|ring|text|dial|reach)(?:\ me|\ us)?(?:\ on|\ at)?)|電話(?:番号)?|携帯|直通)
      [ .:]{0,3}(?P<named>[+(]?\d(?:[ .()/-]{0,2}\d){6,14})
    """,
    re.X | re.A,
)
_DATE_OR_FRACTION = re.compile(r"\d\d[./-]\d\d[./-](?:19|20)\d\d(?!\d)|0\.\d")
_DASHES = str.maketrans("‐‑‒–−ー", "------")


def masked(text: str) -> str:
    for kind, pattern in (("key", _KEY), ("email", _EMAIL), ("account", _ACCOUNT), ("phone", _PHONE)):
        pieces, done = [], 0
        for start, end in _spans(pattern, text):
            pieces += [text[done:start], f"[{kind}]"]
            done = end
        text = "".join(pieces) + text[done:]
    return text


def keys_in(text: str) -> list[str]:
    return [text[start:end] for start, end in _spans(_KEY, text)]


def _spans(pattern: re.Pattern[str], text: str) -> list[tuple[int, int]]:
    """Full-width forms are read as plain ones, a character for a character."""
    plain = text if text.isascii() else "".join(map(_narrow, text))
    if pattern is not _KEY:
        plain = plain.translate(_DASHES)
    found = (match for match in pattern.finditer(plain) if not _is_harmless(match))
    spans = [match.span("named" if match.groupdict().get("named") else 0) for match in found]
    return secrets.merged([*spans, *secrets.spans(plain)]) if pattern is _KEY else spans


def _narrow(character: str) -> str:
    narrow = unicodedata.normalize("NFKC", character)
    return narrow if len(narrow) == 1 else character


def _is_harmless(match: re.Match[str]) -> bool:
    """A date, a fraction, a digest, or a long name or path, which unlike a key is made of words."""
    if not (word := match.groupdict().get("random")):
        return bool(_DATE_OR_FRACTION.match(match[0]))
    return not looks_random(word) or word.islower() or word.isupper()
