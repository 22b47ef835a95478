"""An exported bot: a zip of the few files of a run that replying needs."""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from tensorbro.errors import UserError
from tensorbro.files import file_digest
from tensorbro.training.weights import ENDINGS

WEIGHTS = "best-1"
MEMBERS = ("run.json", "vocab.json", *(f"{WEIGHTS}.{end}" for end in ENDINGS))
FOLDER = "opened"  # in processed/
MAX_UNPACKED = 1 << 31  # bytes


def write(path: Path, contents: Mapping[str, bytes]) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in MEMBERS:
            archive.writestr(name, contents[name])


def opened(path: Path, processed: Path) -> Path:
    """The folder that it is unpacked in. Nothing but its four members is ever read."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(archive.getinfo(name).file_size for name in MEMBERS) > MAX_UNPACKED:
                raise UserError(f"{path} unpacks to over 2 GiB, which no exported bot does.")
            folder = processed / FOLDER / file_digest(path)[:16]
            if not all((folder / name).is_file() for name in MEMBERS):
                _unpack(archive, folder)
            return folder
    except (zipfile.BadZipFile, KeyError, zlib.error, EOFError, RuntimeError):
        raise UserError(
            f"{path} is not a bot from --mode export --as bot, or it is damaged. Copy it again."
        ) from None


def _unpack(archive: zipfile.ZipFile, folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        archive.extractall(Path(scratch, "bot"), MEMBERS)
        shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):  # another command has just done the same
            Path(scratch, "bot").rename(folder)
