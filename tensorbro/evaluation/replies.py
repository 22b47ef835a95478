"""`--mode eval`: how well a model predicts, tells apart and varies its replies."""

import os
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
from tqdm import tqdm

from tensorbro.console import STDERR
from tensorbro.corpora.dialogue import Pair
from tensorbro.decoding.scoring import likelihood, scored
from tensorbro.responders.conversation import Conversation
from tensorbro.responders.generator import Generator
from tensorbro.text.cleaning import tokenize

DISTRACTORS = 19
THREADS = min(os.cpu_count() or 1, 4)

MEANINGS = {
    "perplexity": "per token, by the full softmax",
    "bits_per_char": "comparable between kinds of token",
    "unknown_rate": "words of the true replies that it cannot write",
    "hits_at_1": f"true reply ranked first among {DISTRACTORS + 1}",
    "distinct_1": "different words / all words",
    "distinct_2": "different word pairs / all word pairs",
    "top_reply_share": "share of the commonest reply",
    "reply_length": "words and marks in a reply",
    "bleu": "overlap with the true replies, 0 to 1",
}


def sample(pairs: Sequence[Pair], size: int, random: np.random.Generator) -> list[Pair]:
    return [pairs[index] for index in random.permutation(len(pairs))[:size]]


def evaluate(
    bot: Generator, pairs: Sequence[Pair], sources: Sequence[str], random: np.random.Generator
) -> dict[str, Any]:
    """Likelihood is taken on all the pairs, and the rest on a sample of them."""
    from sacrebleu import corpus_bleu

    pairs = scored(pairs)
    some = sample(pairs, bot.settings.EVAL_SAMPLE, random)
    figures = likelihood(bot.model, bot.vocabulary, pairs, sources)
    replies = reply_to_all(bot, some, random)
    truths = [pair.reply for pair in some]
    return {
        **figures,
        "hits_at_1": hits_at_1(bot, some, random),
        **diversity(replies),
        "bleu": corpus_bleu(replies, [truths], lowercase=True, force=True).score / 100,
        **{f"true_{name}": value for name, value in diversity(truths).items()},
        "pairs": len(pairs),
        "replies": len(some),
    }


def reply_to_all(bot: Generator, pairs: Sequence[Pair], random: np.random.Generator) -> list[str]:
    """Several conversations run at once, each with a seed of its own so that the result repeats."""

    def reply(pair: Pair, seed: int) -> str:
        twin = replace(bot, seed=seed, speaker=pair.speaker)
        return Conversation(twin, turns=pair.turns[:-1]).say(pair.prompt).text

    with ThreadPoolExecutor(THREADS) as threads:
        replies = threads.map(reply, pairs, random.integers(2**32, size=len(pairs)))
        return list(tqdm(replies, "Replying", len(pairs), leave=False, disable=None, file=STDERR))


def hits_at_1(bot: Generator, pairs: Sequence[Pair], random: np.random.Generator) -> float:
    """How often the reranker puts the true reply above others drawn from the same pairs."""
    truths = [bot.vocabulary.encode(pair.reply) for pair in pairs]
    pool = list(dict.fromkeys(truths))
    prompts, replies, voices = [], [], []
    for pair, truth in zip(pairs, truths, strict=True):
        drawn = (pool[index] for index in random.permutation(len(pool))[: DISTRACTORS + 1])
        others = [reply for reply in drawn if reply != truth][:DISTRACTORS]
        prompts += [bot.prompt(pair.turns)] * (len(others) + 1)
        replies += [truth, *others]
        voices += [bot.vocabulary.voice(pair.speaker)] * (len(others) + 1)
    scores = bot.relevance(prompts, replies, voices).reshape(len(pairs), -1)
    return float(np.mean(scores[:, 0] > scores[:, 1:].max(axis=1, initial=-np.inf)))


def diversity(replies: Sequence[str]) -> dict[str, float]:
    """Distinct-n is from Li et al. (2016)."""
    tokenized = [tuple(tokenize(reply)) for reply in replies]
    figures = {}
    for n in (1, 2):
        grams = [words[i : i + n] for words in tokenized for i in range(len(words) - n + 1)]
        figures[f"distinct_{n}"] = len(set(grams)) / max(1, len(grams))
    figures["top_reply_share"] = max(Counter(tokenized).values()) / len(replies)
    figures["reply_length"] = sum(map(len, tokenized)) / len(replies)
    return figures


def table(figures: dict[str, Any]) -> str:
    lines = [f"{'':16}{'bot':>9}{'people':>9}"]
    for name, meaning in MEANINGS.items():
        people = f"{figures[f'true_{name}']:.3f}" if f"true_{name}" in figures else ""
        lines.append(f"{name:16}{figures[name]:9.3f}{people:>9}   {meaning}")
    lines.append(
        f"The first three are of {figures['pairs']:,} pairs, the rest of {figures['replies']:,}."
    )
    return "\n".join(lines + by_source(figures))


def by_source(figures: dict[str, Any]) -> list[str]:
    return [
        f"    {name}: perplexity {own['perplexity']:.1f}, "
        f"{own['bits_per_char']:.3f} bits per character"
        for name, own in figures.get("sources", {}).items()
    ]
