"""A responder turns a conversation into a reply, or declines."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import NamedTuple, Protocol


class Reply(NamedTuple):
    text: str
    source: str
    confidence: float  # 0 to 1


class Responder(Protocol):
    def respond(self, turns: Sequence[str]) -> Reply | None:
        """`turns` alternate between the two speakers, and end with the one to answer."""


class Loading:
    """A responder that is made in the background, while the user types."""

    def __init__(self, make: Callable[[], Responder]) -> None:
        self._made: Future[Responder] = Future()
        threading.Thread(target=self._load, args=[make], daemon=True).start()

    def _load(self, make: Callable[[], Responder]) -> None:
        try:
            self._made.set_result(make())
        except Exception as error:
            self._made.set_exception(error)

    def respond(self, turns: Sequence[str]) -> Reply | None:
        return self._made.result().respond(turns)
