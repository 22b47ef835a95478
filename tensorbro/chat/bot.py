"""What all of a bot's conversations share. Each kind of bot is in kinds.py."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from tensorbro.corpora.dialogue import brief_of
from tensorbro.english.decency import is_decent, is_vile
from tensorbro.english.facts import in_own_words
from tensorbro.english.subjects import GRAVE
from tensorbro.responders import Allows, Reply, Responder, anything, safety
from tensorbro.responders.conversation import Conversation
from tensorbro.responders.eliza_script import Script
from tensorbro.responders.generator import Attention, Generator
from tensorbro.responders.persona import Persona, Personas
from tensorbro.settings import Settings
from tensorbro.speed import Loading
from tensorbro.store import Store
from tensorbro.systems import choosing
from tensorbro.tasks import frames
from tensorbro.tasks.domain import Context, domains
from tensorbro.training.project import Project
from tensorbro.training.runs import Run

TOLD_FACTS = 12  # the most, of a user's, that go into a prompt


class Wish(NamedTuple):
    """What the flags ask of a bot."""

    project: Project
    settings: Settings
    run: str | None = None
    data: Sequence[str] = ()
    seed: int | None = None


class Network:
    """A trained run, whose weights load in the background."""

    def __init__(self, wish: Wish, run: Run) -> None:
        self.run, self.system = run, choosing.of_run(run)
        self.speaker = self.system.speaker(run, wish.settings, wish.data)
        self.generator = Loading(partial(self._load, wish))

    def _load(self, wish: Wish) -> Generator:
        generator = self.system.load(wish.project, self.run, wish.settings, None)
        generator.respond(["hi"])  # a session's first run is slow, so it is done in advance
        return generator


class Bot:
    kind = ""  # as --bot names it
    remembers = False  # facts and lessons
    has_personas = False
    has_tasks = False

    def __init__(
        self, settings: Settings, network: Network | None = None, seed: int | None = None
    ) -> None:
        self.settings, self.network, self.seed = settings, network, seed
        self.store = Store.of(settings)
        self.is_decent = is_decent if settings.SAFETY else anything
        self.personas = Personas(settings.data_folder, network.run.voices() if network else [])
        self.domains = domains(settings) if self.has_tasks else []
        self.waiting = 0  # people whose line has yet to be started on
        self.clock = datetime.now

    @classmethod
    def open(cls, wish: Wish) -> "Bot":
        return cls(wish.settings, seed=wish.seed)

    def _responder(self, user: str, persona: Persona | None, is_fit: Allows) -> Responder:
        raise NotImplementedError

    def own_answer(self, line: str) -> Reply | None:
        """What it may say even on a guarded subject."""
        return None

    def _judge(self, line: str) -> str:
        return safety.subject_of(line)

    def responder(
        self, user: str, persona: Persona | None, earlier: Sequence[str] = ()
    ) -> Responder:
        """`earlier` is what the user said before this conversation."""

        def make(is_fit: Allows) -> Responder:
            return frames.Announcing(self._responder(user, persona, is_fit), lambda: self.due(user))

        return (
            safety.Guard(make, earlier, self.own_answer, self._judge)
            if self.settings.SAFETY
            else make(anything)
        )

    def conversation(
        self, user: str, persona: Persona | None = None, earlier: Sequence[str] = ()
    ) -> Conversation:
        return Conversation(self.responder(user, persona, earlier))

    def persona(self, name: str | None = None) -> Persona | None:
        """By a name or a file. With none: the speaker that the run was trained as, if any."""
        if name:
            return self.personas.named_or_file(name)
        speaker = self.network and self.network.run.record.settings.get("SPEAKER")
        return self.personas.named(speaker) if speaker else None

    def is_private(self) -> bool:
        """Whether it could repeat a private chat."""
        return bool(self.network and self.network.run.is_private(self.settings))

    def needs_help(self, line: str) -> bool:
        """Whether the line gets the helplines, whatever else stands in its way."""
        return self.settings.SAFETY and self._judge(line) in GRAVE

    def with_care(self, reply: Reply, lines: Sequence[str]) -> Reply:
        """The reply to the last of a user's lines, with the helplines if they are due."""
        latest = [*safety.verdicts(lines, self._judge)][-2:] if self.settings.SAFETY else []
        if not any(verdict.answer in (*GRAVE, "staying") for verdict in latest):
            return reply
        care = safety.answer_for("staying", [*lines])
        return care._replace(text=f"{reply.text} {care.text}")

    def start_loading(self) -> None:
        """Best called last, as loading slows every other thread."""
        if self.network:
            self.network.generator.start()

    def finish_loading(self) -> None:
        if self.network:
            self.network.generator()

    def warm_up(self) -> None:
        """Waits until everything has loaded, so that any fault shows now."""
        self.finish_loading()
        self.responder("", None).respond(["Helo, how is the wether on Zanzibar?"])

    def attention(
        self, turns: Sequence[str], reply: str, persona: Persona | None
    ) -> Attention | None:
        if not (self.network and self.has_personas):
            return None
        return self._generator(self.network, persona, anything).attention(turns, reply)

    def due(self, user: str) -> list[str]:
        """What the domains have to announce now."""
        return [line for one in self.domains for line in one.announcements(self._context(user))]

    @property
    def greeting(self) -> str:
        return ""

    @cached_property
    def script(self) -> Script:
        name = self.settings.ELIZA_SCRIPT
        return Script(Path(name).expanduser()) if name else Script()

    def _context(self, user: str) -> Context:
        return Context(user, self.clock(), self.store, self.settings)

    def _frames(self, user: str) -> frames.Frames:
        return frames.Frames(self.domains, lambda: self._context(user), self.is_decent)

    def _generator(
        self, network: Network, persona: Persona | None, allows: Allows, user: str | None = None
    ) -> Generator:
        """One conversation's own. Given a user, it is told what is remembered of them."""

        def brief() -> str:
            told = in_own_words(self.store.facts(user)) if user is not None else []
            return brief_of(persona.sentences() if persona else [], told[-TOLD_FACTS:])

        return replace(
            network.generator(),
            seed=self.seed,
            speaker=persona.voice if persona else "",
            allows=allows,
            waiting=lambda: self.waiting,
            brief=brief,
        )

    def _may_be_own(self, text: str) -> bool:
        """The owner's own answers need only be free of the worst words."""
        return not (self.settings.SAFETY and is_vile(text))
