"""Searching for replies and scoring them, with any reply model."""

from typing import Protocol

import numpy as np

from tensorbro.dataset.rows import Batch
from tensorbro.text.tokenizer import Ids


class Decoder(Protocol):
    """Extends several replies to one prompt. It starts with one, and keeps its own state."""

    def step(self, tokens: np.ndarray, parents: np.ndarray) -> np.ndarray:
        """Adds each token to the reply that had row `parents` in the last step.

        Gives the chances of what comes next: [replies, vocabulary].
        """


class ReplyModel(Protocol):
    def losses(self, batch: Batch, ranking: bool = False) -> np.ndarray:
        """Of each reply, in nats. For ranking, a model may discount what comes too cheaply."""

    def start(self, prompt: Ids, voice: int) -> Decoder: ...

    def attention(self, prompt: Ids, reply: Ids, voice: int) -> np.ndarray: ...
