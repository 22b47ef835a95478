"""The processed/ folder: which files are ours to replace, and whether they are all there.

manifest.json holds the checksum of each file that data.py wrote. Any other file is the user's.
Where a user's file has the name of one of ours, ours goes into rebuilt/ instead.
"""

import json
import shutil
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from tensorbro.corpora import labels, marks
from tensorbro.corpora.aligned import SIDES, SPLITS
from tensorbro.corpora.dialogue import Pair
from tensorbro.files import digest, file_digest, read_json, sync, write_json
from tensorbro.settings import Settings
from tensorbro.text.vocabulary import Vocabulary

FORMAT = 1
REBUILT = "rebuilt"
CURE = "Move it aside, with the .enc and .dec files beside it that are not your own."


class Recipe(msgspec.Struct):
    """All that the files depend on. While it stays the same, they are not made again."""

    sources: list[str] = []  # portable
    weights: list[float] = []
    private: list[bool] = []
    described: list[str] = []
    inputs: list[list[str]] = []  # each source's stamps
    settings: dict[str, Any] = {}
    default: str = "cornell"  # DEFAULT_DATA
    base: str | None = None  # a checksum of the vocabulary that is to grow
    code: str = ""  # and of the code that prepares them
    own: dict[str, str] = {}  # the user's text files, with their checksums


class File(msgspec.Struct):
    path: str
    sha256: str


class Manifest(Recipe):
    format: int = 0
    fingerprint: str = ""  # of what training reads
    report: list[str] = []
    files: dict[str, File] = {}
    replaced: list[str] = []  # checksums of our old files, while the new ones move in


class Staging:
    """A scratch folder in which the new files grow, until all are complete."""

    def __init__(self, parent: Path) -> None:
        self.folder = parent / ".staging"
        self.names: dict[str, None] = {}
        self.marks: set[bytes] = set()  # of the private lines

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


def place_for(path: Path, is_ours: Callable[[Any], bool]) -> Path:
    """Where one of our JSON files is: in rebuilt/, if the user has a file of the same name."""
    aside = path.parent / REBUILT / path.name
    is_taken = aside.exists() or (path.exists() and not is_ours(read_json(path, object, CURE)))
    return aside if is_taken else path


def _is_manifest(content: Any) -> bool:
    return (
        isinstance(content, dict)
        and len(content.keys() & {"described", "fingerprint", "replaced"}) > 1
    )


class Processed:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.folder = settings, settings.processed_folder
        self._manifest_path = place_for(self.folder / "manifest.json", _is_manifest)
        is_there = self._manifest_path.exists()
        self.manifest = read_json(self._manifest_path, Manifest, CURE) if is_there else Manifest()

    def path(self, name: str) -> Path:
        """Where data.py put a file."""
        return self.folder / self.manifest.files[name].path

    def lines(self, name: str) -> list[str]:
        return self.path(name).read_bytes().decode().split("\n")[:-1]

    def array(self, name: str) -> np.ndarray:
        return np.asarray(np.memmap(self.path(name), "<i4", "r"))

    def held_out(self, split: str) -> list[Pair]:
        """The pairs of the valid or the test split, each with its conversation."""
        prompts, replies = (self.lines(f"{split}.{side}") for side in SIDES)
        contexts = map(json.loads, self.lines(f"{split}.context"))
        return [
            Pair((*before, prompt), reply, *about)
            for prompt, reply, (before, *about) in zip(prompts, replies, contexts, strict=True)
        ]

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return read_json(self.path("vocab.json"), Vocabulary, "Run data.py again.")

    @property
    def sources(self) -> list[str]:
        """What --data last named."""
        return [labels.located(label, self.settings) for label in self.manifest.sources]

    @property
    def labels(self) -> list[str]:
        """The same, as a run stores them."""
        named = zip(self.sources, self.manifest.private, strict=True)
        return [(labels.alias if p else labels.portable)(s, self.settings) for s, p in named]

    def follows(self, recipe: Recipe) -> bool:
        is_same = all(
            getattr(self.manifest, n) == getattr(recipe, n) for n in Recipe.__struct_fields__
        )
        return is_same and self.is_whole()

    def is_whole(self) -> bool:
        manifest = self.manifest
        is_complete = manifest.format == FORMAT and bool(manifest.files and manifest.fingerprint)
        return is_complete and all(
            self.path(name).is_file() and file_digest(self.path(name)) == file.sha256
            for name, file in manifest.files.items()
        )

    def own_files(self) -> dict[str, str]:
        """The user's text files, with their checksums. Editing one side claims the other too."""
        own: dict[str, str] = {}
        for split in SPLITS:
            paths = [self.folder / f"{split}.{side}" for side in SIDES]
            if any(map(self._is_foreign, paths)):
                own |= {path.name: file_digest(path) for path in paths if path.is_file()}
        return own

    def write(self, staging: Staging, recipe: Recipe, report: list[str]) -> None:
        """Replaces our files. The manifest goes first, so a half-done job fails its checksums."""
        marks.keep(self.folder, staging.marks)
        own = self.own_files()
        files = {}
        for name, sha256 in staging.digests.items():
            taken = name in own or self._is_foreign(self.folder / name)
            files[name] = File(f"{REBUILT}/{name}" if taken else name, sha256)
        replaced = sorted(self._our_digests() - set(own.values()))
        self.manifest = Manifest(
            **msgspec.structs.asdict(recipe),
            format=FORMAT,
            fingerprint=staging.fingerprint(recipe.weights),
            report=report,
            files=files,
        )
        write_json(self._manifest_path, replace(self.manifest, replaced=replaced))
        for name in files:
            sync(staging.folder / name)
            self.path(name).parent.mkdir(exist_ok=True)
            (staging.folder / name).replace(self.path(name))
        write_json(self._manifest_path, self.manifest)

    def _our_digests(self) -> set[str]:
        in_place = {file.sha256 for name, file in self.manifest.files.items() if file.path == name}
        return in_place | set(self.manifest.replaced)

    def _is_foreign(self, path: Path) -> bool:
        return path.is_file() and (
            path.name in self.manifest.own or file_digest(path) not in self._our_digests()
        )
