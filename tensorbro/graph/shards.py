"""Runs one graph on several parts of a batch at once, a part on each core.

A recurrent step is too small to share between cores: handing it over costs as much as it
saves. So each core takes some of the pairs through the whole network, on a thread of its own.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import numpy as np

from tensorbro.dataset.rows import Batch
from tensorbro.graph import runtime
from tensorbro.graph.runtime import Tensor, tf, v1

MIN_PAIRS = 16  # in a shard; with fewer, a core spends its time starting ops
MAX_SHARDS = 8  # adding up more gradients than this costs more than the cores give

INLINE = v1.RunOptions(inter_op_thread_pool=-1)  # run every op on the calling thread

Feed = dict[Tensor, Any]
Compute = Callable[[Tensor, Tensor, Tensor], Any]  # of prompts, replies and a seed for noise


def split(batch: Batch, count: int) -> list[Batch]:
    """The batch in consecutive parts. A part with no pair gets one whose reply is padding."""
    idle = Batch(batch.prompts[:1], np.full_like(batch.replies[:1], batch.pad), batch.pad)
    sides = (np.array_split(side, count) for side in (batch.prompts, batch.replies))
    return [Batch(p, r, batch.pad) if len(p) else idle for p, r in zip(*sides, strict=True)]


def placeholders() -> list[Tensor]:
    return [v1.placeholder(tf.int64, shape) for shape in ([None, None], [None, None], [2])]


class Shards:
    """A session, and the threads that run it. A GPU takes each batch whole, as one shard."""

    # The two matrices that a part of a batch is fed as.
    arrange: Callable[[Batch], Sequence[np.ndarray]] = staticmethod(lambda batch: batch[:2])

    def __init__(self, batch_size: int, training: bool) -> None:
        most = min(runtime.cores(), batch_size // MIN_PAIRS, MAX_SHARDS)
        self.count = 1 if training and runtime.gpus() else max(1, most)
        # In training each shard has a core. A step of decoding is one product, worth sharing.
        threads = 1 if training and self.count > 1 else min(runtime.cores(), MAX_SHARDS)
        self.session = runtime.new_session(tf.Graph(), threads, use_gpu=training)
        self._threads = ThreadPoolExecutor(self.count)

    def placing(self) -> AbstractContextManager[Any]:
        """The scope in which the graph is built."""
        return nullcontext()

    def run(self, fetches: Any, feeds: Sequence[Feed]) -> list[Any]:
        """What the session gives for each of the feeds."""
        return self._run_each([fetches] * len(feeds), feeds)

    def gather(self, compute: Compute) -> list[Any]:
        """For each shard, a nest that holds what `compute` gave for its part of the batch."""
        self._inputs = placeholders()
        tensors = compute(*self._inputs)
        if self.count == 1:
            return [tensors]
        # Each shard leaves its results in variables of its own, which costs no copy.
        sources = tf.nest.flatten(tensors)
        self._stores, gathered = [], []
        for _ in range(self.count):
            slots = [
                tf.raw_ops.VarHandleOp(
                    dtype=source.dtype,
                    shape=source.shape,
                    shared_name=source.graph.unique_name("slot"),
                )
                for source in sources
            ]
            pairs = list(zip(slots, sources, strict=True))
            stores = [tf.raw_ops.AssignVariableOp(resource=r, value=s) for r, s in pairs]
            reads = [tf.raw_ops.ReadVariableOp(resource=r, dtype=s.dtype) for r, s in pairs]
            self._stores.append(tf.group(stores))
            gathered.append(tf.nest.pack_sequence_as(tensors, reads))
        return gathered

    def run_gathered(self, fetches: Any, batch: Batch, seed: int, step: int, common: Feed) -> Any:
        """Runs the shards, and then what was built on `gather`'s results."""
        parts = self._inputs_for(batch, self.count, seed, step)
        feeds = [dict(zip(self._inputs, part, strict=True)) for part in parts]
        if self.count == 1:
            return self.session.run(fetches, feeds[0] | common)
        self._run_each(self._stores, feeds)
        return self.session.run(fetches, common)

    def close(self) -> None:
        self.session.close()

    def _inputs_for(self, batch: Batch, count: int, seed: int, step: int) -> list[tuple[Any, ...]]:
        """What each part feeds to its placeholders. No two parts or steps share a seed."""
        parts = enumerate(map(self.arrange, split(batch, count)))
        return [(*part, (seed, step * count + i)) for i, part in parts]

    def _run_each(self, fetches: Sequence[Any], feeds: Sequence[Feed]) -> list[Any]:
        run = partial(self.session.run, options=INLINE if self.count > 1 else None)
        others = self._threads.map(run, fetches[1:], feeds[1:])
        return [run(fetches[0], feeds[0]), *others]
