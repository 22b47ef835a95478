"""The network's building blocks, from core ops. Each makes its variables in the current scope."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from tensorbro.graph.runtime import Tensor, tf, v1

MASKED = -1e9  # a score that softmax turns into exactly zero


def weights(name: str, rows: int, columns: int, scale: float | None = None) -> Tensor:
    limit = math.sqrt(3) * (scale or rows**-0.5)
    return v1.get_variable(
        name, [rows, columns], initializer=v1.random_uniform_initializer(-limit, limit)
    )


def dense(inputs: Tensor, size: int, name: str, bias: bool = False) -> Tensor:
    """[..., features] -> [..., size], as one matrix product whatever the leading axes are."""
    features = inputs.shape[-1]
    flat = inputs if inputs.shape.rank == 2 else tf.reshape(inputs, [-1, features])
    outputs = tf.matmul(flat, weights(name, features, size))
    if bias:
        offset = v1.get_variable(f"{name}_bias", [size], initializer=v1.zeros_initializer())
        outputs = tf.nn.bias_add(outputs, offset)
    if inputs.shape.rank == 2:
        return outputs
    shape = tf.shape(inputs)
    return tf.reshape(outputs, [inputs.shape[0] or shape[0], shape[1], size])


def normalize(inputs: Tensor) -> Tensor:
    """Scales each vector to a root mean square of one (Zhang and Sennrich, 2019)."""
    return inputs * tf.math.rsqrt(tf.reduce_mean(tf.square(inputs), -1, keepdims=True) + 1e-6)


def dropout(inputs: Tensor, rate: float, seed: Tensor) -> Tensor:
    """Drops the same features at every step of [time, batch, hidden] (Gal and Ghahramani, 2016)."""
    kept = tf.random.stateless_uniform(tf.shape(inputs)[-2:], seed) >= rate
    return inputs * (tf.cast(kept, tf.float32) / (1 - rate))


def sum_by_place(values: Tensor, places: Tensor) -> Tensor:
    """Row N of the result is the sum of the rows whose place is N.

    This is `unsorted_segment_sum`, at over twice its speed on a CPU.
    """
    order = tf.argsort(places)
    return tf.sparse.segment_sum(values, order, tf.gather(places, order))


@tf.custom_gradient
def spread(rows: Tensor, places: Tensor) -> tuple[Tensor, Callable[..., Any]]:
    """`tf.gather`, for places that use every row at least once."""

    def gradient(d_spread: Tensor) -> tuple[Tensor, None]:
        flat = tf.reshape(d_spread, [-1, rows.shape[-1]])
        return sum_by_place(flat, tf.reshape(places, [-1])), None

    return tf.gather(rows, places), gradient


class Embedded(NamedTuple):
    """[time, batch, hidden], kept as its distinct vectors. Most of a batch's tokens are repeats."""

    vectors: Tensor  # [distinct, hidden]
    places: Tensor  # [time, batch]

    @classmethod
    def of(cls, tokens: Tensor, look_up: Callable[[Tensor], Tensor]) -> "Embedded":
        distinct, places = tf.unique(tf.reshape(tokens, [-1]))
        places = tf.ensure_shape(tf.reshape(places, tf.shape(tokens)), tokens.shape)
        return cls(look_up(distinct), places)


def each(function: Callable[[Tensor], Tensor], inputs: "Embedded | Tensor") -> Tensor:
    """The function of each vector of [time, batch, hidden]. A repeat is worked out only once."""
    if isinstance(inputs, Embedded):
        return spread(function(inputs.vectors), inputs.places)
    return function(inputs)


def whole(inputs: "Embedded | Tensor") -> Tensor:
    return each(lambda vectors: vectors, inputs)


def batch_product(left: Tensor, right: Tensor, transpose_right: bool = False) -> Tensor:
    """`tf.matmul` for stacks of matrices whose shape changes with every batch.

    For `tf.matmul`, oneDNN compiles and keeps a kernel for each shape, which soon takes
    gigabytes. It leaves this version of the op alone.
    """

    def product(x: Tensor, y: Tensor, adj_x: bool = False, adj_y: bool = False) -> Tensor:
        return tf.raw_ops.BatchMatMulV3(x=x, y=y, Tout=tf.float32, adj_x=adj_x, adj_y=adj_y)

    @tf.custom_gradient
    def differentiable(left: Tensor, right: Tensor) -> tuple[Tensor, Callable[..., Any]]:
        def gradient(d_product: Tensor) -> tuple[Tensor, Tensor]:
            sides = (d_product, left) if transpose_right else (left, d_product)
            return product(d_product, right, adj_y=not transpose_right), product(*sides, adj_x=True)

        return product(left, right, adj_y=transpose_right), gradient

    return differentiable(left, right)


def shares(scores: Tensor) -> Tensor:
    """A softmax over the last axis that, like `batch_product`, compiles no kernel for its shape."""
    return tf.exp(tf.nn.log_softmax(scores))


def dot_scores(queries: Tensor, keys: Tensor) -> Tensor:
    """Luong et al. (2015). [batch, time, hidden] against [batch, prompt, hidden]."""
    return batch_product(queries, keys, transpose_right=True) * keys.shape[-1] ** -0.5


def additive_scores(queries: Tensor, keys: Tensor) -> Tensor:
    """Bahdanau et al. (2015), v . tanh(W query + key), with the same shapes as `dot_scores`."""
    size = keys.shape[-1]
    mixed = tf.tanh(dense(queries, size, "query")[:, :, None] + keys[:, None])
    scores = dense(tf.reshape(mixed, [-1, size]), 1, "score")
    return tf.reshape(scores, tf.shape(mixed)[:-1])
