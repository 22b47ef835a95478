"""The Cornell Movie-Dialogs Corpus (Danescu-Niculescu-Mizil and Lee, 2011), as first released."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from tensorbro.corpora.dialogue import GAP, Dialogue, Turn
from tensorbro.corpora.entries import Entry

FILES = ("movie_lines.txt", "movie_conversations.txt")

_SEPARATOR = "+++$+++"
_LINE_ID = re.compile(r"L\d+")


def folder_in(folder: Path) -> Path | None:
    """The corpus in or just below a folder. Unzipping tools differ in how deep they put it."""
    found = (path for depth in range(3) for path in sorted(folder.glob("*/" * depth + "movie_*")))
    return next((path.parent for path in found if path.name in FILES), None)


def read(lines: Entry, conversations: Entry, flaws: Counter[str]) -> Iterator[Dialogue]:
    turns = {}
    for line in lines.lines():
        fields = line.split(_SEPARATOR, 4)  # line id, character id, film, name, text
        if len(fields) == 5:
            # Many films have a JOE, so a speaker is known by their film too.
            speaker = f"{fields[3].strip()} ({fields[2].strip()})"
            turns[fields[0].strip()] = Turn(speaker, fields[4])
        elif line.strip():
            flaws["malformed lines"] += 1
    for line in conversations.lines():
        fields = line.split(_SEPARATOR, 3)  # two character ids, film, a list of line ids
        if len(fields) == 4 and "]" in fields[3]:
            found = [turns.get(line_id, GAP) for line_id in _LINE_ID.findall(fields[3])]
            flaws["missing line ids"] += found.count(GAP)
            yield Dialogue(found)
        elif line.strip():
            flaws["malformed lines"] += 1
