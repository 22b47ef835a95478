"""How likely a model finds given replies: loss, perplexity and bits per character."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorbro.corpora.dialogue import Pair
from tensorbro.dataset.rows import Batch, Rows
from tensorbro.decoding import ReplyModel
from tensorbro.text.tokenizer import Ids, Tokenizer

UNKNOWN_BITS = 4  # charged for each character that the unknown token hides
BATCH_TOKENS = 512  # bounds the memory of the full softmax


def reply_losses(
    model: ReplyModel,
    tokenizer: Tokenizer,
    prompts: Sequence[Ids],
    replies: Sequence[Ids],
    voices: Ids,
    ranking: bool = False,
) -> np.ndarray:
    """The loss of each reply after its prompt, in nats, worked out in batches of like length."""
    pad, end = tokenizer.special.pad, tokenizer.special.end
    opened = zip(voices, replies, strict=True)
    prompt_rows, reply_rows = Rows.of(prompts), Rows.of([[v, *ids, end] for v, ids in opened])
    if tokenizer.is_continuous:  # the model itself groups the texts that start alike
        return model.losses(Batch(prompt_rows.padded(pad), reply_rows.padded(pad), pad), ranking)
    order = np.lexsort((prompt_rows.lengths, reply_rows.lengths))
    batch_numbers = np.cumsum(reply_rows.lengths[order]) // BATCH_TOKENS
    losses = np.empty(len(order))
    for rows in np.split(order, np.flatnonzero(np.diff(batch_numbers)) + 1):
        batch = Batch(prompt_rows.padded(pad, rows), reply_rows.padded(pad, rows), pad)
        losses[rows] = model.losses(batch, ranking)
    return losses


class Likelihood(NamedTuple):
    """Each is an array, with a value for each reply."""

    nats: np.ndarray
    tokens: np.ndarray
    bits: np.ndarray  # with the charge for what is unknown
    characters: np.ndarray
    unknown_words: np.ndarray
    words: np.ndarray
    source: np.ndarray

    @classmethod
    def of(cls, model: ReplyModel, tokenizer: Tokenizer, pairs: Sequence[Pair]) -> "Likelihood":
        """Scores each reply in its speaker's voice."""
        replies = [tokenizer.encode(pair.reply) for pair in pairs]
        prompts = [tokenizer.prompt(pair.turns, pair.speaker, pair.brief) for pair in pairs]
        voices = [tokenizer.voice(pair.speaker) for pair in pairs]
        nats = reply_losses(model, tokenizer, prompts, replies, voices)
        unknown = [[*map(tokenizer.unknown_characters, tokenizer.split(p.reply))] for p in pairs]
        return cls(
            nats,
            np.array([len(reply) + 1 for reply in replies]),
            nats / math.log(2) + UNKNOWN_BITS * np.array([*map(sum, unknown)]),
            np.array([len(pair.reply.replace(" ", "")) for pair in pairs]),
            np.array([sum(map(bool, counts)) for counts in unknown]),
            np.array([*map(len, unknown)]),
            np.array([pair.source for pair in pairs]),
        )

    def figures(self, sources: Sequence[str] = ()) -> dict[str, Any]:
        """Several sources also get figures of their own."""
        found: dict[str, Any] = {
            "perplexity": math.exp(min(700, self.nats.sum() / self.tokens.sum())),
            "bits_per_char": float(self.bits.sum() / self.characters.sum()),
            "unknown_rate": float(self.unknown_words.sum() / max(1, self.words.sum())),
        }
        if len(sources) > 1:
            own = {name: self.source == number for number, name in enumerate(sources)}
            parts = {
                name: [array[rows] for array in self] for name, rows in own.items() if rows.any()
            }
            found["sources"] = {name: Likelihood(*part).figures() for name, part in parts.items()}
        return found


def by_source(figures: dict[str, Any]) -> list[str]:
    return [
        f"    {name}: perplexity {own['perplexity']:.1f}, "
        f"{own['bits_per_char']:.3f} bits per character"
        for name, own in figures.get("sources", {}).items()
    ]
