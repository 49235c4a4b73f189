"""Finds what a model's request repeats of the one before, so that only the rest is copied and reported.

Nothing short of reading it all will do: hooks edit earlier messages in place, and Strands gives the model a
new copy of them each time. `marshal` reads several times as fast as Python code could. Unlike `==`, it tells
1 from 1.0 and True, and one order of keys from another. Unlike `pickle`, it calls no method of a value.
"""

import marshal
from collections.abc import Iterable
from typing import Any, NamedTuple

from .plain import plain_data

# Later versions also write down which objects are shared or interned, so equal values can differ.
_VERSION = 2


class Comparison(NamedTuple):
    repeats: list[int | None]
    """For each part, its place among the earlier ones, or None if it is the next of `new`."""
    new: list[Any]
    places: dict[bytes, int]
    """What to compare the next parts with."""


def compare(parts: Iterable[Any], earlier: dict[bytes, int]) -> Comparison:
    """Only plain data is remembered, so any other part is made plain each time: its text may have changed."""
    repeats, new, places = found = Comparison([], [], {})
    for place, part in enumerate(parts):
        try:
            key = marshal.dumps(part, _VERSION) if earlier else b""
        except ValueError:
            key = b""
        if (before := earlier.get(key)) is None:
            key = marshal.dumps(plain := plain_data(part), _VERSION)
            if (before := earlier.get(key)) is None:
                new.append(plain)
        repeats.append(before)
        places[key] = place
    return found
