"""The files within a path, be it a file, a folder or an archive, and their text."""

import bz2
import gzip
import io
import json
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

import zstandard

from tensorbro.errors import UserError
from tensorbro.files import encoding_of

MAX_LINE = 1 << 20  # characters
MAX_DOCUMENT = 1 << 29  # characters, of a file that must be parsed whole
MAX_ARCHIVE = 1 << 30  # bytes that a zip or tar may unpack to, media aside
MAX_RATIO, RATIO_FROM = 100, 1 << 25  # past 32 MiB, how many times its size a file may unpack to
MAX_DEPTH = 3  # of archives within archives
HEAD, ENCODING_SAMPLE = 1 << 16, 1 << 26  # bytes that a format and an encoding are told from

_MEDIA = {
    ".jpg", ".jpeg", ".png", ".gif", ".webp", ".heic", ".mp4", ".mov", ".mkv", ".avi", ".webm",
    ".mp3", ".m4a", ".aac", ".opus", ".ogg", ".wav", ".pdf", ".vcf", ".tgs", ".docx", ".pptx",
}  # fmt: skip
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda packed: io.BufferedReader(_Zstandard(packed)),
}
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, zstandard.ZstdError)


class _Zstandard(io.RawIOBase):
    """The library's own reader takes a file that was cut short for a whole one."""

    def __init__(self, packed: IO[bytes]) -> None:
        self.packed, self.ready = packed, io.BytesIO()
        self.frame: Any = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (count := self.ready.readinto(buffer)):
            between = self.frame is None or self.frame.eof
            block = (self.frame.unused_data if self.frame and between else b"") or self.packed.read(
                4096
            )
            if not block and between:
                return 0
            if not block:
                raise EOFError("it ends early")
            if between:  # Reddit's dumps are made with a 2 GiB window
                self.frame = zstandard.ZstdDecompressor(max_window_size=2**31).decompressobj()
            self.ready = io.BytesIO(self.frame.decompress(block))
        return count


@dataclass
class Entry:
    name: str  # for messages: the path, and the way on through any archives
    opener: Callable[[], Any]
    packed_size: int

    def __str__(self) -> str:
        return self.name

    @property
    def file_name(self) -> str:
        return PurePosixPath(self.name.replace("\\", "/")).name

    def fault(self, line: int, cause: str) -> UserError:
        return UserError(f"{self}, line {line:,}: {cause}")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with self.opener() as stream:
                yield stream
        except (*_DAMAGE, EOFError, OSError, RuntimeError) as error:
            if getattr(error, "filename", None):
                raise
            raise UserError(f"Cannot unpack {self}: {error}. Get or export it again.") from None

    def start(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def _encoding(self, sample: bytes, size: int) -> str:
        is_cut = len(sample) == size and b"\0" not in sample
        return encoding_of(sample.rstrip(bytes(range(128, 256))) if is_cut else sample, self)

    @cached_property
    def head(self) -> str:
        sample = self.start(HEAD)
        text = sample.decode(self._encoding(sample, HEAD), "ignore")
        return _plain(text).replace("\r\n", "\n").replace("\r", "\n")

    @cached_property
    def _text_encoding(self) -> str:
        return self._encoding(self.start(ENCODING_SAMPLE), ENCODING_SAMPLE)

    @contextmanager
    def _text(self) -> Iterator[IO[str]]:
        with self.open() as stream:
            try:
                yield io.TextIOWrapper(stream, self._text_encoding)
            except UnicodeDecodeError:
                raise UserError(f"{self} mixes encodings. Save it as UTF-8.") from None

    def check_ratio(self, unpacked: int) -> None:
        if unpacked > max(RATIO_FROM, MAX_RATIO * self.packed_size):
            raise UserError(f"{self} unpacks to over {MAX_RATIO} times its size. Unpack it first.")

    def lines(self) -> Iterator[str]:
        """Streamed, without their line ends."""
        number, unpacked, rest = 0, 0, ""
        with self._text() as text:
            while block := text.read(MAX_LINE):
                self.check_ratio(unpacked := unpacked + len(block))
                *lines, rest = _plain(rest + block).split("\n")
                if len(lines[0] if lines else rest) > MAX_LINE:
                    raise self.fault(number + 1, f"this line is over {MAX_LINE:,} characters.")
                number += len(lines)
                yield from lines
        if rest:
            yield rest

    def document(self) -> str:
        blocks, unpacked = [], 0
        with self._text() as text:
            while block := text.read(1 << 24):
                self.check_ratio(unpacked := unpacked + len(block))
                if unpacked > MAX_DOCUMENT:
                    raise UserError(f"{self} is over 512 MiB. Split it into several files.")
                blocks.append(block)
        return _plain("".join(blocks))

    def records(self, on_damage: Callable[[], None] | None = None) -> Iterator[tuple[str, Any]]:
        """The objects of JSON lines, or of one JSON document, each with where it is."""
        first, _, rest = self.head.lstrip().partition("\n")
        if first.startswith("{") and first.rstrip().endswith("}") and rest.lstrip().startswith("{"):
            for number, line in enumerate(self.lines(), 1):
                try:
                    if line.strip():
                        yield f"line {number:,}", json.loads(line)
                except (json.JSONDecodeError, RecursionError) as error:
                    if not on_damage:
                        raise self._not_json(error, number) from None
                    on_damage()
            return
        document, end, decoder = self.document().strip(), 0, json.JSONDecoder()
        while end < len(document):
            try:
                found, end = decoder.raw_decode(document, end)
            except (json.JSONDecodeError, RecursionError) as error:
                raise self._not_json(error, getattr(error, "lineno", 1)) from None
            end = json.decoder.WHITESPACE.match(document, end).end()  # type: ignore[attr-defined]
            for number, record in enumerate(found if isinstance(found, list) else [found], 1):
                yield f"object {number:,}", record

    def _not_json(self, error: Exception, line: int) -> UserError:
        return self.fault(line, f"this is not valid JSON ({getattr(error, 'msg', 'too deep')}).")


def _plain(text: str) -> str:
    """Without what copying from a terminal or a web page leaves behind."""
    text = text.replace("\xa0", " ")
    return re.sub(r"\x1b\[[\d;]*m", "", text) if "\x1b" in text else text


def files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = (file for file in sorted(path.rglob("*")) if file.is_file())
    return [file for file in found if not _is_clutter(file.relative_to(path).as_posix())]


def _is_clutter(name: str) -> bool:
    path = PurePosixPath(name)
    hidden = any(part.startswith((".", "__MACOSX", "~$")) for part in path.parts)
    return hidden or path.suffix.lower() in _MEDIA


def entries_in(files: list[Path]) -> list[Entry]:
    outer = [Entry(str(file), partial(file.open, "rb"), file.stat().st_size) for file in files]
    return [inner for entry in outer for inner in _unpacked(entry, 0)]


def _unpacked(entry: Entry, depth: int) -> Iterator[Entry]:
    start = entry.start(512)
    decompress = next((d for magic, d in _DECOMPRESSORS.items() if start.startswith(magic)), None)
    is_zip, is_tar = start.startswith((b"PK\3\4", b"PK\5\6")), start[257:262] == b"ustar"
    if not (decompress or is_zip or is_tar):
        yield entry
        return
    if depth == MAX_DEPTH:
        raise UserError(f"{entry} is packed over {MAX_DEPTH} deep. Unpack it first.")
    if decompress:
        inner = [Entry(entry.name, partial(_through, entry, decompress), entry.packed_size)]
    else:
        inner = _members(entry, is_zip)
    for member in inner:
        yield from _unpacked(member, depth + 1)


@contextmanager
def _through(entry: Entry, unpack: Callable[[IO[bytes]], Any]) -> Iterator[IO[bytes]]:
    with entry.open() as packed, unpack(packed) as stream:
        yield stream


def _members(entry: Entry, is_zip: bool) -> list[Entry]:
    found, total = [], 0
    with entry.open() as stream:
        for name, size, member in _zip_listing(stream) if is_zip else _tar_listing(stream):
            if _is_clutter(name):
                continue
            if (total := total + size) > MAX_ARCHIVE:
                raise UserError(f"{entry} unpacks to over 1 GiB. Unpack it and give the folder.")
            opener = partial(_through, entry, partial(_member, member))
            found.append(Entry(f"{entry}/{name}", opener, entry.packed_size))
    entry.check_ratio(total)
    return sorted(found, key=str)


def _zip_listing(stream: IO[bytes]) -> Iterator[tuple[str, int, Any]]:
    with zipfile.ZipFile(stream) as archive:
        yield from ((m.filename, m.file_size, m) for m in archive.infolist() if not m.is_dir())


def _tar_listing(stream: IO[bytes]) -> Iterator[tuple[str, int, Any]]:
    with tarfile.open(fileobj=stream, mode="r|") as archive:
        yield from ((m.name.removeprefix("./"), m.size, m) for m in archive if m.isfile())


def _member(member: zipfile.ZipInfo | tarfile.TarInfo, archive: IO[bytes]) -> Any:
    if isinstance(member, zipfile.ZipInfo):
        return zipfile.ZipFile(archive).open(member)
    return tarfile.TarFile(fileobj=archive).extractfile(member)
