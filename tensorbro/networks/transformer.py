"""A decoder-only Transformer, from core ops. It only builds tensors: the caller owns the session.

There is no batch axis. Many texts go in as one row of tokens, and a mask says which tokens each
one may look at; see trees.py. Llama and GPT-2 differ in `embed`, `norm`, `turn` and `feed_forward`.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tensorbro.graph.runtime import Tensor, tf, v1
from tensorbro.networks.architectures import Shape


class Inputs(NamedTuple):
    tokens: Tensor  # [new]
    positions: Tensor  # [new], each token's place in its own text
    mask: Tensor  # [new, past + new], added to the attention's scores
    picks: Tensor  # [picked], the tokens whose successors are to be predicted
    past: Sequence[Tensor] = ()  # keys, then values, of each layer: [key heads, 1, past, head size]

    @classmethod
    def placeholders(cls, shape: Shape) -> "Inputs":
        cached = [shape.key_heads, 1, None, shape.head_size]
        return cls(
            v1.placeholder(tf.int32, [None], "tokens"),
            v1.placeholder(tf.int32, [None], "places"),
            v1.placeholder(tf.float32, [None, None], "mask"),
            v1.placeholder(tf.int32, [None], "picks"),
            [v1.placeholder(tf.float32, cached, f"past_{i}") for i in range(2 * shape.layers)],
        )


class Transformer:
    def __init__(self, shape: Shape, weights: Mapping[str, Tensor]) -> None:
        """`weights` has the names of architectures.py, and `NAME/a` and `NAME/b` for an adapter."""
        self.shape, self.weights = shape, weights
        self.is_llama = shape.family == "llama"

    def __call__(self, inputs: Inputs) -> tuple[Tensor, list[Tensor], list[Tensor]]:
        """The logits, [picked, vocabulary]; the new keys and values; and each layer's attention."""
        x = self.embed(inputs.tokens, inputs.positions)  # [new, width]
        angles = self.angles(inputs.positions)
        present, looks = [], []
        for depth in range(self.shape.layers):
            layer, past = f"layer_{depth}", inputs.past[2 * depth : 2 * depth + 2]
            queries, *cached = self.project(self.norm(x, f"{layer}/norm_1"), layer, angles)
            found, shares = self.attend(queries, cached, past, inputs.mask)
            x += self.dense(found, f"{layer}/out")
            x += self.feed_forward(self.norm(x, f"{layer}/norm_2"), layer)
            present += cached
            looks.append(shares)
        x = self.norm(tf.gather(x, inputs.picks), "norm")  # [picked, width]
        return self.dense(x, "head" if "head" in self.weights else "embedding"), present, looks

    def prediction(self, inputs: Inputs) -> list[Tensor]:
        """For decoding: the chances, where a late layer looked, and the new keys and values."""
        logits, present, looks = self(inputs)
        late = looks[len(looks) * 3 // 4]
        return [tf.nn.softmax(logits), tf.reduce_mean(late, axis=[0, 1]), *present]

    def embed(self, tokens: Tensor, positions: Tensor) -> Tensor:
        x = tf.cast(tf.gather(self.weights["embedding"], tokens), tf.float32)
        if self.is_llama:
            return x
        positions = tf.minimum(positions, self.shape.positions - 1)
        return x + tf.cast(tf.gather(self.weights["positions"], positions), tf.float32)

    def dense(self, x: Tensor, name: str) -> Tensor:
        """[new, inputs] -> [new, outputs]. A matrix in 16 bits has its products taken in them."""
        matrix = self.weights[name]
        x = tf.cast(x, matrix.dtype)
        y = tf.matmul(x, matrix, transpose_b=True)
        if f"{name}/a" in self.weights:  # a low-rank change to the matrix (Hu et al., 2021)
            a, b = (tf.cast(self.weights[f"{name}/{part}"], matrix.dtype) for part in "ab")
            y += tf.matmul(tf.matmul(x, a, transpose_b=True), b, transpose_b=True)
        return self.biased(tf.cast(y, tf.float32), name)

    def biased(self, x: Tensor, name: str) -> Tensor:
        return x + self.weights[f"{name}_bias"] if f"{name}_bias" in self.weights else x

    def norm(self, x: Tensor, name: str) -> Tensor:
        if not self.is_llama:
            x -= tf.reduce_mean(x, axis=1, keepdims=True)
        scale = tf.math.rsqrt(tf.reduce_mean(tf.square(x), 1, keepdims=True) + self.shape.epsilon)
        return self.biased(x * scale * self.weights[name], name)

    def angles(self, positions: Tensor) -> tuple[Tensor, Tensor]:
        """The cosines and the signed sines that `turn` takes: each [new, head size]."""
        frequencies = [-f for f in self.shape.frequencies] + [*self.shape.frequencies]
        angles = tf.cast(positions, tf.float32)[:, None] * tf.constant([frequencies])
        return tf.cos(angles), tf.sin(angles)

    def turn(self, x: Tensor, angles: tuple[Tensor, Tensor]) -> Tensor:
        """Llama marks a position by rotating pairs of features (Su et al., 2021)."""
        if not self.is_llama:
            return x
        first, second = tf.split(x, 2, axis=-1)
        return x * angles[0] + tf.concat([second, first], axis=-1) * angles[1]

    def project(self, x: Tensor, layer: str, angles: tuple[Tensor, Tensor]) -> list[Tensor]:
        """Queries, keys and values: [key heads, heads that share one, new, head size]."""
        heads, key_heads, size = self.shape.heads, self.shape.key_heads, self.shape.head_size
        x = tf.reshape(self.dense(x, f"{layer}/qkv"), [-1, heads + 2 * key_heads, size])
        turned, values = tf.split(tf.transpose(x, [1, 0, 2]), [heads + key_heads, key_heads])
        queries, keys = tf.split(self.turn(turned, angles), [heads, key_heads])
        return [
            tf.reshape(queries * size**-0.5, [key_heads, heads // key_heads, -1, size]),
            tf.reshape(keys, [key_heads, 1, -1, size]),
            tf.reshape(values, [key_heads, 1, -1, size]),
        ]

    def attend(
        self, queries: Tensor, cached: Sequence[Tensor], past: Sequence[Tensor], mask: Tensor
    ) -> tuple[Tensor, Tensor]:
        """What each token finds, [new, heads * head size], and its shares of attention."""
        if past:
            cached = [tf.concat(both, axis=2) for both in zip(past, cached, strict=True)]
        keys, values = cached
        shares = tf.nn.softmax(tf.matmul(queries, keys, transpose_b=True) + mask)
        found = tf.transpose(tf.matmul(shares, values), [2, 0, 1, 3])
        return tf.reshape(found, [-1, self.shape.heads * self.shape.head_size]), shares

    def feed_forward(self, x: Tensor, layer: str) -> Tensor:
        x = self.dense(x, f"{layer}/up")
        if self.is_llama:
            gate, x = tf.split(x, 2, axis=1)
            x = gate * tf.sigmoid(gate) * x
        else:
            x = tf.nn.gelu(x, approximate=True)
        return self.dense(x, f"{layer}/down")
