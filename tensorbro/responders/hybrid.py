"""Every responder together. The network is the main voice; the others speak when they are sure."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tensorbro.english.clauses import clauses
from tensorbro.responders import Allows, Deferred, Reply, Responder
from tensorbro.responders.generator import RECENT_REPLIES, Generator
from tensorbro.responders.index import Index, Match
from tensorbro.responders.lessons import Lessons
from tensorbro.responders.memory import Memory
from tensorbro.responders.persona import Persona
from tensorbro.responders.retrieval import Retriever, recited
from tensorbro.speed import Loading

SMALL_CORPUS = 5000  # pairs; a network knows a corpus this small by heart
AS_CLOSE = 0.05  # in similarity, to the best match
OFFER_SIMILARITY = 0.6  # from which a corpus's reply joins the reranker's candidates
OFFERS = 4


class Indexes(NamedTuple):
    small_talk: Index | None = None
    corpus: Index | None = None  # the run's own


@dataclass
class Hybrid:
    lessons: Lessons
    memory: Memory
    persona: Persona
    tasks: Responder
    indexes: Loading[Indexes] | None
    generator: Deferred[Generator] | None
    last_resort: Responder
    allows: Allows
    sure_similarity: float
    chance: random.Random
    is_fluent: bool = False  # whether the network puts a new fact better than "Got it" does

    def respond(self, turns: Sequence[str]) -> Reply | None:
        if reply := self.memory.corrected(turns) or self.lessons.learn(turns):
            return reply
        lesson = self.lessons.respond(turns)
        if not lesson and (reply := self.tasks.respond(turns)):
            return reply
        noted = self.memory.note(turns)  # a fact is kept whoever answers
        is_stock = self.is_fluent and noted and noted.source == "memory"
        return (
            lesson
            or self._personal(None if is_stock else noted, turns)
            or self._from_corpora(turns)
            or noted
            or self.last_resort.respond(turns)
        )

    def _personal(self, noted: Reply | None, turns: Sequence[str]) -> Reply | None:
        """`I'm Sam, and you?` gets both halves answered."""
        recalled, own = self.memory.respond(turns), self.persona.respond(turns)
        if own and (first := recalled or noted):
            return own._replace(text=f"{first.text} {own.text}")
        asks_more = any(clause.is_question for clause in clauses(turns[-1]))
        return recalled or own or (None if asks_more else noted)

    def _from_corpora(self, turns: Sequence[str]) -> Reply | None:
        """Small talk where that is sure, and otherwise the network."""
        small_talk, corpus = self.indexes() if self.indexes else Indexes()
        offers = self._matches(corpus, OFFER_SIMILARITY, turns)
        said = turns[-2::-2][:RECENT_REPLIES]
        sure = self._matches(small_talk, self.sure_similarity, turns)
        if sure := [match for match in sure if match.reply not in said]:
            least = sure[0].similarity - AS_CLOSE
            is_small = corpus and len(corpus) < SMALL_CORPUS
            known = {match.reply for match in offers if is_small and match.similarity >= least}
            if not known or known & {match.reply for match in sure}:
                return recited(self.chance.choice([m for m in sure if m.similarity >= least]), sure)
        if not self.generator:
            return None
        return self.generator.made.respond(turns, [match.reply for match in offers[:OFFERS]])

    def _matches(self, index: Index | None, least: float, turns: Sequence[str]) -> list[Match]:
        return (
            Retriever(index, "cosine", least, self.allows, self.allows).matches(turns)
            if index
            else []
        )
