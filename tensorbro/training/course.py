"""What the trainer asks of a system: batches, a step on one, and a score."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

import numpy as np

from tensorbro.training.schedule import Schedule
from tensorbro.training.weights import Saved


class Trainable(Saved, Protocol):
    def inherit(self, weights: Mapping[str, np.ndarray], tokens: int) -> list[str]: ...

    def is_finite(self) -> bool: ...

    def averaged(self) -> AbstractContextManager[None]: ...

    def close(self) -> None: ...


class Outcome(NamedTuple):
    """Of one step."""

    loss: float  # per token
    pairs: int
    tokens: int
    curves: dict[str, float]  # for TensorBoard


class Validation(NamedTuple):
    score: float  # lower is better
    figures: dict[str, Any]  # for history.jsonl
    lines: list[str]  # for the user; the first follows the step's number


class Course(Protocol):
    model: Trainable  # once it is built
    unit: str  # of the score
    schedule: Schedule  # unless the flags set another
    patience: int
    keeps_last: bool

    def __len__(self) -> int:
        """The pairs in an epoch."""

    def build_model(self, seed: int, distribute: bool) -> None: ...

    def epoch(self, random: np.random.Generator, skip: int) -> Iterator[Any]: ...

    def learn(self, batch: Any, step: int, rate: float) -> Outcome: ...

    def validate(self, seed: int) -> Validation: ...
