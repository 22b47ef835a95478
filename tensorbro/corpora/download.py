"""The corpora that go by name. A download is kept only if its checksum is right."""

import re
import shutil
import tempfile
import zipfile
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from tensorbro.corpora import cornell
from tensorbro.errors import UserError
from tensorbro.files import file_digest, is_web_page, replacing

TIMEOUT_SECONDS = 20


class Mirror(NamedTuple):
    url: str
    sha256: str

    @property
    def file_name(self) -> str:
        return self.url.rpartition("/")[2]


_SYNTHETIC = (
    "https://raw.githubusercontent.com/google-research-datasets/Synthetic-Persona-Chat/"
    "1f367a0f05d388ca96ebbbc9e5752ab19ac76510/data"
)
MIRRORS = {
    "cornell": [
        Mirror(
            "https://www.cs.cornell.edu/~cristian/data/cornell_movie_dialogs_corpus.zip",
            "3bde8a571f615201bc2d2453e22878090719638592f774720eddec739de8c900",
        )
    ],
    "dailydialog": [
        Mirror(
            "http://parl.ai/downloads/dailydialog/dailydialog.tar.gz",
            "c3adb09bd715b9fa5cd1ac41613b7de61eb5afbe477826a6146abefef573e6bb",
        ),
        Mirror(
            "http://yanran.li/files/ijcnlp_dailydialog.zip",
            "c641e88cbf21fd7c1b57289387f9107d33fe8685a2b37fe8066b82776535ea89",
        ),
    ],
    "empatheticdialogues": [
        Mirror(
            "https://dl.fbaipublicfiles.com/parlai/empatheticdialogues/empatheticdialogues.tar.gz",
            "56f234d77b7dd1f005fd365bb17769cfe346c3c84295b69bc069c8ccb83be03d",
        )
    ],
    "personachat": [
        Mirror(
            f"{_SYNTHETIC}/Synthetic-Persona-Chat_valid.csv",
            "e8128d2b7b0eed8064715cb1d71cdd241a3fa28ddf6fb80ece5c8156c1fd819d",
        ),
        Mirror(
            f"{_SYNTHETIC}/Synthetic-Persona-Chat_test.csv",
            "531356d642b426ef8fc4d65446330cb34c7b473a4cf482ad12a8cf7838fe52a8",
        ),
    ],
}
IN_PARTS = {"personachat"}  # all of its files are wanted, in a folder of its name


def copy_of(name: str, folder: Path) -> Path | None:
    """The corpus, where it is already in the data folder."""
    if name != "cornell":
        paths = sorted(folder.glob("[!.]*"), key=lambda path: (path.name != name, path))
        return next((p for p in paths if name in re.sub("[-_ ]", "", p.name.lower())), None)
    zips = sorted(folder.glob("*.zip"))
    named = (p for p in zips if p.name == MIRRORS[name][0].file_name or _holds_cornell(p))
    return cornell.folder_in(folder) or next(named, None)


def _holds_cornell(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.endswith(cornell.FILES) for name in archive.namelist())
    except zipfile.BadZipFile:
        return False


def fetch(name: str, folder: Path) -> Path:
    """The copy in the data folder, which is downloaded if there is none."""
    if copy := copy_of(name, folder):
        return copy
    if name in IN_PARTS:
        return _fetch_parts(name, folder)
    failures = []
    for mirror in MIRRORS[name]:
        try:
            download(*mirror, folder / mirror.file_name)
            return folder / mirror.file_name
        except UserError as error:
            failures.append(str(error))
    raise _by_hand(" ".join(failures), folder / mirror.file_name)


def _fetch_parts(name: str, folder: Path) -> Path:
    """The folder appears whole or not at all."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch:
        for part in MIRRORS[name]:
            try:
                download(*part, Path(scratch, name, part.file_name))
            except UserError as error:
                raise _by_hand(str(error), folder / name / part.file_name) from None
        return Path(scratch, name).rename(folder / name)


def _by_hand(failure: str, path: Path) -> UserError:
    return UserError(
        f"{failure}\nGet the file by hand and save it as {path}, or use --data smalltalk."
    )


def download(url: str, sha256: str, target: Path) -> None:
    import http.client
    import urllib.request

    with replacing(target) as scratch:
        try:
            with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
                size = int(response.headers.get("Content-Length", 0)) or None
                with (
                    scratch.open("wb") as file,
                    tqdm.wrapattr(file, "write", total=size, desc=target.name) as counted,
                ):
                    shutil.copyfileobj(response, counted)
        except (OSError, http.client.HTTPException) as error:
            reason = getattr(error, "reason", error)
            raise UserError(f"Could not download {url}: {reason}.") from None
        if file_digest(scratch) != sha256:
            page = is_web_page(scratch)
            what = "a web page, not the corpus" if page else "a file with the wrong checksum"
            raise UserError(f"{url} sent {what}.")
