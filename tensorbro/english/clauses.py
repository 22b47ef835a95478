"""A line as clauses in standard spelling, for patterns to match, with the way back to its text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from tensorbro.english.words import spelled_out

MAX_LINE = 1000  # characters; the rules read no further
_TOKEN = re.compile(
    r"(?:mrs?|ms|dr|st|prof)\.|(?:[a-z]\.){2,}|[\w.+-]+@\w[\w.-]*\w|[:;][-']?[dpo](?!\w)"
    r"|(?:\w|[\u0300-\u036f\u0900-\u0dff]|(?<=\w)['/&-](?=\w)|(?<=\d)[.,:](?=\d))+(?:\+\+|#)?"
    r"|[.!?;,&\"—–]|-+",
    re.IGNORECASE,
)
_APOSTROPHES = str.maketrans("‘’ʼ´`“”", "'''''\"\"")
_WH = r"(?:what|who|where|when|why|how|which)"
_AUXILIARY = r"(?:am|is|are|was|were|do|does|did|can|could|will|would|should|have|may)"
_ASKS = re.compile(rf"{_WH}\b|{_AUXILIARY} (?:not )?(?:i|you|we|my|your|it|he|she|they|that|the)\b")
_NEW_CLAUSE = re.compile(
    rf"(?:and|but|so|because) (?:i|my|we|you|your|his|her|he|she|it|{_WH}|{_AUXILIARY}|not|from"
    r"|live|work|study|like|love|hate|a|an|\d+)\b"
)
_RUN_ON = re.compile(rf"{_WH} (?:{_AUXILIARY}|old|about)\b|nice to meet|(?:do|are) you\b")
_OPENING = re.compile(
    r"(?:(?:hi|hello|hey|heya|hiya|yo|howdy)(?: there)?|good (?:morning|evening|afternoon)|well|oh"
    r"|ok|okay|so|and|but|because|also|actually|no|nope|nah|yes|yeah|yep|sorry|oops|wait|um+|uh+"
    r"|hm+|btw|fyi|by the way|anyway|lol|haha|please|now|just|honestly|tbh|like i said|guess what"
    r"|i mean(?= i | my )|remember(?: that)?(?= i | my )|i (?:said|told you)(?: that)?(?= i | my )"
    r")(?: |$)"
)
_CLOSING = re.compile(
    r"(?:^| )(?:lol|haha+|btw|by the way|too|as well|also|now|right now|these days|nowadays|again"
    r"|please|actually|though|tho|anyway|then|exactly|currently|at the moment|a lot|so much"
    r"|very much|anymore|any more|tbh|thanks|buddy|mate|dude)$"
)
_HEARSAY = re.compile(
    r"(?:if|unless|suppose|imagine|pretend|say|maybe|perhaps|what if|let 's)\b"
    r"|(?!i\b)(?:\S+ ){1,3}(?<!\bi )(?:say|says|said|thinks|thought)\b"
)


_compiled = cache(re.compile)


class Word(NamedTuple):
    plain: str
    start: int
    end: int


@dataclass(frozen=True)
class Clause:
    """A run of words: `plain` for patterns, and `typed` as the user wrote it."""

    line: str
    words: tuple[Word, ...]
    is_question: bool = False
    is_meant: bool = True  # not supposed, quoted or reported
    follows: bool = False  # another clause of its sentence comes before it

    def __len__(self) -> int:
        return len(self.words)

    def __getitem__(self, part: slice) -> "Clause":
        return replace(self, words=self.words[part])

    @cached_property
    def plain(self) -> str:
        return " ".join(word.plain for word in self.words)

    @property
    def typed(self) -> str:
        return self.line[self.words[0].start : self.words[-1].end] if self.words else ""

    def match(self, pattern: str) -> dict[str, "Clause"] | None:
        """The named groups, where the pattern matches the whole clause. "" is all of it."""
        found = _compiled(pattern).fullmatch(self.plain)
        if not found:
            return None
        named = (name for name, text in found.groupdict().items() if text)
        spans = {name.rstrip("0123456789"): found.span(name) for name in named}
        return {"": self} | {
            name: self[self.plain.count(" ", 0, start) : self.plain.count(" ", 0, end) + 1]
            for name, (start, end) in spans.items()
        }

    def after(self, opening: str) -> "Clause":
        """The clause with words put before it that the speaker left out."""
        place = self.words[0].start
        return replace(self, words=(*(Word(w, place, place) for w in opening.split()), *self.words))

    def trimmed(self) -> "Clause":
        """Without the likes of "well" before it and "lol" after it."""
        clause = self
        while opening := _OPENING.match(clause.plain):
            clause = clause[len(opening[0].split()) :]
        while closing := _CLOSING.search(clause.plain):
            clause = clause[: -len(closing[0].split())]
        return clause


def _tokens(line: str) -> Iterator[Word]:
    for token in _TOKEN.finditer(line[:MAX_LINE].translate(_APOSTROPHES)):
        if token[0][0] != ":" and not (token[0][0] == ";" and token[0][1:]):  # or it is a smiley
            may_be_name = token.start() > 0 and token[0].istitle()  # Zou is no slip for you
            plain = ("and",) if token[0] == "&" else spelled_out(token[0], not may_be_name)
            yield from (Word(word, *token.span()) for word in plain)


def whole(line: str) -> Clause:
    """All the line's words, without its punctuation."""
    return Clause(line, tuple(word for word in _tokens(line) if _is_word(word)))


def _is_word(word: Word) -> bool:
    return word.plain[0].isalnum() or word.plain == "'s"


@lru_cache(maxsize=256)
def clauses(line: str) -> tuple[Clause, ...]:
    found: list[Clause] = []
    sentence: list[Word] = []
    for word in [*_tokens(line), Word(".", 0, 0)]:
        if word.plain in ".!?;":
            found += _sentence(line, sentence, word.plain == "?")
            sentence = []
        else:
            sentence.append(word)
    return tuple(found)


def _sentence(line: str, words: list[Word], asks: bool) -> Iterator[Clause]:
    runs: list[list[Word]] = [[]]
    for index, word in enumerate(words):
        ahead = " ".join(w.plain for w in words[index : index + 3])
        if _is_word(word):
            if runs[-1] and _opens_clause(ahead, Clause(line, tuple(runs[-1]))):
                runs.append([])
            runs[-1].append(word)
        elif word.plain != '"':
            runs.append([])
    parts = [part for run in runs if (part := Clause(line, tuple(run)).trimmed())]
    is_meant = not (words and words[0].plain == '"')
    is_meant = is_meant and not any(_HEARSAY.match(part.plain) for part in parts)
    tagged = asks and parts and re.fullmatch(r"right|(\w+ )(not )?(i|it)", parts[-1].plain)
    for index, part in enumerate(parts):
        is_question = bool(tagged or _ASKS.match(part.plain) or (asks and part is parts[-1]))
        yield replace(part, is_question=is_question, is_meant=is_meant, follows=index > 0)


def _opens_clause(ahead: str, so_far: Clause) -> bool:
    """At a conjunction, or where someone runs on: `hi im sam whats ur name`."""
    if _NEW_CLAUSE.match(ahead):
        return True
    if _RUN_ON.match(ahead):
        return bool(re.match(r"(i (am|live|like|love)|my \w+ is) ", so_far.trimmed().plain))
    is_subject = ahead.startswith(("i ", "my "))
    return is_subject and bool(so_far.trimmed().match(r"(my name is|i am) (?!sure|afraid|glad)\S+"))
