"""The embedded, model-written corpus: a turn a line, and a blank line after each conversation."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from tensorbro.corpora.dialogue import Dialogue, Source, Turn
from tensorbro.files import RESOURCES

FOLDER = RESOURCES / "smalltalk"


def blocks(files: Iterable[Path]) -> Iterator[list[str]]:
    """The lines of each conversation."""
    for path in files:
        for block in path.read_text(encoding="utf-8").strip().split("\n\n"):
            yield block.split("\n")


def source() -> Source:
    files = sorted(FOLDER.glob("*.txt"))

    def read(flaws: Counter[str]) -> Iterator[Dialogue]:
        return (Dialogue([Turn("", text) for text in lines]) for lines in blocks(files))

    return Source("smalltalk", files, read, ("smalltalk: model-written everyday talk",))
