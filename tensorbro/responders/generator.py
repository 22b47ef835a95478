"""The network as a responder: it searches for candidates, and says the best one fit to say."""

import math
from collections.abc import Sequence

import numpy as np

from tensorbro.responders import Reply
from tensorbro.scoring import Ids, Model, reply_losses
from tensorbro.search import Hypothesis, Search
from tensorbro.spelling import SENTENCE_ENDS
from tensorbro.text import MAX_UTTERANCE, clean, tokenize
from tensorbro.vocabulary import BLANK, Vocabulary

RECENT_REPLIES = 6  # how many of its own replies the bot will not say again
CHARACTERS_PER_WORD = 4


class Generator:
    def __init__(self, model: Model, vocabulary: Vocabulary, seed: int | None = None) -> None:
        self.model = model
        self.vocabulary = vocabulary
        self.settings = model.settings
        self._random = np.random.default_rng(seed)

    def respond(self, turns: Sequence[str]) -> Reply | None:
        turns = [clean(turn[-MAX_UTTERANCE:]) for turn in turns[-2 * RECENT_REPLIES - 1 :]]
        prompt_limit, reply_limit = self.settings.BUCKETS[-1]
        prompt = self.vocabulary.encode_turns(turns, self.settings)[-prompt_limit:] or BLANK
        heard = tokenize(turns[-1])
        taken = {_gist(heard), *(_gist(tokenize(turn)) for turn in turns[-2::-2])}
        scale = CHARACTERS_PER_WORD if self.vocabulary.kind == "char" else 1
        search = Search(*self.model.start(prompt), reply_limit, self.settings.NO_REPEAT * scale)
        # Where the chosen way finds nothing fit to say, a wide beam usually does.
        for way in (self.settings.DECODE, "wide"):
            fit = {}
            for hypothesis in self._candidates(search, way):
                words = self._words(hypothesis)
                if self._is_fit(words, heard) and _gist(words) not in taken:
                    fit[hypothesis] = words
            if fit:
                best = self._rerank(list(fit), prompt) if way == "rerank" else next(iter(fit))
                confidence = math.exp(best.log_probability / (len(best.ids) + 1))
                return Reply(self.vocabulary.spelling.write(fit[best]), "seq2seq", confidence)
        return None

    def relevance(
        self, prompts: Sequence[Ids], replies: Sequence[Ids], known: np.ndarray | None = None
    ) -> np.ndarray:
        """The reranker's score: log p(reply | prompt) - MMI_WEIGHT * log p(reply), by length.

        This is the mutual information of Li et al. (2016): "I don't know" is likely after any
        prompt, so it gains nothing from this one. `known` is the first term, where search has it.
        """
        given = -reply_losses(self.model, prompts, replies) if known is None else known
        distinct = list(dict.fromkeys(replies))
        losses = reply_losses(self.model, [BLANK] * len(distinct), distinct)
        alone = dict(zip(distinct, -losses, strict=True))
        gains = given - self.settings.MMI_WEIGHT * np.array([alone[reply] for reply in replies])
        return (
            gains / np.array([len(reply) + 1 for reply in replies]) ** self.settings.LENGTH_PENALTY
        )

    def _candidates(self, search: Search, way: str) -> list[Hypothesis]:
        settings = self.settings
        if way == "greedy":
            return search.greedy()
        if way in ("beam", "wide"):
            size = settings.BEAM_SIZE + (RECENT_REPLIES if way == "wide" else 0)
            return search.beam(size, settings.LENGTH_PENALTY)
        count = settings.CANDIDATES if way == "rerank" else 1
        return search.sample(
            count, self._random, settings.TEMPERATURE, settings.TOP_K, settings.TOP_P
        )

    def _rerank(self, candidates: list[Hypothesis], prompt: Ids) -> Hypothesis:
        known = np.array([candidate.log_probability for candidate in candidates])
        scores = self.relevance([prompt] * len(candidates), [c.ids for c in candidates], known)
        return candidates[int(scores.argmax())]

    def _words(self, hypothesis: Hypothesis) -> list[str]:
        """A reply that the length limit cut off keeps its whole sentences."""
        words = self.vocabulary.words(hypothesis.ids)
        while words and not hypothesis.finished and words[-1] not in SENTENCE_ENDS:
            words.pop()
        return words

    def _is_fit(self, words: list[str], heard: list[str]) -> bool:
        """It says something, does not stutter, and has not pieced together a word of its own."""
        gist = _gist(words)
        stutters = any(gist[i] == gist[i + 1] == gist[i + 2] for i in range(len(gist) - 2))
        real = all(self.vocabulary.spelling.knows(word) or word in heard for word in words)
        return bool(gist) and real and not stutters


def _gist(words: Sequence[str]) -> tuple[str, ...]:
    """The words without punctuation, so that `Hi!` and `hi.` count as one reply."""
    return tuple(word for word in words if word.strip(_PUNCTUATION))


_PUNCTUATION = ".,!?;:'\"-*()"
