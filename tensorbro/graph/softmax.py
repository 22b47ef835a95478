"""The softmax over a large vocabulary: which words to sample, and the log probability of one."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbro.graph.layers import MASKED
from tensorbro.graph.runtime import Tensor, tf

TINY = 1e-30  # keeps a logarithm finite
WIDTH_STEP = 64


def sampling_chances(counts: np.ndarray, samples: int) -> np.ndarray:
    """Each token's chance of being among the samples: by its frequency, and at most one."""
    frequency = (counts + 1.0) ** 0.75
    chances = np.zeros_like(frequency)
    while chances.sum() < samples - 1e-6:
        open_ = chances < 1
        chances[open_] = frequency[open_] * (samples - np.sum(~open_)) / frequency[open_].sum()
        chances = np.minimum(chances, 1)
    return chances


def sample_candidates(
    targets: Tensor, chances: np.ndarray, seed: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The tokens that stand in for the vocabulary in one batch (Jean et al., 2015).

    They are the batch's own targets and a sample of the rest. Gives their ids, each target's
    place among them, and what to add to each one's logit so that a sampled token also counts
    for those that were not drawn.
    """
    # Evenly spaced marks at a random offset draw each token with just its chance, at most once.
    marks = tf.range(round(chances.sum()), dtype=tf.float32) + tf.random.stateless_uniform([], seed)
    sampled = tf.searchsorted(np.cumsum(chances[:-1]).astype("float32"), marks, out_type=tf.int64)
    ids, places = tf.unique(tf.concat([targets, sampled], axis=0))  # the targets come first
    places = places[: tf.size(targets)]
    is_sampled = tf.cast(tf.range(tf.size(ids)) > tf.reduce_max(places), tf.float32)
    correction = is_sampled * tf.gather(-np.log(chances).astype("float32"), ids)
    # oneDNN compiles and keeps a softmax for each width, so the width is rounded up.
    spare = -tf.size(ids) % WIDTH_STEP
    ids = tf.concat([ids, tf.zeros([spare], tf.int64)], axis=0)
    return ids, places, tf.pad(correction, [[0, spare]], constant_values=MASKED)


def sampled(
    table: Tensor, bias: Tensor, targets: Tensor, counts: np.ndarray, samples: int, seed: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The softmax's table, bias and targets, cut down to one batch's candidates."""
    ids, places, correction = sample_candidates(targets, sampling_chances(counts, samples), seed)
    return tf.gather(table, ids), tf.gather(bias, ids) + correction, places


def probabilities(outputs: Tensor, table: Tensor, bias: Tensor, few: bool = False) -> Tensor:
    """[tokens, hidden], [vocabulary, hidden], [vocabulary] -> [tokens, vocabulary]."""
    if few:  # this way round the table is not repacked, which for a few rows is most of the work
        logits = tf.transpose(tf.matmul(table, outputs, transpose_b=True))
    else:
        logits = tf.matmul(outputs, table, transpose_b=True)
    return tf.nn.softmax(tf.nn.bias_add(logits, bias))


@tf.custom_gradient
def log_probability(
    outputs: Tensor, table: Tensor, bias: Tensor, targets: Tensor
) -> tuple[Tensor, Callable[..., Any]]:
    """Of each row's target. TensorFlow's own cross-entropy op is several times slower on a CPU."""
    everything = probabilities(outputs, table, bias)
    places = tf.stack([tf.range(tf.size(targets)), tf.cast(targets, tf.int32)], axis=1)
    chosen = tf.gather_nd(everything, places)

    def gradient(d_log: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        errors = tf.tensor_scatter_nd_update(everything, places, chosen - 1)
        scale = -d_log[:, None]  # applied to the narrow side of each product
        d_table = tf.matmul(errors, outputs * scale, transpose_a=True)
        d_bias = tf.squeeze(tf.matmul(scale, errors, transpose_a=True), 0)
        return tf.matmul(errors, table) * scale, d_table, d_bias, None

    return tf.math.log(chosen + TINY), gradient
