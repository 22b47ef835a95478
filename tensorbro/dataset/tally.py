"""Counts what preparing a corpus keeps and drops, and words the report on it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from textwrap import shorten

import numpy as np

from tensorbro.corpora.dialogue import Pair, Source
from tensorbro.text.vocabulary import Vocabulary

SHOWN_PAIRS = 3  # of each source
SHOWN_FILES = 12


class Tally:
    def __init__(self, sources: Sequence[Source], buckets: Sequence[Sequence[int]]) -> None:
        self.sources, self.buckets = sources, buckets
        self.kept: Counter[str] = Counter()  # by split
        self.dropped: Counter[str] = Counter()  # pairs, by cause
        self.flaws: Counter[str] = Counter()  # what the readers passed over
        self._by_source: Counter[int] = Counter()
        self._by_bucket: Counter[int] = Counter()
        self._tokens: Counter[str] = Counter()
        self._unknown: Counter[str] = Counter()
        self._samples: list[list[Pair]] = [[] for _ in sources]

    def add(
        self, split: str, pairs: list[Pair], is_unknown: np.ndarray, buckets: np.ndarray
    ) -> None:
        """`is_unknown` has a value for each token of the replies."""
        self.kept[split] += len(pairs)
        self._by_source.update(pair.source for pair in pairs)
        self._by_bucket.update(buckets.tolist() if split == "train" else [])
        self._tokens[split] += len(is_unknown)
        self._unknown[split] += int(is_unknown.sum())
        for pair in pairs:
            if len(self._samples[pair.source]) < SHOWN_PAIRS:
                self._samples[pair.source].append(pair)

    def report(self, vocabulary: Vocabulary, tokens: int) -> list[str]:
        buckets = {str(tuple(size)): self._by_bucket[i] for i, size in enumerate(self.buckets)}
        unknown = [f"{self._unknown[s] / n:.2%} in {s}" for s, n in self._tokens.items() if n]
        return [
            *(line for number in range(len(self.sources)) for line in self._describe(number)),
            "Pairs kept:     " + _listed(self.kept),
            "Pairs dropped:  " + _listed(+self.dropped),
            *(["Passed over:    " + _listed(+self.flaws)] if +self.flaws else []),
            "Buckets:        " + _listed(buckets),
            f"Vocabulary:     {tokens:,} {vocabulary.kind} tokens",
            "Unknown rate:   " + ", ".join(unknown[:2]),
            *(["Voices:         " + ", ".join(vocabulary.voices)] if vocabulary.voices else []),
        ]

    def _describe(self, number: int) -> list[str]:
        source = self.sources[number]
        lines = list(source.kinds[:SHOWN_FILES])
        if len(source.kinds) > SHOWN_FILES:
            lines.append(f"... and {len(source.kinds) - SHOWN_FILES:,} more")
        weight = f", at weight {source.weight:g}" if source.weight != 1 else ""
        hidden = "; none is shown, as they are private (if not, add :public to the name)"
        lines.append(
            f"    Pairs: {self._by_source[number]:,}{weight}{hidden if source.private else ''}"
        )
        for pair in () if source.private else self._samples[number]:
            sides = (shorten(text, 60, placeholder="...") for text in (pair.prompt, pair.reply))
            lines.append("    " + "  ->  ".join(sides))
        return lines


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items()) or "none"
