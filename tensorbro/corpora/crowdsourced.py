"""Three corpora of everyday talk: EmpatheticDialogues, Persona-Chat and its synthetic twin."""

import re
from collections import Counter
from collections.abc import Iterator

from tensorbro.corpora import tables
from tensorbro.corpora.dialogue import GAP, Dialogue, Turn, brief_of
from tensorbro.corpora.entries import Entry
from tensorbro.text.cleaning import clean

_EMPATHETIC = ["convid", "utteranceidx", "utterance"]
_SYNTHETIC = ["user1persona", "user2persona", "bestgeneratedconversation"]
_NUMBERED = re.compile(r"(\d+) (?:(your|partner's) persona: )?(.*)")
_SAID = re.compile(r"\W*User ([12])\W*:[\s*]*(.*)")
_PLACEHOLDER = re.compile(r"\[.*\]|\(.*name.*\)")  # the likes of "[user 1's name]"


def is_empathetic(entry: Entry) -> bool:
    return bool(tables.layout_with(entry, _EMPATHETIC))


def read_empathetic(entry: Entry, flaws: Counter[str]) -> Iterator[Dialogue]:
    """As published it has no quoting: a comma in the text is written `_comma_`."""
    turns: list[Turn] = []
    conversation, last = "", 0.0
    for _, (name, place, text) in tables.records(entry, _EMPATHETIC, is_loose=True):
        try:
            number = float(place)
        except ValueError:
            flaws["damaged rows"] += 1
            continue
        if turns and (name != conversation or number != last + 1):
            yield Dialogue(turns, thread=conversation)
            turns = []
        turns.append(Turn("", re.sub(r"_comma_ ?(?=\D)", ", ", text).replace("_comma_", ",")))
        conversation, last = name, number
    yield Dialogue(turns, thread=conversation)


def is_persona_chat(entry: Entry) -> bool:
    return bool(re.match(r"\s*1 (your|partner's) persona: ", entry.head))


def read_persona_chat(entry: Entry, flaws: Counter[str]) -> Iterator[Dialogue]:
    """ConvAI2's numbered lines: personas, and then the partner's turn, a tab and the reply."""
    turns: list[Turn] = []
    personas: dict[str, list[str]] = {"partner's": [], "your": []}

    def dialogue() -> Dialogue:
        first, second = map(brief_of, personas.values())
        return Dialogue(turns, briefs=(first, second))

    for line in filter(None, map(str.strip, entry.lines())):
        if not (found := _NUMBERED.fullmatch(line)):
            flaws["damaged rows"] += 1
            continue
        if found[1] == "1" and turns:
            yield dialogue()
            turns, personas = [], {"partner's": [], "your": []}
        if found[2]:
            personas[found[2]].append(found[3])
        else:
            said = re.sub(r" (?=[.,!?])|__SILENCE__", "", found[3]).split("\t")
            turns += [Turn("", text) for text in [*said, ""][:2]]
    yield dialogue()


def is_synthetic(entry: Entry) -> bool:
    return bool(tables.layout_with(entry, _SYNTHETIC))


def read_synthetic(entry: Entry, flaws: Counter[str]) -> Iterator[Dialogue]:
    for _, (*personas, talk) in tables.records(entry, _SYNTHETIC, tidy=str):
        turns: list[Turn] = []
        for said in filter(None, map(_SAID.fullmatch, talk.split("\n"))):
            turns += [GAP] if len(turns) % 2 == int(said[1]) % 2 else []  # out of turn
            turns.append(GAP if _PLACEHOLDER.search(said[2]) else Turn("", said[2]))
        first, second = (brief_of([clean(" ".join(one.split()))]) for one in personas)
        yield Dialogue(turns, briefs=(first, second))
