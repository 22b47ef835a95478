import json

import numpy as np
import pytest
from conftest import END, PAD, START, settings_for
from gpu_kernels import assert_runs_on_a_gpu

import config
import model
from chatbot import run_step
from tensorbro.dataset.batches import Outline
from tensorbro.dataset.rows import Batch, Rows
from tensorbro.graph import cells, layers, optimizers, runtime, softmax
from tensorbro.graph.runtime import tf, v1
from tensorbro.text.vocabulary import Vocabulary

COUNTS = np.arange(40, 0, -1)
PROMPTS = [[4, 5, 6, 7, 5], [8], [9, 10, END, 11]]
REPLIES = [[START, 12, 5, END], [START, 13, 14, 8, 15, 16, END], [START, 17, END]]
BATCH = Batch(Rows.of(PROMPTS).padded(PAD), Rows.of(REPLIES).padded(PAD), PAD)


def build(preset=None, **changes):
    small = {"HIDDEN_SIZE": 16, "NUM_SAMPLES": 10, "BATCH_SIZE": 32}
    outline = Outline(Vocabulary.special, COUNTS, True, 13.0)
    made = model.ChatBotModel(settings_for(preset=preset, **small | changes), outline, False)
    made.build_graph()
    return made


def weights(built):
    with built.graph.as_default():
        return built.session.run({v.op.name: v for v in v1.trainable_variables()})


@pytest.fixture(scope="module", params=[None, "benchmark", "starter", "tutorial", "feed_previous"])
def built(request):
    """Each kind of network, a few steps into training, with its loss before them."""
    feeding = request.param == "feed_previous"
    made = build(FEED_PREVIOUS=True) if feeding else build(request.param)
    made.first_loss = made.losses(BATCH).sum()
    for step in range(1, 31):
        run_step(made, BATCH, step, 1.0)
    return made


def test_the_loss_falls(built):
    assert built.losses(BATCH).sum() < 0.9 * built.first_loss


def test_padding_and_neighbours_change_nothing(built):
    pairs = zip(PROMPTS, REPLIES, strict=True)
    alone = [built.losses(Batch(np.array([p]), np.array([r]), PAD))[0] for p, r in pairs]
    padded = Batch(*(np.pad(side, [(0, 0), (0, 3)]) for side in BATCH[:2]), PAD)
    assert built.losses(padded) == pytest.approx(alone, rel=1e-4)


def test_decoding_step_by_step_agrees_with_scoring(built):
    for prompt, reply, loss in zip(PROMPTS, REPLIES, built.losses(BATCH), strict=True):
        decoder = built.start(prompt, START)
        total = 0
        for token, following in zip(reply, reply[1:], strict=False):
            chances = decoder.step(np.array([token]), np.array([0]))
            assert chances.sum() == pytest.approx(1, abs=1e-4)
            total -= np.log(chances[0, following])
        assert total == pytest.approx(loss, rel=1e-3)


def test_every_op_has_a_gpu_kernel(built):
    built.losses(BATCH)
    assert_runs_on_a_gpu(built.graph)


def test_feed_previous_ignores_the_true_inputs():
    def loss_of(built, *tokens):
        return run_step(built, Batch(np.array([[4]]), np.array([[START, *tokens]]), PAD), 1, 0.0)[0]

    for feeds in (True, False):
        built = build(FEED_PREVIOUS=feeds, DROPOUT=0, NUM_SAMPLES=0)
        second = [loss_of(built, first, 9) - loss_of(built, first, 0) for first in (5, 30)]
        assert (second[0] == pytest.approx(second[1], abs=1e-5)) == feeds


def test_copy_credit_bounds_only_what_copying_gains():
    built = build()
    echo = Batch(np.array([[38, 39]]), np.array([[START, 38, 39, END]]), PAD)
    for step in range(1, 200):
        run_step(
            built,
            Batch(
                echo.prompts - step % 30,
                np.where(echo.replies > END, echo.replies - step % 30, echo.replies),
                PAD,
            ),
            step,
            3.0,
        )
    unseen = Batch(np.array([[5, 6]]), np.array([[START, 5, 6, END]]), PAD)
    assert built.losses(unseen, ranking=True) > built.losses(unseen) + 2


def test_each_bucket_has_its_own_op_and_rate():
    built = build(OPTIMIZER="sgd", BUCKETS=[(8, 8), (9, 9)], LR=[1e-4, 3e-4], AVERAGE=0)
    moves = []
    for bucket in (0, 1):
        before = weights(built)["embedding"]
        run_step(built, BATCH._replace(bucket=bucket), 2, 1.0)
        moves.append(np.linalg.norm(weights(built)["embedding"] - before))
    assert len(set(built.train_ops)) == 2
    assert moves[1] / moves[0] == pytest.approx(3, rel=0.02)


def test_clipping_bounds_the_step():
    built = build(OPTIMIZER="sgd", LR=1.0, MAX_GRAD_NORM=0.001)
    before = weights(built)
    run_step(built, BATCH, 2, 1.0)
    moved = sum(np.sum((after - before[name]) ** 2) for name, after in weights(built).items())
    assert np.sqrt(moved) == pytest.approx(0.001, rel=0.02)


def test_shards_take_the_same_step_as_one_core(monkeypatch):
    found = []
    for cores in (1, 4):  # four cores for three pairs leaves one idle
        monkeypatch.setattr(runtime, "cores", lambda cores=cores: cores)
        built = build(BATCH_SIZE=64, DROPOUT=0, NUM_SAMPLES=0, OPTIMIZER="sgd", LR=1.0)
        assert built.shards.count == cores
        run_step(built, BATCH, 2, 1.0)
        found.append(weights(built))
    for name in found[0]:
        np.testing.assert_allclose(found[0][name], found[1][name], atol=1e-6)


def test_the_average_trades_places_and_back():
    built = build(AVERAGE=0.9)
    for step in range(1, 20):
        run_step(built, BATCH, step, 1.0)
    before = built.losses(BATCH).sum()
    with built.averaged():
        assert built.losses(BATCH).sum() > before
    assert built.losses(BATCH).sum() == before


def test_the_starter_is_the_handouts_model_with_weights_for_each_layer():
    starter = settings_for(preset="starter")
    assert (starter.NUM_LAYERS, starter.HIDDEN_SIZE, starter.LR) == (3, 256, 0.5)
    assert (starter.OPTIMIZER, starter.ATTENTION, starter.INPUT_FEEDING) == (
        "sgd",
        "additive",
        True,
    )
    kernels = [w.tobytes() for name, w in weights(build("starter")).items() if "recurrent" in name]
    assert len(set(kernels)) == 6


@pytest.mark.parametrize("name", config.PRESETS)
def test_every_preset_takes_effect_and_gives_every_token_a_chance(name):
    wanted = json.loads(json.dumps(config.PRESETS[name]))
    assert settings_for(preset=name).pick(wanted) == wanted
    outline = Outline(Vocabulary.special, COUNTS, True)
    built = model.ChatBotModel(settings_for(preset=name, HIDDEN_SIZE=8), outline)
    built.build_graph()
    built.session.run([weight.initializer for weight in built.weights])
    chances = built.start(PROMPTS[0], START).step(np.array([START]), np.array([0]))
    assert chances.min() > 0 and chances.sum() == pytest.approx(1, abs=1e-4)


def assert_same_gradients(ours, plain, *shapes):
    random = np.random.default_rng(0)
    with tf.Graph().as_default(), v1.Session() as session:
        inputs = [tf.constant(random.normal(size=shape), tf.float32) for shape in shapes]
        outputs = [function(*inputs) for function in (ours, plain)]
        weight = random.normal(size=outputs[1].shape)
        gradients = [map(tf.convert_to_tensor, tf.gradients(o * weight, inputs)) for o in outputs]
        found = session.run([[o, *g] for o, g in zip(outputs, gradients, strict=True)])
    for mine, theirs in zip(*found, strict=True):
        np.testing.assert_allclose(mine, theirs, atol=1e-4)


def test_written_out_gradients_equal_automatic_ones():
    def scanned(inputs, state, kernel):
        return tf.scan(lambda state, x: cells.gru_step(x, state, kernel)[0], inputs, state)

    assert_same_gradients(cells._gru, scanned, (5, 3, 12), (3, 4), (4, 12))
    labels = np.array([0, 2, 2, 1, 3])
    assert_same_gradients(
        lambda x, table, bias: softmax.log_probability(x, table, bias, labels),
        lambda x, table, bias: (
            -tf.nn.sparse_softmax_cross_entropy_with_logits(
                labels, tf.matmul(x, table, transpose_b=True) + bias
            )
        ),
        *[(5, 3), (4, 3), (4,)],
    )
    assert_same_gradients(
        lambda x: layers.spread(x, labels), lambda x: tf.gather(x, labels), (4, 3)
    )
    assert_same_gradients(layers.batch_product, tf.matmul, (2, 3, 4), (2, 4, 5))
    assert_same_gradients(
        lambda x, y: layers.batch_product(x, y, transpose_right=True),
        lambda x, y: tf.matmul(x, y, transpose_b=True),
        *[(2, 3, 4), (2, 5, 4)],
    )


def test_samples_estimate_the_full_softmaxs_sum_without_bias():
    chances = softmax.sampling_chances(COUNTS**3, 12)
    assert chances.sum() == pytest.approx(12) and chances.max() <= 1
    terms = np.random.default_rng(0).random(len(COUNTS))
    with tf.Graph().as_default(), v1.Session() as session:
        seed = v1.placeholder(tf.int64, [2])
        found = softmax.sample_candidates(tf.constant([30, 4, 30], tf.int64), chances, seed)
        draws = [session.run(found, {seed: [0, draw]}) for draw in range(3000)]
    assert all(ids[places].tolist() == [30, 4, 30] for ids, places, _ in draws)
    sums = [np.sum(terms[ids] * np.exp(correction)) for ids, _, correction in draws]
    assert np.median(np.mean(np.reshape(sums, (3, -1)), axis=1)) == pytest.approx(
        terms.sum(), rel=0.15
    )


def test_adam_leaves_untouched_rows_alone():
    with tf.Graph().as_default(), v1.Session() as session:
        table = v1.get_variable("table", initializer=tf.zeros([3, 2]))
        found = optimizers.differentiate(tf.reduce_sum(tf.gather(table, [2, 2])))
        update = optimizers.adam(optimizers.add_up([found]), tf.constant(0.1), tf.constant(1.0))
        session.run(v1.global_variables_initializer())
        session.run(update)
        np.testing.assert_allclose(session.run(table), [[0, 0], [0, 0], [-0.1, -0.1]], atol=1e-6)
