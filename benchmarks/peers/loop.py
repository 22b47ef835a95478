"""Trains a peer's network on TensorBro's own batches and schedule, and scores it the same way.

The peers' input pipelines and start-up are left out of their times, which favours them.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import config
import data
from tensorbro.corpora.dialogue import scored
from tensorbro.dataset.processed import Processed
from tensorbro.decoding.scoring import Likelihood
from tensorbro.settings import Choices, Settings
from tensorbro.training.schedule import Schedule

LEARNING_RATE = 0.003
VALIDATIONS = 4
REPLY_TOKENS = 14  # a fixed divisor for the loss, near the mean length of a reply


def run(make: Callable[[Settings, np.ndarray], Any]) -> None:
    """`make` takes the settings and each token's log frequency, for the output's bias.

    What it makes has `learn(batch, learning_rate)` and `losses(batch)`.
    """
    workspace, preset, minutes = Path(sys.argv[1]), sys.argv[2] or None, float(sys.argv[3])
    settings = Choices(config, preset, {"BLANK_PROMPTS": 0, "BATCH_SIZE": 64}, workspace).resolve()
    processed = Processed(settings)
    training, valid = data.load_data(processed, settings), scored(processed.held_out("valid"))
    tokenizer = data.STEPS.tokenizer(processed.vocabulary, settings)
    counts = training.outline().token_counts + 0.5
    peer = make(settings, np.log(counts / counts.sum()).astype("float32"))
    random = np.random.default_rng(0)
    peer.learn(data.get_batch(training, next(training.epoch(random))), 0.0)  # builds and compiles
    schedule, pairs, history = Schedule(minutes, None), 0, []
    while schedule.done < 1:
        for draw in training.epoch(random):
            batch = data.get_batch(training, draw)
            began = time.perf_counter()
            peer.learn(batch, LEARNING_RATE * schedule.rate(settings))
            schedule.seconds += time.perf_counter() - began
            schedule.steps += 1
            pairs += len(batch.replies)
            if schedule.done >= (1 if preset else (len(history) + 1) / VALIDATIONS):
                figures = {} if preset else Likelihood.of(peer, tokenizer, valid).figures()
                figures = {f"valid_{name}": value for name, value in figures.items()}
                history.append({"seconds": schedule.seconds, "pairs": pairs, **figures})
            if schedule.done >= 1:
                break
    print(json.dumps(history))
