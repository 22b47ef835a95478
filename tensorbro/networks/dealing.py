"""Deals training pairs into batches for the Transformer, keeping each conversation together."""

from collections.abc import Iterator

import numpy as np

from tensorbro.dataset.batches import TrainingSet
from tensorbro.dataset.rows import Batch, Rows
from tensorbro.networks import trees
from tensorbro.text.tokenizer import Tokenizer

LONGEST_RUN = 8  # pairs
FULL_ENOUGH = 0.8  # of BATCH_TOKENS; such a batch does not start on another conversation


def batches(
    data: TrainingSet, tokenizer: Tokenizer, random: np.random.Generator, apart: bool = False
) -> Iterator[Batch]:
    """One epoch, in trees of at most BATCH_TOKENS. With `apart`, each pair is drawn by itself."""
    settings, most = data.settings, data.settings.BATCH_TOKENS
    # A conversation goes on until a prompt has fewer turns than the last.
    turns = data.prompts.occurrences(tokenizer.special.end)
    firsts = np.flatnonzero((np.diff(turns, prepend=turns[0] + 1) < 0) | apart)
    places = np.arange(len(turns)) - np.repeat(firsts, np.diff(firsts, append=len(turns)))
    edges = np.append(np.flatnonzero(places % LONGEST_RUN == 0), len(turns))
    times = (data.weights + np.repeat(random.random(len(edges) - 1), np.diff(edges))).astype(int)
    most_times = np.maximum.reduceat(times, edges[:-1])
    texts: list[trees.Text] = []
    for run in random.permutation(np.repeat(np.arange(len(most_times)), most_times)):
        for row in (row for row in range(edges[run], edges[run + 1]) if times[row]):
            is_blank = random.random() < settings.BLANK_PROMPTS
            prompt = tokenizer.blank if is_blank else data.prompts[row]
            text = trees.Text([*prompt, *data.replies[row]], len(prompt) + 1)
            if texts and trees.size([*texts, text]) > most:
                yield _batch(texts, tokenizer.special.pad)
                texts = []
            texts.append(text)
        if trees.size(texts) >= FULL_ENOUGH * most:
            yield _batch(texts, tokenizer.special.pad)
            texts = []
    yield from [_batch(texts, tokenizer.special.pad)] if texts else []


def _batch(texts: list[trees.Text], pad: int) -> Batch:
    prompts = Rows.of([ids[: given - 1] for ids, given in texts])
    replies = Rows.of([ids[given - 1 :] for ids, given in texts])
    return Batch(prompts.padded(pad), replies.padded(pad), pad)
