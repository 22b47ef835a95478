"""Dialogues -> pairs -> split -> vocabulary -> id files -> bucketed batches.

`python data.py [--data SOURCE ...]` prepares processed/. Training does so too, when it must.
"""

import hashlib
import json
import math
from argparse import Namespace
from array import array
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tensorbro.cli import arguments as cli
from tensorbro.console import say
from tensorbro.corpora import feedback, finding, labels, marks
from tensorbro.corpora.aligned import SIDES, SPLITS
from tensorbro.corpora.dialogue import Dialogue, Pair, Source
from tensorbro.dataset.processed import Processed, Recipe, Staging, place_for
from tensorbro.dataset.rows import Batch, Rows
from tensorbro.dataset.spool import Spool
from tensorbro.dataset.tally import Tally
from tensorbro.decoding.scoring import scored
from tensorbro.errors import UserError
from tensorbro.files import digest, file_stamp, locked, write_json
from tensorbro.settings import Settings
from tensorbro.text.cleaning import MAX_UTTERANCE, clean, skeleton
from tensorbro.text.spelling import Census
from tensorbro.text.vocabulary import BLANK, END, START, UNKNOWN, Vocabulary

if TYPE_CHECKING or not __package__:
    import config
else:  # installed, these four files are the package tensorbro.app
    from . import config

HELD_OUT_SHARE = 0.05  # the most of a source that goes to validation, and again to test
LONG_BUCKET = 128  # tokens a pair; longer buckets get smaller batches, which bounds memory
KEPT_TURNS = 8  # how much of a conversation is stored beside each held-out pair
LONG_CONVERSATION = 50  # pairs; a longer one is dealt to the splits in pieces
LESSON_WEIGHT = 3 / feedback.COPIES  # so that each lesson comes three times in a round
TRAIN, VALID, TEST, DROPPED = range(4)


# ---- Dialogues to pairs ----


def to_pairs(dialogue: Dialogue, dropped: Counter[str], source: int = 0) -> list[Pair]:
    """Each turn as a reply to the turns before it."""
    pairs = []
    turns: tuple[str, ...] = ()
    flaw = None
    for index, turn in enumerate(dialogue.turns):
        too_long = len(turn.text) > MAX_UTTERANCE
        text = "" if too_long else clean(turn.text)
        if not text:
            flaw = "too long" if too_long else "empty or missing utterance"
        if index >= dialogue.context:
            if text and turns:
                pairs.append(Pair(turns, text, turn.speaker, source))
            else:
                dropped[str(flaw)] += 1
        turns = (*turns[1 - KEPT_TURNS :], text) if text else ()
    return pairs


# ---- Pairs to splits ----


def split_sources(sources: Sequence[Source], spool: Spool, size: int, tally: Tally) -> np.ndarray:
    """Spools every pair, and gives the split of each.

    Whole conversations are dealt by a hash of their content, so one keeps its place whatever the
    seed, the order or the other sources are.
    """
    keys, positions, splits = array("q"), array("d"), []
    for number, source in enumerate(sources):
        given = array("b")  # the split that the source itself names, or -1
        repeats = source.is_task or source.name == feedback.NAME  # on purpose
        for dialogue in source.read(tally.flaws):
            pairs = to_pairs(dialogue, tally.dropped, number)
            spool.add(pairs)
            keys.extend(range(len(keys), len(keys) + len(pairs)) if repeats else map(_key, pairs))
            given.extend([SPLITS.index(dialogue.split) if dialogue.split else -1] * len(pairs))
            for start in range(0, len(pairs), LONG_CONVERSATION):
                piece = pairs[start : start + LONG_CONVERSATION]
                position = math.inf if dialogue.split else _position(piece, dialogue.thread)
                positions.extend([position] * len(piece))
        if not given:
            raise source.no_pairs()
        splits.append(_deal(np.array(given), np.array(positions[-len(given) :]), size))
    dealt = deduplicate(np.concatenate(splits), np.array(keys))
    tally.dropped["duplicate"] += int(np.sum(dealt == DROPPED))
    return fill_held_out(dealt, np.array(positions))


def _key(pair: Pair) -> int:
    return hash(skeleton(f"{pair.turns[-1]}\n{pair.reply}"))


def _position(pairs: list[Pair], thread: str) -> float:
    text = thread or "\n".join([pairs[0].prompt, *(pair.reply for pair in pairs)]).lower()
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=6).digest(), "big") / 2**48


def _deal(given: np.ndarray, positions: np.ndarray, size: int) -> np.ndarray:
    share = min(HELD_OUT_SHARE, size / max(1, int(np.sum(given < 0))))
    valid_below = 0 if VALID in given else share
    test_above = 1 if TEST in given else 1 - share
    _, conversations, sizes = np.unique(positions, return_inverse=True, return_counts=True)
    too_big = sizes[conversations] > max(1, 2 * HELD_OUT_SHARE * len(given))  # for a tiny source
    choices = [given >= 0, too_big, positions < valid_below, positions > test_above]
    return np.select(choices, [given, TRAIN, VALID, TEST], TRAIN).astype(np.int8)


def deduplicate(splits: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Keeps the first of the pairs that tokenize alike. Training comes first, so it keeps its."""
    order = np.argsort(splits, kind="stable")
    firsts = order[np.unique(keys[order], return_index=True)[1]]
    kept = np.full_like(splits, DROPPED)
    kept[firsts] = splits[firsts]
    return kept


def fill_held_out(splits: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """In a tiny corpus the hash may leave a held-out set empty. It then takes the shortest
    conversation; of a lone conversation, validation takes the last pair."""
    if TRAIN not in splits:
        splits[(splits != DROPPED) & np.isfinite(positions)] = TRAIN
    for split in (split for split in (VALID, TEST) if split not in splits):
        rows = np.flatnonzero((splits == TRAIN) & np.isfinite(positions))
        conversations, sizes = np.unique(positions[rows], return_counts=True)
        if len(conversations) > 1:
            splits[rows[positions[rows] == conversations[sizes.argmin()]]] = split
        elif len(rows) > 1 and split == VALID:
            splits[rows[-1]] = split
    return splits


# ---- Splits to files ----


def learn_vocabulary(
    blocks: Iterator[list[Pair]], census: Census, settings: Settings, base: Vocabulary | None
) -> Vocabulary:
    """From the training pairs, or grown from `base`. The main speakers get a voice each."""
    lines, totals = Counter[tuple[int, str]](), Counter[int]()
    for pairs in blocks:
        # A turn in mid-conversation is one pair's reply and the next one's prompt. It counts once.
        census.add([p.prompt for p in pairs if len(p.turns) == 1] + [p.reply for p in pairs])
        totals.update(pair.source for pair in pairs)
        lines.update((pair.source, pair.speaker) for pair in pairs if pair.speaker)
        lines = Counter(dict(lines.most_common(100_000))) if len(lines) > 200_000 else lines
    voices = [
        speaker
        for (source, speaker), count in lines.most_common()
        if count >= max(2, settings.VOICE_SHARE * totals[source])
    ]
    return Vocabulary.learn(census, settings, voices[: settings.VOICES], base)


def write_pairs(
    split: str, pairs: list[Pair], vocabulary: Vocabulary, settings: Settings, staging: Staging
) -> tuple[list[Pair], Rows, Rows]:
    """Adds to a split's text files and id files. Gives the pairs that were not too long."""
    prompt_limit, reply_limit = settings.BUCKETS[-1]
    always = set() if split == "train" else set(scored(pairs))
    kept, prompts, replies = [], [], []
    for pair in pairs:
        prompt = vocabulary.encode_turns(pair.turns, settings)
        reply = [START, *vocabulary.encode(pair.reply), END]
        if (len(prompt) <= prompt_limit and len(reply) <= reply_limit) or pair in always:
            kept.append(pair)
            prompts.append(prompt)
            replies.append(reply)
    staging.add_lines(f"{split}.enc", (pair.prompt for pair in kept))
    staging.add_lines(f"{split}.dec", (pair.reply for pair in kept))
    sides = [Rows.of(prompts), Rows.of(replies)]
    for side, rows in zip(SIDES, sides, strict=True):
        staging.add(f"{split}_ids.{side}", rows.text(len(vocabulary)))
    if split == "train":
        about = [[p.source for p in kept], [vocabulary.voice(p.speaker) for p in kept]]
        staging.add_array("train.enc.bin", sides[0].ids)
        staging.add_array("train.dec.bin", sides[1].ids)
        staging.add_array("train.pairs.bin", np.transpose([*(s.lengths for s in sides), *about]))
    else:
        context = (json.dumps([p.turns[:-1], p.speaker, p.source]) for p in kept)
        staging.add_lines(f"{split}.context", context)
    return kept, sides[0], sides[1]


def build(
    sources: Sequence[Source], settings: Settings, staging: Staging, base: Vocabulary | None
) -> list[str]:
    """Writes every file of processed/ to the staging folder, and gives a report on them."""
    tally, spool = Tally(sources, settings.BUCKETS), Spool(staging.folder)
    splits = split_sources(sources, spool, settings.TESTSET_SIZE, tally)
    census = Census()
    if sources[0].name == feedback.NAME:  # a lesson's words are known, however rare
        lessons = (turn.text for lesson in sources[0].read(Counter()) for turn in lesson.turns[-2:])
        census.add([*map(clean, lessons)] * settings.THRESHOLD)
    vocabulary = learn_vocabulary(spool.blocks(splits == TRAIN), census, settings, base)
    for side in SIDES:
        staging.add_lines(f"vocab.{side}", vocabulary.tokens)
    staging.add("vocab.json", vocabulary.to_json())
    for number, split in enumerate(SPLITS):
        for pairs in spool.blocks(splits == number):
            kept, prompts, replies = write_pairs(split, pairs, vocabulary, settings, staging)
            private = (pair for pair in kept if sources[pair.source].private)
            staging.marks |= marks.of_lines(line for p in private for line in (p.prompt, p.reply))
            tally.dropped["too long"] += len(pairs) - len(kept)
            tally.add(split, kept, replies.ids, bucket_of(prompts, replies, settings))
    if not tally.kept["train"]:
        raise UserError(
            f"Every pair is longer than the buckets, {settings.BUCKETS}. Raise BUCKETS."
        )
    return tally.report(vocabulary)


def choose_sources(names: Sequence[str], processed: Processed, settings: Settings) -> list[Source]:
    """Those named; else the user's new files in processed/; else the last used; else Cornell."""
    here = str(processed.folder.resolve())
    own = processed.own_files()
    if not names:
        is_new = own and own != processed.manifest.own
        names = [here] if is_new else [name for name in processed.sources if own or name != here]
    sources: dict[str, Source] = {}
    # Lessons come first, where rehearsal looks for them.
    for name in sorted(names or ["cornell"], key=lambda name: name != feedback.NAME):
        path, options, _, weight = finding.parse(name)
        if Path(path).resolve() != Path(here):
            source = finding.find(name, settings)
        elif own:
            files, is_public = [Path(here, name) for name in own], finding.PUBLIC in options
            source = finding.of_files(Path(here), files, settings, None, is_public)
            source = replace(source, options=options, weight=weight)
        else:
            raise UserError(f"{here} holds only what data.py wrote. Leave out --data to use that.")
        sources[source.name] = source
    return list(sources.values())


def fit_settings(arguments: Namespace, settings: Settings) -> Settings:
    """Dialogues that come with a database bring their own preset."""
    if arguments.preset or feedback.NAME in arguments.data:
        return settings
    sources = choose_sources(arguments.data, Processed(settings), settings)
    if not any(source.is_task for source in sources):
        return settings
    if len(sources) > 1:
        raise UserError("Dialogues that come with a database cannot be mixed with others.")
    arguments.preset = "task"
    return cli.settings_from(arguments, config)


def retrieval_sources(names: Sequence[str], settings: Settings) -> list[Source]:
    """As for training, except that a workspace with nothing prepared keeps its last help desk."""
    processed = Processed(settings)
    note = place_for(processed.folder / "retrieval.json", _is_list_of_names)
    if not (names or processed.sources or processed.own_files()) and note.exists():
        names = [labels.located(label, settings) for label in json.loads(note.read_bytes())]
    sources = choose_sources(names, processed, settings)
    with suppress(OSError):  # a full disk must not close the help desk
        write_json(note, [labels.portable(source.spec, settings) for source in sources])
    return sources


def _is_list_of_names(content: object) -> bool:
    return isinstance(content, list) and all(isinstance(name, str) for name in content)


def prepare(
    settings: Settings,
    names: Sequence[str] = (),
    check: Callable[[str, list[str]], None] = lambda fingerprint, sources: None,
    base: Vocabulary | None = None,
) -> Processed:
    """Brings processed/ up to date, which costs next to nothing if it already is.

    `check` sees the training data's fingerprint and sources, and can raise before any is written.
    `base` is the vocabulary of a model that is to be fine-tuned.
    """
    folder = settings.folder("PROCESSED_PATH")
    with locked(folder, f"Another command is still preparing {folder}.", wait=600):
        processed = Processed(settings)
        sources = choose_sources(names, processed, settings)
        names = [source.spec for source in sources]
        recipe = Recipe(
            sources=[labels.portable(name, settings) for name in names],
            weights=[source.weight for source in sources],
            private=[source.private for source in sources],
            described=[source.description for source in sources],
            task=sources[0].is_task,
            inputs=[[source.stamp, *map(file_stamp, source.files)] for source in sources],
            settings=settings.pick(config.DATA_SETTINGS),
            base=digest("\n".join(base.tokens).encode()) if base else None,
            own=processed.own_files(),
        )
        if processed.follows(recipe):
            check(processed.manifest.fingerprint, names)
            say(f"{folder} is up to date with {', '.join(names)}.")
        else:
            say(f"Preparing {', '.join(names)} ...")
            with cli.no_garbage_collection(), Staging(folder) as staging:
                report = build(sources, settings, staging, base)
                check(staging.fingerprint(recipe.weights), names)
                processed.write(staging, recipe, report)
        say(*processed.manifest.report)
        return processed


def held_out(processed: Processed, split: str) -> list[Pair]:
    """The pairs of the valid or the test split, each with its conversation."""
    prompts, replies = (processed.lines(f"{split}.{side}") for side in SIDES)
    contexts = map(json.loads, processed.lines(f"{split}.context"))
    return [
        Pair((*before, prompt), reply, *about)
        for prompt, reply, (before, *about) in zip(prompts, replies, contexts, strict=True)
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
    """The training pairs, mapped from disk and dealt into batches anew for each epoch."""

    def __init__(self, processed: Processed, settings: Settings) -> None:
        self.settings = settings
        *lengths, self.sources, self.voices = processed.array("train.pairs.bin").reshape(-1, 4).T
        self.prompts = Rows(processed.array("train.enc.bin"), lengths[0])
        self.replies = Rows(processed.array("train.dec.bin"), lengths[1])
        self._tokens = len(processed.vocabulary)
        # How often each pair comes in an epoch, on average.
        self.weights = np.array(processed.manifest.weights)[self.sources]
        if settings.SPEAKER:
            self.weights *= self.voices == processed.vocabulary.voice(settings.SPEAKER)

    def rehearse(self) -> None:
        """Makes an epoch one round: the first source's lessons, and a draw from the rest."""
        is_lesson = self.sources == 0
        replayed = max(self.settings.REPLAYED_PAIRS, 4 * LESSON_WEIGHT * is_lesson.sum())
        scale = replayed / max(1, self.weights[~is_lesson].sum())
        self.weights = np.where(is_lesson, LESSON_WEIGHT, self.weights * scale)

    @cached_property
    def token_counts(self) -> np.ndarray:
        """Of the replies, by weight, on the scale of one plain pass."""
        counts = self.replies.counts(self._tokens, self.weights / self.weights.mean())
        counts[START] = 0
        return counts

    @property
    def batch_tokens(self) -> float:
        return (
            self.token_counts.sum() / len(self.replies) * min(self.settings.BATCH_SIZE, len(self))
        )

    @property
    def has_context(self) -> bool:
        return END in self.prompts.ids[:10_000_000]

    def __len__(self) -> int:
        return max(1, round(self.weights.sum()))

    @property
    def steps(self) -> int:
        """In an epoch, roughly."""
        return math.ceil(len(self) / self.settings.BATCH_SIZE)

    def epoch(self, random: np.random.Generator, skip: int = 0) -> Iterator[Batch]:
        """A batch holds pairs of like length, so little of it is padding."""
        settings = self.settings
        times = (self.weights + random.random(len(self.weights))).astype(int)
        drawn = np.repeat(np.arange(len(times)), times)
        buckets = bucket_of(self.prompts, self.replies, settings)[drawn]
        blank = random.random(len(drawn)) < settings.BLANK_PROMPTS
        # Replies within 3% of one length form a band. Prompts grow in one band and shrink in the
        # next, so that a batch across two bands is even too.
        bands = np.log(self.replies.lengths[drawn]) // 0.03
        within = np.where(blank, 0, self.prompts.lengths[drawn]) * (-1) ** bands
        # The copies of a weighted pair are scattered over lengths, or one batch would get them all.
        within += (times[drawn] > 1) * random.normal(0, 10, len(drawn))
        order = np.lexsort((random.random(len(drawn)), within, bands))
        groups = (2 * buckets + blank)[order]
        batches = []
        for group in np.unique(groups):
            rows = order[groups == group]
            parts = math.ceil(sum(settings.BUCKETS[group // 2]) / LONG_BUCKET)
            count = math.ceil(len(rows) * parts / settings.BATCH_SIZE)
            batches += np.array_split(rows, min(count, len(rows)))
        seed = int(random.integers(2**32))
        for index in random.permutation(len(batches))[skip:]:
            rows, noise = batches[index], np.random.default_rng([seed, index])
            yield Batch(*self._padded(drawn[rows], blank[rows[0]], noise), int(buckets[rows[0]]))

    def _padded(
        self, rows: np.ndarray, blank: bool, noise: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """A reply opens with its speaker's voice in place of START, except now and then."""
        replies = self.replies.padded(rows)
        if blank:
            return np.array([BLANK] * len(rows)), replies
        nameless = noise.random(len(rows)) < self.settings.VOICE_DROPOUT
        replies[:, 0] = np.where(nameless, START, self.voices[rows])
        prompts = self.prompts.padded(rows)
        hidden = (prompts > END) & (noise.random(prompts.shape) < self.settings.WORD_DROPOUT)
        return np.where(hidden, UNKNOWN, prompts), replies


def main(argv: Sequence[str] | None = None) -> int:
    arguments = cli.data_arguments(argv)
    prepare(fit_settings(arguments, cli.settings_from(arguments, config)), arguments.data)
    return 0


if __name__ == "__main__":
    cli.run(main)
