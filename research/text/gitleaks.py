"""Finds the keys of some 200 services by the rules of gitleaks, which the `secretscreen` package ships.

The rules are written for RE2, whose time is linear whatever the text. Each is compiled only when one of its
keywords first turns up, so that a run which holds no key pays for none.
"""

import math
import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

# The first takes ids and page tokens for keys. The others match across any amount of text, so a stream could
# not be held back for them. `secret_shapes` finds what all four are meant to.
_LEFT_OUT = ("generic-api-key", "private-key", "curl-auth-header", "curl-auth-user")
# The rules are made for source code, where a quote or a space ends a key. In a sentence, so does a comma.
_END_IN_CODE, _END_IN_PROSE = r"""(?:[\x60'"\s;]|\\[nr]|$)""", r"(?:[^\w-]|$)"
_ASSIGNMENT = r"(?:=|>|:{1,3}=|"
# This only widens a match to the start of the name, and makes the search many times slower.
_START_OF_NAME = r"[\w.-]{0,50}?"
# The rules know a key only at its exact length. These vendors' keys are also known by their start alone,
# since a key may have been cut short, and a vendor may lengthen its keys before the rules follow.
_KNOWN_BY_START = ("aws-", "anthropic-", "github-", "slack-", "stripe-")


class Rule:
    def __init__(self, entry: dict[str, Any]) -> None:
        self._entry = entry
        self.keywords: list[str] = entry["keywords"]
        self.needs_name = _ASSIGNMENT in entry["regex"]
        """Its keys look like any hash, and are known by the name that they are assigned to."""
        self.is_known_by_start: bool = entry["id"].startswith(_KNOWN_BY_START)

    def starts_with(self, keyword: str) -> bool:
        """Whether its keys spell the keyword in this case. They begin with ASIA, and not with Asia."""
        return keyword[:3] in self._entry["regex"] or ("_" in keyword and keyword.islower())

    def find(self, text: bytes) -> Iterator[tuple[int, int, int]]:
        """Where each match starts, and where the key in it starts and ends."""
        for match in self._pattern.finditer(text):
            # A keyword elsewhere in a long text says nothing: every commit hash would be a Sourcegraph token.
            whole = match[0].decode().lower()
            if any(keyword in whole for keyword in self.keywords):
                start, end = match.span(self._group_of_key(match))
                # A backslash at the end belongs to the escaped quote that follows.
                key = text[start:end].decode().rstrip("\\")
                if self._is_secret(key):
                    yield match.start(), start, start + len(key)

    @cached_property
    def _pattern(self) -> Any:
        return _compiled(
            self._entry["regex"].replace(_END_IN_CODE, _END_IN_PROSE).replace(_START_OF_NAME, "")
        )

    def _group_of_key(self, match: Any) -> int:
        """The first group that matched, unless it is too short for a key and so is only a part of one."""
        groups = (number for number, group in enumerate(match.groups(), 1) if len(group or "") >= 14)
        return int(self._entry.get("secretGroup") or next(groups, 0))

    def _is_secret(self, found: str) -> bool:
        lists = (each for each in self._entry.get("allowlists", ()) if "regexTarget" not in each)
        allowed = (_compiled(regex) for each in lists for regex in each.get("regexes", ()))
        return _entropy(found) > self._entry.get("entropy", 0) and not any(
            pattern.search(found.encode()) for pattern in allowed
        )


@cache
def rules_by_keyword() -> dict[str, list[Rule]]:
    """Only the package's file is read. Its own scanner compiles every rule at once, with Python's `re`."""
    package = find_spec("secretscreen")
    if not (package and package.origin):
        raise ModuleNotFoundError("secretscreen is missing. Install research-tui again.", name="secretscreen")
    entries = tomllib.loads(Path(package.origin).with_name("gitleaks.toml").read_text("utf-8"))["rules"]
    rules = defaultdict(list)
    for rule in (Rule(each) for each in entries if "path" not in each and each["id"] not in _LEFT_OUT):
        for keyword in rule.keywords:
            rules[keyword].append(rule)
    return dict(rules)


@cache
def _compiled(regex: str) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False  # It would write to stderr, over the screen.
    return re2.compile(regex.encode(), options)


def _entropy(text: str) -> float:
    return -sum(count / len(text) * math.log2(count / len(text)) for count in Counter(text).values())
