"""Scores and times the hybrid's parts: `python -m benchmarks.responders --workspace DIR`.

The workspace holds a model trained on Cornell.
"""

import argparse
import random
import statistics
from collections import Counter
from pathlib import Path

from benchmarks import ours, trials
from tensorbro.english.statements import stated

LINES = 2000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workspace", type=Path, default=Path())
    workspace = parser.parse_args().workspace
    for half in ("development", "held_out"):
        passed = Counter(trial.split()[0] for trial in trials.read(half) if trials.passes(trial))
        print(f"{half}: {passed.total()} of {len(trials.read(half))} pass, {dict(passed)}")
    lines = (workspace / "processed/test.dec").read_text(encoding="utf-8").split("\n")[:-1]
    lines += (workspace / "processed/test.enc").read_text(encoding="utf-8").split("\n")[:-1]
    sample = random.Random(0).sample(list(dict.fromkeys(lines)), LINES)
    storing = {line: facts for line in sample if (facts := [f for f in stated(line) if f.holds])}
    print(
        *(f"    {line[:100]}  ->  {[f[:2] for f in facts]}" for line, facts in storing.items()),
        sep="\n",
    )
    print(f"{len(storing)} of {LINES} lines store a fact, true statements of one included")
    launch = ours.command(workspace, "--mode", "chat", "--bot", "retrieval")
    seconds = statistics.median(ours.seconds_to_run(launch, b"Where is he?\n") for _ in range(5))
    print(f"Retrieval, launch to first reply and exit: {seconds:.2f} s")
    for bot in ("retrieval", "hybrid"):
        print(f"Median {bot} reply: {ours.median_reply(workspace, '--bot', bot) * 1000:.1f} ms")


if __name__ == "__main__":
    main()
