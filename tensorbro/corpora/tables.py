"""CSV and TSV, with columns for speaker and text, or for question and answer."""

import csv
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timezone
from itertools import islice
from typing import NamedTuple

from tensorbro.corpora.dialogue import Dialogue, Message, Turn, conversations
from tensorbro.corpora.entries import MAX_LINE, Entry
from tensorbro.corpora.privacy import TIME_CELL
from tensorbro.errors import UserError
from tensorbro.text.cleaning import clean

DELIMITERS = "\t;,|"
TITLE_ROWS = 20  # that may come before the header
LOOSE_CELLS = 50
# For each role, the headers that may name it, likeliest first.
HEADERS = {
    "question": "question q prompt query input context request user human enc",
    "answer": "answer a response reply output completion assistant bot dec",
    "speaker": "speaker character author sender from name who person user username role",
    "text": "text dialogue dialog message content body line utterance sentence quote",
    "time": "timestamp datetime time date sent",
}
_SCENE = re.compile(
    r"(season|episode|scene|act|conversation|conv|dialog|dialogue|chat|thread|session|movie|film)(id|no|number)?"
)
_SENDER = re.compile(r"sender|from|user|customer|contact|phone|email")
_TIME = re.compile(r"^(time|date|sent|created)|(timestamp|time|(?<!up)date)$")
_DIRECTIONS = re.compile(r"(?i)|(scene|stage) directions?|transcriber note|na")

csv.field_size_limit(MAX_LINE)


class Layout(NamedTuple):
    delimiter: str
    first_row: int  # the number of rows to skip
    width: int
    columns: dict[str, int]
    scenes: list[int]


Header = tuple[dict[str, int], list[int]]  # the column of each role, and the scene's columns


def _names(row: list[str]) -> list[str]:
    return [re.sub(r"[\W_]", "", cell.lower()).removesuffix("s") for cell in row]


def _header(row: list[str]) -> Header | None:
    names, columns = _names(row), {}
    for role, headers in HEADERS.items():
        spellings = [header + end for header in headers.split() for end in ("", "name", "text")]
        if found := [names.index(name) for name in spellings if name in names]:
            columns[role] = found[0]
    for roles in (["question", "answer"], ["speaker", "text"]):
        if columns.keys() >= set(roles):
            kept = {role: columns[role] for role in [*roles, "time"] if role in columns}
            scenes = [i for i, name in enumerate(names) if _SCENE.fullmatch(name)]
            return kept, [index for index in scenes if index not in kept.values()]
    return None


def _first_rows(entry: Entry) -> dict[str, list[list[str]]]:
    lines = entry.head.split("\n")[:200]
    return {d: list(csv.reader(lines, delimiter=d, skipinitialspace=True)) for d in DELIMITERS}


def _by_header(entry: Entry, read_header: Callable[[list[str]], Header | None]) -> Layout | None:
    for delimiter, rows in _first_rows(entry).items():
        for number, row in enumerate(rows[:TITLE_ROWS], 1):
            if header := read_header(row):
                return Layout(delimiter, number, len(row), *header)
    return None


def _layout(entry: Entry, may_lack_header: bool) -> Layout | None:
    if layout := _by_header(entry, _header):
        return layout
    for delimiter, rows in _first_rows(entry).items():
        filled = [row for row in rows if any(row)]
        filled = filled[:-1] if len(filled) > 100 else filled  # the last may be cut
        is_pairs = {len(row) for row in filled} == {2} and not _is_half_header(filled[0])
        if is_pairs and (may_lack_header or delimiter == "\t"):
            repeats = len({row[0] for row in filled}) <= len(filled) / 2
            roles = ("speaker", "text") if repeats else ("question", "answer")
            return Layout(delimiter, 0, 2, {role: i for i, role in enumerate(roles)}, [])
    return None


def _is_half_header(row: list[str]) -> bool:
    return bool(set(_names(row)) & {"speaker", "text", "question", "answer", "prompt", "response"})


def layout_with(entry: Entry, columns: Sequence[str]) -> Layout | None:
    """Of a table whose header names all these columns."""

    def header(row: list[str]) -> Header | None:
        names = _names(row)
        return ({c: names.index(c) for c in columns}, []) if set(names) >= set(columns) else None

    return _by_header(entry, header)


def records(
    entry: Entry, columns: Sequence[str], is_loose: bool = False, tidy: Callable[[str], str] = clean
) -> Iterator[tuple[int, list[str]]]:
    """These columns of any table, each row with its line's number.

    A loose table may have no quoting, and a few cells past its header's.
    """
    if not (layout := layout_with(entry, columns)):
        raise entry.fault(1, f"the header must name the columns {', '.join(columns)}.")
    layout = layout._replace(width=layout.width + LOOSE_CELLS * is_loose)
    for line, row in _rows(
        entry, layout, _quoting(entry, layout) if is_loose else csv.QUOTE_MINIMAL
    ):
        yield line, [tidy(row[layout.columns[column]]) for column in columns]


def _quoting(entry: Entry, layout: Layout) -> int:
    """For a file in which a quotation mark may be only text."""
    try:
        deque(_rows(entry, layout, csv.QUOTE_MINIMAL), maxlen=0)
    except UserError:
        return csv.QUOTE_NONE
    return csv.QUOTE_MINIMAL


def is_named_so(entry: Entry) -> bool:
    return bool(re.search(r"(?i)\.[ct]sv\b", entry.file_name))


def recognises(entry: Entry) -> bool:
    return _layout(entry, is_named_so(entry)) is not None


def is_log(entry: Entry) -> bool:
    """Whether the table has a column of senders and one of times, however that is named."""
    if not (layout := _layout(entry, may_lack_header=True)):
        return False
    rows = _first_rows(entry)[layout.delimiter]
    names, body = _names(rows[layout.first_row - 1]), [*filter(any, rows[layout.first_row :])]
    others = set(range(layout.width)) - {i for r, i in layout.columns.items() if r != "time"}
    senders = [i for i in others if _SENDER.match(names[i])]
    timed = Counter(
        i for row in body for i in others if TIME_CELL.fullmatch("".join(row[i : i + 1]))
    )
    has_times = any(_TIME.search(names[i]) or timed[i] > len(body) / 2 for i in others)
    return has_times and bool("speaker" in layout.columns or senders)


def no_columns(entry: Entry) -> UserError:
    header = entry.head.strip().partition("\n")[0][:80]
    return entry.fault(1, f"{header!r} names no columns speaker and text, or question and answer.")


def read(entry: Entry, flaws: Counter[str]) -> Iterator[Dialogue]:
    layout = _layout(entry, may_lack_header=True)
    if not layout:
        raise no_columns(entry)
    quoting = _quoting(entry, layout) if layout.delimiter == "\t" else csv.QUOTE_MINIMAL
    rows, columns = (row for _, row in _rows(entry, layout, quoting)), layout.columns
    if "question" in columns:
        pairs = ([Turn("", row[columns[side]]) for side in ("question", "answer")] for row in rows)
        return map(Dialogue, pairs)
    return conversations(_messages(rows, layout, flaws))


def _rows(entry: Entry, layout: Layout, quoting: int) -> Iterator[tuple[int, list[str]]]:
    lines = (line.rstrip(" ") + "\n" for line in entry.lines())
    options = {"delimiter": layout.delimiter, "quoting": quoting, "skipinitialspace": True}
    reader = csv.reader(lines, strict=True, **options)  # type: ignore[arg-type]
    began = layout.first_row + 1
    try:
        for row in islice(reader, layout.first_row, None):
            if any(map(str.strip, row[layout.width :])):
                cure = f'Put a cell that holds "{layout.delimiter}" in quotation marks.'
                raise entry.fault(began, f"this row has more cells than the header. {cure}")
            if any(map(str.strip, row)):
                yield began, row + [""] * (layout.width - len(row))
            began = reader.line_num + 1
    except csv.Error as error:
        raise entry.fault(began, f"a quotation mark is out of place ({error}).") from None


def _messages(rows: Iterable[list[str]], layout: Layout, flaws: Counter[str]) -> Iterator[Message]:
    columns, time, scene = layout.columns, 0.0, [""] * len(layout.scenes)
    for row in rows:
        # An empty cell carries on the one above it, as a merged cell does.
        scene = [
            clean(row[i]).casefold() or was for i, was in zip(layout.scenes, scene, strict=True)
        ]
        speaker = row[columns["speaker"]].strip()
        if _DIRECTIONS.fullmatch(speaker):
            flaws["rows with no speaker"] += 1
            continue
        if "time" in columns:
            time = _seconds(row[columns["time"]].strip()) or time
        yield Message(speaker, row[columns["text"]], time, scene)


def _seconds(cell: str) -> float | None:
    """From an ISO date and time, or a Unix time in seconds or milliseconds."""
    with suppress(ValueError):
        return float(cell) / 1000 if float(cell) > 1e11 else float(cell)
    with suppress(ValueError):
        moment = datetime.fromisoformat(cell.replace("Z", "+00:00"))
        return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()
    return None
