"""Rows of token ids of differing lengths, and the padded matrices that the network reads."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from tensorbro.vocabulary import PAD


class Batch(NamedTuple):
    prompts: np.ndarray  # [pairs, prompt length]
    replies: np.ndarray  # [pairs, reply length], from START to END
    bucket: int = 0


class Rows:
    """Many rows in one flat array, so that making a batch is a single NumPy lookup."""

    def __init__(self, ids: np.ndarray, lengths: np.ndarray) -> None:
        self.ids = ids
        self.lengths = lengths
        self._starts = np.cumsum(lengths) - lengths

    def __len__(self) -> int:
        return len(self.lengths)

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]]) -> "Rows":
        ids = np.fromiter(chain.from_iterable(rows), np.int32)
        return cls(ids, np.array([len(row) for row in rows]))

    @classmethod
    def parse(cls, text: str) -> "Rows":
        """The rows of an id file."""
        ids = np.fromstring(text.replace("\n", " -1 "), np.int32, sep=" ")
        return cls(ids[ids >= 0], np.diff(np.flatnonzero(ids < 0), prepend=-1) - 1)

    def padded(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The chosen rows, filled with PAD to the length of their longest."""
        lengths = self.lengths[rows, None]
        steps = np.arange(lengths.max())
        ids = self.ids.take(self._starts[rows, None] + steps, mode="clip")
        return np.where(steps < lengths, ids, PAD).astype(np.int64)
