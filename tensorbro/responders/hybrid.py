"""Every responder together. The network is the main voice; the others speak when they are sure."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tensorbro.english.clauses import clauses
from tensorbro.responders import Reply, Responder
from tensorbro.responders.generator import RECENT_REPLIES, Generator
from tensorbro.responders.lessons import Lessons
from tensorbro.responders.memory import Memory
from tensorbro.responders.persona import Persona
from tensorbro.responders.retrieval import Retriever, recited
from tensorbro.tasks.frames import Frames

SMALL_CORPUS = 5000  # pairs; a network knows a corpus this small by heart
AS_CLOSE = 0.05  # in similarity, to the best match
OFFERS = 4


@dataclass
class Hybrid:
    lessons: Lessons
    memory: Memory
    persona: Persona
    tasks: Frames
    # These three are functions, as they may still be loading.
    small_talk: Callable[[], Retriever | None]
    corpus: Callable[[], Retriever | None]
    generator: Callable[[], Generator | None]
    last_resort: Responder
    chance: random.Random

    def respond(self, turns: Sequence[str]) -> Reply | None:
        if reply := self.memory.corrected(turns) or self.lessons.learn(turns):
            return reply
        lesson = self.lessons.respond(turns)
        if not lesson and (reply := self.tasks.respond(turns)):
            return reply
        remembered = self.memory.respond(turns)  # a fact is kept whoever answers
        return (
            lesson
            or self._personal(remembered, turns)
            or self._small_talk(turns)
            or self._generated(turns)
            or remembered
            or self.last_resort.respond(turns)
        )

    def _personal(self, remembered: Reply | None, turns: Sequence[str]) -> Reply | None:
        """`I'm Sam, and you?` gets both halves answered."""
        own = self.persona.respond(turns)
        if remembered and own:
            return own._replace(text=f"{remembered.text} {own.text}")
        asks_more = any(clause.is_question for clause in clauses(turns[-1]))
        if remembered and remembered.confidence < 1 and asks_more:  # it has only taken note
            return None
        return remembered or own

    def _small_talk(self, turns: Sequence[str]) -> Reply | None:
        said = turns[-2::-2][:RECENT_REPLIES]
        retriever = self.small_talk()
        matches = [m for m in retriever.matches(turns) if m.reply not in said] if retriever else []
        if not matches:
            return None
        least = matches[0].similarity - AS_CLOSE
        corpus = self.corpus()
        if corpus and len(corpus.index) < SMALL_CORPUS:
            own = [m for m in corpus.matches(turns) if m.similarity >= least]
            if own and not {m.reply for m in own} & {m.reply for m in matches}:
                return None
        return recited(self.chance.choice([m for m in matches if m.similarity >= least]), matches)

    def _generated(self, turns: Sequence[str]) -> Reply | None:
        corpus, generator = self.corpus(), self.generator()
        offers = [match.reply for match in corpus.matches(turns)[:OFFERS]] if corpus else []
        return generator.respond(turns, offers) if generator else None
