"""Loads the lists of words and phrases that a module keeps in a TOML file beside it."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any


@cache
def word_lists(module_file: str) -> dict[str, Any]:
    """Given the `__file__` of `name.py`, the contents of `name.toml`. The file is read once."""
    import tomllib

    return tomllib.loads(Path(module_file).with_suffix(".toml").read_text(encoding="utf-8"))


def any_of(phrases: Iterable[str]) -> str:
    """A part of a pattern that matches any of these phrases literally, and prefers the longest."""
    return f"(?:{'|'.join(map(re.escape, sorted(phrases, key=len, reverse=True)))})"
