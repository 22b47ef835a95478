"""The generator and the figures, on a model whose probabilities are scripted."""

import math

import numpy as np
import pytest
from conftest import END, START, settings_for, tokenizer_of

from data import basic_tokenizer as tokenize
from tensorbro.corpora.dialogue import Pair, scored
from tensorbro.decoding.scoring import Likelihood
from tensorbro.english.questions import with_ending
from tensorbro.evaluation.replies import diversity, hits
from tensorbro.responders.conversation import STALLS, Conversation
from tensorbro.responders.generator import Generator
from tensorbro.responders.manners import awkwardness

TOKENIZER = tokenizer_of(["dunno tea coffee drink ."] * 2)
SIZE = len(TOKENIZER.vocabulary)


class OneWordModel:
    """Every reply is one token: drawn from `alone` after a blank prompt, else from `given`."""

    def __init__(self, given, alone=None, **changes):
        self.settings = settings_for(**changes)
        self.given, self.alone = given, alone or given

    def first(self, prompt):
        chances = np.full(SIZE, 1e-12)
        script = self.alone if [i for i in prompt if i] == [END] else self.given
        for word, chance in script.items():
            chances[TOKENIZER.encode(word)[0]] = chance
        return chances

    def losses(self, batch, ranking):
        rows = zip(batch.prompts, batch.replies, strict=True)
        return np.array([-math.log(self.first(prompt)[reply[1]]) for prompt, reply in rows])

    def start(self, prompt, voice):
        self.opening = np.where(self.first(prompt) > 1e-9, self.first(prompt), 0)
        return self

    def step(self, tokens, parents):
        return np.where(tokens[:, None] == START, self.opening, np.eye(SIZE)[END])


def talk(model, *lines):
    conversation = Conversation(Generator(model, TOKENIZER, model.settings, seed=0))
    return [conversation.say(line).text for line in lines]


def test_reranking_prefers_the_reply_that_fits_this_prompt():
    script = ({"dunno": 0.55, "tea": 0.45}, {"dunno": 0.95, "tea": 0.05})
    assert talk(OneWordModel(*script, DECODE="greedy"), "drink") == ["Dunno"]
    assert talk(OneWordModel(*script, DECODE="rerank"), "drink") == ["Tea"]


@pytest.mark.parametrize("way", ["greedy", "beam", "rerank"])
def test_no_parroting_repeating_unknown_or_lone_punctuation(way):
    model = OneWordModel({"zzz": 0.4, ".": 0.3, "tea": 0.2, "coffee": 0.1}, DECODE=way)
    first, second = talk(model, "Tea!", "tea?")
    assert first == "Coffee" and second in STALLS


@pytest.mark.parametrize(
    ("reply", "flaws"),
    [
        ("I work in the city.", 0),
        ("I am a living living.", 1),
        ("A living.", 1),
        ("-- Nothing --", 1),
        ('Bye, "Mr. .', 2),
    ],
)
def test_awkwardness(reply, flaws):
    assert awkwardness(tokenize(reply), tokenize("What do you do for a living?")) == flaws


def test_typed_lines_get_the_ending_that_the_corpus_would_give_them():
    endings = [*map(with_ending, ("how are you", "hi", "hi!", ""))]
    assert endings == ["how are you?", "hi.", "hi!", ""]
    for tokenizer, length in ((TOKENIZER, 2), (tokenizer_of(["no stops"] * 2), 1)):
        assert len(Generator(None, tokenizer, settings_for()).prompt(["tea"])) == length


def test_bits_per_character_charge_for_unknown_words_and_skip_long_pairs():
    pairs = [Pair(("drink",), "tea"), Pair(("drink",), "juice"), Pair(("x" * 251,), "tea")]
    figures = Likelihood.of(
        OneWordModel({"tea": 0.5, "juice": 0.25}), TOKENIZER, scored(pairs)
    ).figures()
    assert figures["bits_per_char"] == pytest.approx((1 + 2 + 4 * 5) / 8)
    assert figures["perplexity"] == pytest.approx(2 ** (3 / 4))
    assert figures["unknown_rate"] == 0.5


def test_hits_count_only_outright_wins():
    pairs = [Pair(("drink",), reply) for reply in ("tea", "tea", "coffee", "dunno")]
    even = dict.fromkeys(["tea", "coffee", "dunno"], 0.3)
    for given, expected in ((even | {"tea": 0.4}, 0.5), (even, 0.0)):
        bot = Generator(OneWordModel(given, even), TOKENIZER, settings_for())
        assert hits(bot, pairs, np.random.default_rng(0)).mean() == expected


def test_diversity():
    assert diversity(["a b c", "A b c", "a d"]) == pytest.approx(
        {"distinct_1": 4 / 8, "distinct_2": 3 / 5, "top_reply_share": 2 / 3, "reply_length": 8 / 3}
    )
