"""A pretrained network as a responder. Its grammar is sound, so its replies are judged on sense."""

from collections.abc import Sequence

import numpy as np

from tensorbro.decoding.search import Hypothesis
from tensorbro.responders.generator import Generator
from tensorbro.responders.manners import gist
from tensorbro.text.tokenizer import Ids

ECHO = 3  # words in a row


class FluentGenerator(Generator):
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
