"""Sequicity on CamRest676: `python -m benchmarks.camrest --data PATH`.

First scores Sequicity's own predictions, where the folder has them, as a check of the scorer and
of our delexicalisation. Then trains and scores three seeds.
"""

import argparse
import csv
import json
import statistics
import subprocess
from collections import defaultdict
from pathlib import Path

import config
from benchmarks import ours
from tensorbro.corpora import finding
from tensorbro.settings import Choices
from tensorbro.tasks import corpus, scores


def check_scorer(folder: Path) -> None:
    lines = (folder / "sequicity-predictions.csv").read_text().splitlines()
    task = corpus.Task.of(finding.find(str(folder), Choices(config).resolve()))
    theirs, mixed = defaultdict(list), defaultdict(list)
    for row in csv.DictReader(lines[lines.index("START_CSV_SECTION") + 1 :]):
        own, true = (
            scores.Side(
                row[f"{who}bspan"].partition("EOS_Z1")[0],
                row[f"{who}response"].replace("<go> ", ""),
            )
            for who in ("generated_", "")
        )
        turn = task.dialogues[int(row["dial_id"])][int(row["turn_num"])]
        theirs[row["dial_id"]].append((own, true))
        truth = scores.side(turn.belief.constraints, task.database.delexicalised(turn.response))
        mixed[row["dial_id"]].append((own, truth))
    for name, dialogues in (("their references", theirs), ("our references", mixed)):
        figures, _ = scores.score(list(dialogues.values()), task.database.informable)
        print(f"Sequicity's predictions, {name}:", {k: round(v, 4) for k, v in figures.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--split", default="test")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path("benchmark-results"))
    arguments = parser.parse_args()
    if (arguments.data / "sequicity-predictions.csv").exists():
        check_scorer(arguments.data)
    found = []
    for seed in range(arguments.seeds):
        workspace = arguments.out / "camrest" / str(seed)
        training = ours.command(
            workspace, "--data", str(arguments.data), "--fresh", "--seed", str(seed)
        )
        seconds = ours.seconds_to_run(training)
        scoring = ours.command(workspace, "--mode", "eval", "--json", "--split", arguments.split)
        found.append(json.loads(subprocess.check_output(scoring)) | {"seconds": seconds})
        print(
            f"Seed {seed}:", {key: round(value, 3) for key, value in found[-1].items()}, flush=True
        )
    if found:
        print("Mean:", {key: round(statistics.mean(f[key] for f in found), 3) for key in found[0]})


if __name__ == "__main__":
    main()
