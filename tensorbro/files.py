"""Reading users' text files, writing ours whole or not at all, and locking a folder."""

import hashlib
import math
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from tensorbro.errors import UserError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

PACKAGE = Path(__file__).parent
RESOURCES = PACKAGE / "resources"
ENCODINGS = ["utf_8_sig", "utf_16", "utf_32", "cp1252"]
LARGE_FILE = 1 << 28  # bytes

T = TypeVar("T")


def encoding_of(content: bytes, name: object) -> str:
    from charset_normalizer import from_bytes

    # Every encoding that the bytes are valid in is a match, however odd the text; the first wins.
    known = [encoding.removesuffix("_sig") for encoding in ENCODINGS]
    matches = from_bytes(
        content, steps=1, cp_isolation=known, threshold=math.inf, preemptive_behaviour=False
    )
    match = min(matches, key=lambda match: known.index(match.encoding), default=None)
    if match is None or "\0" in str(match):
        raise UserError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return ENCODINGS[known.index(match.encoding)]


def decode_lines(content: bytes, name: object) -> list[str]:
    """The lines of a text file. Only CR and LF end one: `splitlines` would also cut at U+2028."""
    text = content.decode(encoding_of(content, name)).replace("\r\n", "\n").replace("\r", "\n")
    return text.removesuffix("\n").split("\n") if text else []


def read_toml(path: Path) -> dict[str, Any]:
    content = path.read_bytes()
    text = content.decode() if RESOURCES in path.parents else "\n".join(decode_lines(content, path))
    try:
        return tomllib.loads(text.replace("\xa0", " "))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f'{path} is not valid TOML: {error}. Text goes in "quotes".') from None


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def code_digest(paths: Iterable[Path]) -> str:
    """Of text files, whatever their line ends."""
    return digest(b"".join(path.read_bytes().replace(b"\r", b"") for path in paths))


def file_digest(path: Path) -> str:
    found = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            found.update(block)
    return found.hexdigest()


def file_stamp(path: Path) -> str:
    """Changes whenever the file does. A large one is known by its size and time, unread."""
    status = path.stat()
    is_large = status.st_size > LARGE_FILE
    return f"{status.st_size} {status.st_mtime_ns}" if is_large else file_digest(path)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path that takes the place of `path` once it is complete and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield scratch
        sync(scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def sync(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def write_json(path: Path, value: Any, indent: int = 1) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(
            msgspec.json.format(msgspec.json.encode(value, enc_hook=repr), indent=indent)
        )


def read_json(path: Path, kind: type[T], cure: str) -> T:
    """One of our own files, checked against its type."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, FileNotFoundError) as error:
        cause = getattr(error, "strerror", error)
        raise UserError(f"{path} is missing or damaged ({cause}). {cure}") from None


@contextmanager
def locked(folder: Path, refusal: str, wait: float = 0, name: str = ".lock") -> Iterator[None]:
    """Holds the folder's lock, which ends with its process."""
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / name, timeout=wait)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(refusal) from None
    try:
        yield
    finally:
        lock.release()


def is_web_page(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(1024).lstrip().startswith(b"<")
