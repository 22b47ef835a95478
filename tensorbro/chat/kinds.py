"""A class for each `--bot`."""

import random
import re
from functools import partial

from tensorbro.chat.bot import Bot, Network, Wish
from tensorbro.console import say
from tensorbro.corpora import finding
from tensorbro.dataset.sources import retrieval_sources
from tensorbro.errors import UserError
from tensorbro.responders import Allows, Deferred, Reply, Responder, Screened, anything, safety
from tensorbro.responders.eliza import Eliza
from tensorbro.responders.hybrid import Hybrid, Indexes
from tensorbro.responders.index import Index
from tensorbro.responders.lessons import Lessons
from tensorbro.responders.memory import Memory
from tensorbro.responders.persona import Persona
from tensorbro.responders.retrieval import Retriever, corpus_index, index_of, small_talk_index
from tensorbro.settings import Settings
from tensorbro.speed import Loading
from tensorbro.systems import choosing
from tensorbro.tasks.frames import Offering
from tensorbro.training.runs import Run

_ADDRESSES = re.compile(
    r"(?:, |\b(?:Hi|Hello|Hey|Bye) )((?:Mrs?\. |Dr\. |Miss )?[A-Z][a-z]+)[.,!?]"
)


class NetworkBot(Bot):
    kind, has_personas = "seq2seq", True

    @classmethod
    def open(cls, wish: Wish) -> Bot:
        network = Network(wish, wish.project.trained(wish.settings, wish.run))
        return BOTS[network.system.bot or cls.kind](wish.settings, network, wish.seed)

    def _responder(self, user: str, persona: Persona | None, is_fit: Allows) -> Responder:
        assert self.network
        allows = _in_character(persona, is_fit)
        return Deferred(partial(self._generator, self.network, persona, allows))


class HybridBot(NetworkBot):
    kind, remembers, has_tasks = "hybrid", True, True

    def __init__(
        self, settings: Settings, network: Network | None = None, seed: int | None = None
    ) -> None:
        super().__init__(settings, network, seed)
        self._is_fluent = bool(network and network.system.is_fluent)
        self._indexes: Loading[Indexes] | None = None
        if network and not self._is_fluent:
            self._indexes = Loading(partial(self._load_indexes, network.run))

    def _load_indexes(self, run: Run) -> Indexes:
        sources = finding.at_hand(run.sources(self.settings), self.settings)
        return Indexes(small_talk_index(self.settings), corpus_index(sources, self.settings))

    def start_loading(self) -> None:
        if self._indexes:
            self._indexes.start()
        super().start_loading()

    def _responder(self, user: str, persona: Persona | None, is_fit: Allows) -> Responder:
        persona = persona or self.personas.named("TensorBro")
        in_character, has_voice = _in_character(persona, is_fit), bool(persona.voice)

        def allows(text: str) -> bool:
            """Nor does it call the user by a name from some film."""
            addressed = None if has_voice else _ADDRESSES.search(text)
            own_name = self.store.facts(user).get("name", [""])[0] if addressed else ""
            return in_character(text) and not (addressed and addressed[1] not in own_name)

        network = self.network
        return Hybrid(
            Lessons(self.store, user, safety.fit_filter(self.settings)),
            Memory(self.store, user, self.is_decent),
            persona,
            self._frames(user),
            indexes=None if has_voice else self._indexes,  # others' lines would break the voice
            generator=Deferred(partial(self._generator, network, persona, allows, user))
            if network
            else None,
            last_resort=Screened(Eliza(self.script), is_fit),
            allows=allows,
            sure_similarity=self.settings.SURE_SIMILARITY,
            chance=random.Random(self.seed),
            is_fluent=self._is_fluent,
        )


class RetrievalBot(Bot):
    kind = "retrieval"

    def __init__(self, settings: Settings, index: Index, recites_private: bool) -> None:
        super().__init__(settings)
        self.index, self._recites_private = index, recites_private
        for question in [q for q, answer in index.own_pairs() if not self._may_be_own(answer)][:3]:
            say(
                f'The answer to "{question}" is held back for a slur or a curse. '
                "To give it, add --set SAFETY=False."
            )

    @classmethod
    def open(cls, wish: Wish) -> Bot:
        settings = wish.settings
        run = (
            wish.project.trained(settings, wish.run)
            if settings.REPRESENTATION == "vectors"
            else None
        )
        if run and (settings.SIMILARITY == "jaccard" or run.vocabulary().kind != "word"):
            raise UserError(
                "Word vectors need a model of whole words, and a SIMILARITY but jaccard."
            )
        found = retrieval_sources(wish.data, settings)
        if not (sources := [s for s in found if settings.RECITE_PRIVATE or not s.private]):
            raise UserError(
                f"{found[0].name} is a private chat, which retrieval would recite word for word. "
                "If you want that, add --set RECITE_PRIVATE=True. "
                "If it is public, add :public to its name."
            )
        return cls(settings, index_of(sources, settings, run), any(s.private for s in sources))

    def is_private(self) -> bool:
        return self._recites_private

    def _responder(self, user: str, persona: Persona | None, is_fit: Allows) -> Retriever:
        allows = (_in_character(persona, one) for one in (is_fit, self._may_be_own))
        return Retriever(
            self.index, self.settings.SIMILARITY, self.settings.MIN_SIMILARITY, *allows
        )

    def own_answer(self, line: str) -> Reply | None:
        return self._responder("", None, anything).own_answer(line)


class ElizaBot(Bot):
    kind = "eliza"

    @property
    def greeting(self) -> str:
        return self.script.greeting

    def _judge(self, line: str) -> str:
        """A script of the owner's own choosing, such as the 1966 one, is left to do its work."""
        is_own = self.settings.ELIZA_SCRIPT
        return safety.plain_distress(line) if is_own else safety.subject_of(line)

    def _responder(self, user: str, persona: Persona | None, is_fit: Allows) -> Responder:
        return Screened(Eliza(self.script), self.is_decent)


class TaskBot(Bot):
    kind, has_tasks = "task", True

    @classmethod
    def open(cls, wish: Wish) -> Bot:
        run = Run.named_or_at(wish.settings, wish.run)
        if run.read() and choosing.of_run(run).bot == cls.kind:
            return cls(wish.settings, Network(wish, run), wish.seed)
        if wish.data or wish.run:
            raise UserError(
                "This run was not trained on dialogues with a database. Leave out --run and --data."
            )
        return super().open(wish)

    def _responder(self, user: str, persona: Persona | None, is_fit: Allows) -> Responder:
        if not (network := self.network):
            return Offering(self._frames(user), None)
        seeker = Deferred(lambda: network.speaker(network.generator()))
        return Offering(self._frames(user), Screened(seeker, self._may_be_own))


BOTS: dict[str, type[Bot]] = {
    bot.kind: bot for bot in (HybridBot, NetworkBot, RetrievalBot, ElizaBot, TaskBot)
}


def _in_character(persona: Persona | None, allows: Allows) -> Allows:
    return lambda text: allows(text) and (not persona or persona.allows(text))
