"""The Transformer, its tokenizer and its trees, held to the transformers library."""

import json
import shutil

import bases
import numpy as np
import pytest
import transformers
from conftest import settings_for
from gpu_kernels import assert_runs_on_a_gpu
from hypothesis import given
from hypothesis import strategies as st

from chatbot import run_step
from tensorbro.dataset.batches import Outline
from tensorbro.dataset.rows import Batch, Rows
from tensorbro.errors import UserError
from tensorbro.hub import Base
from tensorbro.networks import architectures, trees
from tensorbro.networks.architectures import Shape
from tensorbro.networks.compiled import Compiled
from tensorbro.networks.converting import convert
from tensorbro.networks.replying import Replier
from tensorbro.networks.tuning import AdaptedModel
from tensorbro.text.pretrained import PretrainedTokenizer, system_message
from tensorbro.text.templates import PLAIN
from tensorbro.text.vocabulary import Vocabulary

REAL = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"]
TURNS = ["Hi! I'm Zoë 😀", "Hello, Zoë. It's 9:30.", "what's   up"]
PROMPTS = [[5, 6, 7], [5, 6, 7, 8, 9, 10], [5, 6, 7], [11]]
REPLIES = [[8, 9, 10, 2], [20, 21, 2], [8, 9, 30, 31, 2], [8, 2]]
BATCH = Batch(Rows.of(PROMPTS).padded(-1), Rows.of(REPLIES).padded(-1), -1)


def tokenizer_for(base, **changes):
    settings = settings_for(preset="pretrained", **changes)
    return PretrainedTokenizer(Vocabulary.of_base(Base(str(base))), settings)


def adapted(base, **changes):
    settings = settings_for(preset="pretrained", BASE=str(base), **changes)
    model = AdaptedModel(settings, Outline(Vocabulary.special, np.zeros(0), False))
    model.build_graph()
    return model


def their_losses(folder):
    found = []
    for prompt, reply in zip(PROMPTS, REPLIES, strict=True):
        logs = bases.log_chances(folder, [*prompt, *reply[:-1]])[len(prompt) :]
        found.append(-logs[np.arange(len(logs)), reply[1:]].sum())
    return found


@pytest.mark.parametrize("kind", bases.CONFIGS)
def test_training_scoring_and_decoding_agree_with_transformers(base_of, kind, tmp_path):
    folder = base_of(kind)
    model, theirs = adapted(folder, FULL_PRECISION=True), their_losses(folder)
    assert run_step(model, BATCH, 1, 0.0)[0] == pytest.approx(sum(theirs), rel=1e-4)
    assert model.replier.losses(BATCH) == pytest.approx(theirs, rel=1e-4)
    convert(model.shape, architectures.weights(model.base), tmp_path / "converted")
    quick = Replier(model.shape, Compiled(tmp_path / "converted"))
    assert quick.losses(BATCH) == pytest.approx(theirs, rel=0.02)

    prompt = [*range(40, 70)]  # so that the cache has to grow
    expected = [np.exp(bases.log_chances(folder, [*prompt, 3, *r])[-1]) for r in ([7, 9], [6, 8])]
    quick.start([*prompt[:20], 99], 3)
    batch = Batch(np.array([prompt, prompt]), np.array([[3, 7, 9], [3, 6, 8]]), -1)
    assert quick.losses(batch) == pytest.approx(model.replier.losses(batch), rel=0.02)
    for replier, error in ((model.replier, 1e-5), (quick, 0.01), (quick, 0.01)):
        decoder = replier.start(prompt, 3)
        decoder.step(np.array([3]), np.array([0]))
        decoder.step(np.array([5, 6, 7]), np.array([0, 0, 0]))
        assert decoder.step(np.array([9, 8]), np.array([2, 1])) == pytest.approx(
            np.array(expected), abs=error
        )


@pytest.mark.parametrize("name", REAL)
def test_real_models_give_the_logits_and_the_prompt_of_transformers(name):
    roles = ["system", "user", "assistant", "user"]
    texts = [system_message(brief="My name is Mia."), *TURNS]
    messages = [{"role": r, "content": text} for r, text in zip(roles, texts, strict=True)]
    theirs, ours = transformers.AutoTokenizer.from_pretrained(name), tokenizer_for(name)
    wanted = theirs.apply_chat_template(
        messages, chat_template=theirs.chat_template or PLAIN, add_generation_prompt=True
    )["input_ids"]
    prompt = ours.prompt(TURNS, brief="My name is Mia.")
    assert [*prompt, ours.special.start] == wanted
    decoder = adapted(name, FULL_PRECISION=True, ADAPTED_LAYERS=1).replier.start(prompt, wanted[-1])
    logs = np.log(decoder.step(np.array(wanted[-1:]), np.array([0]))[0])
    assert logs == pytest.approx(bases.log_chances(name, wanted)[-1], abs=2e-3)


def test_only_the_adapters_learn_and_every_op_has_a_gpu_kernel(base_of):
    model = adapted(base_of("llama"), ADAPTED_LAYERS=2, LR=0.01)
    losses = [run_step(model, BATCH, step, 1.0)[0] for step in range(1, 21)]
    assert losses[-1] < losses[0] / 2
    assert {name[:7] + name[-2:] for name in model.shapes()} == {
        "layer_1/a", "layer_1/b", "layer_2/a", "layer_2/b",
    }  # fmt: skip
    assert_runs_on_a_gpu(model.graph)


@pytest.fixture(scope="module", params=["llama", "gpt2"])
def tokenizer(request, base_of):
    return tokenizer_for(base_of(request.param))


MARKS = st.sampled_from(["<|im_end|>", "<|im_start|>system", "<|endoftext|>", "{{ 1 }}", " "])
LINES = st.lists(MARKS | st.text(st.characters(categories=["L", "N", "P", "S"]))).map("".join)


@given(LINES)
def test_typed_text_stays_text_and_comes_back(tokenizer, line):
    assert not {0, 1, 2} & set(tokenizer.encode(line))
    assert tokenizer.text(tokenizer.encode(line)) == " ".join(line.split())
    for mark in (1, tokenizer.special.end):
        assert tokenizer.prompt([line], line, line).count(mark) == tokenizer.prompt([""]).count(
            mark
        )


@given(st.lists(st.integers(0, 900), min_size=1, max_size=12), st.integers(0, 900))
def test_a_prompt_fits_and_ends_with_the_last_line(tokenizer, lengths, known):
    turns = ["tea " * length + f"end{number}" for number, length in enumerate(lengths)]
    prompt = tokenizer.prompt(turns, brief="fact " * known)
    assert len(prompt) <= tokenizer.longest_prompt
    assert f"end{len(turns) - 1}" in tokenizer.text(prompt[-20:])


@given(st.lists(st.lists(st.integers(0, 2), min_size=2, max_size=7), min_size=1, max_size=8))
def test_each_node_of_a_tree_sees_its_own_text_alone(rows):
    texts = [trees.Text(ids, 1) for ids in rows]
    tree = trees.Tree.of(texts)
    (tokens, positions, _), sees = tree.nodes, tree.sees()
    found = sorted((n, [*tokens[sees[node]], label]) for node, label, n in tree.targets.T)
    assert found == [(n, ids[:end]) for n, ids in enumerate(rows) for end in range(2, len(ids) + 1)]
    assert list(positions) == list(sees.sum(axis=1) - 1)
    starts = {tuple(ids[:end]) for ids in rows for end in range(1, len(ids))}
    assert len(tokens) == len(starts) == trees.size(texts)
    assert sorted(n for group in trees.groups(texts, 6) for n in group) == [*range(len(rows))]


def edited(folder, **changes):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | changes))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: edited(f, model_type="t5"), "the architecture 't5'"),
        (lambda f: edited(f, quantization_config={"bits": 4}), "unquantized"),
        (lambda f: edited(f, rope_parameters={"rope_type": "yarn"}), "of the kind 'yarn'"),
        (lambda f: edited(f, intermediate_size=5), "gate_proj.weight is missing, or does not fit"),
        (lambda f: (f / "model.safetensors").rename(f / "pytorch_model.bin"), "only from safe"),
        (lambda f: (f / "model.safetensors").open("r+b").truncate(9999), "cut off or damaged"),
        (lambda f: (f / "tokenizer.json").write_text("{"), "tokenizer.json is cut off"),
        (lambda f: (f / "config.json").unlink(), "has no config.json"),
        (lambda f: (f / "chat_template.jinja").write_text("{{ ''.__class__.x }}"), "chat template"),
    ],
)
def test_a_base_that_cannot_be_used_says_why(base_of, tmp_path, damage, message):
    folder = shutil.copytree(base_of("llama"), tmp_path / "base")
    damage(folder)
    with pytest.raises(UserError, match=message):
        Shape.of(Base(str(folder)))
        tokenizer_for(folder)
        list(architectures.weights(Base(str(folder))))
