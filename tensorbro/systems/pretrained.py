"""Open conversation with a pretrained Transformer, of which training changes only the adapters."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import Any

import numpy as np

from tensorbro.corpora.dialogue import Pair
from tensorbro.dataset.batches import Outline
from tensorbro.dataset.rows import Batch
from tensorbro.hub import Base
from tensorbro.networks import dealing, loading, memory
from tensorbro.responders.fluent import FluentGenerator, LivelyGenerator
from tensorbro.responders.generator import Generator
from tensorbro.responders.safety import fit_filter
from tensorbro.settings import Settings
from tensorbro.systems.chat import Chat, PairCourse
from tensorbro.text.pretrained import PretrainedTokenizer
from tensorbro.training.course import Course
from tensorbro.training.plan import Plan
from tensorbro.training.project import Project
from tensorbro.training.runs import Run
from tensorbro.training.schedule import Schedule

VALIDATED_PAIRS = 96  # --mode eval scores them all
FEWEST_PAIRS = 400  # a small corpus gets more than EPOCHS passes, unless --epochs says otherwise
PLAIN_BITS = 1.0  # a character; everyday takes 0.6, and what people write takes well over 1
# `everyday` is narrow, so its adapters in full would cost some of the base's sense. Going only part
# of the way from the base keeps that, and the style too (Wortsman et al., 2022).
EVERYDAY_SHARE = 0.65
REPLY_SHARE = 1 / 3  # of a batch's tokens, roughly


class ConversationCourse(PairCourse):
    """Trains on the same pairs, with those of one conversation in one batch."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.valid = validated(self.valid)
        if not plan.rehearses:
            epochs = max(plan.settings.EPOCHS, math.ceil(FEWEST_PAIRS / len(self)))
            self.schedule = Schedule(plan.settings.MINUTES, epochs)

    def outline(self) -> Outline:
        tokens = REPLY_SHARE * self.plan.settings.BATCH_TOKENS
        return Outline(self.tokenizer.special, np.zeros(0), False, tokens)

    def epoch(self, random: np.random.Generator, skip: int) -> Iterator[Batch]:
        found = dealing.batches(self.data, self.tokenizer, random, apart=self.plan.rehearses)
        return islice(found, skip, None)

    def generator(self, seed: int) -> Generator:
        """Greedy, as the graph for training decodes slowly."""
        settings = self.plan.settings.but(DECODE="greedy")
        allows = fit_filter(settings)
        return FluentGenerator(
            self.model.replier, self.tokenizer, settings, seed, self.plan.speaker, allows
        )


def validated(pairs: Sequence[Pair]) -> list[Pair]:
    """The first few of each source."""
    parts = [list(part) for _, part in groupby(pairs, lambda pair: pair.source)]
    return [pair for part in parts for pair in part[: VALIDATED_PAIRS // len(parts) + 1]]


class Pretrained(Chat):
    is_fluent = True

    def check(self, settings: Settings) -> None:
        """Its shape is known before its weights are downloaded."""
        memory.check_training(Base(settings.BASE), settings, bytes_a_weight=2)

    def course(self, plan: Plan) -> Course:
        return ConversationCourse(plan)

    def facts(self, plan: Plan) -> dict[str, Any]:
        is_narrow = [source.name for source in plan.sources] == ["everyday"] and not plan.parent
        return {
            "system": "pretrained",
            "context": plan.settings.CONTEXT_TURNS > 1,
            "task": None,
            "share": EVERYDAY_SHARE if is_narrow else 1.0,
        }

    def finish(self, plan: Plan, course: Course) -> list[str]:
        """Converts the network now, so that the first chat need not wait for that."""
        loading.converted(plan.run, Base(plan.processed.vocabulary.base), plan.settings)
        return []

    def load(self, project: Project, run: Run, settings: Settings, seed: int | None) -> Generator:
        settings = project.replying(run, settings)
        tokenizer = PretrainedTokenizer(run.vocabulary_for(settings), settings)
        model = loading.replier(run, tokenizer.base, settings)
        kind = LivelyGenerator if (run.record.progress.best or 0) > PLAIN_BITS else FluentGenerator
        return kind(model, tokenizer, settings, seed, allows=fit_filter(settings))
