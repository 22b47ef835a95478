"""ELIZA (Weizenbaum, 1966): ranked keywords, decomposition and reassembly, by a script."""

import re
from collections import Counter, deque
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from tensorbro.responders import Reply
from tensorbro.responders.eliza_script import Keyword, Pattern, Script
from tensorbro.text.cleaning import clean

MAX_LINKS = 20  # a script whose links go round in a circle gets NONE
MAX_WORDS = 60  # of a clause
RECALL_TURNS = 4  # a memory can come back only at every fourth reply, from the third
_WORD = re.compile(r"\w+(?:['-]\w+|[.,:]\d+)*|[.,;:!?]")
_DELIMITERS = {*".,;:!?", "BUT"}
_CHARACTER_CODES = "0123456789?='???+ABCDEFGHI?.)???-JKLMNOPQR?$*??? /STUVWXYZ?,(???"


class Word(NamedTuple):
    key: str  # upper case, for matching
    shown: str


class Eliza:
    def __init__(self, script: Script) -> None:
        self.script = script
        self._uses: Counter[tuple[str, int]] = Counter()  # each rule gives its replies in turn
        self._memories: deque[str] = deque(maxlen=100)
        self._replies = 0

    def respond(self, turns: Sequence[str]) -> Reply | None:
        self._replies += 1
        words, stack = self._scan(turns[-1])
        if stack and stack[0].word == self.script.memory_keyword:
            self._memorize(words)
        if not stack and self._memories and self._replies % RECALL_TURNS == RECALL_TURNS - 1:
            return Reply(self._memories.popleft(), "eliza", 0.3, "something you said earlier")
        for keyword in [*stack, self.script.keywords["NONE"]]:
            if text := self._transform(keyword, words):
                confidence = 0.1 if keyword.word == "NONE" else 0.3
                return Reply(text, "eliza", confidence, f"the script's rule for {keyword.word}")
        return None

    def _scan(self, line: str) -> tuple[list[Word], list[Keyword]]:
        """The first clause with a keyword, substituted, and its keywords, highest rank first."""
        words: list[Word] = []
        stack: list[Keyword] = []
        for typed in _WORD.findall(clean(line)):
            if typed.upper() in _DELIMITERS:
                if stack:
                    break
                words = []
                continue
            keyword = self.script.keywords.get(typed.upper())
            if keyword and (keyword.rules or keyword.link) and keyword.word != "NONE":
                stack.insert(
                    0 if not stack or keyword.rank > stack[0].rank else len(stack), keyword
                )
            shown = keyword.substitute if keyword and keyword.substitute else typed
            words.append(Word(shown.upper(), shown))
        return words[:MAX_WORDS], stack

    def _transform(self, keyword: Keyword, words: list[Word]) -> str | None:
        """Follows links to a reply. None passes the turn to the next keyword."""
        for _ in range(MAX_LINKS):
            link = keyword.link
            for index, (pattern, reassemblies) in enumerate(keyword.rules):
                if (parts := self._decompose(pattern, words)) is None:
                    continue
                rule = (keyword.word, index)
                chosen = reassemblies[self._uses[rule] % len(reassemblies)]
                self._uses[rule] += 1
                link, text = chosen.link, _reassemble(chosen.template, parts)
                if not link:
                    return text  # which is empty for NEWKEY
                words = [Word(word.upper(), word) for word in text.split()] if text else words
                break
            if link not in self.script.keywords:
                return None
            keyword = self.script.keywords[link]
        return None

    def _decompose(self, pattern: Pattern, words: list[Word]) -> list[list[Word]] | None:
        """The words that each element takes. A 0 takes as few as it can."""

        @cache
        def ends(element: int, start: int) -> tuple[int, ...] | None:
            if element == len(pattern):
                return () if start == len(words) else None
            wanted = pattern[element]
            if isinstance(wanted, int):
                stops = [start + wanted] if wanted else list(range(start, len(words) + 1))
            else:
                stops = [start + 1] if start < len(words) and words[start].key in wanted else []
            for stop in (stop for stop in stops if stop <= len(words)):
                if (rest := ends(element + 1, stop)) is not None:
                    return stop, *rest
            return None

        stops = ends(0, 0)
        if stops is None:
            return None
        return [words[start:stop] for start, stop in zip((0, *stops), stops, strict=False)]

    def _memorize(self, words: list[Word]) -> None:
        rules = self.script.memory_rules
        pattern, template = rules[_hash(words[-1].key) % len(rules)]
        if parts := self._decompose(pattern, words):
            self._memories.append(_reassemble(template, parts))


def _reassemble(template: str, parts: list[list[Word]]) -> str:
    """A template in capitals gets the user's words in capitals too."""

    def part(number: re.Match[str]) -> str:
        words = parts[int(number[0]) - 1]
        return " ".join(word.key if template == template.upper() else word.shown for word in words)

    text = " ".join(re.sub(r"\b\d+\b", part, template).split())
    return text[:1].upper() + re.sub(r" (?=[.,?!])", "", text[1:])


def _hash(word: str) -> int:
    """0 to 3: the middle bits of the square of the word's last cell on an IBM 7094."""
    cell = 0
    for character in word[(len(word) - 1) // 6 * 6 :].ljust(6):
        cell = cell << 6 | _CHARACTER_CODES.find(character) % 64
    return (cell % 2**35) ** 2 >> 34 & 3
