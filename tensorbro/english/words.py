"""What kind of word a word is, from resources/english/words.toml and an English dictionary."""

import re
from collections.abc import Collection
from functools import cache, lru_cache

from rapidfuzz import process
from rapidfuzz.distance import OSA

from tensorbro.files import RESOURCES, read_toml

_LISTS = read_toml(RESOURCES / "english/words.toml")
STATES, NAMES, GRAMMAR, JOBS, PETS, PEOPLE, PASSING = (
    frozenset(_LISTS[name].split())
    for name in ("states", "names", "grammar", "jobs", "pets", "people", "passing")
)
_KEYWORDS = _LISTS["keywords"].split()
_SPELLED_OUT: dict[str, str] = _LISTS["spelled_out"]
_ENDINGS = {"n't": "not", "'m": "am", "'re": "are", "'ve": "have", "'ll": "will", "'d": "would"}
_CONTRACTION = re.compile(r"(.+?)(n't|'(?:m|re|ve|ll|d|s))")
_TAKES_IS = {"it", "he", "she", "that", "there", "what", "who", "where", "when", "why", "how"}
_ADJECTIVE = re.compile(r"\w\w(ed|ing|ful|less|ous|ive|ble|ish|ic|ese|ent|ant|est)$")


@cache
def _dictionary() -> Collection[str]:
    from spellchecker import SpellChecker

    return SpellChecker().word_frequency.dictionary


def is_word(word: str) -> bool:
    return word in _dictionary()


def meant(word: str, choices: Collection[str]) -> str | None:
    """The choice that is one slip of the fingers away, unless the word is English as it stands."""
    if len(word) < 3 or not word.isalpha():
        return None
    found = process.extractOne(word, choices, scorer=OSA.distance, score_cutoff=1)
    return found[0] if found and (found[1] == 0 or not is_word(word)) else None


@lru_cache(maxsize=1 << 17)
def spelled_out(typed: str, slips: bool = True) -> tuple[str, ...]:
    """`Whats` is `what is`, `ur` is `your` and `nmae` is `name`."""
    word = typed.lower()
    if word in _SPELLED_OUT:
        return tuple(_SPELLED_OUT[word].split())
    if parts := _CONTRACTION.fullmatch(word):
        stem = spelled_out(parts[1], slips)
        return (*stem, _ENDINGS.get(parts[2]) or ("is" if stem[-1] in _TAKES_IS else "'s"))
    return (slips and word not in GRAMMAR and meant(word, _KEYWORDS) or word,)


def singular(word: str) -> str:
    if len(word) < 4 or word.endswith(("ss", "us", "is")):
        return word
    return word[:-3] + "y" if word.endswith("ies") else word.removesuffix("s")


def is_state(word: str) -> bool:
    """Whether "I am <word>" describes the speaker: tired, Irish, cooking."""
    if word in STATES or word in NAMES:
        return word in STATES
    return bool(_ADJECTIVE.search(word)) and is_word(word)


def is_name(typed: str) -> bool:
    """Whether "I am <typed>" introduces the speaker."""
    word = typed.lower()
    if word in GRAMMAR or not word[0].isalpha() or is_state(word) or word in JOBS:
        return False
    if word in NAMES:
        return True
    if len(spelled_out(word, False)) > 1:  # She's
        return False
    if typed[0].isupper() and not typed.isupper():
        return not is_state(word.rpartition("-")[2])
    squeezed = {re.sub(r"(.)\1+", r"\1", word), re.sub(r"(.)\1\1+", r"\1\1", word)}  # sooo tiredd
    garbled = re.search(r"(in'?|ing|ed)$|\d", word) or meant(word, STATES)
    return len(word) > 2 and not garbled and not any(map(is_word, {word, *squeezed}))


def is_job(word: str) -> bool:
    return word in JOBS or word.endswith(("ologist", "trician"))
