"""The facts that a speaker states about themselves.

A pattern must match a whole clause, so "I wish I had a dog" and "he thinks I'm Bob" match none.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from tensorbro.english import values
from tensorbro.english.clauses import Clause, clauses
from tensorbro.english.facts import MANY, Fact, key_of
from tensorbro.english.values import PATTERNS
from tensorbro.english.words import GRAMMAR, NAMES, PASSING, PEOPLE, is_word, singular

MAX_CLAUSE = 28  # words
MAX_VALUE = 80  # characters

_HIS_NAME, _AT_PLACE = PATTERNS["HIS_NAME"], PATTERNS["AT_PLACE"]
_SHORT_ANSWER, _BARE_AGE = PATTERNS["SHORT_ANSWER"], PATTERNS["BARE_AGE"]
_RULES: list[tuple[str, str, values.Test]] = [
    (rule.get("key", ""), PATTERNS.pattern(says), getattr(values, rule["value"]))
    for rule in PATTERNS.entries["rule"]
    for says in rule["says"]
]


@lru_cache(maxsize=256)
def stated(line: str) -> tuple[Fact, ...]:
    facts: list[Fact] = []
    for clause in clauses(line):
        if clause.is_meant and not clause.is_question and len(clause) <= MAX_CLAUSE:
            found = list(_in_clause(clause))
            facts += found if found or not facts else _carried_on(clause, facts)
    return tuple(fact for fact in facts if len(fact.value) <= MAX_VALUE)


def _in_clause(clause: Clause) -> Iterator[Fact]:
    for key, pattern, check in _RULES:
        found = clause.match(pattern)
        if not found or not (value := check(_without_foil(found["value"]))):
            continue
        holds = "not" not in found
        if "who" in found:
            key = key_of(f"{found['who'].plain} {key}")
        elif "key" in found:
            words = found["key"].plain.split()
            key = key_of(found["key"].plain)
            is_figure = singular(words[-1]) in PASSING and words[0] != "favorite"
            if is_figure or key.endswith("'s name") or key in ("name", "age"):
                return
            if set(words) & GRAMMAR - {"'s", "of"} or not _is_noun_phrase(words):
                return
        yield from _facts(key, value, holds)
        if "name" in found and holds and values.name(found["name"]):
            yield Fact(key_of(value.words[-1].plain), found["name"].typed)
        if found_at := clause.match(_AT_PLACE):
            where = {"job": "workplace", "studies": "school"}.get(key)
            if where and holds and (place := values.head(found_at["value"])):
                yield Fact(where, place.typed)
        return


def _is_noun_phrase(words: list[str]) -> bool:
    """Not `friend says Bob`, of "my friend says Bob is tall"."""
    return not any(word in PEOPLE and after != "'s" for word, after in pairwise(words))


def _without_foil(value: Clause) -> Clause:
    """`Chris`, of `Chris not Kris`."""
    found = value.match(r"(?P<value>.+?) not \S+")
    return found["value"] if found else value


def _facts(key: str, value: Clause, holds: bool) -> Iterator[Fact]:
    if key == "has" and value.words[0].plain == "no":
        yield Fact(key, value[1:].typed, holds=False)
    elif key in MANY and (both := value.match(r"(?P<first>.+?) (?:and|or) (?P<rest>.+)")):
        yield Fact(key, both["first"].typed, holds)
        yield from _facts(key, both["rest"], holds)
    else:
        yield Fact(key, value.typed, holds)


def _carried_on(clause: Clause, facts: list[Fact]) -> list[Fact]:
    """A clause that leans on the last fact: `his name is Kiwi`, or `23` and `from Leeds`."""
    last = facts[-1]
    named = clause.match(_HIS_NAME)
    if named and last.key == "has" and (name := values.name(named["value"])):
        return [Fact(key_of(last.value.split()[-1]), name.typed)]
    if not clause.follows or not last.holds:
        return []
    if last.key in ("home", "origin") and len(clause) <= 2 and clause.typed.istitle():
        return [Fact(last.key, f"{last.value}, {clause.typed}")] if values.thing(clause) else []
    if clause.match(r"\d{4}") and "'s" not in last.key and last.key not in ("name", "age"):
        return [Fact(last.key, f"{last.value}, {clause.typed}")]
    for opening in ("i", "i have" if last.key == "has" else "i am"):
        if found := [fact for fact in _in_clause(clause.after(opening)) if fact.key != "name"]:
            return found
    in_list = last.key in ("likes", "dislikes") and len(clause) <= 4 and values.thing(clause)
    if in_list and clause.words[0].plain not in GRAMMAR and not values.likely_name(clause):
        return list(_facts(last.key, clause, True))
    return []


def answer_to(key: str, line: str) -> Fact | None:
    """A bare `Chip` or `it's 21`, said when the talk is of `key`."""
    parts = [part for part in clauses(line) if not part.match(r"(?:that is )?(?:wrong|not .+)")]
    if not parts or parts[0].is_question or any(not part.is_question for part in parts[1:]):
        return None
    found = parts[0].match(_SHORT_ANSWER)
    value = _without_foil(found["value"] if found else parts[0])
    fits: Clause | None
    if key.endswith("name"):
        word = value.typed.lower()
        fits = values.likely_name(value) if word in NAMES or not found else values.called(value)
    elif key.endswith("age"):
        fits = (value.match(_BARE_AGE) or {}).get("value")
    elif key.endswith("job"):
        fits = values.job(value)
    elif key in ("home", "origin"):
        value = value[1:] if value.match("(?:in|from) .+") else value
        is_proper = value and (value.typed[0].isupper() or not is_word(value.words[0].plain))
        fits = (
            value
            if is_proper and values.name(value) == value and not values.describes(value)
            else None
        )
    else:
        is_plain = key not in MANY and len(value) <= 4 and value.words[0].plain not in GRAMMAR
        fits = values.lasting(value) if is_plain and (found or key.startswith("favorite")) else None
    return Fact(key, fits.typed) if fits and len(fits.typed) <= MAX_VALUE else None
