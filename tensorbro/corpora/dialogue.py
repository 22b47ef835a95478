"""What every reader of a corpus gives back."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple


class Turn(NamedTuple):
    speaker: str
    text: str


class Dialogue(NamedTuple):
    """Turns in order. A turn without text is a gap: no pair is made across it."""

    turns: list[Turn]
    split: str | None = None  # set where the source itself says train, valid or test


@dataclass(frozen=True)
class Source:
    """A corpus that has been found, and not yet read."""

    name: str  # a known name or an absolute path: what --data would take
    files: list[Path]
    read: Callable[[Counter[str]], Iterable[Dialogue]]  # counts the flaws that it passes over


class Pair(NamedTuple):
    """A reply and the turns that led to it, cleaned."""

    turns: tuple[str, ...]
    reply: str

    @property
    def prompt(self) -> str:
        return self.turns[-1]
