"""Figures on held-out data, and how two runs compare."""

from typing import Any, Literal, NamedTuple

import numpy as np


class Meaning(NamedTuple):
    text: str
    better: Literal["lower", "higher", "nearer people's"]


class Evaluation(NamedTuple):
    figures: dict[str, Any]  # as --json prints them
    meanings: dict[str, Meaning]  # of the main ones
    # For a figure that is one sum over another, each example's part of the two: [examples, 2].
    ratios: dict[str, np.ndarray]
    replies: list[tuple[str, str]]  # prompts, with what the bot said
    table: str
