"""Knows the lines of a private chat again, in a train.enc that was edited, copied or moved.

processed/ keeps a short checksum of each private line that it has ever held.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from tensorbro.corpora.aligned import SIDES, SPLITS
from tensorbro.corpora.entries import Entry, entries_in
from tensorbro.files import replacing

MARKS = "private-lines.bin"
SIZE = 8  # bytes of a checksum
OWN_WORDS = 30  # letters; a line this long is nobody else's, so one is proof
LIKELY_SHARE = 0.2  # of a file's lines; short ones such as "ok" are proof only in bulk
_NO_LETTERS = re.compile(r"[\W_]+")


def _letters(line: str) -> bytes:
    return _NO_LETTERS.sub("", line.casefold()).encode(errors="replace")


def _mark(letters: bytes) -> bytes:
    return hashlib.blake2b(letters, digest_size=SIZE).digest()


def of_lines(lines: Iterable[str]) -> set[bytes]:
    return set(map(_mark, filter(None, map(_letters, lines))))


def _unpacked(content: bytes) -> set[bytes]:
    return {content[start : start + SIZE] for start in range(0, len(content), SIZE)}


def in_folder(folder: Path) -> set[bytes]:
    if (folder / MARKS).is_file():
        return _unpacked((folder / MARKS).read_bytes())
    # In a folder from 0.1.0, only the manifest says that the text is private.
    with suppress(OSError, ValueError, KeyError, TypeError):
        if any(json.loads((folder / "manifest.json").read_bytes())["private"]):
            paths = [folder / f"{split}.{side}" for split in SPLITS for side in SIDES]
            entries = entries_in([path for path in paths if path.is_file()])
            return of_lines(line for entry in entries for line in entry.lines())
    return set()


def keep(folder: Path, new: set[bytes]) -> None:
    if marks := in_folder(folder) | new:
        with replacing(folder / MARKS) as scratch:
            scratch.write_bytes(b"".join(sorted(marks)))


def are_private(sides: Sequence[Entry], beside: Sequence[Entry], processed: Path) -> bool:
    """Whether aligned files hold lines that are marked near them, or in this workspace."""
    folder = Path(sides[0].name).parent
    marks = in_folder(folder) | in_folder(folder.parent) | in_folder(processed)
    for entry in (entry for entry in beside if entry.file_name == MARKS):  # as in an archive
        marks |= _unpacked(entry.start(-1))
    for side in sides if marks else ():
        lines = list(filter(None, map(_letters, side.lines())))
        known = [len(letters) for letters in lines if _mark(letters) in marks]
        if known and (max(known) >= OWN_WORDS or len(known) >= LIKELY_SHARE * len(lines)):
            return True
    return False
