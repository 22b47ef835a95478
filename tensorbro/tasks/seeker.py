"""A trained network that finds a row for the user. What it says of a row comes from the row."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tensorbro.decoding.search import Search
from tensorbro.english.facts import listed, sentence
from tensorbro.responders import Reply
from tensorbro.responders.generator import Generator
from tensorbro.tasks import spans
from tensorbro.tasks.database import SLOT, Database, Row
from tensorbro.tasks.spans import BELIEF, Belief

DRAWS, TEMPERATURE = 48, 0.8
_DENIES = re.compile(
    r"\b(sorry|unfortunately|unable|afraid|apolog\w+|no(?! problem)|not|none|\w+n't|cannot)\b"
)
_COUNTS = re.compile(
    r"\b(two|three|four|five|six|seven|eight|nine|ten|both|eleven|twelve|fifteen)\b"
)
_ANOTHER = re.compile(
    r"(?i)\b(another( one| place| \w+)?|any others?|a different( one)?|something else)\b"
)
_CLOSING = re.compile(r"(?i)\b(thanks?|bye|goodbye|that'?s (all|it)|that (is|will be) all)\b")


@dataclass
class Seeker:
    database: Database
    generator: Generator
    belief: Belief = field(default_factory=lambda: Belief({}))
    response: str = ""  # the last, with its slots
    row: Row | None = None

    def respond(self, turns: Sequence[str]) -> Reply | None:
        said = turns[-1][-1000:]
        self.advance(said)
        values = self._values()
        words = self.generator.tokenizer.write(spans.words_of(self.response))
        text = re.sub(
            SLOT.pattern, lambda m: _shown(m[1].lower(), values) + (m[2] or ""), words, flags=re.I
        )
        text = re.sub(
            r"\b([Aa])n? (?=(\w))",
            lambda m: m[1] + ("n " if m[2] in "aeioAIO" else " "),
            text,
        )
        text = re.sub(r"(?i)\b(the) the\b", r"\1", text)
        return Reply(sentence(text), "task", 1.0, f"the belief span: {self.belief.span()}")

    def advance(self, said: str) -> None:
        """One turn: the new belief span, the search, and a response with slots."""
        before, self.belief = self.belief, self._believe(said)
        rows = self.database.search(self.belief.constraints)
        if named := self.database.named_in(said):
            rows = [named]
        elif self.row and self.belief.constraints == before.constraints:
            wants_another = _ANOTHER.search(said) and self.row in rows and not self.belief.requested
            self.row = rows[(rows.index(self.row) + 1) % len(rows)] if wants_another else self.row
            rows = rows if self.row in rows else [self.row]
        is_new_row = self.row not in rows
        self.row = (rows[0] if rows else None) if is_new_row else self.row
        prompt = spans.response_prompt(self.belief, self.response, said, self.database)
        search = self._search(prompt, spans.matches_voice(len(rows)))
        drawn = search.sample(DRAWS, np.random.default_rng(0), TEMPERATURE, 20, 0.95)
        found = [self.generator.tokenizer.words(h.ids) for h in drawn if h.finished]
        is_closing = bool(_CLOSING.search(said)) and self.belief[:2] == (before.wanted, ())
        fit = [words for words in found if self._is_true(words, len(rows), is_closing)]
        self.response = " ".join(_most_typical(fit)) if fit else self._plain_response()

    def _believe(self, said: str) -> Belief:
        prompt = spans.belief_prompt(self.belief, self.response, said, self.database)
        unknown = {
            w for w in spans.words_of(prompt) if self.generator.tokenizer.unknown_characters(w)
        }
        swaps = spans.stand_ins(prompt, unknown)
        [best] = self._search(spans.replaced(prompt, swaps), BELIEF).greedy()
        back = {stand_in: word for word, stand_in in swaps.items()}
        words = [back.get(word, word) for word in self.generator.tokenizer.words(best.ids)]
        belief = Belief.parse(
            [word for word in words if word not in spans.STAND_INS], self.database
        )
        return belief if self.database.named_in(said) else self._checked(belief, said)

    def _checked(self, belief: Belief, said: str) -> Belief:
        """A known value that the user names is taken whole. Of "this, or else that", the first
        that some row has."""
        belief.wanted.update(dict.fromkeys(self.database.left_open(said), spans.ANY))
        for name, values in self.database.asked_for(said).items():
            decoded = belief.wanted.get(name, "")
            choices = sorted(values, key=lambda value: value != decoded)
            available = [v for v in choices if self.database.search(belief.constraints | {name: v})]
            belief.wanted[name] = (available or choices)[0]
        return belief

    def _search(self, prompt: str, speaker: str) -> Search:
        model, tokenizer = self.generator.model, self.generator.tokenizer
        return Search(model, tokenizer, tokenizer.prompt([prompt]), tokenizer.voice(speaker))

    def _values(self) -> dict[str, str]:
        return {f: v for f, v in (self.row or self.belief.constraints).items() if v}

    def _is_true(self, words: list[str], matches: int, is_closing: bool) -> bool:
        """Whether a response can be filled, answers what was asked, and agrees with the search."""
        text = " ".join(words)
        named = [slot[1] for word in words if (slot := SLOT.fullmatch(word))]
        repeats = any(count > 1 for count in Counter(named).values())
        if repeats or not set(named) <= self._values().keys() or _COUNTS.search(text):
            return False
        if (
            self.database.gives_away(words)
            or not any(map(str.isalpha, words))
            or set(words) & set(spans.STAND_INS)
        ):
            return False
        if not matches:
            # "There is nothing in the north" must hold whatever else was asked for.
            stated = {name: self.belief.constraints[name] for name in named}
            is_so = not (stated and self.database.search(stated))
            return is_so and (is_closing or bool(_DENIES.search(text)))
        # "There are several in the north" is true only of what the user asked for.
        of_row = set(named) - self.belief.constraints.keys()
        if of_row and "name" not in named and not self.belief.requested:
            return False
        is_plural = matches == 1 and re.search(r"\b(several|there are|many|a few)\b", text)
        return (
            set(self.belief.requested) <= set(named) and not _DENIES.search(text) and not is_plural
        )

    def _plain_response(self) -> str:
        """For when the network drew nothing true."""
        if not self.row:
            return "sorry , there is no match for that . would you like something else ?"
        known = [f for f in self.belief.requested if f in self._values() and f != "name"]
        unknown = [f for f in self.belief.requested if f not in self._values()]
        parts = [f"the {f} is {f}slot" for f in known] + [f"i don't have the {f}" for f in unknown]
        return f"for nameslot , {listed(parts)} ." if parts else "how about nameslot ?"


def _shown(name: str, values: dict[str, str]) -> str:
    value = values[name]
    return (
        " ".join(word.capitalize() for word in value.split())
        if name == "name" and value.islower()
        else value
    )


def _most_typical(responses: list[list[str]]) -> list[str]:
    """The draw that shares most with the others: minimum Bayes risk (Kumar and Byrne, 2004)."""
    grams = [
        {tuple(words[i : i + n]) for n in (1, 2, 3, 4) for i in range(len(words) - n + 1)}
        for words in responses
    ]
    scores = [sum(len(own & other) / (len(own) + len(other)) for other in grams) for own in grams]
    return responses[int(np.argmax(scores))]
