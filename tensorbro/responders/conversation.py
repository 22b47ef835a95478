"""One conversation, as the terminal, the page and evaluation all drive it."""

from collections.abc import Sequence

from tensorbro.responders import Reply, Responder

# For when the responder has nothing fit to say.
STALLS = (
    "Tell me more.",
    "Hmm, how do you mean?",
    "I'm not sure what to say to that.",
    "Let's talk about something else.",
    "I'm listening.",
    "Could you put that another way?",
    "What else is on your mind?",
)


class Conversation:
    def __init__(self, responder: Responder, turns: Sequence[str] = ()) -> None:
        self.responder = responder
        self.turns = list(turns)
        self.exchanges: list[tuple[str, Reply]] = []

    def say(self, text: str) -> Reply:
        """The bot's reply to one line."""
        stall = Reply(
            STALLS[len(self.turns) // 2 % len(STALLS)], "stall", 0.0, "nothing was fit to say"
        )
        return self.add(text, self.responder.respond([*self.turns, text]) or stall)

    def add(self, text: str, reply: Reply) -> Reply:
        self.turns += [text, reply.text]
        self.exchanges.append((text, reply))
        return reply
