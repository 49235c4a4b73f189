"""Stores each paragraph of a model's input once, however many calls repeat it.

A value is written as JSON and cut at each blank line. A run numbers its pieces from 0 as they first appear.
"""

import json
from collections.abc import Sequence
from typing import Any

from research.events import Packed
from research.text import plain_data

_BLANK_LINE = r"\n\n"


class Packer:
    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._count = 0

    def learn(self, pieces: Sequence[str]) -> None:
        for piece in pieces:
            self._numbers[piece] = self._count
            self._count += 1

    def pack(self, value: Any, new: list[str]) -> Packed:
        """Pieces not seen before are appended to `new`, which the same event must carry."""
        pieces = json.dumps(plain_data(value), ensure_ascii=False).split(_BLANK_LINE)
        unseen = [piece for piece in dict.fromkeys(pieces) if piece not in self._numbers]
        self.learn(unseen)
        new += unseen
        return tuple(self._numbers[piece] for piece in pieces)


def unpack(packed: Packed, pieces: Sequence[str]) -> Any:
    """None for nothing, and for what a damaged run file no longer holds."""
    try:
        return plain_data(json.loads(_BLANK_LINE.join(pieces[number] for number in packed)))
    except (IndexError, ValueError, RecursionError):
        return None
