"""Pairs kept on disk between passes, so that a corpus need not fit in memory."""

import marshal
from collections.abc import Iterable, Iterator
from itertools import compress
from pathlib import Path

import numpy as np

from tensorbro.corpora.dialogue import Pair

BLOCK = 250_000  # pairs; a smaller corpus never leaves memory
PIECE = 50_000


class Spool:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._blocks = 0
        self._last: list[Pair] = []

    def add(self, pairs: Iterable[Pair]) -> None:
        self._last += pairs
        if len(self._last) >= BLOCK:
            self._path(self._blocks).write_bytes(marshal.dumps(list(map(tuple, self._last))))
            self._blocks, self._last = self._blocks + 1, []

    def blocks(self, chosen: np.ndarray) -> Iterator[list[Pair]]:
        """The pairs for which `chosen` is true, in order, some thousands at a time."""
        start = 0
        for number in range(self._blocks + 1):
            is_last = number == self._blocks
            block = self._last if is_last else marshal.loads(self._path(number).read_bytes())
            kept = list(compress(block, chosen[start : start + len(block)].tolist()))
            for first in range(0, len(kept) or 1, PIECE):
                piece = kept[first : first + PIECE]
                yield piece if is_last else list(map(Pair._make, piece))
            start += len(block)

    def _path(self, number: int) -> Path:
        return self._folder / f"spool-{number}"
