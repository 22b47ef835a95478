"""A pretrained network as a responder. Its grammar is sound, so its replies are judged on sense."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tensorbro.decoding.search import STALE_AFTER, Hypothesis, Search
from tensorbro.responders.generator import Attention, Generator
from tensorbro.responders.manners import gist
from tensorbro.text.cleaning import MAX_UTTERANCE, clean
from tensorbro.text.tokenizer import Ids

ECHO = 3  # words in a row
SHOWN_TOKENS = 40
MARGIN = 5.0  # nats; a reply this much less likely than a finished one is given up
BREVITY = 0.5  # a second sentence that it is unsure of is where it most often goes wrong
LUCK = 0.08
DRAWS, LIVELY_MMI = 2, 0.6  # times CANDIDATES; and in place of MMI_WEIGHT
SIDES = ("Yes", "Yeah", "No", "Sure", "Not")


class FluentGenerator(Generator):
    """For a network that has learned plain talk, whose likeliest replies are its best."""

    def prompt(self, turns: Sequence[str]) -> Ids:
        """After a line with no words, such as an emoji, it would only recite its facts."""
        is_wordless = turns[-1] and not any(map(str.isalnum, turns[-1]))
        return self.tokenizer.prompt(turns, self.speaker, "" if is_wordless else self.brief())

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

    def _candidates(self, search: Search, way: str) -> list[Hypothesis]:
        if way != "rerank":
            return super()._candidates(search, way)
        search = replace(search, brevity=BREVITY)
        return search.beam(self._count(), self.settings.LENGTH_PENALTY, MARGIN)

    def _search(self, prompt: Ids, turns: Sequence[str]) -> Search:
        """Left alone, it would go on saying whatever it has said once. And where it may not say
        yes or no, a whole beam would be lost on one of them."""
        stale: dict[tuple[int, ...], list[int]] = {}
        for ids in map(self.tokenizer.encode, turns[-2::-2]):
            for end in range(STALE_AFTER, len(ids)):
                stale.setdefault(tuple(ids[end - STALE_AFTER : end]), []).append(ids[end])
        barred = (self.tokenizer.encode(word)[0] for word in SIDES if not self.allows(f"{word}."))
        return replace(super()._search(prompt, turns), stale=stale, banned_openings=(*barred,))

    @property
    def _relevance_weight(self) -> float:
        """Only `_rerank` needs a lower one, to keep garbled replies from winning."""
        return 1.0

    def _rerank(
        self, fit: dict[Hypothesis, list[str]], prompt: Ids, turns: Sequence[str]
    ) -> dict[Hypothesis, float]:
        """A little luck decides between replies that are nearly as good."""
        finalists = [h for h in fit if h.finished] or list(fit)
        scores = self._scores(finalists, turns)
        scores -= [_echo(fit[h], self.tokenizer.split(turns[-1])) for h in finalists]
        scores += self._random.normal(0, LUCK, len(scores))
        return {finalists[i]: float(scores[i]) for i in np.argsort(-scores, kind="stable")}

    def _scores(self, found: Sequence[Hypothesis], turns: Sequence[str]) -> np.ndarray:
        """What it would say whatever the last line was, such as a persona's fact, counts less."""
        anyway = self._losses(self.prompt([*turns[:-1], ""]), [h.ids for h in found], self.voice)
        gains = [h.log_probability for h in found] + self.settings.MMI_WEIGHT * anyway
        return gains / np.sqrt([len(h.ids) + 1 for h in found])


class LivelyGenerator(FluentGenerator):
    """For one that has learned from people or scripts, whose likeliest reply is "I don't know."."""

    def _candidates(self, search: Search, way: str) -> list[Hypothesis]:
        return Generator._candidates(self, search, way)

    def _count(self) -> int:
        return DRAWS * super()._count()

    def _scores(self, found: Sequence[Hypothesis], turns: Sequence[str]) -> np.ndarray:
        """What any other speaker would say counts less too."""
        replies, given = [h.ids for h in found], np.array([h.log_probability for h in found])
        gains = given + LIVELY_MMI * self._losses(self.tokenizer.blank, replies, self.voice)
        if self.speaker:
            nameless = self._losses(self.tokenizer.prompt(turns), replies, self.voice)
            gains += (self.settings.VOICE_EMPHASIS - 1) * (given + nameless)
        return gains / [len(ids) + 1 for ids in replies]


def _echo(words: Sequence[str], heard: Sequence[str]) -> float:
    """The share of a reply's runs of words that are the user's."""
    own, theirs = (
        {said[i : i + ECHO] for i in range(len(said) - ECHO + 1)}
        for said in map(gist, (words, heard))
    )
    return len(own & theirs) / max(1, len(own))
