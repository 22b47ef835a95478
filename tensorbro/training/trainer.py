"""The training loop: steps, validations, checkpoints, and every way that it can end."""

import math
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from tqdm import tqdm

from tensorbro.console import STDERR, say
from tensorbro.errors import UserError
from tensorbro.settings import Settings
from tensorbro.training.course import Course, Validation
from tensorbro.training.events import Events
from tensorbro.training.runs import Run

VALIDATE_SECONDS = 60  # the most training that a kill -9 can cost
VALIDATE_SHARE = 0.25  # of the budget, so that a short run has several validations too
MIN_VALIDATE_STEPS = 50  # keeps a tiny corpus from validating at every one of its epochs
EVENT_STEPS = 20
BAR = "{percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} left{postfix}"


class Trainer:
    def __init__(self, course: Course, run: Run, settings: Settings) -> None:
        self.course, self.run, self.settings = course, run, settings
        self.progress, self.schedule = run.record.progress, run.record.progress.schedule
        self.events = Events(run.folder)
        self._validated = replace(self.schedule)  # as it stood at the last validation
        self._loss: float | None = None

    def train(self) -> int:
        """Trains until the schedule ends or a signal comes. Gives that signal's number, or 0."""
        schedule, batches = self.schedule, self._endless_batches()
        interval = 0.2 if sys.stderr.isatty() else 10
        with (
            _caught_signals() as caught,
            tqdm(total=1.0, initial=schedule.done, bar_format=BAR, file=STDERR, smoothing=0,
                 mininterval=interval, miniters=0, dynamic_ncols=True, leave=False) as bar,
        ):  # fmt: skip
            while not schedule.finished:
                self._step(batches)
                bar.set_postfix_str(self._status(), refresh=False)
                bar.update(schedule.done - bar.n)
                if self._validation_is_due() or caught:
                    self._checkpoint()
                    if caught and not schedule.finished:
                        return caught[0]
        return 0

    def _endless_batches(self) -> Iterator[Any]:
        """The order follows from the seed and the epoch, so a resumed run picks up mid-epoch."""
        progress = self.progress
        while True:
            random = np.random.default_rng([progress.seed, progress.epoch])
            for batch in self.course.epoch(random, skip=progress.batch):
                progress.batch += 1
                yield batch
            progress.epoch, progress.batch = progress.epoch + 1, 0

    def _step(self, batches: Iterator[Any]) -> None:
        progress, schedule = self.progress, self.schedule
        began = time.perf_counter()
        batch = next(batches)
        progress.batch_seconds += time.perf_counter() - began
        loss, pairs, tokens, curves = self.course.learn(
            batch, progress.step + 1, schedule.rate(self.settings)
        )
        if not math.isfinite(loss + sum(curves.values())):
            raise self._diverged()
        self._loss = loss if self._loss is None else 0.98 * self._loss + 0.02 * loss
        progress.step += 1
        progress.pairs += pairs
        progress.tokens += tokens
        self.events.add(curves)
        if progress.step % EVENT_STEPS == 0:
            self.events.write(progress.step)
        seconds = time.perf_counter() - began
        progress.seconds += seconds
        schedule.seconds += seconds
        schedule.steps += 1
        schedule.passes += pairs / len(self.course)

    def _status(self) -> str:
        progress = self.progress
        speed = progress.pairs / progress.seconds
        return f"step {progress.step:,}, loss {self._loss:.2f}, {speed:,.0f} pairs/s"

    def _validation_is_due(self) -> bool:
        """At the end, and at intervals, unless the end is about to come anyway."""
        now, then = self.schedule, self._validated
        each_epoch = self.course.patience > 0  # only early stopping needs to look that often
        enough = (
            each_epoch and now.passes - then.passes >= 1
        ) or now.done - then.done >= VALIDATE_SHARE
        enough = enough and now.steps - then.steps >= MIN_VALIDATE_STEPS
        enough = enough or now.seconds - then.seconds >= VALIDATE_SECONDS
        return now.done >= 1 or (enough and 1 - now.done > (now.done - then.done) / 10)

    def _checkpoint(self) -> None:
        """Saves first, in case the process is about to be killed, and then validates."""
        course, progress, schedule = self.course, self.progress, self.schedule
        if not course.model.is_finite():
            raise self._diverged()
        self.run.save("latest", course.model)
        with course.model.averaged():
            found = course.validate(progress.seed)
            if not math.isfinite(found.score):
                raise self._diverged()
            schedule.note(found.score)
            schedule.finished = schedule.done >= 1 or 0 < course.patience <= schedule.stale
            is_best = progress.best is None or found.score < progress.best
            if is_best or course.keeps_last:
                progress.best = found.score
                self.run.save("best", course.model)
            else:
                self.run.commit()
        self._report(found, is_best and not course.keeps_last)
        self._validated = replace(schedule)

    def _report(self, found: Validation, is_best: bool) -> None:
        progress, (summary, *details) = self.progress, found.lines
        totals = ("step", "seconds", "batch_seconds", "pairs", "tokens")
        line = {name: getattr(progress, name) for name in totals} | {"train_loss": self._loss}
        self.run.log(line | found.figures)
        self.events.add({name: v for name, v in found.figures.items() if isinstance(v, float)})
        self.events.write(progress.step)
        epoch, clock = progress.pairs / len(self.course), tqdm.format_interval(progress.seconds)
        when = f"epoch {epoch:.1f}, {clock}"
        say(
            f"Step {progress.step:,}, {when}: {summary}{' (best so far)' if is_best else ''}",
            *details,
        )

    def _diverged(self) -> UserError:
        kept = (
            "The last good checkpoint is untouched"
            if self.run.record.latest
            else "Nothing was saved"
        )
        return UserError(
            f"The loss became NaN at step {self.progress.step + 1:,}. {kept}.\n"
            f"Train again at a lower rate, such as --set LR={np.min(self.settings.LR) / 10:g}."
        )


@contextmanager
def _caught_signals() -> Iterator[list[int]]:
    """Turns Ctrl-C, SIGTERM and a hang-up into a request to stop. A second Ctrl-C stops at once."""
    caught: list[int] = []

    def catch(number: int, frame: object) -> None:
        if number == signal.SIGINT and number in caught:
            raise KeyboardInterrupt
        caught.append(number)

    numbers = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP")]
    # nohup has asked for hang-ups to be ignored, and only the main thread may set handlers.
    numbers = [s for s in numbers if s.name != "SIGHUP" or signal.getsignal(s) != signal.SIG_IGN]
    on_main_thread = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, catch) for number in numbers if on_main_thread}
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
