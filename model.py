"""The graph, in the order that data flows through it: encoder, decoder, loss, optimizers.

`Network` only builds tensors. `ChatBotModel` puts it in a Graph with placeholders, a train op for
each bucket and a Session. Recurrent layers take time first, [time, batch, hidden]; everything else
takes the batch first.
"""

import itertools
import math
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from tensorbro.dataset.batches import Outline
from tensorbro.dataset.rows import Batch
from tensorbro.graph import cells, layers, optimizers, softmax
from tensorbro.graph.layers import dense
from tensorbro.graph.runtime import Tensor, tf, v1
from tensorbro.graph.session import GraphModel, StateDecoder
from tensorbro.graph.shards import Shards
from tensorbro.settings import Settings

# Tied embeddings start small, so that a rare word's logit is near neutral and not noise. The
# recurrent layers get them enlarged.
TIED_SCALE, TIED_GAIN = 0.015, 5.0


class Memory(NamedTuple):
    """What the decoder can see of the prompt, which is in reverse order."""

    tokens: Tensor  # [batch, prompt]
    mask: Tensor  # [batch, 1, prompt], added to scores to hide padding
    keys: Tensor  # [batch, prompt, hidden]
    values: Tensor  # [batch, prompt, hidden]
    voice: Tensor  # [batch, 1, hidden], of who is to reply


class Network:
    """Training, scoring and step-by-step decoding all go through these same functions."""

    def __init__(self, settings: Settings, data: Outline, seed: Tensor = None) -> None:
        """A seed, for dropout and the sampled softmax, makes this the network for training."""
        self.settings, self.data = settings, data
        self.training = seed is not None
        # Each use of chance takes the next of these, so that no two draw the same numbers.
        self.seeds = (seed + [0, offset << 40] for offset in itertools.count())
        self.size = settings.HIDDEN_SIZE
        self.state_size = cells.STATES[settings.CELL] * self.size

    def table(self, name: str) -> Tensor:
        """[vocabulary, hidden]. Tied, the encoder, the decoder and the softmax share one."""
        if self.settings.TIE_EMBEDDINGS:
            name, scale = "embedding", TIED_SCALE
        else:
            scale = self.size**-0.5 if name == "output_embedding" else 1.0
        table = layers.weights(name, len(self.data.token_counts), self.size, scale)
        # A lookup in the variable itself has a sparse gradient, but makes each full read a copy.
        return table if self.training else table.value()

    def output_bias(self) -> Tensor:
        """Starts at the log frequencies, so that no training time goes on learning those."""
        shares = (self.data.token_counts + 0.5) / np.sum(self.data.token_counts + 0.5)
        start = v1.constant_initializer(np.log(shares))
        return v1.get_variable("output_bias", [len(shares)], initializer=start)

    def dropout(self, inputs: Tensor) -> Tensor:
        rate = self.settings.DROPOUT if self.training else 0
        return layers.dropout(inputs, rate, next(self.seeds)) if rate else inputs

    def vectors(self, tokens: Tensor, name: str) -> Tensor:
        vectors = tf.gather(self.table(name), tokens)
        return vectors * TIED_GAIN if self.settings.TIE_EMBEDDINGS else vectors

    def embed(self, tokens: Tensor, name: str) -> layers.Embedded:
        """[time, batch] -> [time, batch, hidden]. `layers.whole` makes a plain tensor of it, and
        `layers.each` applies a function to every vector."""
        return layers.Embedded.of(tokens, lambda ids: self.dropout(self.vectors(ids, name)))

    def stack(
        self, inputs: Tensor, states: list[Tensor], lengths: Tensor = None
    ) -> tuple[Tensor, list[Tensor]]:
        """The recurrent layers. Gives the top one's outputs, and each one's state at every step.

        Only the encoder gives `lengths`, as only it may also read the other way.
        """
        cell = self.settings.CELL
        gates = partial(dense, size=cells.GATES[cell] * self.size, name="input", bias=True)

        def mirror(steps: Tensor) -> Tensor:
            return tf.reverse_sequence(steps, lengths, seq_axis=0, batch_axis=1)

        histories = []
        for depth, state in enumerate(states):
            with v1.variable_scope(f"layer_{depth}"):
                outputs = cells.recur(cell, layers.each(gates, inputs), state)
            histories.append(outputs)
            if lengths is not None and self.settings.BIDIRECTIONAL:
                with v1.variable_scope(f"mirror_{depth}"):
                    outputs += mirror(cells.recur(cell, mirror(layers.each(gates, inputs)), state))
            outputs = self.dropout(outputs[:, :, : self.size] if cell == "lstm" else outputs)
            inputs = layers.whole(inputs) + outputs if self.settings.RESIDUAL else outputs
        return inputs, histories

    # ---- Encoder ----

    def encode(self, prompts: Tensor, voices: Tensor) -> tuple[Memory, list[Tensor]]:
        """Reads [batch, prompt] backwards (Sutskever et al., 2014); padding stays at the end."""
        real = tf.cast(tf.not_equal(prompts, self.data.special.pad), tf.float32)
        lengths = tf.cast(tf.reduce_sum(real, axis=1), tf.int32)
        steps = tf.range(tf.shape(prompts)[1])
        backwards = tf.where(steps < lengths[:, None], lengths[:, None] - 1 - steps, steps)
        tokens = tf.gather(prompts, backwards, batch_dims=1)
        inputs = self.embed(tf.transpose(tokens), "encoder_embedding")
        zeros = tf.zeros([tf.size(lengths), self.state_size])
        states = [zeros] * self.settings.NUM_LAYERS
        with v1.variable_scope("encoder"):
            outputs, histories = self.stack(inputs, states, lengths)
            keys = values = tf.transpose(outputs, [1, 0, 2])  # [batch, prompt, hidden]
            if self.settings.ATTENTION == "additive":
                keys = dense(values, self.size, "keys")
        # The decoder starts from each layer's state at the last real token.
        last = tf.stack([lengths - 1, tf.range(tf.size(lengths))], axis=1)
        states = [tf.gather_nd(history, last) for history in histories]
        if self.settings.INPUT_FEEDING:
            states.append(zeros[:, : self.size])
        mask = (1 - real[:, None]) * layers.MASKED
        return Memory(tokens, mask, keys, values, self.voice(voices)), states

    # ---- Decoder ----

    def voice(self, voices: Tensor) -> Tensor:
        """The speaker's vector (Li et al., 2016), from the token that opens the reply."""
        named = tf.cast(tf.not_equal(voices, self.data.special.start), tf.float32)[:, None, None]
        return named * self.vectors(voices, "decoder_embedding")[:, None]

    def decode(
        self, tokens: Tensor, states: list[Tensor], memory: Memory
    ) -> tuple[Tensor, list[Tensor], Tensor]:
        """Reads [time, batch]. Gives [batch, time, hidden], the last states, and the attention.

        With INPUT_FEEDING the last of the states is what attention found a step earlier, and
        time must be one.
        """
        settings = self.settings
        inputs = self.embed(tokens, "decoder_embedding")
        with v1.variable_scope("decoder"):
            if settings.INPUT_FEEDING:
                inputs = layers.whole(inputs) + dense(states[-1], self.size, "feed")[None]
            outputs, histories = self.stack(inputs, states[: settings.NUM_LAYERS])
            outputs = tf.transpose(outputs, [1, 0, 2])  # [batch, time, hidden]
            outputs = outputs + memory.voice if self.data.voiced else outputs
            score = layers.dot_scores if settings.ATTENTION == "dot" else layers.additive_scores
            attention = layers.shares(score(outputs, memory.keys) + memory.mask)
            found = layers.batch_product(attention, memory.values)  # [batch, time, hidden]
            mixed = dense(tf.concat([outputs, found], axis=2), self.size, "mix")
            outputs = layers.normalize(outputs + tf.tanh(mixed)) if settings.RESIDUAL else mixed
        states = [history[-1] for history in histories]
        if settings.INPUT_FEEDING:
            states.append(found[:, 0])
        return outputs, states, attention

    def point(self, outputs: Tensor, memory: Memory) -> tuple[Tensor, Tensor]:
        """Shares the probability between the vocabulary and copying (Merity et al., 2017).

        Gives the vocabulary's share, [batch, time], and each prompt token's, [batch, time, prompt].
        """
        scores = layers.dot_scores(dense(outputs, self.size, "pointer"), memory.values)
        sentinel = dense(outputs, 1, "sentinel", bias=True) + 5.0  # copying starts out rare
        shares = layers.shares(tf.concat([sentinel, scores + memory.mask], axis=2))
        return shares[:, :, 0], shares[:, :, 1:]

    def predict(self, outputs: Tensor, memory: Memory) -> Tensor:
        """The full softmax for one step: [batch, 1, hidden] -> [batch, vocabulary]."""
        table = self.table("output_embedding")
        chances = softmax.probabilities(outputs[:, 0], table, self.output_bias(), few=True)
        if not self.settings.COPY:
            return chances
        generated, copied = self.point(outputs, memory)
        copied = copied[:, 0]  # [batch, prompt]
        rows = tf.range(tf.shape(copied, tf.int64)[0])[:, None]
        places = tf.stack([tf.broadcast_to(p, tf.shape(copied)) for p in (rows, memory.tokens)], 2)
        return tf.tensor_scatter_nd_add(chances * generated, places, copied)

    def unroll(self, inputs: Tensor, states: list[Tensor], memory: Memory) -> Tensor:
        """Decodes all of [time, batch]: at once, unless each step needs the output of the last."""
        feed_previous = self.training and self.settings.FEED_PREVIOUS
        if not (feed_previous or self.settings.INPUT_FEEDING):
            return self.decode(inputs, states, memory)[0]

        def step(before: tuple[Any, ...], tokens: Tensor) -> tuple[Any, ...]:
            outputs, states, started = before
            if feed_previous:
                guesses = tf.argmax(self.predict(outputs, memory), axis=1)
                tokens = tf.where(started, guesses, tokens)
            return *self.decode(tokens[None], states, memory)[:2], tf.constant(True)

        start = (tf.zeros([tf.shape(inputs)[1], 1, self.size]), states, tf.constant(False))
        return tf.transpose(tf.scan(step, inputs, start)[0][:, :, 0], [1, 0, 2])

    # ---- Loss ----

    def losses(self, prompts: Tensor, replies: Tensor, copy_credit: Tensor = None) -> Tensor:
        """Each reply's cross-entropy in nats, [batch].

        `copy_credit` is the most, in nats, that a token may gain from being in the prompt.
        """
        memory, states = self.encode(prompts, replies[:, 0])
        outputs = self.unroll(tf.transpose(replies[:, :-1]), states, memory)
        targets = replies[:, 1:]  # [batch, time]
        labels = tf.reshape(targets, [-1])
        table, bias = self.table("output_embedding"), self.output_bias()
        counts, samples = self.data.token_counts, self.settings.NUM_SAMPLES
        if self.training and 0 < samples < len(counts):
            table, bias, labels = softmax.sampled(
                table, bias, labels, counts, samples, next(self.seeds)
            )
        features = tf.reshape(self.dropout(outputs), [-1, self.size])
        logs = softmax.log_probability(features, *map(tf.convert_to_tensor, (table, bias)), labels)
        logs = tf.reshape(logs, tf.shape(targets))
        if self.settings.COPY:
            generated, copied = self.point(outputs, memory)
            matches = tf.cast(tf.equal(targets[:, :, None], memory.tokens[:, None]), tf.float32)
            copied = tf.reduce_sum(copied * matches, axis=2)
            mixed = tf.math.log(generated * tf.exp(logs) + copied + softmax.TINY)
            logs = mixed if copy_credit is None else tf.minimum(mixed, logs + copy_credit)
        return -tf.reduce_sum(
            logs * tf.cast(tf.not_equal(targets, self.data.special.pad), tf.float32), axis=1
        )


class ChatBotModel(GraphModel):
    """The network in a graph and a session of its own."""

    def __init__(
        self,
        settings: Settings,
        data: Outline,
        forward_only: bool = True,
        seed: int = 0,
        shards: Shards | None = None,
    ) -> None:
        super().__init__(settings, forward_only, seed, shards)
        self.data, self.network = data, Network(settings, data)

    def build_graph(self) -> None:
        with self.building():
            self._create_placeholders()
            self._inference()
            if not self.forward_only:
                self._create_optimizer()
        self.finish_graph()

    def _create_placeholders(self) -> None:
        self.prompts = v1.placeholder(tf.int64, [None, None], "prompts")
        self.replies = v1.placeholder(tf.int64, [None, None], "replies")
        self.voices = v1.placeholder(tf.int64, [None], "voices")
        self.tokens = v1.placeholder(tf.int64, [None], "tokens")  # the last of each reply so far
        self.copy_credit = v1.placeholder(tf.float32, [], "copy_credit")

    def _inference(self) -> None:
        """The encoder, and one step of the decoder. This makes every weight."""
        self.memory, states = self.network.encode(self.prompts, self.voices)
        self.first_state = tf.concat(states, axis=1)
        self.state = v1.placeholder(tf.float32, self.first_state.shape, "state")
        self.seen = Memory(*(v1.placeholder(part.dtype, part.shape) for part in self.memory))
        states = tf.split(self.state, [state.shape[1] for state in states], axis=1)
        outputs, states, self.looks = self.network.decode(self.tokens[None], states, self.seen)
        self.chances = self.network.predict(outputs, self.seen)  # [batch, vocabulary]
        self.next_state = tf.concat(states, axis=1)

    def _create_loss(self, prompts: Tensor, replies: Tensor, seed: Tensor) -> Tensor:
        return tf.reduce_sum(Network(self.settings, self.data, seed).losses(prompts, replies))

    def _create_optimizer(self) -> None:
        # A fixed divisor, not each batch's own length, weighs every token of the corpus alike.
        self.loss, gradients = self.gradients(self._create_loss, self.data.batch_tokens)
        clipped, self.gradient_norm = optimizers.clip(gradients, self.settings)
        optimizer = optimizers.adam if self.settings.OPTIMIZER == "adam" else optimizers.sgd
        self.train_ops = [
            optimizer(clipped, rate * self.schedule, self.step) for rate in self.rates
        ]

    # ---- Scoring and decoding ----

    @cached_property
    def _losses(self) -> Tensor:
        with self.building():
            return self.network.losses(self.prompts, self.replies, self.copy_credit)

    def losses(self, batch: Batch, ranking: bool = False) -> np.ndarray:
        """Each reply's cross-entropy under the full softmax, in nats."""
        credit = {self.copy_credit: self.settings.COPY_CREDIT if ranking else math.inf}
        return self.score(self._losses, [self.prompts, self.replies], batch, credit)

    def start(self, prompt: Sequence[int], voice: int) -> StateDecoder:
        """Encodes one prompt, and gives the decoder that extends replies to it."""
        return self._decoder(prompt, voice, self.settings.VOICE_EMPHASIS, self.chances)

    def attention(self, prompt: Sequence[int], reply: Sequence[int], voice: int) -> np.ndarray:
        """Where the decoder looked as it chose each token: [reply, prompt]."""
        decoder, parents = self._decoder(prompt, voice, 1.0, self.looks), np.array([0])
        steps = [decoder.step(np.array([token]), parents) for token in [voice, *reply[:-1]]]
        return np.array(steps)[:, 0, 0, ::-1]

    def _decoder(
        self, prompt: Sequence[int], voice: int, emphasis: float, output: Tensor
    ) -> StateDecoder:
        feed = {self.prompts: [prompt], self.voices: [voice]}
        [(memory, state)] = self.shards.run([self.memory, self.first_state], [feed])
        seen = dict(zip(self.seen, memory._replace(voice=memory.voice * emphasis), strict=True))
        inputs, outputs = (self.tokens, self.state), (output, self.next_state)
        return StateDecoder(self.shards, inputs, outputs, state, seen)
