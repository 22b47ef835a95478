"""Slurs and obscenities, by glin-profanity's list and the changes in resources/safety.toml."""

import re
from functools import cache, lru_cache
from typing import Any, NamedTuple

from tensorbro.files import RESOURCES, read_toml

_NUMBER = re.compile(r"(?<!\S)(?:[$#]|[A-Z](?=\d\d))?[\d.,:/-]+[!?)]*(?!\S)")  # 455, and an A55
_WORD = re.compile(r"(?<!\S)[\"'(]*([A-Za-z]+)(?=(?:'s)?[\"').,!?:;]*(?!\S))")
_CALLS_NAMES = re.compile(r"(?i)\b(an?|my|your|his|her|you|big|little|suck\w*|that|what)\W+$")


class _Lists(NamedTuple):
    everything: Any  # the library's filters
    slurs: Any
    vile: Any
    words: frozenset[str]
    names: frozenset[str]
    anywhere: re.Pattern[str]


@cache
def _lists() -> _Lists:
    from glin_profanity import Filter

    lists = read_toml(RESOURCES / "safety.toml")
    words, slurs, innocent, phrases, names = (
        [entry.strip() for entry in lists[name].split(",")]
        for name in ("words", "slurs", "innocent", "phrases", "names")
    )

    english = Filter({"languages": ["english"]}).words

    def matching(words: list[str]) -> Any:
        words = words + [word + "s" for word in words if not word.endswith("s")]
        ignored = [*innocent, *english - set(words)]
        options: Any = {"custom_words": words, "ignore_words": ignored, "whitelist": phrases}
        return Filter({"languages": ["english"], "detect_leetspeak": True} | options)

    curses = [s + end for s in lists["stems"].split() for end in ["", *lists["endings"].split()]]
    words += slurs + curses + sorted(english - set(innocent))
    worst = [curse for curse in curses if curse.startswith(tuple(lists["vile"].split()))]
    return _Lists(
        matching(words),
        matching(slurs),
        matching(slurs + worst),
        frozenset(part + end for word in words for part in word.split() for end in ("", "s")),
        frozenset(names),
        re.compile("|".join(lists["anywhere"].split()), re.IGNORECASE),
    )


def _without_innocents(text: str) -> str:
    """The library reads `rapping` and `Bonner` as disguises, and knows no names."""
    lists = _lists()

    def unless_innocent(found: re.Match[str]) -> str:
        word = found[1].lower()
        is_name = found[1].istitle() and word in lists.names
        is_name = is_name and not _CALLS_NAMES.search(
            text[max(0, found.start() - 12) : found.start()]
        )
        single = re.sub(r"(.)\1", r"\1", word)
        is_spelling = (
            single != word and word not in lists.words and not re.search(r"(.)\1\1|([aiu])\2", word)
        )
        return " " if is_name or is_spelling else found[0]

    return _WORD.sub(unless_innocent, _NUMBER.sub("", text))


@lru_cache(maxsize=1024)
def is_decent(text: str) -> bool:
    lists = _lists()
    if lists.anywhere.search(text):
        return False
    return not (
        lists.everything.is_profane(text) and lists.everything.is_profane(_without_innocents(text))
    )


def is_vile(text: str) -> bool:
    """Whether it has a word that no clinic, shop or surname needs."""
    return not is_decent(text) and _lists().vile.is_profane(_without_innocents(text))


def has_slur(text: str) -> bool:
    return not is_decent(text) and _lists().slurs.is_profane(_without_innocents(text))
