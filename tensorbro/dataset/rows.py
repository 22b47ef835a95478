"""Rows of token ids of differing lengths, and the padded matrices that the network reads."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

COUNTED_ROWS = 100_000  # at a time, which bounds memory


class Batch(NamedTuple):
    prompts: np.ndarray  # [pairs, prompt length]
    replies: np.ndarray  # [pairs, reply length], from the start token, or a voice, to the end token
    pad: int  # what fills the shorter rows
    bucket: int = 0


class Rows:
    """Many rows in one flat array, so that making a batch is a single NumPy lookup."""

    def __init__(self, ids: np.ndarray, lengths: np.ndarray) -> None:
        self.ids = ids
        self.lengths = lengths
        self._starts = np.cumsum(lengths, dtype=np.int64) - lengths

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, row: int) -> list[int]:
        return self.ids[self._starts[row] :][: self.lengths[row]].tolist()

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]]) -> "Rows":
        lengths = np.fromiter(map(len, rows), np.int32)
        return cls(np.fromiter(chain.from_iterable(rows), np.int32, lengths.sum()), lengths)

    def text(self, size: int) -> bytes:
        """A line of numbers below `size` for each row, none of which is empty."""
        places = 2 * self.ids
        places[self._starts + self.lengths - 1] += 1
        return _numerals(size).take(places).tobytes().translate(None, b"\0")

    def counts(self, size: int, weights: np.ndarray) -> np.ndarray:
        """How often each of `size` tokens occurs, with each row counted at its weight."""
        counts = np.zeros(size)
        for first in range(0, len(self), COUNTED_ROWS):
            rows = slice(first, first + COUNTED_ROWS)
            each = np.repeat(weights[rows], self.lengths[rows])
            counts += np.bincount(self.ids[self._starts[first] :][: len(each)], each, size)
        return counts

    def occurrences(self, token: int) -> np.ndarray:
        """In each row, none of which is empty."""
        return np.add.reduceat(self.ids == token, self._starts, dtype=np.int32)

    def padded(self, pad: int, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The chosen rows, filled to the length of their longest."""
        lengths = self.lengths[rows, None]
        steps = np.arange(lengths.max())
        ids = self.ids.take(self._starts[rows, None] + steps, mode="clip")
        return np.where(steps < lengths, ids, pad).astype(np.int64)


@lru_cache(maxsize=1)
def _numerals(size: int) -> np.ndarray:
    """Each number with a space after it, and then with a line end."""
    return np.array([f"{number}{end}" for number in range(size) for end in " \n"], bytes)
