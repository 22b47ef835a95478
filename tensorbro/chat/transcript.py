"""output_convo.txt: each exchange is in it as soon as it ends, beside the rest of its conversation.

The file does not say who was talking. A ledger beside it holds a checksum of each visitor's
conversation, so that they can be erased from it.
"""

import os
import re
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tensorbro.console import say
from tensorbro.errors import UserError
from tensorbro.files import digest, locked, replacing
from tensorbro.settings import Settings
from tensorbro.text.cleaning import one_line

SEPARATOR = "=" * 45
OWNER_ONLY = 0o600
_LOOK_BACK = 200  # bytes, for the rule before a conversation
_RULE = SEPARATOR.encode()
_AFTER_RULE = re.compile(rb"(?<=\n%s\n)|(?<=\n%s\r\n)" % (_RULE, _RULE))


class Transcript:
    """One person's part of the file. What a full disk turns away is written once there is room."""

    _in_this_process = threading.Lock()

    def __init__(self, path: Path) -> None:
        self.path = path
        self.visitor: str | None = None  # who is talking, unless it is the owner
        self._ledger = path.with_name(f".{path.name}.visitors")
        self._written = b""  # the conversation so far
        self._key = ""  # which stands for it in the ledger
        self._unsaved = b""

    @classmethod
    def of(cls, settings: Settings) -> "Transcript":
        return cls(settings.processed_folder / settings.OUTPUT_FILE)

    def read(self) -> bytes:
        return _read(self.path)

    def add(self, heard: str, said: str) -> None:
        was_failing = bool(self._unsaved)
        self._unsaved += f"HUMAN ++++ {one_line(heard)}\nBOT ++++ {one_line(said)}\n".encode(
            errors="replace"
        )
        try:
            self._save()
        except (OSError, UserError) as error:
            if not was_failing:
                say(f"{self._failure(error)} The chat goes on, and each line tries again.")

    def close(self) -> None:
        """Rules off this conversation, unless a later one has. The next exchange starts another."""
        try:
            if self._unsaved:
                self._save()
            if self._written:
                with self._locked():
                    content = _read(self.path, last=len(self._written) + 2 * _LOOK_BACK)
                    if self._end_in(content) == len(content):
                        _append(self.path, _RULE + b"\n")
        except OSError as error:
            if self._unsaved:
                raise UserError(f"{self._failure(error)} Its last lines are missing.") from None
        self._written = b""

    def count_visitor(self) -> int:
        return [*self.visitors(conversations(self.read())).values()].count(self._pseudonym())

    def erase_visitor(self) -> int:
        """Takes out every conversation that this visitor has ever had, and counts them."""
        self._written = self._unsaved = b""
        with self._locked():
            parts = conversations(self.read())
            theirs = {i for i, who in self.visitors(parts).items() if who == self._pseudonym()}
            if theirs:
                _rewrite(self.path, b"".join(p for i, p in enumerate(parts) if i not in theirs))
                others = (" ".join(row) for row in self._rows() if row[0] != self._pseudonym())
                _rewrite(self._ledger, "".join(f"{row}\n" for row in others).encode())
        return len(theirs)

    def visitors(self, parts: list[bytes]) -> dict[int, str]:
        """Which of the file's conversations are visitors', each with a pseudonym for whose."""
        places: dict[str, list[int]] = {}
        for index, part in enumerate(parts):
            places.setdefault(_checksum(part), []).append(index)
        found, settled = {}, set()
        for who, key, checksum in reversed(self._rows()):  # each conversation's latest state first
            if key not in settled and places.get(checksum):
                found[places[checksum].pop()] = who
                settled.add(key)
        return found

    def _rows(self) -> list[list[str]]:
        lines = _read(self._ledger).decode(errors="replace").split("\n")
        return [row for line in lines if len(row := line.split()) == 3]

    def _pseudonym(self) -> str:
        return digest(str(self.visitor).encode())[:16]

    def _save(self) -> None:
        with self._locked():
            content = _read(self.path, last=len(self._written) + 2 * _LOOK_BACK)
            if self._written and self._end_in(content) != len(content):  # others have written since
                content = _read(self.path)
            if (end := self._end_in(content)) is None:
                self._written, self._key = b"", secrets.token_hex(4)
            whole = self._written + self._unsaved
            if self.visitor:
                _append(
                    self._ledger, f"{self._pseudonym()} {self._key} {_checksum(whole)}\n".encode()
                )
            if end is None:
                _append(self.path, _ruling_off(content) + self._unsaved)
            elif end == len(content):
                _append(self.path, self._unsaved)
            else:
                _rewrite(self.path, content[:end] + self._unsaved + content[end:])
            self._written, self._unsaved = whole, b""

    def _failure(self, error: Exception) -> str:
        cause = str(getattr(error, "strerror", error)).rstrip(".")
        return f"Cannot write to {self.path}: {cause}."

    @contextmanager
    def _locked(self) -> Iterator[None]:
        busy = "Another chat will not let go of the transcript."
        with self._in_this_process, locked(self.path.parent, busy, 30, ".transcript.lock"):
            yield

    def _end_in(self, content: bytes) -> int | None:
        start = len(content)
        while (
            self._written
            and (start := content.rfind(self._written, 0, start + len(self._written) - 1)) >= 0
        ):
            end = start + len(self._written)
            if _is_ruled_off(content, start) and content[end : end + 1] in (b"", b"="):
                return end
        return None


def conversations(content: bytes) -> list[bytes]:
    """The file in parts, each with the rule that ends it."""
    return _AFTER_RULE.split(content)


def _checksum(conversation: bytes) -> str:
    lines = conversation.removeprefix(b"\xef\xbb\xbf").splitlines()
    return digest(b"\n".join(line.strip() for line in lines if line.strip(b"= ")))[:16]


def _read(path: Path, last: int | None = None) -> bytes:
    """The whole file, or its last bytes."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - last) if last else 0)
        return file.read()


def _append(path: Path, text: bytes) -> None:
    """All of the text, or none."""
    path.touch(OWNER_ONLY)
    status = path.stat()
    if status.st_mode & 0o077 and path.is_file():
        with suppress(OSError):  # some file systems have no permissions
            path.chmod(OWNER_ONLY)
    try:
        with path.open("ab") as file:
            file.write(text)
    except OSError:
        with suppress(OSError):
            os.truncate(path, status.st_size)
        raise


def _rewrite(path: Path, content: bytes) -> None:
    with replacing(path.resolve()) as scratch:
        _append(scratch, content)


def _ruling_off(content: bytes) -> bytes:
    """What ends the file's last conversation, which may have been killed or still be going on."""
    line_end = b"\n" if content and not content.endswith(b"\n") else b""
    return line_end if _is_ruled_off(content, len(content)) else line_end + _RULE + b"\n"


def _is_ruled_off(content: bytes, place: int) -> bool:
    """Whether no conversation is open at this place."""
    before = content[max(0, place - _LOOK_BACK) : place].strip()
    return not before or before.endswith(b"\n" + _RULE)
