"""A database to search, and the way between its values and the slots that stand for them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from tensorbro.english.words import GRAMMAR, is_word, meant
from tensorbro.files import RESOURCES, read_toml

Row = Mapping[str, str]
SLOT = re.compile(r"([a-z]+)slot(ly)?")
_WORD = re.compile(r"[^\W_]+")
_TURNS_DOWN = re.compile(r"(\b(not|no|except|but|than|hate|instead of)|n't)( \w+){0,2} $")
_OTHER_WORDS = read_toml(RESOURCES / "english/synonyms.toml")
_NO_MATTER = (
    r"\b(any ?|regardless of (the )?|(n't|not) (care|matter|mind)( about| what| which| the)* ){}\b"
)
_SYNONYMS = {
    value: re.compile(rf"\b({'|'.join(patterns)})\b")
    for value, patterns in _OTHER_WORDS["values"].items()
}


def label(field: str) -> str:
    """A field's name as one token."""
    return re.sub("[^a-z]", "", field.lower())


def normal(text: str) -> str:
    return " ".join(text.lower().split())


@dataclass
class Database:
    rows: list[dict[str, str]]  # by label
    informable: dict[str, list[str]]  # what users search by, and the values that they may ask for
    requestable: list[str]  # what else they may want to know of a row

    def search(self, wanted: Mapping[str, str]) -> list[Row]:
        return [r for r in self.rows if all(normal(r.get(f, "")) == v for f, v in wanted.items())]

    @cached_property
    def values(self) -> dict[str, str]:
        """The field of each value that users may search by."""
        listed = ((f, v) for f, values in self.informable.items() for v in values)
        stored = ((f, row.get(f, "")) for row in self.rows for f in self.informable)
        return {normal(value): field for field, value in (*listed, *stored) if value}

    @cached_property
    def value_pattern(self) -> re.Pattern[str]:
        longest_first = sorted(self.values, key=len, reverse=True) or ["\0"]
        return re.compile(rf"\b({'|'.join(map(re.escape, longest_first))})(ly|ern)?\b")

    @cached_property
    def _details(self) -> dict[str, str]:
        """The field of each name, address and so on, by its letters and digits alone."""
        fields = [field for field in self.requestable if field not in self.informable]
        pairs = ((row.get(field, ""), field) for row in self.rows for field in fields)
        forms = ((form, field) for value, field in pairs for form in _forms(value))
        return {form: field for form, field in forms if form}

    def details_in(self, text: str) -> Iterable[tuple[int, int, str]]:
        """Where the text has one, however it is spaced: `CB21UF` is `C.B 2, 1 U.F`."""
        words, reached = list(_WORD.finditer(text.lower())), 0
        for first, word in enumerate(words):
            for last in range(min(len(words), first + 14), first, -1) if first >= reached else ():
                if field := self._details.get("".join(w[0] for w in words[first:last])):
                    yield word.start(), words[last - 1].end(), field
                    reached = last
                    break

    def named_in(self, text: str) -> Row | None:
        names = [
            _squeezed(text[start:end]) for start, end, f in self.details_in(text) if f == "name"
        ]
        names = [name for name in names if len(name) > 5 or not is_word(name)]  # one is called Ask
        return next((row for row in self.rows if _forms(row.get("name", "")) & set(names)), None)

    def delexicalised(self, text: str) -> str:
        """`Cotto is cheap` becomes `nameslot is pricerangeslot`."""
        text = normal(text)
        for start, end, field in reversed(list(self.details_in(text))):
            text = f"{text[:start]}{field}slot{text[end:]}"
        return self.value_pattern.sub(
            lambda m: f"{self.values[m[1]]}slot{'ly' if m[2] == 'ly' else ''}", text
        )

    def respelled(self, text: str) -> str:
        """`chineese` becomes `chinese`, and `inexpensive` `cheap`."""
        text = normal(text)
        for value, pattern in _SYNONYMS.items():
            text = pattern.sub(value, text) if value in self.values else text
        return re.sub(
            r"[a-z]{4,}", lambda word: meant(word[0], self.values.keys()) or word[0], text
        )

    def asked_for(self, text: str) -> dict[str, list[str]]:
        """The values that a line names, by field, but for those that it turns down."""
        found: dict[str, list[str]] = {}
        text = self.respelled(text)
        for value in self.value_pattern.finditer(text):
            if not _TURNS_DOWN.search(text[: value.start()]):
                found.setdefault(self.values[value[1]], []).append(value[1])
        return found

    def left_open(self, text: str) -> list[str]:
        """The fields of "anywhere" and "I don't care about the price"."""
        names = {f: "|".join(_OTHER_WORDS["fields"].get(f, [f])) for f in self.informable}
        return [
            f
            for f, name in names.items()
            if re.search(_NO_MATTER.format(f"({name})"), normal(text))
        ]

    @cached_property
    def _fragments(self) -> set[str]:
        found = set()
        for row in self.rows:
            for field in set(self.requestable) - set(self.informable):
                words = _WORD.findall(row.get(field, "").lower())
                found |= {word for word in words if len(word) > 2 and not is_word(word)}
                found |= {f"{a} {b}" for a, b in pairwise(words) if not {a, b} & GRAMMAR}
        return found

    def gives_away(self, words: Sequence[str]) -> bool:
        """Whether delexicalised words still hold a number, or a piece of some row."""
        if any(re.search(r"[\d#]", word) or word in self.values for word in words):
            return True
        return bool({*words, *map(" ".join, pairwise(words))} & self._fragments)


def _squeezed(text: str) -> str:
    return "".join(_WORD.findall(text.lower()))


def _forms(value: str) -> set[str]:
    """`the gandhi` also goes by `gandhi`."""
    return {_squeezed(value), _squeezed(normal(value).removeprefix("the "))}
