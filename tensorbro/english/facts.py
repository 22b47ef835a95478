"""A fact about a speaker, and how to say it."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tensorbro.english.clauses import whole
from tensorbro.english.words import PEOPLE, PETS, singular

MANY = ("likes", "dislikes", "has")  # keys that hold several values at once
OPPOSITES = {"likes": "dislikes", "dislikes": "likes"}
# What to try where a key is not known: someone from Leeds may well live there.
NEAREST = {
    "home": "origin",
    "origin": "home",
    "job": "workplace",
    "workplace": "job",
    "school": "studies",
}
_SYNONYMS = {
    "full name": "name", "first name": "name", "real name": "name", "hometown": "origin",
    "home town": "origin", "city": "home", "town": "home", "country": "home", "location": "home",
    "occupation": "job", "profession": "job", "career": "job", "line of work": "job",
    "employer": "workplace", "company": "workplace", "major": "studies", "degree": "studies",
    "subject": "studies", "study": "studies", "field": "studies", "university": "school",
    "college": "school", "hobby": "likes", "interest": "likes", "like": "likes",
    "dislike": "dislikes", "passion": "likes",
}  # fmt: skip
_SAYINGS = {
    "age": "{you're} {} years old",
    "home": "{you} live in {}",
    "origin": "{you're} from {}",
    "workplace": "{you} work at {}",
    "studies": "{you} study {}",
    "school": "{you} go to {}",
    "likes": "{you} like {}",
    "dislikes": "{you} don't like {}",
    "has": "{you} have {}",
}
_OF_OTHERS = {"age": "is {}", "home": "lives in {}", "job": "is {}"}
_FIRST_PERSON = {"you": "I", "you're": "I'm", "your": "my"}
_SWAPS = {"my": "your", "me": "you", "myself": "yourself", "our": "your"}


class Fact(NamedTuple):
    key: str  # "name", "likes", "dog's name", "favorite color"
    value: str  # as it was typed
    holds: bool = True  # False where the speaker denies it


def key_of(phrase: str) -> str:
    """One key for `dogs name`, `dog 's name` and `Dog's name`; a dog or a sister is its name."""
    words = [word for word in whole(phrase).plain.split() if word not in ("'s", "s", "pet", "new")]
    words = [*map(singular, words)] or ["pet"]
    key = " ".join(words)
    if key in ("name", "first name") or words[-1] not in ("name", *_OF_OTHERS, *PETS, *PEOPLE):
        return "pet's name" if key == "name" and "pet" in phrase else _SYNONYMS.get(key, key)
    if words[-1] in PETS | PEOPLE:
        return key if words[0] == "favorite" else f"{key}'s name"
    is_owned = len(words) > 1 and words[-2] in PETS | PEOPLE
    return f"{' '.join(words[:-1])}'s {words[-1]}" if is_owned else _SYNONYMS.get(key, key)


def mentions(value: str, part: str) -> bool:
    """Whether every word of `part` is in the value: `a dog` is in `two black dogs`."""

    def words(text: str) -> set[str]:
        return set(map(singular, whole(text).plain.split())) - {"a", "an", "the", "any", "to"}

    wanted = words(part)
    return bool(wanted) and wanted <= words(value)


def listed(values: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(values[:-1]), values[-1]]))


def saying(key: str, values: Sequence[str], own: bool = False) -> str:
    """`you live in Oslo`, or `I live in Oslo` where the fact is the bot's own."""
    value = listed(values)
    owner, _, aspect = key.rpartition("'s ")
    template = _SAYINGS.get(key, "{your} {key} is {}")
    if key == "job" and re.match(r"(?i)(an?|the) |retired|unemployed", value):
        template = "{you're} {}"
    elif owner and aspect in _OF_OTHERS:
        key, template = owner, "{your} {key} " + _OF_OTHERS[aspect]
    elif key == "age" and value == "1":
        template = "{you're} {} year old"
    if not own:
        value = re.sub(r"\w+", lambda word: _SWAPS.get(word[0], word[0]), value)
    people = {word: first if own else word for word, first in _FIRST_PERSON.items()}
    return template.format(value, key=key, **people)


def sentence(words: str) -> str:
    return words[0].upper() + words[1:] + ("" if words[-1] in ".!?" else ".")


def in_own_words(facts: Mapping[str, Sequence[str]]) -> list[str]:
    """A sentence for each fact, in the first person."""
    return [sentence(saying(key, values, own=True)) for key, values in facts.items()]
