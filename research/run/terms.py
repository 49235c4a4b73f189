"""Splits text into the terms by which passages are ranked, in any script."""

import re
import unicodedata

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_TERM = re.compile(rf"([{_UNSPACED}]+)|([^\W_{_UNSPACED}]+)")


def terms(text: str) -> list[str]:
    """Lower-case words. Scripts written without spaces give each pair of neighbouring characters."""
    found: list[str] = []
    for unspaced, word in _TERM.findall(unicodedata.normalize("NFKC", text).casefold()):
        found += [word] if word else [unspaced[i : i + 2] for i in range(max(1, len(unspaced) - 1))]
    return found
