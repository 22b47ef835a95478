"""Sequicity (Lei et al., 2018): chat's network writes a belief span, and then a response."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from tensorbro.corpora import finding
from tensorbro.corpora.dialogue import Source
from tensorbro.errors import MissingSource, UserError
from tensorbro.evaluation import Evaluation
from tensorbro.responders import Responder
from tensorbro.responders.generator import Generator
from tensorbro.settings import Settings
from tensorbro.systems import HeldOut
from tensorbro.systems.chat import Chat
from tensorbro.tasks import scores
from tensorbro.tasks.corpus import Task, training_pairs
from tensorbro.tasks.database import Database
from tensorbro.tasks.seeker import Seeker
from tensorbro.training.course import Course
from tensorbro.training.plan import Plan
from tensorbro.training.project import Project
from tensorbro.training.runs import Run


class Sequicity(Chat):
    preset: str | None = "task"
    bot: str | None = "task"

    def material(self, sources: Sequence[Source]) -> Sequence[Source]:
        source, *others = sources
        if others:
            raise UserError("Dialogues that come with a database cannot be mixed with others.")
        return [replace(source, read=lambda flaws: training_pairs(Task.of(source)), repeats=True)]

    def facts(self, plan: Plan) -> dict[str, Any]:
        database = Task.of(plan.sources[0]).database
        return {"system": "sequicity", "context": False, "task": asdict(database)}

    def finish(self, plan: Plan, course: Course) -> list[str]:
        """It has nothing to index."""
        return []

    def load(self, project: Project, run: Run, settings: Settings, seed: int | None) -> Generator:
        """Its voices are signals, so they are not exaggerated."""
        return super().load(project, run, settings.but(VOICE_EMPHASIS=1.0), seed)

    def speaker(
        self, run: Run, settings: Settings, data: Sequence[str]
    ) -> Callable[[Generator], Responder]:
        """With the database as it is now; or, if its folder is gone, as it was in training."""
        try:
            return partial(Seeker, _task(run, settings, data).database)
        except MissingSource:
            if data:
                raise
            return partial(Seeker, Database(**run.record.task or {}))

    def evaluate(
        self, project: Project, run: Run, settings: Settings, held_out: HeldOut
    ) -> Evaluation:
        task = _task(held_out.run, settings, held_out.data)
        return scores.evaluate(
            self.load(project, run, settings, held_out.seed), task, held_out.split
        )


def _task(run: Run, settings: Settings, data: Sequence[str]) -> Task:
    if not (names := [*data, *run.sources(settings)]):
        raise MissingSource("This bot came without its dialogues. Name them with --data.")
    return Task.of(finding.find(names[0], settings))
