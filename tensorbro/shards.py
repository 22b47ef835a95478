"""Runs one graph on several parts of a batch at once, a part on each core.

A recurrent step is too small to share between cores: handing it over costs as much as it
saves. So each core takes some of the pairs through the whole network, on a thread of its own.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from tensorbro import runtime
from tensorbro.runtime import Tensor, tf, v1
from tensorbro.sequences import Batch
from tensorbro.vocabulary import PAD

MIN_PAIRS = 16  # in a shard; with fewer, a core spends its time starting ops
MAX_SHARDS = 8  # adding up more gradients than this costs more than the cores give

INLINE = v1.RunOptions(inter_op_thread_pool=-1)  # run every op on the calling thread

Feed = dict[Tensor, Any]


class Shards:
    """A session, and the threads that run it. A GPU takes each batch whole, as one shard."""

    def __init__(self, graph: Any, batch_size: int, use_gpu: bool) -> None:
        most = min(runtime.cores(), batch_size // MIN_PAIRS, MAX_SHARDS)
        self.count = 1 if use_gpu and runtime.gpus() else max(1, most)
        self.session = runtime.new_session(graph, self.count, use_gpu)
        self._threads = ThreadPoolExecutor(self.count)

    def split(self, batch: Batch) -> list[Batch]:
        """The batch in consecutive parts. A core with no pair gets one whose reply is padding."""
        idle = Batch(batch.prompts[:1], np.full_like(batch.replies[:1], PAD))
        sides = (np.array_split(side, self.count) for side in (batch.prompts, batch.replies))
        return [Batch(*part) if len(part[0]) else idle for part in zip(*sides, strict=True)]

    def run(self, fetches: Any, feeds: Sequence[Feed]) -> list[Any]:
        """What the session gives for each of the feeds."""
        run = partial(self.session.run, fetches, options=INLINE if self.count > 1 else None)
        others = [self._threads.submit(run, feed) for feed in feeds[1:]]
        return [run(feeds[0]), *(other.result() for other in others)]

    def gather(self, tensors: Any) -> list[Any]:
        """For each shard, stand-ins for the values that a nest of tensors has on that shard."""
        self._sources = tf.nest.flatten(tensors)
        if self.count == 1:
            return [tensors]
        gathered = tf.nest.map_structure(
            lambda tensor: v1.placeholder(tensor.dtype, tensor.shape), [tensors] * self.count
        )
        self._stand_ins = tf.nest.flatten(gathered)
        return gathered

    def run_gathered(self, fetches: Any, feeds: Sequence[Feed], common: Feed) -> Any:
        """Runs the shards, and then what was built on `gather`'s stand-ins."""
        if self.count == 1:
            return self.session.run(fetches, feeds[0] | common)
        values = chain.from_iterable(self.run(self._sources, feeds))
        return self.session.run(fetches, dict(zip(self._stand_ins, values, strict=True)) | common)
