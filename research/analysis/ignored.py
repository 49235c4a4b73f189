"""Text that the user has told reuse and `diff` to overlook, such as the time of day in a system prompt."""

import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from research.config.errors import UsageError
from research.text.display import one_line

_STAND_IN = "[ignored]"
_TIME_SEPARATORS = frozenset(":時")
_SEPARATORS = _TIME_SEPARATORS | frozenset("-/.+T 年月日分")
_LEAD_CHARACTERS = 24


@dataclass(frozen=True)
class Ignored:
    patterns: tuple[re.Pattern[str], ...] = ()

    @classmethod
    def parse(cls, written: Iterable[str]) -> "Ignored":
        """Raises UsageError."""
        return cls(tuple(map(_compiled, dict.fromkeys(written))))

    def __bool__(self) -> bool:
        return bool(self.patterns)

    def __add__(self, other: "Ignored") -> "Ignored":
        return Ignored(tuple(dict.fromkeys(self.patterns + other.patterns)))

    def hide(self, text: str) -> str:
        """A match leaves a mark, so a text that has one still differs from a text that has none."""
        for pattern in self.patterns:
            text = pattern.sub(lambda match: match[0] and _STAND_IN, text)
        return text

    @property
    def options(self) -> str:
        """As they are typed in a shell."""
        return " ".join(f"--ignore {shlex.quote(each.pattern)}" for each in self.patterns)


def _compiled(written: str) -> re.Pattern[str]:
    try:
        return re.compile(written, re.MULTILINE)
    except (re.error, RecursionError, OverflowError) as error:
        raise UsageError(
            f"--ignore takes a regular expression, and {one_line(written, 80)!r} is not one ({error}). "
            r"For example: --ignore 'It is now \d+:\d+'"
        ) from error


def clocks_between(old: str, new: str) -> Ignored:
    """What to ignore so that the texts are equal, if they differ only in times of day. Otherwise nothing.

    This is only ever offered, since a time that changed may as well be an opening hour that was edited.
    """
    before, after = (re.split(r"(\d+)", text) for text in (old, new))
    if len(before) != len(after):
        return Ignored()
    changed = (span for span in _times(after) if before[span] != after[span])
    clocks = Ignored.parse(_pattern_for(after, span) for span in changed)
    return clocks if clocks.hide(old) == clocks.hide(new) else Ignored()


def _times(parts: list[str]) -> Iterator[slice]:
    """Takes texts and numbers in turn. Each time of day is given with the date that is written beside it."""
    start = 1
    for end in range(2, len(parts), 2):
        if parts[end] not in _SEPARATORS or end == len(parts) - 1:
            if not _TIME_SEPARATORS.isdisjoint(parts[start:end]):
                yield slice(start, end)
            start = end + 1


def _pattern_for(parts: list[str], time: slice) -> str:
    """It begins with the words before the time, so that it does not match a time in a question too."""
    line = parts[time.start - 1].rpartition("\n")[2]
    lead = line if len(line) <= _LEAD_CHARACTERS else line[-_LEAD_CHARACTERS:].split(" ", 1)[-1]
    lead = lead if lead.strip() else line[-_LEAD_CHARACTERS:]
    figures = "".join(r"\d+" if part.isdecimal() else _literal(part) for part in parts[time])
    half_of_day = " [AP]M" if parts[time.stop].startswith((" AM", " PM")) else ""
    return (_literal(lead) or "^") + figures + half_of_day


def _literal(text: str) -> str:
    return re.escape(text).replace("\\ ", " ").replace("\\-", "-")
