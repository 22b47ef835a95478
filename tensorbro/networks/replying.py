"""The Transformer as a reply model, on whichever runtime gives its predictions."""

from collections import deque
from collections.abc import Callable, Sequence

import numpy as np

from tensorbro.dataset.rows import Batch
from tensorbro.decoding.search import TINY
from tensorbro.networks import trees
from tensorbro.networks.architectures import Shape
from tensorbro.text.tokenizer import Ids

Predict = Callable[[Sequence[np.ndarray]], list[np.ndarray]]  # `Transformer.prediction`, in NumPy

SCORED_NODES = 400  # in one tree; attention's cost grows with the square of this
ROOM = 32  # the cache grows by this many tokens at once, as each new size costs the runtime time
KEPT_PROMPTS = 4


class Cache:
    """The keys and values of the tokens read so far, whichever text each belongs to."""

    def __init__(self, predict: Predict, past: np.ndarray) -> None:
        self.predict = predict
        self.past = past  # [2 * layers, key heads, 1, room, head size]
        self.used = past.shape[3]
        self._grow(self.used + 1)

    def _grow(self, needed: int) -> None:
        if needed > self.past.shape[3]:
            old, room = self.past, -(-needed // ROOM) * ROOM
            self.past = np.zeros((*old.shape[:3], room, old.shape[4]), np.float32)
            self.past[:, :, :, : self.used] = old[:, :, :, : self.used]

    def read(
        self, tokens: np.ndarray, positions: np.ndarray, sees: np.ndarray, picks: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Takes tokens in. `sees` is [new, used + new]. Gives chances, and shares of attention."""
        used, room, new = self.used, self.past.shape[3], len(tokens)
        seen = np.r_[:used, room : room + new]
        mask = np.full((new, room + new), trees.HIDDEN, np.float32)
        mask[:, seen] = np.where(sees, 0, trees.HIDDEN)
        chances, looks, *present = self.predict([tokens, positions, mask, picks, *self.past])
        self._grow(used + new)
        self.past[:, :, :, used : used + new] = present
        self.used += new
        return chances, looks[:, seen]

    def read_on(self, ids: Ids) -> tuple[np.ndarray, np.ndarray]:
        """Continues the one text that it holds. Gives chances after the last token."""
        positions = self.used + np.arange(len(ids))
        sees = np.arange(self.used + len(ids)) <= positions[:, None]
        return self.read(np.array(ids), positions, sees, np.arange(len(ids))[-1:])


class TreeDecoder:
    """The replies share one cache, and each sees its own ancestors in it."""

    def __init__(self, cache: Cache, first: np.ndarray) -> None:
        self.cache, self.position = cache, cache.used
        self._first: np.ndarray | None = first  # the chances after the token that opens a reply
        self._sees = np.ones((1, cache.used), bool)

    def step(self, tokens: np.ndarray, parents: np.ndarray) -> np.ndarray:
        if self._first is not None:
            chances, self._first = self._first, None
            return chances
        count = len(tokens)
        self._sees = np.hstack([self._sees[parents], np.eye(count, dtype=bool)])
        positions, self.position = np.full(count, self.position), self.position + 1
        return self.cache.read(tokens, positions, self._sees, np.arange(count))[0]


class Replier:
    def __init__(self, shape: Shape, predict: Predict, keeps_prompts: bool = True) -> None:
        """The next prompt of a conversation starts with the last, so those are worth keeping."""
        self.predict = predict
        self._empty = np.zeros((2 * shape.layers, shape.key_heads, 1, 0, shape.head_size), "f")
        self._prompts: deque[tuple[Ids, np.ndarray]] = deque(maxlen=KEPT_PROMPTS * keeps_prompts)

    def losses(self, batch: Batch, ranking: bool = False) -> np.ndarray:
        texts = trees.texts_of(batch)
        losses = np.empty(len(texts))
        for group in trees.groups(texts, SCORED_NODES):
            tree = trees.Tree.of([texts[number] for number in group])
            (tokens, positions, _), (nodes, labels, owners) = tree
            picks, rows = np.unique(nodes, return_inverse=True)
            # What every text here is given may have been read already. It is the tree's trunk.
            first, given = texts[group[0]].ids, min(texts[number].given for number in group)
            cache = self._cache_of(
                first[: min(given - 1, trees.shared(first, texts[group[-1]].ids))]
            )
            new = slice(cache.used, None)
            chances, _ = cache.read(
                tokens[new], positions[new], tree.sees()[new], picks - cache.used
            )
            losses[group] = np.bincount(owners, -np.log(chances[rows, labels] + TINY), len(group))
        return losses

    def start(self, prompt: Ids, voice: int) -> TreeDecoder:
        cache = self._cache_of(prompt)
        chances, _ = cache.read_on([*prompt[cache.used :], voice])
        self._prompts.append((prompt, cache.past))  # a cache never changes what it has read
        return TreeDecoder(cache, chances)

    def attention(self, prompt: Ids, reply: Ids, voice: int) -> np.ndarray:
        """[reply, prompt]. The first token takes whatever is left over, so it is not counted."""
        _, looks = Cache(self.predict, self._empty).read_on([*prompt, voice, *reply[:-1]])
        looks = looks[len(prompt) :, : len(prompt)] * (np.arange(len(prompt)) > 0)
        return looks / (looks.sum(axis=1, keepdims=True) + TINY)

    def _cache_of(self, start: Ids) -> Cache:
        """With as much of the start of a text as some recent prompt had."""
        known = [(trees.shared(start, ids), past) for ids, past in list(self._prompts)]
        kept, past = max(known, key=lambda one: one[0], default=(0, self._empty))
        return Cache(self.predict, past[:, :, :, :kept])
