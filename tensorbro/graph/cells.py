"""GRU and LSTM cells, and the loop that runs one over a sequence.

Only the recurrence is in the loop: a cell gets its inputs already multiplied by their weights,
which is one large product for the whole sequence.
"""

from collections.abc import Callable
from typing import Any

from tensorbro.graph.layers import weights
from tensorbro.graph.runtime import Tensor, tf

GATES = {"gru": 3, "lstm": 4}
STATES = {"gru": 1, "lstm": 2}  # an LSTM's state is its output and its memory, side by side


def gru_step(inputs: Tensor, state: Tensor, kernel: Tensor) -> tuple[Tensor, list[Tensor]]:
    """Cho et al. (2014), with the reset gate after the product. Also gives what `_gru` saves."""
    reset_in, keep_in, new_in = tf.split(inputs, 3, axis=1)
    reset_old, keep_old, new_old = tf.split(tf.matmul(state, kernel), 3, axis=1)
    reset = tf.sigmoid(reset_in + reset_old)
    keep = tf.sigmoid(keep_in + keep_old)
    recalled = reset * new_old
    new = tf.tanh(new_in + recalled)
    kept = keep * (state - new)
    return new + kept, [reset, keep, recalled, new, kept]


def lstm_step(inputs: Tensor, state: Tensor, kernel: Tensor) -> Tensor:
    """Hochreiter and Schmidhuber (1997), with the forget gate open at first."""
    output, memory = tf.split(state, 2, axis=1)
    write, forget, read, new = tf.split(inputs + tf.matmul(output, kernel), 4, axis=1)
    memory = tf.sigmoid(forget + 1.0) * memory + tf.sigmoid(write) * tf.tanh(new)
    return tf.concat([tf.sigmoid(read) * tf.tanh(memory), memory], axis=1)


def recur(cell: str, inputs: Tensor, state: Tensor) -> Tensor:
    """[time, batch, gates * hidden], [batch, state] -> every step's state, [time, batch, state]."""
    size = inputs.shape[-1]
    kernel = tf.convert_to_tensor(weights("recurrent", size // GATES[cell], size))
    if inputs.shape[0] == 1:  # a single step of decoding needs no loop
        step = lstm_step if cell == "lstm" else lambda *arguments: gru_step(*arguments)[0]
        return step(tf.squeeze(inputs, 0), state, kernel)[None]
    if cell == "lstm":
        return tf.scan(lambda state, inputs: lstm_step(inputs, state, kernel), inputs, state)
    return _gru(inputs, state, kernel)


@tf.custom_gradient
def _gru(inputs: Tensor, first: Tensor, kernel: Tensor) -> tuple[Tensor, Callable[..., Any]]:
    """`gru_step` over a sequence, with backpropagation through time written out.

    Automatic differentiation would add to the kernel's gradient at every step. Here that
    gradient is one product after the loop, and a step saves only the five tensors that it needs.
    """
    length, size = tf.shape(inputs)[0], first.shape[-1]

    def tapes(count: int) -> list[Any]:
        return [
            tf.TensorArray(tf.float32, length, element_shape=[None, None], infer_shape=False)
            for _ in range(count)
        ]

    def forward(time: Tensor, state: Tensor, saved: list[Any]) -> tuple[Any, ...]:
        state, parts = gru_step(inputs[time], state, kernel)
        saved = [tape.write(time, part) for tape, part in zip(saved, [state, *parts], strict=True)]
        return time + 1, state, saved

    first = tf.ensure_shape(first, [None, size])
    _, _, (states, *saved) = _loop(lambda time: time < length, forward, 0, first, tapes(6))
    states = tf.ensure_shape(states.stack(), [None, None, size])

    def gradient(d_states: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        d_states = tf.convert_to_tensor(d_states)

        def backward(time: Tensor, d_later: Tensor, found: list[Any]) -> tuple[Any, ...]:
            reset, keep, recalled, new, kept = (tape.read(time) for tape in saved)
            d_state = d_later + d_states[time]
            d_carried = d_state * keep
            d_written = d_state - d_carried
            d_new = tf.raw_ops.TanhGrad(y=new, dy=d_written)
            d_new_old = d_new * reset
            d_gates = [(d_new - d_new_old) * recalled, d_written * kept]
            d_inputs, d_product = (tf.concat([*d_gates, d], axis=1) for d in (d_new, d_new_old))
            d_earlier = d_carried + tf.matmul(d_product, kernel, transpose_b=True)
            d_earlier.set_shape([None, size])
            return (
                time - 1,
                d_earlier,
                [found[0].write(time, d_inputs), found[1].write(time, d_product)],
            )

        _, d_first, (d_inputs, d_products) = _loop(
            lambda time: time >= 0, backward, length - 1, tf.zeros_like(first), tapes(2)
        )
        before = tf.reshape(tf.concat([first[None], states[:-1]], axis=0), [-1, size])
        d_kernel = tf.matmul(
            before, tf.reshape(d_products.stack(), [-1, 3 * size]), transpose_a=True
        )
        return tf.ensure_shape(d_inputs.stack(), inputs.shape), d_first, d_kernel

    return states, gradient


def _loop(goes_on: Callable[[Tensor], Tensor], body: Callable[..., Any], *start: Any) -> Any:
    return tf.while_loop(lambda time, *_: goes_on(time), body, start, parallel_iterations=1)
