"""Reads an ELIZA script in the format of the 1966 paper's appendix."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from tensorbro.errors import UserError
from tensorbro.files import RESOURCES, decode_lines

DEFAULT = RESOURCES / "eliza.txt"

# Each element is a number of words (0 for any number), or the words that may stand there.
Pattern = tuple[int | frozenset[str], ...]


class Reassembly(NamedTuple):
    """A reply; a link; PRE, which has both; or NEWKEY, which has neither."""

    template: str = ""
    link: str = ""


@dataclass
class Keyword:
    word: str
    substitute: str = ""
    rank: int = 0
    link: str = ""  # followed where no rule matches
    rules: list[tuple[Pattern, list[Reassembly]]] = field(default_factory=list)


class _List(list[Any]):
    line = 0


class Script:
    def __init__(self, path: Path = DEFAULT) -> None:
        self.greeting = self.memory_keyword = ""
        self.keywords: dict[str, Keyword] = {}
        self.memory_rules: list[tuple[Pattern, str]] = []
        entries = [entry for entry in _lists(path) if isinstance(entry, _List) and entry]
        if entries and all(isinstance(item, str) for item in entries[0]):
            self.greeting = " ".join(entries.pop(0))
        self._tagged: dict[str, set[str]] = {}
        for read in (self._read_tags, self._read_entry):
            for entry in entries:
                try:
                    read(entry)
                except (ValueError, TypeError, IndexError, AttributeError):
                    raise UserError(f"{path}, line {entry.line}: this rule is malformed.") from None
        if "NONE" not in self.keywords:
            raise UserError(f"{path} has no NONE rule, which every ELIZA script needs.")

    def _read_tags(self, entry: _List) -> None:
        for before, item in zip(entry, entry[1:], strict=False):
            if isinstance(before, str) and before.upper() == "DLIST":
                for tag in _names(item):
                    self._tagged.setdefault(tag, set()).add(entry[0].upper())

    def _read_entry(self, entry: _List) -> None:
        word, *items = entry
        if word.upper() == "MEMORY" and isinstance(items[0], str) and items[0].isalpha():
            self.memory_keyword = items[0].upper()
            for rule in [items[1], *items[2:]]:
                pattern = self._pattern(rule[: rule.index("=")])
                self.memory_rules.append((pattern, _template(rule[rule.index("=") + 1 :], pattern)))
            return
        keyword = self.keywords[word.upper()] = Keyword(word.upper())
        rest = iter(items)
        for item in rest:
            if item == "=":
                keyword.substitute = next(rest, None).strip()  # type: ignore[union-attr]
            elif isinstance(item, str) and item.upper() == "DLIST":
                next(rest)
            elif isinstance(item, str):
                keyword.rank = int(item)
            elif item[0] == "=":
                keyword.link = item[1].upper()
            else:
                pattern = self._pattern(item[0])
                replies = [_reassembly(reply, pattern) for reply in [item[1], *item[2:]]]
                keyword.rules.append((pattern, replies))

    def _pattern(self, items: list[Any]) -> Pattern:
        if not isinstance(items, list):
            raise TypeError

        def element(item: Any) -> int | frozenset[str]:
            if isinstance(item, str):
                return int(item) if item.isdigit() else frozenset([item.upper()])
            if item[0].startswith("/"):
                return frozenset(w for tag in _names(item) for w in self._tagged.get(tag, ()))
            return frozenset(_names(item))

        return tuple(map(element, items))


def _names(items: list[str]) -> list[str]:
    """The words of `(*SAD UNHAPPY)` or `(/ FAMILY)`."""
    return " ".join(items).lstrip("*/").upper().split()


def _reassembly(items: list[Any], pattern: Pattern) -> Reassembly:
    if not isinstance(items, list):
        raise TypeError
    if items[0] == "=":
        return Reassembly(link=items[1].upper())
    if items[0].upper() == "PRE" and isinstance(items[1], list):
        return Reassembly(_template(items[1], pattern), items[2][1].upper())
    return Reassembly("" if _names(items) == ["NEWKEY"] else _template(items, pattern))


def _template(words: list[str], pattern: Pattern) -> str:
    template = " ".join(words)
    if any(not 1 <= int(number) <= len(pattern) for number in re.findall(r"\b\d+\b", template)):
        raise ValueError
    return template


def _lists(path: Path) -> _List:
    stack = [_List()]
    for number, line in enumerate(decode_lines(path.read_bytes(), path), 1):
        for token in re.findall(r"[()=]|[^\s()=]+", line.partition(";")[0].replace("’", "'")):
            if token == "(":
                stack.append(_List())
                stack[-1].line = number
                stack[-2].append(stack[-1])
            elif token != ")":
                stack[-1].append(token)
            elif len(stack) > 1:
                stack.pop()
            else:
                raise UserError(f"{path}, line {number}: a ) closes nothing.")
    if len(stack) > 1:
        raise UserError(f"{path}, line {stack[1].line}: a ( is never closed.")
    return stack[0]
