"""Whether a pretrained run keeps in character: `python -m benchmarks.personas --workspace DIR`.

Prints a sheet for a reader to label. `--voices` has the run's six main speakers each answer the
same held-out lines, unnamed, and writes who spoke to key.txt in the workspace.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np

import tensorbro
from tensorbro.dataset.processed import Processed
from tensorbro.files import read_toml
from tensorbro.responders.conversation import Conversation

TRIALS = Path(__file__).with_name("trials") / "personas.toml"
LEADS, LINES = 6, 20


def answers(workspace: Path, kind: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        bot = tensorbro.load(workspace, bot=kind, seed=0, DATA_PATH=folder).bot
        for number, trial in enumerate(read_toml(TRIALS)["trial"]):
            path = Path(folder, f"{number}.toml")
            path.write_text(
                "".join(f"{k} = {json.dumps(v)}\n" for k, v in trial["persona"].items())
            )
            chat = bot.conversation(str(number), bot.persona(str(path)))
            print(f"\n#{number} {trial['persona']}")
            for line in trial["questions"]:
                reply = chat.say(line)
                print(f"> {line}\n    {reply.text}   ({reply.source})")


def voices(workspace: Path, seed: int) -> None:
    bot, random = tensorbro.load(workspace, bot="seq2seq", seed=0).bot, np.random.default_rng(seed)
    leads = bot.personas.voices[:LEADS]
    lines = [
        p.prompt for p in Processed(bot.settings).held_out("valid") if 20 < len(p.prompt) < 100
    ]
    speakers = random.permutation(np.repeat(leads, LINES))
    for number, (speaker, line) in enumerate(
        zip(speakers, random.permutation(lines), strict=False)
    ):
        chat = Conversation(bot.responder("", bot.persona(speaker)))
        print(f"#{number} > {line}\n    {chat.say(str(line)).text}")
    (workspace / "key.txt").write_text("".join(f"{n} {s}\n" for n, s in enumerate(speakers)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workspace", type=Path, default=Path())
    parser.add_argument("--bot", default="hybrid")
    parser.add_argument("--voices", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if arguments.voices:
        voices(arguments.workspace, arguments.seed)
    else:
        answers(arguments.workspace, arguments.bot)


if __name__ == "__main__":
    main()
