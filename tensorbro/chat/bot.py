"""A workspace's bot: what all its conversations share, and the responders that each one gets."""

import random
import re
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, partial
from pathlib import Path
from typing import Any, Generic, TypeVar

from tensorbro.console import say
from tensorbro.corpora import finding
from tensorbro.corpora.dialogue import Source
from tensorbro.english.decency import is_decent, is_vile
from tensorbro.english.subjects import GRAVE
from tensorbro.errors import UserError
from tensorbro.responders import Reply, Responder, safety
from tensorbro.responders.conversation import Conversation
from tensorbro.responders.eliza import Eliza
from tensorbro.responders.eliza_script import Script
from tensorbro.responders.generator import Attention, Generator
from tensorbro.responders.hybrid import Hybrid
from tensorbro.responders.index import Index
from tensorbro.responders.lessons import Lessons
from tensorbro.responders.memory import Memory
from tensorbro.responders.persona import Persona, Personas
from tensorbro.responders.retrieval import Retriever, index_of, small_talk_index
from tensorbro.settings import Settings
from tensorbro.store import Store
from tensorbro.tasks import frames
from tensorbro.tasks.domain import Context, domains
from tensorbro.training.runs import Run

OFFER_SIMILARITY = 0.6  # from which a corpus's reply joins the reranker's candidates
OFFER_PAIRS = 200_000  # indexed for that, by single words: it is built as training ends
_ADDRESSES = re.compile(
    r"(?:, |\b(?:Hi|Hello|Hey|Bye) )((?:Mrs?\. |Dr\. |Miss )?[A-Z][a-z]+)[.,!?]"
)

T = TypeVar("T")


class Loading(Generic[T]):
    """Something that is made in the background, while the user types. Calling it waits."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._made: Future[T] = Future()
        self._thread = threading.Thread(target=self._load, args=[make], daemon=True)
        self._unstarted = threading.Lock()

    def start(self) -> None:
        if self._unstarted.acquire(blocking=False):
            self._thread.start()

    def _load(self, make: Callable[[], T]) -> None:
        try:
            self._made.set_result(make())
        except Exception as error:
            self._made.set_exception(error)

    def __call__(self) -> T:
        self.start()
        return self._made.result()


def _anything(text: str) -> bool:
    return True


def safety_filter(settings: Settings) -> Callable[[str], bool]:
    return safety.is_fit if settings.SAFETY else _anything


def _sources_at_hand(run: Run, settings: Settings) -> list[Source]:
    sources = []
    for spec in run.sources(settings):
        with suppress(UserError):
            sources.append(finding.find(spec, settings, downloads=False))
    return sources


def hybrid_indexes(run: Run, settings: Settings) -> tuple[Index, Index | None]:
    """Small talk's, and that of the run's own corpora that are at hand and not private."""
    sources, corpus = _sources_at_hand(run, settings), None
    with suppress(UserError):
        if sources := [source for source in sources if source.recitable and not source.private]:
            size = min(settings.INDEX_SIZE, OFFER_PAIRS)
            corpus = index_of(sources, settings.but(NGRAMS=1, INDEX_SIZE=size))
    return small_talk_index(settings), corpus


def _retrieval_index(sources: Sequence[Source], settings: Settings, run: Run | None) -> Index:
    public = [source for source in sources if settings.RECITE_PRIVATE or not source.private]
    if not public:
        raise UserError(
            f"{sources[0].name} is a private chat, and retrieval would recite it word for word. "
            "If you want that, add --set RECITE_PRIVATE=True. "
            "If it is public, add :public to its name."
        )
    if run and (settings.SIMILARITY == "jaccard" or run.settings(settings).TOKENS != "word"):
        raise UserError("Word vectors need a model of whole words, and a SIMILARITY but jaccard.")
    return index_of(public, settings, run)


class Bot:
    def __init__(
        self,
        kind: str,
        settings: Settings,
        run: Run | None = None,
        network: Callable[[], Generator] | None = None,
        sources: Sequence[Source] = (),
        seed: int | None = None,
        seeker: Callable[[Generator], Responder] | None = None,
    ) -> None:
        """`network` loads the run's weights. `sources` are what --bot retrieval answers from.

        `seeker` makes a responder of a network that was trained to search a database.
        """
        self._seeker = seeker
        self.kind, self.settings, self.run, self.seed = kind, settings, run, seed
        self.store = Store.of(settings)
        self.is_decent = is_decent if settings.SAFETY else _anything
        self.personas = Personas(settings.folder("DATA_PATH"), run.voices() if run else [])
        script = settings.ELIZA_SCRIPT
        self.script = cache(lambda: Script(Path(script).expanduser()) if script else Script())
        self._sources = sources
        self.waiting = 0  # people whose line has yet to be started on
        self.clock: Callable[[], datetime] = datetime.now
        self.domains = domains(settings) if kind in ("hybrid", "task") else []
        if kind == "eliza" or script:
            self.script()
        if kind == "retrieval":
            self._index = _retrieval_index(sources, settings, run)
            own = self._index.own_pairs() if settings.SAFETY else []
            for question in [question for question, answer in own if is_vile(answer)][:3]:
                say(
                    f'The answer to "{question}" is held back for a slur or a curse. '
                    "To give it, add --set SAFETY=False."
                )
        self._indexes = None
        if kind == "hybrid" and run:
            self._indexes = Loading(lambda: hybrid_indexes(run, settings))
        self.network = Loading(network) if network else None

    @property
    def is_private(self) -> bool:
        """Whether it could repeat a private chat."""
        if not (self.network and self.run):
            return self.settings.RECITE_PRIVATE and any(source.private for source in self._sources)
        read = _sources_at_hand(self.run, self.settings)  # which 0.1.0 may have taken for public
        return self.run.record.private or any(source.private for source in read)

    def needs_help(self, line: str) -> bool:
        """Whether the line gets the helplines, whatever else stands in its way."""
        return self.settings.SAFETY and safety.subject_of(line) in GRAVE

    def persona(self, name: str | None = None) -> Persona | None:
        """By a name or a file. With none: the speaker that the run was trained as, if any."""
        if name:
            return self.personas.named_or_file(name)
        speaker = self.run.record.settings.get("SPEAKER") if self.run else ""
        return self.personas.named(speaker) if speaker else None

    def conversation(
        self, user: str, persona: Persona | None = None, earlier: Sequence[str] = ()
    ) -> Conversation:
        return Conversation(self.responder(user, persona, earlier))

    def responder(
        self, user: str, persona: Persona | None, earlier: Sequence[str] = ()
    ) -> Responder:
        """`earlier` is what the user said before this conversation."""
        make = partial(self._responder, user, persona)
        if not self.settings.SAFETY:
            return make(_anything)
        if self.kind == "retrieval":
            return safety.Guard(make, earlier, self._retriever(persona, _anything).own_answer)
        return safety.Guard(make, earlier)

    def _responder(
        self, user: str, persona: Persona | None, is_fit: Callable[[str], bool]
    ) -> Responder:
        responder: Responder
        if self.kind == "hybrid":
            responder = self._hybrid(user, persona or self.personas.named("TensorBro"), is_fit)
        elif self.kind == "seq2seq":
            responder = _Waiting(self._generator(persona, _in_character(persona, is_fit)))
        elif self.kind == "task":
            generator, seeker = self._generator(None, _anything), self._seeker
            rest = _Waiting(cache(lambda: seeker(generator()))) if seeker else None  # type: ignore[arg-type]
            responder = frames.TaskBot(self._frames(user), rest and _Screened(rest, self._is_own))
        elif self.kind == "retrieval":
            responder = self._retriever(persona, is_fit)
        else:
            responder = _Screened(Eliza(self.script()), self.is_decent)
        return frames.Announcing(responder, lambda: self.due(user)) if self.domains else responder

    def _is_own(self, text: str) -> bool:
        """The owner's own answers need only be free of the worst words."""
        return not (self.settings.SAFETY and is_vile(text))

    def _retriever(self, persona: Persona | None, is_fit: Callable[[str], bool]) -> Retriever:
        settings = self.settings
        allows = (_in_character(persona, one) for one in (is_fit, self._is_own))
        return Retriever(self._index, settings.SIMILARITY, settings.MIN_SIMILARITY, *allows)

    def start_loading(self) -> None:
        """Best called last, as loading slows every other thread."""
        for part in filter(None, [self._indexes, self.network]):
            part.start()

    def warm_up(self) -> None:
        """Waits until everything has loaded, so that any fault shows now."""
        if self.network:
            self.network()
        self.responder("", None).respond(["Helo, how is the wether on Zanzibar?"])

    def attention(
        self, turns: Sequence[str], reply: str, persona: Persona | None
    ) -> Attention | None:
        generator = None if self._seeker else self._generator(persona, _anything)()
        return generator.attention(turns, reply) if generator else None

    def due(self, user: str) -> list[str]:
        """What the domains have to announce now."""
        context = self._context(user)
        return [line for domain in self.domains for line in domain.announcements(context)]

    def _context(self, user: str) -> Context:
        return Context(user, self.clock(), self.store, self.settings)

    def _frames(self, user: str) -> frames.Frames:
        return frames.Frames(self.domains, lambda: self._context(user), self.is_decent)

    def _generator(
        self, persona: Persona | None, allows: Callable[[str], bool]
    ) -> Callable[[], Generator | None]:
        own: dict[str, Any] = {
            "seed": self.seed,
            "speaker": persona.voice if persona else "",
            "allows": allows,
            "waiting": lambda: self.waiting,
        }
        return cache(lambda: replace(self.network(), **own) if self.network else None)

    def _hybrid(self, user: str, persona: Persona, is_fit: Callable[[str], bool]) -> Hybrid:
        settings, in_character = self.settings, _in_character(persona, is_fit)

        def allows(text: str) -> bool:
            """Nor does it call the user by a name from some film."""
            addressed = None if persona.voice else _ADDRESSES.search(text)
            own_name = self.store.facts(user).get("name", [""])[0] if addressed else ""
            return in_character(text) and not (addressed and addressed[1] not in own_name)

        def retriever(which: int, least: float) -> Callable[[], Retriever | None]:
            def made() -> Retriever | None:
                # Other people's lines would break a character's voice.
                index = self._indexes()[which] if self._indexes and not persona.voice else None
                return Retriever(index, "cosine", least, allows, allows) if index else None

            return made

        return Hybrid(
            Lessons(self.store, user, safety_filter(settings)),
            Memory(self.store, user, self.is_decent),
            persona,
            self._frames(user),
            small_talk=retriever(0, settings.SURE_SIMILARITY),
            corpus=retriever(1, OFFER_SIMILARITY),
            generator=self._generator(persona, allows),
            last_resort=_Screened(Eliza(self.script()), is_fit),
            chance=random.Random(self.seed),
        )


def _in_character(persona: Persona | None, allows: Callable[[str], bool]) -> Callable[[str], bool]:
    return lambda text: allows(text) and (not persona or persona.allows(text))


@dataclass
class _Screened:
    responder: Responder
    allows: Callable[[str], bool]

    def respond(self, turns: Sequence[str]) -> Reply | None:
        reply = self.responder.respond(turns)
        return reply if reply and self.allows(reply.text) else None


class _Waiting:
    """The generator, once it has loaded."""

    def __init__(self, generator: Callable[[], Responder | None]) -> None:
        self.generator = generator

    def respond(self, turns: Sequence[str]) -> Reply | None:
        generator = self.generator()
        return generator.respond(turns) if generator else None
