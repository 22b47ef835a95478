"""Three corpora of everyday talk: EmpatheticDialogues, Persona-Chat and its synthetic twin."""

import csv
import re
from collections import Counter
from collections.abc import Iterator

from tensorbro.corpora.dialogue import GAP, Dialogue, Turn, brief_of
from tensorbro.corpora.entries import Entry

_EMPATHETIC = ["conv_id", "utterance_idx", "context", "prompt", "speaker_idx", "utterance"]
_SYNTHETIC = ["user 1 personas", "user 2 personas", "best generated conversation"]
_NUMBERED = re.compile(r"(\d+) (?:(your|partner's) persona: )?(.*)")
_SAID = re.compile(r"\W*User ([12])\W*:[\s*]*(.*)")
_PLACEHOLDER = re.compile(r"\[.*\]|\(.*name.*\)")  # the likes of "[user 1's name]"


def _columns(entry: Entry) -> list[str]:
    return [name.strip('" ') for name in entry.head.lstrip().partition("\n")[0].lower().split(",")]


def is_empathetic(entry: Entry) -> bool:
    return _columns(entry)[: len(_EMPATHETIC)] == _EMPATHETIC


def read_empathetic(entry: Entry, flaws: Counter[str]) -> Iterator[Dialogue]:
    """It has no quoting: a comma in the text is written `_comma_`."""
    turns: list[Turn] = []
    conversation, last = "", 0
    for line in filter(str.strip, entry.lines()):
        fields = line.split(",")
        if len(fields) < len(_EMPATHETIC) or not fields[1].strip('" ').isdecimal():
            flaws["damaged rows"] += fields[0].strip('" ').lower() != _EMPATHETIC[0]
            continue
        number = int(fields[1].strip('" '))
        if turns and (fields[0] != conversation or number != last + 1):
            yield Dialogue(turns, thread=conversation)
            turns = []
        turns.append(Turn("", re.sub("_comma_ ?(?=\\D)", ", ", fields[5]).replace("_comma_", ",")))
        conversation, last = fields[0], number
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
    return _columns(entry)[: len(_SYNTHETIC)] == _SYNTHETIC


def read_synthetic(entry: Entry, flaws: Counter[str]) -> Iterator[Dialogue]:
    rows = csv.reader(f"{line}\n" for line in entry.lines())
    try:
        for row in rows:
            if len(row) >= len(_SYNTHETIC) and row[0].strip().lower() != _SYNTHETIC[0]:
                turns: list[Turn] = []
                for said in filter(None, map(_SAID.fullmatch, row[2].split("\n"))):
                    turns += [GAP] if len(turns) % 2 == int(said[1]) % 2 else []  # out of turn
                    turns.append(GAP if _PLACEHOLDER.search(said[2]) else Turn("", said[2]))
                first, second = (brief_of(persona.split()) for persona in row[:2])
                yield Dialogue(turns, briefs=(first, second))
    except csv.Error as error:
        raise entry.fault(rows.line_num, f"this is not valid CSV ({error}).") from None
