"""How likely a model finds given replies: loss, perplexity and bits per character."""

import math
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from tensorbro.corpora.dialogue import Pair
from tensorbro.dataset.rows import Batch, Rows
from tensorbro.decoding.search import Step
from tensorbro.settings import Settings
from tensorbro.text.cleaning import tokenize
from tensorbro.text.vocabulary import END, START, Vocabulary

MAX_SCORED_CHARACTERS = 250
UNKNOWN_BITS = 4  # charged for each character that the unknown token hides
BATCH_TOKENS = 512  # bounds the memory of the full softmax

Ids = Sequence[int]


class Model(Protocol):
    """What the package needs of model.py in order to score and to reply."""

    settings: Settings

    def losses(self, batch: Batch, copy_credit: float) -> np.ndarray: ...

    def start(self, prompt: Ids, voice: int, emphasis: float) -> tuple[Step, np.ndarray]: ...

    def attention(self, prompt: Ids, reply: Ids, voice: int) -> np.ndarray: ...


def scored(pairs: Sequence[Pair]) -> Sequence[Pair]:
    """The pairs that figures are taken on, which are the same whatever the tokens and buckets."""
    short = [p for p in pairs if max(len(p.prompt), len(p.reply)) <= MAX_SCORED_CHARACTERS]
    return short or pairs


def reply_losses(
    model: Model,
    prompts: Sequence[Ids],
    replies: Sequence[Ids],
    voices: Ids = (),
    copy_credit: float = math.inf,
) -> np.ndarray:
    """The loss of each reply after its prompt, in nats, worked out in batches of like length."""
    opened = zip(voices or [START] * len(replies), replies, strict=True)
    prompt_rows, reply_rows = Rows.of(prompts), Rows.of([[v, *ids, END] for v, ids in opened])
    order = np.lexsort((prompt_rows.lengths, reply_rows.lengths))
    batch_numbers = np.cumsum(reply_rows.lengths[order]) // BATCH_TOKENS
    losses = np.empty(len(order))
    for rows in np.split(order, np.flatnonzero(np.diff(batch_numbers)) + 1):
        losses[rows] = model.losses(
            Batch(prompt_rows.padded(rows), reply_rows.padded(rows)), copy_credit
        )
    return losses


def likelihood(
    model: Model, vocabulary: Vocabulary, pairs: Sequence[Pair], sources: Sequence[str] = ()
) -> dict[str, Any]:
    """Scores each reply in its speaker's voice. Several sources also get figures of their own."""
    pairs = scored(pairs)
    replies = [vocabulary.encode(pair.reply) for pair in pairs]
    prompts = [vocabulary.encode_turns(pair.turns, model.settings) for pair in pairs]
    nats = reply_losses(model, prompts, replies, [vocabulary.voice(p.speaker) for p in pairs])

    def figures(rows: Sequence[int]) -> dict[str, Any]:
        total, texts = float(nats[rows].sum()), [pairs[row].reply for row in rows]
        unknown = [vocabulary.unknown_characters(word) for t in texts for word in tokenize(t)]
        characters = sum(len(text.replace(" ", "")) for text in texts)
        return {
            "perplexity": math.exp(min(700, total / sum(len(replies[row]) + 1 for row in rows))),
            "bits_per_char": (total / math.log(2) + UNKNOWN_BITS * sum(unknown)) / characters,
            "unknown_rate": float(np.mean(np.array(unknown) > 0)),
        }

    found = figures(list(range(len(pairs))))
    if len(sources) > 1:
        own = [[i for i, pair in enumerate(pairs) if pair.source == n] for n in range(len(sources))]
        found["sources"] = {
            name: figures(rows) for name, rows in zip(sources, own, strict=True) if rows
        }
    return found
