"""The graph, in the order that data flows through it: encoder, decoder, loss, optimizers.

`Network` only builds tensors. `ChatBotModel` owns a Graph, its placeholders and a Session, and
`TrainableModel` adds a train op for each bucket. Recurrent layers take time first,
[time, batch, hidden]; everything else takes the batch first.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tensorbro.dataset.rows import Batch
from tensorbro.decoding.search import Step
from tensorbro.graph import cells, layers, optimizers, softmax
from tensorbro.graph.layers import dense
from tensorbro.graph.runtime import Tensor, tf, v1
from tensorbro.graph.shards import Shards, split
from tensorbro.settings import Settings
from tensorbro.text.vocabulary import PAD, START

# Tied embeddings start small, so that a rare word's logit is near neutral and not noise. The
# recurrent layers get them enlarged.
TIED_SCALE, TIED_GAIN = 0.015, 5.0
UPKEEP_STEPS = 8  # weight decay and averaging touch every weight, so they run only this often


class Memory(NamedTuple):
    """What the decoder can see of the prompt, which is in reverse order."""

    tokens: Tensor  # [batch, prompt]
    mask: Tensor  # [batch, 1, prompt], added to scores to hide padding
    keys: Tensor  # [batch, prompt, hidden]
    values: Tensor  # [batch, prompt, hidden]
    voice: Tensor  # [batch, 1, hidden], of who is to reply


class Network:
    """Training, scoring and step-by-step decoding all go through these same functions."""

    def __init__(
        self, settings: Settings, token_counts: np.ndarray, voiced: bool, seed: Tensor = None
    ) -> None:
        """A seed, for dropout and the sampled softmax, makes this the network for training."""
        self.settings = settings
        self.token_counts = token_counts
        self.voiced = voiced  # whether any speaker has a voice of their own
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
        table = layers.weights(name, len(self.token_counts), self.size, scale)
        # A lookup in the variable itself has a sparse gradient, but makes each full read a copy.
        return table if self.training else table.value()

    def output_bias(self) -> Tensor:
        """Starts at the log frequencies, so that no training time goes on learning those."""
        shares = (self.token_counts + 0.5) / np.sum(self.token_counts + 0.5)
        start = v1.constant_initializer(np.log(shares))
        return v1.get_variable("output_bias", [len(shares)], initializer=start)

    def dropout(self, inputs: Tensor) -> Tensor:
        rate = self.settings.DROPOUT if self.training else 0
        return layers.dropout(inputs, rate, next(self.seeds)) if rate else inputs

    def vectors(self, tokens: Tensor, name: str) -> Tensor:
        vectors = tf.gather(self.table(name), tokens)
        return vectors * TIED_GAIN if self.settings.TIE_EMBEDDINGS else vectors

    def embed(self, tokens: Tensor, name: str) -> tuple[Tensor, Tensor]:
        """The vectors of the distinct tokens, and which of them belongs at each [time, batch]."""
        distinct, places = tf.unique(tf.reshape(tokens, [-1]))
        places = tf.ensure_shape(tf.reshape(places, tf.shape(tokens)), tokens.shape)
        return self.dropout(self.vectors(distinct, name)), places

    def stack(
        self, vectors: Tensor, places: Tensor, states: list[Tensor], lengths: Tensor = None
    ) -> tuple[Tensor, list[Tensor]]:
        """The recurrent layers. Gives the top one's outputs, and each one's state at every step.

        Only the encoder gives `lengths`, as only it may also read the other way.
        """
        cell = self.settings.CELL
        width = cells.GATES[cell] * self.size
        inputs = layers.spread(vectors, places)  # [time, batch, hidden]

        def gates(depth: int) -> Tensor:
            if depth == 0:  # most of a batch's tokens are repeats, and each is projected only once
                return layers.spread(dense(vectors, width, "input", bias=True), places)
            return dense(inputs, width, "input", bias=True)

        def mirror(steps: Tensor) -> Tensor:
            return tf.reverse_sequence(steps, lengths, seq_axis=0, batch_axis=1)

        histories = []
        for depth, state in enumerate(states):
            with v1.variable_scope(f"layer_{depth}"):
                outputs = cells.recur(cell, gates(depth), state)
            histories.append(outputs)
            if lengths is not None and self.settings.BIDIRECTIONAL:
                with v1.variable_scope(f"mirror_{depth}"):
                    outputs += mirror(cells.recur(cell, mirror(gates(depth)), state))
            outputs = self.dropout(outputs[:, :, : self.size] if cell == "lstm" else outputs)
            inputs = inputs + outputs if self.settings.RESIDUAL else outputs
        return inputs, histories

    # ---- Encoder ----

    def encode(self, prompts: Tensor, voices: Tensor) -> tuple[Memory, list[Tensor]]:
        """Reads [batch, prompt] backwards (Sutskever et al., 2014); padding stays at the end."""
        real = tf.cast(tf.not_equal(prompts, PAD), tf.float32)
        lengths = tf.cast(tf.reduce_sum(real, axis=1), tf.int32)
        steps = tf.range(tf.shape(prompts)[1])
        backwards = tf.where(steps < lengths[:, None], lengths[:, None] - 1 - steps, steps)
        tokens = tf.gather(prompts, backwards, batch_dims=1)
        vectors, places = self.embed(tf.transpose(tokens), "encoder_embedding")
        zeros = tf.zeros([tf.size(lengths), self.state_size])
        states = [zeros] * self.settings.NUM_LAYERS
        with v1.variable_scope("encoder"):
            outputs, histories = self.stack(vectors, places, states, lengths)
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
        named = tf.cast(tf.not_equal(voices, START), tf.float32)[:, None, None]
        return named * self.vectors(voices, "decoder_embedding")[:, None]

    def decode(
        self, tokens: Tensor, states: list[Tensor], memory: Memory
    ) -> tuple[Tensor, list[Tensor], Tensor]:
        """Reads [time, batch]. Gives [batch, time, hidden], the last states, and the attention.

        With INPUT_FEEDING the last of the states is what attention found a step earlier, and
        time must be one.
        """
        settings = self.settings
        vectors, places = self.embed(tokens, "decoder_embedding")
        with v1.variable_scope("decoder"):
            if settings.INPUT_FEEDING:
                vectors = tf.gather(vectors, places[0]) + dense(states[-1], self.size, "feed")
                places = tf.range(tf.shape(vectors)[0])[None]
            outputs, histories = self.stack(vectors, places, states[: settings.NUM_LAYERS])
            outputs = tf.transpose(outputs, [1, 0, 2])  # [batch, time, hidden]
            outputs = outputs + memory.voice if self.voiced else outputs
            score = layers.dot_scores if settings.ATTENTION == "dot" else layers.additive_scores
            attention = layers.shares(score(outputs, memory.keys) + memory.mask)
            found = layers.batch_product(attention, memory.values)  # [batch, time, hidden]
            mixed = dense(tf.concat([outputs, found], axis=2), self.size, "mix")
            outputs = layers.normalize(outputs + tf.tanh(mixed)) if settings.RESIDUAL else mixed
        states = [history[-1] for history in histories]
        return outputs, [*states, found[:, 0]] if settings.INPUT_FEEDING else states, attention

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
        if self.training and 0 < self.settings.NUM_SAMPLES < len(self.token_counts):
            chances = softmax.sampling_chances(self.token_counts, self.settings.NUM_SAMPLES)
            ids, labels, correction = softmax.sample_candidates(labels, chances, next(self.seeds))
            table, bias = tf.gather(table, ids), tf.gather(bias, ids) + correction
        features = tf.reshape(self.dropout(outputs), [-1, self.size])
        logs = softmax.log_probability(features, *map(tf.convert_to_tensor, (table, bias)), labels)
        logs = tf.reshape(logs, tf.shape(targets))
        if self.settings.COPY:
            generated, copied = self.point(outputs, memory)
            matches = tf.cast(tf.equal(targets[:, :, None], memory.tokens[:, None]), tf.float32)
            copied = tf.reduce_sum(copied * matches, axis=2)
            mixed = tf.math.log(generated * tf.exp(logs) + copied + softmax.TINY)
            logs = mixed if copy_credit is None else tf.minimum(mixed, logs + copy_credit)
        return -tf.reduce_sum(logs * tf.cast(tf.not_equal(targets, PAD), tf.float32), axis=1)


class ChatBotModel:
    """A network in a graph and a session of its own: it scores replies and decodes them."""

    def __init__(
        self,
        settings: Settings,
        token_counts: np.ndarray,
        voiced: bool,
        shards: Shards | None = None,
    ) -> None:
        self.settings = settings
        self.network = Network(settings, token_counts, voiced)
        self.shards = shards or Shards(settings.BATCH_SIZE, training=False)
        self.graph, self.session = self.shards.session.graph, self.shards.session
        with self.building():
            self.prompts = v1.placeholder(tf.int64, [None, None], "prompts")
            self.replies = v1.placeholder(tf.int64, [None, None], "replies")
            self._copy_credit = v1.placeholder(tf.float32, [], "copy_credit")
            self._build()
            self.weights_saver = v1.train.Saver(v1.trainable_variables(), max_to_keep=None)

    @contextmanager
    def building(self) -> Iterator[None]:
        with (
            self.graph.as_default(),
            self.shards.placing(),
            v1.variable_scope("", reuse=v1.AUTO_REUSE),
        ):
            yield

    def _build(self) -> None:
        """The graph for decoding a step at a time, which makes every weight."""
        self._voices = v1.placeholder(tf.int64, [None], "voices")
        self._memory, states = self.network.encode(self.prompts, self._voices)
        self._first_state = tf.concat(states, axis=1)
        self._state = v1.placeholder(tf.float32, self._first_state.shape, "state")
        self._tokens = v1.placeholder(tf.int64, [None], "tokens")
        self._seen = Memory(*(v1.placeholder(part.dtype, part.shape) for part in self._memory))
        states = tf.split(self._state, [state.shape[1] for state in states], axis=1)
        outputs, states, self._attention = self.network.decode(
            self._tokens[None], states, self._seen
        )
        self._next = self.network.predict(outputs, self._seen), tf.concat(states, axis=1)

    @cached_property
    def _losses(self) -> Tensor:
        with self.building():
            return self.network.losses(self.prompts, self.replies, self._copy_credit)

    def losses(self, batch: Batch, copy_credit: float = math.inf) -> np.ndarray:
        """Each reply's cross-entropy under the full softmax, in nats."""
        inputs = (self.prompts, self.replies, self._copy_credit)
        parts = ((*part[:2], copy_credit) for part in split(batch, self.shards.count))
        feeds = [dict(zip(inputs, part, strict=True)) for part in parts]
        found = self.shards.run(self._losses, feeds)
        return np.concatenate(found)[: len(batch.replies)]

    def start(
        self, prompt: Sequence[int], voice: int = START, emphasis: float = 1.0
    ) -> tuple[Step, np.ndarray]:
        """Encodes one prompt. Gives the function that extends replies to it, and a first state."""
        return self._start(prompt, voice, emphasis, self._next)

    def attention(self, prompt: Sequence[int], reply: Sequence[int], voice: int) -> np.ndarray:
        """Where the decoder looked as it chose each token: [reply, prompt]."""
        step, state = self._start(prompt, voice, 1.0, (self._attention, self._next[1]))
        rows = []
        for token in [START, *reply[:-1]]:
            shares, state = step(np.array([token]), state)
            rows.append(shares[0, 0, ::-1])
        return np.array(rows)

    def _start(
        self, prompt: Sequence[int], voice: int, emphasis: float, fetches: Any
    ) -> tuple[Step, np.ndarray]:
        run, feed = self.shards.run, {self.prompts: [prompt], self._voices: [voice]}
        [(memory, state)] = run([self._memory, self._first_state], [feed])
        seen = dict(zip(self._seen, memory._replace(voice=memory.voice * emphasis), strict=True))

        def step(tokens: np.ndarray, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            tokens = np.where(tokens == START, voice, tokens)
            return run(fetches, [{self._tokens: tokens, self._state: states, **seen}])[0]

        return step, state


class TrainableModel(ChatBotModel):
    """The same network, with a train op and a learning rate for each bucket."""

    def __init__(
        self,
        settings: Settings,
        token_counts: np.ndarray,
        voiced: bool,
        batch_tokens: float,
        seed: int,
        shards: Shards | None = None,
    ) -> None:
        """`batch_tokens` is the mean number of reply tokens in a batch."""
        self.rates = np.broadcast_to(settings.LR, len(settings.BUCKETS)).astype(float)
        self._seed = seed
        # A fixed divisor, not each batch's own length, weighs every token of the corpus alike.
        self._batch_tokens = batch_tokens
        super().__init__(
            settings, token_counts, voiced, shards or Shards(settings.BATCH_SIZE, training=True)
        )
        self.session.run(self._initialize)

    def _build(self) -> None:
        v1.set_random_seed(self._seed)
        super()._build()
        self._step = v1.placeholder(tf.float32, [], "step")
        self._schedule = v1.placeholder(tf.float32, [], "schedule")
        self._build_optimizers()
        self._build_upkeep()
        self._finite = tf.math.is_finite(tf.linalg.global_norm(v1.trainable_variables()))
        self._initialize = v1.global_variables_initializer()
        self.state_saver = v1.train.Saver(max_to_keep=None)

    # ---- Optimizers ----

    def _gradients(self, prompts: Tensor, replies: Tensor, noise: Tensor) -> tuple[Tensor, Any]:
        """The loss and the gradients of one part of a batch."""
        network = Network(self.settings, self.network.token_counts, self.network.voiced, noise)
        loss = tf.reduce_sum(network.losses(prompts, replies))
        return loss, optimizers.differentiate(loss / self._batch_tokens)

    def _build_optimizers(self) -> None:
        losses, gradients = zip(*self.shards.gather(self._gradients), strict=True)
        clipped, self._norm = optimizers.clip(optimizers.add_up(gradients), self.settings)
        self._loss = tf.add_n(losses)
        optimizer = optimizers.adam if self.settings.OPTIMIZER == "adam" else optimizers.sgd
        self.train_ops = [optimizer(clipped, r * self._schedule, self._step) for r in self.rates]

    def _build_upkeep(self) -> None:
        weights = v1.trainable_variables()
        self._decay = self._average = self._swap = tf.no_op()
        if decay := self.settings.WEIGHT_DECAY:
            shrink = UPKEEP_STEPS * decay * self.rates.mean() * self._schedule
            self._decay = optimizers.decay(weights, tf.exp(-shrink))
        if window := self.settings.AVERAGE:
            share = tf.minimum(1.0, UPKEEP_STEPS / (window * self._step))
            self._average, self._swap = optimizers.averaging(weights, share)

    def train(self, batch: Batch, step: int, schedule: float) -> tuple[float, float]:
        """Takes step number `step`, at `schedule` times the bucket's learning rate.

        Gives the batch's total loss and the gradient's norm.
        """
        when = {self._step: step, self._schedule: schedule}
        fetches = [self._loss, self._norm, self.train_ops[batch.bucket]]
        loss, norm, _ = self.shards.run_gathered(fetches, batch, self._seed, step, when)
        if step % UPKEEP_STEPS == 0:
            self.session.run(self._decay, when)
        if step % UPKEEP_STEPS == 0 or step < UPKEEP_STEPS:
            self.session.run(self._average, when)
        return float(loss), float(norm)

    def inherit(self, weights: Mapping[str, np.ndarray]) -> None:
        """Starts from another run's weights. Tokens that are new here keep their own start."""
        for variable in self.graph.get_collection(v1.GraphKeys.TRAINABLE_VARIABLES):
            values, old = self.session.run(variable).copy(), weights[variable.op.name]
            values[: len(old)] = old
            self.assign(variable, values)

    def assign(self, variable: Any, values: np.ndarray) -> None:
        self.session.run(variable.initializer, {variable.initializer.inputs[1]: values})

    def close(self) -> None:
        self.session.close()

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
