"""Who is on the page, and the limits that they share."""

import hashlib
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from fastapi import HTTPException

from tensorbro.chat.bot import Bot
from tensorbro.chat.session import Session
from tensorbro.chat.transcript import Transcript
from tensorbro.console import say
from tensorbro.errors import UserError
from tensorbro.responders import Reply
from tensorbro.responders.persona import Persona
from tensorbro.speed import THREADS

MAX_MESSAGE = 500  # characters
MAX_REQUESTS, PER_SECONDS = 20, 10  # for each visitor
MAX_CONVERSATIONS = 200
IDLE_SECONDS = 30 * 60
MAX_EXCHANGES = 300  # after these, a new conversation begins


@dataclass
class Visitor:
    session: Session
    persona: str = ""
    requests: deque[float] = field(default_factory=lambda: deque(maxlen=MAX_REQUESTS))
    busy: threading.Lock = field(default_factory=threading.Lock)

    @property
    def exchanges(self) -> list[tuple[str, Reply]]:
        return self.session.conversation.exchanges

    def say(self, text: str) -> Reply:
        if len(self.exchanges) >= MAX_EXCHANGES:
            self.session.restart()
        return self.session.say(text)

    def leave(self) -> None:
        try:
            self.session.close()
        except UserError as error:
            say(str(error))


class Visitors:
    def __init__(self, bot: Bot, persona: Persona | None) -> None:
        self.bot, self.persona = bot, persona
        self._by_token: dict[str, Visitor] = {}
        self._lock = threading.Lock()
        self._cores = threading.Semaphore(THREADS)

    @contextmanager
    def attend(self, token: str) -> Iterator[Visitor]:
        """The visitor whose secret this is. Their requests are served one at a time."""
        now = time.monotonic()
        with self._lock:
            visitor = self._by_token.get(token) or self._admit(token, now)
            if len(visitor.requests) == MAX_REQUESTS and now - visitor.requests[0] < PER_SECONDS:
                limit = f"Slow down: at most {MAX_REQUESTS} requests in {PER_SECONDS} seconds."
                raise HTTPException(429, limit, {"Retry-After": str(PER_SECONDS)})
            visitor.requests.append(now)
        with visitor.busy, self._turn():
            yield visitor

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Waits for a core. The bot sees the queue, and hurries when it is long."""
        with self._lock:
            self.bot.waiting += 1
        with self._cores:
            with self._lock:
                self.bot.waiting -= 1
            yield

    def _admit(self, token: str, now: float) -> Visitor:
        for key, visitor in list(self._by_token.items()):
            # One who has only looked at the page holds no place against a newcomer.
            gives_way = len(self._by_token) >= MAX_CONVERSATIONS and not visitor.session.has_spoken
            if (
                gives_way or now - visitor.requests[-1] > IDLE_SECONDS
            ) and not visitor.busy.locked():
                self._by_token.pop(key).leave()
        if len(self._by_token) >= MAX_CONVERSATIONS:
            raise HTTPException(503, f"The room is full, at {MAX_CONVERSATIONS} conversations.")
        # The memory holds only a hash of the token, so reading it lets nobody in.
        user = "visitor-" + hashlib.sha256(token.encode()).hexdigest()[:16]
        session = Session(
            self.bot, user, self.persona, Transcript.of(self.bot.settings), is_owner=False
        )
        self._by_token[token] = Visitor(session)
        return self._by_token[token]

    def close(self) -> None:
        with self._lock:
            for visitor in self._by_token.values():
                visitor.leave()
