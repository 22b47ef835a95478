"""One conversation, as the terminal and evaluation both drive it, and its transcript."""

import os
from collections.abc import Sequence
from pathlib import Path

from tensorbro.responders import Reply, Responder
from tensorbro.text import one_line

SEPARATOR = "=" * 45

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
    """output_convo.txt. Each exchange is one append, so a killed chat loses none."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()

    def add(self, heard: str, said: str) -> None:
        self._append(f"HUMAN ++++ {one_line(heard)}\nBOT ++++ {one_line(said)}\n")

    def close_conversation(self) -> None:
        """Rules off the last conversation, unless that has been done."""
        with self.path.open("a+b") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - 200))
            tail = file.read().decode(errors="replace")
        if tail.strip() and tail.strip().splitlines()[-1] != SEPARATOR:
            self._append(("" if tail.endswith("\n") else "\n") + SEPARATOR + "\n")
        elif tail and not tail.endswith("\n"):
            self._append("\n")

    def _append(self, text: str) -> None:
        with self.path.open("ab") as file:
            file.write(text.encode(errors="replace"))


class Conversation:
    def __init__(
        self, responder: Responder, transcript: Transcript | None = None, turns: Sequence[str] = ()
    ) -> None:
        self.responder = responder
        self.transcript = transcript
        self.turns = list(turns)
        if transcript:
            transcript.close_conversation()  # one that was killed

    def say(self, text: str) -> Reply:
        """The bot's reply to one line."""
        stall = Reply(STALLS[len(self.turns) // 2 % len(STALLS)], "stall", 0.0)
        reply = self.responder.respond([*self.turns, text]) or stall
        self.turns += [text, reply.text]
        if self.transcript:
            self.transcript.add(text, reply.text)
        return reply

    def close(self) -> None:
        if self.transcript:
            self.transcript.close_conversation()
