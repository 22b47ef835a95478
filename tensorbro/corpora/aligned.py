"""The handout's plug-in format: line N of train.dec answers line N of train.enc."""

from collections import Counter
from collections.abc import Iterator
from itertools import dropwhile, zip_longest

from tensorbro.corpora.dialogue import Dialogue, Turn
from tensorbro.corpora.entries import Entry
from tensorbro.errors import UserError

SPLITS = ("train", "valid", "test")
SIDES = ("enc", "dec")


def read(prompts: Entry, replies: Entry, flaws: Counter[str]) -> Iterator[Dialogue]:
    split = prompts.file_name.partition(".")[0]
    (total, start, end), (other_total, other_start, other_end) = map(_extent, (prompts, replies))
    sides = [prompts.lines(), replies.lines()]
    # Blank lines at the end of a file, or else at its start, are an editor's doing.
    if total != other_total and end != other_end:
        if end - start != other_end - other_start:
            raise UserError(
                f"{prompts} has {total:,} lines but {replies.file_name} has {other_total:,}. "
                "Each prompt needs its reply on the same line of the other file."
            )
        sides = [dropwhile(lambda line: not line.strip(), side) for side in sides]
    for prompt, reply in zip_longest(*sides, fillvalue=""):
        if prompt.strip() or reply.strip():
            yield Dialogue([Turn("", prompt), Turn("", reply)], None if split == "train" else split)


def _extent(entry: Entry) -> tuple[int, int, int]:
    """How many lines there are, and the numbers of the first and last with any text."""
    total = start = end = 0
    for total, line in enumerate(entry.lines(), 1):
        if line.strip():
            start, end = start or total, total
    return total, start, end
