"""One person's chat, and its /commands."""

import difflib
import re
from collections.abc import Callable

from tensorbro.bot import Bot
from tensorbro.conversation import Transcript
from tensorbro.english.facts import key_of, saying, sentence
from tensorbro.errors import UserError
from tensorbro.responders import Reply
from tensorbro.responders.persona import Persona
from tensorbro.store import Lesson, user_key

# Each is the method of the same name, but /quit.
COMMANDS = {
    "why": ("", "where the last reply came from"),
    "memory": ("", "what the bot knows about you"),
    "forget": ("[FACT]", "erase that, or one fact of it"),
    "lessons": ("", "the replies that it has been taught"),
    "undo": ("[N]", "take back your last lesson, or lesson N"),
    "approve": ("[N ... | all]", "make the newest waiting lesson, or those, hold for everyone"),
    "user": ("NAME", "hand the keyboard to someone else"),
    "persona": ("[NAME]", "list who the bot can be, or pick one"),
    "help": ("", "this list"),
    "quit": ("", "leave; so do an empty line, Ctrl-D and Ctrl-C"),
}
TEACHING = "To teach it, answer a reply with: That's wrong. You should have said ..."


class Session:
    """`user` is the owner, unless `is_owner` says that nobody here is."""

    def __init__(
        self,
        bot: Bot,
        user: str,
        persona: Persona | None,
        transcript: Transcript,
        is_owner: bool = True,
    ) -> None:
        self.bot, self.transcript = bot, transcript
        self._user = user_key(user)
        self._owner = self._user if is_owner else None
        self.current_persona = persona
        self._last: Reply | None = None
        self.conversation = bot.conversation(self._user, persona, transcript)
        self.has_spoken = False

    def say(self, line: str) -> Reply:
        self._last, self.has_spoken = self.conversation.say(line), True
        return self._last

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
        self.conversation.close()

    def run(self, name: str, argument: str) -> str:
        """What a command has to tell the user."""
        if name not in COMMANDS:
            near = difflib.get_close_matches(name, COMMANDS, n=1)
            return f"There is no command /{name}. Try /{near[0] if near else 'help'}."
        command: Callable[[str], str] = getattr(self, name)
        try:
            return command(argument.strip())
        except UserError as error:
            return str(error)

    def restart(self) -> None:
        """A new conversation, so that nothing of the old one is left for the network to read."""
        self.close()
        self.conversation = self.bot.conversation(self._user, self.current_persona, self.transcript)
        self._last = None

    def help(self, _: str) -> str:
        lines = [f"{f'/{name} {usage}':24}{what}" for name, (usage, what) in COMMANDS.items()]
        return "\n".join([*lines, TEACHING] if self.bot.kind == "hybrid" else lines)

    def why(self, _: str) -> str:
        if not (reply := self._last):
            return "The bot has said nothing yet."
        rows = [f"  {c.score:6.2f}  {c.source:10} {c.text}" for c in reply.candidates]
        return "\n".join(
            [f"{reply.source}, confidence {reply.confidence:.2f}: {reply.reason}", *rows]
        )

    def memory(self, _: str) -> str:
        facts = self.bot.store.facts(self._user).items()
        return "\n".join(sentence(saying(*fact)) for fact in facts) or "Nothing is remembered."

    def forget(self, fact: str) -> str:
        is_all = fact.lower() in ("", "all", "everything", "me")
        key = None if is_all else key_of(fact.lower().removeprefix("my "))
        if count := self.bot.store.forget(self._user, key):
            self.restart()
            return f"Forgot {count} fact{'s' * (count > 1)}."
        known = ", ".join(self.bot.store.facts(self._user))
        return f"There is no such fact. These are known: {known}." if known else self.memory("")

    def _visible(self) -> list[Lesson]:
        return self.bot.store.lessons(None if self._user == self._owner else self._user)

    def _shown(self, lesson: Lesson) -> str:
        """Only the owner sees who taught it."""
        state = "approved" if lesson.approved else "waiting"
        about = f"{lesson.user}, {state}" if self._user == self._owner else state
        return f"{lesson.number}. {lesson.prompt}  ->  {lesson.reply}  ({about})"

    def lessons(self, _: str) -> str:
        return "\n".join(map(self._shown, self._visible())) or f"There are no lessons. {TEACHING}"

    def undo(self, number: str) -> str:
        visible = self._visible()
        own = [lesson for lesson in visible if lesson.user == self._user]
        allowed = visible if self._user == self._owner else own
        chosen = _numbered(number, allowed) if number else own[-1:]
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
        if numbers.lower() in ("", "all"):
            chosen = waiting if numbers else waiting[-1:]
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
