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
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
from msgspec.structs import replace

from tensorbro.console import say
from tensorbro.corpora import labels
from tensorbro.errors import UserError
from tensorbro.files import read_json, replacing, sync, write_json
from tensorbro.settings import Settings
from tensorbro.text.vocabulary import Vocabulary
from tensorbro.training.schedule import Progress

FORMAT = 1
DEFAULT = "default"  # names the run in checkpoints/ itself
CURE = "Copy it again, or train with --fresh."
_WEIGHTS = re.compile(r"((?:best|latest)-(\d+))\.(?:index|data-00000-of-00001)(?:\.tempstate\d+)?")
_OTHER_FILES = re.compile(r"run\.json|vocab\.json|history\.jsonl|events\.out\.tfevents\..*")
_NEXT_VOCABULARY = ".vocab.next.json"

Slot = Literal["best", "latest"]


class _Versioned(msgspec.Struct):
    format: int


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
    switching: bool = False  # vocab.json and history.jsonl may still be the last run's


class Validation(msgspec.Struct, omit_defaults=True):
    """A line of history.jsonl."""

    step: int
    seconds: float
    batch_seconds: float
    pairs: int
    tokens: int
    train_loss: float
    valid_perplexity: float
    valid_bits_per_char: float
    sources: dict[str, dict[str, float]] | None = None


class Run:
    record: Record  # once it has been read, or begun

    def __init__(self, settings: Settings, name: str | None = None) -> None:
        if name is not None and not re.fullmatch(r"\w[\w-]*", name):
            raise UserError(f"A run's name is letters, digits, - and _, which {name!r} is not.")
        self.name = name = None if name == DEFAULT else name
        self.workspace = settings.workspace
        self.root = settings.folder("CPT_PATH")
        self.folder = self.root / (name or "")
        self._unsaved: Vocabulary | None = None  # of a new run, until its first save
        self._replaced: list[Path] = []  # the files of the run that was here before it

    @classmethod
    def named_or_at(cls, settings: Settings, name: str) -> "Run":
        """A run of this workspace by its name, or the folder of any run or workspace."""
        path = Path(name).expanduser()
        places = [settings.folder("CPT_PATH") / name, path / settings.CPT_PATH, path]
        places += [settings.workspace / name]
        folder = next((place for place in places if (place / "run.json").is_file()), None)
        if name == DEFAULT or not folder:
            return cls(settings, name)
        run = cls(settings)
        run.folder = folder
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
        return Vocabulary.read(waiting if is_waiting else self.folder / "vocab.json", CURE)

    def weights(self) -> dict[str, np.ndarray]:
        """The best weights, as arrays."""
        from tensorbro.graph.runtime import tf, v1

        name = self.record.best or self.record.latest
        try:
            with self._plain_path(name) as path:
                reader = v1.train.NewCheckpointReader(path)
                return {key: reader.get_tensor(key) for key in reader.get_variable_to_shape_map()}
        except (tf.errors.OpError, RuntimeError, IndexError, ValueError):
            raise self._damaged(name) from None

    def others(self) -> list[str]:
        return sorted(path.parent.name for path in self.root.glob("[!.]*/run.json"))

    def begin(self, record: Record, vocabulary: Vocabulary) -> None:
        """Starts a new run. Until its first save, the folder's old run stays as it is."""
        with suppress(UserError):
            if self.read() and self.record.switching:
                self._finish_switch()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.record, self._unsaved, self._replaced = record, vocabulary, self._files()

    def save(self, slot: Slot, session: Any, saver: Any) -> None:
        """Stores the weights, and the record as it stands."""
        from tensorbro.graph.runtime import tf

        numbers = [int(found[2]) for p in self._files() if (found := _WEIGHTS.fullmatch(p.name))]
        name = f"{slot}-{max(numbers, default=0) + 1}"
        try:
            target = {saver.saver_def.filename_tensor_name: str(self.folder / name)}
            session.run(saver.saver_def.save_tensor_name, target)
            for path in self._files(name):
                sync(path)
            if self._unsaved:
                self._switch(self._unsaved, name)
            if self.record.switching:
                self._finish_switch()
            self.commit(**{slot: name})
        except (tf.errors.OpError, OSError) as error:
            cause = getattr(error, "strerror", None) or _last_clause(error)
            raise UserError(
                f"Could not save to {self.folder}: {cause}. The last checkpoint is untouched.\n"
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

    def _switch(self, vocabulary: Vocabulary, weights: str) -> None:
        with replacing(self.folder / _NEXT_VOCABULARY) as scratch:
            scratch.write_bytes(vocabulary.to_json())
        if any(not path.name.startswith("events.") for path in self._replaced):
            say(f"The old run is now --run {self._copy_aside()}.")
        self.commit(latest=weights, switching=True)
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

    def restore(self, slot: Slot, session: Any, saver: Any) -> None:
        """Loads the weights. Before the first validation, the latest stand in for the best."""
        from tensorbro.graph.runtime import tf

        while True:
            before = self.record
            name = getattr(before, slot) or before.latest
            try:
                with self._plain_path(name) as path:
                    source = {saver.saver_def.filename_tensor_name: path}
                    session.run(saver.saver_def.restore_op_name, source)
                return
            except tf.errors.OpError:  # a live trainer may just have replaced these weights
                if not self.read() or self.record == before or self.record.data != before.data:
                    raise self._damaged(name) from None

    @contextmanager
    def _plain_path(self, name: str) -> Iterator[str]:
        """TensorFlow reads a path as a wildcard pattern, so weights in `my [bot]/` are copied."""
        if not set(str(self.folder)) & set("*?["):
            yield str(self.folder / name)
            return
        with tempfile.TemporaryDirectory() as folder:
            for path in self._files(name):
                shutil.copy(path, folder)
            yield f"{folder}/{name}"

    def history(self) -> list[Validation]:
        """Without any line that is damaged."""
        path, found = self.folder / "history.jsonl", []
        for line in path.read_bytes().splitlines() if path.exists() else ():
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                found.append(msgspec.json.decode(line, type=Validation))
        return found

    def log(self, line: Validation) -> None:
        lines = map(msgspec.json.encode, [*self.history(), line])
        with replacing(self.folder / "history.jsonl") as scratch:
            scratch.write_bytes(b"\n".join([*lines, b""]))

    def _files(self, weights: str | None = None) -> list[Path]:
        """This run's own files: not other runs below it, nor anything that the user put there."""
        paths = [
            path for path in self.folder.glob(f"{weights}.*" if weights else "*") if path.is_file()
        ]
        return [p for p in paths if _WEIGHTS.fullmatch(p.name) or _OTHER_FILES.fullmatch(p.name)]

    def _damaged(self, weights: str) -> UserError:
        return UserError(f"{self.folder / weights} is missing or damaged. {CURE}")


def _last_clause(error: Exception) -> str:
    """The system's own words, from the end of TensorFlow's long message."""
    lines = [line for line in getattr(error, "message", str(error)).splitlines() if "; " in line]
    return lines[-1].rpartition("; ")[2] if lines else type(error).__name__
