"""A responder turns a conversation into a reply, or declines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, NamedTuple, Protocol, TypeVar

Allows = Callable[[str], bool]  # whether a text may be said


def anything(text: str) -> bool:
    return True


class Candidate(NamedTuple):
    text: str
    source: str
    score: float  # comparable only with the other candidates for the same reply


class Reply(NamedTuple):
    text: str
    source: str
    confidence: float  # 0 to 1
    reason: str = ""
    candidates: tuple[Candidate, ...] = ()  # best first


class Responder(Protocol):
    def respond(self, turns: Sequence[str]) -> Reply | None:
        """`turns` alternate between the two speakers, and end with the one to answer."""


R = TypeVar("R", bound=Responder)


@dataclass
class Screened:
    responder: Responder
    allows: Allows

    def respond(self, turns: Sequence[str]) -> Reply | None:
        reply = self.responder.respond(turns)
        return reply if reply and self.allows(reply.text) else None


@dataclass
class Deferred(Generic[R]):
    """A responder that is made when it is first needed, by when its network may have loaded."""

    make: Callable[[], R]

    @cached_property
    def made(self) -> R:
        return self.make()

    def respond(self, turns: Sequence[str]) -> Reply | None:
        return self.made.respond(turns)
