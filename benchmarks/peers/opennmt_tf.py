"""OpenNMT-tf's recurrent encoder and attention decoder, on its own older TensorFlow."""

import numpy as np
import opennmt
import tensorflow as tf

from benchmarks.peers import loop
from tensorbro.dataset.rows import Batch
from tensorbro.settings import Settings
from tensorbro.text.vocabulary import Vocabulary

PAD = Vocabulary.special.pad

IDS = tf.TensorSpec([None, None], tf.int64)


class OpenNmt(tf.Module):
    def __init__(self, settings: Settings, log_frequencies: np.ndarray) -> None:
        tf.keras.utils.set_random_seed(0)
        self.settings = settings
        size, words = settings.HIDDEN_SIZE, len(log_frequencies)
        shared = {"cell_class": tf.keras.layers.GRUCell, "dropout": 0.0}
        self.table = tf.Variable(tf.random.normal([words, size]))
        self.encoder = opennmt.encoders.RNNEncoder(settings.NUM_LAYERS, size, **shared)
        self.decoder = opennmt.decoders.AttentionalRNNDecoder(
            settings.NUM_LAYERS, size, bridge_class=opennmt.layers.CopyBridge, **shared
        )
        # Its decoder would apply the output layer a step at a time; once a batch is faster.
        self.decoder.initialize(output_layer=tf.identity)
        bias = tf.keras.initializers.Constant(log_frequencies)
        self.output = opennmt.layers.Dense(words, bias_initializer=bias)
        self.optimizer = tf.keras.optimizers.legacy.Adam(
            beta_2=0.99, global_clipnorm=settings.MAX_GRAD_NORM
        )

    @tf.function(input_signature=[IDS, IDS])
    def _losses(self, prompts: tf.Tensor, replies: tf.Tensor) -> tf.Tensor:
        targets = replies[:, 1:]
        lengths = [tf.math.count_nonzero(ids, 1, dtype=tf.int32) for ids in (prompts, targets)]
        memory, state, _ = self.encoder(tf.gather(self.table, prompts), lengths[0])
        outputs, _, _ = self.decoder(
            tf.gather(self.table, replies[:, :-1]),
            lengths[1],
            state=self.decoder.initial_state(memory, lengths[0], initial_state=state),
            input_fn=lambda ids: tf.gather(self.table, ids),
        )
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(targets, self.output(outputs))
        return tf.reduce_sum(losses * tf.cast(targets != PAD, tf.float32), axis=1)

    @tf.function(input_signature=[IDS, IDS])
    def _learn(self, prompts: tf.Tensor, replies: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(self._losses.python_function(prompts, replies))
            loss /= loop.REPLY_TOKENS
        self.optimizer.minimize(loss, list(tape.watched_variables()), tape=tape)
        return loss

    def learn(self, batch: Batch, learning_rate: float) -> None:
        self.optimizer.learning_rate = learning_rate
        self._learn(batch.prompts, batch.replies).numpy()

    def losses(self, batch: Batch, ranking: bool) -> np.ndarray:
        return self._losses(batch.prompts, batch.replies).numpy()


if __name__ == "__main__":
    loop.run(OpenNmt)
