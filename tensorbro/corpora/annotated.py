"""Dialogues that come with a database, in CamRest676's format (Wen et al., 2016)."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from tensorbro.corpora.dialogue import Annotations, Dialogue, Exchange, Source, Turn
from tensorbro.corpora.entries import HEAD, Entry
from tensorbro.corpora.json_chats import each_record, has_keys
from tensorbro.errors import UserError


def source(path: Path, files: list[Path], entries: Sequence[Entry]) -> Source | None:
    entries = [entry for entry in entries if re.search(r"(?i)\.jsonl?\b", entry.file_name)]
    likely = (e for e in entries[:20] if b'"dial"' in e.start(HEAD).replace(b"\0", b""))
    if not any(has_keys(entry, "dial", "usr") for entry in likely):
        return None
    annotations = cache(lambda: _read(entries, path))

    def read(flaws: Counter[str]) -> Iterator[Dialogue]:
        for talk in annotations().dialogues:
            yield Dialogue([Turn("", text) for one in talk for text in (one.said, one.response)])

    kinds = (f"{path}: dialogues with a database",)
    return Source(str(path), files, read, kinds, annotations=annotations)


def _read(entries: Sequence[Entry], path: Path) -> Annotations:
    found = Annotations([], [], {})
    for entry in entries:
        if has_keys(entry, "dial", "usr"):
            found.dialogues.extend(filter(None, each_record(entry, _exchanges)))
        elif has_keys(entry, "informable"):
            found.informable.update(each_record(entry, _informable))
        elif has_keys(entry, "(?i:name)"):
            found.rows.extend(each_record(entry, _row))
    if not found.rows:
        raise UserError(
            f"{path} has no database: a JSON list of rows with a name. Give its folder."
        )
    return found


def _exchanges(record: Any) -> Iterator[list[Exchange]]:
    def exchange(user: Any, system: Any) -> Exchange:
        acts = [(act["act"], str(f), str(v)) for act in user["slu"] for f, v in act["slots"]]
        return Exchange(user["transcript"].strip(), acts, system["sent"].strip())

    yield [exchange(turn["usr"], turn["sys"]) for turn in record["dial"]]


def _informable(record: Any) -> Iterator[tuple[str, list[str]]]:
    return ((field, [*map(str, values)]) for field, values in record["informable"].items())


def _row(record: Any) -> Iterator[dict[str, str]]:
    yield {field: str(value).strip() for field, value in record.items() if value is not None}
