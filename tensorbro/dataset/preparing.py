"""Writes processed/ with data.py's functions, unless it is up to date."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from tensorbro.console import say
from tensorbro.corpora import labels, marks
from tensorbro.corpora.aligned import SIDES, SPLITS
from tensorbro.corpora.dialogue import Pair, Source, scored
from tensorbro.dataset.batches import Draw, TrainingSet, bucket_of
from tensorbro.dataset.processed import Processed, Recipe, Staging
from tensorbro.dataset.rows import Batch, Rows
from tensorbro.dataset.splits import TRAIN, ToPairs, split_sources
from tensorbro.dataset.spool import Spool
from tensorbro.dataset.tally import Tally
from tensorbro.errors import UserError
from tensorbro.files import PACKAGE, code_digest, digest, file_stamp, locked
from tensorbro.hub import Base
from tensorbro.settings import Settings
from tensorbro.speed import no_garbage_collection
from tensorbro.text.cleaning import clean
from tensorbro.text.pretrained import PretrainedTokenizer
from tensorbro.text.spelling import Census, Spelling
from tensorbro.text.tokenizer import CorpusTokenizer, Tokenizer
from tensorbro.text.vocabulary import Vocabulary

# An edit of any of these may change what is prepared.
CODE = ("text/*.py", "english/*.py", "corpora/*.py", "dataset/*.py", "tasks/*.py")
SHORTEST_WINDOW = 3  # turns


class Steps(NamedTuple):
    """data.py, as the package is handed it."""

    path: Path
    data_settings: Sequence[str]
    to_pairs: ToPairs
    basic_tokenizer: Callable[[str], list[str]]
    sentence2id: Callable[[Vocabulary, str], list[int]]
    load_data: Callable[[Processed, Settings, str], TrainingSet]
    get_batch: Callable[[TrainingSet, Draw], Batch]

    def code(self) -> str:
        """A checksum of data.py, of the student's own modules that it imports, and of ours."""
        names = re.findall(r"(?m)^\s*(?:from|import) (\w+)", self.path.read_text(encoding="utf-8"))
        beside = (self.path.with_name(f"{name}.py") for name in names if name != "config")
        ours = (path for part in CODE for path in sorted(PACKAGE.glob(part)))
        return code_digest([self.path, *filter(Path.is_file, beside), *ours])

    def tokenizer(self, vocabulary: Vocabulary, settings: Settings) -> Tokenizer:
        if vocabulary.base:
            return PretrainedTokenizer(vocabulary, settings)
        return CorpusTokenizer(vocabulary, settings, self.basic_tokenizer, self.sentence2id)


@dataclass
class Preparation:
    sources: Sequence[Source]
    settings: Settings
    steps: Steps
    base: Vocabulary | None = None  # of a model that is to be fine-tuned

    def __post_init__(self) -> None:
        if self.settings.BASE and not self.base:
            self.base = Vocabulary.of_base(Base(self.settings.BASE))

    def run(self, check: Callable[[str], None] = lambda fingerprint: None) -> Processed:
        """`check` sees the training data's fingerprint, and can raise before any is written."""
        folder, names = self.settings.processed_folder, ", ".join(s.spec for s in self.sources)
        with locked(folder, f"Another command is still preparing {folder}.", wait=600):
            processed = Processed(self.settings)
            recipe = self._recipe(processed.own_files())
            if processed.follows(recipe):
                check(processed.manifest.fingerprint)
                say(f"{folder} is up to date with {names}.")
            else:
                say(f"Preparing {names} ...")
                with no_garbage_collection(), Staging(folder) as staging:
                    report = self._build(staging)
                    check(staging.fingerprint(recipe.weights))
                    processed.write(staging, recipe, report)
            say(*processed.manifest.report)
            return processed

    def _recipe(self, own: dict[str, str]) -> Recipe:
        sources, steps = self.sources, self.steps
        return Recipe(
            sources=[labels.portable(source.spec, self.settings) for source in sources],
            weights=[source.weight for source in sources],
            private=[source.private for source in sources],
            described=[source.description for source in sources],
            inputs=[[source.stamp, *map(file_stamp, source.files)] for source in sources],
            settings=self.settings.pick([*steps.data_settings, *self.settings.added()]),
            default=self.settings.DEFAULT_DATA,
            base=digest(msgspec.json.encode(self.base)) if self.base else None,
            code=steps.code(),
            own=own,
        )

    def _build(self, staging: Staging) -> list[str]:
        """Writes every file to the staging folder, and gives a report on them."""
        sources, settings = self.sources, self.settings
        tally, spool = Tally(sources, settings.BUCKETS), Spool(staging.folder)
        splits = split_sources(sources, self.steps.to_pairs, spool, settings.TESTSET_SIZE, tally)
        vocabulary = self._learn_vocabulary(spool, splits == TRAIN)
        tokenizer = self.steps.tokenizer(vocabulary, settings)
        for side in SIDES:
            staging.add_lines(f"vocab.{side}", tokenizer.listing())
        staging.add("vocab.json", msgspec.json.encode(vocabulary))
        for number, split in enumerate(SPLITS):
            for pairs in spool.blocks(splits == number):
                kept, prompts, replies = self._write_pairs(
                    split, pairs, vocabulary, tokenizer, staging
                )
                private = (pair for pair in kept if sources[pair.source].private)
                staging.marks |= marks.of_lines(
                    text for p in private for text in (p.prompt, p.reply)
                )
                tally.dropped["too long"] += len(pairs) - len(kept)
                is_unknown = replies.ids == tokenizer.special.unknown
                tally.add(split, kept, is_unknown, bucket_of(prompts, replies, settings))
        if not tally.kept["train"]:
            raise UserError(
                f"Every pair is longer than the buckets, {settings.BUCKETS}. Raise BUCKETS."
            )
        return tally.report(vocabulary, tokenizer.size)

    def _learn_vocabulary(self, spool: Spool, is_training: np.ndarray) -> Vocabulary:
        """From the training pairs, or grown from `base`. The main speakers get a voice each."""
        settings, census = self.settings, Census(self.steps.basic_tokenizer)
        count: Callable[[list[str]], None] = (lambda lines: None) if settings.BASE else census.add
        for source in (source for source in self.sources if source.is_lessons):
            lessons = (turn.text for lesson in source.read(Counter()) for turn in lesson.turns[-2:])
            count([*map(clean, lessons)] * settings.THRESHOLD)
        lines, totals = Counter[tuple[int, str]](), Counter[int]()
        for pairs in spool.blocks(is_training):
            # A turn in mid-conversation is a reply and then a prompt. It counts once.
            count([p.prompt for p in pairs if len(p.turns) == 1] + [p.reply for p in pairs])
            totals.update(pair.source for pair in pairs)
            lines.update((pair.source, pair.speaker) for pair in pairs if pair.speaker)
            lines = Counter(dict(lines.most_common(100_000))) if len(lines) > 200_000 else lines
        voices = [
            speaker
            for (source, speaker), said in lines.most_common()
            if said >= max(2, settings.VOICE_SHARE * totals[source])
        ]
        vocabulary = Vocabulary.learn(census.words, settings, voices[: settings.VOICES], self.base)
        if not settings.BASE:
            vocabulary.forms = Spelling.learn(census).forms | vocabulary.forms
            CorpusTokenizer(
                vocabulary, settings, census.tokenize, self.steps.sentence2id
            ).note_splits()
        return vocabulary

    def _write_pairs(
        self,
        split: str,
        pairs: list[Pair],
        vocabulary: Vocabulary,
        tokenizer: Tokenizer,
        staging: Staging,
    ) -> tuple[list[Pair], Rows, Rows]:
        """Adds to a split's text files and id files. Gives the pairs that were not too long."""
        (_, _, start, end), (prompt_limit, reply_limit) = (
            tokenizer.special,
            self.settings.BUCKETS[-1],
        )
        always = set() if split == "train" else set(scored(pairs))
        if split == "train" and tokenizer.is_continuous:
            pairs = list(in_windows(pairs, self.settings.CONTEXT_TURNS))
        kept, prompts, replies = [], [], []
        for pair in pairs:
            prompt = tokenizer.laid_out(pair.turns, pair.speaker, pair.brief) or tokenizer.blank
            reply = [start, *tokenizer.encode(pair.reply), end]
            if (len(prompt) <= prompt_limit and len(reply) <= reply_limit) or pair in always:
                kept.append(pair)
                prompts.append(prompt)
                replies.append(reply)
        staging.add_lines(f"{split}.enc", (pair.prompt for pair in kept))
        staging.add_lines(f"{split}.dec", (pair.reply for pair in kept))
        sides = [Rows.of(prompts), Rows.of(replies)]
        for side, rows in zip(SIDES, sides, strict=True):
            staging.add(f"{split}_ids.{side}", rows.text(tokenizer.size))
        if split == "train":
            about = [[p.source for p in kept], [vocabulary.voice(p.speaker) for p in kept]]
            staging.add_array("train.enc.bin", sides[0].ids)
            staging.add_array("train.dec.bin", sides[1].ids)
            staging.add_array(
                "train.pairs.bin", np.transpose([*(s.lengths for s in sides), *about])
            )
        else:
            context = (json.dumps([p.turns[:-1], p.speaker, p.source, p.brief]) for p in kept)
            staging.add_lines(f"{split}.context", context)
        return kept, sides[0], sides[1]


def in_windows(pairs: Iterable[Pair], most: int) -> Iterator[Pair]:
    """Pairs in a row keep one first turn for as long as they may, so that their prompts grow.

    A prompt that starts with the last one costs a Transformer only its new tokens.
    """
    depth, last = 0, ""
    for pair in pairs:
        since = next((n for n in (1, 2) if pair.turns[-n:][0] == last), None)
        depth = depth + since if since else len(pair.turns)
        depth, last = depth if depth <= most else min(most, SHORTEST_WINDOW), pair.reply
        yield pair._replace(turns=pair.turns[-depth:])
