"""How closely the passages of a search match what was searched for.

It is told in words, because a percentage would be read as the chance that they answer, which no search knows.
"""

from bisect import bisect
from enum import IntEnum

_REMARK = "The search rates the match of its first passages as "
# A fork reads the tool results of a stored run, and those of earlier releases give a percentage.
_STORED_REMARK = "The search puts the chance that its first passages hold the answer at "
_LEAST_PERCENTS = (55, 70, 78)
"""Where each grade above the lowest begins."""


class Closeness(IntEnum):
    LOOSE = 0
    FAIR = 1
    CLOSE = 2
    STRONG = 3

    def __str__(self) -> str:
        return self.name.lower()

    @classmethod
    def of(cls, percent: float) -> "Closeness":
        return cls(bisect(_LEAST_PERCENTS, round(percent)))

    @classmethod
    def read(cls, text: str) -> "Closeness | None":
        """From one of its words, or from a percentage. None for any other text."""
        if text.isdecimal() and len(text) <= 3:
            return cls.of(int(text))
        return cls.__members__.get(text.upper())


def remark_on(closeness: Closeness) -> str:
    return f"{_REMARK}{closeness}."


def closeness_in(remark: str) -> Closeness | None:
    """What a search said of its own results, if it said anything."""
    for line in remark.split("\n"):
        if line.startswith((_REMARK, _STORED_REMARK)):
            return Closeness.read(line.rpartition(" ")[2].rstrip("%."))
    return None
