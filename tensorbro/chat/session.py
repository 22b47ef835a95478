"""One person's chat, and its /commands."""

import difflib
import re
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from tensorbro.chat.bot import Bot
from tensorbro.chat.transcript import Transcript
from tensorbro.chat.user_data import NOTHING, UserData
from tensorbro.console import counted
from tensorbro.english.facts import Fact, key_of
from tensorbro.english.forgetting import Forgetting, asks_if_logged, forgetting
from tensorbro.errors import UserError
from tensorbro.responders import Reply
from tensorbro.responders.persona import Persona
from tensorbro.responders.safety import LOOK_BACK
from tensorbro.store import Lesson, user_key

# Each is the method of the same name, but /quit.
COMMANDS = {
    "why": ("", "where the last reply came from"),
    "memory": ("", "what the bot knows about you"),
    "forget": ("[FACT]", "erase all that and your waiting lessons, or one fact"),
    "lessons": ("", "the replies that it has been taught"),
    "undo": ("[N]", "take back your last lesson, or lesson N"),
    "approve": (
        "[N ... | all]",
        "make the newest lesson that you have seen, or those, hold for everyone",
    ),
    "user": ("NAME", "hand the keyboard to someone else"),
    "persona": ("[NAME]", "list who the bot can be, or pick one"),
    "help": ("", "this list"),
    "quit": ("", "leave; so do an empty line, Ctrl-D and Ctrl-C"),
}
NO_SUCH_FACT = 'I have no such fact stored. To erase all that I do have, say "delete my data".'
TEACHING = "To teach it, answer a reply with: That's wrong. You should have said ..."


class Session:
    """`user` is the owner, unless `is_owner` says that nobody here is."""

    def __init__(
        self,
        bot: Bot,
        user: str,
        persona: Persona | None,
        transcript: Transcript | None,
        is_owner: bool = True,
    ) -> None:
        self.bot, self.transcript, self.current_persona = bot, transcript, persona
        self._user = user_key(user)
        self._owner = self._user if is_owner else None
        self._seen: set[int] = set()  # the lessons that the owner has been shown
        self._has_listed = False
        self._lines: deque[str] = deque(maxlen=LOOK_BACK)  # the user's, across conversations
        self.has_spoken = False
        self.restart()

    def say(self, line: str) -> Reply:
        """The bot's reply to one line."""
        self.has_spoken = True
        told = self._about_data(line)
        self._lines.append(line)
        if told:
            reply = Reply(told, "memory", 1.0, "it is about your data")
            reply = self.conversation.add(line, self.bot.with_care(reply, self._lines))
        else:
            reply = self.conversation.say(line)
        # Or a visitor who has just erased their data would be back in the transcript.
        if self.transcript and not (told and self.transcript.visitor):
            self.transcript.add(line, reply.text)
        return reply

    def _about_data(self, line: str) -> str | None:
        """The truth about what is kept, unless a cry for help or a help desk comes first."""
        turns = self.conversation.turns
        wish = forgetting(line, turns[-2] if turns else "")
        if not (wish or asks_if_logged(line)):
            return None
        if self.bot.needs_help(line) or self.bot.own_answer(line):
            return None
        return self._honour(wish) if wish else self._data.notice()

    def _honour(self, wish: Forgetting) -> str | None:
        """Forgets, or says whether it has. None where the line is about something else."""
        remembers = self.bot.remembers
        if not wish.is_request:
            return self._data.account(wish) if wish.is_plain or remembers else None
        if wish.about is None:
            return self.forget("")
        if self._data.forget(wish):
            self.restart()
            return "OK, I've forgotten that."
        return NO_SUCH_FACT if remembers and not wish.is_vague else None

    @property
    def _data(self) -> UserData:
        return UserData(self.bot.store, self._user, self.transcript)

    @property
    def name(self) -> str:
        return self.current_persona.name if self.current_persona else "TensorBro"

    def become(self, persona: Persona | None) -> None:
        self.current_persona = persona
        self.restart()

    def due(self) -> list[str]:
        """The reminders whose time has come."""
        return self.bot.due(self._user)

    def close(self) -> None:
        if self.transcript:
            self.transcript.close()

    def run(self, name: str, argument: str) -> str:
        """What a command has to tell the user."""
        if name not in COMMANDS:
            near = difflib.get_close_matches(name, COMMANDS, n=1)
            return f"There is no command /{name}. Try /{near[0] if near else 'help'}."
        command: Callable[[str], str] = getattr(self, name)
        try:
            return command(argument.strip())
        except UserError as error:
            if not self._owner:  # it may name the owner's files
                raise
            return str(error)

    def restart(self) -> None:
        """A new conversation, so that nothing of the old one is left for the network to read."""
        with suppress(UserError):  # what could not be saved goes with the next conversation
            self.close()
        if self.transcript:
            self.transcript.visitor = None if self._user == self._owner else self._user
        self.conversation = self.bot.conversation(self._user, self.current_persona, [*self._lines])

    def help(self, _: str) -> str:
        lines = [f"{f'/{name} {usage}':24}{what}" for name, (usage, what) in COMMANDS.items()]
        return "\n".join([*lines, TEACHING] if self.bot.remembers else lines)

    def why(self, _: str) -> str:
        if not self.conversation.exchanges:
            return "The bot has said nothing yet."
        _, reply = self.conversation.exchanges[-1]
        rows = [f"  {c.score:6.2f}  {c.source:10} {c.text}" for c in reply.candidates]
        return "\n".join(
            [f"{reply.source}, confidence {reply.confidence:.2f}: {reply.reason}", *rows]
        )

    def memory(self, _: str) -> str:
        return "\n".join(self._data.shown()) or NOTHING

    def forget(self, fact: str) -> str:
        if fact.lower() in ("", "all", "everything", "me", "my data"):
            told = self._data.erase()
        else:
            wish = Forgetting(True, True, (Fact(key_of(fact.lower().removeprefix("my ")), ""),))
            if not (facts := self._data.forget(wish)):
                known = ", ".join(self.bot.store.facts(self._user)) or "none"
                return f"There is no such fact. These are known: {known}."
            told = f"Forgot {counted(len(facts), 'fact')}."
        self.restart()
        return told

    def _visible(self) -> list[Lesson]:
        return self.bot.store.lessons(None if self._user == self._owner else self._user)

    def _shown(self, lesson: Lesson) -> str:
        """Only the owner sees who taught it."""
        about = ["approved" if lesson.approved else "waiting"]
        if self._user == self._owner:
            self._seen.add(lesson.number)
            about.insert(0, lesson.user or "someone")
        return f"{lesson.number}. {lesson.prompt}  ->  {lesson.reply}  ({', '.join(about)})"

    def lessons(self, _: str) -> str:
        self._has_listed |= self._user == self._owner
        return "\n".join(map(self._shown, self._visible())) or f"There are no lessons. {TEACHING}"

    def undo(self, number: str) -> str:
        visible, is_owner = self._visible(), self._user == self._owner
        own = [lesson for lesson in visible if lesson.user == self._user]
        chosen = _numbered(number, visible if is_owner else own) if number else own[-1:]
        if not is_owner and any(lesson.approved for lesson in chosen):
            return "That lesson is approved for everyone, so only the owner can take it back."
        for lesson in chosen:
            self.bot.store.unteach(lesson.number)
        return (
            "\n".join(f"Took back {self._shown(one)}" for one in chosen)
            or "You have no lesson to undo."
        )

    def approve(self, numbers: str) -> str:
        if self._user != self._owner:
            return f"Only the owner approves lessons. Hand back the keyboard: /user {self._owner}"
        waiting = [lesson for lesson in self._visible() if not lesson.approved]
        seen = [one for one in waiting if one.user == self._owner or one.number in self._seen]
        if not numbers and waiting and not seen:
            newest = waiting[-1]
            ask = f"You had not seen that. To approve it: /approve {newest.number}"
            return f"{self._shown(newest)}\n{ask}"
        if not numbers:
            chosen = seen[-1:]
        elif numbers.lower() == "all":  # but none that has come in since the owner last looked
            chosen = seen if self._has_listed else waiting
        else:
            chosen = _numbered(numbers, self._visible())
        for lesson in chosen:
            self.bot.store.approve(lesson.number)
        lines = [self._shown(lesson._replace(approved=True)) for lesson in chosen]
        if left := len(set(waiting) - set(chosen)):
            lines.append(f"{left} more to approve: see /lessons.")
        return "\n".join(lines) or "No lesson is waiting."

    def user(self, name: str) -> str:
        if name:
            self._user = user_key(name)
            self._lines.clear()
            self.restart()
        return f"Talking to {self._user}."

    def persona(self, name: str) -> str:
        if not name:
            return "Personas: " + ", ".join(self.bot.personas.names())
        self.become(self.bot.personas.named_or_file(name.strip("\"'")))
        return f"The bot is now {self.name}."


def _numbered(numbers: str, lessons: list[Lesson]) -> list[Lesson]:
    by_number = {str(lesson.number): lesson for lesson in lessons}
    wanted = re.findall(r"[^\s,#]+", numbers)
    if missing := [number for number in wanted if number not in by_number]:
        raise UserError(f"You have no lesson {missing[0]}. /lessons lists them.")
    return [by_number[number] for number in wanted]
