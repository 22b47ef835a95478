"""Ways to turn next-token probabilities into replies: greedy, sampling and beam search."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tensorbro.decoding import Decoder, ReplyModel
from tensorbro.text.tokenizer import Ids, Tokenizer

# (chances [rows, vocabulary], the row of each reply) -> the next token of each reply
Chooser = Callable[[np.ndarray, np.ndarray], np.ndarray]

# Tokens that are made less likely, by the STALE_AFTER tokens that come before them.
Stale = Mapping[tuple[int, ...], Sequence[int]]

TINY = 1e-30
FAIR_CHANCE = 0.01
STALE_AFTER, STALE_SHARE = 3, 0.15


class Hypothesis(NamedTuple):
    ids: tuple[int, ...]  # without the tokens that open and end it
    log_probability: float
    finished: bool  # False where the length limit cut it off


@dataclass(frozen=True)
class Search:
    model: ReplyModel
    tokenizer: Tokenizer
    prompt: Ids
    voice: int
    no_repeat: int = 0  # no run of this many tokens comes twice in a reply; 0 allows all
    banned_openings: tuple[int, ...] = ()  # tokens that no reply may start with
    brevity: float = 1.0  # below 1, the power that raises a fair chance of ending
    stale: Stale = field(default_factory=dict)

    def greedy(self) -> list[Hypothesis]:
        return self._grow(1, lambda chances, rows: chances.argmax(axis=1))

    def sample(
        self, count: int, random: np.random.Generator, temperature: float, top_k: int, top_p: float
    ) -> list[Hypothesis]:
        """Draws `count` replies in one batch."""

        def draw(chances: np.ndarray, rows: np.ndarray) -> np.ndarray:
            tokens, chances = keep_top_k(chances, top_k)
            tempered = (chances / (chances[:, :1] + TINY)) ** (1 / temperature)
            totals = np.cumsum(keep_top_p(tempered, top_p), axis=1)[rows]
            marks = random.random((len(totals), 1)) * totals[:, -1:]
            return tokens[rows, np.sum(totals < marks, axis=1)]

        return self._grow(count, draw)

    def beam(self, size: int, length_penalty: float, margin: float = np.inf) -> list[Hypothesis]:
        """Best first, by log probability over length ** length_penalty (Wu et al., 2016).

        A reply is given up once it is `margin` nats less likely than one that has finished.
        """
        found: list[Hypothesis] = []
        end = self.tokenizer.special.end
        decoder, replies, scores, parents = self._start()
        while len(replies) and replies.shape[1] <= self.tokenizer.longest_reply:
            chances = self._allowed(decoder, replies, parents)
            tokens, chances = keep_top_k(chances, size)
            totals = scores[:, None] + np.log(chances + TINY)
            best = np.argsort(-totals, axis=None, kind="stable")[: size - len(found)]
            best = best[chances.flat[best] > 0]
            parents = best // tokens.shape[1]
            replies = np.column_stack([replies[parents], tokens.flat[best]])
            scores, ended = totals.flat[best], replies[:, -1] == end
            found += _hypotheses(replies[ended, 1:-1], scores[ended], finished=True)
            least = max((h.log_probability for h in found), default=-np.inf) - margin
            live = ~ended & (scores >= least)
            replies, scores, parents = replies[live], scores[live], parents[live]
        found += _hypotheses(replies[:, 1:], scores, finished=False)
        return sorted(found, key=lambda h: -h.log_probability / (len(h.ids) + 1) ** length_penalty)

    def _grow(self, count: int, choose: Chooser) -> list[Hypothesis]:
        """Extends `count` replies at once. Those that are the same so far share a row."""
        found: list[Hypothesis] = []
        end = self.tokenizer.special.end
        decoder, replies, scores, parents = self._start()
        rows = np.zeros(count, int)  # where each unfinished reply is
        while len(rows) and replies.shape[1] <= self.tokenizer.longest_reply:
            chances = self._allowed(decoder, replies, parents)
            tokens = choose(chances, rows)
            tokens = np.where(chances[rows, tokens] > 0, tokens, end)  # or it is at a dead end
            totals = scores[rows] + np.log(chances[rows, tokens] + TINY)
            ended = tokens == end
            found += _hypotheses(replies[rows[ended], 1:], totals[ended], finished=True)
            parents, tokens, totals = rows[~ended], tokens[~ended], totals[~ended]
            branches = parents * chances.shape[1] + tokens
            _, firsts, rows = np.unique(branches, return_index=True, return_inverse=True)
            replies = np.column_stack([replies[parents[firsts]], tokens[firsts]])
            scores, parents = totals[firsts], parents[firsts]
        return found + _hypotheses(replies[rows, 1:], scores[rows], finished=False)

    def _start(self) -> tuple[Decoder, np.ndarray, np.ndarray, np.ndarray]:
        """A decoder, and the one reply that it has so far, with its score and its parent."""
        decoder = self.model.start(self.prompt, self.voice)
        return decoder, np.full((1, 1), self.voice), np.zeros(1), np.zeros(1, int)

    def _allowed(self, decoder: Decoder, replies: np.ndarray, parents: np.ndarray) -> np.ndarray:
        """One step, with no chance for a special token, an empty reply or a repeated n-gram."""
        chances, special = decoder.step(replies[:, -1], parents), self.tokenizer.special
        chances[:, self.tokenizer.unsayable] = 0
        length = replies.shape[1]
        for row, last in enumerate(replies[:, -STALE_AFTER:].tolist() if self.stale else ()):
            chances[row, self.stale.get(tuple(last), [])] *= STALE_SHARE
        ending = chances[:, special.end]
        chances[:, special.end] = np.where(ending > FAIR_CHANCE, ending**self.brevity, ending)
        if length == 1:
            chances[:, [special.end, *self.banned_openings]] = 0
        if 0 < self.no_repeat < length:
            grams = np.lib.stride_tricks.sliding_window_view(replies, self.no_repeat, axis=1)
            tail = replies[:, None, length - self.no_repeat + 1 :]
            rows, places = np.nonzero(np.all(grams[:, :, :-1] == tail, axis=2))
            chances[rows, grams[rows, places, -1]] = 0
        return chances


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


def _hypotheses(replies: np.ndarray, scores: np.ndarray, finished: bool) -> list[Hypothesis]:
    rows = zip(replies.tolist(), scores.tolist(), strict=True)
    return [Hypothesis(tuple(ids), score, finished) for ids, score in rows]
