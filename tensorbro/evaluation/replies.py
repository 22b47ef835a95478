"""`--mode eval`: how well a model predicts, tells apart and varies its replies."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
from tqdm import tqdm

from tensorbro.console import STDERR
from tensorbro.corpora.dialogue import Pair, scored
from tensorbro.decoding.scoring import Likelihood, by_source
from tensorbro.evaluation import Evaluation, Meaning
from tensorbro.responders.conversation import Conversation
from tensorbro.responders.generator import Generator
from tensorbro.speed import THREADS
from tensorbro.text.words import plain, split_words

DISTRACTORS = 19
MEANINGS = {
    "perplexity": Meaning("per token, by the full softmax", "lower"),
    "bits_per_char": Meaning("comparable between kinds of token", "lower"),
    "unknown_rate": Meaning("words of the true replies that it cannot write", "lower"),
    "hits_at_1": Meaning(f"true reply ranked first among {DISTRACTORS + 1}", "higher"),
    "distinct_1": Meaning("different words / all words", "nearer people's"),
    "distinct_2": Meaning("different word pairs / all word pairs", "nearer people's"),
    "top_reply_share": Meaning("share of the commonest reply", "lower"),
    "reply_length": Meaning("words and marks in a reply", "nearer people's"),
    "bleu": Meaning("overlap with the true replies, 0 to 1", "higher"),
}


def sample(pairs: Sequence[Pair], size: int, random: np.random.Generator) -> list[Pair]:
    return [pairs[index] for index in random.permutation(len(pairs))[:size]]


def evaluate(
    bot: Generator, pairs: Sequence[Pair], sources: Sequence[str], random: np.random.Generator
) -> Evaluation:
    """Likelihood is taken on all the pairs, and the rest on a sample of them."""
    from sacrebleu import corpus_bleu

    pairs = scored(pairs)
    some = sample(pairs, bot.settings.EVAL_SAMPLE, random)
    found = Likelihood.of(bot.model, bot.tokenizer, pairs)
    replies, truths = reply_to_all(bot, some, random), [pair.reply for pair in some]
    wins, ones = hits(bot, some, random), np.ones(len(some))
    figures = {
        **found.figures(sources),
        "hits_at_1": float(wins.mean()),
        **diversity(replies),
        "bleu": corpus_bleu(replies, [truths], lowercase=True, force=True).score / 100,
        **{f"true_{name}": value for name, value in diversity(truths).items()},
        "pairs": len(pairs),
        "replies": len(some),
    }
    ratios = {
        "bits_per_char": np.column_stack([found.bits, found.characters]),
        "unknown_rate": np.column_stack([found.unknown_words, found.words]),
        "hits_at_1": np.column_stack([wins, ones]),
        "reply_length": np.column_stack([[len(split_words(reply)) for reply in replies], ones]),
    }
    said = [(pair.prompt, reply) for pair, reply in zip(some, replies, strict=True)]
    return Evaluation(figures, MEANINGS, ratios, said, table(figures))


def _as_speaker(bot: Generator, pair: Pair, seed: int = 0) -> Generator:
    return replace(bot, seed=seed, speaker=pair.speaker, brief=lambda: pair.brief)


def reply_to_all(bot: Generator, pairs: Sequence[Pair], random: np.random.Generator) -> list[str]:
    """Several conversations run at once, each with a seed of its own so that the result repeats."""

    def reply(pair: Pair, seed: int) -> str:
        twin = _as_speaker(bot, pair, seed)
        return Conversation(twin, turns=pair.turns[:-1]).say(pair.prompt).text

    with ThreadPoolExecutor(THREADS) as threads:
        replies = threads.map(reply, pairs, random.integers(2**32, size=len(pairs)))
        return list(tqdm(replies, "Replying", len(pairs), leave=False, disable=None, file=STDERR))


def hits(bot: Generator, pairs: Sequence[Pair], random: np.random.Generator) -> np.ndarray:
    """Whether the reranker puts each true reply above others drawn from the same pairs."""
    truths = [bot.tokenizer.encode(pair.reply) for pair in pairs]
    pool = list(dict.fromkeys(truths))
    prompts, replies, voices = [], [], []
    for pair, truth in zip(pairs, truths, strict=True):
        drawn = (pool[index] for index in random.permutation(len(pool))[: DISTRACTORS + 1])
        others = [reply for reply in drawn if reply != truth][:DISTRACTORS]
        prompts += [_as_speaker(bot, pair).prompt(pair.turns)] * (len(others) + 1)
        replies += [truth, *others]
        voices += [bot.tokenizer.voice(pair.speaker)] * (len(others) + 1)
    scores = bot.relevance(prompts, replies, voices).reshape(len(pairs), -1)
    return scores[:, 0] > scores[:, 1:].max(axis=1, initial=-np.inf)


def diversity(replies: Sequence[str]) -> dict[str, float]:
    """Distinct-n is from Li et al. (2016)."""
    tokenized = [tuple(map(plain, split_words(reply))) for reply in replies]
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
        lines.append(f"{name:16}{figures[name]:9.3f}{people:>9}   {meaning.text}")
    lines.append(
        f"The first three are of {figures['pairs']:,} pairs, the rest of {figures['replies']:,}."
    )
    return "\n".join(lines + by_source(figures))
