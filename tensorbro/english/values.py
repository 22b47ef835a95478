"""Whether some words can be the value of a fact. Each test gives the part that is, or None."""

import re
from collections.abc import Callable

from tensorbro.english.clauses import Clause
from tensorbro.english.patterns import Patterns
from tensorbro.english.words import GRAMMAR, NAMES, STATES, is_job, is_name, is_state, is_word

MAX_WORDS = 7

PATTERNS = Patterns("statements")
_VAGUE = re.compile(rf"\b{PATTERNS['VAGUE']}\b")
_TAIL = re.compile(rf" {PATTERNS['TAIL']}\b.*")
_GREETS = re.compile(r"\W*(hi|hello|hey|yo|good|\S+ here)\b", re.IGNORECASE)

Test = Callable[[Clause], Clause | None]


def describes(value: Clause) -> bool:
    return any(is_state(word) for word in value.plain.split())


def name(value: Clause) -> Clause | None:
    """After "my name is": the words up to the first that is no part of a name."""
    ends = (index for index, word in enumerate(value.words) if word.plain in GRAMMAR)
    found = value[: next(ends, len(value))]
    if not 0 < len(found) <= 4:
        return None
    first = found[:1].typed
    is_remark = first in STATES or (len(value) > 1 and is_state(first))  # ... hard to spell
    return None if is_remark and first.islower() else found


def likely_name(value: Clause) -> Clause | None:
    """After "I am": every word must look like a name."""
    if value.match(r"(mrs?|ms|dr|miss|prof)\.? \S+"):
        return value
    typed = value.typed.split()
    return value if len(typed) <= 3 and all(map(is_name, typed)) else None


def called(value: Clause) -> Clause | None:
    """After "call me", which "back", "later" and "crazy" also follow."""
    return value if name(value) == value and len(value) <= 2 and not describes(value) else None


def greeter(value: Clause) -> Clause | None:
    """After "this is", which more often points at something else."""
    first = value.words[0].plain
    is_likely = _GREETS.match(value.line) and (first in NAMES or not is_word(first))
    return likely_name(value) if is_likely else None


def anything(value: Clause) -> Clause | None:
    """A favourite may be any words at all: `It`, `Let It Be`."""
    return value if len(value) <= MAX_WORDS and not value.match("you|that|this") else None


def thing(value: Clause) -> Clause | None:
    return value if 0 < len(value) <= MAX_WORDS and not _VAGUE.search(value.plain) else None


def head(value: Clause) -> Clause | None:
    """`Berlin`, of `Berlin with my sister`."""
    return thing(value[: len(_TAIL.sub("", value.plain).split())])


def proper(value: Clause) -> Clause | None:
    return head(value) if value.typed[0].isupper() else None


def place(value: Clause) -> Clause | None:
    found = head(value)
    figurative = r"(the )?(fear|hope|peace|denial|past|present|moment|future|hell|pain|sin)"
    return None if found is None or found.match(figurative) else found


def subject(value: Clause) -> Clause | None:
    found = head(value)
    manner = r"(for|at|in|on|with|every|all|a|an|hard|too|late|tonight|today|tomorrow|until)\b.*"
    return None if found is None or found.match(manner) else found


def job(value: Clause) -> Clause | None:
    found = value.match(r"(?P<title>.+?)( (at|in|for|from|by|with) .+)?")
    return thing(found["title"]) if found and is_job(found["title"].words[-1].plain) else None


def lasting(value: Clause) -> Clause | None:
    """After "my car is": `a blue Volvo` lasts, and `broken` or `making a noise` does not."""
    if value.match("black|white|blue|green"):
        return value
    is_passing = value.typed.islower() and (describes(value[:1]) or describes(value[-1:]))
    is_remark = value.match(r"(so|too|very|to|all|a bit|about|like|no|such)\b.*")
    return None if is_passing or is_remark else thing(value)
