"""A run on disk: its weights, settings, vocabulary and history.

run.json names the best and the latest weights. New weights get a new name, and run.json is
replaced only once they are on disk, so whenever the process dies it names whole files.
"""

import json
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from tensorbro.errors import UserError
from tensorbro.files import replacing, sync, write_json
from tensorbro.settings import Settings
from tensorbro.vocabulary import Vocabulary

FORMAT = 1
DEFAULT = "default"  # names the run in checkpoints/ itself
_WEIGHTS = re.compile(r"((?:best|latest)-\d+)\.(?:index|data-00000-of-00001)(?:\.tempstate\d+)?")
_OTHER_FILES = re.compile(r"run\.json|vocab\.json|history\.jsonl|events\.out\.tfevents\..*")


class Run:
    def __init__(self, settings: Settings, name: str | None = None) -> None:
        if name is not None and not re.fullmatch(r"\w[\w-]*", name):
            raise UserError(f"A run's name is letters, digits, - and _, which {name!r} is not.")
        self.name = name = None if name == DEFAULT else name
        self.workspace = settings.workspace
        self.root = settings.folder("CPT_PATH")
        self.folder = self.root / (name or "")
        self.record: dict[str, Any] = {}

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

    def read(self) -> dict[str, Any]:
        """Reads run.json. The record is empty where nothing has been trained."""
        path = self.folder / "run.json"
        self.record = self._json(path) if path.exists() else {}
        if path.exists() and self.record.get("format") != FORMAT:
            raise UserError(
                f"{path} has format {self.record.get('format')}, and this TensorBro reads format "
                f"{FORMAT}. Update TensorBro."
            )
        return self.record

    def settings(self, current: Settings) -> Settings:
        """Those that it was trained with. One that is newer than the run has its current value."""
        return current.but(**self.record.get("settings", {}))

    def vocabulary(self) -> Vocabulary:
        return Vocabulary.from_json(self._json(self.folder / "vocab.json"))

    def weights(self) -> dict[str, np.ndarray]:
        """The best weights, as arrays."""
        from tensorbro.runtime import tf, v1

        name = self.record.get("best") or self.record["latest"]
        try:
            with self._plain_path(name) as path:
                reader = v1.train.NewCheckpointReader(path)
                return {key: reader.get_tensor(key) for key in reader.get_variable_to_shape_map()}
        except (tf.errors.OpError, RuntimeError, IndexError, ValueError):
            raise self._damaged(self.folder / name) from None

    def others(self) -> list[str]:
        return sorted(path.parent.name for path in self.root.glob("*/run.json"))

    def begin(self, vocabulary: Vocabulary, **facts: Any) -> None:
        """Starts a new run. It counts as trained only from its first save."""
        for path in self._files():
            path.unlink()
        write_json(self.folder / "vocab.json", vocabulary.to_json(), indent=None)
        self.record = {"format": FORMAT, **facts}

    def save(self, slot: str, session: Any, saver: Any, progress: dict[str, Any]) -> None:
        """Stores the "best" or the "latest" weights."""
        from tensorbro.runtime import tf

        names = [
            int(self.record[s].partition("-")[2]) for s in ("best", "latest") if s in self.record
        ]
        name = f"{slot}-{max(names, default=0) + 1}"
        try:
            target = {saver.saver_def.filename_tensor_name: str(self.folder / name)}
            session.run(saver.saver_def.save_tensor_name, target)
            for path in self._files(name):
                sync(path)
            self.commit(progress, **{slot: name})
        except (tf.errors.OpError, OSError) as error:
            cause = getattr(error, "strerror", None) or _last_clause(error)
            raise UserError(
                f"Could not save to {self.folder}: {cause}. The last checkpoint is untouched.\n"
                "Free some space, and run the same command to resume."
            ) from None
        finally:
            for path in self._files():
                match = _WEIGHTS.fullmatch(path.name)
                if match and match[1] not in (self.record.get("best"), self.record.get("latest")):
                    path.unlink()

    def commit(self, progress: dict[str, Any], **changes: Any) -> None:
        record = self.record | changes | {"progress": progress}
        write_json(self.folder / "run.json", record)
        self.record = record

    def restore(self, slot: str, session: Any, saver: Any) -> None:
        """Loads the weights. Before the first validation, the latest stand in for the best."""
        from tensorbro.runtime import tf

        while True:
            name = self.record.get(slot) or self.record["latest"]
            try:
                with self._plain_path(name) as path:
                    source = {saver.saver_def.filename_tensor_name: path}
                    session.run(saver.saver_def.restore_op_name, source)
                return
            except tf.errors.OpError:
                before = self.record  # a live trainer may just have replaced these weights
                if self.read() == before or self.record.get("data") != before["data"]:
                    raise self._damaged(self.folder / name) from None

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

    def history(self) -> list[dict[str, Any]]:
        path = self.folder / "history.jsonl"
        return [*map(json.loads, path.read_bytes().splitlines())] if path.exists() else []

    def log(self, line: dict[str, Any]) -> None:
        path = self.folder / "history.jsonl"
        earlier = path.read_bytes() if path.exists() else b""
        with replacing(path) as scratch:
            scratch.write_bytes(earlier + json.dumps(line).encode() + b"\n")

    def move_aside(self) -> str | None:
        """Copies whatever was trained here into a run of its own, and gives that run's name."""
        if not any(_WEIGHTS.fullmatch(path.name) for path in self._files()):
            return None
        stem = f"{self.name or 'run'}-old-{time.strftime('%Y%m%d-%H%M%S')}"
        aside = self.root / stem
        while aside.exists():
            aside = aside.with_name(aside.name + "_")
        aside.mkdir()
        for path in self._files():
            sync(shutil.copyfile(path, aside / path.name))
        (self.folder / "run.json").unlink(missing_ok=True)
        return aside.name

    def _files(self, weights: str | None = None) -> list[Path]:
        """This run's own files: not other runs below it, nor anything that the user put there."""
        paths = [
            path for path in self.folder.glob(f"{weights}.*" if weights else "*") if path.is_file()
        ]
        return [p for p in paths if _WEIGHTS.fullmatch(p.name) or _OTHER_FILES.fullmatch(p.name)]

    def _json(self, path: Path) -> dict[str, Any]:
        try:
            return dict(json.loads(path.read_bytes()))
        except (ValueError, TypeError, FileNotFoundError):
            raise self._damaged(path) from None

    def _damaged(self, path: Path) -> UserError:
        return UserError(f"{path} is missing or damaged. Copy it again, or train with --fresh.")


def _last_clause(error: Exception) -> str:
    """The system's own words, from the end of TensorFlow's long message."""
    lines = [line for line in getattr(error, "message", str(error)).splitlines() if "; " in line]
    return lines[-1].rpartition("; ")[2] if lines else type(error).__name__
