"""A system says what to train on, how to validate and score, and what responder a run makes."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from tensorbro.corpora.dialogue import Source
from tensorbro.dataset.preparing import Steps
from tensorbro.evaluation import Evaluation
from tensorbro.responders import Responder
from tensorbro.responders.generator import Generator
from tensorbro.settings import Settings
from tensorbro.training.course import Course
from tensorbro.training.plan import Plan
from tensorbro.training.project import Project
from tensorbro.training.runs import Run


class HeldOut(NamedTuple):
    """What to score: a split of one run's data, or other data. Runs that are compared share it."""

    run: Run
    steps: Steps
    split: str
    data: Sequence[str]
    seed: int


class System(Protocol):
    preset: str | None  # for a command that names none
    bot: str | None  # the only --bot that can speak for it, if there is just one
    is_fluent: bool  # whether its own words beat stock ones

    def check(self, settings: Settings) -> None:
        """Refuses, before any data is prepared, what could not be trained."""

    def material(self, sources: Sequence[Source]) -> Sequence[Source]:
        """The sources, as the dialogues to train on."""

    def course(self, plan: Plan) -> Course: ...

    def facts(self, plan: Plan) -> dict[str, Any]:
        """Its part of a new run's record."""

    def finish(self, plan: Plan, course: Course) -> list[str]:
        """Readies the run for chat, and gives any last advice."""

    def load(
        self, project: Project, run: Run, settings: Settings, seed: int | None
    ) -> Generator: ...

    def speaker(
        self, run: Run, settings: Settings, data: Sequence[str]
    ) -> Callable[[Generator], Responder]:
        """What makes a conversation's responder, once the network has loaded."""

    def evaluate(
        self, project: Project, run: Run, settings: Settings, held_out: HeldOut
    ) -> Evaluation: ...
