"""Finds what `--data` names, and picks the reader for it."""

import zipfile
from pathlib import Path

from tensorbro.corpora import aligned, cornell, smalltalk
from tensorbro.corpora.dialogue import Source
from tensorbro.errors import UserError


def find(name: str, data_folder: Path) -> Source:
    """The source behind a known name or a path."""
    if name == "cornell":
        return cornell.source(cornell.fetch(data_folder), name)
    if name == "smalltalk":
        return smalltalk.source()
    path = Path(name).expanduser()
    if not path.exists() and (data_folder / path).exists():
        path = data_folder / path
    if not path.exists():
        raise UserError(f"{name} does not exist. --data takes cornell, smalltalk or a path.")
    path = path.resolve()
    if path.suffix in (".enc", ".dec") or path.name in cornell.FILES:
        path = path.parent
    if aligned.splits_in(path):
        return aligned.source(path, aligned.splits_in(path))
    if copy := (path if zipfile.is_zipfile(path) else cornell.copy_in(path)):
        return cornell.source(copy, str(path))
    if path.suffix == ".zip":
        raise cornell.not_a_zip(path)
    raise UserError(
        f"{name} is not a corpus that TensorBro reads. Give a folder with train.enc and "
        "train.dec, or the Cornell corpus as a folder or a zip."
    )
