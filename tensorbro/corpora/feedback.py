"""The bot's own conversations as corpora: approved lessons, and output_convo.txt."""

import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from tensorbro.corpora import smalltalk
from tensorbro.corpora.dialogue import GAP, Dialogue, Source, Turn
from tensorbro.corpora.entries import Entry
from tensorbro.english.corrections import likeness, taught
from tensorbro.english.questions import with_ending
from tensorbro.errors import UserError
from tensorbro.files import digest
from tensorbro.store import Lesson, Store

NAME = "feedback"
COPIES = 12  # of each lesson
SAID = re.compile(r"\s*(HUMAN|BOT) \+{4} ?(.*)")
_LOOK_BACK = 21  # turns, for the prompt that a run of corrections is about


def stamp(store: Store) -> str:
    return digest(repr(store.lessons()).encode())


def source(store: Store) -> Source:
    approved = [lesson for lesson in store.lessons() if lesson.approved]
    if not approved:
        raise UserError("No lesson is approved yet. In a chat, correct a reply, then /approve it.")
    latest = [
        lesson
        for index, lesson in enumerate(approved, 1)
        if not any(likeness(lesson.prompt, later.prompt) == 1 for later in approved[index:])
    ]

    def read(flaws: Counter[str]) -> Iterator[Dialogue]:
        """Each lesson as typed, and as the network hears it: punctuated, after any exchange."""
        exchanges = [talk.turns[:2] for talk in smalltalk.source().read(flaws)]
        exchanges += [[Turn("", one.prompt), Turn("", one.reply)] for one in latest] * 20
        chance = random.Random(0)
        for lesson in latest:
            typed, heard, reply = (
                Turn("", text) for text in (lesson.prompt, with_ending(lesson.prompt), lesson.reply)
            )
            yield Dialogue([typed, reply], "train")
            for before in [[], *chance.sample(exchanges, COPIES - 2)]:
                yield Dialogue([*before, heard, reply], "train", len(before) + 1)

    kinds = (f"{NAME}: approved lessons",)
    return Source(
        NAME,
        [],
        read,
        kinds,
        recitable=False,
        repeats=True,
        is_lessons=True,
        stamp=digest(repr(latest).encode()),
    )


def is_transcript(entry: Entry) -> bool:
    return sum(bool(SAID.match(line)) for line in entry.head.strip().split("\n")[:5]) >= 2


def read_transcript(
    lessons: Sequence[Lesson], entry: Entry, flaws: Counter[str]
) -> Iterator[Dialogue]:
    """Leaves out each correction and the reply that it corrects. Approved lessons stay."""
    chats = list(_chats(entry))
    corrections = [
        {i: taught(turns[max(0, i + 1 - _LOOK_BACK) : i + 1]) for i in range(0, len(turns), 2)}
        for turns in chats
    ]
    approved = {(one.prompt, one.reply) for one in lessons if one.approved}
    unapproved = {lesson.reply for lesson in lessons}
    unapproved |= {found.reply for chat in corrections for found in chat.values() if found}
    unapproved -= {reply for _, reply in approved}
    for texts, found in zip(chats, corrections, strict=True):
        turns = [GAP if i % 2 and t in unapproved else Turn("", t) for i, t in enumerate(texts)]
        for index, lesson in found.items():
            if lesson and (lesson.prompt or lesson.reply):
                turns[max(0, index - 1) : index + 2] = [GAP] * (3 if index else 2)
                if (lesson.prompt, lesson.reply) in approved:
                    yield Dialogue([Turn("", lesson.prompt), Turn("", lesson.reply)], "train")
                else:
                    flaws["unapproved corrections"] += 1
        yield Dialogue(turns)


def _chats(entry: Entry) -> Iterator[list[str]]:
    """Each conversation's turns, the human's first."""
    turns: list[str] = []
    for line in entry.lines():
        said = SAID.match(line)
        if said and (said[1] == "BOT") == len(turns) % 2:
            turns.append(said[2].strip())
        elif said or line.startswith("==="):
            yield turns
            turns = [said[2].strip()] if said and said[1] == "HUMAN" else []
    yield turns
