"""Reads text that has been through JSON or `repr` as it was before."""

import re

_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})|x([0-9a-fA-F]{2})|([bfnrt])|([/'\"]))")


def unescaped(text: str) -> str:
    """Undoes JSON and repr escaping, however many times it was applied."""

    def character(match: re.Match[str]) -> str:
        if code := match[1] or match[2] or match[3]:
            return chr(min(int(code, 16), 0x10FFFF))
        return match[5] or " "

    if "\\" not in text:
        return text
    text = _ESCAPE.sub(character, re.sub(r"\\{2,}", r"\\", text))
    # JSON writes a rare kanji as two surrogates.
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
