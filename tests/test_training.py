import json
import math
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
from conftest import (
    TINY,
    command,
    generator_in,
    history,
    main,
    run,
    settings_for,
    snapshot,
    toy_pairs,
    write_pairs,
)

import chatbot
from tensorbro.dataset.processed import Processed
from tensorbro.decoding.scoring import Likelihood
from tensorbro.errors import UserError
from tensorbro.graph import runtime
from tensorbro.graph.runtime import tf, v1
from tensorbro.training import trainer as training
from tensorbro.training.schedule import Schedule

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


def load(workspace, name=None):
    return generator_in(workspace, name, DECODE="greedy")


def record(workspace):
    return json.loads((workspace / "checkpoints/run.json").read_text())


def valid_bits(workspace):
    bot = load(workspace)
    valid = Processed(settings_for(workspace)).held_out("valid")
    return Likelihood.of(bot.model, bot.tokenizer, valid).figures()["bits_per_char"]


def test_a_bare_train_learns_the_users_files_and_ends_by_itself(tmp_path):
    write_pairs(tmp_path / "processed", toy_pairs())
    said = main(tmp_path, *TINY)
    assert all(part in said for part in ("Device: ", " left", "validation perplexity", "  ->  "))
    lines = history(tmp_path)
    assert lines[-1]["valid_perplexity"] < 1.5 < lines[0]["valid_perplexity"]
    for key in ("step", "seconds", "pairs", "tokens"):
        assert [line[key] for line in lines] == sorted({line[key] for line in lines})
    assert load(tmp_path).respond(["do you like JAM at paris?"]).text == "At Paris I love jam."

    (events,) = (tmp_path / "checkpoints").glob("events.out.tfevents.*")
    records = [v1.Event.FromString(raw.numpy()) for raw in tf.data.TFRecordDataset(str(events))]
    tags = {value.tag for event in records for value in event.summary.value}
    assert tags >= {"loss/bucket_0", "learning_rate/bucket_0", "gradient_norm", "valid_perplexity"}


def test_early_stopping_keeps_the_best(tmp_path):
    said = main(
        tmp_path,
        "--data",
        "smalltalk",
        "--epochs",
        500,
        *TINY,
        "--set",
        "LR=0.02",
        "--set",
        "PATIENCE=1",
        "--set",
        "WEIGHT_DECAY=0",
    )
    bits = [line["valid_bits_per_char"] for line in history(tmp_path)]
    assert "Stopped early" in said and bits[-1] > min(bits)
    assert valid_bits(tmp_path) == pytest.approx(min(bits), rel=1e-4)
    assert len(list((tmp_path / "checkpoints").glob("*.index"))) == 2


def test_the_table_of_runs(tmp_path, toy):
    main(tmp_path, "--data", toy, "--epochs", 2, *TINY)
    first = history(tmp_path)
    other = write_pairs(tmp_path / "other", toy_pairs()[:40])
    before = snapshot(tmp_path)
    assert "has finished" in main(tmp_path, *TINY)
    with pytest.raises(UserError, match="(?s)HIDDEN_SIZE=32, not 64.*--run.*--fresh"):
        main(tmp_path, "--set", "HIDDEN_SIZE=64")
    with pytest.raises(UserError, match="other data: .*toy, not .*other"):
        main(tmp_path, "--data", other, *TINY)
    assert snapshot(tmp_path) == before

    assert "LR=0.003, not 0.001" in main(tmp_path, "--minutes", 0.01, "--set", "LR=0.001", *TINY)
    assert history(tmp_path)[: len(first)] == first
    assert history(tmp_path)[-1]["seconds"] >= first[-1]["seconds"] + 0.6
    bits = valid_bits(tmp_path)

    main(tmp_path, "--run", "second", "--epochs", 1, "--set", "HIDDEN_SIZE=8")
    assert valid_bits(tmp_path) == bits
    said = main(tmp_path, "--fresh", "--data", other, "--epochs", 1, "--set", "HIDDEN_SIZE=16")
    old = said.split("now --run ")[1].split(".")[0]
    sizes = [load(tmp_path, name).settings.HIDDEN_SIZE for name in (None, "second", old)]
    assert sizes == [16, 8, 32] and len(history(tmp_path)) == 1


def interrupt_at(monkeypatch, when, action):
    def interrupted(model, batch, step, rate):
        if step == when:
            action(model)
        return chatbot.run_step(model, batch, step, rate)

    monkeypatch.setattr(chatbot, "PROJECT", replace(chatbot.PROJECT, run_step=interrupted))


def test_a_resumed_run_equals_an_unbroken_one(tmp_path, toy, monkeypatch):
    flags = ["--data", str(toy), "--epochs", "6", "--seed", "5", *TINY]
    main(tmp_path / "whole", *flags)
    interrupt_at(monkeypatch, 10, lambda _: signal.raise_signal(signal.SIGINT))
    assert chatbot.main(["--workspace", str(tmp_path / "broken"), *flags]) == 130
    assert "Resuming at step 10" in main(tmp_path / "broken", *TINY)
    whole, broken = (history(tmp_path / name)[-1] for name in ("whole", "broken"))
    assert (broken["step"], broken["pairs"]) == (whole["step"], whole["pairs"])
    assert broken["valid_perplexity"] == pytest.approx(whole["valid_perplexity"], rel=1e-5)


def test_nan_never_replaces_a_good_checkpoint(tmp_path, toy, monkeypatch):
    main(tmp_path, "--data", toy, "--epochs", 2, *TINY)
    bits, latest = valid_bits(tmp_path), record(tmp_path)["latest"]

    def poison(built):
        variable = built.graph.get_collection("trainable_variables")[0]
        with built.graph.as_default():
            built.session.run(variable.assign(variable * np.nan))

    interrupt_at(monkeypatch, history(tmp_path)[-1]["step"] + 2, poison)
    monkeypatch.setattr(training, "VALIDATE_SECONDS", math.inf)
    with pytest.raises(UserError, match="NaN.*untouched"):
        main(tmp_path, "--epochs", 2, *TINY)
    assert valid_bits(tmp_path) == bits and record(tmp_path)["latest"] == latest


@posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGKILL"])
def test_a_live_trainer_shares_with_chat_and_survives_signals(tmp_path, toy, name):
    flags = ["--data", toy, "--minutes", 5, "--set", "PATIENCE=999", *TINY]
    trainer = subprocess.Popen(command(tmp_path, *flags), stderr=subprocess.PIPE)
    try:
        while not (tmp_path / "checkpoints/history.jsonl").exists():
            assert trainer.poll() is None
            time.sleep(0.05)
        with pytest.raises(UserError, match="Another trainer"):
            main(tmp_path, "--run", "second", *flags)
        assert load(tmp_path).respond(["hi"]).text
        saved = record(tmp_path)["progress"]["step"]
        trainer.stderr.close()  # as when the connection drops
        trainer.send_signal(getattr(signal, name))
        status = trainer.wait(60)
    finally:
        trainer.kill()
    if name != "SIGKILL":
        assert status == 128 + getattr(signal, name)
        assert record(tmp_path)["progress"]["step"] == history(tmp_path)[-1]["step"] >= saved
    assert "Resuming" in main(tmp_path, "--epochs", 1, *TINY)


@posix
def test_a_full_disk_costs_no_checkpoint(tmp_path, toy):
    import resource

    main(tmp_path, "--data", toy, "--epochs", 2, *TINY)
    bits, files = valid_bits(tmp_path), sorted((tmp_path / "checkpoints").glob("*st-*"))

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    done = run(tmp_path, "--epochs", 1, *TINY, preexec_fn=fill_disk)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "Could not save" in done.stderr and "File too large" in done.stderr
    assert valid_bits(tmp_path) == bits
    assert sorted((tmp_path / "checkpoints").glob("*st-*")) == files


@pytest.mark.parametrize("preset", ["char", "subword"])
def test_small_tokens_learn_and_chat(tmp_path, toy, preset):
    sizes = ["--set", "HIDDEN_SIZE=48", "--set", "BATCH_SIZE=32", "--set", "LR=0.01"]
    main(tmp_path, "--data", toy, "--preset", preset, "--epochs", 60, *sizes)
    assert " I love " in load(tmp_path).respond(["Do you like jam at home?"]).text


def test_a_driver_without_a_gpu_gets_advice(monkeypatch):
    monkeypatch.setattr(runtime, "gpus", list)
    monkeypatch.setattr(shutil, "which", lambda name: f"/usr/bin/{name}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(sys, "platform", "linux")
    assert "tensorflow[and-cuda]" in runtime.describe_device()


def test_gpus_get_advice_too(monkeypatch):
    monkeypatch.setattr(runtime, "gpus", lambda: ["one", "two"])
    monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda gpu: {})
    told = runtime.describe_device(suggests_large=True)
    assert "--preset large" in told and "--distribute" in told


def test_the_rate_fits_whichever_limit_is_nearer():
    settings = settings_for()
    assert Schedule(10, 4).rate(settings) < 0.1
    assert Schedule(10, 4, steps=500, seconds=60, passes=1).rate(settings) == 1
    assert Schedule(10, 4, steps=500, seconds=599, passes=1).rate(settings) < 0.01
    assert Schedule(10, 4, steps=500, seconds=60, passes=3.99).rate(settings) < 0.01
    tutorial = settings_for(preset="tutorial")
    rates = [tutorial.LR * Schedule(1, 1, validations=n).rate(tutorial) for n in (0, 1, 99)]
    assert rates == pytest.approx([0.005, 0.0045, 0.0001])
