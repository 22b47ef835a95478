"""The network as a responder: it searches for candidates, and says the best one fit to say."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from tensorbro.decoding import ReplyModel
from tensorbro.decoding.scoring import reply_losses
from tensorbro.decoding.search import Hypothesis, Search
from tensorbro.english.questions import with_ending
from tensorbro.responders import Allows, Candidate, Reply, anything
from tensorbro.responders.manners import awkwardness, gist, is_sayable
from tensorbro.settings import Settings
from tensorbro.text.cleaning import MAX_UTTERANCE, clean
from tensorbro.text.spelling import SENTENCE_ENDS
from tensorbro.text.tokenizer import Ids, Tokenizer

RECENT_REPLIES = 6  # how many of its own replies the bot will not say again
# How much more surprising than the likeliest a candidate may be.
FLUENCY_RATIO, FLUENCY_SLACK = 2.2, 0.1
MAX_OFFER = 20  # tokens
SHOWN_CANDIDATES = 6
FEWEST_CANDIDATES = 3


class Attention(NamedTuple):
    prompt: list[str]
    reply: list[str]
    shares: list[list[float]]  # [reply, prompt]


@dataclass
class Generator:
    model: ReplyModel
    tokenizer: Tokenizer
    settings: Settings
    seed: int | None = None
    speaker: str = ""  # whose voice to reply in
    allows: Allows = anything
    waiting: Callable[[], int] = lambda: 0  # other people in the queue: the more, the fewer draws
    brief: Callable[[], str] = str  # what it knows of itself and of the user

    def __post_init__(self) -> None:
        self.voice = self.tokenizer.voice(self.speaker)
        self._random = np.random.default_rng(self.seed)

    def respond(self, turns: Sequence[str], offers: Sequence[str] = ()) -> Reply | None:
        """`offers` are replies from elsewhere, which reranking weighs beside its own."""
        turns = [clean(turn[-MAX_UTTERANCE:]) for turn in turns[-2 * RECENT_REPLIES - 1 :]]
        heard, *own = map(self.tokenizer.split, [turns[-1], *turns[-2::-2]])
        taken = set(map(gist, [heard, *own]))
        prompt = self.prompt(turns)
        search = self._search(prompt, turns)
        # Where a search finds nothing fit to say, the next must open in a way that is new.
        used = (self.tokenizer.encode(turn)[:1] for turn in [turns[-1], *turns[-2::-2]])
        banned = {*search.banned_openings, *(token for opening in used for token in opening)}
        weighs_offers = self.settings.DECODE == "rerank" and not self.waiting()
        offered = self._offered(offers, prompt) if weighs_offers else {}
        for way in (self.settings.DECODE, self.settings.DECODE, "beam"):
            whole = {h: self._whole(h) for h in [*self._candidates(search, way), *offered]}
            found = {h: self.tokenizer.words(ids) for h, ids in whole.items()}
            texts = {
                hypothesis: offered.get(hypothesis) or self.tokenizer.text(whole[hypothesis])
                for hypothesis, words in found.items()
                if is_sayable(words, heard, self.tokenizer) and gist(words) not in taken
            }
            if fit := {h: found[h] for h, text in texts.items() if self.allows(text)}:
                scores = {hypothesis: -_surprise(hypothesis) for hypothesis in fit}
                scores = self._rerank(fit, prompt, turns) if way == "rerank" else scores
                ranked = tuple(
                    Candidate(texts[h], "retrieval" if h in offered else "seq2seq", score)
                    for h, score in islice(scores.items(), SHOWN_CANDIDATES)
                )
                confidence = math.exp(-_surprise(next(iter(scores))))
                return Reply(*ranked[0][:2], confidence, f"the network's choice, by {way}", ranked)
            banned.update(token for hypothesis in found for token in hypothesis.ids[:1])
            search = replace(search, banned_openings=tuple(banned))
        return None

    def prompt(self, turns: Sequence[str]) -> Ids:
        """What the network reads of cleaned turns, which are punctuated if its corpus was."""
        turns = [*map(with_ending, turns)] if self.tokenizer.is_punctuated else turns
        return self.tokenizer.prompt(turns, self.speaker, self.brief())

    def relevance(
        self, prompts: Sequence[Ids], replies: Sequence[Ids], voices: Ids = ()
    ) -> np.ndarray:
        """The reranker's score: log p(reply | prompt) - MMI_WEIGHT * log p(reply).

        This is the mutual information of Li et al. (2016): "I don't know" is likely after any
        prompt, so it gains nothing from this one. It is divided by the root of the length, or
        the longest reply would win by chance.
        """
        voices = voices or [self.voice] * len(replies)
        model, tokenizer, distinct = self.model, self.tokenizer, list(dict.fromkeys(replies))
        given = reply_losses(model, tokenizer, prompts, replies, voices, ranking=True)
        losses = self._losses(tokenizer.blank, distinct, tokenizer.special.start)
        alone = dict(zip(distinct, losses, strict=True))
        gains = self._relevance_weight * np.array([alone[reply] for reply in replies]) - given
        return gains / np.sqrt([len(reply) + 1 for reply in replies])

    def attention(self, turns: Sequence[str], reply: str) -> Attention:
        """Where the network looks in the conversation, for each token of a reply."""
        prompt = self.prompt([clean(turn[-MAX_UTTERANCE:]) for turn in turns])
        ids = (
            self.tokenizer.encode(clean(reply))[: self.tokenizer.longest_reply]
            or self.tokenizer.blank
        )
        shares = self.model.attention(prompt, ids, self.voice).astype(float).round(3).tolist()
        return Attention(self.tokenizer.tokens(prompt), self.tokenizer.tokens(ids), shares)

    def _offered(self, offers: Sequence[str], prompt: Ids) -> dict[Hypothesis, str]:
        encoded = {tuple(self.tokenizer.encode(clean(text))): text for text in offers}
        unknown = self.tokenizer.special.unknown
        usable = [ids for ids in encoded if 0 < len(ids) <= MAX_OFFER and unknown not in ids]
        if not usable:
            return {}
        losses = self._losses(prompt, usable, self.voice)
        return {
            Hypothesis(i, -loss, True): encoded[i] for i, loss in zip(usable, losses, strict=True)
        }

    def _losses(self, prompt: Ids, replies: Sequence[Ids], voice: int) -> np.ndarray:
        count = len(replies)
        return reply_losses(self.model, self.tokenizer, [prompt] * count, replies, [voice] * count)

    def _candidates(self, search: Search, way: str) -> list[Hypothesis]:
        settings = self.settings
        if way == "greedy":
            return search.greedy()
        if way == "beam":
            return search.beam(settings.BEAM_SIZE, settings.LENGTH_PENALTY)
        count = self._count() if way == "rerank" else 1
        return search.sample(
            count, self._random, settings.TEMPERATURE, settings.TOP_K, settings.TOP_P
        )

    def _count(self) -> int:
        """Of candidates."""
        most = self.settings.CANDIDATES
        return min(most, max(FEWEST_CANDIDATES, most // (1 + 3 * self.waiting())))

    def _search(self, prompt: Ids, turns: Sequence[str]) -> Search:
        no_repeat = self.settings.NO_REPEAT * self.tokenizer.tokens_per_word
        return Search(self.model, self.tokenizer, prompt, self.voice, no_repeat)

    @property
    def _relevance_weight(self) -> float:
        return self.settings.MMI_WEIGHT

    def _rerank(
        self, fit: dict[Hypothesis, list[str]], prompt: Ids, turns: Sequence[str]
    ) -> dict[Hypothesis, float]:
        """The finalists and their scores, best first."""
        said, heard = map(self.tokenizer.split, ["", *turns][-2:])
        # A garbled reply is unlikely after every prompt, which the score would take for relevance.
        limit = FLUENCY_RATIO * min(map(_surprise, fit)) + FLUENCY_SLACK
        flaws = {
            h: awkwardness(words, heard, said) + (not h.finished) + 2 * (_surprise(h) > limit)
            for h, words in fit.items()
        }
        fewest = min(flaws.values())
        finalists = list({h.ids: h for h in fit if flaws[h] == fewest}.values())
        if len(finalists) == 1:
            return {finalists[0]: 0.0}
        scores = self.relevance([prompt] * len(finalists), [h.ids for h in finalists])
        return {finalists[i]: float(scores[i]) for i in np.argsort(-scores, kind="stable")}

    def _whole(self, hypothesis: Hypothesis) -> Ids:
        """A reply that the length limit cut off keeps its whole sentences."""
        ids = hypothesis.ids
        while ids and not hypothesis.finished and not self._ends_sentence(ids):
            ids = ids[:-1]
        return ids

    def _ends_sentence(self, ids: Ids) -> bool:
        return bool(SENTENCE_ENDS.intersection(self.tokenizer.words(ids)[-1:]))


def _surprise(hypothesis: Hypothesis) -> float:
    """In nats a token."""
    return -hypothesis.log_probability / (len(hypothesis.ids) + 1)
