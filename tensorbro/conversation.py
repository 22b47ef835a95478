"""One conversation, as the terminal, the page and evaluation all drive it, and its transcript."""

import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tensorbro.files import locked, replacing
from tensorbro.responders import Reply, Responder
from tensorbro.settings import Settings
from tensorbro.text import one_line

SEPARATOR = "=" * 45
_RULE = SEPARATOR.encode()

# For when the responder has nothing fit to say.
STALLS = (
    "Tell me more.",
    "Hmm, how do you mean?",
    "I'm not sure what to say to that.",
    "Let's talk about something else.",
    "Go on, I'm listening.",
    "Could you put that another way?",
    "What else is on your mind?",
)


class Transcript:
    """One conversation's part of output_convo.txt.

    Each exchange is in the file as soon as it ends, and beside the rest of its conversation, even
    where others are going on at once.
    """

    _in_this_process = threading.Lock()

    def __init__(self, path: Path) -> None:
        self.path = path
        self._written = b""
        path.parent.mkdir(parents=True, exist_ok=True)
        path.open("ab").close()

    @classmethod
    def of(cls, settings: Settings) -> "Transcript":
        return cls(settings.folder("PROCESSED_PATH") / settings.OUTPUT_FILE)

    def add(self, heard: str, said: str) -> None:
        exchange = f"HUMAN ++++ {one_line(heard)}\nBOT ++++ {one_line(said)}\n".encode(
            errors="replace"
        )
        with self._content() as content:
            end = self._end_in(content)
            if end is None:
                self._written = b""
                self._append(_ruling_off(content) + exchange)
            elif end == len(content):
                self._append(exchange)
            else:
                with replacing(self.path.resolve()) as scratch:
                    scratch.write_bytes(content[:end] + exchange + content[end:])
                    shutil.copymode(self.path, scratch)
            self._written += exchange

    def close(self) -> None:
        """Rules off this conversation, unless a later one has. The next exchange starts another."""
        if self._written:
            with self._content() as content:
                if self._end_in(content) == len(content):
                    self._append(_RULE + b"\n")
            self._written = b""

    @contextmanager
    def _content(self) -> Iterator[bytes]:
        busy = f"Another chat will not let go of {self.path}."
        with self._in_this_process, locked(self.path.parent, busy, 30, ".transcript.lock"):
            yield self.path.read_bytes() if self.path.exists() else b""

    def _end_in(self, content: bytes) -> int | None:
        start = len(content)
        while (
            self._written
            and (start := content.rfind(self._written, 0, start + len(self._written) - 1)) >= 0
        ):
            end = start + len(self._written)
            if _is_ruled_off(content, start) and content[end : end + 1] in (b"", b"="):
                return end
        return None

    def _append(self, text: bytes) -> None:
        with self.path.open("ab") as file:
            file.write(text)


def count_conversations(content: bytes) -> int:
    return sum(b"HUMAN ++++" in part for part in content.split(b"\n" + _RULE))


def _ruling_off(content: bytes) -> bytes:
    """What ends the file's last conversation, which may have been killed or still be going on."""
    line_end = b"\n" if content and not content.endswith(b"\n") else b""
    return line_end if _is_ruled_off(content, len(content)) else line_end + _RULE + b"\n"


def _is_ruled_off(content: bytes, place: int) -> bool:
    """Whether no conversation is open at this place."""
    before = content[max(0, place - 200) : place].strip()
    return not before or before.endswith(b"\n" + _RULE)


class Conversation:
    def __init__(
        self, responder: Responder, transcript: Transcript | None = None, turns: Sequence[str] = ()
    ) -> None:
        self.responder = responder
        self.transcript = transcript
        self.turns = list(turns)

    def say(self, text: str) -> Reply:
        """The bot's reply to one line."""
        stall = Reply(
            STALLS[len(self.turns) // 2 % len(STALLS)], "stall", 0.0, "nothing was fit to say"
        )
        reply = self.responder.respond([*self.turns, text]) or stall
        self.turns += [text, reply.text]
        if self.transcript:
            self.transcript.add(text, reply.text)
        return reply

    def close(self) -> None:
        if self.transcript:
            self.transcript.close()
