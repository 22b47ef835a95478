"""Questions about a speaker's facts. Each pattern serves both "where do I" and "where do you"."""

import re
from functools import lru_cache
from typing import NamedTuple

from tensorbro.english.clauses import Clause, clauses
from tensorbro.english.facts import key_of
from tensorbro.english.patterns import Patterns
from tensorbro.english.words import is_job, is_name

EVERYTHING = "everything"
WHO_IS = "who is"
_QUESTION = re.compile(
    r"((who|what|when|where|why|how|which)('?s)?|am|is|are|was|were|do|does|did|can|could|will"
    r"|would|should)(\s|$)",
    re.IGNORECASE,
)


class Question(NamedTuple):
    of_bot: bool
    key: str
    guess: str = ""  # what a yes-or-no question proposes


_PATTERNS = Patterns("questions")
_LEAD_IN, _REQUEST, _TURNS_BACK = (_PATTERNS[name] for name in ("LEAD_IN", "REQUEST", "TURNS_BACK"))
_PEOPLE = {
    "user": {"AM_I": "am i|i am", "DO_I": "(do )?i", "I": "i", "ME": "me", "MY": "my"},
    "bot": {"AM_I": "are you|you are", "DO_I": "(do )?you", "I": "you", "ME": "you", "MY": "your?"},
}
_RULES = [
    (who == "bot", key, _PATTERNS.pattern(asks, **words))
    for who, words in _PEOPLE.items()
    for key, asks in [*_PATTERNS.entries["either"].items(), *_PATTERNS.entries[who].items()]
]


@lru_cache(maxsize=256)
def asked(line: str) -> tuple[Question, ...]:
    found = []
    for clause in clauses(line):
        lead_in = clause.match(_LEAD_IN)
        question = _question(clause) if clause.is_question or clause.match(_REQUEST) else None
        if question := question or (_question(lead_in["rest"]) if lead_in else None):
            found.append(question)
    return tuple(found)


def _question(clause: Clause) -> Question | None:
    for of_bot, key, pattern in _RULES:
        if not (parts := clause.match(pattern)):
            continue
        guess = parts.get("guess") or parts.get("job") or parts.get("name")
        if "job" in parts and not is_job(parts["job"].words[-1].plain):
            continue
        if "name" in parts and not is_name(parts["name"].typed):
            continue
        if "who" in parts:
            key = key_of(f"{parts['who'].plain} {key}")
        elif "kind" in parts:
            key = key_of(f"favorite {parts['kind'].plain}")
        elif "key" in parts:
            key = key_of(parts["key"].plain)
        return Question(of_bot, key, guess.typed if guess else "")
    return None


def turns_back(line: str) -> bool:
    """Whether the line ends by asking "and you?"."""
    last = clauses(line)[-1:]
    return bool(last and last[0].match(_TURNS_BACK) and (last[0].is_question or last[0].follows))


def with_ending(turn: str) -> str:
    """People type `how are you`, but in a punctuated corpus only a speaker cut short stops so."""
    if not turn[-1:].isalnum():
        return turn
    return turn + ("?" if _QUESTION.match(turn) else ".")
