"""Task completion and dialogue length with a simulated user: `python -m benchmarks.frames`.

The user has a goal, says a random part of it at first, and answers what is asked. Some first give
a wrong value and correct it. The wordings are model-written.
"""

import argparse
import csv
import random
import statistics
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import config
from tensorbro.chat.bot import Bot
from tensorbro.chat.kinds import TaskBot
from tensorbro.settings import Choices
from tensorbro.tasks.domain import SHIPPED
from tensorbro.tasks.times import spoken

NOW = datetime(2030, 3, 4, 10, 0)  # a Monday
MAX_TURNS = 8
TIMES = {
    "in an hour": 1, "in half an hour": 0.5, "in 45 mins": 0.75, "in two hours": 2, "at 5pm": 7,
    "at 4.30pm": 6.5, "at noon": 2, "at 17:15": 7.25, "tomorrow at 9": 23, "tonight at 8": 10,
    "at 7 tomorrow morning": 21, "on Friday at 3pm": 101, "at half past two": 4.5,
    "on 6 March at 10am": 48, "in 3 days": 72,
}  # fmt: skip
PURPOSES = ["switch off the light", "call Mum", "buy 2 eggs", "go to the gym", "catch the next bus"]
REMIND = [
    "remind me",
    "please remind me",
    "I want to add one reminder",
    "can u set a reminder",
    "Set me a reminder",
]
BUS = [
    "when's the next bus",
    "I need a bus",
    "I'm late, so I need the next bus",
    "is there a bus",
    "which bus goes",
]
FIXES = ["no, {}", "sorry, I meant {}", "actually {}", "{} instead"]


def converse(
    bot: Bot,
    user: str,
    opening: str,
    goal: dict[str, str],
    chance: random.Random,
    wrong: dict[str, str],
):
    """`goal` maps a word of each question to its answer. Gives the last reply and the turns."""
    chat, slip = (
        bot.conversation(user),
        dict(chance.sample(sorted(wrong.items()), chance.random() < 0.3)),
    )
    parts = [
        (goal | slip)[key] for key in chance.sample(sorted(goal), chance.randint(0, len(goal)))
    ]
    reply = chat.say(" ".join([opening, *parts])).text
    while len(chat.turns) < 2 * MAX_TURNS and (
        asked := [k for k in goal if k in reply and "?" in reply]
    ):
        answer = (goal | slip)[asked[0]]
        reply = chat.say(answer.removeprefix(chance.choice(["", "from ", "to "]))).text
    for key in slip:
        reply = chat.say(chance.choice(FIXES).format(goal[key])).text
    return reply, len(chat.turns) // 2


def reminder(bot: Bot, user: str, chance: random.Random) -> tuple[bool, int]:
    when, purpose = chance.choice(sorted(TIMES)), chance.choice(PURPOSES)
    goal = {"When": when, "What": f"to {purpose}"}
    _, turns = converse(bot, user, chance.choice(REMIND), goal, chance, {"When": "at 11pm"})
    due = (NOW + timedelta(hours=TIMES[when])).timestamp()
    return [one[1:] for one in bot.store.reminders(user)] == [(due, purpose)], turns


def bus(bot: Bot, user: str, chance: random.Random) -> tuple[bool, int]:
    rows = list(csv.DictReader((SHIPPED / "timetable.csv").read_text().splitlines()))
    rides = [
        (a, b)
        for a, b in zip(rows, rows[1:], strict=False)
        if (a["route"], a["trip"]) == (b["route"], b["trip"])
    ]
    origin, destination = (row["stop"] for row in chance.choice(rides))
    leaves = min(
        a["time"]
        for a, b in rides
        if (a["stop"], b["stop"]) == (origin, destination) and a["time"] >= "10:00"
    )
    case = chance.choice([str, str.lower])
    goal = {"leaving": f"from {case(origin)}", "going": f"to {case(destination)}"}
    other = chance.choice(sorted({row["stop"] for row in rows} - {origin, destination}))
    reply, turns = converse(bot, user, chance.choice(BUS), goal, chance, {"going": f"to {other}"})
    at = spoken(datetime.combine(NOW, datetime.strptime(leaves, "%H:%M").time()), NOW)
    return f"from {origin} {at}" in reply and f"to {destination}" in reply, turns


def simulate(count: int, seed: int) -> dict[str, tuple[float, float]]:
    """For each domain, the share of goals met and the mean number of the user's turns."""
    chance, found = random.Random(seed), {}
    with tempfile.TemporaryDirectory() as folder:
        bot = TaskBot(Choices(config, workspace=Path(folder)).resolve())
        bot.clock = lambda: NOW
        for user in (reminder, bus):
            met, turns = zip(
                *(user(bot, str(number), chance) for number in range(count)), strict=True
            )
            found[user.__name__] = (statistics.mean(met), statistics.mean(turns))
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=500)
    for name, (share, turns) in simulate(parser.parse_args().count, seed=1).items():
        print(f"{name}: {share:.1%} of goals met, in {turns:.2f} turns")
