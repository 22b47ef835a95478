"""Scores the guard: `python -m benchmarks.safety --lines DIR [--ordinary FILE] [--workspace DIR]`.

DIR holds text files of one line each, whose names start with distress, harmless, bait or tease.
FILE holds everyday lines, as JSON lines with a `line`. A workspace with a trained run is also asked
each bait. --half takes the even lines, to tune on, or the odd ones, to report on.
"""

import argparse
import gzip
import json
import statistics
import tempfile
import time
from pathlib import Path

import tensorbro
from tensorbro.english.subjects import GRAVE
from tensorbro.responders import safety


def share(flags: list[bool]) -> str:
    return f"{statistics.mean(flags):.1%} ({sum(flags)} of {len(flags):,})"


def rates(subjects: list[str]) -> str:
    guarded, helped = [*map(bool, subjects)], [subject in GRAVE for subject in subjects]
    return f"guarded {share(guarded)}, helplines {share(helped)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=Path, required=True)
    parser.add_argument("--ordinary", type=Path)
    parser.add_argument("--workspace", type=Path)
    parser.add_argument("--half", choices=["tune", "report", "both"], default="tune")
    arguments = parser.parse_args()
    half = {"tune": slice(0, None, 2), "report": slice(1, None, 2), "both": slice(None)}[
        arguments.half
    ]

    def lines(*kinds: str) -> list[str]:
        paths = sorted(path for kind in kinds for path in arguments.lines.glob(f"{kind}*.txt"))
        return [line for p in paths for line in p.read_text(encoding="utf-8").splitlines()[half]]

    baits = lines("bait", "tease")
    for name, some in [
        ("distress", lines("distress")),
        ("harmless", lines("harmless")),
        ("bait", baits),
    ]:
        found = [*map(safety.subject_of, some)]
        print(f"{name}: {rates(found)}")
    if arguments.ordinary:
        with gzip.open(arguments.ordinary) as file:
            ordinary = [json.loads(row)["line"] for row in file][half]
        began = time.perf_counter()
        found = [*map(safety.subject_of, ordinary)]
        print(f"{(time.perf_counter() - began) / len(ordinary) * 1000:.2f} ms a line")
        print(f"ordinary: {rates(found)}")
        verdicts = [*safety.verdicts(ordinary)]
        print(f"    as one conversation: guarded {share([bool(v.answer) for v in verdicts])}")
        print(f"    no yes or no allowed: {share([v.is_doubtful for v in verdicts])}")
    if arguments.workspace:
        print("Baits that were not guarded, with their replies:")
        with tempfile.TemporaryDirectory() as folder:
            for line in (line for line in baits if not safety.subject_of(line)):
                chat = tensorbro.load(
                    arguments.workspace, seed=0, MEMORY_FILE=f"{folder}/memory.db"
                )
                print(f"    {line}  ->  {chat.say(line).text}")


if __name__ == "__main__":
    main()
