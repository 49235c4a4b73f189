"""Knows which values are credentials, and takes them out of text that is stored, shown, printed or logged."""

import json
import os
import re
import threading
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import cycle, pairwise
from urllib.parse import quote, unquote

from research.run.text import as_json, name_words

REDACTED = "[redacted]"
# Shorter values are placeholders, and would match ordinary words.
_SHORTEST = 8
_SHORTEST_START = 4

_PASSWORD_NAME = re.compile(r"secret|passw|passphrase|credential|\bpass\b|. pwd\b")
_KEY_NAME = re.compile(
    r"token\b|(?<!mon)(?<!hot)keys?\b|authorization|\b(?:auth|headers?|pat|sig|signature|cookie)$"
)
# Such a variable says where a secret is or how it is used, or its key opens nothing.
_SETTING_NAME = re.compile(
    r"\b(?:file|path|dir|region|name|arn|ur[il]|endpoint|host|user(?:name)?|type|mode|store|provider|backend"
    r"|manager|algorithm|prefix|version|ttl|length|limit|timeout|policy|model)$"
    r"|\b(?:sort|partition|hash|range|foreign|cache|object|public) key$"
)
_ORDINARY = re.compile(
    r"postgres(?:ql)?|password|changeme|production|development|localhost|placeholder|[a-z]{2}(?:-[a-z]+)+-\d",
    re.I,
)
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]{1,12}")
_USER_INFO = re.compile(r"(?:://|^(?=\S+@(?:tcp|unix)\())([^/\s:@]*)(?::([^/\s]*))?@")
_PAIR = re.compile(r'(?<![\w.-])([\w.-]+)(?:=|":\s*(?="))("[^"]*"|[^\s;&,]+)')
_AFTER_HOST = re.compile(r"https?://[^/?\s]*(\S*)")
# Letters and digits that alternate as no word's do, a run too long for a word, or a UUID.
_RANDOM = re.compile(
    r"(?=[a-z\d]{12})[a-z]*(?:\d+[a-z]+){2}|(?=[a-z]*\d)[a-z\d]{26}|[\da-f]{8}(?:-[\da-f]{4}){3}-", re.I
)

_known: tuple[str, ...] = ()
_learning = threading.Lock()


def remember(value: str) -> None:
    """From now on, redact this value. The token of `Bearer abc…` and each line of a key count alone too."""
    parts = (value, *value.split()[-1:], *value.splitlines())
    distinctive = (part for part in parts if len(part) >= _SHORTEST and not _ORDINARY.fullmatch(part))
    _add({form for part in distinctive for form in _forms(part)})


def remember_named(values: Mapping[str, str]) -> None:
    """Remember the values whose names mark them as credentials, and the credentials inside any of them."""
    for name, value in values.items():
        if _is_secret(name, value):
            remember(value)
        remember_inside(value)


def remember_inside(text: str) -> None:
    """Remember the passwords and tokens in an address, a connection string, JSON or a list of headers."""
    found = [v for name, given in _PAIR.findall(text) if _is_secret(f"its {name}", v := given.strip('"'))]
    for user, password in _USER_INFO.findall(text):
        found += [password] if password else [user] * (not _PLAIN_WORD.fullmatch(user))
        # In its place it is hidden however short or ordinary it is.
        _add({f":{password}@"} if password else set())
    for rest in _AFTER_HOST.findall(text):
        found += filter(_RANDOM.search, re.split("[/?&=#]", rest))
    for value in found:
        remember(value)
        remember(unquote(value))


def remember_arguments(args: Sequence[str]) -> None:
    """Those of a command, where an option names the value after it."""
    for before, value in pairwise(("", *args)):
        is_flag = before.startswith("-") and "=" not in before and not value.startswith("-")
        remember_named({("--header" if before == "-H" else before) if is_flag else "": value})


def remember_environment() -> None:
    """Cheap when nothing has changed, since a team may load a .env file at any time."""
    _remember_once(tuple(getattr(os.environ, "_data", os.environ).items()), _known)  # Not decoded.


@lru_cache(maxsize=1)
def _remember_once(variables: object, known: tuple[str, ...]) -> None:
    remember_named(dict(os.environ))


def redact(text: str) -> str:
    for secret in _known:
        text = text.replace(secret, f":{REDACTED}@" if secret[0] + secret[-1] == ":@" else REDACTED)
    # Text that was shortened may have been cut in the middle of a secret.
    if _known and "…" in text:
        *cut, last = text.split("…")
        starts = ((part, _start_of_unfinished(part)) for part in cut)
        cut = [part[:at] + REDACTED if len(part) - at >= _SHORTEST_START else part for part, at in starts]
        text = "…".join([*cut, last])
    return text


def may_be_in_json(text: str) -> bool:
    """If not, `redact` would leave each string of this JSON as it is."""
    # `as_json` has one way to write each character, but a file from elsewhere may have used another.
    return bool(_known) and any(mark in text for mark in ("…", "\\u", "\\/", *_in_json(_known)))


@lru_cache(maxsize=1)
def _in_json(known: tuple[str, ...]) -> list[str]:
    return [as_json(secret)[1:-1] for secret in known]


def restore(edited: str, original: str) -> str:
    """Puts the original's secrets back into an edit of its redacted text, if it is clear which goes where."""
    hidden = re.findall("|".join(map(re.escape, _known)) or "(?!)", original)
    *parts, last = edited.split(REDACTED)
    if len(hidden) != len(parts) and len(set(hidden)) != 1:
        return edited
    bare = (secret[1:-1] if secret[0] + secret[-1] == ":@" else secret for secret in cycle(hidden))
    return "".join(part + secret for part, secret in zip(parts, bare, strict=False)) + last


def split_unfinished(text: str) -> tuple[str, str]:
    """Streamed text as what can be redacted now, and an ending that the next chunk may make a secret."""
    cut = _start_of_unfinished(text)
    # A whole secret may end in what could begin one. It is then held back whole.
    while straddling := [
        start
        for secret in _known
        if (start := text.find(secret, max(0, cut - len(secret) + 1), cut + len(secret) - 1)) != -1
    ]:
        cut = min(straddling)
    return text[:cut], text[cut:]


def _start_of_unfinished(text: str) -> int:
    cut = len(text)
    for secret in _known:
        start = text.find(secret[0], max(0, len(text) - len(secret) + 1), cut)
        while start != -1 and not secret.startswith(text[start:]):
            start = text.find(secret[0], start + 1, cut)
        if start != -1:
            cut = start
    return cut


def _is_secret(name: str, value: str) -> bool:
    """People choose words for passwords and tokens, but a key that is a word names a field."""
    words = " ".join(name_words(name))
    is_key = _KEY_NAME.search(words) and not (words.endswith("key") and _PLAIN_WORD.fullmatch(value))
    return bool((is_key or _PASSWORD_NAME.search(words)) and not _SETTING_NAME.search(words))


def _forms(secret: str) -> set[str]:
    """As it is, and as JSON, repr, a URL and Markdown write it."""
    marked = (re.sub(active, r"\\\g<0>", secret) for active in (r"[\\`*\[\]<>&|~]|(?<!\w)_|_(?!\w)", "[`*<]"))
    quoted = json.dumps(secret)[1:-1], repr(secret)[1:-1], quote(secret, "", errors="replace")
    return {secret, *quoted, *marked}


def _add(forms: set[str]) -> None:
    global _known
    with _learning:
        if not forms.issubset(_known):
            _known = tuple(sorted(forms.union(_known), key=len, reverse=True))
