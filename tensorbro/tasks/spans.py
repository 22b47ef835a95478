"""Sequicity's two stages (Lei et al., 2018) as prompts and replies for the ordinary network.

The first stage speaks in the voice BELIEF, and writes what the user wants. The second speaks in
the voice for the number of matching rows, and writes a response with slots in it.
"""

import re
from collections.abc import Container, Sequence
from typing import NamedTuple

from tensorbro.tasks.database import Database
from tensorbro.text.cleaning import clean
from tensorbro.text.words import split_words

BELIEF = "belief"
MATCHES = ("no match", "one match", "many matches")
ANY = "dontcare"
# A word that the network does not know gets one of these for the turn, so it can be copied.
STAND_INS = [f"word{letter}x" for letter in "abcdefghij"]
MAX_WORDS = 45  # of a turn


class Belief(NamedTuple):
    wanted: dict[str, str]
    requested: tuple[str, ...] = ()

    @property
    def constraints(self) -> dict[str, str]:
        return {field: value for field, value in self.wanted.items() if value != ANY}

    def span(self) -> str:
        wanted = [f"{field}is {value}" for field, value in sorted(self.wanted.items())]
        return " ".join([*wanted, ";", *sorted(self.requested)])

    @classmethod
    def parse(cls, words: Sequence[str], database: Database) -> "Belief":
        wanted, _, requested = " ".join(words).partition(";")
        marks = "|".join(database.informable)
        _, *parts = re.split(rf"\b({marks})is\b", wanted)
        values = {
            f: re.sub(" ?- ?", "-", v.strip()) for f, v in zip(parts[::2], parts[1::2], strict=True)
        }
        known = [*database.requestable, *database.informable]
        asked = tuple(field for field in dict.fromkeys(known) if field in requested.split())
        return cls({field: value for field, value in values.items() if value}, asked)


def words_of(text: str) -> list[str]:
    """As the tokenizer would give them, but with their digits."""
    return [form.lower() for form in split_words(clean(text))]


def _turn(text: str) -> str:
    return " ".join(words_of(text)[-MAX_WORDS:])


def belief_prompt(before: Belief, response: str, said: str, database: Database) -> str:
    """A value that the database knows is followed by its field."""
    tagged = database.value_pattern.sub(
        lambda found: f"{found[1]} {database.values[found[1]]}tag", database.respelled(_turn(said))
    )
    return f"{tagged} | {_turn(response)} | {Belief(before.wanted).span()}"


def response_prompt(belief: Belief, response: str, said: str, database: Database) -> str:
    """No value is left in it, so what is learned of one cuisine holds for all."""
    shapes = {f: ANY if value == ANY else f"{f}slot" for f, value in belief.wanted.items()}
    heard = database.delexicalised(database.respelled(said))
    for field, value in belief.constraints.items():
        heard = re.sub(rf"\b{re.escape(value)}\b", f"{field}slot", heard)
    return f"{Belief(shapes, belief.requested).span()} | {_turn(heard)} | {_turn(response)}"


def matches_voice(count: int) -> str:
    return MATCHES[min(count, 2)]


def stand_ins(prompt: str, unknown: Container[str]) -> dict[str, str]:
    """A number is unknown too, as the tokenizer would hide its digits."""
    words = (w for w in words_of(prompt) if w.isalnum() and (w in unknown or not w.isalpha()))
    return dict(zip(dict.fromkeys(words), STAND_INS, strict=False))


def replaced(text: str, swaps: dict[str, str]) -> str:
    return " ".join(swaps.get(word, word) for word in words_of(text))
