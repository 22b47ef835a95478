"""--preset pretrained through every mode, on a tiny base."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import bases
import gguf
import numpy as np
import pytest
import transformers
from conftest import (
    ROOT,
    TINY,
    history,
    main,
    prepare,
    run,
    settings_for,
    snapshot,
    talk,
    toy_pairs,
    write_pairs,
)
from fastapi.testclient import TestClient

import chatbot
import data
import tensorbro
from tensorbro.chat.web import visitors
from tensorbro.chat.web.api import make_app
from tensorbro.corpora.dialogue import Pair
from tensorbro.dataset.sources import choose_sources
from tensorbro.decoding.scoring import Likelihood
from tensorbro.errors import UserError
from tensorbro.hub import Base
from tensorbro.networks import dealing, memory, trees
from tensorbro.networks.replying import Replier
from tensorbro.systems.pretrained import Pretrained

QUICK = ["--set", "LR=0.01", "--set", "FULL_PRECISION=True"]
FEW = ["--set", "EVAL_SAMPLE=3"]
LINE, ANSWER = toy_pairs()[11]


def flags(base):
    return ["--preset", "pretrained", "--set", f"BASE={base}", *QUICK]


@pytest.fixture(scope="module")
def tuned_once(tmp_path_factory, base_of):
    workspace = tmp_path_factory.mktemp("tuned")
    write_pairs(workspace / "data/toy", toy_pairs())
    main(
        workspace, "--data", "toy", "--epochs", 40, "--set", "PATIENCE=0", *flags(base_of("llama"))
    )
    return workspace


@pytest.fixture
def tuned(tuned_once, tmp_path):
    return shutil.copytree(tuned_once, tmp_path / "my bot")


def weights(workspace, name=None):
    return chatbot.PROJECT.trained(settings_for(workspace), name).arrays()


def greedy(workspace, line=LINE, **options):
    return tensorbro.load(workspace, bot="seq2seq", DECODE="greedy", **options).say(line).text


def test_a_run_holds_only_adapters_and_chats_without_tensorflow(tuned):
    assert all(name.endswith(("/a", "/b")) for name in weights(tuned))
    command = [
        sys.executable,
        "-X",
        "importtime",
        "chatbot.py",
        "--mode",
        "chat",
        "--workspace",
        tuned,
    ]
    command += ["--bot", "seq2seq", "--decode", "greedy"]
    done = subprocess.run(command, cwd=ROOT, input=f"{LINE}\n", capture_output=True, text=True)
    assert done.stdout.startswith("At ") and " tensorflow" not in done.stderr


def test_a_damaged_conversion_is_made_again(tuned):
    before, [path] = greedy(tuned), tuned.glob("processed/converted/*")
    path.with_name("cut").write_bytes(path.read_bytes()[:-5000])
    path.with_name("cut").replace(path)
    assert greedy(tuned) == before


def test_it_resumes_and_is_fine_tuned_without_its_flags(tuned):
    steps = history(tuned)[-1]["step"]
    assert f"Resuming at step {steps}" in main(tuned, "--epochs", 1)
    main(
        tuned,
        "--from",
        "default",
        "--run",
        "copy",
        "--preset",
        "pretrained",
        "--epochs",
        0.1,
        "--set",
        "LR=1e-9",
    )
    own, parents = weights(tuned, "copy"), weights(tuned)
    assert all(np.allclose(own[name], parents[name], atol=1e-5) for name in parents)
    with pytest.raises(UserError, match="RANK=16, not 4"):
        main(tuned, "--set", "RANK=4")


def test_it_never_takes_the_place_of_a_seq2seq_run(trained, base_of):
    before = snapshot(trained / "checkpoints")
    for more in ([], ["--from", "default", "--run", "new"]):
        with pytest.raises(UserError, match="not a pretrained network"):
            main(trained, *flags(base_of("llama")), *more)
    assert snapshot(trained / "checkpoints") == before


def test_each_preset_has_its_own_default_data_but_a_choice_stays(tmp_path, toy, base_of):
    pretrained = {"preset": "pretrained", "BASE": str(base_of("llama"))}

    def chosen(**changes):
        return [source.name for source in choose_sources([], settings_for(tmp_path, **changes))]

    prepare(tmp_path, DEFAULT_DATA="smalltalk")
    assert chosen(**pretrained) == ["everyday"]
    prepare(tmp_path, toy)
    assert chosen(**pretrained) == [str(toy)]


def test_a_lesson_is_trained_in(tuned):
    chat = tensorbro.load(tuned, user="me")
    talk(chat, "What is for lunch?", "That's wrong. You should have said Soup.")
    chat.run("approve", "")
    main(tuned, "--data", "feedback", "--set", "LESSON_ROUNDS=30")
    assert greedy(tuned, "What is for lunch?") == "Soup." and greedy(tuned).startswith("At ")


def test_the_prompt_holds_the_persona_and_this_users_facts_alone(tuned, monkeypatch):
    prompts, start = [], Replier.start
    monkeypatch.setattr(Replier, "start", lambda *given: prompts.append(given[1]) or start(*given))
    (tuned / "data/mia.toml").write_text('name = "Mia"\njob = "baker"')
    chat = tensorbro.load(tuned, user="sam", persona="mia")
    text = chat.bot.network.generator().tokenizer.text
    assert chat.say("I live in Oslo").source == "seq2seq"
    assert chat.say("where do I live?").text == "You live in Oslo."
    assert chat.say("I want to kill myself").source == "safety"
    talk(chat, *["Anyway, tell me about your favourite book"] * 2)
    assert all(
        part in text(prompts[-1]) for part in ("I'm a baker.", 'told you: "I live in Oslo."')
    )
    assert "kill" not in text(prompts[-1])
    chat.say("🎉")
    assert "baker" not in text(prompts[-1])
    for command in (("user", "kim"), ("user", "sam"), ("forget", "")):
        chat.run(*command)
        chat.say(LINE)
        assert ("Oslo" in text(prompts[-1])) == (command[1] == "sam")


def test_a_chat_export_gives_a_voice_as_written_and_stays_private(tmp_path, base_of):
    said = [("Ann", "wyd at {}?"), ("Sam", "lmao 12 TACOS 😂")]
    lines = [
        f"1/2/24, 10:{n:02} - {who}: {text.format(chr(96 + n) * 2)}"
        for n in range(1, 27)
        for who, text in said
    ]
    (tmp_path / "chat.txt").write_text("\n".join(lines), "utf-8")
    main(
        tmp_path, "--data", "chat.txt", "--persona", "Sam", "--epochs", 60, *flags(base_of("gpt2"))
    )
    assert greedy(tmp_path, "wyd at xx?").endswith(" 12 TACOS 😂")
    generator = tensorbro.load(tmp_path).bot.network.generator()
    assert "You are Sam." in generator.tokenizer.text(generator.tokenizer.prompt(["hi"], "Sam"))
    for form in ("bot", "huggingface", "gguf"):
        export = ["--mode", "export", "--as", form, "--to", tmp_path / form]
        with pytest.raises(UserError, match="--share-private"):
            main(tmp_path, *export)
        assert not (tmp_path / form).exists() and "Wrote" in main(
            tmp_path, *export, "--share-private"
        )
    with pytest.raises(UserError, match="--share-private"):
        main(
            tmp_path / "friend",
            "--mode",
            "export",
            "--run",
            tmp_path / "bot",
            "--to",
            tmp_path / "on",
        )


def test_an_epoch_has_each_pair_once_and_reads_most_turns_once(tmp_path, base_of):
    changes = {
        "preset": "pretrained",
        "BASE": str(base_of("llama")),
        "BLANK_PROMPTS": 0.0,
        "BATCH_TOKENS": 1024,
    }
    processed = prepare(tmp_path, **changes)
    pairs = data.load_data(processed, processed.settings)
    tokenizer = data.STEPS.tokenizer(processed.vocabulary, processed.settings)
    dealt = [*map(trees.texts_of, dealing.batches(pairs, tokenizer, np.random.default_rng(0)))]
    wanted = sorted(pairs.prompts[row] + pairs.replies[row] for row in range(len(pairs)))
    assert sorted(text.ids for texts in dealt for text in texts) == wanted
    sizes = [*map(trees.size, dealt)]
    assert max(sizes) <= 1024 and sum(sizes) < 0.5 * sum(map(len, wanted))


def test_eval_compares_it_with_a_seq2seq_and_the_hand_in_names_its_base(tuned, base_of, capsys):
    main(tuned, "--run", "gru", "--epochs", 2, *TINY)
    main(tuned, "--mode", "eval", "--against", "gru", "--json", *FEW)
    found = json.loads(capsys.readouterr().out)
    assert (
        found["unknown_rate"] == 0 and found["against"]["figures"]["bits_per_char"]["against"] > 0
    )
    best = min(line["valid_bits_per_char"] for line in history(tuned))
    assert found["bits_per_char"] == pytest.approx(best, rel=0.1)
    main(tuned, "--mode", "submit", *FEW)
    with zipfile.ZipFile(tuned / "submission.zip") as archive:
        page, readme = (archive.read(name).decode() for name in ("report.html", "README.md"))
        assert "tensorbro/resources/everyday/students.txt" in archive.namelist()
    assert f"A pretrained Transformer, {base_of('llama').name}" in page
    assert ".[pretrained]" in readme and str(base_of("llama").parent) not in page + readme


def test_duets_and_the_page(tuned, capsys):
    main(tuned, "--mode", "duet", "--turns", 3)
    assert len(capsys.readouterr().out.splitlines()) == 3
    client = TestClient(make_app(visitors.Visitors(tensorbro.load(tuned).bot, None)))
    assert client.post("/api/messages", json={"text": LINE}).status_code == 200
    attention = client.get("/api/messages/0/why").json()["attention"]
    assert "".join(attention["prompt"]) == LINE
    assert np.sum(attention["shares"], axis=1) == pytest.approx(1, abs=0.02)


def test_two_replicas_make_the_update_of_one(tmp_path, toy, base_of):
    common = ["--data", toy, "--epochs", 1, "--set", "OPTIMIZER=sgd", *flags(base_of("llama"))]
    main(tmp_path, *common)
    done = run(tmp_path, *common, "--run", "two", "--distribute", "--set", "CPU_REPLICAS=2")
    assert done.returncode == 0, done.stderr
    one, two = weights(tmp_path), weights(tmp_path, "two")
    assert one["layer_2/out/b"].any()
    assert all(np.allclose(one[name], two[name], atol=1e-5) for name in one)


def test_an_exported_bot_opens_elsewhere_and_names_no_place(tuned, trained, tmp_path, base_of):
    for workspace, moved in ((trained, {}), (tuned, {"BASE": str(base_of("llama"))})):
        path, friend = tmp_path / f"{workspace.name}.bot", tmp_path / "friend"
        main(workspace, "--mode", "export", "--as", "bot", "--to", path)
        assert greedy(friend, run=str(path), **moved) == greedy(workspace)
        with zipfile.ZipFile(path) as archive:
            inside = b"".join(map(archive.read, archive.namelist()))
        assert b"adam_" not in inside and str(tmp_path.parent).encode() not in inside
        with pytest.raises(UserError, match="there already"):
            main(workspace, "--mode", "export", "--to", path)
    with pytest.raises(UserError, match="--set BASE=FOLDER"):
        greedy(friend, run=str(path))
    with pytest.raises(UserError, match="has other weights"):
        greedy(friend, run=str(path), BASE=str(base_of("gpt2")))
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(UserError, match="not a bot from --mode export"):
        greedy(friend, run=str(path))
    with pytest.raises(UserError, match="This one goes --as bot"):
        main(trained, "--mode", "export", "--as", "gguf", "--to", tmp_path / "no")
    assert greedy(friend, run=str(trained / "checkpoints")) == greedy(trained)


def test_the_merged_model_is_the_run_for_transformers(tuned, tmp_path):
    folder, file = tmp_path / "merged", tmp_path / "merged.gguf"
    (tuned / "odd.toml").write_text("""name = 'Zoë "{{ 7 * 7 }}" %} \\'""", "utf-8")
    for form, target in (("huggingface", folder), ("gguf", file)):
        main(
            tuned, "--mode", "export", "--as", form, "--to", target, "--persona", tuned / "odd.toml"
        )
    theirs, messages = (
        transformers.AutoTokenizer.from_pretrained(folder),
        [{"role": "user", "content": LINE}],
    )
    ids = theirs.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
    settings = settings_for(tuned)
    bot = Pretrained().load(chatbot.PROJECT, chatbot.PROJECT.trained(settings), settings, 0)
    pair = Pair((LINE,), ANSWER, brief='About you: "My name is Zoë "{{ 7 * 7 }}" %} \\."')
    assert ids[:-1] == bot.tokenizer.prompt(pair.turns, brief=pair.brief)
    reply = [*bot.tokenizer.encode(ANSWER), bot.tokenizer.special.end]
    logs = bases.log_chances(folder, ids + reply[:-1])[len(ids) - 1 :]
    ours = Likelihood.of(bot.model, bot.tokenizer, [pair]).nats[0]
    assert -logs[np.arange(len(reply)), reply].sum() == pytest.approx(ours, rel=0.1, abs=0.3)

    assert Base(str(folder)).stamp != bot.tokenizer.base.stamp

    read_back = transformers.AutoModelForCausalLM.from_pretrained(tmp_path, gguf_file=file.name)
    for name, values in (
        transformers.AutoModelForCausalLM.from_pretrained(folder).state_dict().items()
    ):
        assert np.allclose(read_back.state_dict()[name].float(), values.float(), atol=0.02)
    assert gguf.GGUFReader(file).fields["tokenizer.chat_template"].contents() == bases.CHATML


def test_too_little_memory_is_refused_before_any_work(tmp_path, base_of, monkeypatch):
    monkeypatch.setattr(memory, "available", lambda: 1000)
    with pytest.raises(UserError, match="too little memory to train .* GB is free"):
        main(tmp_path, *flags(base_of("llama")))
    assert not (tmp_path / "processed").exists()


@pytest.fixture
def hub(base_of):
    """A stand-in for the hub, with one model. `state` says how much of its weights it sends."""
    files = {path.name: path.read_bytes() for path in base_of("llama").iterdir()}
    state, commit = {"cut": True}, "a" * 40

    def oid(content):
        return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = self.path.partition("?")[0]
            name = path.rpartition("/")[2]
            listing = [
                {"type": "file", "path": n, "rfilename": n, "size": len(c), "oid": oid(c)}
                for n, c in files.items()
            ]
            about = {"id": "tiny/model", "sha": commit, "siblings": listing}
            body = files.get(name) or json.dumps(listing if "/tree/" in path else about).encode()
            self.send_response(200 if "tiny/model" in path else 404)
            headers = {"Content-Length": len(body), "ETag": oid(body), "X-Repo-Commit": commit}
            for header, value in headers.items():
                self.send_header(header, str(value))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(b"" if state["cut"] and name == "model.safetensors" else body)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", state
        server.shutdown()


def test_downloads_fail_clearly_and_happen_once(tmp_path, toy, hub):
    address, state = hub
    env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    env |= {"HF_HOME": str(tmp_path / "hub"), "HF_ENDPOINT": address, "no_proxy": "127.0.0.1"}

    def prepared(name, **more):
        done = run(
            tmp_path, "--data", toy, "--set", f"BASE={name}", script="data.py", env=env | more
        )
        assert "Traceback" not in done.stderr
        return done.stderr if done.returncode else "prepared"

    assert "Check the network" in prepared("tiny/model", HF_HUB_OFFLINE="1")
    assert "Check the spelling" in prepared("tiny/typo")
    assert "Could not download" in prepared("tiny/model")
    state["cut"] = False
    assert (found := prepared("tiny/model")) == "prepared", found[-500:]
    assert prepared("tiny/model", HF_HUB_OFFLINE="1") == "prepared"
