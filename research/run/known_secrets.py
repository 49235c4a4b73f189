"""A set of exact texts that can be searched for all at once, however many there are."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator

from ahocorasick_rs import AhoCorasick, MatchKind

from research.probe.plain import encodable

_INDEXED_START = 4


class KnownSecrets:
    """It never changes, so any thread may read it."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self.secrets = frozenset(secrets)
        self._sorted = sorted(self.secrets)
        self._longest = max(map(len, self._sorted))
        self._starts = {each[:size] for each in self._sorted for size in range(1, _INDEXED_START + 1)}
        self._search = AhoCorasick(
            map(encodable, self._sorted), MatchKind.LeftmostLongest, store_patterns=False
        )

    def find(self, text: str) -> Iterator[tuple[int, int]]:
        return ((start, end) for _, start, end in self._search.find_matches_as_indexes(encodable(text)))

    def start_of_unfinished(self, text: str) -> int:
        """Where the longest ending begins that is the start of a secret. With none, it is the text's end."""
        for start in range(max(0, len(text) - self._longest + 1), len(text)):
            if text[start : start + _INDEXED_START] in self._starts:
                after = bisect_right(self._sorted, ending := text[start:])
                if after < len(self._sorted) and self._sorted[after].startswith(ending):
                    return start
        return len(text)


def with_more(sets: tuple[KnownSecrets, ...], secrets: set[str]) -> tuple[KnownSecrets, ...]:
    """A set can only be built whole, so new secrets join the small sets, and a large one is seldom rebuilt.

    Each set is over four times the size of the next, so a million secrets take at most ten.
    """
    new = {secret for secret in secrets if not any(secret in each.secrets for each in sets)}
    if not new:
        return sets
    while sets and len(sets[-1].secrets) <= 4 * len(new):
        new |= sets[-1].secrets
        sets = sets[:-1]
    return (*sets, KnownSecrets(new))
