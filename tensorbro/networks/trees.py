"""Lays many texts out as one row of tokens, in which what they start with alike comes once.

The replies of one conversation share the turns before them, and candidates share their prompt.
Each token is a node of a tree, and attends to its ancestors alone, so it sees just its own text.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tensorbro.dataset.rows import Batch

HIDDEN = -1e9  # added to a score that attention must not see


class Text(NamedTuple):
    ids: list[int]
    given: int  # how many of the first are not predicted


def texts_of(batch: Batch) -> list[Text]:
    """Each prompt with its reply. The token that opens the reply is given too."""
    found = []
    for prompt, reply in zip(batch.prompts, batch.replies, strict=True):
        prompt, reply = prompt[prompt != batch.pad], reply[reply != batch.pad]
        found.append(Text([*prompt.tolist(), *reply.tolist()], len(prompt) + 1))
    return found


def shared(first: Sequence[int], second: Sequence[int]) -> int:
    """How many tokens they start with alike."""
    unlike = (place for place, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(unlike, min(len(first), len(second)))


def size(texts: Iterable[Text]) -> int:
    """The number of nodes in their tree."""
    rows = sorted(text.ids[:-1] for text in texts)
    return sum(len(row) - shared(row, last) for row, last in zip(rows, [[], *rows], strict=False))


def groups(texts: Sequence[Text], most: int) -> Iterator[list[int]]:
    """The texts' numbers, in groups whose trees have about `most` nodes."""
    group: list[int] = []
    nodes = 0
    for number in sorted(range(len(texts)), key=texts.__getitem__):
        ids = texts[number].ids
        nodes += len(ids) - (shared(ids, texts[group[-1]].ids) if group else 0)
        if group and nodes > most:
            yield group
            group, nodes = [], len(ids)
        group.append(number)
    yield from [group] if group else []


class Tree(NamedTuple):
    """Nodes come depth first, so those from `n` up to `ends[n]` are the ones that can see `n`."""

    nodes: np.ndarray  # [3, nodes]: tokens, positions and ends
    targets: np.ndarray  # [3, predictions]: a node, the token that follows it, and in which text

    @classmethod
    def of(cls, texts: Sequence[Text]) -> "Tree":
        tokens: list[int] = []
        positions: list[int] = []
        ends: dict[int, int] = {}
        targets: list[tuple[int, int, int]] = []
        path: list[int] = []  # the nodes of the last text
        last: list[int] = []
        for number in sorted(range(len(texts)), key=lambda number: texts[number].ids[:-1]):
            ids, given = texts[number]
            kept, last = shared(ids[:-1], last), ids[:-1]
            ends |= dict.fromkeys(path[kept:], len(tokens))
            path[kept:] = range(len(tokens), len(tokens) + len(last) - kept)
            tokens += last[kept:]
            positions += range(kept, len(last))
            targets += [(path[i - 1], ids[i], number) for i in range(given, len(ids))]
        nodes = [tokens, positions, [ends.get(node, len(tokens)) for node in range(len(tokens))]]
        return cls(np.array(nodes, np.int64), np.array(targets, np.int64).reshape(-1, 3).T)

    def sees(self) -> np.ndarray:
        """[nodes, nodes]"""
        nodes = np.arange(self.nodes.shape[1])
        return (nodes <= nodes[:, None]) & (nodes[:, None] < self.nodes[2])
