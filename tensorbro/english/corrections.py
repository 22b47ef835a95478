"""Corrections such as "That's wrong. You should have said xyz", and which prompts they cover."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from tensorbro.english.clauses import Clause, clauses, whole
from tensorbro.english.patterns import Patterns
from tensorbro.english.words import meant, singular
from tensorbro.text.cleaning import one_line

ASK_FOR_LESSON = "Sorry. What should I have said?"

_PATTERNS = Patterns("corrections")
_TEACHES, _SAY_INSTEAD = _PATTERNS["TEACHES"], _PATTERNS["SAY_INSTEAD"]
_COMPLAINS, _BACKS_OUT = _PATTERNS["COMPLAINS"], _PATTERNS["BACKS_OUT"]
_NO_LESSON = _PATTERNS["NO_LESSON"]
_QUOTES = {'"': '"', "'": "'", "“": "”", "‘": "’", "«": "»"}


class Correction(NamedTuple):
    reply: str  # empty where the user only complains
    prompt: str = ""  # empty where it is the line that was answered wrongly


@lru_cache(maxsize=256)
def correction(line: str) -> Correction | None:
    words = whole(line + " x")  # so that a reply of only symbols, such as :), is there to match
    if found := words.match(_TEACHES):
        opening = words[: len(words) - len(found["reply"])]
        reply = _tidy(line[opening.words[-1].end :])
        if found["reply"][:-1].match(_NO_LESSON):
            return None
        if "prompt" in found:
            return Correction(reply, _tidy(_between(found["prompt"]))) if reply else None
        return Correction(reply if reply.strip(".?!") else "")
    if found := words[:-1].match(_SAY_INSTEAD):
        return Correction(_tidy(_between(found["reply"])))
    is_question = line.rstrip().endswith("?")
    return Correction("") if words[:-1].match(_COMPLAINS) and not is_question else None


def _between(part: Clause) -> str:
    """The words as typed, with the punctuation that touches them."""
    start, end = part.words[0].start, part.words[-1].end
    before, after = re.search(r"\S*$", part.line[:start]), re.match(r"\S*", part.line[end:])
    return (before[0] if before else "") + part.typed + (after[0].rstrip(",") if after else "")


def _tidy(text: str) -> str:
    text = re.sub(r"^\s*(?:[:,]\s|:(?=[\w\"'])|-+\s|\.\.\.)", "", one_line(text) + " ").strip()
    text = re.sub(r"(?i),? instead([.!]?)$", r"\1", text)
    for opening, closing in _QUOTES.items():
        if quoted := re.fullmatch(rf"{opening}(.+){closing}[.!]?", text):
            return quoted[1].strip()
    return text


def taught(turns: Sequence[str]) -> Correction | None:
    """What the last turn teaches, with the prompt that it is for, if the turns hold one."""
    found = _correction_at(turns)
    if found is None or found.prompt:
        return found
    for end in range(len(turns) - 2, 0, -2):
        earlier = _correction_at(turns[:end])
        if earlier is None or earlier.prompt:
            return found._replace(prompt=earlier.prompt if earlier else turns[end - 1])
    return found


def _correction_at(turns: Sequence[str]) -> Correction | None:
    found = correction(turns[-1])
    if found or len(turns) < 5 or turns[-2] != ASK_FOR_LESSON:
        return found
    parts = clauses(turns[-1])
    moves_on = not parts or parts[0].is_question or parts[0].match(_BACKS_OUT)
    return None if moves_on or likeness(turns[-1], turns[-5]) else Correction(_tidy(turns[-1]))


# ---- Close rewordings ----

_FILLER = re.compile(rf"(?<!\S){_PATTERNS['SPARE']}\b")
_FRAME = re.compile(_PATTERNS["KEPT"])
_EXTRA_SHARE = 1 / 3  # of the longer prompt's words that the shorter may lack


@lru_cache(maxsize=1 << 14)
def _gist(prompt: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    spaced = re.sub(r"(?<=\d)\s*[-+*/^]\s*(?=\d)", " ", prompt)
    plain = " ".join(part.plain for part in clauses(spaced)) or whole(spaced).plain
    words = [singular(word) for word in _FILLER.sub(" ", plain).split() or plain.split()]
    frame = [word for word in words if _FRAME.fullmatch(word)]
    numbers = [word for word in frame if not word.isalpha()]
    signs = re.findall(r"(?<=\d)\s*([-+*/^])\s*(?=\d)", prompt) if words else [prompt.strip()]
    rest = tuple(word for word in words if word not in frame)
    return (*sorted(set(frame) - set(numbers)), *numbers, *signs), rest


def likeness(first: str, second: str) -> float:
    """1 for the same prompt in other words, less with a word or so to spare, else 0."""
    (frame, words), (other_frame, others) = _gist(first), _gist(second)
    if frame != other_frame:
        return 0.0
    short, long = sorted([words, others], key=len)
    short = tuple(word if word in long else meant(word, long) or word for word in short)
    long = tuple(word if word in short else meant(word, short) or word for word in long)
    spare = 1 - len(short) / len(long) if long else 0.0
    return 1 - spare if Counter(short) <= Counter(long) and spare <= _EXTRA_SHARE + 1e-9 else 0.0
