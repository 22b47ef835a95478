"""Voices on Friends: `python -m benchmarks.characters --base RUN_FOLDER --data PATH`.

Fine-tunes the base run, trains from nothing for as long, and scores each lead's validation lines
under every lead's name.
"""

import argparse
import shutil
from pathlib import Path

import numpy as np

import chatbot
import config
import data
import tensorbro
from benchmarks import ours
from tensorbro import settings
from tensorbro.processed import Processed
from tensorbro.scoring import likelihood

LEADS = 6
LINES = [
    "Hey, what's going on?",
    "Tell me about your work.",
    "Who was that on the phone?",
    "What do you want for dinner?",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--base", required=True)
    parser.add_argument("--data", required=True)
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--out", type=Path, default=Path("benchmark-results"))
    arguments = parser.parse_args()
    workspace = arguments.out / "characters"
    shutil.rmtree(workspace, ignore_errors=True)
    for run, flags in (("scratch", []), ("tuned", ["--from", arguments.base])):
        history = ours.train(
            workspace, arguments.minutes, "--data", arguments.data, *flags, run=run
        ).history
        best = min(history, key=lambda line: line["valid_bits_per_char"])
        print(
            f"{run}: {best['valid_bits_per_char']:.3f} bits per character, "
            f"at {best['seconds']:.0f} s",
            flush=True,
        )
    chosen = settings.load(config, workspace=workspace)
    bot = chatbot.load_generator(chatbot.find_trained(chosen, "tuned"), chosen)
    valid, leads = (
        data.held_out(Processed(workspace / "processed"), "valid"),
        bot.vocabulary.voices[:LEADS],
    )
    for lead in leads:
        own = [pair for pair in valid if pair.speaker == lead]
        found = {
            name: likelihood(bot.model, bot.vocabulary, [p._replace(speaker=name) for p in own])[
                "perplexity"
            ]
            for name in leads
        }
        print(f"| {lead} | {found.pop(lead):.1f} | {np.mean([*found.values()]):.1f} |")
        chat = tensorbro.load(workspace, bot="seq2seq", run="tuned", persona=lead, seed=0)
        print(*(f"    {line}  ->  {chat.say(line).text}" for line in LINES), sep="\n")


if __name__ == "__main__":
    main()
