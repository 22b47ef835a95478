"""Settings, what is imported, and the installed program."""

import os
import subprocess
import sys
from typing import get_type_hints

import pytest
from conftest import ROOT, TINY, main, settings_for

import config
from tensorbro import __version__
from tensorbro.errors import UserError
from tensorbro.settings import Settings


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "HIDDEN_SIZE=abc"], "HIDDEN_SIZE must be a whole number above 0"),
        (["--set", "NUM_LAYERS=True"], "NUM_LAYERS must be"),
        (["--set", "hiden_size=3"], "Did you mean HIDDEN_SIZE"),
        (["--set", "DROPOUT=1"], "below 1"),
        (["--set", "CELL=rnn"], "one of gru, lstm"),
        (["--set", "BUCKETS=[(9, 9), (5, 5)]"], "growing"),
        (["--set", "LR=[0.1]"], "1 rates for"),
        (["--set", "LR"], "NAME=VALUE"),
        (["--preset", "huge"], "Choose from: .*starter"),
        (["--minutes", "nan"], "MINUTES must be a number above 0"),
        (["--epochs", "0"], "EPOCHS must be a number above 0"),
        (["--seed", "-1"], "0 or more"),
        (["--run", "../elsewhere"], "letters, digits"),
        (["--mode", "chat", "--fresh"], "goes with --mode train"),
        (["--mode", "sing"], "invalid choice"),
    ],
)
def test_mistakes_are_refused_before_any_work(tmp_path, arguments, message):
    with pytest.raises(UserError, match=message):
        main(tmp_path, *arguments)
    assert not list(tmp_path.iterdir())


def test_flags_come_after_the_preset():
    settings = settings_for(preset="starter", NUM_LAYERS=2)
    assert (settings.NUM_LAYERS, settings.LR) == (2, 0.5)


def test_every_setting_has_a_kind_and_a_student_can_add_one(monkeypatch):
    assert settings_for().values.keys() == get_type_hints(Settings).keys()
    monkeypatch.setattr(config, "PUNS", 1, raising=False)
    assert settings_for(PUNS=2).PUNS == 2


def test_no_message_points_at_a_manual_that_is_not_installed():
    sources = [*ROOT.glob("*.py"), *ROOT.glob("tensorbro/**/*.py")]
    assert len(sources) > 4 and not [p for p in sources if "docs/" in p.read_text(encoding="utf-8")]


@pytest.mark.parametrize(
    "arguments",
    [
        ["chatbot.py", "--help"],
        ["data.py", "--data", "smalltalk"],
        ["chatbot.py", "--mode", "chat", "--bot", "eliza"],
        ["chatbot.py", "--mode", "chat", "--bot", "task"],
        ["chatbot.py", "--mode", "chat", "--bot", "retrieval", "--data", "smalltalk"],
    ],
)
def test_tensorflow_is_loaded_only_for_the_network(tmp_path, arguments):
    command = [sys.executable, "-X", "importtime", *arguments, "--workspace", tmp_path]
    done = subprocess.run(
        command, cwd=ROOT, input="hi\n", capture_output=True, text=True, check=True
    )
    assert "numpy" in done.stderr and " tensorflow" not in done.stderr


def test_the_wheel_trains_and_chats_from_another_folder(tmp_path):
    site = tmp_path / "site"
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", site, ROOT], check=True)
    assert not list(site.glob("*.py"))

    def tensorbro(*arguments):
        options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}, "text": True}
        command = [sys.executable, site / "bin/tensorbro", *arguments]
        return subprocess.run(command, input="hi\n", capture_output=True, check=True, **options)

    assert tensorbro("--version").stdout == f"TensorBro {__version__}\n"
    trained = tensorbro("--data", "smalltalk", "--epochs", "1", *TINY)
    assert "tensorbro --mode chat" in trained.stderr
    assert len(tensorbro("--mode", "chat").stdout.splitlines()) == 1
