"""Keeps credentials out of events and logs, whichever tool, server or error repeats them."""

import json
import os
import re
import threading
from urllib.parse import quote

REDACTED = "[redacted]"
_SECRET_NAME = re.compile(r"secret|token|passw|credential|authorization|headers|(?:^|[_-]|api)key", re.I)
# A variable that says where a secret is, or how many tokens to use, holds no secret.
_NOT_A_VALUE = re.compile(r"_(?:file|path|dir|tokens)$", re.I)
# Shorter values are placeholders, and would match ordinary words.
_SHORTEST = 8

_known: tuple[str, ...] = ()
_learning = threading.Lock()


def remember(value: str) -> None:
    """From now on, redact this value. Of `Bearer abc…`, the token is redacted when alone too."""
    global _known
    secrets = [secret for secret in (value, *value.split()[-1:]) if len(secret) >= _SHORTEST]
    with _learning:
        _known = tuple(sorted(set(_known).union(*map(_forms, secrets)), key=len, reverse=True))


def _forms(secret: str) -> set[str]:
    """As it is, and as JSON, repr and a URL write it."""
    return {secret, json.dumps(secret)[1:-1], repr(secret)[1:-1], quote(secret, safe="", errors="replace")}


def remember_named(values: dict[str, str]) -> None:
    """Remember the values whose names mark them as credentials."""
    for name, value in values.items():
        if _SECRET_NAME.search(name) and not _NOT_A_VALUE.search(name):
            remember(value)


def remember_environment() -> None:
    remember_named(dict(os.environ))


def redact(text: str) -> str:
    for secret in _known:
        text = text.replace(secret, REDACTED)
    return text


def split_unfinished(text: str) -> tuple[str, str]:
    """Streamed text as what is safe to show, and an ending that the next chunk may make a secret."""
    cut = len(text)
    for secret in _known:
        start = text.find(secret[0], max(0, len(text) - len(secret) + 1), cut)
        while start != -1 and not secret.startswith(text[start:]):
            start = text.find(secret[0], start + 1, cut)
        if start != -1:
            cut = start
    # A whole secret may end in what could begin one. It is then held back whole.
    while straddling := [
        start
        for secret in _known
        if (start := text.find(secret, max(0, cut - len(secret) + 1), cut + len(secret) - 1)) != -1
    ]:
        cut = min(straddling)
    return redact(text[:cut]), text[cut:]
