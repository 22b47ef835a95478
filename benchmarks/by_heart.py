"""The lecture's sanity check: `python -m benchmarks.by_heart --data PATH`.

Trains on 2,000 real pairs until they are learned by heart, then types each prompt that has only
one reply into a piped chat, and counts the replies that come back word for word.
"""

import argparse
import random
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.ours import command
from data import basic_tokenizer as tokenize

PAIRS = 2000
HELD_OUT = 100
# Films swear, and the check is of what the network has learned.
NETWORK_ALONE = ["--bot", "seq2seq", "--decode", "greedy", "--set", "SAFETY=False"]


def read_pairs(folder: Path) -> list[tuple[str, str]]:
    sides = [(folder / f"train.{side}").read_text("utf-8").splitlines() for side in ("enc", "dec")]
    return list(zip(*sides, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    with tempfile.TemporaryDirectory() as temporary:
        whole, small = Path(temporary, "whole"), Path(temporary, "small")
        source = parser.parse_args().data
        subprocess.run(command(whole, "--data", source, script="data.py"), check=True)
        pairs = random.Random(0).sample(read_pairs(whole / "processed"), PAIRS + 2 * HELD_OUT)
        splits = {"train": pairs[:PAIRS], "valid": pairs[PAIRS::2], "test": pairs[PAIRS + 1 :: 2]}
        (small / "processed").mkdir(parents=True)
        for split, chosen in splits.items():
            for side, lines in zip(("enc", "dec"), zip(*chosen, strict=True), strict=True):
                (small / f"processed/{split}.{side}").write_text("\n".join(lines), "utf-8")
        subprocess.run(command(small, "--preset", "memorize"), check=True)

        counts = Counter(tuple(tokenize(prompt)) for prompt, _ in splits["train"])
        asked = [pair for pair in splits["train"] if counts[tuple(tokenize(pair[0]))] == 1]
        replies = subprocess.check_output(
            command(small, "--mode", "chat", *NETWORK_ALONE),
            input="\n".join(prompt for prompt, _ in asked),
            encoding="utf-8",
        ).splitlines()
    exact = sum(tokenize(r) == tokenize(pair[1]) for r, pair in zip(replies, asked, strict=True))
    print(
        f"{exact:,} of {len(asked):,} unambiguous prompts get their reply: {exact / len(asked):.1%}"
    )


if __name__ == "__main__":
    main()
