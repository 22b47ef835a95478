"""A domain: a TOML file of intents, slots, questions and responses, and its Python actions."""

import re
import runpy
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from tensorbro.english.clauses import whole
from tensorbro.errors import UserError
from tensorbro.files import read_toml
from tensorbro.settings import Settings
from tensorbro.store import Store

SHIPPED = Path(__file__).with_name("domains")
KINDS = ("choice", "time", "number", "text")


@dataclass
class Context:
    """What an action is given besides its slots."""

    user: str
    now: datetime
    store: Store
    settings: Settings
    replaces: dict[str, Any] = field(default_factory=dict)  # its own result, on a correction
    line: str = ""  # what the user has just said


@dataclass
class Slot:
    name: str
    kind: str = "text"
    question: str = ""  # a slot with none is optional
    after: list[str] = field(default_factory=list)  # words that come before its value
    values: Any = ()  # of a choice: a list, or the name of a function that gives one


@dataclass
class Intent:
    name: str
    domain: "Domain"
    examples: list[str]
    responses: dict[str, str]
    slots: list[Slot]
    action: str = ""
    unless: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._examples, self._unless = ([*map(_phrase, p)] for p in (self.examples, self.unless))

    def fit(self, plain: str) -> int:
        """The length of the longest example that a line holds, or 0."""
        if any(phrase.search(plain) for phrase in self._unless):
            return 0
        return max((p.pattern.count(" ") + 1 for p in self._examples if p.search(plain)), default=0)

    def choices(self, slot: Slot, context: Context) -> list[str]:
        values = (
            self.domain.call(slot.values, context) if isinstance(slot.values, str) else slot.values
        )
        return [*map(str, values)]


def _phrase(example: str) -> re.Pattern[str]:
    """An example's words in order, with up to two others between each two."""
    words = [word for word in whole(example).plain.split() if word not in ("a", "an", "the")]
    return re.compile(r"\b" + r"(?: \S+){0,2} ".join(map(re.escape, words)) + r"\b")


class Domain:
    def __init__(self, path: Path) -> None:
        self.path = path
        table = read_toml(path)
        self.offer = str(table.get("offer", path.stem))
        script = table.get("actions")
        self._functions = runpy.run_path(str(path.parent / str(script))) if script else {}
        self._announce = table.get("announce", "")
        intents = table.get("intents")
        if not intents or not isinstance(intents, dict):
            raise UserError(f"{path} declares no intent. {SHIPPED / 'bus.toml'} is an example.")
        self.intents = [self._intent(name, entries) for name, entries in intents.items()]
        named = [self._announce, *(intent.action for intent in self.intents)]
        named += [s.values for i in self.intents for s in i.slots if isinstance(s.values, str)]
        if missing := [name for name in named if name and name not in self._functions]:
            raise UserError(f"{path} names the function {missing[0]}, which its actions lack.")

    def _intent(self, name: str, entries: Any) -> Intent:
        try:
            slots = [Slot(key, **slot) for key, slot in entries.get("slots", {}).items()]
            lists = [entries["examples"], entries.get("unless", []), *(s.after for s in slots)]
            if not all(isinstance(one, list) for one in lists) or not all(map(whole, lists[0])):
                raise ValueError("examples, unless and after are lists of phrases")
            if any(slot.kind not in KINDS for slot in slots):
                raise ValueError(f"a slot's kind is one of {', '.join(KINDS)}")
            responses = dict(entries["responses"])
            return Intent(name, self, **entries | {"slots": slots, "responses": responses})
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
            raise UserError(f"{self.path}, intent {name}: {cause.rpartition('() ')[2]}.") from None

    def call(self, function: str, context: Context, **slots: Any) -> Any:
        action: Callable[..., Any] = self._functions[function]
        return action(context, **slots)

    def announcements(self, context: Context) -> list[str]:
        return self.call(self._announce, context) if self._announce else []


def domains(settings: Settings) -> list[Domain]:
    names = [name.strip() for name in settings.DOMAINS.split(",") if name.strip()]
    shipped = {path.stem: path for path in SHIPPED.glob("*.toml")}
    return [Domain(shipped.get(name) or Path(name).expanduser()) for name in names]
