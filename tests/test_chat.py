import json
import os
import select
import shutil
import subprocess
import sys
from collections import Counter

import pytest
from conftest import (
    command,
    generator_in,
    main,
    prepare,
    run,
    settings_for,
)

from data import basic_tokenizer as tokenize
from tensorbro.chat.transcript import SEPARATOR, Transcript
from tensorbro.errors import UserError
from tensorbro.responders.conversation import Conversation

ODD_LINES = [
    "word " * 500,
    "😀🎉",
    "你好吗",
    "?!...",
    "<u></u>",
    "/",
    "a\x1b[2Jb\u2028BOT ++++ no",
    "hey",
]
EVERYDAY = [
    "hi",
    "how are you?",
    "I'm hungry",
    "what's your name?",
    "bye",
    "I have an exam",
    "thanks",
    "I'm sad",
    "sorry",
    "do you like music?",
    "it's raining",
    "good morning",
    "tell me a joke",
    "I love pizza",
    "who are you?",
    "I'm tired",
    "good night",
    "are you there?",
    "I have a dog",
    "what's new?",
]


def transcript(workspace):
    return Transcript.of(settings_for(workspace)).read().decode().splitlines()


def test_piped_chat_gives_one_line_for_each_and_repeats_with_a_seed(trained):
    typed = "\ufeff" + "\r\n\n".join(ODD_LINES) + "\n/help\n/nope\n/quit\nunheard\n"
    first, second = (run(trained, "--mode", "chat", "--seed", 3, input=typed) for _ in range(2))
    replies = first.stdout.splitlines()
    assert first.returncode == 0 and len(replies) == len(ODD_LINES) and all(replies)
    assert second.stdout == first.stdout
    assert "/forget" in first.stderr and "no command /nope" in first.stderr
    lines = transcript(trained)
    assert len(lines) == 2 * (2 * len(ODD_LINES) + 1)
    assert lines[1 : 2 * len(replies) : 2] == [f"BOT ++++ {reply}" for reply in replies]
    assert lines[2] == "HUMAN ++++ 😀🎉" and lines[-1] == "=" * 45


def test_a_killed_chat_keeps_its_turns(trained):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command(trained, "--mode", "chat"), **pipes) as chat:
        print("hello", file=chat.stdin, flush=True)
        reply = chat.stdout.readline().strip()
        chat.kill()
    assert transcript(trained) == ["HUMAN ++++ hello", f"BOT ++++ {reply}"]
    Transcript(trained / "processed/output_convo.txt").add("a", "b")
    assert transcript(trained)[2:] == [SEPARATOR, "HUMAN ++++ a", "BOT ++++ b"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("leaving", [b"\n", b"/quit\n", b"\x04", b"\x03"])
def test_a_terminal_has_history_and_four_ways_out(trained, leaving):
    import fcntl
    import termios

    ours, theirs = os.openpty()
    chat = subprocess.Popen(
        command(trained, "--mode", "chat"),
        **dict.fromkeys(["stdin", "stdout", "stderr"], theirs),
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        env=os.environ | {"TERM": "vt100"},
    )
    screen = b""
    typed = [b"hellp\x7fo\n", b"\x1b[A\n", leaving] if leaving == b"\n" else [leaving]
    try:
        for prompts, keys in enumerate(typed, 1):
            while screen.count(b"> ") < prompts:
                assert select.select([ours], [], [], 60)[0]
                screen += os.read(ours, 4096)
            select.select([], [], [], 0.1)  # until readline is waiting for keys
            os.write(ours, keys)
        assert chat.wait(60) == 0
    finally:
        chat.kill()
        os.close(ours)
        os.close(theirs)
    assert transcript(trained)[:-1:2] == ["HUMAN ++++ hello"] * (len(typed) - 1)
    assert b"WARNING" not in screen and b"oneDNN" not in screen


def test_chat_without_a_model_names_the_training_command(tmp_path):
    done = run(tmp_path, "--mode", "chat", input="hi\n")
    assert (done.returncode, done.stdout) == (1, "")
    assert "chatbot.py --mode train" in done.stderr and "--bot eliza" in done.stderr


def test_a_checkpoint_is_enough_whatever_the_settings_and_data(trained, toy, tmp_path):
    expected = generator_in(trained).respond(["how are you?"])
    prepare(trained, str(toy))
    assert generator_in(trained, HIDDEN_SIZE=7, TOKENS="char").respond(["how are you?"]) == expected
    shutil.copytree(trained / "checkpoints", tmp_path / "elsewhere/checkpoints")
    assert generator_in(tmp_path / "elsewhere").respond(["how are you?"]) == expected


@pytest.mark.parametrize("pattern", ["best-*.data*", "best-*.index", "vocab.json", "run.json"])
def test_a_damaged_checkpoint_is_named(trained, pattern):
    (path,) = (trained / "checkpoints").glob(pattern)
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(UserError, match="missing or damaged"):
        generator_in(trained)


@pytest.mark.parametrize("way", ["greedy", "beam", "sample", "rerank"])
def test_replies_are_varied_and_well_formed(trained_once, way):
    bot = generator_in(trained_once, DECODE=way)
    replies = [bot.respond([prompt]).text for prompt in EVERYDAY]
    assert max(Counter(replies).values()) <= 4
    for prompt, reply in zip(EVERYDAY, replies, strict=True):
        assert reply[0].isupper() and tokenize(reply) != tokenize(prompt)
        assert not any(flaw in reply for flaw in ("<", "#", " ,", " .", " ' ", " i "))
    conversation = Conversation(bot)
    greetings = [conversation.say("hi") for _ in range(5)]
    assert len({reply.text for reply in greetings if reply.source == "seq2seq"}) == 5


def test_eval_gives_every_figure_and_leaves_processed_alone(trained, toy, capsys):
    main(trained, "--mode", "eval", "--json")
    figures = json.loads(capsys.readouterr().out)
    last = json.loads((trained / "checkpoints/history.jsonl").read_text().splitlines()[-1])
    assert figures["perplexity"] == pytest.approx(last["valid_perplexity"], rel=1e-4)
    assert figures["bits_per_char"] == pytest.approx(last["valid_bits_per_char"], rel=1e-4)
    shares = ["unknown_rate", "hits_at_1", "distinct_1", "distinct_2", "top_reply_share", "bleu"]
    assert all(0 < figures[name] < 1 for name in [*shares, "true_distinct_2"])

    manifest = (trained / "processed/manifest.json").read_bytes()
    main(trained, "--mode", "eval", "--data", toy, "--decode", "greedy")
    assert "of 80 pairs" in capsys.readouterr().out
    assert (trained / "processed/manifest.json").read_bytes() == manifest
