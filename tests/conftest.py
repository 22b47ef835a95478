import contextlib
import io
import json
import shutil
import subprocess
import sys
from collections import Counter
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings as hypothesis_settings

import chatbot
import config
import data
from tensorbro.chat.kinds import BOTS
from tensorbro.chat.session import Session
from tensorbro.chat.transcript import Transcript
from tensorbro.corpora import finding
from tensorbro.dataset.preparing import Preparation
from tensorbro.dataset.sources import choose_sources
from tensorbro.settings import Choices
from tensorbro.systems.chat import Chat
from tensorbro.text.spelling import Census, Spelling
from tensorbro.text.vocabulary import Vocabulary

ROOT = Path(__file__).parent.parent
PAD, UNKNOWN, START, END = Vocabulary.special
TINY = ["--set", "HIDDEN_SIZE=32", "--set", "BATCH_SIZE=32"]

hypothesis_settings.register_profile("quick", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("quick")

THINGS = ["apples", "books", "cats", "dogs", "eggs", "figs", "games", "hats", "ink", "jam"]
PLACES = ["home", "school", "work", "Paris", "Rome", "lunch", "night", "sea"]


def toy_pairs():
    """80 pairs that a tiny network learns in seconds."""
    return [
        (f"Do you like {thing} at {place}?", f"At {place} I love {thing}.")
        for thing in THINGS
        for place in PLACES
    ]


def write_pairs(folder, pairs, split="train"):
    folder.mkdir(parents=True, exist_ok=True)
    for side, lines in zip(("enc", "dec"), zip(*pairs, strict=True), strict=True):
        (folder / f"{split}.{side}").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return folder


def write_cornell(folder, conversations, encoding="cp1252", newline="\n"):
    lines, lists = [], []
    for turns in conversations:
        ids = [f"L{len(lines) + offset}" for offset in range(len(turns))]
        for line_id, text in zip(ids, turns, strict=True):
            lines.append(" +++$+++ ".join([line_id, "u0", "m0", "ANN", text]))
        lists.append(" +++$+++ ".join(["u0", "u1", "m0", str(ids)]))
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in (("movie_lines.txt", lines[::-1]), ("movie_conversations.txt", lists)):
        (folder / name).write_bytes((newline.join(rows) + newline).encode(encoding))
    return folder


def settings_for(workspace=Path(), preset=None, **changes):
    return Choices(config, preset, changes, workspace).resolve()


def prepare(workspace, *names, **changes):
    settings = settings_for(workspace, **changes)
    return Preparation(choose_sources([*map(str, names)], settings), settings, data.STEPS).run()


def generator_in(workspace, name=None, seed=0, **changes):
    settings = settings_for(workspace, **changes)
    return Chat().load(chatbot.PROJECT, chatbot.PROJECT.trained(settings, name), settings, seed)


def tokenizer_of(lines, **changes):
    settings, census = settings_for(**changes), Census(data.basic_tokenizer)
    census.add(lines)
    vocabulary = Vocabulary.learn(census.words, settings)
    vocabulary.forms = Spelling.learn(census).forms
    return data.STEPS.tokenizer(vocabulary, settings)


def read(name, data_folder=Path("nowhere")):
    """A source's pairs, and the count of what was dropped or passed over."""
    counts = Counter()
    dialogues = finding.find(str(name), settings_for(DATA_PATH=str(data_folder))).read(counts)
    return [(p.prompt, p.reply) for d in dialogues for p in data.to_pairs(d, counts)], +counts


def session_in(workspace, kind="hybrid", user="me", persona=None, **changes):
    """A chat with every responder but the network."""
    chosen = settings_for(workspace, **changes)
    bot = BOTS[kind](chosen)
    return Session(bot, user, bot.persona(persona), Transcript.of(chosen))


def talk(session, *lines):
    """The reply to the last of the lines."""
    return [session.say(line) for line in lines][-1]


def main(workspace, *arguments):
    """Runs chatbot.py in this process, and gives what it told the user."""
    with contextlib.redirect_stderr(io.StringIO()) as messages:
        assert chatbot.main(["--workspace", str(workspace), *map(str, arguments)]) == 0
    return messages.getvalue()


def command(workspace, *arguments, script="chatbot.py"):
    return [sys.executable, str(ROOT / script), "--workspace", str(workspace), *map(str, arguments)]


def run(workspace, *arguments, script="chatbot.py", **options):
    return subprocess.run(
        command(workspace, *arguments, script=script),
        capture_output=True,
        encoding="utf-8",
        timeout=180,
        **options,
    )


def history(workspace):
    lines = (workspace / "checkpoints/history.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def toy(tmp_path):
    return write_pairs(tmp_path / "toy", toy_pairs())


@pytest.fixture(scope="session")
def trained_once(tmp_path_factory):
    workspace = tmp_path_factory.mktemp("trained")
    sizes = ["--set", "HIDDEN_SIZE=64", "--set", "BATCH_SIZE=32", "--set", "LR=0.01"]
    main(workspace, "--data", "smalltalk", "--preset", "memorize", "--epochs", 12, *sizes)
    return workspace


@pytest.fixture
def trained(trained_once, tmp_path):
    """A workspace with a small bot that has read smalltalk. Its name is a wildcard pattern."""
    return shutil.copytree(trained_once, tmp_path / "my [bot] é")


@pytest.fixture(scope="session")
def base_of(tmp_path_factory):
    """Gives the folder of a tiny pretrained model of some kind."""
    import bases

    return cache(lambda kind: bases.write(kind, tmp_path_factory.mktemp(kind)))
