"""Who the bot is: facts from a TOML file, a voice that the network has learned, or both."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tensorbro.english.facts import MANY, NEAREST, OPPOSITES, Fact, in_own_words, key_of, mentions
from tensorbro.english.questions import EVERYTHING, Question, asked, turns_back
from tensorbro.english.statements import stated
from tensorbro.errors import UserError
from tensorbro.files import RESOURCES, read_toml
from tensorbro.responders import Reply
from tensorbro.responders.memory import answer
from tensorbro.text.cleaning import one_line
from tensorbro.text.voices import nearest_voices, pick_voice

DEFAULT = RESOURCES / "tensorbro.toml"
INTRODUCTION = ("name", "age", "home", "job", "likes")


@dataclass(frozen=True)
class Persona:
    facts: dict[str, list[str]]
    voice: str = ""

    @property
    def name(self) -> str:
        return self.facts["name"][0]

    def sentences(self) -> list[str]:
        """What a prompt says of it. A voice alone needs none, as the prompt names the speaker."""
        return [] if self.voice and len(self.facts) == 1 else in_own_words(self.facts)

    def respond(self, turns: Sequence[str]) -> Reply | None:
        questions = [question for question in asked(turns[-1]) if question.of_bot]
        if turns_back(turns[-1]):
            questions += [Question(True, key) for key in _last_topic(turns)]
        introduction = {key: self.facts[key] for key in INTRODUCTION if key in self.facts}
        answers = [
            answer(q, introduction if q.key == EVERYTHING else self.facts) for q in questions
        ]
        text = " ".join(dict.fromkeys(filter(None, answers)))
        return Reply(text, "persona", 1.0, f"from {self.name}'s persona") if text else None

    def allows(self, reply: str) -> bool:
        """Whether the bot can say this and still be who it is."""
        return not any(map(self._contradicts, stated(reply)))

    def _contradicts(self, fact: Fact) -> bool:
        def among(key: str) -> bool:
            values = self.facts.get(key, ())
            return any(mentions(v, fact.value) or mentions(fact.value, v) for v in values)

        if not fact.holds:
            return among(fact.key)
        if fact.key in MANY:
            return among(OPPOSITES.get(fact.key, ""))
        key = fact.key if fact.key in self.facts else NEAREST.get(fact.key, "")
        return key in self.facts and not among(key)


def _last_topic(turns: Sequence[str]) -> list[str]:
    """What "and you?" asks: the fact that the user has just given, or was just asked for."""
    keys = [fact.key for fact in stated(turns[-1])]
    if not keys and len(turns) > 2:
        keys = [q.key for q in asked(turns[-2])] or [fact.key for fact in stated(turns[-3])]
    return keys[-1:]


class Personas:
    """Those on offer: the default, the TOML files in a folder, and the network's voices."""

    def __init__(self, folder: Path, voices: Sequence[str] = ()) -> None:
        self.voices = voices
        self.files = {"TensorBro": DEFAULT} | {p.stem: p for p in sorted(folder.glob("*.toml"))}

    def names(self) -> list[str]:
        return [*self.files, *self.voices]

    def named(self, name: str) -> Persona:
        """One of `names`, in any letter case. This opens no other file."""
        files = {stem.casefold(): path for stem, path in self.files.items()}
        if path := files.get(name.strip().casefold().removesuffix(".toml")):
            return self._read(path)
        if voice := pick_voice(name, self.voices):
            return Persona({"name": [re.sub(r" \(\w+\)$", "", voice)]}, voice)
        nearest = nearest_voices(name, self.names())
        raise UserError(f"There is no persona {name!r}. The nearest are: {nearest}.")

    def named_or_file(self, name: str) -> Persona:
        path = Path(name).expanduser()
        return self._read(path) if len(name) < 256 and path.is_file() else self.named(name)

    def _read(self, path: Path) -> Persona:
        facts = dict(_entries(read_toml(path), path))
        if "name" not in facts:
            raise UserError(f'{path} gives no name. Add a line such as: name = "Ada"')
        if "job" in facts and not re.match(r"(?i)(an?|the) |retired$|unemployed$", facts["job"][0]):
            article = "an" if facts["job"][0][0].lower() in "aeiou" else "a"
            facts["job"][0] = f"{article} {facts['job'][0]}"
        wanted = facts.pop("voice", [""])[0]
        voice = pick_voice(wanted or facts["name"][0], self.voices)
        if wanted and not voice:
            known = nearest_voices(wanted, self.voices) or "none"
            raise UserError(f"{path} asks for the voice {wanted!r}. This model has: {known}.")
        return Persona(facts, voice or "")


def _entries(table: dict[str, Any], path: Path) -> Iterator[tuple[str, list[str]]]:
    for name, value in table.items():
        if isinstance(value, dict):  # a heading, such as [persona], changes nothing
            yield from _entries(value, path)
            continue
        values = value if isinstance(value, list) else [value]
        if any(isinstance(item, list | dict | bool) for item in values):
            raise UserError(f"{path}: {name} must be text, a number, or a list of those.")
        if texts := [text for item in values if (text := one_line(str(item)))]:
            yield (
                "has" if name.lower() in ("has", "pets") else key_of(name.replace("_", " ")),
                texts,
            )
