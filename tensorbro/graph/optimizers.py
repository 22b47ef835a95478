"""Clipping, Adam and SGD that touch only a batch's embedding rows, decay and averaging."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from tensorbro.graph.layers import sum_by_place
from tensorbro.graph.runtime import Tensor, tf, v1
from tensorbro.settings import Settings

BETA_1, BETA_2, EPSILON = 0.9, 0.99, 1e-8


class Gradient(NamedTuple):
    variable: Any
    values: Tensor
    rows: Tensor | None  # the rows that `values` belongs to; None for the whole variable


def differentiate(loss: Tensor) -> list[list[Tensor]]:
    """Each weight's gradient: as [values], or as [values, rows] where it has only some rows."""
    return [
        [found.values, found.indices] if isinstance(found, tf.IndexedSlices) else [found]
        for found in tf.gradients(loss, v1.trainable_variables())
    ]


def add_up(shards: Sequence[list[list[Tensor]]]) -> list[Gradient]:
    """The gradients of a batch, from what `differentiate` gave for each of its shards."""
    gradients = []
    for variable, *parts in zip(v1.trainable_variables(), *shards, strict=True):
        values, *rows = zip(*parts, strict=True)
        if rows:
            distinct, places = tf.unique(tf.concat(rows[0], axis=0))
            total = sum_by_place(tf.concat(values, axis=0), places)
            gradients.append(Gradient(variable, total, distinct))
        else:
            gradients.append(Gradient(variable, tf.add_n(values), None))
    return gradients


def clip(gradients: list[Gradient], settings: Settings) -> tuple[list[Gradient], Tensor]:
    """The clipped gradients, and their joint norm before clipping."""
    norm = tf.linalg.global_norm([gradient.values for gradient in gradients])
    limit = float(settings.MAX_GRAD_NORM)
    scale = limit / tf.maximum(norm, limit)

    def clipped(values: Tensor) -> Tensor:
        by_norm = settings.CLIP_BY == "norm"
        return values * scale if by_norm else tf.clip_by_value(values, -limit, limit)

    return [gradient._replace(values=clipped(gradient.values)) for gradient in gradients], norm


def _shadow(variable: Any, name: str) -> Any:
    """A variable of the same shape, made on first use and shared after that."""
    with v1.variable_scope(name, reuse=v1.AUTO_REUSE):
        zeros = v1.zeros_initializer()
        return v1.get_variable(variable.op.name, variable.shape, initializer=zeros, trainable=False)


def sgd(gradients: list[Gradient], rate: Tensor, step: Tensor) -> Any:
    return tf.group([_subtract(gradient, rate * gradient.values) for gradient in gradients])


def adam(gradients: list[Gradient], rate: Tensor, step: Tensor) -> Any:
    """Kingma and Ba (2015). Every call shares the same moments."""
    powers = {"beta1_power": BETA_1**step, "beta2_power": BETA_2**step}
    constants = {"beta1": BETA_1, "beta2": BETA_2, "epsilon": EPSILON}
    constants = {name: tf.constant(value) for name, value in constants.items()}
    unbiased_rate = rate * tf.sqrt(1 - powers["beta2_power"])
    updates = []
    for gradient in gradients:
        variable, values, rows = gradient
        square = _shadow(variable, "adam_square")
        if rows is None:
            handles = {"var": variable.handle, "m": _shadow(variable, "adam_mean").handle}
            updates.append(
                tf.raw_ops.ResourceApplyAdam(
                    **handles, v=square.handle, lr=rate, grad=values, **powers, **constants
                )
            )
        else:
            # Most rows sit out most steps, so their momentum would be stale: they go without.
            squares = BETA_2 * tf.gather(square, rows) + (1 - BETA_2) * tf.square(values)
            change = unbiased_rate * values * tf.math.rsqrt(squares + EPSILON**2)
            updates += [_set_rows(square, rows, squares), _subtract(gradient, change)]
    return tf.group(updates)


def _subtract(gradient: Gradient, change: Tensor) -> Any:
    variable, _, rows = gradient
    if rows is None:
        return variable.assign_sub(change, read_value=False)
    return _set_rows(variable, rows, tf.gather(variable, rows) - change)  # faster than scatter_sub


def _set_rows(variable: Any, rows: Tensor, values: Tensor) -> Any:
    return tf.raw_ops.ResourceScatterUpdate(resource=variable.handle, indices=rows, updates=values)


def decay(variables: list[Any], factor: Tensor) -> Any:
    """Weight decay, apart from the gradient (Loshchilov and Hutter, 2019). Biases are exempt."""
    matrices = [variable for variable in variables if variable.shape.rank == 2]
    return tf.group([matrix.assign(matrix * factor, read_value=False) for matrix in matrices])


def averaging(variables: list[Any], share: Tensor) -> tuple[Any, Any]:
    """Two ops: one moves a running average towards the weights, one makes them trade places."""
    updates, swaps = [], []
    for variable in variables:
        average = _shadow(variable, "average")
        updates.append(average.assign_add((variable - average) * share, read_value=False))
        current, averaged = variable * 1.0, average * 1.0  # copies
        with tf.control_dependencies([current, averaged]):
            swaps.append(variable.assign(averaged, read_value=False))
            swaps.append(average.assign(current, read_value=False))
    return tf.group(updates), tf.group(swaps)
