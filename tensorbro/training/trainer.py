"""The training loop: steps, validations, checkpoints, and every way that it can end."""

import math
import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
from tqdm import tqdm

from tensorbro.console import STDERR, say
from tensorbro.corpora.dialogue import Pair
from tensorbro.dataset.rows import Batch
from tensorbro.decoding.scoring import Model, likelihood
from tensorbro.errors import UserError
from tensorbro.evaluation.replies import by_source
from tensorbro.responders.conversation import Conversation
from tensorbro.responders.generator import Generator
from tensorbro.training.events import Events
from tensorbro.training.runs import Run, Validation
from tensorbro.training.schedule import Progress

VALIDATE_SECONDS = 60  # the most training that a kill -9 can cost
VALIDATE_SHARE = 0.25  # of the budget, so that a short run has several validations too
MIN_VALIDATE_STEPS = 50  # keeps a tiny corpus from validating at every one of its epochs
EVENT_STEPS = 20
SAMPLE_PROMPTS = ("Hi!", "How are you?", "What do you want to do tonight?")
BAR = "{percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} left{postfix}"


class Trainable(Model, Protocol):
    rates: np.ndarray
    session: Any
    weights_saver: Any
    state_saver: Any

    def train(self, batch: Batch, step: int, schedule: float) -> tuple[float, float]: ...

    def is_finite(self) -> bool: ...

    def averaged(self) -> AbstractContextManager[None]: ...


class Batches(Protocol):
    def __len__(self) -> int: ...

    def epoch(self, random: np.random.Generator, skip: int) -> Iterator[Batch]: ...


class Trainer:
    def __init__(
        self,
        model: Trainable,
        run: Run,
        batches: Batches,
        valid: Sequence[Pair],
        bot: Generator,
        progress: Progress,
    ) -> None:
        self.model, self.run, self.settings = model, run, model.settings
        self.batches, self.valid, self.bot = batches, valid, bot
        self.progress, self.schedule = progress, progress.schedule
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

    def _endless_batches(self) -> Iterator[Batch]:
        """The order follows from the seed and the epoch, so a resumed run picks up mid-epoch."""
        progress = self.progress
        while True:
            random = np.random.default_rng([progress.seed, progress.epoch])
            for batch in self.batches.epoch(random, skip=progress.batch):
                progress.batch += 1
                yield batch
            progress.epoch, progress.batch = progress.epoch + 1, 0

    def _step(self, batches: Iterator[Batch]) -> None:
        progress, schedule = self.progress, self.schedule
        began = time.perf_counter()
        batch = next(batches)
        progress.batch_seconds += time.perf_counter() - began
        rate = schedule.rate(self.settings)
        loss, norm = self.model.train(batch, progress.step + 1, rate)
        if not math.isfinite(loss + norm):
            raise self._diverged()
        tokens = int(np.count_nonzero(batch.replies)) - len(batch.replies)
        loss /= tokens
        self._loss = loss if self._loss is None else 0.98 * self._loss + 0.02 * loss
        progress.step += 1
        progress.pairs += len(batch.replies)
        progress.tokens += tokens
        self.events.add({
            f"loss/bucket_{batch.bucket}": loss,
            f"learning_rate/bucket_{batch.bucket}": rate * self.model.rates[batch.bucket],
            "gradient_norm": norm,
        })  # fmt: skip
        if progress.step % EVENT_STEPS == 0:
            self.events.write(progress.step)
        seconds = time.perf_counter() - began
        progress.seconds += seconds
        schedule.seconds += seconds
        schedule.steps += 1
        schedule.passes += len(batch.replies) / len(self.batches)

    def _status(self) -> str:
        progress = self.progress
        speed = progress.pairs / progress.seconds
        return f"step {progress.step:,}, loss {self._loss:.2f}, {speed:,.0f} pairs/s"

    def _validation_is_due(self) -> bool:
        """At the end, and at intervals, unless the end is about to come anyway."""
        now, then = self.schedule, self._validated
        each_epoch = self.settings.PATIENCE > 0  # only early stopping needs to look that often
        enough = (
            each_epoch and now.passes - then.passes >= 1
        ) or now.done - then.done >= VALIDATE_SHARE
        enough = enough and now.steps - then.steps >= MIN_VALIDATE_STEPS
        enough = enough or now.seconds - then.seconds >= VALIDATE_SECONDS
        return now.done >= 1 or (enough and 1 - now.done > (now.done - then.done) / 10)

    def _checkpoint(self) -> None:
        """Saves first, in case the process is about to be killed, and then validates."""
        model, progress, schedule = self.model, self.progress, self.schedule
        if not model.is_finite():
            raise self._diverged()
        self.run.save("latest", model.session, model.state_saver)
        with model.averaged():
            figures = likelihood(model, self.bot.vocabulary, self.valid, self.run.record.sources)
            bits = figures["bits_per_char"]
            if not math.isfinite(bits):
                raise self._diverged()
            schedule.note(bits)
            schedule.finished = schedule.done >= 1 or 0 < self.settings.PATIENCE <= schedule.stale
            is_best = progress.best is None or bits < progress.best
            if is_best or self.settings.KEEP == "last":
                progress.best = bits
                self.run.save("best", model.session, model.weights_saver)
            else:
                self.run.commit()
            self._report(figures, is_best and self.settings.KEEP == "best")
        self._validated = replace(schedule)

    def _report(self, found: dict[str, Any], is_best: bool) -> None:
        progress, perplexity, bits = self.progress, found["perplexity"], found["bits_per_char"]
        figures = {"valid_perplexity": perplexity, "valid_bits_per_char": bits}
        totals = ("step", "seconds", "batch_seconds", "pairs", "tokens")
        line = {name: getattr(progress, name) for name in totals} | figures
        self.run.log(Validation(**line, train_loss=self._loss or 0.0, sources=found.get("sources")))
        self.events.add(figures)
        self.events.write(progress.step)
        lines = [
            f"Step {progress.step:,}, epoch {progress.pairs / len(self.batches):.1f}, "
            f"{tqdm.format_interval(progress.seconds)}: validation perplexity {perplexity:.1f}, "
            f"{bits:.3f} bits per character{' (best so far)' * is_best}",
            *by_source(found),
        ]
        bot = replace(self.bot, seed=progress.seed)
        lines += [
            f"    {prompt}  ->  {Conversation(bot).say(prompt).text}" for prompt in SAMPLE_PROMPTS
        ]
        say(*lines)

    def _diverged(self) -> UserError:
        kept = (
            "The last good checkpoint is untouched"
            if self.run.record.latest
            else "Nothing was saved"
        )
        return UserError(
            f"The loss became NaN at step {self.progress.step + 1:,}. {kept}.\n"
            f"Train again at a lower rate, such as --set LR={self.model.rates.min() / 10:g}."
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
