"""Deals pairs to train, valid and test, so that no conversation or duplicate is in two."""

import hashlib
import math
from array import array
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from tensorbro.corpora.aligned import SPLITS
from tensorbro.corpora.dialogue import Dialogue, Pair, Source
from tensorbro.dataset.spool import Spool
from tensorbro.dataset.tally import Tally
from tensorbro.text.words import skeleton

HELD_OUT_SHARE = 0.05  # the most of a source that goes to validation, and again to test
LONG_CONVERSATION = 50  # pairs; a longer one is dealt to the splits in pieces
TRAIN, VALID, TEST, DROPPED = range(4)

ToPairs = Callable[[Dialogue, Counter[str], int], list[Pair]]


def split_sources(
    sources: Sequence[Source], to_pairs: ToPairs, spool: Spool, size: int, tally: Tally
) -> np.ndarray:
    """Spools every pair, and gives the split of each.

    Whole conversations are dealt by a hash of their content, so one keeps its place whatever the
    seed, the order or the other sources are.
    """
    keys, positions, splits = array("q"), array("d"), []
    for number, source in enumerate(sources):
        given = array("b")  # the split that the source itself names, or -1
        for dialogue in source.read(tally.flaws):
            pairs = to_pairs(dialogue, tally.dropped, number)
            spool.add(pairs)
            unique = range(len(keys), len(keys) + len(pairs))
            keys.extend(unique if source.repeats else map(_key, pairs))
            given.extend([SPLITS.index(dialogue.split) if dialogue.split else -1] * len(pairs))
            for start in range(0, len(pairs), LONG_CONVERSATION):
                piece = pairs[start : start + LONG_CONVERSATION]
                position = math.inf if dialogue.split else _position(piece, dialogue.thread)
                positions.extend([position] * len(piece))
        if not given:
            raise source.no_pairs()
        splits.append(_deal(np.array(given), np.array(positions[-len(given) :]), size))
    dealt = deduplicate(np.concatenate(splits), np.array(keys))
    tally.dropped["duplicate"] += int(np.sum(dealt == DROPPED))
    return fill_held_out(dealt, np.array(positions))


def _key(pair: Pair) -> int:
    return hash(skeleton(f"{pair.turns[-1]}\n{pair.reply}"))


def _position(pairs: list[Pair], thread: str) -> float:
    text = thread or "\n".join([pairs[0].prompt, *(pair.reply for pair in pairs)]).lower()
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=6).digest(), "big") / 2**48


def _deal(given: np.ndarray, positions: np.ndarray, size: int) -> np.ndarray:
    share = min(HELD_OUT_SHARE, size / max(1, int(np.sum(given < 0))))
    valid_below = 0 if VALID in given else share
    test_above = 1 if TEST in given else 1 - share
    _, conversations, sizes = np.unique(positions, return_inverse=True, return_counts=True)
    too_big = sizes[conversations] > max(1, 2 * HELD_OUT_SHARE * len(given))  # for a tiny source
    choices = [given >= 0, too_big, positions < valid_below, positions > test_above]
    return np.select(choices, [given, TRAIN, VALID, TEST], TRAIN).astype(np.int8)


def deduplicate(splits: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Keeps the first of the pairs with one skeleton. Training comes first, so it keeps its."""
    order = np.argsort(splits, kind="stable")
    firsts = order[np.unique(keys[order], return_index=True)[1]]
    kept = np.full_like(splits, DROPPED)
    kept[firsts] = splits[firsts]
    return kept


def fill_held_out(splits: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """In a tiny corpus the hash may leave a held-out set empty. It then takes the shortest
    conversation; of a lone conversation, validation takes the last pair."""
    if TRAIN not in splits:
        splits[(splits != DROPPED) & np.isfinite(positions)] = TRAIN
    for split in (split for split in (VALID, TEST) if split not in splits):
        rows = np.flatnonzero((splits == TRAIN) & np.isfinite(positions))
        conversations, sizes = np.unique(positions[rows], return_counts=True)
        if len(conversations) > 1:
            splits[rows[positions[rows] == conversations[sizes.argmin()]]] = split
        elif len(rows) > 1 and split == VALID:
            splits[rows[-1]] = split
    return splits
