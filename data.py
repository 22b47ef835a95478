"""Dialogues -> pairs -> split -> vocabulary -> id files -> bucketed batches.

`python data.py [--data SOURCE ...]` prepares processed/. Training does so too, when it must.
"""

import hashlib
import json
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from tensorbro import cli, corpora
from tensorbro.console import say
from tensorbro.corpora import aligned
from tensorbro.corpora.dialogue import Dialogue, Pair, Source
from tensorbro.errors import UserError
from tensorbro.files import digest, file_digest, locked
from tensorbro.processed import Processed
from tensorbro.scoring import scored
from tensorbro.sequences import Batch, Rows
from tensorbro.settings import Settings
from tensorbro.text import MAX_UTTERANCE, clean, tokenize
from tensorbro.vocabulary import BLANK, END, START, UNKNOWN, Vocabulary

if TYPE_CHECKING or not __package__:
    import config
else:  # installed, these four files are the package tensorbro.app
    from . import config

HELD_OUT_SHARE = 0.05  # the most of a source that goes to validation, and again to test
LONG_BUCKET = 128  # tokens a pair; longer buckets get smaller batches, which bounds memory
KEPT_TURNS = 8  # how much of a conversation is stored beside each held-out pair

Splits = dict[str, list[Pair]]


# ---- Dialogues to pairs ----


def to_pairs(dialogue: Dialogue, dropped: Counter[str]) -> list[Pair]:
    """Each turn as a reply to the turns before it."""
    pairs = []
    turns: tuple[str, ...] = ()
    flaw = None
    for index, turn in enumerate(dialogue.turns):
        too_long = len(turn.text) > MAX_UTTERANCE
        text = "" if too_long else clean(turn.text)
        if not text:
            flaw = "too long" if too_long else "empty or missing utterance"
        if text and turns:
            pairs.append(Pair(turns, text))
        elif index:
            dropped[str(flaw)] += 1
        turns = (*turns[1 - KEPT_TURNS :], text) if text else ()
    return pairs


# ---- Pairs to splits ----


def split_source(dialogues: Iterable[Dialogue], size: int, dropped: Counter[str]) -> Splits:
    """Deals whole conversations to train, valid and test, by a hash of their content.

    A conversation keeps its place whatever the seed, the order or the other sources are.
    """
    splits: Splits = {name: [] for name in aligned.SPLITS}
    free = []
    for dialogue in dialogues:
        if pairs := to_pairs(dialogue, dropped):
            if dialogue.split:
                splits[dialogue.split] += pairs
            else:
                free.append((_position(pairs), pairs))
    share = min(HELD_OUT_SHARE, size / max(1, sum(len(pairs) for _, pairs in free)))
    valid_below = 0 if splits["valid"] else share
    test_above = 1 if splits["test"] else 1 - share
    for position, pairs in free:
        held_out = "valid" if position < valid_below else "test" if position > test_above else None
        splits[held_out or "train"] += pairs
    return splits


def _position(pairs: list[Pair]) -> float:
    text = "\n".join([pairs[0].prompt, *(pair.reply for pair in pairs)]).lower()
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=6).digest()) / 2**48


def deduplicate(splits: Splits, dropped: Counter[str]) -> None:
    """Keeps the first of the pairs that tokenize alike. Training comes first, so it keeps its."""
    seen = set()
    tokenized = lru_cache(maxsize=2)(lambda text: " ".join(tokenize(text)))
    for name, pairs in splits.items():
        splits[name] = []
        for pair in pairs:
            key = (tokenized(pair.prompt), tokenized(pair.reply))
            if key in seen:
                dropped["duplicate"] += 1
            else:
                seen.add(key)
                splits[name].append(pair)


def fill_held_out(splits: Splits) -> None:
    """In a tiny corpus the hash may leave a held-out set empty; it then takes one conversation."""
    for name in ("valid", "test"):
        if splits[name]:
            continue
        conversations: list[list[Pair]] = []
        for pair in splits["train"]:
            if len(pair.turns) == 1 or not conversations:
                conversations.append([])
            conversations[-1].append(pair)
        if len(conversations) > 1:
            splits[name] = min(conversations, key=_position)
            splits["train"] = [pair for pair in splits["train"] if pair not in splits[name]]


def read_splits(
    sources: Sequence[Source], settings: Settings, dropped: Counter[str], flaws: Counter[str]
) -> Splits:
    splits: Splits = {name: [] for name in aligned.SPLITS}
    for source in sources:
        found = split_source(source.read(flaws), settings.TESTSET_SIZE, dropped)
        if not any(found.values()):
            raise UserError(f"{source.name} holds no prompt with a reply. Are its files empty?")
        for name, pairs in found.items():
            splits[name] += pairs
    deduplicate(splits, dropped)
    fill_held_out(splits)
    if not splits["train"] or not splits["valid"]:
        raise UserError(
            "There is too little data: it takes two different conversations, one to learn from "
            "and one to validate on. Add more, or add --data smalltalk."
        )
    return splits


# ---- Splits to files ----


def encode_split(
    name: str, pairs: list[Pair], vocabulary: Vocabulary, settings: Settings, dropped: Counter[str]
) -> tuple[dict[str, str], Rows, Rows]:
    """A split's text files and id files, without the pairs that are too long to use."""
    prompt_limit, reply_limit = settings.BUCKETS[-1]
    always = set() if name == "train" else set(scored(pairs))
    kept, prompts, replies = [], [], []
    for pair in pairs:
        prompt = vocabulary.encode_turns(pair.turns, settings)
        reply = [START, *vocabulary.encode(pair.reply), END]
        fits = len(prompt) <= prompt_limit and len(reply) <= reply_limit
        if fits or pair in always:
            kept.append(pair)
            prompts.append(prompt)
            replies.append(reply)
        else:
            dropped["too long"] += 1
    numerals = [str(index) for index in range(len(vocabulary))]
    files = {
        f"{name}.enc": _lines(pair.prompt for pair in kept),
        f"{name}.dec": _lines(pair.reply for pair in kept),
        f"{name}_ids.enc": _lines(" ".join([numerals[i] for i in row]) for row in prompts),
        f"{name}_ids.dec": _lines(" ".join([numerals[i] for i in row]) for row in replies),
    }
    if name != "train":
        files[f"{name}.context"] = _lines("\t".join(pair.turns[:-1]) for pair in kept)
    return files, Rows.of(prompts), Rows.of(replies)


def _lines(lines: Iterable[str]) -> str:
    return "\n".join([*lines, ""])


def build(sources: Sequence[Source], settings: Settings) -> tuple[dict[str, str], list[str]]:
    """The content of every file in processed/, and a report on it."""
    dropped: Counter[str] = Counter()
    flaws: Counter[str] = Counter()
    splits = read_splits(sources, settings, dropped, flaws)
    # A turn in mid-conversation is one pair's reply and the next one's prompt. It counts once.
    utterances = [pair.prompt for pair in splits["train"] if len(pair.turns) == 1]
    vocabulary = Vocabulary.learn(utterances + [pair.reply for pair in splits["train"]], settings)
    files = {f"vocab.{side}": _lines(vocabulary.tokens) for side in aligned.SIDES}
    files["vocab.json"] = json.dumps(vocabulary.to_json())
    rows = {}
    for name, pairs in splits.items():
        split_files, *rows[name] = encode_split(name, pairs, vocabulary, settings, dropped)
        files |= split_files
    prompts, replies = rows["train"]
    if not len(prompts):
        raise UserError(
            f"Every pair is longer than the buckets, {settings.BUCKETS}. Raise BUCKETS."
        )
    counts = np.bincount(bucket_of(prompts, replies, settings), minlength=len(settings.BUCKETS))
    by_bucket = {str(tuple(size)): n for size, n in zip(settings.BUCKETS, counts, strict=True)}
    unknown = [f"{np.mean(rows[s][1].ids == UNKNOWN):.2%} in {s}" for s in ("train", "valid")]
    report = [
        "Pairs kept:     " + _tally({name: len(sides[0]) for name, sides in rows.items()}),
        "Pairs dropped:  " + _tally(+dropped),
        *(["Passed over:    " + _tally(+flaws)] if +flaws else []),
        "Buckets:        " + _tally(by_bucket),
        f"Vocabulary:     {len(vocabulary):,} {settings.TOKENS} tokens",
        "Unknown rate:   " + ", ".join(unknown),
    ]
    return files, report


def _tally(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items()) or "none"


def choose_sources(names: Sequence[str], processed: Processed, settings: Settings) -> list[Source]:
    """Those named; else the user's new files in processed/; else the last used; else Cornell."""
    here = str(processed.folder.resolve())
    own = processed.own_files()
    if not names:
        is_new = own and own != processed.manifest["own"]
        names = [here] if is_new else [name for name in processed.sources if own or name != here]
    sources = [corpora.find(name, settings.folder("DATA_PATH")) for name in names or ["cornell"]]
    if not own and here in [source.name for source in sources]:
        raise UserError(f"{here} holds only what data.py wrote. Leave out --data to use that.")
    own_splits = [s for s in aligned.SPLITS if f"{s}.enc" in own or f"{s}.dec" in own]
    return [aligned.source(processed.folder, own_splits) if s.name == here else s for s in sources]


def prepare(
    settings: Settings,
    names: Sequence[str] = (),
    check: Callable[[str, list[str]], None] = lambda fingerprint, sources: None,
) -> Processed:
    """Brings processed/ up to date, which costs next to nothing if it already is.

    `check` sees the training data's fingerprint and sources, and can raise before any is written.
    """
    folder = settings.folder("PROCESSED_PATH")
    with locked(folder, f"Another command is still preparing {folder}.", wait=600):
        processed = Processed(folder)
        sources = choose_sources(names, processed, settings)
        names = [source.name for source in sources]
        recipe = {
            "sources": ["." if name == str(folder.resolve()) else name for name in names],
            "inputs": [file_digest(path) for source in sources for path in source.files],
            "settings": settings.pick(config.DATA_SETTINGS),
            "own": processed.own_files(),
        }
        if recipe.items() <= processed.manifest.items() and processed.is_whole():
            check(processed.fingerprint, names)
            say(f"{folder} is up to date with {', '.join(names)}.")
        else:
            say(f"Preparing {', '.join(names)} ...")
            with cli.no_garbage_collection():
                files, report = build(sources, settings)
            trained_on = ("vocab.dec", "train_ids.enc", "train_ids.dec")
            fingerprint = digest("\n".join(files[name] for name in trained_on).encode())
            check(fingerprint, names)
            processed.write(files, **recipe, fingerprint=fingerprint, report=report)
        say(*processed.manifest["report"])
        return processed


def held_out(processed: Processed, split: str) -> list[Pair]:
    """The pairs of the valid or the test split, each with its conversation."""
    columns = [processed.lines(f"{split}.{side}") for side in ("context", "enc", "dec")]
    return [
        Pair((*filter(None, context.split("\t")), prompt), reply)
        for context, prompt, reply in zip(*columns, strict=True)
    ]


# ---- Files to batches ----


def bucket_of(prompts: Rows, replies: Rows, settings: Settings) -> np.ndarray:
    """For each pair, the first bucket that holds both its sides."""
    prompt_limits, reply_limits = np.transpose(settings.BUCKETS)
    return np.maximum(
        np.searchsorted(prompt_limits, prompts.lengths),
        np.searchsorted(reply_limits, replies.lengths),
    )


class TrainingSet:
    """The training pairs, dealt into batches anew for each epoch."""

    def __init__(self, processed: Processed, settings: Settings) -> None:
        self.settings = settings
        self.prompts = Rows.parse(processed.path("train_ids.enc").read_text())
        self.replies = Rows.parse(processed.path("train_ids.dec").read_text())
        self.token_counts = np.bincount(self.replies.ids, minlength=len(processed.vocabulary))
        self.token_counts[START] = 0
        self.has_context = END in self.prompts.ids
        self.steps = math.ceil(len(self) / settings.BATCH_SIZE)  # in an epoch, roughly

    def __len__(self) -> int:
        return len(self.prompts)

    def epoch(self, random: np.random.Generator, skip: int = 0) -> Iterator[Batch]:
        """Every pair once. A batch holds pairs of like length, so little of it is padding."""
        buckets = bucket_of(self.prompts, self.replies, self.settings)
        blank = random.random(len(self)) < self.settings.BLANK_PROMPTS
        # Replies within 3% of one length form a band. Prompts grow in one band and shrink in the
        # next, so that a batch across two bands is even too.
        bands = np.log(self.replies.lengths) // 0.03
        within = np.where(blank, 0, self.prompts.lengths) * (-1) ** bands
        order = np.lexsort((random.random(len(self)), within, bands))
        hidden = random.random(len(self.prompts.ids)) < self.settings.WORD_DROPOUT
        noisy = Rows(np.where(hidden, UNKNOWN, self.prompts.ids), self.prompts.lengths)
        groups = (2 * buckets + blank)[order]
        batches = []
        for group in np.unique(groups):
            rows = order[groups == group]
            parts = math.ceil(sum(self.settings.BUCKETS[group // 2]) / LONG_BUCKET)
            count = math.ceil(len(rows) * parts / self.settings.BATCH_SIZE)
            batches += np.array_split(rows, min(count, len(rows)))
        for index in random.permutation(len(batches))[skip:]:
            rows = batches[index]
            prompts = np.array([BLANK] * len(rows)) if blank[rows[0]] else noisy.padded(rows)
            yield Batch(prompts, self.replies.padded(rows), int(buckets[rows[0]]))


def main(argv: Sequence[str] | None = None) -> int:
    arguments = cli.data_parser().parse_args(argv)
    prepare(cli.settings_from(arguments, config), arguments.data)
    return 0


if __name__ == "__main__":
    cli.run(main)
