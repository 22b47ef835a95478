"""Deals the training pairs into batches, anew for each epoch."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tensorbro.corpora import feedback
from tensorbro.dataset.rows import Rows
from tensorbro.settings import Settings
from tensorbro.text.vocabulary import Special, Vocabulary

LONG_BUCKET = 128  # tokens a pair; longer buckets get smaller batches, which bounds memory
LESSON_WEIGHT = 3 / feedback.COPIES  # so that each lesson comes three times in a round


class Draw(NamedTuple):
    """The pairs of one batch."""

    rows: np.ndarray
    bucket: int
    is_blank: bool  # whether they are trained without their prompts
    noise: np.random.Generator


class Outline(NamedTuple):
    """What a network needs to know of its data."""

    special: Special
    token_counts: np.ndarray  # [vocabulary], in the replies
    voiced: bool  # whether any speaker has a voice of their own
    batch_tokens: float = 1.0  # the mean number of reply tokens in a batch


def bucket_of(prompts: Rows, replies: Rows, settings: Settings) -> np.ndarray:
    """For each pair, the first bucket that holds both its sides."""
    prompt_limits, reply_limits = np.transpose(settings.BUCKETS)
    return np.maximum(
        np.searchsorted(prompt_limits, prompts.lengths),
        np.searchsorted(reply_limits, replies.lengths),
    )


@dataclass
class TrainingSet:
    settings: Settings
    vocabulary: Vocabulary
    prompts: Rows
    replies: Rows
    sources: np.ndarray  # for each pair, its source's number
    voices: np.ndarray  # the token that opens its reply
    weights: np.ndarray  # and how often it comes in an epoch, on average

    def __len__(self) -> int:
        return max(1, round(self.weights.sum()))

    def rehearse(self) -> None:
        """Makes an epoch one round: the first source's lessons, and a draw from the rest."""
        is_lesson = self.sources == 0
        replayed = max(self.settings.REPLAYED_PAIRS, 4 * LESSON_WEIGHT * is_lesson.sum())
        scale = replayed / max(1, self.weights[~is_lesson].sum())
        self.weights = np.where(is_lesson, LESSON_WEIGHT, self.weights * scale)

    def outline(self) -> Outline:
        vocabulary = self.vocabulary
        counts = self.replies.counts(len(vocabulary), self.weights / self.weights.mean())
        counts[vocabulary.special.start] = 0
        batch_tokens = counts.sum() / len(self.replies) * min(self.settings.BATCH_SIZE, len(self))
        return Outline(vocabulary.special, counts, bool(vocabulary.voices), batch_tokens)

    def epoch(self, random: np.random.Generator, skip: int = 0) -> Iterator[Draw]:
        """A batch holds pairs of like length, so little of it is padding."""
        settings = self.settings
        times = (self.weights + random.random(len(self.weights))).astype(int)
        drawn = np.repeat(np.arange(len(times)), times)
        buckets = bucket_of(self.prompts, self.replies, settings)[drawn]
        blank = random.random(len(drawn)) < settings.BLANK_PROMPTS
        # Replies within 3% of one length form a band. Prompts grow in one band and shrink in the
        # next, so that a batch across two bands is even too.
        bands = np.log(self.replies.lengths[drawn]) // 0.03
        within = np.where(blank, 0, self.prompts.lengths[drawn]) * (-1) ** bands
        # The copies of a weighted pair are scattered over lengths, or one batch would get them all.
        within += (times[drawn] > 1) * random.normal(0, 10, len(drawn))
        order = np.lexsort((random.random(len(drawn)), within, bands))
        groups = (2 * buckets + blank)[order]
        batches = []
        for group in np.unique(groups):
            rows = order[groups == group]
            parts = math.ceil(sum(settings.BUCKETS[group // 2]) / LONG_BUCKET)
            count = math.ceil(len(rows) * parts / settings.BATCH_SIZE)
            batches += np.array_split(rows, min(count, len(rows)))
        seed = int(random.integers(2**32))
        for index in random.permutation(len(batches))[skip:]:
            rows, noise = batches[index], np.random.default_rng([seed, index])
            yield Draw(drawn[rows], int(buckets[rows[0]]), blank[rows[0]], noise)
