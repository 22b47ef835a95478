"""Reads the values of an intent's slots from one line."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from rapidfuzz.distance import OSA

from tensorbro.english.clauses import Clause, whole
from tensorbro.english.words import GRAMMAR
from tensorbro.tasks import times
from tensorbro.tasks.domain import Context, Intent, Slot

_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve"
_CUE_REACH = 3  # words before a value in which its cue may stand
_DENIED = re.compile(r"(?i)\bnot (at |on )?\S+( ?[ap]m)?")
_GENERIC = {
    "street",
    "road",
    "avenue",
    "square",
    "lane",
    "park",
    "station",
    "stop",
    "north",
    "south",
}


class Day(datetime):
    """A date that was given without an hour."""


class _Mention(NamedTuple):
    start: int
    end: int
    value: Any


class Found(NamedTuple):
    values: dict[str, Any]
    rest: set[str]  # the line's words that are no part of a value
    cues: dict[str, str]  # the word before each text


def read(
    intent: Intent, line: str, known: dict[str, Any], asked: Slot | None, context: Context
) -> Found:
    found: dict[str, Any] = {}
    cues = {}
    for slot in (slot for slot in intent.slots if slot.kind == "time"):
        text = _DENIED.sub(lambda m: " " * len(m[0]), line)
        bare = "at " if slot is asked and re.match(r"\d\d?([:.]\d\d)?\W*$", line) else ""
        if time := times.find(bare + text, context.now, known.get(slot.name)):
            moment, before = time.moment, known.get(slot.name)
            if not time.is_exact and type(before) is datetime:
                moment = datetime.combine(moment, before.time())
            elif not time.is_exact:
                moment = Day.combine(moment, moment.time())
            found[slot.name] = moment
            for start, end in time.spans:
                line = "" if bare else line[:start] + " " * (end - start) + line[end:]
    words = whole(line)
    plain = words.plain.split()
    rest = set(whole(_DENIED.sub(" ", line)).plain.split())
    for kind in ("choice", "number"):
        slots = [slot for slot in intent.slots if slot.kind == kind]
        mentions = {s.name: list(_mentions(s, plain, intent, context)) for s in slots}
        found |= _assigned(slots, mentions, plain, known, asked)
        rest -= {w for some in mentions.values() for m in some for w in plain[m.start : m.end]}
    for slot in (slot for slot in intent.slots if slot.kind == "text"):
        if parts := _text(slot, words, is_answer=slot is asked and not found):
            found[slot.name] = " ".join(parts["text"].typed.split())
            cues[slot.name] = parts["cue"].plain if "cue" in parts else ""
            rest -= {*parts["text"].plain.split(), *slot.after}
    return Found(found, rest, cues)


def _mentions(slot: Slot, plain: list[str], intent: Intent, context: Context) -> Iterator[_Mention]:
    if slot.kind == "number":
        named = {word: number for number, word in enumerate(_NUMBERS.split())}
        for index, word in enumerate(plain):
            if word in named or (word.isdecimal() and len(word) < 10):
                yield _Mention(index, index + 1, named[word] if word in named else int(word))
        return
    names = {value: whole(value).plain.split() for value in intent.choices(slot, context)}
    for value, name in names.items():
        # The whole name, or one word of it that no other has: "Whitman", of "Whitman and Forbes".
        others = {word for other, words in names.items() if other != value for word in words}
        own = [[word] for word in name if word not in others | GRAMMAR | _GENERIC]
        for wanted in [name, *own]:
            for start in range(len(plain) - len(wanted) + 1):
                if all(map(_is_like, plain[start:], wanted)):
                    yield _Mention(start, start + len(wanted), value)


def _is_like(typed: str, word: str) -> bool:
    return typed == word or (len(word) > 4 and OSA.distance(typed, word) <= 1)


def _assigned(
    slots: Sequence[Slot],
    mentions: dict[str, list[_Mention]],
    plain: list[str],
    known: dict[str, Any],
    asked: Slot | None,
) -> dict[str, Any]:
    """A value goes to the slot whose cue precedes it, else the one asked for, or an empty one."""
    found: dict[str, Any] = {}
    uncued, denied, reached = [], [], 0
    everything = {mention for some in mentions.values() for mention in some}
    for mention in sorted(everything, key=lambda m: (m.start, -m.end, str(m.value))):
        if mention.start < reached:
            continue
        before = plain[max(reached, mention.start - _CUE_REACH) : mention.start]
        reached = mention.end
        able = [slot for slot in slots if mention in mentions[slot.name]]
        cued = [slot for word in reversed(before) for slot in able if word in slot.after]
        if "not" in before or "instead" in before:
            denied += [slot for slot in able if known.get(slot.name) == mention.value]
        elif cued:
            found[cued[0].name] = mention.value
        else:
            uncued.append((mention.value, able))
    for value, able in uncued:
        free = [slot for slot in able if slot.name not in found and value not in found.values()]
        recent = [*known][::-1]
        free.sort(
            key=lambda s: (
                s not in denied,
                s is not asked,
                s.name in known and 1 + recent.index(s.name),
            )
        )
        found |= {slot.name: value for slot in free[:1]}
    return found


def _text(slot: Slot, words: Clause, is_answer: bool) -> dict[str, Clause] | None:
    cues = "|".join(map(re.escape, slot.after)) or "(?!)"
    opening = (
        rf"(?:(?:{cues}) )?"
        if is_answer
        else rf"(?:.*? )??(?P<cue>{cues}) (?!(?:add|set|make|create) (?:\S+ ){{0,2}}remind)"
    )
    return words.trimmed().match(opening + r"(?P<text>.+?)(?: instead)?")
