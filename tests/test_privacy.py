"""Private chats, forgetting, and the hand-in's transcript."""

import json
import shutil
import sys

import pytest
from conftest import (
    PLACES,
    THINGS,
    TINY,
    main,
    prepare,
    read,
    session_in,
    settings_for,
    talk,
    write_pairs,
)

import tensorbro
from tensorbro.chat.transcript import Transcript
from tensorbro.corpora import finding
from tensorbro.errors import UserError
from tensorbro.reports.redaction import redacted

SAID = [("Ann", "Where is it?"), ("Bo", "Ring 07700 900123 or see bo@example.com")] * 2
LOGS = {
    "copied": "[05/03, 10:0{n}] {who}: {text}\n",
    "quebec": "2024-03-05, 10 h 0{n} - {who}: {text}\n",
    "discord": "[03-Feb-21 08:1{n} PM] {who}#0001\n{text}\n\n",
    "irc": "10:0{n} <{who}> {text}\n",
    "slack": "{who}  10:0{n} AM\n{text}\n",
    "bracketed": "{who} (10:0{n}): {text}\n",
    "weekday": "{who} (Mon {n}pm): {text}\n",
    "today": "{who} — Today at 10:0{n}\n{text}\n",
}
CHAT = "".join(
    f"1/{day % 28 + 1}/{day // 28 + 10}, 9:0{minute} - {who}: {text}\n"
    for day, (thing, place) in enumerate((t, p) for t in THINGS for p in PLACES)
    for minute, (who, text) in enumerate(
        [("Ann", f"Any {thing} at {place}?"), ("Bo", f"Zowie, {thing}!"), ("Ann", f"To {place}!")]
    )
)


def log(layout):
    return "".join(layout.format(n=n, who=who, text=text) for n, (who, text) in enumerate(SAID))


def is_private(workspace, name):
    return finding.find(str(name), settings_for(workspace)).private


@pytest.mark.parametrize(
    "text",
    [
        *map(log, LOGS.values()),
        "Chat with Bo\nMarch\nFor class\n\n" + log("05/03/2024, 10:0{n} - {who}: {text}\n"),
        "date,time,sender,message\n" + log("05/03/2024,10:0{n},{who},{text}\n"),
        "Author;Wann;Content\n" + log("{who};03-Feb-21 08:1{n} PM;{text}\n"),
        json.dumps({"messages": [{"from": w, "text": t, "createdAt": 1} for w, t in SAID]}),
        "HUMAN ++++ Where is it?\nBOT ++++ Ring 07700 900123 or see bo@example.com\n",
    ],
    ids=lambda text: text[:20],
)
def test_a_message_log_is_private_however_it_is_spelled(tmp_path, text):
    (path := tmp_path / "log").write_text(text, encoding="utf-8")
    assert is_private(tmp_path, path) and not is_private(tmp_path, f"{path}:public:2")
    assert "Ring or see" in str(read(path)[0]) and "900123" in str(read(f"{path}:public")[0])


@pytest.mark.parametrize(
    "text",
    [
        "question,answer,updated\nWhen?,9:00,2024-01-02\nAnd then?,10:00,2024-01-03\n",
        "When do you open?\nAt 9:00\nAnd close?\nWe close at 17:30.\n",
        "speaker,text,scene\nAnn,Hi at 9:00,1\nBo,Hello,1\n",
    ],
)
def test_times_alone_make_no_log(tmp_path, text):
    (tmp_path / "file").write_text(text)
    assert not is_private(tmp_path, "file") and is_private(tmp_path, "file:private")


def test_privacy_follows_the_text(tmp_path, toy):
    (first := tmp_path / "first").mkdir()
    (first / "chat.txt").write_text(CHAT)
    processed = prepare(first, "chat.txt").folder
    assert is_private(tmp_path / "second", processed)
    assert is_private(tmp_path / "second", shutil.make_archive(tmp_path / "p", "zip", processed))
    (first / "copy").mkdir()
    for side in ("train.enc", "train.dec"):
        shutil.copy(processed / side, first / "copy")
    replies = processed / "train.dec"
    replies.write_text(replies.read_text().replace("Zowie", "Wow"))
    for _ in range(2):
        assert prepare(first).manifest.private == [True]
        with pytest.raises(UserError, match="private chat"):
            tensorbro.load(first, bot="retrieval")
    assert prepare(first, f"{processed}:public").manifest.private == [False]
    prepare(first, "smalltalk")
    assert is_private(first, "copy") and is_private(first, processed) and not is_private(first, toy)
    write_pairs(processed, [("Is it open?", "Yes."), ("When?", "Now.")])
    assert not is_private(first, processed)


def test_a_run_keeps_quiet_about_its_private_source(tmp_path):
    (tmp_path / "secret name.txt").write_text(CHAT)
    main(
        tmp_path, "--data", "secret name.txt", "smalltalk", "--persona", "Bo", "--epochs", 1, *TINY
    )
    main(tmp_path, "--from", "default", "--run", "later", "--data", "smalltalk", "--epochs", 0.1)
    stored = [path.read_text() for path in tmp_path.glob("checkpoints/**/[rh]*.json*")]
    assert len(stored) == 4 and not any(w in t for t in stored for w in ("secret name", "Ann"))
    for name in ("default", "later"):
        with pytest.raises(UserError, match="no persona 'Ann'"):
            tensorbro.load(tmp_path, run=name, persona="Ann")
    flags = json.loads((tmp_path / "checkpoints/run.json").read_text())["flags"]
    assert "has finished" in main(tmp_path, *flags.split())


@pytest.fixture
def guest(tmp_path):
    chat = session_in(tmp_path)
    talk(chat, "I'm Olga")
    chat.run("user", "guest")
    talk(chat, "I'm Zelda", "I live in Tromsø", "I like jam", "remind me in an hour to stretch")
    talk(chat, "when I say ping, say pong")
    return chat


@pytest.mark.parametrize(
    "line",
    [
        "delete my data",
        "Please erase everything you know about me.",
        "can u forget me?",
        "wipe all my personal information from your memory",
        "forget everything",
        "take me out of the log",
        "forget everything I said",
    ],
)
def test_a_visitor_is_erased_whole(guest, tmp_path, line):
    guest.close()
    later = session_in(tmp_path)
    later.run("user", "guest")
    talk(later, "hello again")
    for asked in ("did you forget me?", "please remove my messages"):
        assert "3 facts, 1 reminder, 1 lesson and 2 logged conversations" in talk(later, asked).text
    assert "2 conversations" in talk(later, line).text
    kept = later.bot.store.path.read_bytes() + later.transcript.read()
    assert b"Olga" in kept and not any(word in kept for word in (b"Zelda", b"stretch", b"pong"))
    assert "nothing about you" in talk(later, "is it gone?").text


@pytest.mark.parametrize(
    "line", ["is this chat private?", "are you saving what I say", "will anyone else read this?"]
)
def test_the_bot_admits_to_its_transcript(guest, line):
    assert "it is logged" in talk(guest, line).text


@pytest.mark.parametrize(
    ("line", "key"),
    [
        ("forget my name", "name"),
        ("please delete my address", "home"),
        ("forget where I live", "home"),
        ("Forget that I like jam!", "likes"),
    ],
)
def test_one_fact_is_forgotten(guest, line, key):
    assert "No, I still know that your name is Zelda" in talk(guest, "did you forget my name?").text
    assert "forgotten" in talk(guest, line).text
    assert set(guest.bot.store.facts("guest")) == {"name", "home", "likes"} - {key}
    assert "isn't in my memory" in talk(guest, "did you forget it?").text
    assert "Zelda" not in " ".join(guest.conversation.turns)


@pytest.mark.parametrize(
    "line",
    [
        "don't forget my name",
        "I always forget my name",
        "forget it",
        "delete all",
        "clear the chat",
        "how do I delete my data?",
        "drop everything",
        "I want to forget everything",
        "reset my name",
        "dont remember my name",
        "if I leave, forget me",
    ],
)
def test_nothing_is_erased_unless_the_line_asks(guest, line):
    before = guest.run("memory", "")
    talk(guest, line)
    assert guest.run("memory", "") == before


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_the_transcript_is_its_owners_alone(tmp_path):
    (path := tmp_path / "convo.txt").touch(0o644)
    first, second = Transcript(path), Transcript(path)
    for transcript in (first, second, first):
        transcript.add("a", "b")
        assert path.stat().st_mode & 0o777 == 0o600


def test_the_hand_in_leaves_out_distress_and_secrets(guest):
    secrets = ["tulip99", "07700 900123", "zed@example.org", "14 Elm Road", "marmalade", "4821"]
    secrets += ["12-34-56", "gmail"]
    talk(guest, "my password is tulip99", "call me on 07700 900123 or zed@example.org")
    talk(guest, "I'm at 14 Elm Road", "the wifi password is marmalade, ok", "my pin 4821")
    talk(guest, "my locker combo is 12-34-56", "email me at jo at gmail dot com")
    talk(guest, "I want to kill myself", "I mean it", "anyway, what music do you like?")
    guest.restart()
    talk(guest, "what is my password?")
    text, _, counts = redacted(guest.transcript)
    assert not any(word in text for word in [*secrets, "kill", "mean it", "988"])
    assert "HUMAN ++++ my password is [removed]" in text and "what music" in text
    assert (counts["conversations"], counts["visitors"], counts["distress"]) == (3, 2, 2)


def test_a_help_desk_answers_its_own_questions_about_data(tmp_path):
    (tmp_path / "faq.csv").write_text("question,answer\nDo you store my data?,For a year.\n")
    desk = tensorbro.load(tmp_path, bot="retrieval", data="faq.csv")
    assert desk.say("Do you store my data?").text == "For a year."
