"""The Transformer in a graph and a session, for training. Only its adapters learn."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tensorbro.dataset.batches import Outline
from tensorbro.dataset.rows import Batch
from tensorbro.graph import optimizers, runtime
from tensorbro.graph.runtime import Tensor, tf, v1
from tensorbro.graph.session import GraphModel
from tensorbro.graph.shards import Shards
from tensorbro.hub import Base
from tensorbro.networks import architectures, memory, trees
from tensorbro.networks.architectures import MATRICES, Shape
from tensorbro.networks.replying import Replier
from tensorbro.networks.transformer import Inputs, Transformer
from tensorbro.settings import Settings


def matrix_type() -> Any:
    """bfloat16 where the hardware multiplies in it, which is faster and takes half the memory."""
    if gpus := runtime.gpus():
        details = map(tf.config.experimental.get_device_details, gpus)
        is_native = all(one.get("compute_capability", (0,)) >= (8,) for one in details)
    else:
        features = Path("/proc/cpuinfo")
        is_native = features.exists() and "avx512_bf16" in features.read_text()
    return tf.bfloat16 if is_native else tf.float32


class AdaptedModel(GraphModel):
    def __init__(
        self,
        settings: Settings,
        data: Outline,
        forward_only: bool = False,
        seed: int = 0,
        shards: Shards | None = None,
    ) -> None:
        # Its products are large enough for the cores to share, so it needs just one shard.
        super().__init__(settings, forward_only, seed, shards or Shards(1, training=True))
        self.shards.arrange = lambda batch: trees.Tree.of(trees.texts_of(batch))
        self.data, self.base = data, Base(settings.BASE)
        self.shape = Shape.of(self.base)

    def build_graph(self) -> None:
        kind = tf.float32 if self.settings.FULL_PRECISION else matrix_type()
        memory.check_training(self.base, self.settings, kind.size)
        with self.building():
            frozen = self._create_base(kind)
            self.network = Transformer(self.shape, frozen | self._create_adapters(frozen))
            self.loss, gradients = self.gradients(self._create_loss, self.data.batch_tokens)
            clipped, self.gradient_norm = optimizers.clip(gradients, self.settings)
            optimizer = optimizers.adam if self.settings.OPTIMIZER == "adam" else optimizers.sgd
            self.train_ops = [optimizer(clipped, self.rates[0] * self.schedule, self.step)]
        with self._fitting_in_memory():
            self.finish_graph()
            for name, values in architectures.weights(self.base):
                self.assign(frozen[name], values.astype(frozen[name].dtype.as_numpy_dtype))

    def _create_base(self, kind: Any) -> dict[str, Any]:
        """As local variables, which no checkpoint holds."""
        return {
            name: v1.get_local_variable(
                name, weight.shape, kind if weight.columns else tf.float32, v1.zeros_initializer()
            )
            for name, weight in architectures.layout(self.shape).items()
        }

    def _create_adapters(self, frozen: dict[str, Any]) -> dict[str, Any]:
        """`b` starts at zero, so training starts from the base. No gradient goes below them."""
        adapters, rank = {}, self.settings.RANK
        for depth in range(self.shape.layers)[-self.settings.ADAPTED_LAYERS :]:
            for name in (f"layer_{depth}/{matrix}" for matrix in MATRICES):
                outputs, inputs = frozen[name].shape
                noise = v1.random_normal_initializer(stddev=inputs**-0.5)
                starts = {
                    "a": ([rank, inputs], noise),
                    "b": ([outputs, rank], tf.zeros_initializer()),
                }
                for part, (size, start) in starts.items():
                    adapters[f"{name}/{part}"] = v1.get_variable(
                        f"{name}/{part}", size, initializer=start
                    )
        return adapters

    def _create_loss(self, nodes: Tensor, targets: Tensor, seed: Tensor) -> Tensor:
        """Of a `trees.Tree`."""
        tokens, positions, ends = tf.unstack(nodes, 3)
        picks, labels, _ = tf.unstack(targets, 3)
        order = tf.range(tf.size(tokens, tf.int64))
        sees = (order <= order[:, None]) & (order[:, None] < ends)
        logits = self.network(Inputs(tokens, positions, tf.where(sees, 0.0, trees.HIDDEN), picks))[
            0
        ]
        return tf.reduce_sum(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))

    def run(self, fetches: Any, batch: Batch, feed: dict[Tensor, Any]) -> Any:
        with self._fitting_in_memory():
            return super().run(fetches, batch, feed)

    @contextmanager
    def _fitting_in_memory(self) -> Iterator[None]:
        try:
            yield
        except tf.errors.ResourceExhaustedError:
            raise memory.too_little(f"to train {self.base.title}", memory.TO_TRAIN) from None

    @cached_property
    def replier(self) -> Replier:
        """With the weights as they are at the moment."""
        with self.building():
            inputs = Inputs.placeholders(self.shape)
            outputs = self.network.prediction(inputs)

        def predict(values: Sequence[np.ndarray]) -> list[np.ndarray]:
            return self.session.run(
                outputs, dict(zip(tf.nest.flatten(inputs), values, strict=True))
            )

        return Replier(self.shape, predict, keeps_prompts=False)
