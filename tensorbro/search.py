"""Ways to turn next-token probabilities into replies: greedy, sampling and beam search.

Each takes a step function, so none of them knows about the network.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tensorbro.vocabulary import END, PAD, START, UNKNOWN

# (last tokens [replies], states [replies, ...]) -> (chances [replies, vocabulary], new states)
Step = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]

TINY = 1e-30


class Hypothesis(NamedTuple):
    ids: tuple[int, ...]  # without START and END
    log_probability: float
    finished: bool  # False where the length limit cut it off


@dataclass(frozen=True)
class Search:
    step: Step
    state: np.ndarray  # [1, ...]
    max_length: int
    no_repeat: int = 0  # no run of this many tokens comes twice in a reply; 0 allows all

    def greedy(self) -> list[Hypothesis]:
        return self._grow(1, lambda chances: chances.argmax(axis=1))

    def sample(
        self, count: int, random: np.random.Generator, temperature: float, top_k: int, top_p: float
    ) -> list[Hypothesis]:
        """Draws `count` replies in one batch."""

        def draw(chances: np.ndarray) -> np.ndarray:
            tokens, chances = keep_top_k(chances, top_k)
            tempered = (chances / (chances[:, :1] + TINY)) ** (1 / temperature)
            totals = np.cumsum(keep_top_p(tempered, top_p), axis=1)
            marks = random.random((len(totals), 1)) * totals[:, -1:]
            return tokens[np.arange(len(tokens)), np.sum(totals < marks, axis=1)]

        return self._grow(count, draw)

    def beam(self, size: int, length_penalty: float) -> list[Hypothesis]:
        """Best first, by log probability over length ** length_penalty (Wu et al., 2016)."""
        found: list[Hypothesis] = []
        replies, scores, states = np.full((1, 1), START), np.zeros(1), self.state
        while len(replies) and replies.shape[1] <= self.max_length:
            chances, states = self._allowed(replies, states)
            tokens, chances = keep_top_k(chances, size)
            totals = scores[:, None] + np.log(chances + TINY)
            best = np.argsort(-totals, axis=None, kind="stable")[: size - len(found)]
            best = best[chances.flat[best] > 0]
            parents = best // tokens.shape[1]
            replies = np.column_stack([replies[parents], tokens.flat[best]])
            replies, scores, states = _retire(found, replies, totals.flat[best], states[parents])
        found += _hypotheses(replies[:, 1:], scores, finished=False)
        return sorted(found, key=lambda h: -h.log_probability / (len(h.ids) + 1) ** length_penalty)

    def _grow(self, count: int, choose: Callable[[np.ndarray], np.ndarray]) -> list[Hypothesis]:
        found: list[Hypothesis] = []
        replies, scores = np.full((count, 1), START), np.zeros(count)
        states = np.repeat(self.state, count, axis=0)
        while len(replies) and replies.shape[1] <= self.max_length:
            chances, states = self._allowed(replies, states)
            tokens = choose(chances)
            picked = chances[np.arange(len(tokens)), tokens]
            replies = np.column_stack([replies, np.where(picked > 0, tokens, END)])
            replies, scores, states = _retire(
                found, replies, scores + np.log(picked + TINY), states
            )
        return found + _hypotheses(replies[:, 1:], scores, finished=False)

    def _allowed(self, replies: np.ndarray, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One step, with no chance for a special token, an empty reply or a repeated n-gram."""
        chances, states = self.step(replies[:, -1], states)
        chances[:, [PAD, UNKNOWN, START]] = 0
        length = replies.shape[1]
        if length == 1:
            chances[:, END] = 0
        if 0 < self.no_repeat < length:
            grams = np.lib.stride_tricks.sliding_window_view(replies, self.no_repeat, axis=1)
            tail = replies[:, None, length - self.no_repeat + 1 :]
            rows, places = np.nonzero(np.all(grams[:, :, :-1] == tail, axis=2))
            chances[rows, grams[rows, places, -1]] = 0
        return chances, states


def keep_top_k(chances: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's k likeliest tokens and their chances, likeliest first. 0 keeps them all."""
    k = min(k or chances.shape[1], chances.shape[1])
    rows = np.arange(len(chances))[:, None]
    tokens = np.argpartition(chances, -k, axis=1)[:, -k:]
    tokens = tokens[rows, np.argsort(-chances[rows, tokens], axis=1)]
    return tokens, chances[rows, tokens]


def keep_top_p(chances: np.ndarray, p: float) -> np.ndarray:
    """Of sorted chances, the fewest that make up the share p (Holtzman et al., 2020)."""
    totals = np.cumsum(chances, axis=1)
    return np.where(totals - chances < p * totals[:, -1:], chances, 0)


def _retire(
    found: list[Hypothesis], replies: np.ndarray, scores: np.ndarray, states: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Moves the replies that have just ended into `found`, and gives back the rest."""
    ended = replies[:, -1] == END
    found += _hypotheses(replies[ended, 1:-1], scores[ended], finished=True)
    return replies[~ended], scores[~ended], states[~ended]


def _hypotheses(replies: np.ndarray, scores: np.ndarray, finished: bool) -> list[Hypothesis]:
    rows = zip(replies.tolist(), scores.tolist(), strict=True)
    return [Hypothesis(tuple(ids), score, finished) for ids, score in rows]
