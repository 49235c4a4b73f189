"""Turns any value into data that JSON can hold."""

import math
import re
import zlib
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from typing import Any

NESTING = 64
TOO_DEEP = f"[nested deeper than {NESTING} levels]"
SEALED = "redactedContent"
"""Encrypted reasoning, which a model must get back unchanged. No other bytes are kept."""
_SURROGATE = re.compile("[\ud800-\udfff]")


def encodable(text: str) -> str:
    """The text without lone surrogates, which UTF-8 cannot hold."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def sealed_bytes(stored: object) -> bytes | None:
    """The bytes that `plain_data` stored under `SEALED`. None if only their length was kept."""
    found = re.fullmatch(
        r"\[\d+ bytes, base64 ((?:[A-Za-z\d+/]{4})*(?:[A-Za-z\d+/]{2}==|[A-Za-z\d+/]{3}=)?)\]",
        str(stored),
        re.ASCII,
    )
    return b64decode(found[1]) if found else None


def is_lossless(value: Any, depth: int = 0) -> bool:
    """Whether `plain_data` keeps all that a model could be given of the value."""
    if isinstance(value, str):
        return encodable(value) == value
    if isinstance(value, Mapping):
        value = [*value, *value.values()]
    if isinstance(value, (list, tuple)):
        return depth < NESTING and all(is_lossless(item, depth + 1) for item in value)
    return not isinstance(value, bytes)


def plain_data(value: Any, each_text: Callable[[str], str] = encodable, depth: int = 0) -> Any:
    """A copy of the value that JSON can hold and that is safe to recurse over."""
    if isinstance(value, str):
        return each_text(str.__str__(value))  # msgspec refuses subclasses, such as numpy's.
    if depth < NESTING and isinstance(value, (list, tuple)):
        return [plain_data(item, each_text, depth + 1) for item in value]
    if depth < NESTING and isinstance(value, (dict, Mapping)):
        if isinstance(sealed := value.get(SEALED), bytes):
            value = {**value, SEALED: f"[{len(sealed)} bytes, base64 {b64encode(sealed).decode()}]"}
        return {each_text(str(key)): plain_data(item, each_text, depth + 1) for key, item in value.items()}
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(float(value))
    if isinstance(value, bytes):
        return f"[{len(value)} bytes, CRC {zlib.crc32(value):08x}]"
    return TOO_DEEP if depth >= NESTING else each_text(str(value))
