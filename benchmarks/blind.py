"""A blind comparison of two ways to decode: `python -m benchmarks.blind --workspace DIR`.

Prints validation conversations, each with both replies in a random order. Run it again with
`--labels`, a letter for each (A or B for the better reply, T for a tie), to count the wins.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np

import chatbot
import config
from tensorbro.dataset.processed import Processed
from tensorbro.evaluation import replies as evaluation
from tensorbro.settings import Choices
from tensorbro.systems.chat import Chat

MAX_PROMPT = 80  # characters: about what a person types


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workspace", type=Path, default=Path())
    parser.add_argument("--ways", nargs=2, default=["rerank", "greedy"])
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--labels", type=lambda text: "".join(text.upper().split()))
    arguments = parser.parse_args()
    random = np.random.default_rng(arguments.seed)
    firsts = random.integers(2, size=arguments.count)  # which of the ways is shown as A
    if arguments.labels:
        names = [{"A": arguments.ways[i], "B": arguments.ways[1 - i], "T": "tie"} for i in firsts]
        print(dict(Counter(n[label] for n, label in zip(names, arguments.labels, strict=True))))
        return
    chosen = Choices(config, workspace=arguments.workspace).resolve()
    valid = Processed(chosen).held_out("valid")
    short = [pair for pair in valid if len(pair.prompt) <= MAX_PROMPT]
    pairs = evaluation.sample(short, arguments.count, random)
    run = chatbot.PROJECT.trained(chosen)
    replies = [
        evaluation.reply_to_all(
            Chat().load(chatbot.PROJECT, run, chosen.but(DECODE=way), None), pairs, random
        )
        for way in arguments.ways
    ]
    for index, (pair, first) in enumerate(zip(pairs, firsts, strict=True)):
        print(f"{index + 1}. {' / '.join(turn[-MAX_PROMPT:] for turn in pair.turns[-2:])}")
        print(f"   A: {replies[first][index]}\n   B: {replies[1 - first][index]}")


if __name__ == "__main__":
    main()
