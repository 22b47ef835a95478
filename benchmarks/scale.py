"""Readers and large corpora: `python -m benchmarks.scale --data CORNELL`.

Writes Cornell's lines in each format and times its reader. Then makes a corpus of ten times the
pairs, by giving each copy of a line a word of its own, and times preparing and starting on it.
"""

import argparse
import csv
import json
import random
import tempfile
import time
from collections import Counter
from datetime import datetime, timedelta
from itertools import cycle, islice
from pathlib import Path

import config
from benchmarks import ours
from tensorbro.corpora import finding
from tensorbro.settings import Choices
from tensorbro.text.cleaning import clean

SETTINGS = Choices(config).resolve()
START = datetime(2020, 1, 1)


def at(i: int) -> datetime:
    return START + timedelta(seconds=3 * i)


def clock(seconds: float) -> str:
    whole = int(seconds)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02},{int(seconds % 1 * 1000):03}"


def comment(i: int, text: str) -> dict[str, str]:
    return {
        "id": f"c{i}",
        "parent_id": f"t1_c{i - 1}" if i % 5 else "t3_p",
        "link_id": f"t3_{i // 5}",
        "body": text,
    }


# For each format: what opens the file, one message, and what closes it.
WRITERS = {
    "whatsapp": ("", lambda i, t: f"{at(i):%d/%m/%Y, %H:%M} - P{i % 2}: {t}\n", ""),
    "telegram": (
        '{"messages": [\n',
        lambda i, t: "," * bool(i) + json.dumps({"date_unixtime": i, "from": i % 2 + 1, "text": t}),
        "]}",
    ),
    "messenger": (
        '{"messages": [\n',
        lambda i, t: (
            "," * bool(i)
            + json.dumps({"sender_name": f"P{i % 2}", "timestamp_ms": 10**9 - i, "content": t})
        ),
        "]}",
    ),
    "reddit": ("", lambda i, t: json.dumps(comment(i, t)) + "\n", ""),
    "convokit": (
        "",
        lambda i, t: (
            json.dumps(
                {
                    "id": i + 1,
                    "reply_to": i if i % 5 else None,
                    "conversation_id": i // 5,
                    "text": t,
                }
            )
            + "\n"
        ),
        "",
    ),
    "messages": (
        "",
        lambda i, t: (
            json.dumps({"role": "b", "content": t}) + "]}\n"
            if i % 2
            else '{"messages": [' + json.dumps({"role": "a", "content": t}) + ","
        ),
        "",
    ),
    "dailydialog": ("", lambda i, t: f"{t} __eou__" + " \n"[i % 5 == 4], ""),
    "srt": ("", lambda i, t: f"{i + 1}\n{clock(i / 4)} --> {clock(i / 4 + 0.2)}\n{t}\n\n", ""),
    "chatterbot": (
        "conversations:\n",
        lambda i, t: f"{' ' if i % 5 else '-'} - {json.dumps(t)}\n",
        "",
    ),
    "csv": ("speaker,text\n", lambda i, t: f'P{i % 2},"{t.replace(chr(34), "")}"\n', ""),
    "transcript": ("", lambda i, t: f"{'AB'[i % 2]}: {t}\n", ""),
    "twitter": ("", lambda i, t: f"{t}\n", ""),
    "convo": (
        "",
        lambda i, t: f"{('HUMAN', 'BOT')[i % 2]} ++++ {t}\n" + ("=" * 45 + "\n") * (i % 10 == 9),
        "",
    ),
}


def time_readers(lines: list[str], folder: Path, sizes: list[int]) -> None:
    for name, (opening, message, closing) in WRITERS.items():
        seconds = []
        for size in sizes:
            with (folder / "file").open("w", encoding="utf-8") as file:
                file.writelines(
                    [opening, *map(message, range(size), islice(cycle(lines), size)), closing]
                )
            began = time.perf_counter()
            source = finding.find(f"{folder / 'file'}:{name}", SETTINGS)
            turns = sum(len(dialogue.turns) for dialogue in source.read(Counter()))
            seconds.append(f"{time.perf_counter() - began:.1f} s ({turns:,} turns)")
        print(f"| {name} |", " | ".join(seconds), "|", flush=True)


def time_copies(talks: list[list[str]], folder: Path, copies: int) -> None:
    chance = random.Random(0)
    with (folder / "big.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["conversation", "speaker", "text"])
        for number, talk in enumerate(talks * copies):
            for index, text in enumerate(talk):
                table.writerow(
                    [
                        number,
                        "AB"[index % 2],
                        f"{text} {''.join(chance.choices('aeioubdklmnrst', k=5))}",
                    ]
                )
    workspace = folder / str(copies)
    preparing = ours.Terminal(
        ours.command(workspace, "--data", str(folder / "big.csv"), script="data.py")
    )
    gigabytes = preparing.finish()
    seconds = time.perf_counter() - preparing.began
    pairs = sum(1 for _ in (workspace / "processed/train.dec").open("rb"))
    run = ours.train(workspace, 0.25)
    print(
        f"{pairs:,} pairs: prepared in {seconds:.1f} s and {gigabytes:.2f} GB; "
        f"first step after {run.first_step:.1f} s; training peaks at {run.gigabytes:.2f} GB",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    parser.add_argument("--messages", type=int, nargs="*", default=[100_000, 1_000_000])
    parser.add_argument("--copies", type=int, nargs="*", default=[1, 11])
    arguments = parser.parse_args()
    dialogues = finding.find(arguments.data, SETTINGS).read(Counter())
    talks = [[text for turn in talk.turns if (text := clean(turn.text))] for talk in dialogues]
    with tempfile.TemporaryDirectory() as folder:
        for copies in arguments.copies:  # first, as a child's peak memory starts at its parent's
            time_copies(talks, Path(folder), copies)
        if arguments.messages:
            time_readers(
                [text for talk in talks for text in talk], Path(folder), arguments.messages
            )


if __name__ == "__main__":
    main()
