"""Finds what `--data` names, and picks a reader for each file in it."""

import math
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tensorbro.console import counted
from tensorbro.corpora import (
    aligned,
    annotated,
    cornell,
    download,
    everyday,
    feedback,
    labels,
    marks,
    smalltalk,
    tables,
)
from tensorbro.corpora.dialogue import Dialogue, Source
from tensorbro.corpora.entries import HEAD, Entry, entries_in, files_in
from tensorbro.corpora.formats import Format, formats
from tensorbro.corpora.privacy import scrubbed
from tensorbro.errors import MissingSource, UserError
from tensorbro.files import is_web_page
from tensorbro.settings import Settings
from tensorbro.store import Store

EMBEDDED = {"smalltalk": smalltalk.source, "everyday": everyday.source}
NAMES = (*download.MIRRORS, *EMBEDDED, feedback.NAME)
MAX_WEIGHT = 1000
_TOLD = "(?::public|:private)?"  # by its owner, whatever the file looks like
_SPEC = re.compile(
    rf"(.+?)({_TOLD}(?::({'|'.join(formats())}|tsv))?{_TOLD}(?::([-\d.]+))?{_TOLD})", re.DOTALL
)
_ALIGNED = [(f"{split}.enc", f"{split}.dec") for split in aligned.SPLITS]
_PAIRED = [*_ALIGNED, cornell.FILES]  # corpora of two files, known by their names
_PAIRED_NAMES = {name for names in _PAIRED for name in names}


class Reading(NamedTuple):
    entry: Entry
    title: str
    read: Callable[[Counter[str]], Iterable[Dialogue]]
    private: bool = False


def parse(spec: str) -> tuple[str, str, str | None, float]:
    """`chat.txt:whatsapp:2` is a name, its options, a format and a weight."""
    found = _SPEC.fullmatch(spec)
    if not found or _exists(Path(spec).expanduser()):
        return spec, "", None, 1.0
    name, options, format_, weight = found.groups()
    number = float(weight or 1) if re.fullmatch(r"\d*\.?\d+", weight or "1") else math.nan
    if not 0 < number <= MAX_WEIGHT:
        raise UserError(f"The weight in {spec} must be above 0 and at most {MAX_WEIGHT}.")
    return name, options, {"tsv": "csv"}.get(format_, format_), number


def privacy_in(options: str) -> bool | None:
    return True if ":private" in options else False if ":public" in options else None


def _exists(path: Path) -> bool:
    return len(path.name) < 256 and path.exists()


def with_format(spec: str, format_: str) -> str:
    """Puts --format into a source that is a path and names none, so that it is remembered."""
    if (format_ := format_.lower()) not in (*formats(), "tsv"):
        raise UserError(f"There is no format {format_!r}. Choose from: {', '.join(formats())}.")
    name, options, own, _ = parse(spec)
    return spec if own or name in NAMES else f"{name}:{format_}{options}"


def find(spec: str, settings: Settings, downloads: bool = True) -> Source:
    spec = labels.located(spec, settings) if labels.ALIAS.fullmatch(spec) else spec
    if labels.ALIAS.fullmatch(spec):
        raise UserError(
            f"{spec} stands for a private chat that this workspace does not know. "
            "Name its file with --data."
        )
    name, options, format_, weight = parse(spec)
    private = False if name in NAMES else privacy_in(options)
    folder = settings.data_folder
    if name in EMBEDDED:
        source = EMBEDDED[name]()
    elif name == feedback.NAME:
        source = feedback.source(Store.of(settings))
    elif name in download.MIRRORS:
        path = download.fetch(name, folder) if downloads else download.copy_of(name, folder)
        source = _of_path(path or folder / name, settings, format_, private, name)
        source = replace(source, name=name)
    else:
        places = [Path(), folder, settings.processed_folder, settings.workspace]
        paths = [place / Path(name).expanduser() for place in places]
        source = _of_path(next(filter(_exists, paths), paths[0]), settings, format_, private)
    return replace(source, options=options, weight=weight)


def at_hand(specs: Iterable[str], settings: Settings) -> list[Source]:
    """Those that can be found without a download."""
    sources = []
    for spec in specs:
        with suppress(UserError):
            sources.append(find(spec, settings, downloads=False))
    return sources


def _of_path(
    path: Path, settings: Settings, format_: str | None, private: bool | None, corpus: str = ""
) -> Source:
    if not _exists(path):
        raise MissingSource(f"{path} does not exist. --data takes a path, or {', '.join(NAMES)}.")
    path = path.resolve()
    if path.name in _PAIRED_NAMES:
        path = path.parent
    # A folder with train.enc may be a processed/, whose other files are no corpus.
    files = [path / name for names in _ALIGNED for name in names if (path / name).is_file()]
    return of_files(path, files or files_in(path), settings, format_, private, corpus)


def of_files(
    path: Path,
    files: list[Path],
    settings: Settings,
    format_: str | None,
    private: bool | None,
    corpus: str = "",
) -> Source:
    store = Store.of(settings)
    files = [file for file in files if not file.name.startswith(store.path.name)]
    for file in (file for file in files if file.suffix == ".zip"):
        _check_zip(file, corpus)
    entries = entries_in(files)
    if not format_ and (source := annotated.source(path, files, entries)):
        return source
    readings = list(_two_file_corpora(entries, settings.processed_folder))
    known = formats(store.lessons)
    others = [entry for entry in entries if entry.file_name not in _PAIRED_NAMES]
    found = [_reading(entry, known, format_, alone=len(entries) == 1) for entry in others]
    # Any text could be alternating lines, so those count only where nothing else does.
    weak = known["twitter"].title if format_ != "twitter" else None
    readings += [reading for reading in found if reading and reading.title != weak]
    readings = readings or [reading for reading in found if reading]
    if not readings:
        raise UserError(
            f"{path} is not a corpus that TensorBro recognises. "
            f"--format names one of: {', '.join(known)}."
        )

    skipped = len(others) - sum(reading in readings for reading in found)
    if private is not None:
        readings = [reading._replace(private=private) for reading in readings]

    def read(flaws: Counter[str]) -> Iterator[Dialogue]:
        for reading in readings:
            yield from scrubbed(reading.read(flaws)) if reading.private else reading.read(flaws)

    kinds = [f"{r.entry}: {r.title}{' (private)' if r.private else ''}" for r in readings]
    if skipped:
        kinds.append(f"{path}: {counted(skipped, 'other file')}, not read")
    has_convo = any(reading.title == known["convo"].title for reading in readings)
    private = any(reading.private for reading in readings)
    stamp = feedback.stamp(store) if has_convo else ""
    return Source(str(path), files, read, tuple(kinds), private, not has_convo, stamp=stamp)


def _check_zip(path: Path, corpus: str) -> None:
    if not zipfile.is_zipfile(path):
        what = "a web page, not a zip" if is_web_page(path) else "not a whole zip file"
        address = download.MIRRORS[corpus][-1].url if corpus else "it again"
        raise UserError(f"{path} is {what}. Download {address} and save it in its place.")


def _two_file_corpora(entries: list[Entry], processed: Path) -> Iterator[Reading]:
    by_name = {entry.name: entry for entry in entries}
    for names in _PAIRED:
        found = (entry for entry in entries if entry.file_name in names)
        for folder in dict.fromkeys(entry.name.removesuffix(entry.file_name) for entry in found):
            is_cornell = names == cornell.FILES
            for name in names if is_cornell else (*_ALIGNED[0], *names):
                if folder + name not in by_name:
                    needs = (
                        "The Cornell corpus needs {} and {}."
                        if is_cornell
                        else ("Prompts go in {}, and their replies, line for line, in {}.")
                    )
                    pair = names if name in names else _ALIGNED[0]
                    raise UserError(f"{folder}{name} is missing. {needs.format(*pair)}")
            first, second = (by_name[folder + name] for name in names)
            read = partial(cornell.read if is_cornell else aligned.read, first, second)
            if is_cornell:
                yield Reading(first, "the Cornell corpus", read)
            else:
                private = marks.are_private([first, second], entries, processed)
                yield Reading(first, "aligned pairs", read, private)


def _reading(
    entry: Entry, known: dict[str, Format], forced: str | None, alone: bool
) -> Reading | None:
    """A file on its own must be readable. Among others, one that is not is passed over."""
    try:
        seen = next((format_ for format_ in known.values() if format_.recognises(entry)), None)
    except UserError:
        if alone:
            raise
        return None
    if alone and not entry.head.strip() and len(entry.head) < HEAD:
        raise UserError(f"{entry} is empty.")
    if alone and not seen and not forced and tables.is_named_so(entry):
        raise tables.no_columns(entry)
    chosen = (
        known[forced] if forced and (alone or seen or known[forced].recognises(entry)) else seen
    )
    if not chosen or not entry.head.strip() and not alone:
        return None
    private = chosen.is_private(entry) or bool(seen and seen.is_private(entry))
    return Reading(entry, chosen.title, partial(chosen.read, entry), private)
