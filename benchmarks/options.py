"""What each preset and option changes: `python -m benchmarks.options --data PATH`.

Trains each variant for the same time, scores it with --mode eval, and prints a table.
"""

import argparse
import json
import subprocess
from pathlib import Path

from benchmarks import ours

TRAINED = {
    "default": [],
    "one-turn": ["--set", "CONTEXT_TURNS=1"],
    "no-copy": ["--set", "COPY=False"],
    **{name: ["--preset", name] for name in ("subword", "char", "tutorial", "starter")},
}
DECODED = ("greedy", "beam", "sample")  # beside the default, on the default model
COLUMNS = ("bits_per_char", "hits_at_1", "distinct_2", "top_reply_share", "reply_length")


def row(name: str, workspace: Path, speed: str, *flags: str) -> None:
    command = ours.command(workspace, "--mode", "eval", "--json", *flags)
    figures = json.loads(subprocess.check_output(command))
    cells = [f"{figures[column]:.3f}" for column in COLUMNS]
    print("", name, speed, *cells, "", sep=" | ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    parser.add_argument("--minutes", type=float, default=1.5, help="of training for each")
    parser.add_argument("--replies", type=int, default=300, help="that each is scored on")
    parser.add_argument("--out", type=Path, default=Path("benchmark-results"))
    parser.add_argument("--only", nargs="+", choices=TRAINED, default=list(TRAINED))
    arguments = parser.parse_args()
    sample = ("--set", f"EVAL_SAMPLE={arguments.replies}")
    print("", "variant", "pairs/s", *COLUMNS, "", sep=" | ")
    for name in arguments.only:
        workspace = arguments.out / "options" / name
        flags = ["--data", arguments.data, "--fresh", *TRAINED[name]]
        last = ours.train(workspace, arguments.minutes, *flags).history[-1]
        row(name, workspace, f"{last['pairs'] / last['seconds']:,.0f}", *sample)
        for way in DECODED if name == "default" else ():
            row(way, workspace, "", "--decode", way, *sample)


if __name__ == "__main__":
    main()
