"""Frames, and Sequicity on a small invented domain."""

import itertools
import json
from datetime import datetime, timedelta

import pytest
from conftest import (
    main,
    session_in,
    talk,
)

import tensorbro
from benchmarks import frames
from tensorbro.errors import UserError
from tensorbro.tasks import scores, times

NOW = datetime(2030, 3, 4, 10, 0)
DOMAIN = """
[intents.order]
examples = ["order a pizza"]
slots.size = { kind = "choice", values = ["small", "large"], question = "Which size?" }
slots.count = { kind = "number", question = "How many?" }
responses.done = "{count} {size}, coming up."
"""


@pytest.fixture
def chat(tmp_path):
    session = session_in(tmp_path)
    session.bot.clock = lambda: NOW
    return session


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        *frames.TIMES.items(),
        ("in 1 hour and 30 minutes", 1.5),
        ("at 9", 11),
        ("in the next 10 min!!", 0),
    ],
)
def test_times(text, hours):
    assert times.find(f"remind me {text}", NOW).moment == NOW + timedelta(hours=hours)


@pytest.mark.parametrize("text", ["buy 2 eggs", "at 99:99", "look at 3 flats", "may I"])
def test_what_is_no_time(text):
    assert times.find(text, NOW) is None


def test_the_lectures_reminder_is_stored_listed_and_announced_once(chat, tmp_path):
    assert "When" in talk(chat, "I want to add one reminder to switch off the light.").text
    assert talk(chat, "In an hour").text == "OK, I'll remind you at 11:00 am: switch off the light."
    assert talk(chat, "what are my reminders?").text.count("switch off") == 1
    later = session_in(tmp_path)
    later.bot.clock = lambda: NOW + timedelta(hours=2)
    assert talk(later, "who are you").text.startswith("Reminder: switch off the light. My name")
    assert "Reminder" not in talk(later, "who are you").text


def test_the_lectures_bus(chat):
    opening = "I am getting late to class, so I need the next bus to CMU. "
    opening += "I want to reach as fast as possible."
    assert talk(chat, opening).text == "Where are you leaving from?"
    assert (
        "61A, from Whitman and Forbes at 10:28 am, in 28"
        in talk(chat, "I live on Whitman and bartlett").text
    )
    assert not chat.bot.store.facts("me")


def test_a_task_can_be_left_and_resumed(chat):
    assert talk(chat, "remind me to eat", "how old are you?").source == "persona"
    assert "tomorrow" in talk(chat, "tomorrow", "at 9").text
    assert "dropped" in talk(chat, "remind me to run", "oh, never mind").text
    assert talk(chat, "you remind me of my aunt").source != "task"
    assert "passed" in talk(chat, "remind me yesterday at 5pm to nap").text
    assert "Cancelled: eat" in talk(chat, "nvm", "cancel the reminder to eat").text


def stored(chat):
    return [(datetime.fromtimestamp(r.due).hour, r.text) for r in chat.bot.store.reminders("me")]


@pytest.mark.parametrize(
    ("lines", "reminders"),
    [
        (["sorry I have to go now"], [(11, "stretch")]),
        (["sorry about that"], [(11, "stretch")]),
        (["no that's great"], [(11, "stretch")]),
        (["actually I have a class at 3pm"], [(11, "stretch")]),
        (["actually I need it at 3pm", "no"], [(11, "stretch")]),
        (["actually I need it at 3pm", "yes"], [(15, "stretch")]),
        (["no, at 3pm"], [(15, "stretch")]),
        (["no, to swim", "yes"], [(11, "swim")]),
        (["sorry, I meant to swim"], [(11, "swim")]),
        (["don't cancel my reminder"], [(11, "stretch")]),
        (["did you cancel my reminder?"], [(11, "stretch")]),
        (["cancel the laundry reminder"], [(11, "stretch")]),
        (["cancel my reminder"], []),
    ],
)
def test_a_reminder_changes_only_when_that_is_asked_for(chat, lines, reminders):
    talk(chat, "remind me in an hour to stretch", *lines)
    assert stored(chat) == reminders


@pytest.mark.parametrize(
    ("lines", "left"),
    [
        (["cancel my reminder"], "stretch swim"),
        (["cancel my reminder", "thanks"], "stretch swim"),
        (["cancel all reminders except swimming"], "stretch swim"),
        (["cancel my reminder", "the stretching one"], "swim"),
        (["cancel my reminder", "the second"], "stretch"),
        (["delete the 5pm reminder please"], "stretch"),
        (["cancel my reminder", "both"], ""),
        (["cancel my reminders"], ""),
    ],
)
def test_of_two_reminders_only_the_one_meant_is_cancelled(chat, lines, left):
    talk(chat, "remind me in an hour to stretch", "remind me at 5pm to swim", *lines)
    assert " ".join(text for _, text in stored(chat)) == left


def test_a_simulated_user_gets_things_done():
    assert all(share == 1 and turns < 3 for share, turns in frames.simulate(40, seed=0).values())


def test_a_domain_of_ones_own(tmp_path):
    (tmp_path / "pizza.toml").write_text(DOMAIN)
    chat = session_in(tmp_path, "task", DOMAINS=str(tmp_path / "pizza.toml"))
    assert talk(chat, "order a large pizza", "two").text == "2 large, coming up."
    assert talk(chat, "no, small").text == "2 small, coming up."
    (tmp_path / "pizza.toml").write_text(DOMAIN.replace("examples", "exampels"))
    with pytest.raises(UserError, match="intent order: 'examples' is missing"):
        session_in(tmp_path, "task", DOMAINS=str(tmp_path / "pizza.toml"))


def test_a_timetable_of_ones_own(tmp_path):
    path = tmp_path / "buses.csv"
    path.write_text(
        "Night buses\nTime;Stop;Trip;Route\n11:50 PM;Old Mill;1;N1\n0:10;Café;1;N1\n", "cp1252"
    )
    chat = session_in(tmp_path, "task", TIMETABLE=str(path))
    assert "N1, from Old Mill at 11:50 pm" in talk(chat, "next bus from old mill to café").text
    assert "No bus" in talk(chat, "next bus from café to old mill").text


def test_the_scorer():
    def turn(own_belief, own, true):
        return scores.Side(own_belief, own), scores.Side("north", true)

    said = "name_SLOT is at address_SLOT in the north"
    dialogues = [[turn("north", said, said)], [turn("south", said, f"{said} , phone_SLOT")]]
    figures, _ = scores.score(dialogues, {"area": ["north", "south"]})
    assert figures["match"] == 0.5 and figures["success_f1"] == pytest.approx(8 / 9)
    assert 0.7 < figures["bleu"] < 1


STYLES = ["jazz", "folk", "rock", "soul", "punk", "blues", "reggae", "techno", "opera", "disco"]


def gig(style, opening):
    def turn(said, sent, *requested):
        acts = [{"act": "inform", "slots": [["style", style]]}]
        acts += [{"act": "request", "slots": [["slot", field]]} for field in requested]
        return {"usr": {"transcript": said, "slu": acts}, "sys": {"sent": sent}}

    if style in STYLES[6:]:
        return {"dial": [turn(opening.format(style), f"Sorry, no club plays {style}.")]}
    first = turn(opening.format(style), f"Club {style}ville plays {style}.")
    return {
        "dial": [first, turn("What is the phone?", f"Ring 555 010{STYLES.index(style)}.", "phone")]
    }


def test_sequicity_learns_a_users_own_domain(tmp_path, capsys):
    openings = [
        "I want {} music",
        "Is there any {} music?",
        "Find me {} music",
        "Some {} music, please",
    ]
    rows = [
        {"Name": f"Club {s}ville", "style": s, "phone": f"555 010{i}"}
        for i, s in enumerate(STYLES[:6])
    ]
    (folder := tmp_path / "clubs").mkdir()
    dialogues = [gig(style, opening) for opening, style in itertools.product(openings * 2, STYLES)]
    (folder / "talks.json").write_text(json.dumps(dialogues))
    (folder / "clubs.json").write_text(json.dumps(rows))
    main(tmp_path, "--data", folder, "--epochs", 120, "--set", "HIDDEN_SIZE=48", "--set", "LR=0.01")
    main(tmp_path, "--mode", "eval", "--json")
    figures = json.loads(capsys.readouterr().out)
    assert min(figures["match"], figures["success_f1"], figures["own_match"]) > 0.9

    rows += [
        {"Name": "Hut", "style": "zydeco", "phone": "555 0199"},
        {"Name": "Den", "style": "ska"},
    ]
    (folder / "clubs.json").write_text(json.dumps(rows))
    chat = tensorbro.load(tmp_path, bot="task")
    assert chat.say("I want polka music").text == "Sorry, no club plays polka."
    assert "555" not in chat.say("What is the phone?").text
    assert chat.say("I want zydeco music").text == "Hut plays zydeco."
    assert chat.say("What is the phone?").text == "Ring 555 0199."
    assert "Den" in chat.say("I want ska music").text
    assert "don't have the phone" in chat.say("What is the phone?").text
