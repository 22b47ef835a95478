"""The chat loop: at a keyboard with editing, history and completion, or a reply per piped line."""

import io
import os
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress

from tensorbro.chat.session import COMMANDS, Session
from tensorbro.console import say
from tensorbro.errors import StoreError, UserError
from tensorbro.text.cleaning import one_line

BOLD, CYAN, DIM, PLAIN = "\x1b[1m", "\x1b[36m", "\x1b[2m", "\x1b[0m"
NO_MEMORY = "Sorry, I can't get at my memory just now."
_COMMAND = re.compile(r"/([a-z]+)(?:\s+(.*))?", re.IGNORECASE | re.DOTALL)


def coloured(text: str, colour: str, stream: object = None) -> str:
    is_terminal = getattr(stream or sys.stdout, "isatty", bool)()
    is_wanted = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return f"{colour}{text}{PLAIN}" if is_terminal and is_wanted else text


def chat(session: Session) -> int:
    """Gives the exit status, which is 1 if the memory could not be used."""
    status = 0
    with closing(session), suppress(KeyboardInterrupt):
        for line in _typed_lines(session) if sys.stdin.isatty() else _piped_lines(session):
            command = _COMMAND.fullmatch(line)
            if not command or (command[1].lower() not in COMMANDS and session.bot.needs_help(line)):
                try:
                    text = session.say(line).text
                except StoreError as error:  # the chat goes on: the next line may be a cry for help
                    say(str(error))
                    text, status = NO_MEMORY, 1
                print(coloured(one_line(text), CYAN), flush=True)
            elif command[1].lower() in ("quit", "exit"):
                break
            else:
                told = session.run(command[1].lower(), one_line(command[2] or ""))
                say(coloured(told, DIM, sys.stderr))
    if session.has_spoken and session.transcript:
        say(f"The conversation is in {session.transcript.path}.")
    return status


def completions(line: str, session: Session) -> list[str]:
    whole = [f"/{name}" for name in COMMANDS]
    if " " in line:
        whole = [f"/persona {name}" for name in session.bot.personas.names()]
    return [one for one in whole if line.startswith("/") and one.lower().startswith(line.lower())]


def _typed_lines(session: Session) -> Iterator[str]:
    with suppress(ImportError):  # Windows has none, and its console edits lines by itself
        import readline

        readline.set_completer_delims("")
        readline.set_completer(lambda line, n: [*completions(line, session), None][n])
        is_libedit = "libedit" in (readline.__doc__ or "")
        readline.parse_and_bind("bind ^I rl_complete" if is_libedit else "tab: complete")
    welcome = "TensorBro is listening. /help lists the commands, and an empty line leaves."
    say(coloured(welcome, DIM, sys.stderr))
    if session.bot.greeting:
        say(coloured(session.bot.greeting, CYAN, sys.stderr))
    if session.bot.domains:
        threading.Thread(target=_announce, args=[session], daemon=True).start()
    threading.Timer(0.02, session.bot.start_loading).start()  # once the prompt is up
    try:
        while line := input("> " if sys.stdout.isatty() else "").strip():
            yield line
    except (EOFError, KeyboardInterrupt):
        say("")


def _announce(session: Session) -> None:
    """Shows a reminder when it is due, and then the prompt again with what was being typed."""
    while True:
        time.sleep(1)
        with suppress(UserError):
            for line in session.due():
                typed = getattr(sys.modules.get("readline"), "get_line_buffer", str)()
                unsent = "" if typed.endswith("\n") else typed
                print(f"\a\n{coloured(line, BOLD)}\n> {unsent}", end="", flush=True)


def _piped_lines(session: Session) -> Iterator[str]:
    session.bot.start_loading()
    lines = io.TextIOWrapper(sys.stdin.buffer, encoding="utf-8-sig", errors="replace")
    yield from filter(None, map(str.strip, lines))
    session.bot.finish_loading()  # so that a fault shows, even if no line needed the network
