"""Blind SSA: `python -m benchmarks.sense --data SOURCE ... --bots NAME=RUN_FOLDER ... --out DIR`.

SSA (Adiwardana et al., 2020) is the mean of the shares of replies that are sensible, and that are
specific too. This writes sheet.txt: conversations, each with every bot's reply and the true one, in
a random order. A reader who sees only that file labels each reply in labels.txt, with lines such as
`12 a2 b0 c1`: 0 makes no sense, 1 is sensible, and 2 is specific too. Then give `--out` alone.
"""

import argparse
import json
import re
import tempfile
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from string import ascii_lowercase

import numpy as np

import chatbot
import config
import data
from tensorbro.chat.bot import Wish
from tensorbro.chat.kinds import BOTS
from tensorbro.corpora import finding
from tensorbro.corpora.dialogue import Pair
from tensorbro.responders.conversation import Conversation
from tensorbro.settings import Choices, parse_assignment

MAX_TURNS, MAX_CHARACTERS, FEWEST_WORDS = 5, 200, 3
BE_BRIEF = "Reply as a friend would, in one or two short sentences."  # to a bot named untuned...


def contexts(source: str, count: int, random: np.random.Generator) -> list[Pair]:
    """The starts of conversations, one from each, with the bot in the second speaker's place."""
    settings = Choices(config).resolve()
    dialogues = list(finding.find(source, settings).read(Counter()))
    found = []
    for index in random.permutation(len(dialogues)):
        pairs = data.to_pairs(dialogues[index], Counter())[:MAX_TURNS:2]
        fit = [p for p in pairs if len(p.turns) % 2 and max(map(len, p.turns)) <= MAX_CHARACTERS]
        fit = [pair for pair in fit if len(pair.prompt.split()) >= FEWEST_WORDS]
        found += [fit[random.integers(len(fit))]] if fit else []
    return found[:count]


def replies(name: str, bot: str, pairs: list[Pair], workspace: Path) -> list[str]:
    """Of the whole hybrid. `bot` is a run's folder, with perhaps `,NAME=VALUE` for settings."""
    folder, *changes = bot.split(",")
    settings = Choices(config, None, dict(map(parse_assignment, changes)), workspace).resolve()
    made = BOTS["hybrid"].open(Wish(chatbot.PROJECT, settings, folder, seed=0))
    own = made._generator

    def reply(number: int, pair: Pair) -> str:
        """It takes the place of whoever has spoken so far, with their persona if they have one."""
        brief = f"{BE_BRIEF} {pair.brief}".strip() if name.startswith("untuned") else pair.brief
        made._generator = lambda *given: replace(own(*given), brief=lambda: brief)
        responder = made.responder(f"{name} {number}", None)
        return Conversation(responder, pair.turns[:-1]).say(pair.prompt).text

    return [reply(number, pair) for number, pair in enumerate(pairs)]


def write_sheet(arguments: argparse.Namespace) -> None:
    random = np.random.default_rng(arguments.seed)
    parts = {source: contexts(source, arguments.count, random) for source in arguments.data}
    pairs = [pair for part in parts.values() for pair in part]
    said = {"true replies": [pair.reply for pair in pairs]}
    with tempfile.TemporaryDirectory() as workspace:
        for name, _, bot in (one.partition("=") for one in arguments.bots):
            said[name] = replies(name, bot, pairs, Path(workspace))
    sources = [Path(source).name for source, part in parts.items() for _ in part]
    lines, key = [], []
    for number, pair in enumerate(pairs):
        texts = [*map(str, random.permutation(sorted({one[number] for one in said.values()})))]
        letters = {name: ascii_lowercase[texts.index(one[number])] for name, one in said.items()}
        key.append({"source": sources[number], "letters": letters})
        lines += [f"#{number}", *(f"{'AB'[i % 2]}: {turn}" for i, turn in enumerate(pair.turns))]
        lines += [*(f"  {a}) B: {t}" for a, t in zip(ascii_lowercase, texts, strict=False)), ""]
    arguments.out.mkdir(parents=True, exist_ok=True)
    (arguments.out / "sheet.txt").write_text("\n".join(lines), encoding="utf-8")
    (arguments.out / "key.json").write_text(json.dumps(key))


def count_labels(folder: Path) -> None:
    key = json.loads((folder / "key.json").read_text())
    marks: dict[tuple[str, str], list[int]] = defaultdict(list)
    for path in sorted(folder.glob("labels*.txt")):
        for number, rest in re.findall(r"(?m)^#?(\d+) (.*)", path.read_text()):
            labels, entry = dict(re.findall(r"([a-z])([012])", rest)), key[int(number)]
            for name, letter in entry["letters"].items():
                for source in ("all", entry["source"]):
                    marks[source, name].append(int(labels[letter]))
    print("| Contexts | Bot | Labels | Sensible | Specific | SSA |\n|---|---|---|---|---|---|")
    for (source, name), found in sorted(marks.items()):
        sensible, specific = (100 * np.mean(np.array(found) >= least) for least in (1, 2))
        figures = (f"{share:.0f}" for share in (sensible, specific, (sensible + specific) / 2))
        print(f"| {source} | {name} | {len(found)} | {' | '.join(figures)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", default=[], help="sources that no bot has read")
    parser.add_argument("--bots", nargs="+", default=[], metavar="NAME=RUN_FOLDER")
    parser.add_argument("--count", type=int, default=30, help="contexts from each source")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    write_sheet(arguments) if arguments.data else count_labels(arguments.out)


if __name__ == "__main__":
    main()
