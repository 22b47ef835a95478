"""How far training has come, when it ends, and the learning rate on the way."""

import math
from dataclasses import dataclass

from tensorbro.console import counted
from tensorbro.settings import Settings

WARM_UP_STEPS = 50
FALLING_SHARE = 0.5  # of the budget, over which the rate falls to zero
MIN_STEPS = 600  # a small corpus gets more than EPOCHS passes, unless --epochs says otherwise


@dataclass
class Schedule:
    """One budget of training, and how much of it is spent. Training further starts a new one."""

    minutes: float | None
    epochs: float | None
    steps: int = 0
    seconds: float = 0.0
    passes: float = 0.0
    validations: int = 0
    lowest: float | None = None  # score
    stale: int = 0  # validations since the lowest
    finished: bool = False

    @classmethod
    def default(cls, settings: Settings, steps_per_epoch: int) -> "Schedule":
        return cls(settings.MINUTES, max(settings.EPOCHS, math.ceil(MIN_STEPS / steps_per_epoch)))

    @property
    def done(self) -> float:
        """The share of the minutes or of the epochs that is spent, whichever is more."""
        by_time = self.seconds / 60 / self.minutes if self.minutes else 0.0
        by_passes = self.passes / self.epochs if self.epochs else 0.0
        return min(1.0, round(max(by_time, by_passes), 9))

    def rate(self, settings: Settings) -> float:
        """What the next step multiplies its bucket's LR by."""
        if settings.LR_SCHEDULE == "constant":
            return 1.0
        if settings.LR_SCHEDULE == "stepped":
            highest = max(settings.LR) if isinstance(settings.LR, list) else settings.LR
            return min(1.0, max(settings.LR_DECAY**self.validations, settings.MIN_LR / highest))
        warm = max((self.steps + 1) / WARM_UP_STEPS, self.done * 10)
        return min(1.0, warm, (1 - self.done) / FALLING_SHARE)

    def note(self, score: float) -> None:
        """Takes in a validation's result."""
        self.validations += 1
        self.stale += 1
        if self.lowest is None or score < self.lowest:
            self.lowest, self.stale = score, 0

    def __str__(self) -> str:
        limits = [(self.epochs, "epoch"), (self.minutes, "minute")]
        return " or ".join(counted(n, unit) for n, unit in limits if n)


@dataclass
class Progress:
    """A run's totals over all its schedules, and its place in the data."""

    seed: int
    schedule: Schedule
    step: int = 0
    seconds: float = 0.0  # of training alone
    batch_seconds: float = 0.0  # the part of them that went on making batches
    pairs: int = 0
    tokens: int = 0
    epoch: int = 0
    batch: int = 0  # within the epoch
    best: float | None = None  # the best weights' score
