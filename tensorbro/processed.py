"""The processed/ folder: which files are ours to replace, and whether they are all there.

manifest.json holds the checksum of each file that data.py wrote. Any other file is the user's.
Where a user's file has the name of one of ours, ours goes into rebuilt/ instead.
"""

import json
import shutil
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tensorbro.corpora.aligned import SIDES, SPLITS
from tensorbro.errors import UserError
from tensorbro.files import digest, file_digest, sync, write_json
from tensorbro.vocabulary import Vocabulary

FORMAT = 1


class Staging:
    """A scratch folder in which the new files grow, until all are complete."""

    def __init__(self, parent: Path) -> None:
        self.folder = parent / ".staging"
        self.names: dict[str, None] = {}

    def __enter__(self) -> "Staging":
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def add_lines(self, name: str, lines: Iterable[str]) -> None:
        self.add(name, "\n".join([*lines, ""]).encode())

    def add_array(self, name: str, values: np.ndarray) -> None:
        self.add(name, values.astype("<i4").tobytes())

    def add(self, name: str, content: bytes) -> None:
        self.names[name] = None
        with (self.folder / name).open("ab") as file:
            file.write(content)

    @cached_property
    def digests(self) -> dict[str, str]:
        return {name: file_digest(self.folder / name) for name in self.names}

    def fingerprint(self, weights: list[float]) -> str:
        """Of what training reads."""
        read = [found for name, found in self.digests.items() if name.endswith(".bin")]
        return digest(json.dumps([self.digests["vocab.dec"], read, weights]).encode())


class Processed:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._manifest_path = folder / "manifest.json"
        self.manifest: dict[str, Any] = {"files": {}, "own": {}, "replaced": [], "sources": []}
        if self._manifest_path.exists():
            try:
                self.manifest |= json.loads(self._manifest_path.read_bytes())
            except (ValueError, TypeError):
                raise UserError(
                    f"{self._manifest_path} is damaged. Delete it, with the .enc and .dec files "
                    "beside it that are not your own."
                ) from None

    def path(self, name: str) -> Path:
        """Where data.py put a file."""
        return self.folder / self.manifest["files"][name]["path"]

    def lines(self, name: str) -> list[str]:
        return self.path(name).read_bytes().decode().split("\n")[:-1]

    def array(self, name: str) -> np.ndarray:
        return np.asarray(np.memmap(self.path(name), "<i4", "r"))

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary.from_json(json.loads(self.path("vocab.json").read_bytes()))

    @property
    def sources(self) -> list[str]:
        """What --data last named. The folder itself is stored as ".", so that it can be moved."""
        return [str(self.folder.resolve()) if s == "." else s for s in self.manifest["sources"]]

    @property
    def fingerprint(self) -> str:
        return self.manifest["fingerprint"]

    def is_whole(self) -> bool:
        files = self.manifest["files"]
        return self.manifest.get("format") == FORMAT and all(
            self.path(name).is_file() and file_digest(self.path(name)) == entry["sha256"]
            for name, entry in files.items()
        )

    def own_files(self) -> dict[str, str]:
        """The user's text files, with their checksums. Editing one side claims the other too."""
        own: dict[str, str] = {}
        for split in SPLITS:
            paths = [self.folder / f"{split}.{side}" for side in SIDES]
            if any(map(self._is_foreign, paths)):
                own |= {path.name: file_digest(path) for path in paths if path.is_file()}
        return own

    def write(self, staging: Staging, **facts: Any) -> None:
        """Replaces our files. The manifest goes first, so a half-done job fails its checksums."""
        own = self.own_files()
        files = {}
        for name, sha256 in staging.digests.items():
            taken = name in own or self._is_foreign(self.folder / name)
            files[name] = {"path": f"rebuilt/{name}" if taken else name, "sha256": sha256}
        replaced = sorted(self._our_digests() - set(own.values()))
        self.manifest = {"format": FORMAT, **facts, "files": files, "own": own}
        write_json(self._manifest_path, self.manifest | {"replaced": replaced})
        for name in files:
            sync(staging.folder / name)
            self.path(name).parent.mkdir(exist_ok=True)
            (staging.folder / name).replace(self.path(name))
        self.manifest["replaced"] = []
        write_json(self._manifest_path, self.manifest)

    def _our_digests(self) -> set[str]:
        files = self.manifest["files"].items()
        in_place = {entry["sha256"] for name, entry in files if entry["path"] == name}
        return in_place | set(self.manifest["replaced"])

    def _is_foreign(self, path: Path) -> bool:
        return path.is_file() and (
            path.name in self.manifest["own"] or file_digest(path) not in self._our_digests()
        )
