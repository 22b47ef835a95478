"""Voices on Friends: `python -m benchmarks.characters --base RUN_FOLDER --data PATH`.

Fine-tunes the base run, trains from nothing for as long, and scores each lead's validation lines
under every lead's name.
"""

import argparse
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import chatbot
import config
import tensorbro
from benchmarks import ours
from tensorbro.corpora import finding
from tensorbro.corpora.dialogue import Pair, scored
from tensorbro.dataset.processed import Processed
from tensorbro.decoding.scoring import Likelihood
from tensorbro.responders.conversation import Conversation
from tensorbro.responders.generator import Generator
from tensorbro.settings import Choices
from tensorbro.systems.chat import Chat

LEADS = 6
PROMPTS = 40
LINES = [
    "Hey, what's going on?",
    "Tell me about your work.",
    "Who was that on the phone?",
    "What do you want for dinner?",
]


def told_apart(bot: Generator, valid: list[Pair], leads: list[str], source: str) -> float:
    """How often a word-count classifier of the leads' real lines names the speaker of a reply."""
    talks = finding.find(source, bot.settings).read(Counter())
    speakers, texts = zip(
        *(t for talk in talks for t in talk.turns if t.speaker in leads), strict=True
    )
    judge = make_pipeline(CountVectorizer(min_df=5), MultinomialNB(fit_prior=False)).fit(
        texts, speakers
    )
    prompts = [pair.prompt for pair in valid if 15 < len(pair.prompt) < 60][-PROMPTS:]
    right = []
    for lead in leads:
        chat = replace(bot, speaker=lead, seed=0)
        right += list(judge.predict([Conversation(chat).say(p).text for p in prompts]) == lead)
    return float(np.mean(right))


def compare(workspace: Path, arguments: argparse.Namespace) -> None:
    shutil.rmtree(workspace, ignore_errors=True)
    for run, flags in (("scratch", []), ("tuned", ["--from", arguments.base])):
        training = ours.train(
            workspace, arguments.minutes, "--data", arguments.data, *flags, run=run
        )
        best = min(line["valid_bits_per_char"] for line in training.history)
        print(f"{run}: {best:.3f} bits per character", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--base", help="leave it out to score the last run again")
    parser.add_argument("--data", required=True)
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--out", type=Path, default=Path("benchmark-results"))
    arguments = parser.parse_args()
    workspace = arguments.out / "characters"
    if arguments.base:
        compare(workspace, arguments)
    chosen = Choices(config, workspace=workspace).resolve()
    run = chatbot.PROJECT.trained(chosen, "tuned")
    bot = Chat().load(chatbot.PROJECT, run, chosen, None)
    valid, leads = (
        Processed(chosen).held_out("valid"),
        run.voices()[:LEADS],
    )
    print(f"Told apart: {told_apart(bot, valid, leads, arguments.data):.0%}")
    for lead in leads:
        own = scored([pair for pair in valid if pair.speaker == lead])
        found = {
            name: Likelihood.of(
                bot.model, bot.tokenizer, [p._replace(speaker=name) for p in own]
            ).figures()["perplexity"]
            for name in leads
        }
        print(f"| {lead} | {found.pop(lead):.1f} | {np.mean([*found.values()]):.1f} |")
        chat = tensorbro.load(workspace, bot="seq2seq", run="tuned", persona=lead, seed=0)
        print(*(f"    {line}  ->  {chat.say(line).text}" for line in LINES), sep="\n")


if __name__ == "__main__":
    main()
