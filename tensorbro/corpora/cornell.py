"""The Cornell Movie-Dialogs Corpus (Danescu-Niculescu-Mizil and Lee, 2011), as folder or zip."""

import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from tensorbro.corpora.dialogue import Dialogue, Source, Turn
from tensorbro.errors import UserError
from tensorbro.files import decode_lines

URL = "https://www.cs.cornell.edu/~cristian/data/cornell_movie_dialogs_corpus.zip"
SHA256 = "3bde8a571f615201bc2d2453e22878090719638592f774720eddec739de8c900"
ZIP_NAME = "cornell_movie_dialogs_corpus.zip"
FILES = ("movie_lines.txt", "movie_conversations.txt")
MAX_UNZIPPED_BYTES = 1 << 30

_SEPARATOR = "+++$+++"
_LINE_ID = re.compile(r"L\d+")
_GAP = Turn("", "")


def fetch(data_folder: Path) -> Path:
    """The copy in the data folder, which is downloaded if there is none."""
    if copy := copy_in(data_folder):
        return copy
    from tensorbro.corpora.download import download

    download(URL, SHA256, data_folder / ZIP_NAME)
    return data_folder / ZIP_NAME


def copy_in(folder: Path) -> Path | None:
    """The corpus in or just below a folder. Unzipping tools differ in how deep they put it."""
    places = [folder, *_subfolders(folder)]
    places += [deeper for place in places[1:] for deeper in _subfolders(place)]
    for place in places:
        if any((place / name).is_file() for name in FILES):
            return place
    zips = sorted(folder.glob("*.zip"))
    return next((path for path in zips if path.name == ZIP_NAME or _members(path)), None)


def source(path: Path, name: str) -> Source:
    files = [path / file for file in FILES] if path.is_dir() else [path]
    for file in files:
        if not file.is_file():
            raise UserError(f"{file} is missing. The Cornell corpus needs {' and '.join(FILES)}.")

    def read(flaws: Counter[str]) -> Iterator[Dialogue]:
        contents = [file.read_bytes() for file in files] if path.is_dir() else _unzip(path)
        lines, conversations = map(decode_lines, contents, (path / file for file in FILES))
        return _dialogues(lines, conversations, flaws)

    return Source(name, files, read)


def not_a_zip(path: Path) -> UserError:
    with path.open("rb") as file:
        page = file.read(1024).lstrip().startswith(b"<")
    what = "a web page, not a zip" if page else "not a whole zip file"
    return UserError(f"{path} is {what}. Download {URL} and save it in its place.")


def _subfolders(folder: Path) -> list[Path]:
    return sorted(p for p in folder.glob("*") if p.is_dir() and p.name != "__MACOSX")


def _members(path: Path) -> list[zipfile.ZipInfo]:
    """The corpus's two files within a zip, or nothing."""
    try:
        with zipfile.ZipFile(path) as archive:
            found = {PurePosixPath(member.filename).name: member for member in archive.infolist()}
    except zipfile.BadZipFile:
        return []
    return [found[name] for name in FILES] if found.keys() >= set(FILES) else []


def _unzip(path: Path) -> list[bytes]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = _members(path)
            if not members:
                raise UserError(f"{path} does not hold {' and '.join(FILES)}.")
            if sum(member.file_size for member in members) > MAX_UNZIPPED_BYTES:
                raise UserError(f"{path} unpacks to over 1 GiB. Unzip it and give the folder.")
            return [archive.read(member) for member in members]
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise not_a_zip(path) from None


def _dialogues(
    lines: list[str], conversations: list[str], flaws: Counter[str]
) -> Iterator[Dialogue]:
    turns = {}
    for line in lines:
        fields = line.split(_SEPARATOR, 4)  # line id, character id, film, name, text
        if len(fields) == 5:
            turns[fields[0].strip()] = Turn(fields[3].strip(), fields[4])
        elif line.strip():
            flaws["malformed lines"] += 1
    for line in conversations:
        fields = line.split(_SEPARATOR, 3)  # two character ids, film, a list of line ids
        if len(fields) == 4 and "]" in fields[3]:
            found = [turns.get(line_id, _GAP) for line_id in _LINE_ID.findall(fields[3])]
            flaws["missing line ids"] += found.count(_GAP)
            yield Dialogue(found)
        elif line.strip():
            flaws["malformed lines"] += 1
