"""The embedded, model-written corpus: a turn a line, and a blank line after each conversation."""

from collections import Counter
from collections.abc import Iterator

from tensorbro.corpora.dialogue import Dialogue, Source, Turn
from tensorbro.files import RESOURCES

FOLDER = RESOURCES / "smalltalk"


def source() -> Source:
    files = sorted(FOLDER.glob("*.txt"))

    def read(flaws: Counter[str]) -> Iterator[Dialogue]:
        for path in files:
            for block in path.read_text(encoding="utf-8").strip().split("\n\n"):
                yield Dialogue([Turn("", text) for text in block.split("\n")])

    return Source("smalltalk", files, read, ("smalltalk: model-written everyday talk",))
