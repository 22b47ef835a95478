"""`--against`: two runs on the same held-out data, and whether they differ by more than chance."""

from pathlib import Path
from textwrap import shorten
from typing import Any, NamedTuple

import numpy as np

from tensorbro.evaluation import Evaluation
from tensorbro.settings import BUDGET, FILES, PLACES
from tensorbro.training.runs import DEFAULT, Run

RESAMPLES = 2000
SHOWN_REPLIES = 8
CAVEAT = (
    "An interval is 95% sure, and allows for the choice of examples, not for the luck of training: "
    "try another --seed too."
)
OTHER_DATA = (
    " The runs learned from different pairs. These are today's, which favours the run that they "
    "were prepared for; --data FILE scores both on other text."
)


class Difference(NamedTuple):
    run: float
    against: float
    interval: tuple[float, float] | None  # of the first minus the second
    verdict: str


class Comparison(NamedTuple):
    names: tuple[str, str]
    figures: dict[str, Difference]
    settings: dict[str, tuple[Any, Any]]  # those that differ
    replies: list[tuple[str, str, str]]  # a prompt, and each run's reply
    caveat: str
    is_private: bool  # whether either run has read a private chat

    @classmethod
    def of(cls, runs: tuple[Run, Run], first: Evaluation, second: Evaluation) -> "Comparison":
        figures = {}
        for name, meaning in first.meanings.items():
            interval, verdict = None, ""
            if name in first.ratios:
                interval = low, high = paired_interval(first.ratios[name], second.ratios[name])
                direction = "higher" if low > 0 else "lower" if high < 0 else ""
                verdict = direction or "no clear difference"
                if direction and meaning.better in ("higher", "lower"):
                    verdict = "better" if direction == meaning.better else "worse"
            figures[name] = Difference(first.figures[name], second.figures[name], interval, verdict)
        own, other = map(_described, runs)
        names = [name for name in own | other if own.get(name) != other.get(name)]
        settings = {name: (own.get(name), other.get(name)) for name in names}
        both = zip(first.replies[:SHOWN_REPLIES], second.replies, strict=False)
        replies = [(prompt, reply, theirs) for (prompt, reply), (_, theirs) in both]
        return cls(
            (_name(runs[0]), _name(runs[1])),
            figures,
            settings,
            replies,
            CAVEAT if runs[0].record.data == runs[1].record.data else CAVEAT + OTHER_DATA,
            any(run.record.private for run in runs),
        )

    def without_quotes(self) -> "Comparison":
        settings = {name: both for name, both in self.settings.items() if name != "SPEAKER"}
        return self._replace(replies=[], settings=settings)

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"figures": {k: v._asdict() for k, v in self.figures.items()}}

    def table(self) -> str:
        first, second = self.names
        width = max(9, len(first), len(second)) + 2
        lines = [f"{'':16}{first:>{width}}{second:>{width}}   {first} minus {second}"]
        for name, (own, other, interval, verdict) in self.figures.items():
            change = "   {:+.3f} to {:+.3f}, ".format(*interval) + verdict if interval else ""
            lines.append(f"{name:16}{own:{width}.3f}{other:{width}.3f}{change}")
        lines += [self.caveat, "", "What differs:" if self.settings else "No setting differs."]
        lines += [
            f"    {name}: {own}, against {other}" for name, (own, other) in self.settings.items()
        ]
        for prompt, *replies in self.replies:
            lines += ["", f"> {shorten(prompt, 90, placeholder='...')}"]
            lines += [
                f"{name:>{width}}: {text}" for name, text in zip(self.names, replies, strict=True)
            ]
        return "\n".join(lines)


def paired_interval(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """By the bootstrap (Efron, 1979), with the same examples drawn for both."""
    random, count, changes = np.random.default_rng(0), len(first), []
    for _ in range(RESAMPLES):
        times = np.bincount(random.integers(count, size=count), minlength=count)
        (a, b), (c, d) = times @ first, times @ second
        changes.append(a / max(b, 1) - c / max(d, 1))
    low, high = np.percentile(changes, [2.5, 97.5])
    return float(low), float(high)


def _name(run: Run) -> str:
    return DEFAULT if run.folder == run.root else run.name or "other"


def _described(run: Run) -> dict[str, Any]:
    record, left_out = run.record, PLACES | FILES | BUDGET
    return {name: value for name, value in record.settings.items() if name not in left_out} | {
        "BASE": Path(record.settings.get("BASE", "")).name.partition("@")[0] or "none",
        "data": "; ".join(name.partition(":")[0] for name in record.read),
        **{name: f"version {checksum[:6]}" for name, checksum in record.code.items()},
        "steps, with those of its parents": sum(stage.steps for stage in run.stages()),
        "seed": record.progress.seed,
    }
