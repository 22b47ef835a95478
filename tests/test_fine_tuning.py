"""--from, voices, lessons, and the hand-in."""

import json
import re
import subprocess
import sys
import zipfile
from collections import Counter

import pytest
from conftest import (
    PLACES,
    THINGS,
    TINY,
    generator_in,
    history,
    main,
    session_in,
    snapshot,
    talk,
)

import data
import tensorbro
from tensorbro.corpora import smalltalk
from tensorbro.decoding.scoring import Likelihood
from tensorbro.errors import UserError

CHAT = "".join(
    f"1/{day % 28 + 1}/{day // 28 + 10}, 9:00 - Ann: Any {thing} at {place}?\n"
    f"1/{day % 28 + 1}/{day // 28 + 10}, 9:01 - {name}: {word} {thing}!\n"
    for day, (thing, place, (name, word)) in enumerate(
        (t, p, s) for t in THINGS for p in PLACES for s in [("Bo Li", "Zowie"), ("Cy", "Blimey")]
    )
)


def says(workspace, line, **options):
    return tensorbro.load(workspace, bot="seq2seq", DECODE="greedy", **options).say(line).text


@pytest.fixture
def tuned(trained):
    (trained / "secret name.txt").write_text(CHAT)
    before = snapshot(trained / "checkpoints")
    main(trained, "--from", "default", "--run", "pals", "--data", "secret name.txt", "--epochs", 25)
    assert before.items() <= snapshot(trained / "checkpoints").items()
    return trained


def test_a_copy_learns_new_words_and_voices(tuned):
    assert says(tuned, "Any cats at home?", run="pals", persona="bo").startswith("Zowie")
    assert says(tuned, "Any cats at home?", run="pals", persona="CY").startswith("Blimey")
    with pytest.raises(UserError, match="nearest are: Bo Li"):
        says(tuned, "hi", run="pals", persona="Bo Lee")
    assert "has finished" in main(tuned, "--run", "pals")

    main(tuned, "--from", "pals", "--run", "cy", "--persona", "Cy", "--epochs", 3)
    assert says(tuned, "Any cats at home?", run="cy").startswith("Blimey")
    assert tensorbro.load(tuned, run="cy").say("what's your name?").text == "My name is Cy."


def test_privacy_is_inherited_and_kept(tuned):
    main(tuned, "--from", "pals", "--run", "later", "--data", "smalltalk", "--epochs", 0.1)
    with pytest.raises(UserError, match="--share-private"):
        main(tuned, "--mode", "serve", "--run", "later", "--port", 0)
    main(tuned, "--mode", "submit", "--run", "pals")
    with zipfile.ZipFile(tuned / "submission.zip") as archive:
        written = archive.read("report.html") + archive.read("README.md")
    assert not any(word in written for word in (b"Zowie", b"Blimey", b"Bo Li", b"secret name"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--from", "default"], "--run NAME"),
        (["--from", "nope", "--run", "x"], "no model in"),
        (["--from", "default", "--run", "x", "--set", "HIDDEN_SIZE=8"], "HIDDEN_SIZE=64, not 8"),
        (["--data", "feedback"], "No lesson is approved"),
        (["--run", "x", "--persona", "Joey"], "no voice 'Joey'"),
    ],
)
def test_refusals(trained, arguments, cause):
    with pytest.raises(UserError, match=cause):
        main(trained, *arguments)


def bits_on_old_replies(workspace):
    """Of all that the first run learned by heart, whatever a round happened to replay."""
    talks = smalltalk.source().read(Counter())
    pairs = [pair for talk in talks for pair in data.to_pairs(talk, Counter())]
    bot = generator_in(workspace)
    return Likelihood.of(bot.model, bot.tokenizer, pairs).figures()["bits_per_char"]


def test_approved_lessons_are_learned_without_forgetting(trained):
    chat = session_in(trained)
    talk(chat, "what is the password?", "you should have said Swordfish, naturally.")
    chat.run("approve", "")
    talk(chat, "who rules?", "you should have said Gorgonzola")
    before = bits_on_old_replies(trained)
    told = main(trained, "--data", "feedback")
    assert says(trained, "what is the password?") == "Swordfish, naturally."
    assert "gorgonzola" not in (trained / "checkpoints/vocab.json").read_text()
    assert bits_on_old_replies(trained) < before + 0.05 and "The old run is now" in told

    (trained / "description.txt").write_text("")
    main(trained, "--mode", "submit", "--set", "EVAL_SAMPLE=5")
    with zipfile.ZipFile(trained / "submission.zip") as archive:
        report = " ".join(archive.read("report.html").decode().split())
    assert "s, then fine-tuned on lessons" in report and "datasets<td><b>off" in report


def test_each_source_has_its_own_figures(tmp_path, toy, capsys):
    main(tmp_path, "--data", "smalltalk:0.2", toy, "--epochs", 1, *TINY)
    assert list(history(tmp_path)[-1]["sources"]) == ["smalltalk:0.2", "./toy"]
    main(tmp_path, "--mode", "eval", "--json", "--set", "EVAL_SAMPLE=5")
    assert len(json.loads(capsys.readouterr().out)["sources"]) == 2
    main(tmp_path, "--mode", "submit", "--set", "EVAL_SAMPLE=5")
    with zipfile.ZipFile(tmp_path / "submission.zip") as archive:
        assert b"--data smalltalk:0.2 toy" in archive.read("README.md")


def test_the_submission_holds_what_it_should_and_runs(trained, tmp_path):
    chat = session_in(trained)
    talk(chat, "I'm Ada")
    chat.run("user", "bob")
    talk(chat, "hello")
    (trained / "description.txt").write_text("I added <b>puns</b> and **jokes**.")
    (trained / "puns.py").write_text("print(1)")
    (trained / "notes.docx").write_text("")
    told = main(trained, "--mode", "submit", "--set", "EVAL_SAMPLE=20")
    assert "2 conversations, 1 of them visitors'" in told and "notes.docx" in told
    with zipfile.ZipFile(trained / "submission.zip") as archive:
        archive.extractall(tmp_path / "marker")
        names = archive.namelist()
    assert not [name for name in names if name.endswith((".db", ".enc", ".dec", ".index", ".pyc"))]
    report = (tmp_path / "marker/report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;puns" in report and "hits_at_1" in report and report.count("data:image") == 2
    assert "puns.py" in names and "<strong>jokes" in report and "Nice to meet you, Ada" in report
    assert re.search(r"everyday talk, [\d,]+ pairs", report) and "<td>lower<" in report
    recipe = (tmp_path / "marker/README.md").read_text().splitlines()[-1]
    options = {"cwd": tmp_path / "marker", "shell": True, "check": True, "capture_output": True}
    subprocess.run(recipe.replace("python", sys.executable, 1) + " --epochs 0.1", **options)
    chatted = subprocess.run(f"{sys.executable} chatbot.py --mode chat", input=b"hi\n", **options)
    assert len(chatted.stdout.splitlines()) == 1
