"""What a model needs around its graph: a session, savers, and the upkeep of its weights."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorbro.dataset.rows import Batch
from tensorbro.graph import optimizers
from tensorbro.graph.runtime import Tensor, tf, v1
from tensorbro.graph.shards import Compute, Feed, Shards, split
from tensorbro.settings import Settings

UPKEEP_STEPS = 8  # weight decay and averaging touch every weight, so they run only this often


@dataclass
class StateDecoder:
    """Decodes with a network whose whole state is one row for each reply."""

    shards: Shards
    inputs: tuple[Tensor, Tensor]  # placeholders for the last tokens and the state
    outputs: tuple[Tensor, Tensor]  # what a step gives, and the next state
    state: np.ndarray
    constants: Feed

    def step(self, tokens: np.ndarray, parents: np.ndarray) -> np.ndarray:
        feed = dict(zip(self.inputs, (tokens, self.state[parents]), strict=True))
        [(found, self.state)] = self.shards.run(self.outputs, [feed | self.constants])
        return found


class GraphModel:
    def __init__(
        self, settings: Settings, forward_only: bool, seed: int, shards: Shards | None
    ) -> None:
        self.settings, self.forward_only, self.seed = settings, forward_only, seed
        self.shards = shards or Shards(settings.BATCH_SIZE, training=not forward_only)
        self.graph, self.session = self.shards.session.graph, self.shards.session
        self.rates = np.broadcast_to(settings.LR, len(settings.BUCKETS)).astype(float)
        with self.building():
            v1.set_random_seed(seed)
            self.step = v1.placeholder(tf.float32, [], "step")
            self.schedule = v1.placeholder(tf.float32, [], "schedule")  # multiplies the rates

    @contextmanager
    def building(self) -> Iterator[None]:
        with (
            self.graph.as_default(),
            self.shards.placing(),
            v1.variable_scope("", reuse=v1.AUTO_REUSE),
        ):
            yield

    def gradients(
        self, loss_of: Compute, divisor: float
    ) -> tuple[Tensor, list[optimizers.Gradient]]:
        """A batch's loss, and the gradients of loss / divisor. Each core takes some pairs."""

        def part(*inputs: Tensor) -> tuple[Tensor, Any]:
            loss = loss_of(*inputs)
            return loss, optimizers.differentiate(loss / divisor)

        losses, gradients = zip(*self.shards.gather(part), strict=True)
        return tf.add_n(losses), optimizers.add_up(gradients)

    def finish_graph(self) -> None:
        """Adds the savers. To train, it also adds the upkeep, and initializes the weights."""
        with self.building():
            self.weights = weights = v1.trainable_variables()
            self.weights_saver = v1.train.Saver(weights, max_to_keep=None)
            if self.forward_only:
                return
            self._decay = self._average = self._swap = tf.no_op()
            if decay := self.settings.WEIGHT_DECAY:
                shrink = UPKEEP_STEPS * decay * self.rates.mean() * self.schedule
                self._decay = optimizers.decay(weights, tf.exp(-shrink))
            if window := self.settings.AVERAGE:
                share = tf.minimum(1.0, UPKEEP_STEPS / (window * self.step))
                self._average, self._swap = optimizers.averaging(weights, share)
            self._finite = tf.math.is_finite(tf.linalg.global_norm(weights))
            self.state_saver = v1.train.Saver(max_to_keep=None)
            self.session.run(v1.global_variables_initializer())

    def score(self, rows: Tensor, inputs: Sequence[Tensor], batch: Batch, feed: Feed) -> np.ndarray:
        """A tensor's value for each pair. `inputs` take the prompts and the replies."""
        parts = split(batch, self.shards.count)
        feeds = [dict(zip(inputs, part, strict=False)) | feed for part in parts]
        return np.concatenate(self.shards.run(rows, feeds))[: len(batch.replies)]

    def run(self, fetches: Any, batch: Batch, feed: Feed) -> Any:
        """`session.run`, for what was built on `gradients`. Then the weights' upkeep is done."""
        step = feed[self.step]
        found = self.shards.run_gathered(fetches, batch, self.seed, step, feed)
        if step % UPKEEP_STEPS == 0:
            self.session.run(self._decay, feed)
        if step % UPKEEP_STEPS == 0 or step < UPKEEP_STEPS:
            self.session.run(self._average, feed)
        return found

    def shapes(self) -> dict[str, list[int]]:
        return {weight.op.name: weight.shape.as_list() for weight in self.weights}

    def inherit(self, weights: Mapping[str, np.ndarray], tokens: int) -> list[str]:
        """Takes those of another run's weights that fit, and names the rest.

        `tokens` is the size of its vocabulary. Tokens that are new here keep their own start.
        """
        fresh = []
        for variable in self.weights:
            values, old = self.session.run(variable).copy(), weights.get(variable.op.name)
            grown = (min(tokens, len(values)), *values.shape[1:])
            if old is not None and old.shape in (values.shape, grown):
                values[: len(old)] = old
                self.assign(variable, values)
            else:
                fresh.append(variable.op.name)
        return fresh

    def assign(self, variable: Any, values: np.ndarray) -> None:
        self.session.run(variable.initializer, {variable.initializer.inputs[1]: values})

    def close(self) -> None:
        self.shards.close()

    def is_finite(self) -> bool:
        return bool(self.session.run(self._finite))

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Puts the running average of the weights in their place for a while."""
        self.session.run(self._swap)
        try:
            yield
        finally:
            self.session.run(self._swap)
