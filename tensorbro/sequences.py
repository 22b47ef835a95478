"""Rows of token ids of differing lengths, and the padded matrices that the network reads."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from tensorbro.vocabulary import PAD


class Batch(NamedTuple):
    prompts: np.ndarray  # [pairs, prompt length]
    replies: np.ndarray  # [pairs, reply length], from START, or a voice, to END
    bucket: int = 0


class Rows:
    """Many rows in one flat array, so that making a batch is a single NumPy lookup."""

    def __init__(self, ids: np.ndarray, lengths: np.ndarray) -> None:
        self.ids = ids
        self.lengths = lengths
        self._starts = np.cumsum(lengths, dtype=np.int64) - lengths

    def __len__(self) -> int:
        return len(self.lengths)

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]]) -> "Rows":
        ids = np.fromiter(chain.from_iterable(rows), np.int32)
        return cls(ids, np.array([len(row) for row in rows], np.int32))

    def counts(self, size: int) -> np.ndarray:
        """How often each of `size` tokens occurs. Goes in pieces, as counting widens the ids."""
        pieces = np.array_split(self.ids, len(self.ids) // 10**7 + 1)
        return np.sum([np.bincount(piece, minlength=size) for piece in pieces], axis=0)

    def padded(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The chosen rows, filled with PAD to the length of their longest."""
        lengths = self.lengths[rows, None]
        steps = np.arange(lengths.max())
        ids = self.ids.take(self._starts[rows, None] + steps, mode="clip")
        return np.where(steps < lengths, ids, PAD).astype(np.int64)
