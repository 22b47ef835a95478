"""Requests such as "forget my name", and questions such as "did you delete my data?"."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tensorbro.english.clauses import Clause, clauses
from tensorbro.english.facts import MANY, Fact, key_of, mentions
from tensorbro.english.patterns import Patterns
from tensorbro.english.questions import asked
from tensorbro.english.statements import stated

_PATTERNS = Patterns("forgetting")
_REQUEST, _CHECK = _PATTERNS["REQUEST"], _PATTERNS["CHECK"]
_LOGGED = _PATTERNS["LOGGED"]
_SAME = {"address": "home", "work": "job", "surname": "name", "last name": "name"}


class Forgetting(NamedTuple):
    is_request: bool  # or it only asks whether that has been done
    is_plain: bool  # surely about the bot's memory: "remove my card" may be for a help desk
    about: tuple[Fact, ...] | None  # None is everything. A fact without a value is any of its key.
    is_vague: bool = False  # "that", which is whatever was last spoken of

    def among(self, known: Mapping[str, Sequence[str]]) -> list[Fact]:
        facts = [Fact(key, value) for key, values in known.items() for value in values]
        return [f for f in facts if self.about is None or any(_covers(a, f) for a in self.about)]


def forgetting(line: str, before: str = "") -> Forgetting | None:
    """`before` is the same person's last line."""
    found = [one for part in clauses(line) if part.is_meant and (one := _in_clause(part, before))]
    return found[0] if found else None


def asks_if_logged(line: str) -> bool:
    return any(part.match(_LOGGED) for part in clauses(line))


def _in_clause(clause: Clause, before: str) -> Forgetting | None:
    request = clause.match(_REQUEST)
    if not (parts := request or clause.match(_CHECK)):
        return None
    is_plain = "all" in parts or parts["verb"].plain.startswith("forg")
    about: tuple[Fact, ...] | None = None
    if "key" in parts:
        keys = (key_of(phrase) for phrase in parts["key"].plain.split(" and "))
        about = stated(f"my {parts['key'].typed}") or tuple(Fact(_SAME.get(k, k), "") for k in keys)
    elif "told" in parts:
        about = stated(parts["told"].typed)
    elif "asked" in parts:
        about = tuple(Fact(question.key, "") for question in asked(parts["asked"].typed + "?"))
    elif "perhaps" in parts:
        request = request if is_plain else None
    elif "all" not in parts:
        last = forgetting(before) if before else None
        if last and (last.about or not request):  # a mere "that" never erases everything
            return Forgetting(bool(request), is_plain, last.about)
        return Forgetting(bool(request), is_plain, stated(before), is_vague=True)
    return Forgetting(bool(request), is_plain, about)


def _covers(wanted: Fact, fact: Fact) -> bool:
    """`dog's name`, which is what "my dog" comes to, also covers having a dog."""
    if wanted.key == fact.key:
        return not wanted.value or fact.key not in MANY or mentions(fact.value, wanted.value)
    return (
        not wanted.value
        and fact.key == "has"
        and mentions(fact.value, wanted.key.partition("'")[0])
    )
