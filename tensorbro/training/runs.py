"""A run on disk: its weights, settings, vocabulary and history.

run.json names the best and the latest weights. New weights get a new name, and run.json is
replaced only once they are on disk, so whenever the process dies it names whole files. A new run
takes an old one's place in the same way, at its first save.
"""

import os
import re
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from tensorbro.console import say
from tensorbro.corpora import finding, labels
from tensorbro.errors import UserError
from tensorbro.files import read_json, replacing, sync, write_json
from tensorbro.hub import Base
from tensorbro.settings import Settings
from tensorbro.text.vocabulary import Vocabulary
from tensorbro.training import bundles, weights
from tensorbro.training.schedule import Progress
from tensorbro.training.weights import CURE, ENDINGS, Saved, Slot

FORMAT = 1
DEFAULT = "default"  # names the run in checkpoints/ itself
_NAME = re.compile(r"\w[\w-]*")
_WEIGHTS = re.compile(r"((?:best|latest)-(\d+))\.(?:index|data-00000-of-00001)(?:\.tempstate\d+)?")
_OTHER_FILES = re.compile(r"run\.json|vocab\.json|history\.jsonl|events\.out\.tfevents\..*")
_NEXT_VOCABULARY = ".vocab.next.json"


class _Versioned(msgspec.Struct):
    format: int


class Stage(msgspec.Struct):
    """One run's training, for the report."""

    steps: int
    seconds: float
    is_lessons: bool
    history: list[dict[str, Any]]


class Record(_Versioned):
    """run.json."""

    data: str  # the fingerprint of its training data
    context: bool  # whether it has ever been shown more than the prompt
    private: bool
    parent: str | None  # the folder of the run that it was fine-tuned from
    read: list[str]  # its sources, described for other people's eyes
    lineage: list[list[str]]  # the same for each run before it
    voices: list[str]
    task: dict[str, Any] | None  # a copy of the database, for dialogues that have one
    settings: dict[str, Any]
    sources: list[str]  # as corpora/labels.py stores them
    flags: str  # that resume it
    progress: Progress
    latest: str
    best: str | None = None
    system: str = ""
    code: dict[str, str] = {}  # a checksum of each of the student's files, as it was in training
    earlier: list[Stage] = []
    is_lessons: bool = False  # whether it is a short fine-tuning on lessons
    share: float = 1.0  # of each adapter, that is used
    switching: bool = False  # vocab.json and history.jsonl may still be the last run's

    def __post_init__(self) -> None:
        self.system = self.system or ("sequicity" if self.task else "chat")  # 0.1.0 did not say


class _Totals(msgspec.Struct):
    """What every line of history.jsonl has, beside the system's own figures."""

    step: int
    seconds: float
    batch_seconds: float
    pairs: int
    tokens: int
    train_loss: float


class Run:
    record: Record  # once it has been read, or begun

    def __init__(self, settings: Settings, name: str | None = None) -> None:
        if name is not None and not _NAME.fullmatch(name):
            raise UserError(f"A run's name is letters, digits, - and _, which {name!r} is not.")
        self.name = name = None if name == DEFAULT else name
        self.workspace = settings.workspace
        self.root = settings.runs_folder
        self.folder = self.root / (name or "")
        self._unsaved: Vocabulary | None = None  # of a new run, until its first save
        self._replaced: list[Path] = []  # the files of the run that was here before it

    @classmethod
    def named_or_at(cls, settings: Settings, name: str | None) -> "Run":
        """A run of this workspace by its name, any run's or workspace's folder, or a bot's file."""
        if name is None or name == DEFAULT:
            return cls(settings)
        path = Path(name).expanduser()
        places = [settings.runs_folder / name, path / settings.CPT_PATH, path]
        places += [settings.workspace / name]
        folder = next((place for place in places if (place / "run.json").is_file()), None)
        if not folder and (file := next(filter(Path.is_file, places[2:]), None)):
            folder = bundles.opened(file, settings.processed_folder)
        if not folder and not _NAME.fullmatch(name):
            raise UserError(
                f"{name} is neither a run's name, nor a run's folder, nor a bot's file."
            )
        if not folder:
            return cls(settings, name)
        run = cls(settings)
        run.folder = folder
        run.name = name if folder.parent == run.root else None
        return run

    def read(self) -> bool:
        """Reads run.json. False where nothing has been trained."""
        path = self.folder / "run.json"
        if not path.exists():
            return False
        if (found := read_json(path, _Versioned, CURE).format) != FORMAT:
            raise UserError(
                f"{path} has format {found}, and this TensorBro reads format {FORMAT}. "
                "Update TensorBro."
            )
        self.record = read_json(path, Record, CURE)
        return True

    def settings(self, current: Settings) -> Settings:
        """Those that it was trained with. One that is newer than the run has its current value."""
        return current.but(**self.record.settings)

    def sources(self, settings: Settings) -> list[str]:
        """As --data would take them now."""
        return [labels.located(label, settings) for label in self.record.sources]

    def voices(self) -> list[str]:
        """Those that it may speak in. As one side of a private chat, it is never the other."""
        speaker = self.record.settings.get("SPEAKER")
        return [speaker] if speaker and self.record.private else self.record.voices

    def vocabulary(self) -> Vocabulary:
        waiting = self.folder / _NEXT_VOCABULARY
        is_waiting = self.record.switching and waiting.exists()
        return read_json(waiting if is_waiting else self.folder / "vocab.json", Vocabulary, CURE)

    def vocabulary_for(self, settings: Settings) -> Vocabulary:
        """A pretrained run's. It names its base, unless --set BASE=FOLDER says where that is."""
        vocabulary = self.vocabulary()
        base = Base(settings.BASE if "BASE" in settings.changed else vocabulary.base)
        if base.stamp != vocabulary.base_stamp:
            raise UserError(
                f"The run in {self.folder} was trained from {vocabulary.base}, and {base.name} has "
                "other weights. --set BASE=FOLDER says where its own are. To train from these, "
                "use --run NAME or --fresh."
            )
        return replace(vocabulary, base=base.name)

    def arrays(self) -> dict[str, np.ndarray]:
        """The best weights, as they are used. An adapter is the product of two."""
        found = weights.arrays(self.folder / (self.record.best or self.record.latest))
        return {name: values * self.record.share**0.5 for name, values in found.items()}

    def best_files(self) -> list[Path]:
        """A live trainer may have replaced those that the record named when it was read."""
        while True:
            before = self.record
            paths = [self.folder / f"{before.best or before.latest}.{end}" for end in ENDINGS]
            if all(path.exists() for path in paths):
                return paths
            if not self.read() or self.record == before:
                raise UserError(f"The weights in {self.folder} are missing. {CURE}")

    def is_private(self, settings: Settings) -> bool:
        """Whether it has read a private chat, even one that 0.1.0 took for public."""
        read = finding.at_hand(self.sources(settings), settings)
        return self.record.private or any(source.private for source in read)

    def others(self) -> list[str]:
        return sorted(path.parent.name for path in self.root.glob("[!.]*/run.json"))

    def begin(self, record: Record, vocabulary: Vocabulary) -> None:
        """Starts a new run. Until its first save, the folder's old run stays as it is."""
        with suppress(UserError):
            if self.read() and self.record.switching:
                self._finish_switch()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.record, self._unsaved, self._replaced = record, vocabulary, self._files()

    def save(self, slot: Slot, model: Saved) -> None:
        """Stores the weights, and the record as it stands."""
        numbers = [int(found[2]) for p in self._files() if (found := _WEIGHTS.fullmatch(p.name))]
        name = f"{slot}-{max(numbers, default=0) + 1}"
        try:
            weights.save(model, slot, self.folder / name)
            for path in self._files(name):
                sync(path)
            if self._unsaved:
                self._switch(self._unsaved, name)
            if self.record.switching:
                self._finish_switch()
            self.commit(**{slot: name})
        except OSError as error:
            raise UserError(
                f"Could not save to {self.folder}: {error.strerror}. "
                "The last checkpoint is untouched.\n"
                "Free some space, and run the same command again."
            ) from None
        finally:
            for path in set(self._files()) - set(self._replaced):
                found = _WEIGHTS.fullmatch(path.name)
                if found and found[1] not in (self.record.best, self.record.latest):
                    path.unlink()

    def commit(self, **changes: Any) -> None:
        record = replace(self.record, **changes)
        write_json(self.folder / "run.json", record)
        self.record = record

    def _switch(self, vocabulary: Vocabulary, name: str) -> None:
        with replacing(self.folder / _NEXT_VOCABULARY) as scratch:
            scratch.write_bytes(msgspec.json.encode(vocabulary))
        if any(not path.name.startswith("events.") for path in self._replaced):
            say(f"The old run is now --run {self._copy_aside()}.")
        self.commit(latest=name, switching=True)
        self._unsaved = None

    def _finish_switch(self) -> None:
        """Done again by the next trainer, if this one dies half way."""
        if (waiting := self.folder / _NEXT_VOCABULARY).exists():
            (self.folder / "history.jsonl").unlink(missing_ok=True)
            waiting.replace(self.folder / "vocab.json")
        self.commit(switching=False)
        while self._replaced:
            if (path := self._replaced.pop()).name.startswith("events."):
                path.unlink(missing_ok=True)

    def _copy_aside(self) -> str:
        """Gives the name of the old run's copy, which appears whole or not at all."""
        aside = self.root / f"{self.name or 'run'}-old-{time.strftime('%Y%m%d-%H%M%S')}"
        while aside.exists():
            aside = aside.with_name(aside.name + "_")
        with tempfile.TemporaryDirectory(prefix=".", dir=self.root) as scratch:
            (copy := Path(scratch, "copy")).mkdir()
            for path in self._replaced:
                try:
                    os.link(path, copy / path.name)  # which takes no space
                except OSError:
                    sync(shutil.copyfile(path, copy / path.name))
            copy.rename(aside)
        return aside.name

    def restore(self, slot: Slot, model: Saved) -> None:
        """Loads the weights. Before the first validation, the latest stand in for the best."""
        while True:
            before = self.record
            try:
                path = self.folder / (getattr(before, slot) or before.latest)
                misfit = weights.restore(model, slot, path)
                break
            except UserError:  # a live trainer may just have replaced these weights
                if not self.read() or self.record == before or self.record.data != before.data:
                    raise
        if misfit:
            raise UserError(
                f"The run in {self.folder} does not fit the network in model.py: {misfit}.\n"
                f"Undo the edit, or train with --from {self.name or DEFAULT} --run NAME, which "
                "keeps the weights that fit."
            )

    def history(self) -> list[dict[str, Any]]:
        """Without any line that is damaged."""
        path, found = self.folder / "history.jsonl", []
        for line in path.read_bytes().splitlines() if path.exists() else ():
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                msgspec.json.decode(line, type=_Totals)
                found.append(msgspec.json.decode(line))
        return found

    def stages(self) -> list[Stage]:
        """Its own training, after that of the runs that it was fine-tuned from."""
        record, progress = self.record, self.record.progress
        history = [{k: v for k, v in line.items() if k != "sources"} for line in self.history()]
        return [*record.earlier, Stage(progress.step, progress.seconds, record.is_lessons, history)]

    def log(self, line: dict[str, Any]) -> None:
        lines = map(msgspec.json.encode, [*self.history(), line])
        with replacing(self.folder / "history.jsonl") as scratch:
            scratch.write_bytes(b"\n".join([*lines, b""]))

    def _files(self, name: str | None = None) -> list[Path]:
        """This run's own files: not other runs below it, nor anything that the user put there."""
        paths = [path for path in self.folder.glob(f"{name}.*" if name else "*") if path.is_file()]
        return [p for p in paths if _WEIGHTS.fullmatch(p.name) or _OTHER_FILES.fullmatch(p.name)]
