from dataclasses import replace

import numpy as np
import pytest
from conftest import END, START, tokenizer_of
from hypothesis import given
from hypothesis import strategies as st

from tensorbro.decoding.search import Search, keep_top_k, keep_top_p

TOKENIZER = tokenizer_of(["a"], BUCKETS=[(12, 12)])
A, B, C = 4, 5, 6
seeds = st.integers(0, 2**32 - 1)


class Bigrams:
    """A model, and its decoder, in which the next token depends on the last alone."""

    def __init__(self, table):
        self.table = table

    def start(self, prompt, voice):
        return self

    def step(self, tokens, parents):
        return self.table[tokens]


def searching(table, no_repeat=0):
    return Search(Bigrams(table), TOKENIZER, [END], START, no_repeat)


def scripted(rows):
    table = np.zeros((7, 7))
    for token, chances in rows.items():
        table[token, list(chances)] = list(chances.values())
    return table


def random_table(seed):
    return np.random.default_rng(seed).dirichlet(np.full(9, 0.5), size=9)


@given(seeds)
def test_the_narrowest_beam_and_sample_are_greedy(seed):
    search = searching(random_table(seed), no_repeat=3)
    random = np.random.default_rng(seed)
    expected = search.greedy()[0].ids
    assert search.beam(1, 0.7)[0].ids == expected
    assert search.sample(1, random, 1.0, 1, 1.0)[0].ids == expected
    assert search.sample(1, random, 1.0, 0, 1e-6)[0].ids == expected


@given(seeds, st.integers(2, 4))
def test_every_way_obeys_the_rules_and_reports_true_scores(seed, n):
    table = random_table(seed)
    search = searching(table, no_repeat=n)
    drawn = search.sample(6, np.random.default_rng(seed), 1.3, 0, 1.0)
    assert len(drawn) == 6
    for ids, score, finished in [*search.greedy(), *search.beam(4, 0.7), *drawn]:
        assert 0 < len(ids) <= 12 and min(ids) > END
        grams = [ids[i : i + n] for i in range(len(ids) - n + 1)]
        assert len(grams) == len(set(grams))
        path = [START, *ids, END] if finished else [START, *ids]
        assert score == pytest.approx(np.log(table[path[:-1], path[1:]]).sum())


@given(seeds)
def test_a_decoder_is_told_whose_child_each_token_is(seed):
    class Remembering(Bigrams):
        """Its chances depend on the whole reply so far, which only `parents` can tell it."""

        def start(self, prompt, voice):
            self.sums = np.zeros(1, int)
            return self

        def step(self, tokens, parents):
            self.sums = self.sums[parents] + tokens
            return self.table[self.sums % 9]

    table = random_table(seed)
    search = Search(Remembering(table), TOKENIZER, [END], START)
    drawn = search.sample(6, np.random.default_rng(seed), 1.3, 0, 1.0)
    for ids, score, finished in [*search.beam(4, 0.7), *drawn]:
        path = [START, *ids, END] if finished else [START, *ids]
        assert score == pytest.approx(np.log(table[np.cumsum(path[:-1]) % 9, path[1:]]).sum())


def test_beam_finds_what_greedy_misses():
    table = scripted(
        {START: {A: 0.6, B: 0.4}, A: {END: 0.4, A: 0.3, C: 0.3}, B: {END: 1}, C: {END: 1}}
    )
    assert searching(table).greedy()[0].ids == (A,)
    assert searching(table).beam(3, 0.0)[0].ids == (B,)


def test_length_penalty_lets_a_longer_reply_win():
    table = scripted({START: {A: 0.55, B: 0.45}, A: {END: 1}, B: {C: 1}, C: {END: 1}})
    assert searching(table).beam(2, 0.0)[0].ids == (A,)
    assert searching(table).beam(2, 1.0)[0].ids == (B, C)


@pytest.mark.parametrize(("temperature", "share"), [(1.0, 0.75), (0.5, 0.9), (0.001, 1.0)])
def test_sampling_follows_the_tempered_chances(temperature, share):
    table = scripted({START: {A: 0.75, B: 0.25}, A: {END: 1}, B: {END: 1}})
    drawn = searching(table).sample(4000, np.random.default_rng(0), temperature, 0, 1.0)
    assert np.mean([reply.ids == (A,) for reply in drawn]) == pytest.approx(share, abs=0.02)


def test_a_dead_end_ends_the_reply():
    search = searching(scripted({START: {A: 1}, A: {A: 1}}), no_repeat=2)
    assert search.greedy()[0].ids == (A, A)
    assert search.sample(1, np.random.default_rng(0), 1.0, 0, 1.0)[0].ids == (A, A)


def test_filters():
    tokens, chances = keep_top_k(np.array([[0.1, 0.5, 0.15, 0.25]]), 3)
    assert tokens.tolist() == [[1, 3, 2]]
    assert keep_top_p(chances, 0.7).tolist() == [[0.5, 0.25, 0.0]]


def test_a_stale_run_gives_way_and_a_hopeless_reply_is_given_up():
    table = scripted(
        {START: {A: 0.99, C: 0.01}, A: {B: 0.6, END: 0.4}, B: {END: 1}, C: {C: 0.9, END: 0.1}}
    )
    search = searching(table)
    assert search.greedy()[0].ids == (A, B)
    assert replace(search, stale={(START, A): [B]}).greedy()[0].ids == (A,)
    assert [h.ids for h in search.beam(4, 0, margin=2) if len(h.ids) > 1] == [(A, B)]
    assert len([h for h in search.beam(4, 0) if len(h.ids) > 1]) > 1
