"""A responder turns a conversation into a reply, or declines."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol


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
