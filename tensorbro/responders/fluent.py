"""A pretrained network as a responder. Its grammar is sound, so its replies are judged on sense."""

from collections.abc import Sequence

import numpy as np

from tensorbro.decoding.search import Hypothesis
from tensorbro.responders.generator import Attention, Generator
from tensorbro.responders.manners import gist
from tensorbro.text.cleaning import MAX_UTTERANCE, clean
from tensorbro.text.tokenizer import Ids

ECHO = 3  # words in a row
SHOWN_TOKENS = 40


class FluentGenerator(Generator):
    def attention(self, turns: Sequence[str], reply: str) -> Attention:
        """Over the last line alone, as the whole prompt runs to hundreds of tokens."""
        prompt, tokens, shares = super().attention(turns, reply)
        line = self.tokenizer.tokens(self.tokenizer.encode(clean(turns[-1][-MAX_UTTERANCE:])))
        places = (p for p in range(len(prompt), 0, -1) if prompt[max(0, p - len(line)) : p] == line)
        end = next(places, len(prompt))
        shown = slice(max(0, end - min(len(line) or 1, SHOWN_TOKENS)), end)
        part = np.array(shares)[:, shown] + 1e-4
        return Attention(
            prompt[shown], tokens, (part / part.sum(1, keepdims=True)).round(3).tolist()
        )

    def _rerank(
        self, fit: dict[Hypothesis, list[str]], prompt: Ids, heard: list[str], said: list[str]
    ) -> dict[Hypothesis, float]:
        finalists = [h for h in fit if h.finished] or list(fit)
        replies = [h.ids for h in finalists]
        alone = self._losses(self.tokenizer.blank, replies, self.voice)
        given = np.array([h.log_probability for h in finalists])
        scores = (given + self.settings.MMI_WEIGHT * alone) / [len(ids) + 1 for ids in replies]
        scores -= [_echo(fit[h], heard) + _echo(fit[h], said) for h in finalists]
        return {finalists[i]: float(scores[i]) for i in np.argsort(-scores, kind="stable")}


def _echo(words: Sequence[str], source: Sequence[str]) -> float:
    """The share of a reply's runs of words that are in the source."""
    own, theirs = (
        {g[i : i + ECHO] for i in range(len(g) - ECHO + 1)} for g in map(gist, (words, source))
    )
    return len(own & theirs) / max(1, len(own))
