"""Memory, persona and teaching, through a chat."""

import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import (
    command,
    run,
    session_in,
    talk,
)
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import trials
from tensorbro.chat.transcript import SEPARATOR
from tensorbro.english.corrections import likeness
from tensorbro.errors import UserError

WORDS = "i am my name is not you should have said what , . ? 's and like a dog 21 from { } 0 é :)"


@pytest.fixture
def chat(tmp_path):
    return session_in(tmp_path)


@pytest.mark.parametrize("trial", trials.read("development"))
def test_trial(trial):
    assert trials.passes(trial)


@given(
    lines=st.lists(
        st.lists(st.sampled_from(WORDS.split()), min_size=1).map(" ".join) | st.text(min_size=1),
        max_size=4,
    )
)
def test_any_line_gets_a_reply(tmp_path_factory, lines):
    chat = session_in(tmp_path_factory.getbasetemp() / "any")
    assert all(chat.say(line).text.strip() for line in lines)


def test_the_handouts_dialogue(trained):
    done = run(trained, "--mode", "chat", input="hi\nmy name is chip\nwhat's my name?\n/why\n")
    assert done.stdout.splitlines()[2] == "Your name is chip." and "memory" in done.stderr


def test_a_bare_answer_counts_only_after_the_question(chat):
    assert talk(chat, "Zorblax").source != "memory"
    assert talk(chat, "what's my name?", "Zorblax").text == "Nice to meet you, Zorblax!"


def test_forgetting_leaves_nothing_in_the_file(chat):
    talk(chat, "I am DMion", "I live in Tromsø")
    assert chat.run("forget", "home") == "Forgot 1 fact."
    assert chat.run("memory", "") == "Your name is DMion."
    chat.run("forget", "")
    assert "DMion" not in talk(chat, "who am I?").text
    assert b"DMion" not in chat.bot.store.path.read_bytes()


def test_a_lesson_spreads_only_when_the_owner_approves(chat):
    chat.run("user", "Bob")
    talk(chat, "ping", "you should have said pong")
    assert "Only the owner" in chat.run("approve", "")
    chat.run("user", "carol")
    assert talk(chat, "ping").text != "pong" and "pong" not in chat.run("lessons", "")
    assert "no lesson 1" in chat.run("undo", "1")
    chat.run("user", "ME")
    assert "You had not seen that" in chat.run("approve", "")
    assert not any(lesson.approved for lesson in chat.bot.store.lessons())
    assert "bob, approved" in chat.run("approve", "")
    chat.run("user", "bob")
    assert "only the owner" in chat.run("undo", "")
    assert "approved stay" in chat.run("forget", "")
    chat.run("user", "carol")
    assert talk(chat, "ping").text == "pong"


@pytest.mark.parametrize(
    "line",
    [
        "No, tell me a joke",
        "no, say something else",
        "you should have said so earlier",
        "actually wrong " * 33 + "x",
    ],
)
def test_what_only_sounds_like_a_lesson(chat, line):
    talk(chat, "ping", line)
    assert not chat.bot.store.lessons()


def test_a_taught_reply_states_no_fact_of_the_teacher(chat):
    talk(chat, "my name is Zou", "That's wrong. You should have said: Hi, I'm Bob")
    assert chat.bot.store.facts("me") == {"name": ["Zou"]} and chat.bot.store.lessons()


def test_a_complaint_asks_for_the_lesson(chat):
    talk(chat, "ping", "that's wrong", "pong")
    assert talk(chat, "ping").text == "pong"
    talk(chat, "tick", "wrong!", "never mind")
    assert len(chat.bot.store.lessons()) == 1


@pytest.mark.parametrize(
    ("first", "second"),
    [("what is 5 - 3", "what is 3 - 5"), ("2+2", "2*2"), ("my name", "your name"), ("😀", "😢")],
)
def test_prompts_that_only_look_alike(first, second):
    assert likeness(first, first) == 1 and likeness(first, second) == 0


def test_a_persona_bars_what_contradicts_it(tmp_path):
    (tmp_path / "p.toml").write_text('Name = "Mia"\nage = 27\nlikes = "jazz"\n', encoding="utf-16")
    persona = session_in(tmp_path, persona=str(tmp_path / "p.toml")).current_persona
    assert not any(
        map(persona.allows, ["My name is John.", "I'm 40.", "I hate jazz.", "I'm not Mia."])
    )
    assert all(map(persona.allows, ["I'm Mia.", "I'm sorry.", "I like cats.", "I live in Rome."]))


@pytest.mark.parametrize(
    ("text", "cause"), [("name = Mia", "not valid TOML.*line 1"), ("age = 3", "gives no name")]
)
def test_a_bad_persona_is_named(tmp_path, text, cause):
    (tmp_path / "p.toml").write_text(text)
    with pytest.raises(UserError, match=cause):
        session_in(tmp_path, persona=str(tmp_path / "p.toml"))


def test_a_killed_chat_keeps_what_it_learned(trained):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command(trained, "--mode", "chat", "--user", "me"), **pipes) as chat:
        print("I'm Ada\nwhen I say ping, say pong", file=chat.stdin, flush=True)
        assert chat.stdout.readline() and chat.stdout.readline()
        chat.kill()
    again = session_in(trained)
    assert talk(again, "ping").text == "pong" and "Ada" in talk(again, "who am I").text


def test_chats_at_once_keep_their_own_facts_and_transcripts(trained):
    def chat(user):
        lines = "".join(f"I like {user}{number}\n" for number in range(30))
        return run(trained, "--mode", "chat", "--user", user, input=lines).returncode

    with ThreadPoolExecutor() as threads:
        assert list(threads.map(chat, "ab")) == [0, 0]
    store = session_in(trained).bot.store
    assert [len(store.facts(user)["likes"]) for user in "ab"] == [30, 30]
    blocks = (trained / "processed/output_convo.txt").read_text().split(SEPARATOR)
    assert sorted(block.count("HUMAN ++++ I like a") for block in blocks) == [0, 0, 30]


def test_a_newer_or_damaged_memory_is_refused(chat):
    talk(chat, "I'm Ada")
    with sqlite3.connect(chat.bot.store.path) as database:
        database.execute("PRAGMA user_version = 99")
    assert "format 99" in chat.run("memory", "")
    chat.bot.store.path.write_bytes(b"not a database" * 100)
    assert "move it aside" in chat.run("memory", "")
