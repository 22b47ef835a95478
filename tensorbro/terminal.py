"""The chat loop: at a keyboard with line editing and history, or one reply for each piped line."""

import io
import re
import sys
from collections.abc import Iterator
from contextlib import closing, suppress

from tensorbro.console import say
from tensorbro.conversation import Conversation

HELP = "To leave: an empty line, /quit, Ctrl-D or Ctrl-C."
_COMMAND = re.compile(r"/([a-z]+)(?:\s|$)", re.IGNORECASE)


def chat(conversation: Conversation) -> None:
    with closing(conversation), suppress(KeyboardInterrupt):
        for line in _typed_lines() if sys.stdin.isatty() else _piped_lines():
            command = _COMMAND.match(line)
            if not command:
                print(conversation.say(line).text, flush=True)
            elif command[1].lower() == "quit":
                break
            else:
                say(HELP if command[1] == "help" else f"There is no command /{command[1]}. {HELP}")
    if conversation.turns and conversation.transcript:
        say(f"The conversation is in {conversation.transcript.path}.")


def _typed_lines() -> Iterator[str]:
    with suppress(ImportError):  # Windows has none, and its console edits lines by itself
        import readline  # noqa: F401 - importing it is what gives input() editing and history
    say(f"TensorBro is listening. {HELP}")
    try:
        while line := input("> " if sys.stdout.isatty() else "").strip():
            yield line
    except (EOFError, KeyboardInterrupt):
        say("")


def _piped_lines() -> Iterator[str]:
    lines = io.TextIOWrapper(sys.stdin.buffer, encoding="utf-8-sig", errors="replace")
    return filter(None, map(str.strip, lines))
