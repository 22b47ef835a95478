"""Dialogues -> pairs -> words -> ids -> batches.

`python data.py [--data SOURCE ...]` prepares processed/. Training does so too, when it must, such
as after an edit of this file. tensorbro/dataset/ calls these steps, and splits and stores the data.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tensorbro.cli import arguments, modes, running
from tensorbro.corpora.dialogue import Dialogue, Pair
from tensorbro.dataset.batches import Draw, TrainingSet
from tensorbro.dataset.preparing import Steps
from tensorbro.dataset.processed import Processed
from tensorbro.dataset.rows import Batch, Rows
from tensorbro.settings import Settings
from tensorbro.text.cleaning import MAX_UTTERANCE, clean
from tensorbro.text.vocabulary import Vocabulary
from tensorbro.text.words import spaced_out

if TYPE_CHECKING or not __package__:
    import config
else:  # installed, these four files are the package tensorbro.app
    from . import config

KEPT_TURNS = 8  # how much of a conversation each pair holds
DIGIT = re.compile(r"\d")


def to_pairs(dialogue: Dialogue, dropped: Counter[str], source: int = 0) -> list[Pair]:
    """Each turn as a reply to the turns before it. `dropped` counts the rest, by their cause."""
    pairs = []
    turns: tuple[str, ...] = ()  # the latest so far
    cause = "left out by to_pairs"
    for index, turn in enumerate(dialogue.turns):
        too_long = len(turn.text) > MAX_UTTERANCE
        text = "" if too_long else clean(turn.text)
        if not text:
            cause = "too long" if too_long else "empty or missing utterance"
        brief = dialogue.briefs[index % 2]
        if index >= dialogue.context and brief is not None:  # the first turns only set the scene
            if text and turns:
                pairs.append(Pair(turns, text, turn.speaker, source, brief))
            else:
                dropped[cause] += 1
        turns = (*turns, text)[-KEPT_TURNS:] if text else ()
    return pairs


def basic_tokenizer(line: str) -> list[str]:
    """`Hi, Mr. Lee! It's 9.` is `hi , mr. lee ! it's # .`, in training and in chat alike."""
    line = spaced_out(line).lower()  # a space around each mark
    line = DIGIT.sub("#", line)
    return line.split()


def sentence2id(vocab: Vocabulary, line: str) -> list[int]:
    tokens = vocab.pieces(basic_tokenizer(line))  # the words themselves, unless TOKENS is smaller
    return list(map(vocab.ids.get, tokens, repeat(vocab.special.unknown)))


def load_data(processed: Processed, settings: Settings, speaker: str = "") -> TrainingSet:
    """The training pairs, mapped from disk. With a speaker, only their replies are trained on."""
    table = processed.array("train.pairs.bin").reshape(-1, 4)  # a row for each pair
    prompt_lengths, reply_lengths, sources, voices = table.T
    prompts = Rows(processed.array("train.enc.bin"), prompt_lengths)
    replies = Rows(processed.array("train.dec.bin"), reply_lengths)
    weights = np.array(processed.manifest.weights)[sources]
    if speaker:
        weights[voices != processed.vocabulary.voice(speaker)] = 0
    return TrainingSet(settings, processed.vocabulary, prompts, replies, sources, voices, weights)


def get_batch(data: TrainingSet, draw: Draw) -> Batch:
    """The pairs that were drawn from one bucket, padded to the longest of them."""
    settings, (pad, unknown, start, end) = data.settings, data.vocabulary.special
    replies = data.replies.padded(pad, draw.rows)  # [batch, reply]
    if draw.is_blank:
        return Batch(np.full((len(replies), 1), end), replies, pad, draw.bucket)
    # A reply opens with its speaker's voice in place of the start token, except now and then.
    nameless = draw.noise.random(len(replies)) < settings.VOICE_DROPOUT
    replies[:, 0] = np.where(nameless, start, data.voices[draw.rows])
    prompts = data.prompts.padded(pad, draw.rows)  # [batch, prompt]
    is_word = (prompts != pad) & (prompts != end)
    prompts[is_word & (draw.noise.random(prompts.shape) < settings.WORD_DROPOUT)] = unknown
    return Batch(prompts, replies, pad, draw.bucket)


# The package calls these, in preparing, training and chat.
STEPS = Steps(
    Path(__file__),
    config.DATA_SETTINGS,
    to_pairs,
    basic_tokenizer,
    sentence2id,
    load_data,
    get_batch,
)


def main(argv: Sequence[str] | None = None) -> int:
    given = arguments.of_data(argv)
    modes.prepare(given.data, arguments.choices(given, config), STEPS)
    return 0


if __name__ == "__main__":
    running.run(main)
