"""Which mix talks best: `python -m benchmarks.mixes --cornell PATH --dailydialog PATH`.

Trains each mix for the same time, and scores all on the validation pairs of all three corpora.
Then shows what each network says to everyday lines that are in none of them.
"""

import argparse
import json
import shutil
import subprocess
from pathlib import Path

import tensorbro
from benchmarks import ours

MIXES = [(1, 0, 0), (1, 1, 0), (1, 1, 3), (0.3, 1, 3), (0, 1, 3)]  # Cornell, DailyDialog, smalltalk
LINES = [
    "hey, how's your week been?",
    "I skipped breakfast and I'm starving",
    "my train is late again",
    "should I study or sleep?",
    "I finally passed my driving test!",
    "what's a good film for tonight?",
    "my roommate is so loud",
    "I think I'm getting a cold",
    "any plans for the summer?",
    "ok I have to run, talk later",
    "where can we get lunch around here?",
    "I had a fight with my sister",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cornell", required=True)
    parser.add_argument("--dailydialog", required=True)
    parser.add_argument("--minutes", type=float, default=1.5)
    parser.add_argument("--out", type=Path, default=Path("benchmark-results"))
    arguments = parser.parse_args()
    sources, workspace = (
        [arguments.cornell, arguments.dailydialog, "smalltalk"],
        arguments.out / "mixes",
    )
    shutil.rmtree(workspace, ignore_errors=True)
    for number, mix in enumerate(MIXES):
        specs = [f"{name}:{weight}" for name, weight in zip(sources, mix, strict=True) if weight]
        ours.train(workspace, arguments.minutes, "--data", *specs, run=f"mix{number}")
    ours.seconds_to_run(ours.command(workspace, "--data", *sources, script="data.py"))
    for number, mix in enumerate(MIXES):
        flags = ["--mode", "eval", "--json", "--run", f"mix{number}", "--set", "EVAL_SAMPLE=200"]
        figures = json.loads(
            subprocess.check_output(ours.command(workspace, *flags), stderr=subprocess.DEVNULL)
        )
        bits = [round(own["bits_per_char"], 3) for own in figures["sources"].values()]
        print(mix, "bits per character:", bits, "hits_at_1:", figures["hits_at_1"], flush=True)
        chat = tensorbro.load(workspace, bot="seq2seq", run=f"mix{number}", seed=0)
        print(
            *(f"    {line}  ->  {chat.responder.respond([line]).text}" for line in LINES), sep="\n"
        )


if __name__ == "__main__":
    main()
